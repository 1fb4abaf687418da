"""Writes to every service, and the check that none that was acknowledged is lost."""

import itertools
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from azure.core.exceptions import AzureError, HttpResponseError
from nodes import Node

from harness import wait_until

# Too large to be kept in the database.
LARGE = 200_000


def content(name: str) -> bytes:
    return name.encode().ljust(LARGE if name.endswith("0") else 100)


WRITES: dict[str, Callable[[Node, str], object]] = {
    "blob": lambda node, name: node.container.upload_blob(name, content(name)),
    "queue": lambda node, name: node.queue.send_message(name),
    "table": lambda node, name: node.table.create_entity({"PartitionKey": name, "RowKey": ""}),
}


@contextmanager
def load(nodes: list[Node]) -> Iterator[dict[str, set[str]]]:
    """Write to every service of every node, and yield the names that are acknowledged so far."""
    acknowledged: dict[str, set[str]] = {service: set() for service in WRITES}
    stop, numbers = threading.Event(), itertools.count()

    def write(node: Node, service: str) -> None:
        while not stop.is_set():
            name = str(next(numbers))
            try:
                WRITES[service](node, name)
                acknowledged[service].add(name)
            except AzureError as error:
                if getattr(error, "status_code", None) not in (None, 503):
                    raise
                stop.wait(0.05)

    with ThreadPoolExecutor(len(nodes) * len(WRITES)) as pool:
        writers = [pool.submit(write, node, service) for node in nodes for service in WRITES]
        try:
            yield acknowledged
        finally:
            stop.set()
    for writer in writers:
        writer.result()


def wait_for_more(acknowledged: dict[str, set[str]]) -> None:
    goals = {service: len(names) + 50 for service, names in acknowledged.items()}
    wait_until(lambda: all(len(acknowledged[service]) >= goal for service, goal in goals.items()), "more is written")


def assert_busy(request: Callable[[], object]) -> None:
    with pytest.raises(HttpResponseError, match="ServerBusy") as refusal:
        request()
    assert refusal.value.status_code == 503


def create_resources(node: Node) -> None:
    node.container.create_container()
    node.queue.create_queue()
    node.table.create_table()


def assert_all_stored(survivor: Node, acknowledged: dict[str, set[str]]) -> None:
    assert acknowledged["table"] <= {entity["PartitionKey"] for entity in survivor.table.list_entities()}
    texts = [
        message.content for message in survivor.queue.receive_messages(messages_per_page=32, visibility_timeout=300)
    ]
    assert acknowledged["queue"] <= set(texts)
    assert len(texts) == len(set(texts)), "a write of unknown outcome was run again"
    names = set(survivor.container.list_blob_names())
    assert acknowledged["blob"] <= names
    assert all(survivor.container.download_blob(name).readall() == content(name) for name in names)
