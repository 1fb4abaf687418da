"""Steps of the real wall clock, under the binary. The models cover their effect on each operation."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import pytest
from client import Client, Request
from rig import library
from writers import BLOCK_BLOB

from harness import Server, running, serve, wait_until

VERSIONING = ("--accountConfigAsJson", '{"isBlobVersioningEnabled":true}')


def set_clock_offset(directory: Path, seconds: int) -> None:
    (directory / "next-offset").write_text(f"{seconds:+d}\n")
    (directory / "next-offset").replace(directory / "offset")


@contextlib.contextmanager
def run_server(directory: Path) -> Iterator[Server]:
    environment = {
        "LD_PRELOAD": library("faketime/libfaketimeMT.so.1", "libfaketime"),
        "FAKETIME_TIMESTAMP_FILE": str(directory / "offset"),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "FAKETIME_FORCE_MONOTONIC_FIX": "0",
    }
    with running([*serve(), "--location", directory, *VERSIONING], env=environment) as server:
        yield server


def put_version(server: Server, content: bytes) -> str:
    with Client(server, "blob") as client:
        return client.send(Request("PUT", "box/a", body=content, headers=BLOCK_BLOB)).headers["x-ms-version-id"]


@pytest.mark.parametrize("restarts", [False, True])
def test_backward_step_keeps_versions_and_visible_messages(tmp_path: Path, *, restarts: bool) -> None:
    set_clock_offset(tmp_path, 0)
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(run_server(tmp_path))
        with Client(server, "blob") as blobs, Client(server, "queue") as queues:
            blobs.send(Request("PUT", "box", "restype=container"))
            queues.send(Request("PUT", "box"))
            message = b"<QueueMessage><MessageText>ready</MessageText></QueueMessage>"
            queues.send(Request("POST", "box/messages", body=message))
        versions = [(put_version(server, b"A"), b"A")]
        if restarts:
            stack.close()
        set_clock_offset(tmp_path, -600)
        if restarts:
            server = stack.enter_context(run_server(tmp_path))

        with Client(server, "blob") as blobs, Client(server, "queue") as queues:
            versions.append((blobs.send(Request("PUT", "box/a", "comp=snapshot")).headers["x-ms-version-id"], b"A"))
            versions += [(put_version(server, content), content) for content in (b"B", b"C")]
            version_ids = [version_id for version_id, _ in versions]
            assert version_ids == sorted(set(version_ids))
            for version_id, content in versions:
                assert blobs.send(Request("GET", "box/a", f"versionid={version_id}")).body == content
            assert b">ready<" in queues.send(Request("GET", "box/messages", "peekonly=true")).body
        expected_line = "s behind the stored time" if restarts else "the clock stepped backward by 600 s"
        wait_until(lambda: expected_line in server.stderr, "the step is logged")
