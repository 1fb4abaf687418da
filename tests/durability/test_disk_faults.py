"""While the disk is full or failing, reads go on and writes are told to retry. Afterwards no restart is needed."""

import contextlib
import signal
import time
from collections.abc import Iterator

import pytest
from client import Client, Request, StatusError
from disk import MIB, Disk, run
from rig import Rig
from writers import BLOCK_BLOB, Blobs, Entities, Messages, mixed

from harness import Server, wait_until

# The server tries to recover once a second.
SEVERAL_TRIES_SECONDS = 2.5


@pytest.fixture
def rig(small_disk: Disk, seed: int) -> Rig:
    """Its blobs all go through the journal, and each needs new blocks of it."""
    sizes = range(100_000, 128_000)
    return Rig(small_disk, [Blobs(f"small{number}", seed, sizes, names=1 << 30, deletes=0) for number in range(3)])


def write_until_all_are_refused(rig: Rig, server: Server) -> None:
    with rig.load(server) as load:
        wait_until(lambda: len(load.errors()) == len(rig.writers), "every writer is refused")
    assert any(isinstance(error, StatusError) for error in load.errors())


def recover_and_write(rig: Rig, server: Server) -> None:
    wait_until(lambda: server.health() == 200, "the server is healthy")
    rig.settle(server)
    rig.write(server, each=5)
    rig.verify_after_power_cut(server)


def keep_reading(rig: Rig, server: Server) -> set[int]:
    """Returns the answers of /healthz, whose calls also prompt the server to recover."""
    deadline, answers = time.monotonic() + SEVERAL_TRIES_SECONDS, set()
    while time.monotonic() < deadline:
        answers.add(server.health())
        rig.verify(server)
        time.sleep(0.05)
    return answers


def test_a_disk_that_another_program_fills(small_disk: Disk, seed: int) -> None:
    rig, doomed = Rig(small_disk, mixed(seed)), [f"doomed/{number:01000}" for number in range(100)]
    with rig.start() as server, Client(server, "blob") as client:
        rig.write(server, each=10)
        client.send(Request("PUT", "doomed", "restype=container"))
        for path in doomed:
            client.send(Request("PUT", path, headers=BLOCK_BLOB))
        with small_disk.full():
            write_until_all_are_refused(rig, server)
            # Deletes are let through to the journal, and these long names soon need a new block of it.
            with pytest.raises(StatusError, match="503 ServerBusy"):
                [client.send(Request("DELETE", path)) for path in doomed]
            wait_until(lambda: "No space left on device" in server.stderr, "the cause is logged")
            assert keep_reading(rig, server) == {503}
        recover_and_write(rig, server)


def test_a_disk_that_fills_during_a_flush(rig: Rig) -> None:
    """The flush fails on a background thread, which no commit may then wait for."""
    with rig.start() as server:
        with contextlib.ExitStack() as stack, rig.load(server) as load:
            wait_until(lambda: rig.files("rows/keyspaces/*/blobs/*"), "a flush begins", poll_seconds=0.001)
            server.process.send_signal(signal.SIGSTOP)
            stack.enter_context(rig.disk.full())
            server.process.send_signal(signal.SIGCONT)
            wait_until(lambda: len(load.errors()) == len(rig.writers), "every writer is refused")
            keep_reading(rig, server)
        recover_and_write(rig, server)


def test_a_start_on_a_full_disk(small_disk: Disk, seed: int) -> None:
    rig = Rig(small_disk, mixed(seed))
    with rig.start("--analytics") as server:
        rig.write(server, each=2)
    with contextlib.ExitStack() as stack:
        with small_disk.full():
            server = stack.enter_context(rig.start("--analytics"))
            rig.verify(server)
            assert [server.health(service) for service in (None, "blob", "queue", "table")] == [503] * 4
        recover_and_write(rig, server)


def test_deleting_frees_a_disk_that_the_server_has_filled(small_disk: Disk, seed: int) -> None:
    hoard = Blobs("hoard", seed, range(MIB, 2 * MIB), names=1 << 30, deletes=0)
    crumbs = Blobs("crumbs", seed, range(100_000, 128_000), names=1 << 30, deletes=0)
    queue, table = Messages("queue", seed, range(16, 100)), Entities("table", seed, range(16, 100), deletes=0)
    rig = Rig(small_disk, [hoard, crumbs, queue, table])
    with rig.start() as server:
        rig.write(server, each=3)
        # The upload that meets the limit gives its own space back, so it takes small ones to stay there.
        for writer in (hoard, crumbs):
            write_until_all_are_refused(Rig(small_disk, [writer]), server)
        assert server.health() == 503
        rig.settle(server)
        with Client(server, "table") as client:
            with pytest.raises(StatusError, match="503 ServerBusy"):
                table.write(client)
            table.unanswered = None
            table.verify(client)
            for name in table.state or ():
                client.send(Request("DELETE", f"table(PartitionKey='p',RowKey='{name}')", headers={"If-Match": "*"}))
        with Client(server, "queue") as client:
            assert b"<PopReceipt>" in client.send(Request("GET", "queue/messages")).body
            client.send(Request("DELETE", "queue/messages"))
        with Client(server, "blob") as client:
            for name in hoard.state or ():
                client.send(Request("DELETE", f"hoard/{name}"))
        hoard.state, queue.state, table.state = {}, {}, {}
    # The restart only saves waiting 30 seconds for the collector.
    with rig.start() as server:
        wait_until(lambda: not rig.files("content/*/*"), "the content is collected")
        recover_and_write(rig, server)


@contextlib.contextmanager
def failed_sync(rig: Rig, server: Server) -> Iterator[None]:
    """The failed batch stays in the cache. Were it believed, a power cut would take all later ones with it."""
    rig.write(server, each=3)
    with rig.disk.failing():
        # The blocks that ext4 had set aside for the journal still work, so it takes some writing.
        write_until_all_are_refused(rig, server)
        wait_until(lambda: "writes are refused" in server.stderr, "the cause is logged")
        # The note of the failure is on the disk, as it would be in time, and recovery must take it off again.
        run("sync", rig.data / "commit")
        yield


def test_a_failed_sync(rig: Rig) -> None:
    with rig.start() as server:
        with failed_sync(rig, server):
            keep_reading(rig, server)
        recover_and_write(rig, server)


def test_a_restart_after_a_failed_sync(rig: Rig) -> None:
    with rig.start() as server, failed_sync(rig, server):
        server.process.kill()
    with rig.start() as server:
        recover_and_write(rig, server)


def test_a_kill_before_a_failed_sync_is_noted(rig: Rig) -> None:
    with rig.start() as server, failed_sync(rig, server):
        server.process.kill()
    (rig.data / "commit").unlink()
    with contextlib.ExitStack() as stack:
        try:
            server = stack.enter_context(rig.start())
        except RuntimeError as refusal:
            # Some kernels cannot read a block whose write failed until the next mount.
            if "Input/output error" not in str(refusal):
                raise
            rig.disk.remount()
            server = stack.enter_context(rig.start())
        recover_and_write(rig, server)


def test_a_failed_sync_of_content(small_disk: Disk, seed: int) -> None:
    large = Blobs("large", seed, range(MIB, 2 * MIB), deletes=0)
    rig = Rig(small_disk, [large])
    with rig.start() as server:
        rig.write(server, each=2)
        with small_disk.failing(), pytest.raises(StatusError, match="503 ServerBusy"):
            rig.write(server, each=1)
        wait_until(lambda: "/content/" in server.stderr, "the file is logged")
        recover_and_write(rig, server)
