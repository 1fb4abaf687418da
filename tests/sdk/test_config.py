"""The configuration file, and account keys."""

import base64
import json
import re
from pathlib import Path

import pytest
from support import Account, config_flags, failed_start, new_key, refused, send, unique_name

from harness import SERVICES, running, serve

SECRET = "c2VjcmV0LXNlY3JldC1zZWNyZXQ="
VALID = f'[accounts.mine]\nkeys = ["{SECRET}"]\n'


def test_key_prints_a_new_512_bit_key() -> None:
    keys = {base64.b64decode(new_key(), validate=True) for _ in range(3)}
    assert [len(key) for key in keys] == [64] * 3


def test_either_key_signs_and_no_other(tmp_path: Path) -> None:
    first, second = new_key(), new_key()
    with running([*serve(), *config_flags(tmp_path, f'[accounts.mine]\nkeys = ["{first}", "{second}"]')]) as server:
        for service in SERVICES:
            Account(server, "mine", first).create(service, "made")
            assert Account(server, "mine", second).names(service) == ["made"]
            with refused(403):
                Account(server, "mine").names(service)
            with refused(400):
                Account(server).names(service)


def test_declared_resources_are_created_once(tmp_path: Path) -> None:
    config = config_flags(tmp_path, VALID + 'containers = ["charts", "data"]\nqueues = ["jobs"]\ntables = ["Results"]')
    command = [*serve(), *config, "--location", str(tmp_path)]
    with running(command) as server:
        account = Account(server, "mine", SECRET)
        assert [account.names(service) for service in SERVICES] == [["charts", "data"], ["jobs"], ["Results"]]
        account.blobs().get_blob_client("data", "kept").upload_blob(b"1")
        account.queues().get_queue_client("jobs").send_message("kept")
        account.tables().get_table_client("Results").create_entity({"PartitionKey": "kept", "RowKey": ""})
    with running(command) as server:
        account = Account(server, "mine", SECRET)
        assert account.blobs().get_blob_client("data", "kept").exists()
        assert [message.content for message in account.queues().get_queue_client("jobs").peek_messages()] == ["kept"]
        assert account.tables().get_table_client("Results").get_entity("kept", "")


def test_container_retention_lets_a_container_be_restored(tmp_path: Path) -> None:
    with running([*serve(), *config_flags(tmp_path, VALID + "container_retention_days = 7")]) as server:
        service = Account(server, "mine", SECRET).blobs()
        blob = service.create_container("charts").upload_blob("chart", b"1")
        service.delete_container("charts")
        [deleted] = service.list_containers(include_deleted=True)
        assert deleted.version is not None
        service.undelete_container("charts", deleted.version)
        assert blob.download_blob().readall() == b"1"


def test_versioning_after_restart_stays_until_it_is_turned_off(tmp_path: Path) -> None:
    starts = [
        (["--accountConfigAsJson", '{"isBlobVersioningEnabled": true}'], True, ["false to true"]),
        ([], True, []),
        (["--accountConfigAsJson", "{}"], True, []),
        (["--accountConfigAsJson", '{"isBlobVersioningEnabled": false}'], False, ["true to false"]),
        ([], False, []),
    ]
    for flags, expected_versioning, expected_changes in starts:
        with running([*serve(), "--location", str(tmp_path), *flags]) as server:
            blob = Account(server).blobs().create_container(unique_name()).get_blob_client("chart")
            assert bool(blob.upload_blob(b"1")["version_id"]) == expected_versioning
            assert re.findall(r"versioning changed from (\w+ to \w+)", server.stderr) == expected_changes

            token = (tmp_path / "lazulite-data/console-token").read_text()
            session = send("GET", f"{server.console}/api/session", {"authorization": f"Bearer {token}"})
            assert json.loads(session.body)["accounts"][0]["versioning"] == expected_versioning


def test_container_retention_after_restart_stays_until_it_is_zero(tmp_path: Path) -> None:
    starts = [("container_retention_days = 7", True), ("", True), ("container_retention_days = 0", False)]
    for setting, expected_retained in starts:
        with running([*serve(), "--location", str(tmp_path), *config_flags(tmp_path, VALID + setting)]) as server:
            service = Account(server, "mine", SECRET).blobs()
            name = unique_name()
            service.create_container(name).delete_container()
            assert bool(list(service.list_containers(name, include_deleted=True))) == expected_retained


@pytest.mark.parametrize(
    ("text", "line", "key"),
    [
        (VALID + "versoining = true", 3, "versoining"),
        (VALID + '\nversioning = "yes"', 4, "versioning"),
        (VALID + "container_retention_days = 400", 3, "container_retention_days"),
        (VALID + 'queues = ["No Spaces"]', 3, "queues"),
        (VALID + '[bearer]\nissuer = "https://issuer.invalid"', 3, "audience"),
        ("[accounts.mine]\nversioning = true", 1, "keys"),
        (f'[accounts.mine]\nkeys = "{SECRET}"', 2, "keys"),
        (f'[accounts.mine]\nkeys = ["{SECRET}!"]', 2, "keys"),
        (f'[accounts.mine]\nkeys = ["{SECRET}]', 2, "keys"),
        (f"[accounts.mine]\nkeys = [{SECRET}]", 2, "keys"),
        (f'[accounts.mine]\nkeys = [\n  "YQ==",\n  {SECRET}\n]', 4, "keys"),
    ],
)
def test_bad_file_is_refused_by_line_and_key_without_showing_a_secret(
    tmp_path: Path, text: str, line: int, key: str
) -> None:
    message = failed_start([*serve(), *config_flags(tmp_path, text)], tmp_path)
    assert f"lazulite.toml, line {line}" in message
    assert key in message
    assert SECRET.rstrip("=") not in message


def test_missing_file_is_named(tmp_path: Path) -> None:
    assert "absent.toml" in failed_start([*serve(), "--config", "absent.toml"], tmp_path)
