"""The client commands with a SAS, and with Entra ID tokens from a mock on loopback."""

import base64
import json
import re
import ssl
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import pytest
from azure.storage.blob import generate_account_sas

from harness import ACCOUNT, KEY, Certificate, Server, running, wait_until

Run = Callable[..., subprocess.CompletedProcess[str]]
RESOURCE = "https://storage.azure.com"
TENANT = "00000000-0000-0000-0000-000000000001"
SECRET = "the-mock-expects-this"


def endpoints(server: Server) -> str:
    return ";".join(f"{service.title()}Endpoint={url}/{ACCOUNT}" for service, url in server.endpoints.items())


def chart_one_file(run: Run, connection: str, **env: str) -> str:
    """Takes a job through all three services, and returns all that the commands printed."""
    results = [run(connection, *words, **env) for words in (["submit", "sales.csv"], ["work", "--drain"], ["jobs"])]
    assert "charts/sales-" in results[-1].stdout
    return "".join(result.stdout + result.stderr for result in results)


def sas(server: Server, services: str, permission: str) -> tuple[str, str]:
    """A connection string, and the signature in it."""
    expiry = datetime.now(UTC) + timedelta(hours=1)
    token = generate_account_sas(ACCOUNT, KEY, "sco", permission, expiry, services=services)
    return f"{endpoints(server)};SharedAccessSignature={token}", token.partition("sig=")[2][:12]


def test_an_account_sas(server: Server, run: Run) -> None:
    connection, signature = sas(server, "bqt", "rwdlacup")
    assert signature not in chart_one_file(run, connection)


def test_a_sas_that_lacks_tables_stops_the_worker_and_keeps_the_job(server: Server, run: Run) -> None:
    run(server.connection_string(), "submit", "sales.csv")
    connection, signature = sas(server, "bq", "rwdlacup")
    refusal = run(connection, "work", "--drain", status=1).stderr
    assert "table ChartJobs" in refusal
    assert signature not in refusal
    assert "1 done, 0 poisoned" in run(server.connection_string(), "work", "--drain").stderr


def test_work_with_sas_that_cannot_write_blobs_stops_and_keeps_the_job(server: Server, run: Run) -> None:
    run(server.connection_string(), "submit", "sales.csv")
    expiry = datetime.now(UTC) + timedelta(hours=1)
    settings = []
    for service, url in server.endpoints.items():
        token = generate_account_sas(
            ACCOUNT, KEY, "sco", "r" if service == "blob" else "rwdacup", expiry, services="bqt"
        )
        settings.append(f"{service.title()}Endpoint={url}/{ACCOUNT}?{token}")
    assert "any blob in charts" in run(";".join(settings), "work", "--drain", "--max-tries", "1", status=1).stderr
    assert "1 done, 0 poisoned" in run(server.connection_string(), "work", "--drain", "--max-tries", "1").stderr


def make_token(lifetime_seconds: int = 3600) -> str:
    """An unsigned token, which `--oauth basic` accepts for its claims."""
    now = int(time.time())
    claims = {"aud": RESOURCE, "iss": f"https://sts.windows.net/{TENANT}/", "tid": TENANT, "oid": TENANT}
    parts = [{"alg": "none", "typ": "JWT"}, {**claims, "iat": now - 60, "nbf": now - 60, "exp": now + lifetime_seconds}]
    return "".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts)


@dataclass
class Authority:
    url: str = ""
    token: str = field(default_factory=make_token)
    requests: list[str] = field(default_factory=list)
    # The first requests get these tokens in place of `token`.
    first_tokens: list[str] = field(default_factory=list)
    lifetime_seconds: int = 3600
    is_secret_expired: bool = False


@pytest.fixture
def certificate(tmp_path: Path) -> Certificate:
    """Not marked as an authority's, since rustls refuses those from a server."""
    made = Certificate(tmp_path / "cert.pem", tmp_path / "key.pem")
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]
    request += ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    subprocess.run([*request, "-out", made.cert, "-keyout", made.key], check=True, capture_output=True)
    return made


