"""What scripts and test harnesses expect of a replacement for Azurite."""

import contextlib
import json
import socket
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest
from support import Account, connect, failed_start, refused, send

from harness import ACCOUNT, KEY, ROOT, SERVICES, Server, lazulite, running, serve


def link(folder: Path, name: str = "azurite") -> list[str]:
    """The command that starts the binary under one of Azurite's names."""
    (folder / name).symlink_to(lazulite())
    return [str(folder / name), "--console-port", "0"]


def stop(server: Server) -> None:
    """Let the server finish writing its logs."""
    server.process.terminate()
    assert server.process.wait(30) == 0


def test_azurite_prints_the_lines_that_harnesses_wait_for(tmp_path: Path) -> None:
    with running([*link(tmp_path), "--silent"]) as server:
        for service, port in server.ports.items():
            line = f"Azurite {service.title()} service is successfully listening at http://127.0.0.1:{port}"
            assert line in server.stdout.splitlines()
            assert Account(server).names(service) == []


def test_the_images_command_starts_the_server(tmp_path: Path) -> None:
    written = (ROOT / "Dockerfile").read_text().partition("\nCMD ")[2]
    name, *flags = json.loads(written.replace("0.0.0.0", "127.0.0.1").replace("/data", str(tmp_path)))
    with running([*link(tmp_path, name), *flags]) as server:
        assert Account(server).names("blob") == []
    assert (tmp_path / "lazulite-data/console-token").exists()


@pytest.mark.parametrize(
    ("service", "line"),
    [
        ("blob", "Azurite Blob service successfully listens on http://127.0.0.1:{}"),
        ("queue", "Azurite Queue service successfully listens on http://127.0.0.1:{}"),
        ("table", "Azurite Table service successfully started on 127.0.0.1:{}"),
    ],
)
def test_name_of_one_service_starts_only_that_one(tmp_path: Path, service: str, line: str) -> None:
    with running(link(tmp_path, f"azurite-{service}"), services=[service]) as server:
        assert Account(server).names(service) == []
        assert [said for said in server.stdout.splitlines() if "successfully" in said] == [
            line.format(server.ports[service])
        ]


def test_names_of_one_service_can_share_a_folder(tmp_path: Path) -> None:
    """Scripts start them side by side in one working directory."""
    with contextlib.ExitStack() as stack:
        for service in SERVICES:
            command = [*link(tmp_path, f"azurite-{service}"), "--location", str(tmp_path)]
            account = Account(stack.enter_context(running(command, services=[service])))
            account.create(service, "shared")
            assert account.names(service) == ["shared"]


def test_serve_prints_its_own_name(account: Account) -> None:
    for service, url in account.server.endpoints.items():
        line = f"Lazulite {service.title()} service is successfully listening at {url}"
        assert line in account.server.stdout.splitlines()


def test_default_ports_are_azurites() -> None:
    """They are read from the help, since the real ports may be taken."""
    text = subprocess.run([lazulite(), "serve", "--help"], capture_output=True, text=True, check=True).stdout
    for service, port in zip(SERVICES, (10000, 10001, 10002), strict=True):
        assert f"[default: {port}]" in text.partition(f"--{service}-port <")[2].partition("\n      --")[0]


def test_hosts_can_be_chosen(tmp_path: Path) -> None:
    hosts = {"blob": "127.0.0.2", "queue": "127.0.0.3", "table": "localhost"}
    flags = [word for service, host in hosts.items() for word in (f"--{service}Host", host)]
    with running([*link(tmp_path), *flags]) as server:
        assert server.endpoints["blob"] == f"http://127.0.0.2:{server.ports['blob']}"
        assert server.endpoints["queue"] == f"http://127.0.0.3:{server.ports['queue']}"
        for url in server.endpoints.values():
            assert send("GET", f"{url}/").status == 400


def test_flags_with_nothing_to_do_are_accepted(tmp_path: Path) -> None:
    with running([*link(tmp_path), "--skipApiVersionCheck", "--disableTelemetry"]) as server:
        assert Account(server).names("blob") == []


def test_idle_connections_close_unless_the_timeouts_are_raised(tmp_path: Path) -> None:
    def used_socket(url: str) -> socket.socket:
        connection = stack.enter_context(contextlib.closing(connect(url)))
        connection.request("GET", "/")
        connection.getresponse().read()
        return connection.sock

    flags = [word for service in SERVICES for word in (f"--{service}KeepAliveTimeout", "600")]
    command = link(tmp_path)
    with running(command) as usual, running([*command, *flags]) as patient, contextlib.ExitStack() as stack:
        kept = [used_socket(url) for url in patient.endpoints.values()]
        for by_default in [used_socket(url) for url in usual.endpoints.values()]:
            assert by_default.recv(1) == b""
        for held in kept:
            held.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert held.recv(12) == b"HTTP/1.1 400"


def test_data_goes_in_one_folder_of_the_working_directory(tmp_path: Path) -> None:
    with running(link(tmp_path)) as server:
        Account(server).blobs().create_container("charts").upload_blob("large", bytes(1 << 20))
        assert {path.name for path in server.folder.iterdir()} == {"lazulite-data", "stdout", "stderr"}


