"""Run a command beside a new PostgreSQL and a new S3 server (Garage), both on loopback and both removed afterwards.

The command gets LAZULITE_DATABASE, LAZULITE_BLOB_STORE and the AWS_ variables, so every `lazulite serve` that it
starts joins one cluster. It also gets a $LAZULITE that gives each server an empty database, which is what the test
suites and benchmarks expect. With --pooler, PgBouncer in transaction mode stands before PostgreSQL.

examples:
  scripts/with-cluster bash
  scripts/with-cluster cargo test -p lazulite-store -- --ignored
  scripts/with-cluster --pooler tests/conformance/run queue table
"""

import contextlib
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import harness

BUCKET = "lazulite"
# PostgreSQL and PgBouncer do not run as root.
SERVICE_USER = "nobody" if os.geteuid() == 0 else None


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as held:
        return int(held.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def find_daemon(name: str) -> str:
    """Debian keeps daemons off the PATH of users other than root."""
    program = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if not program:
        raise FileNotFoundError(f"{name} is needed: `apt-get install {name}`")
    return program


@contextlib.contextmanager
def run_daemon(command: list[str], port: int, **options: Any) -> Iterator[None]:
    """Wait until `command` listens on `port`, and kill it afterwards."""
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            harness.wait_until(lambda: is_listening(port) or process.poll() is not None, f"{command[0]} listens")
            if process.returncode is not None:
                raise RuntimeError(f"{command[0]} exited with status {process.returncode}")
            yield
        finally:
            process.kill()


def postgres_programs() -> Path:
    """Debian keeps them off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not found:
        raise FileNotFoundError("PostgreSQL 14 or later is needed: `apt-get install postgresql`")
    return Path(found).resolve().parent


class Postgres:
    """A server that asks for a password. It has no data directory until `initialize` or a base backup creates one."""

    def __init__(self, folder: Path, password: str) -> None:
        self.folder = folder
        self.port = free_port()
        self.password = password
        self.user = SERVICE_USER
        self.own(folder)

    def initialize(self, *settings: str) -> None:
        (self.folder / "password").write_text(self.password)
        self.own(self.folder / "password")
        self.run("initdb", "--no-sync", "--auth=scram-sha-256", "--username=lazulite", "--pwfile=password", "data")
        self.configure(f"port={self.port}", "listen_addresses='127.0.0.1'", "unix_socket_directories=''", *settings)

    def own(self, *paths: Path) -> None:
        for path in paths:
            if self.user:
                shutil.chown(path, self.user)

    def configure(self, *settings: str) -> None:
        with (self.folder / "data/postgresql.conf").open("a") as file:
            file.writelines(f"{setting}\n" for setting in settings)

    def run(self, program: str, *arguments: str) -> str:
        command = [str(postgres_programs() / program), *arguments]
        return output_of(command, cwd=self.folder, user=self.user, env={"LC_ALL": "C"})

    def start(self) -> None:
        self.run("pg_ctl", "start", "--pgdata=data", "--log=log")

    def stop(self) -> None:
        """Stop as in a crash: with no checkpoint, and losing what has not reached the log."""
        if (self.folder / "data/postmaster.pid").exists():
            self.run("pg_ctl", "stop", "--pgdata=data", "--mode=immediate")

    def crash(self) -> None:
        self.stop()
        self.start()

    def url(self, database: str = "postgres") -> str:
        return f"postgres://lazulite:{self.password}@127.0.0.1:{self.port}/{database}"

    def sql(self, statement: str, url: str | None = None) -> str:
        return self.run("psql", "--no-align", "--tuples-only", "--command", statement, url or self.url()).strip()

    def new_database(self) -> str:
        name = f"test_{secrets.token_hex(6)}"
        self.sql(f"CREATE DATABASE {name}")
        return self.url(name)


class Garage:
    """One node with one bucket. It has no peers, no admin port and no trace sink, so it calls nobody."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.port, rpc = folder, free_port(), f"127.0.0.1:{free_port()}"
        self.key, self.secret = f"GK{secrets.token_hex(12)}", secrets.token_hex(32)
        program = shutil.which("garage") or harness.conda_program("garage", "garage=2")
        self.command = [str(program), "--config", str(folder / "garage.toml")]
        self.process: subprocess.Popen[bytes] | None = None
        (folder / "garage.toml").write_text(f"""
            metadata_dir = "{folder}/meta"
            data_dir = "{folder}/data"
            metadata_fsync = true
            data_fsync = true
            compression_level = "none"
            replication_factor = 1
            rpc_bind_addr = "{rpc}"
            rpc_public_addr = "{rpc}"
            rpc_secret = "{secrets.token_hex(32)}"
            [s3_api]
            api_bind_addr = "127.0.0.1:{self.port}"
            s3_region = "garage"
        """)

    def run(self, *arguments: str) -> str:
        return output_of([*self.command, *arguments])

    def start(self) -> None:
        with (self.folder / "log").open("ab") as log:
            # In a session of its own, so that Ctrl-C in an interactive command does not reach it.
            self.process = subprocess.Popen([*self.command, "server"], stdout=log, stderr=log, start_new_session=True)
        harness.wait_until(lambda: is_listening(self.port), "Garage listens")

    def stop(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def create_bucket(self) -> None:
        node = self.run("node", "id", "--quiet").partition("@")[0]
        self.run("layout", "assign", "--zone=local", "--capacity=100G", node)
        self.run("layout", "apply", "--version=1")
        self.run("key", "import", "--yes", self.key, self.secret)
        self.run("bucket", "create", BUCKET)
        self.run("bucket", "allow", "--read", "--write", f"--key={self.key}", BUCKET)

    @property
    def variables(self) -> dict[str, str]:
        return {
            "LAZULITE_BLOB_STORE": f"s3://{BUCKET}/content",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_REGION": "garage",
            "AWS_ACCESS_KEY_ID": self.key,
            "AWS_SECRET_ACCESS_KEY": self.secret,
        }


def output_of(command: list[str], **options: Any) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    if done.returncode != 0:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
    return str(done.stdout)


@contextlib.contextmanager
def postgres(*settings: str) -> Iterator[Postgres]:
    with tempfile.TemporaryDirectory(prefix="lazulite-postgres-") as folder:
        server = Postgres(Path(folder), secrets.token_hex(12))
        server.initialize(*settings)
        try:
            server.start()
            yield server
        finally:
            server.stop()


@contextlib.contextmanager
def start_pooler(server: Postgres, pool_size: int = 8) -> Iterator[str]:
    """Run PgBouncer in transaction mode, and yield its URL. Consecutive transactions get different connections."""
    port = free_port()
    (server.folder / "pooler-users").write_text(f'"lazulite" "{server.password}"\n')
    (server.folder / "pooler.ini").write_text(
        textwrap.dedent(f"""
            [databases]
            * = host=127.0.0.1 port={server.port}
            [pgbouncer]
            listen_addr = 127.0.0.1
            listen_port = {port}
            unix_socket_dir =
            auth_type = scram-sha-256
            auth_file = pooler-users
            pool_mode = transaction
            server_round_robin = 1
            default_pool_size = {pool_size}
            max_client_conn = 500
            server_idle_timeout = 10
            server_login_retry = 1
            logfile = pooler.log
        """)
    )
    with run_daemon([find_daemon("pgbouncer"), "--quiet", "pooler.ini"], port, cwd=server.folder, user=server.user):
        yield server.url().replace(f":{server.port}/", f":{port}/")


@contextlib.contextmanager
def garage() -> Iterator[Garage]:
    with tempfile.TemporaryDirectory(prefix="lazulite-garage-") as folder:
        server = Garage(Path(folder))
        try:
            server.start()
            server.create_bucket()
            yield server
        finally:
            server.stop()


def forget_aws_variables() -> None:
    """So that nothing of a real account is used, or sent anywhere."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]


def main(command: list[str]) -> int:
    has_pooler = command[:1] == ["--pooler"]
    if has_pooler:
        command = command[1:]
    if not command or command[0] in ("-h", "--help"):
        sys.exit(f"usage: scripts/with-cluster [--pooler] COMMAND...\n\n{__doc__}")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    forget_aws_variables()
    # The suites run many servers at once.
    with (
        postgres("max_connections=300") as database,
        garage() as s3,
        start_pooler(database) if has_pooler else contextlib.nullcontext(database.url()) as database_url,
    ):
        variables = {
            "LAZULITE_DATABASE": database_url,
            "LAZULITE": str(Path(__file__).with_name("new-node")),
            "LAZULITE_BINARY": str(
                Path(os.environ.get("LAZULITE") or harness.ROOT / "target/release/lazulite").absolute()
            ),
            "PSQL": str(postgres_programs() / "psql"),
        }
        return subprocess.run(command, env=os.environ | s3.variables | variables, check=False).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