@pytest.fixture
def authority(certificate: Certificate) -> Iterator[Authority]:
    """Answers as Entra ID and as App Service's identity endpoint do, to whoever shows the secret."""
    mock = Authority()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            request = unquote(f"{self.path} {self.headers} {body}")
            mock.requests.append(request)
            token = mock.first_tokens.pop(0) if mock.first_tokens else mock.token
            grant = {"access_token": token, "token_type": "Bearer", "resource": RESOURCE}
            lifetime = {
                "expires_in": mock.lifetime_seconds,
                "expires_on": str(int(time.time()) + mock.lifetime_seconds),
            }
            granted = SECRET in request and RESOURCE in request and not mock.is_secret_expired
            cause = "AADSTS7000222: expired secret" if mock.is_secret_expired else "AADSTS7000215: wrong secret"
            answer = {**grant, **lifetime} if granted else {"error_description": f"{cause}\r\nTrace ID: 1"}
            self.send_response(200 if granted else 401)
            self.send_header("Content-Length", str(len(json.dumps(answer))))
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        def do_POST(self) -> None:
            self.do_GET()

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate.cert, certificate.key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        listener.socket = context.wrap_socket(listener.socket, server_side=True)
        mock.url = f"https://127.0.0.1:{listener.server_port}"
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        yield mock
        listener.shutdown()


@pytest.fixture
def identity(authority: Authority, certificate: Certificate, tmp_path: Path) -> dict[str, str]:
    """An environment that aims every kind of credential at the mock."""
    (tmp_path / "federated").write_text(SECRET)
    answer = {"accessToken": authority.token, "expires_on": int(time.time()) + 3600, "tokenType": "Bearer"}
    (tmp_path / "az").write_text(f"#!/bin/sh\necho '{json.dumps(answer)}'\n")
    (tmp_path / "az").chmod(0o755)
    return {
        "PATH": f"{tmp_path}:/usr/bin:/bin",
        "SSL_CERT_FILE": str(certificate.cert),
        "AZURE_AUTHORITY_HOST": authority.url,
        "AZURE_TENANT_ID": TENANT,
        "AZURE_CLIENT_ID": "worker",
        "AZURE_CLIENT_SECRET": SECRET,
        "AZURE_FEDERATED_TOKEN_FILE": str(tmp_path / "federated"),
        "IDENTITY_ENDPOINT": f"{authority.url}/identity",
        "IDENTITY_HEADER": SECRET,
    }


@pytest.fixture
def oauth_server(server_command: list[str], certificate: Certificate) -> Iterator[Server]:
    with running([*server_command, "--oauth", "basic", *certificate.flags]) as started:
        yield started


@pytest.mark.parametrize(
    ("credential", "asks_with"),
    [
        ("client-secret", "client_secret="),
        ("workload-identity", "client_assertion="),
        ("managed-identity", "/identity?"),
        ("azure-cli", None),
    ],
)
def test_each_named_credential(
    credential: str,
    asks_with: str | None,
    oauth_server: Server,
    authority: Authority,
    identity: dict[str, str],
    run: Run,
) -> None:
    printed = chart_one_file(run, endpoints(oauth_server), LAZULITE_CREDENTIAL=credential, **identity)
    assert authority.token not in printed
    # One token for each of the three commands.
    assert [asks_with in request for request in authority.requests if asks_with] == [True] * (3 if asks_with else 0)
    assert asks_with or not authority.requests


def test_a_refused_credential_stops_the_worker(oauth_server: Server, identity: dict[str, str], run: Run) -> None:
    wrong = {**identity, "AZURE_CLIENT_SECRET": "not-the-one"}
    refusal = run(endpoints(oauth_server), "work", "--credential", "client-secret", status=1, **wrong).stderr
    assert "AADSTS7000215" in refusal
    assert "not-the-one" not in refusal


@pytest.mark.parametrize("credential", ["client-secret", "workload-identity", "managed-identity"])
def test_work_with_credential_that_expires_later_stops(
    credential: str, oauth_server: Server, authority: Authority, identity: dict[str, str], run: Run
) -> None:
    connection = endpoints(oauth_server)
    run(connection, "submit", "sales.csv", "--credential", credential, **identity)
    authority.lifetime_seconds = 1
    with ThreadPoolExecutor() as pool:
        worker = pool.submit(run, connection, "work", "--credential", credential, status=1, **identity)
        wait_until(
            lambda: "done" in run(connection, "jobs", "--credential", credential, **identity).stdout, "a job is done"
        )
        authority.is_secret_expired = True
    assert re.search("error: .*the credential was rejected: .*AADSTS7000222", worker.result().stderr)


def test_request_with_token_that_expired_early_gets_another(
    oauth_server: Server, authority: Authority, identity: dict[str, str], run: Run
) -> None:
    """After a backward step of the wall clock, a token expires before the time that the client computed."""
    authority.first_tokens = [make_token(lifetime_seconds=-3600)]
    run(endpoints(oauth_server), "jobs", "--credential", "client-secret", **identity)
    assert len(authority.requests) == 2


def test_a_token_is_never_sent_in_the_clear(
    server: Server, authority: Authority, identity: dict[str, str], run: Run
) -> None:
    assert "https" in run(endpoints(server), "jobs", "--credential", "client-secret", status=1, **identity).stderr
    assert not authority.requests
