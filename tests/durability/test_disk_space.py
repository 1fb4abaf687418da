"""A disk that the server has filled takes writes again once its data is deleted through the API."""

import base64
import contextlib
import json
import random
import re
import shutil
import time
from collections.abc import Iterator
from typing import Protocol

import pytest
from client import Client, Request, StatusError, connect
from disk import MIB, Disk, new_disk
from rig import Rig
from writers import BLOCK_BLOB

from harness import Server, wait_until

JSON = {"Content-Type": "application/json"}


class Collection(Protocol):
    """A container, queue or table of items whose content is incompressible and follows from their index."""

    service: str
    create: Request
    drop: Request

    def add_item(self, client: Client, index: int) -> None: ...

    def delete_item(self, client: Client, index: int) -> None: ...


def generate_bytes(index: int, size: int) -> bytes:
    return random.Random(index).randbytes(size)


class Entities:
    service = "table"
    create = Request("POST", "Tables", body=b'{"TableName":"items"}', headers=JSON)
    drop = Request("DELETE", "Tables('items')")

    def __init__(self, property_count: int = 4) -> None:
        self.property_count = property_count

    def build_entity(self, index: int) -> dict[str, str]:
        entity = {"PartitionKey": "p", "RowKey": str(index)}
        for number in range(self.property_count):
            entity[f"Data{number}"] = base64.b64encode(generate_bytes(index * 100 + number, 60_000)).decode()
            entity[f"Data{number}@odata.type"] = "Edm.Binary"
        return entity

    def add_item(self, client: Client, index: int) -> None:
        body = json.dumps(self.build_entity(index)).encode()
        client.send(Request("POST", "items", body=body, headers={**JSON, "Prefer": "return-no-content"}))

    def delete_item(self, client: Client, index: int) -> None:
        client.send(Request("DELETE", f"items(PartitionKey='p',RowKey='{index}')", headers={"If-Match": "*"}))

    def has_item(self, client: Client, index: int) -> bool:
        reply = client.get(f"items(PartitionKey='p',RowKey='{index}')")
        assert reply is None or json.loads(reply.body)["Data0"] == self.build_entity(index)["Data0"]
        return reply is not None


class Messages:
    service = "queue"
    create = Request("PUT", "items")
    drop = Request("DELETE", "items/messages")

    def add_item(self, client: Client, index: int) -> None:
        text = base64.b64encode(generate_bytes(index, 45_000))
        body = b"<QueueMessage><MessageText>" + text + b"</MessageText></QueueMessage>"
        client.send(Request("POST", "items/messages", body=body))

    def delete_item(self, client: Client, index: int) -> None:
        """Receive the next message, which rewrites it on the full disk, and delete it."""
        body = client.send(Request("GET", "items/messages")).body.decode()
        fields = dict(re.findall(r"<(\w+)>([^<]+)<", body))
        assert base64.b64decode(fields["MessageText"]) == generate_bytes(index, 45_000)
        client.send(Request("DELETE", f"items/messages/{fields['MessageId']}", f"popreceipt={fields['PopReceipt']}"))


class SmallBlobs:
    service = "blob"
    create = Request("PUT", "items", "restype=container")
    drop = Request("DELETE", "items", "restype=container")

    def add_item(self, client: Client, index: int) -> None:
        client.send(Request("PUT", f"items/{index}", body=generate_bytes(index, 100_000), headers=BLOCK_BLOB))

    def delete_item(self, client: Client, index: int) -> None:
        client.send(Request("DELETE", f"items/{index}"))

    def has_item(self, client: Client, index: int) -> bool:
        reply = client.get(f"items/{index}")
        assert reply is None or reply.body == generate_bytes(index, 100_000)
        return reply is not None


@pytest.fixture
def disk(request: pytest.FixtureRequest) -> Iterator[Disk]:
    with new_disk(int(request.config.getoption("--disk-mebibytes"))) as mounted:
        yield mounted


def get_used_mebibytes(disk: Disk) -> float:
    return shutil.disk_usage(disk.path).used / MIB


def get_used_fraction(disk: Disk) -> float:
    usage = shutil.disk_usage(disk.path)
    return usage.used / usage.total


