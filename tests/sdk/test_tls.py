"""TLS from PEM files, from a PFX file, and from a certificate that the server generates."""

import contextlib
import ssl
import stat
import subprocess
from http.client import HTTPSConnection
from pathlib import Path

import pytest
from support import Account, failed_start

from harness import SERVICES, Certificate, Server, make_certificate, running, serve

PASSWORD = "correct horse"


@pytest.fixture(scope="module")
def certificate(tmp_path_factory: pytest.TempPathFactory) -> Certificate:
    return make_certificate(tmp_path_factory.mktemp("certificate"))


def make_pfx(certificate: Certificate, folder: Path, *options: str) -> Path:
    pfx = folder / "server.pfx"
    export = ["openssl", "pkcs12", "-export", "-passout", f"pass:{PASSWORD}", *options]
    subprocess.run([*export, "-in", certificate.cert, "-inkey", certificate.key, "-out", pfx], check=True)
    return pfx


def assert_serves_https(server: Server, trust: Path) -> None:
    account = Account(server, trust=trust)
    for service in SERVICES:
        assert account.url(service).startswith("https://")
        assert account.names(service) == []


def test_pem(certificate: Certificate) -> None:
    with running([*serve(), *certificate.flags]) as server:
        assert_serves_https(server, certificate.cert)


@pytest.mark.parametrize(
    "options",
    [[], ["-keypbe", "PBE-SHA1-3DES", "-certpbe", "PBE-SHA1-3DES", "-macalg", "sha1"]],
    ids=["aes", "triple-des-as-on-windows"],
)
def test_pfx(certificate: Certificate, tmp_path: Path, options: list[str]) -> None:
    with running([*serve(), "--cert", make_pfx(certificate, tmp_path, *options), "--pwd", PASSWORD]) as server:
        assert_serves_https(server, certificate.cert)


def test_x509_v1_certificate_serves_only_with_its_own_key(certificate: Certificate, tmp_path: Path) -> None:
    request = ["openssl", "req", "-new", "-key", str(certificate.key), "-subj", "/CN=localhost"]
    signing_request = subprocess.run(request, check=True, capture_output=True).stdout
    v1_path = tmp_path / "v1.pem"
    # From OpenSSL 3.2, `req` needs -x509v1 and `x509` always makes version 3.
    if subprocess.run([*request, "-x509v1", "-out", v1_path], check=False, capture_output=True).returncode != 0:
        sign = ["openssl", "x509", "-req", "-signkey", str(certificate.key), "-out", str(v1_path)]
        subprocess.run(sign, input=signing_request, check=True, capture_output=True)
    assert b"Version: 1 " in subprocess.check_output(["openssl", "x509", "-text", "-in", v1_path])

    with running([*serve(), *Certificate(v1_path, certificate.key).flags]) as server:
        # Version 1 has no subjectAltName, so the name to verify is the common name.
        context = ssl.create_default_context(cafile=v1_path)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        with contextlib.closing(HTTPSConnection("localhost", server.ports["blob"], context=context)) as connection:
            connection.request("GET", "/")
            assert connection.getresponse().headers["server"].startswith("Lazulite")
    other_key = make_certificate(tmp_path).key
    assert "KeyMismatch" in failed_start([*serve(), *Certificate(v1_path, other_key).flags], tmp_path)


def test_generated_certificate_is_announced_and_kept(tmp_path: Path) -> None:
    command = [*serve(), "--tls", "--location", str(tmp_path)]
    generated, trusted = tmp_path / "lazulite-data/tls/cert.pem", tmp_path / "trusted.pem"
    with running(command) as server:
        assert str(generated) in server.stdout + server.stderr
        trusted.write_bytes(generated.read_bytes())
        assert_serves_https(server, trusted)
    with running(command) as server:
        server.endpoints = {service: url.replace("127.0.0.1", "localhost") for service, url in server.endpoints.items()}
        assert_serves_https(server, trusted)
    assert stat.S_IMODE(generated.with_name("key.pem").stat().st_mode) == 0o600


def test_wrong_password_names_the_file(certificate: Certificate, tmp_path: Path) -> None:
    message = failed_start([*serve(), "--cert", make_pfx(certificate, tmp_path), "--pwd", "hunter2"], tmp_path)
    assert "server.pfx" in message
    assert "hunter2" not in message


def test_missing_certificate_is_named(certificate: Certificate, tmp_path: Path) -> None:
    assert "absent.pem" in failed_start([*serve(), "--cert", "absent.pem", "--key", certificate.key], tmp_path)


def test_key_of_another_certificate_is_refused(certificate: Certificate, tmp_path: Path) -> None:
    flags = Certificate(certificate.cert, make_certificate(tmp_path).key).flags
    assert "key" in failed_start([*serve(), *flags], tmp_path).lower()


def test_certificate_needs_a_key_or_a_password(certificate: Certificate, tmp_path: Path) -> None:
    assert "--key" in failed_start([*serve(), "--cert", certificate.cert], tmp_path)


def test_oauth_needs_tls(tmp_path: Path) -> None:
    assert "--tls" in failed_start([*serve(), "--oauth", "basic"], tmp_path)
