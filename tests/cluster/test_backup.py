"""Archives move data between a folder and a cluster, and a newer database is left as it is."""

import contextlib
import itertools
import random
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from nodes import Node, node, run_command, run_successfully
from services import Postgres

import harness

TOKEN = {"LAZULITE_CONSOLE_TOKEN": "a token that is long enough"}
BLOBS = {f"size-{size}": random.Random(size).randbytes(size) for size in (0, 10, 131_072, 131_073, 9_000_000)}
WRITERS = ("a", "b", "c")


def content(turn: int) -> bytes:
    return str(turn).encode().ljust(200_000 if turn % 2 else 100)


@contextlib.contextmanager
def turns(server: Node) -> Iterator[dict[str, int]]:
    """Each writer repeats a transaction and then a blob. Yields the turns that are acknowledged so far."""
    done, stop = dict.fromkeys(WRITERS, 0), threading.Event()

    def write(name: str) -> None:
        for turn in itertools.takewhile(lambda _: not stop.is_set(), itertools.count(1)):
            entities = [{"PartitionKey": name, "RowKey": row, "turn": turn} for row in "xy"]
            server.table.submit_transaction([("upsert", entity) for entity in entities])
            server.container.upload_blob(name, content(turn), overwrite=True)
            done[name] = turn

    with ThreadPoolExecutor(len(WRITERS)) as pool:
        writers = pool.map(write, WRITERS)
        try:
            harness.wait_until(lambda: min(done.values()) > 2, "every writer has written")
            yield done
        finally:
            stop.set()
        list(writers)


def test_data_moves_to_a_cluster_and_back_under_load(variables: dict[str, str], tmp_path: Path) -> None:
    there, back = tmp_path / "there", tmp_path / "back"
    with node(TOKEN) as first:
        first.container.create_container()
        first.table.create_table()
        first.queue.create_queue()
        first.queue.send_message("kept")
        etags = {name: first.container.get_blob_client(name).upload_blob(data)["etag"] for name, data in BLOBS.items()}
        # Several pages of rows, between the writers' entities and their blobs.
        for row in range(20):
            text = {f"p{number}": "x" * 30_000 for number in range(15)}
            first.table.create_entity({"PartitionKey": "padding", "RowKey": str(row)} | text)
        run_successfully(TOKEN, "backup", there, "--console", first.server.console)

    run_successfully(variables, "restore", there)
    assert "never overwrites" in run_command(variables, "restore", there).stderr
    with node(variables | TOKEN) as writer, node(variables | TOKEN) as reader, turns(writer) as done:
        acknowledged = dict(done)
        run_successfully(TOKEN, "backup", back, "--console", reader.server.console)
        run_successfully(TOKEN, "verify", "--console", reader.server.console)

    run_successfully(TOKEN, "restore", back, "--location", tmp_path)
    with harness.running([*harness.serve(), "--location", tmp_path]) as server:
        last = Node(server)
        for name, data in BLOBS.items():
            blob = last.container.download_blob(name)
            assert (blob.readall(), blob.properties.etag) == (data, etags[name])
        assert [message.content for message in last.queue.receive_messages()] == ["kept"]
        for name in WRITERS:
            x, y = (last.table.get_entity(name, row)["turn"] for row in "xy")
            assert x == y >= acknowledged[name]
            assert last.container.download_blob(name).readall() in (content(x), content(x - 1))


def test_a_newer_database_is_refused_untouched(postgres: Postgres, tmp_path: Path) -> None:
    database, archive = postgres.new_database(), tmp_path / "archive"
    variables = {"LAZULITE_DATABASE": database, "LAZULITE_BLOB_STORE": (tmp_path / "content").as_uri()}
    with node(variables | TOKEN) as first:
        run_successfully(TOKEN, "backup", archive, "--console", first.server.console)
    postgres.sql("UPDATE lazulite.cluster SET format = 99", database)

    def state() -> object:
        rows = [postgres.sql(f"SELECT xmin, * FROM lazulite.{table}", database) for table in ("cluster", "rows")]
        return rows, {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}

    before = state()
    serve = [*harness.serve()[1:], *harness.free_port_flags(), "--tls", "--location", str(tmp_path)]
    for words in (serve, ["restore", str(archive)]):
        for blob_store in ("content", "elsewhere"):
            settings = variables | {"LAZULITE_BLOB_STORE": (tmp_path / blob_store).as_uri()}
            assert "has format 99" in run_command(settings, *words).stderr
            assert state() == before