@pytest.mark.parametrize("flag", ["-l", "--location"])
def test_location_keeps_data_between_runs(tmp_path: Path, flag: str) -> None:
    location = tmp_path / "not/yet/there"
    command = [*link(tmp_path), flag, str(location)]
    with running(command) as server:
        for service in SERVICES:
            Account(server).create(service, "kept")
    with running(command) as server:
        assert [Account(server).names(service) for service in SERVICES] == [["kept"]] * 3
    assert [path.name for path in location.iterdir()] == ["lazulite-data"]


def test_azurites_own_files_are_left_untouched(tmp_path: Path) -> None:
    database = tmp_path / "__azurite_db_blob__.json"
    database.write_text('{"collections": []}')
    with running([*serve(), "--location", tmp_path]) as server:
        Account(server).create("blob", "charts")
        stop(server)
        assert "not read" in server.stdout + server.stderr
    assert database.read_text() == '{"collections": []}'


@pytest.mark.parametrize(("flags", "logged"), [([], True), (["-s"], False), (["--silent"], False)])
def test_silent_hides_the_access_log(tmp_path: Path, flags: list[str], logged: bool) -> None:
    with running([*link(tmp_path), *flags]) as server:
        Account(server).create("queue", "telltale")
        stop(server)
        assert ("telltale" in server.stdout + server.stderr) == logged


@pytest.mark.parametrize("flag", ["-d", "--debug"])
def test_debug_log_has_requests_but_no_secrets(tmp_path: Path, flag: str) -> None:
    log = tmp_path / "debug.log"
    with running([*link(tmp_path), flag, log]) as server:
        account = Account(server)
        url = account.sas_url(account.blobs().create_container("charts").upload_blob("telltale", b"1"))
        assert send("GET", url).body == b"1"
        stop(server)
        everything = log.read_text() + server.stdout + server.stderr
    assert "telltale" in log.read_text()
    assert url.partition("sig=")[2].partition("&")[0] not in everything
    assert KEY not in everything


@pytest.mark.parametrize(("flags", "status"), [([], 400), (["-L"], 201), (["--loose"], 201)])
def test_loose_ignores_unsupported_headers_but_not_protection(tmp_path: Path, flags: list[str], status: int) -> None:
    with running([*link(tmp_path), *flags]) as server:
        account = Account(server)
        url = f"{account.blobs().create_container('charts').url}/chart"

        def put(header: str, value: str) -> int:
            return account.storage_request("PUT", url, {"x-ms-blob-type": "BlockBlob", header: value}).status

        assert put("x-ms-expiry-option", "NeverExpire") == status
        assert put("x-ms-encryption-scope", "secret") == 400
        assert put("x-ms-legal-hold", "true") == 400


def test_in_memory_persistence_writes_nothing(tmp_path: Path) -> None:
    with running([*link(tmp_path), "--inMemoryPersistence"]) as server:
        blob = Account(server).blobs().create_container("charts").upload_blob("large", bytes(1 << 20))
        assert blob.download_blob().readall() == bytes(1 << 20)
        assert {path.name for path in server.folder.iterdir()} == {"stdout", "stderr"}


def test_in_memory_persistence_is_refused_with_a_location(tmp_path: Path) -> None:
    assert "--location" in failed_start([*link(tmp_path), "--inMemoryPersistence", "-l", tmp_path], tmp_path)


