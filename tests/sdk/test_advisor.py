"""`advise`, `logs` and `metrics`, on what the SDKs really send to a server that logs it."""

import contextlib
import csv
import gzip
import io
import json
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
from azure.core import MatchConditions
from azure.core.exceptions import HttpResponseError
from azure.data.tables import TableAnalyticsLogging
from azure.storage.blob import BlobAnalyticsLogging, CorsRule, RetentionPolicy
from azure.storage.queue import Metrics, QueueAnalyticsLogging, QueueClient, QueueMessage
from support import TIMEOUT_SECONDS, Account, refused

from harness import free_port_flags, lazulite, running, serve

# A little above the highest threshold, so that healthy traffic is not let off for being scarce.
MANY = 120
NAME = "orders"

# Sends wasteful traffic, or the same work done well.
Traffic = Callable[[Account, bool], None]


@contextlib.contextmanager
def started(*flags: str | Path) -> Iterator[Account]:
    with running([*serve(), "--silent", *flags]) as server:
        yield Account(server)


@pytest.fixture
def logged() -> Iterator[Account]:
    with started("--analytics", "--inMemoryPersistence") as account:
        yield account


def run(account: Account, *words: str) -> str:
    command = [lazulite(), *words, "--connection-string", account.server.connection_string()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False)
    assert done.returncode == 0, done.stderr
    assert "Skipped" not in done.stderr
    return done.stdout


def rows(account: Account, *words: str) -> list[dict[str, Any]]:
    return list(json.loads(run(account, *words, "--json")))


def rules(account: Account) -> list[str]:
    return [finding["rule"] for finding in rows(account, "advise")]


def entity(number: int, partitions: int) -> dict[str, Any]:
    return {"PartitionKey": f"p{number % partitions}", "RowKey": f"r{number}", "Total": number}


def query(account: Account, template: str) -> None:
    table = account.tables().create_table(NAME)
    table.create_entity(entity(0, 1))
    for number in range(MANY):
        list(table.query_entities(template.format(**entity(number, 10))))


def table_scan(account: Account, wasteful: bool) -> None:
    query(account, "RowKey eq '{RowKey}'" + ("" if wasteful else " and PartitionKey eq '{PartitionKey}'"))


def partition_scan(account: Account, wasteful: bool) -> None:
    query(account, "PartitionKey eq '{PartitionKey}' and " + ("Total ge {Total}" if wasteful else "RowKey ge 'r'"))


def hot_partition(account: Account, wasteful: bool) -> None:
    query(account, "RowKey eq '{RowKey}' and PartitionKey eq " + ("'all'" if wasteful else "'{PartitionKey}'"))


def unbatched_writes(account: Account, wasteful: bool) -> None:
    table, entities = account.tables().create_table(NAME), [entity(number, 2) for number in range(MANY)]
    if wasteful:
        for row in entities:
            table.create_entity(row)
    else:
        for partition in (entities[0::2], entities[1::2]):
            table.submit_transaction([("create", row) for row in partition])
        # No transaction could hold these.
        for number in range(MANY, 2 * MANY):
            table.create_entity(entity(number, 2 * MANY))


def filled_queue(account: Account, text: str = "job") -> QueueClient:
    queue = account.queues().create_queue(NAME)
    for _ in range(MANY):
        queue.send_message(text)
    return queue


def receive(queue: QueueClient, at_once: int = 32, hidden_seconds: int = 60) -> list[QueueMessage]:
    return list(queue.receive_messages(messages_per_page=at_once, visibility_timeout=hidden_seconds, max_messages=MANY))


def delete(queue: QueueClient, messages: list[QueueMessage]) -> None:
    for message in messages:
        queue.delete_message(message)


def empty_polling(account: Account, wasteful: bool) -> None:
    queue = account.queues().create_queue(NAME)
    for poll in range(MANY):
        if not wasteful and poll % 4 == 0:
            queue.send_message("job")
        delete(queue, receive(queue))


def single_message_reads(account: Account, wasteful: bool) -> None:
    queue = filled_queue(account)
    delete(queue, receive(queue, at_once=1 if wasteful else 32))


def missed_delete(account: Account, wasteful: bool) -> None:
    queue = filled_queue(account)
    delete(queue, receive(queue)[: 5 if wasteful else MANY - 5])


def short_visibility(account: Account, wasteful: bool) -> None:
    queue = filled_queue(account)
    slow_worker = receive(queue, hidden_seconds=1 if wasteful else 60)
    time.sleep(1.1)
    delete(queue, receive(queue))
    for message in slow_worker:
        with contextlib.suppress(HttpResponseError):
            queue.delete_message(message)


def long_visibility(account: Account, wasteful: bool) -> None:
    queue = filled_queue(account)
    delete(queue, receive(queue, hidden_seconds=7200 if wasteful else 600))


def large_message(account: Account, wasteful: bool) -> None:
    filled_queue(account, "x" * (50_000 if wasteful else 2_000))


