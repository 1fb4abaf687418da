"""How a node connects to PostgreSQL: TLS modes and certificates, compared with psql, and the choice of host."""

import contextlib
import hashlib
import hmac
import os
import re
import socket
import subprocess
import time
from base64 import b64encode
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import services
from nodes import node

MODES = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"]
TLS, PLAINTEXT, REJECTED = "TLS", "plaintext", "rejected"
EC_KEY = "-newkey ec -pkeyopt ec_paramgen_curve:P-256"
LEAF = "-addext basicConstraints=CA:FALSE"
LOCALHOST = "-subj /CN=localhost"
LOCALHOST_SAN = "-addext subjectAltName=DNS:localhost"
# The `openssl req` options that create NAME.crt and NAME.key.
CERTIFICATE_OPTIONS = {
    "ca": "-subj /CN=root",
    # It has the subject of the real CA, so that only the signature tells them apart.
    "other_ca": "-subj /CN=root",
    "unrelated_ca": f"{EC_KEY} -subj /CN=unrelated",
    "constrained_ca": f"{EC_KEY} -subj /CN=constrained -addext nameConstraints=permitted;DNS:example.com",
    "intermediate": f"{EC_KEY} -subj /CN=intermediate -CA ca.crt -CAkey ca.key",
    "issued": f"{EC_KEY} -subj /CN=127.0.0.2 {LEAF} {LOCALHOST_SAN} -CA ca.crt -CAkey ca.key",
    "chained": f"{EC_KEY} {LOCALHOST} {LEAF} {LOCALHOST_SAN} -CA intermediate.crt -CAkey intermediate.key",
    "common_name": f"{EC_KEY} {LOCALHOST} {LEAF} -CA ca.crt -CAkey ca.key",
    "other_san": f"{EC_KEY} {LOCALHOST} {LEAF} -addext subjectAltName=DNS:db.example -CA ca.crt -CAkey ca.key",
    "constrained": f"{EC_KEY} {LOCALHOST} {LEAF} -CA constrained_ca.crt -CAkey constrained_ca.key",
    # The recipe in PostgreSQL's manual, which gives CA:TRUE and no subjectAltName.
    "self_signed": f"-text {LOCALHOST}",
    "snakeoil": f"{LOCALHOST} {LEAF} {LOCALHOST_SAN}",
    "issued_by_leaf": f"{EC_KEY} -subj /CN=other {LEAF} {LOCALHOST_SAN} -CA snakeoil.crt -CAkey snakeoil.key",
    "client_rsa": f"-subj /CN=lazulite {LEAF} -CA ca.crt -CAkey ca.key",
    "client_ec": f"{EC_KEY} -subj /CN=lazulite {LEAF} -CA ca.crt -CAkey ca.key",
    "client_self_signed": f"{EC_KEY} -subj /CN=lazulite",
}
V1_CERTIFICATE_OPTIONS = {
    "v1": f"{LOCALHOST} -CA ca.crt -CAkey ca.key",
    "v1_chained": f"{LOCALHOST} -CA intermediate.crt -CAkey intermediate.key",
    "client_v1": "-subj /CN=lazulite -CA ca.crt -CAkey ca.key",
}


