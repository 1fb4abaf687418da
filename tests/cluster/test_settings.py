"""What a node accepts and refuses when it starts."""

import contextlib
import os
import select
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import services
from azure.storage.blob import generate_account_sas
from nodes import node, run_successfully

import harness


def refusal(variables: dict[str, str]) -> str:
    command = [*harness.serve(), *harness.free_port_flags()]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode != 0
    return done.stdout + done.stderr


def test_a_database_that_never_syncs_is_refused(garage: services.Garage) -> None:
    with services.postgres("fsync=off") as postgres:
        variables = garage.variables | {"LAZULITE_DATABASE": postgres.url()}
        assert "--allow-fsync-off" in refusal(variables)
        with node(variables | {"LAZULITE_ALLOW_FSYNC_OFF": "1"}) as allowed:
            allowed.queue.create_queue()


def test_role_that_owns_only_a_prepared_schema_is_accepted(
    variables: dict[str, str], postgres: services.Postgres
) -> None:
    admin_url = variables["LAZULITE_DATABASE"]
    postgres.sql("CREATE ROLE tenant LOGIN PASSWORD 'secret'")
    variables["LAZULITE_DATABASE"] = admin_url.replace(f"lazulite:{postgres.password}", "tenant:secret")
    assert "permission denied for database" in refusal(variables)

    postgres.sql("CREATE SCHEMA lazulite AUTHORIZATION tenant", admin_url)
    with node(variables) as only:
        only.queue.create_queue()
        assert only.server.health() == 200
    assert "owns its blob store" in run_successfully(variables, "cluster", "status")


def test_requests_beyond_the_connection_limit_wait_for_a_busy_connection(
    variables: dict[str, str], postgres: services.Postgres
) -> None:
    admin_url = variables["LAZULITE_DATABASE"]
    postgres.sql("CREATE ROLE limited LOGIN PASSWORD 'secret' CONNECTION LIMIT 3")
    postgres.sql("CREATE SCHEMA lazulite AUTHORIZATION limited", admin_url)
    variables["LAZULITE_DATABASE"] = admin_url.replace(f"lazulite:{postgres.password}", "limited:secret")
    with node(variables) as only, ThreadPoolExecutor(12) as pool:
        only.table.create_table()

        def write_and_list(number: int) -> None:
            only.table.create_entity({"PartitionKey": str(number), "RowKey": ""})
            list(only.table.list_entities())

        list(pool.map(write_and_list, range(150)))
        assert len(list(only.table.list_entities())) == 150


def test_the_password_can_come_from_the_environment(variables: dict[str, str], postgres: services.Postgres) -> None:
    variables["LAZULITE_DATABASE"] = variables["LAZULITE_DATABASE"].replace(f":{postgres.password}", "")
    with node(variables | {"PGPASSWORD": postgres.password}) as joined:
        assert joined.server.health() == 200
        assert {path.name for path in joined.server.folder.iterdir()} == {"stdout", "stderr"}, "it keeps no data"


def test_wrong_secrets_are_reported_and_not_shown(variables: dict[str, str], postgres: services.Postgres) -> None:
    database = variables["LAZULITE_DATABASE"].replace(postgres.password, "hunter2")
    for wrong, expected in [
        ({"LAZULITE_DATABASE": database}, "password authentication failed"),
        ({"AWS_SECRET_ACCESS_KEY": "hunter2"}, "AccessDenied"),
        ({"LAZULITE_BLOB_STORE": "s3://absent"}, "NoSuchBucket"),
    ]:
        message = refusal(variables | wrong)
        assert expected in message
        assert "hunter2" not in message
    usage = services.output_of([*harness.serve(), "--help"], env=os.environ | variables)
    assert "--database" in usage
    assert postgres.password not in usage


def test_twenty_slow_uploads_to_s3_run_at_once(variables: dict[str, str]) -> None:
    """Had one to wait for memory, an earlier one would be cut off for it."""
    sas = generate_account_sas(harness.ACCOUNT, harness.KEY, "o", "w", datetime.now(UTC) + timedelta(days=1))
    fields = f"Host: localhost\r\nx-ms-blob-type: BlockBlob\r\nContent-Length: {1 << 30}\r\nExpect: 100-continue"
    with node(variables) as only, contextlib.ExitStack() as stack:
        only.container.create_container()
        address = ("127.0.0.1", only.server.ports["blob"])
        clients = [stack.enter_context(socket.create_connection(address)) for _ in range(20)]
        for client in clients:
            client.sendall(f"PUT /{harness.ACCOUNT}/shared/slow?{sas} HTTP/1.1\r\n{fields}\r\n\r\n".encode())
            assert client.recv(4096).startswith(b"HTTP/1.1 100")
        assert select.select(clients, [], [], 0)[0] == []


def test_running_node_after_another_enables_versioning_keeps_versions(variables: dict[str, str]) -> None:
    command = [*harness.serve(), "--accountConfigAsJson", '{"isBlobVersioningEnabled": true}']
    with node(variables) as earlier_node:
        earlier_node.container.create_container()
        blob = earlier_node.container.get_blob_client("chart")
        assert blob.upload_blob(b"1")["version_id"] is None
        with harness.running(command, env=variables):
            harness.wait_until(lambda: blob.upload_blob(b"2", overwrite=True)["version_id"], "it keeps versions")
        harness.wait_until(lambda: "versioning changed from false to true" in earlier_node.server.stderr, "it logs")
