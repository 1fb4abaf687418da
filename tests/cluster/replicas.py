"""Physical copies of a PostgreSQL server, made with the commands that docs/cluster.md shows."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from services import Postgres

from harness import wait_until


@contextlib.contextmanager
def take_base_backup(source: Postgres, *options: str) -> Iterator[Postgres]:
    """Yield a copy of `source` that has its own port, and has not been started."""
    with tempfile.TemporaryDirectory(prefix="lazulite-replica-") as directory:
        copy = Postgres(Path(directory), source.password)
        copy.run(
            "pg_basebackup", "--pgdata=data", "--checkpoint=fast", "--no-sync", f"--dbname={source.url()}", *options
        )
        copy.configure(f"port={copy.port}")
        try:
            yield copy
        finally:
            copy.stop()


@contextlib.contextmanager
def start_synchronous_standby(primary: Postgres) -> Iterator[Postgres]:
    with take_base_backup(primary, "--write-recovery-conf") as standby:
        standby.start()
        change_setting(primary, "synchronous_standby_names", "*")
        wait_until(lambda: primary.sql("SELECT sync_state FROM pg_stat_replication") == "sync", "it is synchronous")
        yield standby


def change_setting(server: Postgres, name: str, value: str) -> None:
    server.sql(f"ALTER SYSTEM SET {name} = '{value}'")
    server.sql("SELECT pg_reload_conf()")
    wait_until(lambda: server.sql(f"SHOW {name}") == value, f"{name} is {value}")


def promote_standby(standby: Postgres) -> None:
    standby.run("pg_ctl", "promote", "--pgdata=data")


def build_failover_url(first: Postgres, second: Postgres) -> str:
    return first.url().replace(f":{first.port}/", f":{first.port},127.0.0.1:{second.port}/")
