"""A node, with official clients that never retry, so that tests see every failure."""

import contextlib
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from azure.data.tables import TableClient
from azure.storage.blob import ContainerClient
from azure.storage.queue import QueueClient

import harness


class Node:
    def __init__(self, server: harness.Server) -> None:
        self.server, address = server, server.connection_string()
        self.container = ContainerClient.from_connection_string(address, "shared", retry_total=0)
        self.queue = QueueClient.from_connection_string(address, "shared", retry_total=0)
        self.table = TableClient.from_connection_string(address, "shared", retry_total=0)


@contextlib.contextmanager
def node(variables: dict[str, str]) -> Iterator[Node]:
    with harness.running(harness.serve(), env=variables) as server:
        yield Node(server)


def build_variables(database_url: str, blob_directory: Path) -> dict[str, str]:
    """Return the environment of a node whose blob store is a directory."""
    return {"LAZULITE_DATABASE": database_url, "LAZULITE_BLOB_STORE": blob_directory.as_uri()}


def run_command(variables: dict[str, str], *arguments: str | Path) -> subprocess.CompletedProcess[str]:
    command = [harness.lazulite(), *arguments]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=120, check=False)


def run_successfully(variables: dict[str, str], *arguments: str | Path) -> str:
    """Return the command's standard output."""
    result = run_command(variables, *arguments)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
