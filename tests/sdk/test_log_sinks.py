"""A log destination that is blocked or closed stops neither requests nor shutdown."""

import contextlib
import fcntl
import os
import re
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any

import pytest
from azure.storage.queue import QueueClient
from support import TIMEOUT_SECONDS, connect, send

from harness import ACCOUNT, free_port_flags, lazulite, running, serve, wait_until

TOKEN = "token-of-the-log-sink-tests"
LONG_QUERY = "x" * 7000
# With LONG_QUERY, more than a sink's two buffers of 4 MiB and a pipe hold.
OVERFLOW_REQUEST_COUNT = 1500


class PipedServer:
    """A server whose stdout is a pipe from which only the start-up lines have been read."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdout is not None
        self.process = process
        self.stdout: IO[str] = process.stdout
        urls = [self.stdout.readline().split()[-1] for _ in range(4)]
        self.blob_url = urls[0]
        self.console_url = urls[3]

    def terminate(self) -> int:
        self.process.terminate()
        return self.process.wait(TIMEOUT_SECONDS)


@contextlib.contextmanager
def start_process(command: list[str], directory: Path, **streams: Any) -> Iterator[subprocess.Popen[str]]:
    environment = {**os.environ, "LAZULITE_CONSOLE_TOKEN": TOKEN}
    with subprocess.Popen(command, cwd=directory, env=environment, text=True, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def start_piped_server(directory: Path, *flags: str, stderr: int = subprocess.PIPE) -> Iterator[PipedServer]:
    command = [*serve(), *free_port_flags(), *flags]
    with start_process(command, directory, stdout=subprocess.PIPE, stderr=stderr) as process:
        yield PipedServer(process)


@pytest.fixture
def full_pipe() -> Iterator[int]:
    """The write end of a pipe that accepts no more bytes."""
    read_end, write_end = os.pipe()
    os.write(write_end, bytes(fcntl.fcntl(write_end, fcntl.F_GETPIPE_SZ)))
    yield write_end
    os.close(read_end)
    os.close(write_end)


def send_requests(blob_url: str, request_count: int, query: str = "") -> None:
    with contextlib.closing(connect(blob_url)) as connection:
        for index in range(request_count):
            connection.request("GET", f"/{ACCOUNT}?comp=list&prefix={index}-{query}")
            response = connection.getresponse()
            response.read()
            # The request is anonymous, and Azure's status for that depends on the service version.
            assert response.status in (401, 403, 404)


def get_dropped_line_count(base_url: str, sink: str, prefix: str = "lazulite") -> int:
    page = send("GET", f"{base_url}/metrics", {"authorization": f"Bearer {TOKEN}"}).body.decode()
    [count] = re.findall(rf'^{prefix}_log_lines_dropped_total{{sink="{sink}"}} (\d+)$', page, re.MULTILINE)
    return int(count)


def test_server_with_unread_stdout_serves_and_stops(tmp_path: Path) -> None:
    with start_piped_server(tmp_path) as server:
        send_requests(server.blob_url, OVERFLOW_REQUEST_COUNT, LONG_QUERY)
        assert get_dropped_line_count(server.console_url, "stdout") > 0
        assert server.terminate() == 0
        assert "stdout is blocked at exit" in server.process.communicate()[1]


def test_server_after_stdout_drains_accounts_for_every_line(tmp_path: Path) -> None:
    with start_piped_server(tmp_path) as server:
        send_requests(server.blob_url, OVERFLOW_REQUEST_COUNT, LONG_QUERY)
        dropped_line_count = get_dropped_line_count(server.console_url, "stdout")
        with ThreadPoolExecutor() as executor:
            lines = executor.submit(server.stdout.readlines)
            assert server.terminate() == 0
        assert len(lines.result()) + dropped_line_count == OVERFLOW_REQUEST_COUNT
        assert f"dropped {dropped_line_count} log lines because stdout" in server.process.communicate()[1]


def test_server_at_exit_writes_every_queued_line_in_order(tmp_path: Path) -> None:
    with start_piped_server(tmp_path) as server:
        send_requests(server.blob_url, 2000)
        server.process.terminate()
        assert re.findall(r"prefix=(\d+)-", server.stdout.read()) == [str(index) for index in range(2000)]


def test_server_with_closed_stdout_serves_and_counts_dropped_lines(tmp_path: Path) -> None:
    with start_piped_server(tmp_path) as server:
        server.stdout.close()
        send_requests(server.blob_url, 10)
        wait_until(lambda: get_dropped_line_count(server.console_url, "stdout") == 10, "the lines are counted")
        assert server.terminate() == 0


def test_server_with_blocked_stderr_starts_and_stops(tmp_path: Path, full_pipe: int) -> None:
    # The change of a setting is logged to stderr.
    flags = ["--accountConfigAsJson", '{"isBlobVersioningEnabled": true}']
    with start_piped_server(tmp_path, *flags, stderr=full_pipe) as server:
        send_requests(server.blob_url, 10)
        assert server.terminate() == 0


def test_failed_start_with_blocked_stderr_exits(tmp_path: Path, full_pipe: int) -> None:
    with start_process([*serve(), "--config", "absent.toml"], tmp_path, stderr=full_pipe) as process:
        assert process.wait(TIMEOUT_SECONDS) == 1


def test_server_with_debug_fifo_without_reader_serves_and_stops(tmp_path: Path) -> None:
    os.mkfifo(tmp_path / "debug.fifo")
    with start_piped_server(tmp_path, "--silent", "--debug", "debug.fifo") as server:
        send_requests(server.blob_url, OVERFLOW_REQUEST_COUNT, LONG_QUERY)
        assert get_dropped_line_count(server.console_url, "debug") > 0
        assert server.terminate() == 0


def test_server_with_unwritable_debug_file_exits_and_names_it(tmp_path: Path) -> None:
    command = [*serve(), *free_port_flags(), "--debug", "absent/debug.log"]
    with start_process(command, tmp_path, stderr=subprocess.PIPE) as process:
        assert "absent/debug.log" in process.communicate(timeout=TIMEOUT_SECONDS)[1]
        assert process.returncode == 1


def test_up_with_blocked_stdout_and_stderr_charts_and_stops(tmp_path: Path, full_pipe: int) -> None:
    (tmp_path / "sales.csv").write_text("region,sales\nnorth,1\nsouth,2\n")
    command = [lazulite(), "up", "sales.csv", "--console-port", "0", *free_port_flags()]
    with start_process(command, tmp_path, stdout=full_pipe, stderr=full_pipe) as process:
        wait_until(lambda: any(tmp_path.glob("charts/*.png")), "the chart is saved")
        process.terminate()
        assert process.wait(TIMEOUT_SECONDS) == 0


def test_worker_metrics_include_dropped_lines(tmp_path: Path) -> None:
    with running([*serve(), "--silent"]) as server:
        command = [lazulite(), "work", "--connection-string", server.connection_string(), "--metrics", "127.0.0.1:0"]
        command += ["--queue", "flood", "--exec", "sh", "-c", "yes $(printf %0999d 0) | head -n 6000 >&2"]
        queue = QueueClient.from_connection_string(server.connection_string(), "flood")
        queue.create_queue()
        with start_process(command, tmp_path, stderr=subprocess.PIPE) as process:
            assert process.stderr is not None
            metrics_url = process.stderr.readline().split()[-1].removesuffix("/metrics")
            assert get_dropped_line_count(metrics_url, "stderr", prefix="lazulite_worker") == 0
            queue.send_message("x")
            wait_until(
                lambda: get_dropped_line_count(metrics_url, "stderr", prefix="lazulite_worker") > 0,
                "the command's dropped lines are counted",
            )
