"""The worker with a wall clock that steps, and with a pipe that nobody reads."""

import fcntl
import json
import os
import subprocess
import sys
import termios
from collections.abc import Callable
from pathlib import Path

import pytest
from azure.storage.queue import QueueClient

from harness import Server, free_port_flags, lazulite, wait_until

Run = Callable[..., subprocess.CompletedProcess[str]]


def build_clock_environment(offset_path: Path) -> dict[str, str]:
    """Return the variables that shift a process's wall clock by the offset in `offset_path`, such as `-2h`."""
    [library] = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    return {
        "LD_PRELOAD": str(library),
        "FAKETIME_TIMESTAMP_FILE": str(offset_path),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
    }


def set_clock_offset(offset_path: Path, offset: str) -> None:
    temporary_path = offset_path.with_suffix(".new")
    temporary_path.write_text(offset)
    temporary_path.replace(offset_path)


@pytest.mark.parametrize("offset", ["-2h", "+2h"])
def test_work_with_clock_step_keeps_lease_and_finishes_job(server: Server, tmp_path: Path, offset: str) -> None:
    offset_path = tmp_path / "offset"
    set_clock_offset(offset_path, "+0")
    queue = QueueClient.from_connection_string(server.connection_string(), "tasks")
    queue.create_queue()
    queue.send_message("x")
    environment = {
        "PATH": os.environ["PATH"],
        "AZURE_STORAGE_CONNECTION_STRING": server.connection_string(),
        **build_clock_environment(offset_path),
    }
    # The job outlasts its lease, so it needs renewals after the step.
    script = "echo start >> log; until [ -e stepped ]; do sleep 0.05; done; sleep 5"
    flags = ["--drain", "--queue", "tasks", "--visibility", "4", "--time-limit", "100"]
    command = [lazulite(), "work", *flags, "--exec", "env", "-u", "LD_PRELOAD", "sh", "-c", script]
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True) as worker:
        try:
            wait_until((tmp_path / "log").exists, "the job starts")
            set_clock_offset(offset_path, offset)
            (tmp_path / "stepped").touch()
            _, stderr = worker.communicate(timeout=90)
        finally:
            worker.kill()
    assert (worker.returncode, (tmp_path / "log").read_text()) == (0, "start\n"), stderr
    assert "1 done, 0 poisoned in" in stderr


def test_jobs_after_backward_clock_step_lists_newer_jobs(server: Server, run: Run, tmp_path: Path) -> None:
    offset_path = tmp_path / "offset"
    clock_environment = build_clock_environment(offset_path)
    job_ids = []
    for offset in ("+0", "+3d"):
        set_clock_offset(offset_path, offset)
        submitted = run(server.connection_string(), "submit", "sales.csv", f"--title={offset}", **clock_environment)
        job_ids.append(submitted.stdout.split()[0])
    set_clock_offset(offset_path, "-2d")
    listed = json.loads(run(server.connection_string(), "jobs", "--json", **clock_environment).stdout)
    assert [job["id"] for job in listed] == job_ids[::-1]


def test_up_with_full_stdout_stops_on_sigterm(tmp_path: Path) -> None:
    (tmp_path / "sales.csv").write_text("day,sales\n2024-01-01,3\n2024-01-02,5\n")
    # Each printed path has over 3,000 bytes, so the pipe's one page has no room for the second.
    flags = ["--out", "./" * 1500 + "out", "--inMemoryPersistence", "--console-port", "0", *free_port_flags()]
    command = [lazulite(), "up", *["sales.csv"] * 50, *flags]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, pipesize=4096) as up:
        assert up.stdout
        descriptor = up.stdout.fileno()

        def count_unread_bytes() -> int:
            return int.from_bytes(fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4)), sys.byteorder)

        try:
            wait_until(count_unread_bytes, "the first path is printed")
            up.terminate()
            assert up.wait(timeout=90) == 0
        finally:
            up.kill()
