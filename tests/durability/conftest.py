"""Power cuts and disk faults, on file systems that the tests make and mount themselves."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest
from disk import Disk, new_disk


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--seed", type=int, default=1, help="chooses the writes, the moments and the bytes to flip")
    parser.addoption("--cuts", type=int, default=8, help="how many power cuts of each of the two kinds")
    parser.addoption("--flips", type=int, default=4, help="how many bytes to flip in each kind of file")
    parser.addoption(
        "--disk-mebibytes", type=int, default=240, help="the size of the disks that are filled and emptied"
    )


@pytest.fixture(scope="session", autouse=True)
def privileges() -> None:
    if os.geteuid() != 0 or not Path("/dev/loop-control").exists():
        pytest.exit("tests/durability mounts file systems, so it needs root on Linux, and loop devices", returncode=1)


@pytest.fixture(scope="session")
def seed(request: pytest.FixtureRequest) -> int:
    return int(request.config.getoption("--seed"))


@pytest.fixture
def small_disk() -> Iterator[Disk]:
    with new_disk(160) as disk:
        yield disk
