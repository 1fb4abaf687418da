"""Nodes behind PgBouncer in transaction mode. `.ci/run on_postgres` runs the queue and table suites there too."""

import signal

import services
from nodes import node
from workload import assert_all_stored, create_resources, load, wait_for_more

from harness import wait_until

# PgBouncer itself sets these two for each client.
SESSION_STATE = """
    SELECT name FROM pg_settings WHERE source = 'session' AND name NOT IN ('application_name', 'client_encoding')
    UNION ALL SELECT statement FROM pg_prepared_statements"""


def test_pooler_with_one_connection_shows_other_clients_no_session_state(garage: services.Garage) -> None:
    with (
        services.postgres("synchronous_commit=off") as postgres,
        services.start_pooler(postgres, pool_size=1) as url,
        node(garage.variables | {"LAZULITE_DATABASE": url}) as only,
    ):
        create_resources(only)
        with load([only]) as acknowledged:
            wait_for_more(acknowledged)
            assert postgres.sql(SESSION_STATE, url) == ""
        assert_all_stored(only, acknowledged)
        assert postgres.sql(SESSION_STATE, url) == ""
        assert only.server.stderr == ""


def test_crash_behind_a_pooler_loses_no_write(garage: services.Garage) -> None:
    asynchronous_commit = ["synchronous_commit=off", "wal_writer_delay=10s"]
    with services.postgres(*asynchronous_commit) as postgres, services.start_pooler(postgres) as url:
        variables = garage.variables | {"LAZULITE_DATABASE": url}
        with node(variables) as first, node(variables) as second:
            create_resources(first)
            with load([first, second]) as acknowledged:
                wait_for_more(acknowledged)
                postgres.crash()
                wait_for_more(acknowledged)
            assert_all_stored(second, acknowledged)


def test_frozen_node_behind_a_pooler_loses_its_locks(garage: services.Garage) -> None:
    with (
        services.postgres() as postgres,
        services.start_pooler(postgres) as url,
        node(garage.variables | {"LAZULITE_DATABASE": url}) as frozen,
    ):
        create_resources(frozen)
        idle_lock_count = """
            SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid)
            WHERE locktype = 'advisory' AND state = 'idle in transaction'"""

        def freeze_with_a_lock() -> bool:
            frozen.server.process.send_signal(signal.SIGCONT)
            wait_for_more(acknowledged)
            frozen.server.process.send_signal(signal.SIGSTOP)
            return postgres.sql(idle_lock_count) != "0"

        with load([frozen] * 3) as acknowledged:
            try:
                wait_until(freeze_with_a_lock, "a lock is held")
                wait_until(lambda: postgres.sql(idle_lock_count) == "0", "PostgreSQL ends the transaction")
            finally:
                frozen.server.process.send_signal(signal.SIGCONT)
            wait_for_more(acknowledged)