def uncompressed_blob(account: Account, wasteful: bool) -> None:
    container, text = account.blobs().create_container(NAME), json.dumps(list(range(20_000))).encode()
    ending, content = ("json", text) if wasteful else ("json.gz", gzip.compress(text))
    for number in range(MANY):
        container.upload_blob(f"{number}.{ending}", content)


def repeated_download(account: Account, wasteful: bool) -> None:
    part_bytes = 2048
    service = account.blobs(max_single_get_size=part_bytes, max_chunk_get_size=part_bytes)
    blob = service.create_container(NAME).upload_blob("model.bin", bytes(part_bytes * (1 if wasteful else MANY)))
    download = blob.download_blob()
    download.readall()
    for _ in range(MANY):
        if wasteful:
            blob.download_blob().readall()
        else:
            with refused(304):
                blob.download_blob(etag=download.properties.etag, match_condition=MatchConditions.IfModified)


def old_api_version(account: Account, wasteful: bool) -> None:
    version = {"x-ms-version": "2015-04-05" if wasteful else "2021-12-02"}
    for _ in range(MANY):
        assert account.storage_request("GET", f"{account.url('blob')}/?comp=list", version).status == 200


@pytest.mark.parametrize("wasteful", [True, False], ids=["wasteful", "healthy"])
@pytest.mark.parametrize(
    "traffic",
    [
        table_scan,
        partition_scan,
        hot_partition,
        unbatched_writes,
        empty_polling,
        single_message_reads,
        missed_delete,
        short_visibility,
        long_visibility,
        large_message,
        uncompressed_blob,
        repeated_download,
        old_api_version,
    ],
)
def test_only_wasteful_traffic_breaks_a_rule(logged: Account, traffic: Traffic, wasteful: bool) -> None:
    traffic(logged, wasteful)
    assert rules(logged) == ([traffic.__name__.replace("_", "-")] if wasteful else [])


@pytest.mark.parametrize("limited", [True, False], ids=["wasteful", "healthy"])
def test_only_a_burst_past_the_target_is_throttled(limited: bool) -> None:
    with started("--analytics", "--inMemoryPersistence", "--simulate-limits") as account:
        table, busy = account.tables().create_table(NAME), 0
        # Built once and sent raw, since the SDK cannot write 2,000 entities a second.
        for number in range(MANY if limited else 10):
            busy += b"ServerBusy" in transaction(account, table.url, "all" if limited else f"p{number}")
        assert (busy > 0, "throttled" in rules(account)) == (limited, limited)


def transaction(account: Account, url: str, partition_key: str) -> bytes:
    """Write 100 entities, and return the response."""
    parts = "".join(
        "--changeset_1\r\nContent-Type: application/http\r\nContent-Transfer-Encoding: binary\r\n\r\n"
        f"PUT {url}/{NAME}(PartitionKey='{partition_key}',RowKey='{row}') HTTP/1.1\r\n"
        "Content-Type: application/json\r\n\r\n{}\r\n"
        for row in range(100)
    )
    head = "--batch_1\r\nContent-Type: multipart/mixed; boundary=changeset_1\r\n\r\n"
    body = f"{head}{parts}--changeset_1--\r\n--batch_1--\r\n"
    return account.table_request("POST", f"{url}/$batch", "multipart/mixed; boundary=batch_1", body).body


def test_our_own_pipeline_gets_no_finding(tmp_path: Path) -> None:
    files = [tmp_path / f"{number}.csv" for number in range(MANY)]
    for number, file in enumerate(files):
        file.write_text(f"day,total\n2026-01-01,{number}\n2026-01-02,7\n")
    location: list[str | Path] = ["--location", tmp_path / "data"]
    up = [lazulite(), "up", "--once", "--console-port", "0", *free_port_flags(), *location, *files]
    subprocess.run(up, cwd=tmp_path, capture_output=True, timeout=300, check=True)
    with started(*location) as account:
        assert len(rows(account, "logs", "--operation", "DeleteMessage")) == MANY
        assert rules(account) == []


def test_logs_and_metrics_show_the_requests_just_answered(logged: Account) -> None:
    container = logged.blobs().create_container(NAME)
    for number in range(3):
        container.upload_blob(str(number), b"12345", client_request_id="=1+1")
    with refused(404):
        container.download_blob("missing")
    logged.create("queue", NAME)

    [failed] = rows(logged, "logs", "--failed", "--operation", "GetBlob", "--since", "1h")
    assert (failed["http_status"], failed["status"]) == (404, "BlobNotFound")
    assert [row["operation"] for row in rows(logged, "logs", "--service", "queue")] == ["CreateQueue"]
    puts = csv.DictReader(io.StringIO(run(logged, "logs", "--csv", "--operation", "PutBlob")))
    assert [(row["request_bytes"], row["client_request_id"]) for row in puts] == [("5", "'=1+1")] * 3

    def requests(*flags: str) -> int:
        return sum(row["TotalRequests"] for row in rows(logged, "metrics", *flags))

    assert requests("--operation", "putblob") == requests("--minute", "--since", "5m", "--operation", "PutBlob") == 3
    assert requests("--service", "queue") == requests("--service", "queue", "--by-operation") == 1
    assert requests("--until", "2020-01-01") == 0
    assert {row["kind"] for row in rows(logged, "metrics", "--capacity")} == {"data", "analytics"}
    assert "PutBlob" in run(logged, "metrics", "--by-operation")