@pytest.mark.parametrize("size", [20_000, 300_000])
def test_extent_memory_limit_may_be_fractional(tmp_path: Path, size: int) -> None:
    with running([*link(tmp_path), "--inMemoryPersistence", "--extentMemoryLimit", "0.5"]) as server:
        container = Account(server).blobs().create_container("charts")
        for number in range(400_000 // size):
            container.upload_blob(f"fits{number}", bytes(size))
        with refused(409, "MemoryExtentStoreAtSizeLimit"):
            for number in range(400_000 // size):
                container.upload_blob(f"more{number}", bytes(size))
        assert container.download_blob("fits0").readall() == bytes(size)


def test_azurite_accounts_replace_the_default_account(tmp_path: Path) -> None:
    with running(link(tmp_path), env={"AZURITE_ACCOUNTS": "first:a2V5:b3RoZXI=;second:YQ==;"}) as server:
        for service in SERVICES:
            Account(server, "first", "a2V5").create(service, "own")
            assert Account(server, "first", "b3RoZXI=").names(service) == ["own"]
            assert Account(server, "second", "YQ==").names(service) == []
            with refused(403):
                Account(server, "second", "a2V5").names(service)
            with refused(400):
                Account(server).names(service)


@pytest.mark.parametrize("keys", ["password1", "password1:", "a2V5:password1"])
def test_azurite_accounts_with_invalid_base64_sign_as_node_decodes_it(tmp_path: Path, keys: str) -> None:
    with running(link(tmp_path), env={"AZURITE_ACCOUNTS": f"first:{keys}"}) as server:
        # Node discards the ninth character, which is less than a byte.
        assert Account(server, "first", "password").names("blob") == []
        assert "not valid base64" in server.stderr
        assert "password" not in server.stderr


def test_malformed_azurite_accounts_are_refused_without_showing_a_key(tmp_path: Path) -> None:
    message = failed_start(link(tmp_path), tmp_path, {"AZURITE_ACCOUNTS": "first:c2VjcmV0;second"})
    assert "AZURITE_ACCOUNTS" in message
    assert "c2VjcmV0" not in message


ON, OFF = '{"key": "a,b", "isBlobVersioningEnabled": true}', "{}"
TWO_ACCOUNTS = {"AZURITE_ACCOUNTS": f"{ACCOUNT}:{KEY};second:{KEY}"}


@pytest.mark.parametrize(
    ("flag", "value", "versioned"),
    [
        ("--accountConfigAsJson", "", "nobody"),
        ("--accountConfigAsJson", ON, ACCOUNT),
        ("--accountConfigAsJson", f"{ACCOUNT}:{OFF}, Second: {ON},", "second"),
        ("--accountConfigFilePath", "FOLDER/on.json", ACCOUNT),
        ("--accountConfigFilePath", f"second:FOLDER/on.json, {ACCOUNT}:FOLDER/off.json", "second"),
    ],
)
def test_account_configs_turn_on_versioning(tmp_path: Path, flag: str, value: str, versioned: str) -> None:
    (tmp_path / "on.json").write_text(ON, encoding="utf-8-sig")
    (tmp_path / "off.json").write_text(OFF)
    with running([*link(tmp_path), flag, value.replace("FOLDER", str(tmp_path))], env=TWO_ACCOUNTS) as server:
        for name in (ACCOUNT, "second"):
            blob = Account(server, name).blobs().create_container("charts").get_blob_client("chart")
            assert bool(blob.upload_blob(b"1")["version_id"]) == (name == versioned)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--accountConfigAsJson", '{"isBlobVersioningEnable": true}'], "unknown field `isBlobVersioningEnable`"),
        (["--accountConfigAsJson", f"third:{ON}"], '"third" has a config, but no key'),
        (["--accountConfigAsJson", f"second:{ON},SECOND:{OFF}"], "two configs"),
        (["--accountConfigAsJson", "second:"], "has no JSON"),
        (["--accountConfigFilePath", "C:/missing.json"], 'cannot read "C:/missing.json"'),
        (["--accountConfigFilePath", "on.json", "--accountConfigAsJson", ON], "cannot be used with"),
    ],
)
def test_wrong_account_configs_are_refused(tmp_path: Path, flags: list[str], cause: str) -> None:
    assert cause in failed_start([*link(tmp_path), *flags], tmp_path, TWO_ACCOUNTS)


def test_azurite_db_is_refused_with_a_pointer_to_database(tmp_path: Path) -> None:
    message = failed_start(link(tmp_path), tmp_path, {"AZURITE_DB": "mysql://user:hunter2@127.0.0.1:0/azurite"})
    assert "AZURITE_DB" in message
    assert "--database" in message
    assert "hunter2" not in message


def test_health_checks_of_dotnet_and_powershell_are_answered(account: Account) -> None:
    for service in SERVICES:
        for name in ("health1", "health2"):
            account.create(service, name)
    assert len(list(next(account.blobs().list_containers(results_per_page=1).by_page()))) == 1
    assert len(list(next(account.queues().list_queues(results_per_page=1).by_page()))) == 1
    assert list(account.tables().query_tables("false")) == []
    assert list(account.tables().get_table_client("health1").query_entities("false")) == []
    assert send("GET", f"{account.server.endpoints['blob']}/").status == 400


@pytest.mark.parametrize("service", ["blob", "queue"])
def test_versions_newer_than_the_server_are_accepted_and_echoed(account: Account, service: str) -> None:
    url, year = f"{account.url(service)}?comp=list", datetime.now(UTC).year
    reply = account.storage_request("GET", url, {"x-ms-version": f"{year + 2}-03-04"})
    assert (reply.status, reply.headers["x-ms-version"]) == (200, f"{year + 2}-03-04")
    for version in (f"{year + 50}-03-04", "latest"):
        reply = account.storage_request("GET", url, {"x-ms-version": version})
        assert (reply.status, reply.headers["x-ms-error-code"]) == (400, "InvalidHeaderValue")


@pytest.mark.parametrize(
    ("flags", "host", "path"),
    [
        ([], f"{ACCOUNT}.blob.localhost", "/charts"),
        ([], "azurite.default.svc", f"/{ACCOUNT}/charts"),
        (["--disableProductStyleUrl"], f"{ACCOUNT}.blob.localhost", f"/{ACCOUNT}/charts"),
    ],
)
def test_account_comes_from_the_host_only_when_it_names_one(flags: list[str], host: str, path: str) -> None:
    with running([*serve(), *flags]) as server:
        url = f"{server.endpoints['blob']}{path}?restype=container"
        assert Account(server).storage_request("PUT", url, {"host": host}).status == 201
        assert Account(server).names("blob") == ["charts"]
