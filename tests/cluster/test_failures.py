"""Nodes, PostgreSQL and S3 go away, and nothing that was acknowledged does."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from nodes import Node, node
from s3_proxy import start_s3_proxy
from services import Garage, Postgres
from workload import LARGE, assert_all_stored, assert_busy, load, wait_for_more

from harness import SERVICES, wait_until


def test_crashes_of_postgres_and_of_a_node_lose_nothing(nodes: list[Node], postgres: Postgres) -> None:
    with load(nodes) as acknowledged:
        for crash in (postgres.crash, postgres.crash, nodes[0].server.process.kill):
            wait_for_more(acknowledged)
            crash()
        wait_for_more(acknowledged)

    assert_all_stored(nodes[1], acknowledged)


def test_a_frozen_node_loses_its_locks(nodes: list[Node], postgres: Postgres) -> None:
    frozen = nodes[0].server.process

    def freeze_with_a_lock() -> bool:
        frozen.send_signal(signal.SIGCONT)
        wait_for_more(acknowledged)
        frozen.send_signal(signal.SIGSTOP)
        return postgres.sql("SELECT count(*) > 0 FROM pg_locks WHERE locktype = 'advisory'") == "t"

    with load([nodes[0]] * 3) as acknowledged:
        try:
            wait_until(freeze_with_a_lock, "a lock is held")
            # Each of these needs the whole container, queue or table, so one of them waits for the frozen node.
            nodes[1].container.set_container_metadata({})
            nodes[1].queue.set_queue_metadata({})
            nodes[1].table.set_table_access_policy({})
        finally:
            frozen.send_signal(signal.SIGCONT)
        wait_for_more(acknowledged)


def test_another_node_sweeps_what_a_dead_one_deleted(
    nodes: list[Node], postgres: Postgres, variables: dict[str, str]
) -> None:
    def rows() -> int:
        """Count all rows but the cluster's clock, which appears a few seconds after the start."""
        statement = r"SELECT count(*) FROM lazulite.rows WHERE key <> '\x05'"
        return int(postgres.sql(statement, variables["LAZULITE_DATABASE"]))

    before = rows()
    for partition in range(12):
        entities = [{"PartitionKey": str(partition), "RowKey": str(row)} for row in range(100)]
        nodes[0].table.submit_transaction([("create", entity) for entity in entities])
    assert rows() == before + 1200
    nodes[0].table.delete_table()
    nodes[0].server.process.kill()
    wait_until(lambda: rows() < before, "the rows are swept")


def test_requests_are_retryable_while_postgres_is_away(nodes: list[Node], postgres: Postgres) -> None:
    node = nodes[0]
    postgres.stop()
    try:
        assert [node.server.health(service) for service in (None, *SERVICES)] == [503] * 4
        assert_busy(lambda: node.queue.send_message("text"))
        assert_busy(lambda: node.table.get_entity("p", "r"))
        assert_busy(lambda: list(node.container.list_blobs()))
    finally:
        postgres.start()
    wait_until(lambda: node.server.health() == 200, "the node is healthy")
    node.queue.send_message("text")
    assert postgres.password not in node.server.stdout + node.server.stderr


def test_requests_are_retryable_while_s3_is_away(nodes: list[Node], garage: Garage) -> None:
    node = nodes[0]
    node.container.upload_blob("kept", bytes(LARGE))
    garage.stop()
    try:
        assert [node.server.health(service) for service in (None, *SERVICES)] == [200, 503, 200, 200]
        assert_busy(lambda: node.container.upload_blob("new", bytes(LARGE)))
        assert_busy(lambda: node.container.download_blob("kept").readall())
        node.queue.send_message("Queues need no S3.")
    finally:
        garage.start()
    wait_until(lambda: node.server.health("blob") == 200, "Blob is healthy")
    assert node.container.download_blob("kept").readall() == bytes(LARGE)
    assert list(node.container.list_blob_names()) == ["kept"]


def test_a_shared_disk_that_hangs_leaves_the_rest_working(variables: dict[str, str], tmp_path: Path) -> None:
    # More than the node has threads.
    readers = 16 + 8 * len(os.sched_getaffinity(0))
    on_disk = variables | {"LAZULITE_BLOB_STORE": tmp_path.as_uri()}
    with ThreadPoolExecutor(readers) as pool, node(on_disk) as stuck:
        stuck.container.create_container()
        stuck.container.upload_blob("kept", bytes(LARGE))
        # Opening a pipe that nobody writes to never ends.
        (file,) = (path for path in tmp_path.rglob("*") if path.stat().st_size >= LARGE)
        file.unlink()
        os.mkfifo(file)
        downloads = [pool.submit(stuck.container.download_blob, "kept") for _ in range(readers)]
        assert_busy(next(as_completed(downloads, timeout=40)).result)
        stuck.queue.create_queue()
        stuck.queue.send_message("Queues need no disk.")


def test_s3_request_that_times_out_is_retried(variables: dict[str, str], garage: Garage) -> None:
    # The timeout is longer than retries go on after a quick failure.
    short_timeout = {"AWS_TIMEOUT": "12s"}
    multipart_data = os.urandom(9 << 20)
    with start_s3_proxy(garage) as proxy, node(variables | proxy.variables | short_timeout) as only:
        only.container.create_container()
        only.container.upload_blob("stored", bytes(LARGE))
        proxy.stall_once("GET", "/../[0-9a-f]{32}$")
        proxy.stall_once("PUT", "/../[0-9a-f]{32}$")
        proxy.stall_once("PUT", "partNumber=1")
        with ThreadPoolExecutor() as pool:
            requests = [
                pool.submit(only.container.download_blob, "stored"),
                pool.submit(only.container.upload_blob, "single", bytes(LARGE)),
                pool.submit(only.container.upload_blob, "multipart", multipart_data),
            ]
        assert [request.exception() for request in requests] == [None] * 3
        assert proxy.pending_stalls == []
        assert only.container.download_blob("multipart").readall() == multipart_data