def test_fail_on_does_not_pass_on_the_advisors_own_requests(logged: Account) -> None:
    for words in (["logs", "--enable"], ["logs"], ["metrics"], ["advise"]):
        run(logged, *words)
    with pytest.raises(AssertionError, match="no request to judge"):
        run(logged, "advise", "--fail-on", "any")
    logged.create("queue", NAME)
    run(logged, "advise", "--fail-on", "any")


def test_fail_on_with_read_logging_off_gives_no_all_clear(logged: Account) -> None:
    table = logged.tables().create_table(NAME)
    list(table.query_entities("PartitionKey eq 'a'"))
    run(logged, "advise", "--fail-on", "table-scan")

    logged.tables().set_service_properties(analytics_logging=TableAnalyticsLogging(write=True, delete=True))
    list(table.query_entities("Total eq 1"))
    for rule in ("table-scan", "any"):
        with pytest.raises(AssertionError, match="read logging is off for the Table service"):
            run(logged, "advise", "--fail-on", rule)
    run(logged, "advise", "--fail-on", "unbatched-writes,large-message")


@pytest.mark.parametrize("logs_writes", [True, False])
def test_fail_on_with_logging_gap_names_since_that_passes(logged: Account, logs_writes: bool) -> None:
    table = logged.tables().create_table(NAME)
    list(table.query_entities("PartitionKey eq 'a'"))
    logged.tables().set_service_properties(analytics_logging=TableAnalyticsLogging(write=logs_writes))
    list(table.query_entities("Total eq 1"))
    run(logged, "logs", "--enable")
    with pytest.raises(AssertionError, match="read logging was off for the Table service until") as failure:
        run(logged, "advise", "--fail-on", "table-scan")
    since = max(re.findall(r"--since (\S+Z)", str(failure.value)))
    list(table.query_entities("PartitionKey eq 'a'"))
    run(logged, "advise", "--fail-on", "table-scan", "--since", since)


def test_fail_on_with_cors_change_passes(logged: Account) -> None:
    logged.create("blob", NAME)
    logged.blobs().set_service_properties(cors=[CorsRule(["https://example.org"], ["GET"])])
    run(logged, "advise", "--fail-on", "any")


@pytest.mark.parametrize("texts", [["a"] * 10, [json.dumps({"<a>": ["'&'"] * size}) for size in range(0, 400, 40)]])
def test_fail_on_missed_delete_fails_until_every_message_is_deleted(logged: Account, texts: list[str]) -> None:
    queue = logged.queues().create_queue(NAME)
    for text in texts:
        queue.send_message(text)
    messages = receive(queue)
    deleted_count = 9 if len(set(texts)) == 1 else 3
    delete(queue, messages[:deleted_count])
    with pytest.raises(AssertionError, match="found missed-delete"):
        run(logged, "advise", "--fail-on", "missed-delete")
    delete(queue, messages[deleted_count:])
    run(logged, "advise", "--fail-on", "missed-delete")


def test_enable_starts_logging_and_keeps_other_settings() -> None:
    with started("--inMemoryPersistence") as account:
        kept_long = BlobAnalyticsLogging(delete=True, retention_policy=RetentionPolicy(enabled=True, days=90))
        account.blobs().set_service_properties(kept_long, cors=[CorsRule(["https://example.org"], ["GET"])])
        account.create("queue", "before")
        assert rows(account, "logs") == rows(account, "metrics") == []

        run(account, "logs", "--enable")
        account.create("queue", "after")
        assert [row["url"].rpartition("/")[2] for row in rows(account, "logs", "--operation", "CreateQueue")] == [
            "after"
        ]
        blob = account.blobs().get_service_properties()
        assert (blob["analytics_logging"].read, blob["analytics_logging"].retention_policy.days) == (True, 90)
        assert (blob["minute_metrics"].retention_policy.days, len(blob["cors"])) == (7, 1)


def test_enable_with_existing_logs_sets_no_retention(logged: Account) -> None:
    logged.create("queue", NAME)
    assert rows(logged, "logs", "--service", "queue")
    logged.queues().set_service_properties(
        QueueAnalyticsLogging(), hour_metrics=Metrics(enabled=False), minute_metrics=Metrics(enabled=False)
    )
    run(logged, "logs", "--enable")
    properties = logged.queues().get_service_properties()
    assert properties["analytics_logging"].read
    for section in ("analytics_logging", "hour_metrics", "minute_metrics"):
        assert not properties[section].retention_policy.enabled, section