class Database:
    """A PostgreSQL server and its certificates. Clients are given file names relative to `directory`."""

    def __init__(self, server: services.Postgres, garage: services.Garage) -> None:
        self.server = server
        self.directory = server.folder
        # These replace the system's certificates with one that has issued nothing.
        system_roots = {"SSL_CERT_FILE": str(self.directory / "unrelated_ca.crt"), "SSL_CERT_DIR": ""}
        self.variables = garage.variables | system_roots

    def restart(self, certificate: str | None, *settings: str, rule: str = "host all all all scram-sha-256") -> None:
        """Serve `certificate`, or no TLS if it is None, with `rule` as the only TCP line of pg_hba.conf."""
        (self.directory / "data/pg_hba.conf").write_text(f"local all all scram-sha-256\n{rule}\n")
        self.server.configure(f"ssl={'on' if certificate else 'off'}", "ssl_max_protocol_version=''", *settings)
        if certificate:
            self.server.own(self.directory / f"{certificate}.key")
            self.server.configure(f"ssl_cert_file='../{certificate}.crt'", f"ssl_key_file='../{certificate}.key'")
        self.server.run("pg_ctl", "restart", "--pgdata=data", "--log=log")

    def build_url(self, query: str, host: str = "localhost") -> str:
        query = re.sub(r"\w+\.(crt|key)", lambda name: str(self.directory / name[0]), query)
        return f"postgres://lazulite:{self.server.password}@{host}:{self.server.port}/postgres?{query}"

    def get_last_transport(self, application: str) -> str:
        lines = re.findall(rf"authorized: .*application_name={application}.*", (self.directory / "log").read_text())
        return TLS if "SSL enabled" in lines[-1] else PLAINTEXT

    def connect_psql(self, url: str) -> str:
        command = [str(services.postgres_programs() / "psql"), "--no-password", "--command=SELECT", url]
        result = subprocess.run(command, env={"HOME": str(self.directory)}, capture_output=True, check=False)
        return self.get_last_transport("psql") if result.returncode == 0 else REJECTED

    def connect_node(self, url: str, **variables: str) -> str:
        """Return the transport that a node used, or its error message if it did not start."""
        try:
            with node(self.variables | variables | {"LAZULITE_DATABASE": url}):
                return self.get_last_transport("lazulite")
        except RuntimeError as error:
            message = str(error)
        assert self.server.password not in message
        return message

    def compare_with_psql(self, query: str, host: str = "localhost") -> str:
        """Assert that a node and psql have the same outcome, and return it."""
        url = self.build_url(query, host)
        expected = self.connect_psql(url)
        actual = self.connect_node(url)
        assert ("PostgreSQL: " if expected == REJECTED else expected) in actual, f"{host}?{query}"
        assert (actual in (TLS, PLAINTEXT)) == (expected != REJECTED), f"{host}?{query}"
        return expected


def create_certificates(directory: Path) -> None:
    def run_openssl(arguments: str) -> str:
        return services.output_of(["openssl", *arguments.split()], cwd=directory)

    for name, options in CERTIFICATE_OPTIONS.items():
        run_openssl(f"req -new -x509 -nodes {options} -out {name}.crt -keyout {name}.key")
    # Before OpenSSL 3.2, which added the flag, any certificate without extensions is v1.
    v1_flag = "-x509v1" if "x509v1" in run_openssl("list -options req") else ""
    (directory / "empty.cnf").write_text("[req]\ndistinguished_name=req\n")
    for name, options in V1_CERTIFICATE_OPTIONS.items():
        request = f"req -new -x509 -nodes -config empty.cnf {v1_flag} {EC_KEY}"
        run_openssl(f"{request} {options} -out {name}.crt -keyout {name}.key")
        assert "Version: 1" in run_openssl(f"x509 -in {name}.crt -text")
    run_openssl(f"req -new -nodes {EC_KEY} {LOCALHOST} -out expired.csr -keyout expired.key")
    run_openssl("x509 -req -in expired.csr -days 0 -CA ca.crt -CAkey ca.key -out expired.crt")
    time.sleep(1)  # That certificate is valid until the end of the current second.
    for name, sources in {
        "chained": ["chained", "intermediate"],
        "v1_chained": ["v1_chained", "intermediate"],
        "client_cas": ["ca", "client_self_signed"],
        "bundle": ["ca", "intermediate"],
    }.items():
        (directory / f"{name}.crt").write_text("".join((directory / f"{item}.crt").read_text() for item in sources))
    run_openssl("pkey -in client_rsa.key -traditional -out pkcs1.key")
    run_openssl("pkey -in client_ec.key -traditional -out sec1.key")
    run_openssl("pkey -in client_rsa.key -aes128 -passout pass:hunter2 -out encrypted_pkcs8.key")
    run_openssl("pkey -in client_rsa.key -aes128 -passout pass:hunter2 -traditional -out encrypted_pkcs1.key")


def build_scram_verifier(password: str) -> str:
    """Use one iteration, since the default of 4,096 dominates the start-up time of a debug build."""
    salt = os.urandom(16)
    salted_password = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, 1)
    stored_key = hashlib.sha256(hmac.digest(salted_password, b"Client Key", "sha256")).digest()
    server_key = hmac.digest(salted_password, b"Server Key", "sha256")
    return "SCRAM-SHA-256$1:{}${}:{}".format(*(b64encode(part).decode() for part in [salt, stored_key, server_key]))


