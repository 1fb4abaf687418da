"""A flipped bit is reported, or does no harm. It is never served."""

import random
import shutil
from collections import Counter
from collections.abc import Iterator

import pytest
from client import HANG_UPS, Client, StatusError
from disk import MIB, new_disk
from rig import Rig
from writers import Blobs, Entities, Writer

from harness import Server, wait_until

# Each kind's files, and whether the server can start with one of them damaged.
FILES = {
    "journal": ("rows/*.jnl", False),
    "manifest": ("rows/keyspaces/*/v*", False),
    "table": ("rows/keyspaces/1/tables/*", True),
    "blob file": ("rows/keyspaces/2/blobs/*", True),
    "content": ("content/*/*", True),
}


@pytest.fixture(scope="module")
def filled(seed: int) -> Iterator[Rig]:
    """A folder with every kind of file. Next to nothing in it is overwritten, so nearly every byte matters."""
    many = 1 << 60
    writers: list[Writer] = [Blobs(f"small{n}", seed, range(120_000, 128_000), many, deletes=0) for n in range(2)]
    writers += [Entities(f"table{n}", seed, range(20_000, 22_000), many, deletes=0) for n in range(8)]
    large = [Blobs(f"large{n}", seed, range(MIB // 2, MIB), many, deletes=0) for n in range(2)]
    with new_disk(256) as disk:
        rig = Rig(disk, writers)
        with rig.start() as server:
            # That is over 16 MiB for each keyspace, so both are flushed.
            rig.write(server, each=80)
            Rig(disk, large).write(server, each=3)
            # This file starts with the number of the keyspace's manifest, which is 0 until then.
            numbers = rig.files("rows/keyspaces/[12]/current")
            wait_until(lambda: all(any(path.read_bytes()[:8]) for path in numbers), "both are flushed")
        rig.writers = writers + large
        with rig.start() as server:
            rig.verify(server)
        yield rig


def is_readable(writer: Writer, server: Server) -> bool:
    """Damage that is found after a body has begun can only end the connection."""
    with Client(server, writer.service) as client:
        try:
            writer.verify(client)
        except StatusError as error:
            if error.code != "InternalError":
                raise
            return False
        except HANG_UPS:
            return False
        return True


def outcome(rig: Rig) -> str:
    try:
        with rig.start() as server:
            readable = [is_readable(writer, server) for writer in rig.writers]
            assert server.process.poll() is None
            assert "panicked" not in server.stderr
            # Another thread writes the log, so a line can follow the response.
            wait_until(lambda: all(readable) or "is damaged" in server.stderr, "the corruption is logged")
    except RuntimeError as refusal:
        if "is damaged" not in str(refusal):
            raise
        return "refused to start"
    return "harmless" if all(readable) else "reported, and the rest read" if any(readable) else "reported"


@pytest.mark.parametrize("kind", FILES)
def test_a_flipped_bit(filled: Rig, kind: str, seed: int, request: pytest.FixtureRequest) -> None:
    (pattern, can_start), choices, tally = FILES[kind], random.Random(seed), Counter[str]()
    rig = Rig(filled.disk, filled.writers, "copy")
    for flip in range(request.config.getoption("--flips")):
        shutil.rmtree(rig.location, ignore_errors=True)
        shutil.copytree(filled.location, rig.location)
        path = choices.choice(sorted(rig.files(pattern)))
        content = bytearray(path.read_bytes())
        # Indexes and trailers are at a file's end, and too small to be hit by chance.
        offset = -1 - choices.randrange(min(len(content), 2000) if flip % 4 == 3 else len(content))
        content[offset] ^= 1 << choices.randrange(8)
        path.write_bytes(content)
        tally[outcome(rig)] += 1
    print(f"\n{kind}: {dict(tally)}")
    assert tally["reported, and the rest read" if can_start else "refused to start"]
