"""Standbys, failover, read-only databases and logical replication."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import services
from azure.core.exceptions import HttpResponseError
from nodes import build_variables, node, run_command, run_successfully
from replicas import build_failover_url, change_setting, promote_standby, start_synchronous_standby, take_base_backup
from workload import LARGE, assert_all_stored, assert_busy, create_resources, load, wait_for_more

from harness import SERVICES, wait_until

# Azure's longest names, which exceed an index entry and differ only at their end.
LONG_PARTITION_KEY = "€" * 512
LONG_ROW_KEYS = ["€" * 511 + suffix for suffix in "abc"]


def count_waiting_commits(primary: services.Postgres) -> int:
    return int(primary.sql("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"))


def test_promotion_of_a_synchronous_standby_under_load_loses_no_write(tmp_path: Path) -> None:
    with services.postgres("synchronous_commit=off") as primary, start_synchronous_standby(primary) as standby:
        variables = build_variables(build_failover_url(primary, standby), tmp_path) | {"LAZULITE_GC_DELAY": "0"}
        with node(variables) as first, node(variables) as second:
            create_resources(first)
            first.container.upload_blob("released", bytes(2 * LARGE)).delete_blob()
            (released_object,) = (path for path in tmp_path.glob("*/??/*") if path.stat().st_size > 2 * LARGE)
            with load([first, second]) as acknowledged:
                wait_for_more(acknowledged)
                # The standby falls behind before the primary dies, so a commit that did not wait for it would be lost.
                standby.stop()
                wait_until(lambda: count_waiting_commits(primary) > 0, "a commit waits for the standby")
                primary.stop()
                standby.start()
                promote_standby(standby)
                assert released_object.exists()
                wait_for_more(acknowledged)
            assert_all_stored(second, acknowledged)
            wait_until(lambda: not released_object.exists(), "deletion resumes with no manual step")


def test_missing_synchronous_standby_leaks_no_connection_and_shows_no_write(tmp_path: Path) -> None:
    with (
        services.postgres() as primary,
        start_synchronous_standby(primary) as standby,
        node(build_variables(primary.url(), tmp_path)) as only,
    ):
        create_resources(only)
        standby.stop()

        def write_twice(writer_index: int) -> None:
            for attempt in range(2):
                entity = {"PartitionKey": f"{writer_index}-{attempt}", "RowKey": ""}
                assert_busy(lambda entity=entity: only.table.create_entity(entity))

        with ThreadPoolExecutor(4) as pool:
            writers = []
            for writer_index in range(4):
                writers.append(pool.submit(write_twice, writer_index))
                wait_until(lambda: count_waiting_commits(primary) >= len(writers), "its commit waits")
            while not all(writer.done() for writer in writers):
                assert only.server.health() == 503
                assert list(only.table.list_entities()) == []
                with contextlib.suppress(TimeoutError):
                    writers[-1].result(timeout=1)
            for writer in writers:
                writer.result()
        # Four write lanes, the clock, the health check and the heartbeat.
        assert count_waiting_commits(primary) <= 7

        standby.start()
        wait_until(lambda: only.server.health() == 200, "the node is healthy")
        only.queue.send_message("replicated")


def test_commit_whose_wait_for_the_standby_is_cancelled_is_not_acknowledged(tmp_path: Path) -> None:
    with (
        services.postgres("client_min_messages=error") as primary,
        start_synchronous_standby(primary) as standby,
        node(build_variables(primary.url(), tmp_path)) as only,
        ThreadPoolExecutor() as pool,
    ):
        create_resources(only)
        standby.stop()
        write = pool.submit(only.queue.send_message, "not replicated")
        cancel_commits = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
        wait_until(lambda: (primary.sql(cancel_commits), write.done())[1], "the write has ended")
        assert_busy(write.result)
        assert len(only.queue.peek_messages()) == 1, "PostgreSQL has committed it locally"


def test_read_only_database_serves_reads_and_fails_health(tmp_path: Path) -> None:
    with services.postgres() as primary:
        variables = build_variables(primary.url(), tmp_path)
        with node(variables) as running:
            create_resources(running)
            running.container.upload_blob("large", bytes(LARGE))
            change_setting(primary, "default_transaction_read_only", "on")
            # More failures than the node has connections.
            for _ in range(20):
                assert_busy(lambda: running.queue.send_message("rejected"))
            with node(variables) as started_later:
                for reader in (running, started_later):
                    assert [reader.server.health(service) for service in (None, *SERVICES)] == [503] * 4
                    assert reader.queue.peek_messages() == []
                    assert list(reader.table.list_entities()) == []
                    assert reader.container.download_blob("large").readall() == bytes(LARGE)

            change_setting(primary, "default_transaction_read_only", "off")
            wait_until(lambda: running.server.health() == 200, "the node is healthy")
            running.queue.send_message("accepted")


def test_switchover_from_a_read_only_primary_moves_reads_too(tmp_path: Path) -> None:
    with services.postgres() as primary, take_base_backup(primary, "--write-recovery-conf") as standby:
        standby.start()
        variables = build_variables(build_failover_url(standby, primary), tmp_path)
        with node(variables) as writer, node(variables) as reader, ThreadPoolExecutor(8) as pool:

            def count_entities_on_every_connection() -> set[int]:
                return set(pool.map(lambda _: len(list(reader.table.list_entities())), range(50)))

            def try_write() -> bool:
                with contextlib.suppress(HttpResponseError):
                    return bool(writer.table.upsert_entity({"PartitionKey": "p", "RowKey": "r"}))
                return False

            create_resources(writer)
            assert count_entities_on_every_connection() == {0}
            change_setting(primary, "default_transaction_read_only", "on")
            is_replayed = f"SELECT pg_last_wal_replay_lsn() >= '{primary.sql('SELECT pg_current_wal_flush_lsn()')}'"
            wait_until(lambda: standby.sql(is_replayed) == "t", "the standby has every write")
            promote_standby(standby)

            wait_until(try_write, "a write reaches the new primary")
            wait_until(lambda: list(reader.table.list_entities()), "the other node finds the new primary")
            assert count_entities_on_every_connection() == {1}
            standby.stop()
            for _ in range(20):
                assert_busy(lambda: list(reader.table.list_entities()))


def test_standby_without_a_primary_serves_no_stale_read(tmp_path: Path) -> None:
    with services.postgres() as primary, take_base_backup(primary, "--write-recovery-conf") as standby:
        standby.start()
        variables = build_variables(build_failover_url(primary, standby), tmp_path)
        with node(variables) as only:
            create_resources(only)
            primary.stop()
            for _ in range(20):
                assert_busy(only.queue.peek_messages)


def test_publication_of_all_tables_replicates_updates_and_deletes(tmp_path: Path) -> None:
    with services.postgres("wal_level=logical") as publisher, services.postgres() as subscriber:
        publisher.sql("CREATE PUBLICATION everything FOR ALL TABLES")
        variables = build_variables(publisher.url(), tmp_path)
        with node(variables) as source:
            create_resources(source)
            schema = publisher.run("pg_dump", "--schema-only", "--schema=lazulite", publisher.url())
            (subscriber.folder / "schema.sql").write_text(schema)
            subscriber.run("psql", "--set=ON_ERROR_STOP=1", "--file=schema.sql", subscriber.url())
            subscriber.sql(f"CREATE SUBSCRIPTION mirror CONNECTION '{publisher.url()}' PUBLICATION everything")
            pending_count = "SELECT count(*) FROM pg_subscription_rel WHERE srsubstate <> 'r'"
            wait_until(lambda: subscriber.sql(pending_count) == "0", "the initial copy has finished")

            for row_key in LONG_ROW_KEYS:
                source.table.create_entity({"PartitionKey": LONG_PARTITION_KEY, "RowKey": row_key, "version": 1})
            source.table.update_entity({"PartitionKey": LONG_PARTITION_KEY, "RowKey": LONG_ROW_KEYS[0], "version": 2})
            source.table.delete_entity(LONG_PARTITION_KEY, LONG_ROW_KEYS[1])
            assert source.server.health() == 200
        digest = "SELECT md5(string_agg(rows::text, '' ORDER BY key, key_suffix)) FROM lazulite.rows"
        wait_until(lambda: subscriber.sql(digest) == publisher.sql(digest), "the subscriber has every row")

        variables["LAZULITE_DATABASE"] = subscriber.url()
        assert "drop it first" in run_command(variables, "cluster", "detach").stderr
        subscriber.sql("DROP SUBSCRIPTION mirror")
        run_successfully(variables, "cluster", "detach")
        with node(variables) as mirror:
            entities = [(entity["RowKey"], entity["version"]) for entity in mirror.table.list_entities()]
            assert entities == [(LONG_ROW_KEYS[0], 2), (LONG_ROW_KEYS[2], 1)]