@pytest.fixture(scope="module")
def database(garage: services.Garage) -> Iterator[Database]:
    with services.postgres("log_connections=on") as server:
        create_certificates(server.folder)
        server.configure(f"unix_socket_directories='{server.folder}'", "ssl_ca_file='../client_cas.crt'")
        server.sql(f"ALTER ROLE lazulite PASSWORD '{build_scram_verifier(server.password)}'")
        yield Database(server, garage)


@pytest.mark.parametrize(
    ("certificate", "connection_type", "expected"),
    [
        (None, "host", [PLAINTEXT, PLAINTEXT, PLAINTEXT, REJECTED, REJECTED, REJECTED]),
        ("issued", "host", [PLAINTEXT, PLAINTEXT, TLS, TLS, TLS, TLS]),
        ("issued", "hostssl", [REJECTED, TLS, TLS, TLS, TLS, TLS]),
        ("issued", "hostnossl", [PLAINTEXT, PLAINTEXT, PLAINTEXT, REJECTED, REJECTED, REJECTED]),
    ],
)
def test_sslmode_each_server_setup_matches_psql(
    database: Database, certificate: str | None, connection_type: str, expected: list[str]
) -> None:
    database.restart(certificate, rule=f"{connection_type} all all all scram-sha-256")
    assert [database.compare_with_psql(f"sslmode={mode}&sslrootcert=ca.crt") for mode in MODES] == expected
    for mode in ["allow", "prefer", "require"]:
        database.compare_with_psql(f"sslmode={mode}")
        database.compare_with_psql(f"sslmode={mode}&sslrootcert=other_ca.crt")


@pytest.mark.parametrize(
    ("certificate", "root", "max_version", "expected"),
    [
        ("issued", "ca", "TLSv1.2", [TLS, TLS, TLS]),
        ("chained", "ca", "TLSv1.3", [TLS, TLS, TLS]),
        ("common_name", "ca", "TLSv1.3", [TLS, TLS, TLS]),
        ("other_san", "ca", "TLSv1.3", [TLS, TLS, REJECTED]),
        ("self_signed", "self_signed", "TLSv1.2", [TLS, TLS, TLS]),
        ("snakeoil", "snakeoil", "TLSv1.3", [TLS, TLS, TLS]),
        ("v1", "ca", "TLSv1.2", [TLS, TLS, TLS]),
        ("v1_chained", "bundle", "TLSv1.3", [TLS, TLS, TLS]),
        ("expired", "ca", "TLSv1.3", [TLS, REJECTED, REJECTED]),
        ("issued_by_leaf", "snakeoil", "TLSv1.3", [TLS, REJECTED, REJECTED]),
    ],
)
def test_server_certificate_each_kind_matches_psql(
    database: Database, certificate: str, root: str, max_version: str, expected: list[str]
) -> None:
    database.restart(certificate, f"ssl_max_protocol_version='{max_version}'")
    verify_full = f"sslmode=verify-full&sslrootcert={root}.crt"
    assert [
        database.compare_with_psql("sslmode=require&channel_binding=require"),
        database.compare_with_psql(f"sslmode=verify-ca&sslrootcert={root}.crt", host="127.0.0.1"),
        database.compare_with_psql(verify_full),
    ] == expected
    assert database.compare_with_psql(verify_full, host="127.0.0.1") == REJECTED
    assert database.compare_with_psql("sslmode=verify-ca&sslrootcert=other_ca.crt") == REJECTED


@pytest.mark.parametrize(
    ("certificate", "root", "expected"),
    [
        (None, "ca", "does not support TLS"),
        ("issued", "unrelated_ca", "UnknownIssuer"),
        ("other_san", "ca", 'not valid for name "localhost"'),
        ("self_signed", "ca", "has CA:TRUE"),
        ("v1_chained", "ca", "is X.509 v1"),
        ("constrained", "constrained_ca", "name constraints"),
    ],
)
def test_default_sslmode_unverifiable_server_names_cause(
    database: Database, certificate: str | None, root: str, expected: str
) -> None:
    database.restart(certificate)
    assert expected in database.connect_node(database.build_url(f"sslrootcert={root}.crt"))


def test_system_roots_any_verifying_mode_checks_host_name(database: Database) -> None:
    database.restart("issued")
    roots = {"SSL_CERT_FILE": str(database.directory / "ca.crt")}
    for query in ["sslmode=verify-ca", "sslmode=verify-full", "sslrootcert=system"]:
        assert database.connect_node(database.build_url(query), **roots) == TLS
        assert "not valid for name" in database.connect_node(database.build_url(query, "127.0.0.1"), **roots)
    assert "UnknownIssuer" in database.connect_node(database.build_url("sslmode=verify-ca"))