def fill_disk(server: Server, collection: Collection, item_count: int = 0) -> int:
    """Add items until one is rejected. Return how many there are."""
    with Client(server, collection.service) as client:
        if item_count == 0:
            client.send(collection.create)
        try:
            while True:
                collection.add_item(client, item_count)
                item_count += 1
        except StatusError as error:
            if error.code != "ServerBusy":
                raise
    return item_count


@pytest.mark.parametrize("deletes_each_item", [True, False], ids=["each", "all"])
@pytest.mark.parametrize("collection", [Entities(), Messages(), SmallBlobs()], ids=["entities", "messages", "blobs"])
def test_full_disk_emptied_after_a_restart_takes_writes(
    disk: Disk, collection: Collection, *, deletes_each_item: bool
) -> None:
    rig = Rig(disk, [])
    with rig.start() as server:
        item_count = fill_disk(server, collection)
        assert "writes are refused" not in server.stderr
    with rig.start() as server, Client(server, collection.service) as client:
        item_count = fill_disk(server, collection, item_count)
        assert get_used_fraction(disk) > 0.75
        if deletes_each_item:
            for index in range(item_count):
                collection.delete_item(client, index)
        else:
            client.send(collection.drop)
        wait_until(lambda: get_used_fraction(disk) < 0.06, "the space is free")
        assert server.health() == 200
        if not deletes_each_item:
            client.send(collection.create)
        collection.add_item(client, 0)
        assert "writes are refused" not in server.stderr


@pytest.mark.parametrize("collection", [Entities(), SmallBlobs()], ids=["entities", "blobs"])
def test_full_disk_with_scattered_deletes_is_reclaimed_across_power_cuts(
    disk: Disk, collection: Entities | SmallBlobs, seed: int
) -> None:
    """What stays is four times the reserve, so it cannot be rewritten at once."""
    rig = Rig(disk, [])
    generator = random.Random(seed)
    with rig.start() as server, Client(server, collection.service) as client:
        item_count = fill_disk(server, collection)
        full_mebibytes = get_used_mebibytes(disk)
        deleted = set(generator.sample(range(item_count), item_count * 2 // 5))
        for index in deleted:
            collection.delete_item(client, index)
        rig.cut_power(server)
    for _ in range(3):
        disk.remount()
        used_mebibytes = get_used_mebibytes(disk)
        with rig.start() as server:
            deadline = time.monotonic() + 8
            while abs(get_used_mebibytes(disk) - used_mebibytes) < 2 and time.monotonic() < deadline:
                time.sleep(0.002)
            time.sleep(generator.uniform(0, 0.1))
            rig.cut_power(server)
    disk.remount()
    with rig.start() as server, Client(server, collection.service) as client:
        wait_until(lambda: get_used_mebibytes(disk) < 0.8 * full_mebibytes, "most of the space is free")
        assert server.health() == 200
        assert {index for index in range(item_count) if not collection.has_item(client, index)} == deleted


def test_delete_table_of_large_entities_uses_bounded_memory() -> None:
    entities = Entities(property_count=16)
    with new_disk(600) as disk, Rig(disk, []).start() as server, Client(server, "table") as client:
        fill_disk(server, entities)
        client.send(entities.drop)
        wait_until(lambda: get_used_fraction(disk) < 0.06, "the table is swept")
        assert server.peak_memory_mib() < 200


def test_slow_backup_keeps_memory_bounded_while_writes_continue() -> None:
    blobs = SmallBlobs()
    with new_disk(800) as disk, Rig(disk, []).start() as server, Client(server, "blob") as client:
        client.send(blobs.create)
        for index in range(500):
            blobs.add_item(client, index)
        token = (disk.path / "server/lazulite-data/console-token").read_text().strip()
        with contextlib.closing(connect(server.console)) as connection:
            connection.request("GET", "/backup", headers={"Authorization": f"Bearer {token}"})
            response = connection.getresponse()
            for index in range(500, 4500):
                blobs.add_item(client, index)
                assert response.read(4096), "the backup is still running"
        assert server.peak_memory_mib() < 250