def test_sslmode_unix_socket_or_hostaddr_matches_psql(database: Database) -> None:
    database.restart("issued")
    socket_directory = str(database.directory).replace("/", "%2F")
    verify_full = "sslmode=verify-full&sslrootcert=ca.crt"
    assert database.compare_with_psql(verify_full, host=socket_directory) == PLAINTEXT
    assert database.compare_with_psql(f"{verify_full}&hostaddr=127.0.0.1") == TLS
    assert database.compare_with_psql("sslmode=require&hostaddr=127.0.0.1", host="") == TLS
    # An IP address in the Common Name counts, since the certificate's only subjectAltName is a DNS name.
    assert database.compare_with_psql(f"{verify_full}&hostaddr=127.0.0.1", host="127.0.0.2") == TLS
    assert database.compare_with_psql("sslmode=disable&channel_binding=require") == REJECTED


def test_sslnegotiation_direct_starts_with_client_hello(database: Database) -> None:
    """A mock receives the handshake, since PostgreSQL supports it only from version 17."""
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as executor:
        listener.settimeout(20)
        url = f"postgres://user:secret@127.0.0.1:{listener.getsockname()[1]}/name"
        executor.submit(database.connect_node, f"{url}?sslmode=require&sslnegotiation=direct")
        with listener.accept()[0] as connection:
            record = connection.recv(16384)
    assert record.startswith(b"\x16\x03")
    assert b"\x0apostgresql" in record, "the ALPN protocol"


def test_client_certificate_each_format_matches_psql(database: Database) -> None:
    database.restart("issued", rule="hostssl all all all cert")
    assert database.compare_with_psql("sslmode=require") == REJECTED
    for certificate, key in [
        ("client_rsa", "client_rsa"),
        ("client_rsa", "pkcs1"),
        ("client_ec", "sec1"),
        ("client_v1", "client_v1"),
        ("client_self_signed", "client_self_signed"),
    ]:
        assert database.compare_with_psql(f"sslmode=require&sslcert={certificate}.crt&sslkey={key}.key") == TLS


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("absent.key", "sslkey: cannot read the file"),
        ("encrypted_pkcs8.key", "sslkey: encrypted keys are not supported"),
        ("encrypted_pkcs1.key", "sslkey: encrypted keys are not supported"),
        ("client_rsa.crt", "sslkey: expected a PKCS#8, PKCS#1 or SEC1 private key"),
        ("client_ec.key", "sslkey: the key does not match"),
    ],
)
def test_sslkey_unusable_file_names_cause(database: Database, key: str, expected: str) -> None:
    assert expected in database.connect_node(database.build_url(f"sslmode=require&sslcert=client_rsa.crt&sslkey={key}"))


@contextlib.contextmanager
def reserve_host(*, is_frozen: bool) -> Iterator[str]:
    """Yield a HOST:PORT that accepts TCP and never responds if `is_frozen`, and otherwise refuses connections."""
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        if is_frozen:
            listener.listen()
        yield f"127.0.0.1:{listener.getsockname()[1]}"


def test_host_selection_dead_and_frozen_hosts_delay_only_first_connection(variables: dict[str, str]) -> None:
    with reserve_host(is_frozen=False) as dead, socket.create_server(("127.0.0.1", 0)) as frozen:
        hosts = f"@{dead},127.0.0.1:{frozen.getsockname()[1]},"
        with node(variables | {"LAZULITE_DATABASE": variables["LAZULITE_DATABASE"].replace("@", hosts)}) as only:
            only.container.create_container()
        # The schema check and the pool have each opened a connection, and only the first tried this host.
        frozen.setblocking(False)
        frozen.accept()[0].close()
        with pytest.raises(BlockingIOError):
            frozen.accept()


def test_host_selection_all_hosts_fail_reports_each_cause(database: Database, postgres: services.Postgres) -> None:
    with reserve_host(is_frozen=False) as dead, reserve_host(is_frozen=True) as frozen:
        message = database.connect_node(f"postgres://lazulite:hunter2@{dead},{frozen},127.0.0.1:{postgres.port}")
    assert f"{dead}: error connecting to server: Connection refused" in message
    assert f"{frozen}: timed out after 5.0 s" in message
    assert f"127.0.0.1:{postgres.port}: password authentication failed" in message
    assert "hunter2" not in message
