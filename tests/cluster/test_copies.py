"""No copy of a database deletes what the original references, and a copy can become independent or replace it."""

import contextlib
import random
from pathlib import Path

import pytest
import services
from azure.core.exceptions import HttpResponseError
from nodes import Node, node, run_command, run_successfully
from replicas import build_failover_url, promote_standby, take_base_backup
from workload import LARGE, assert_busy

from harness import wait_until

SHORT_GC_DELAY = {"LAZULITE_GC_DELAY": "0"}
CONSOLE_TOKEN = {"LAZULITE_CONSOLE_TOKEN": "a token that is long enough"}
COUNT_INLINE_CONTENT = r"SELECT count(*) FROM lazulite.rows WHERE key BETWEEN '\x01' AND '\x02'"
# Inline, one request to S3, and a multipart upload whose last part is full or short.
BLOBS = {f"size-{size}": random.Random(size).randbytes(size) for size in (10, LARGE, 8 << 20, 17_000_000)}


def upload_blobs(target: Node) -> dict[str, bytes]:
    """Store content in each way that a row can reference it, and return every blob's data."""
    target.container.create_container()
    for name, data in BLOBS.items():
        target.container.upload_blob(name, data)
    chunk = random.Random(0).randbytes(512 * 400)
    blocks = target.container.get_blob_client("blocks")
    for block_id in ("a", "b", "c"):
        blocks.stage_block(block_id, chunk)
    target.container.upload_blob("pages", chunk, blob_type="PageBlob")
    target.container.upload_blob("appended", chunk, blob_type="AppendBlob")
    blocks.commit_block_list(["a", "b"])
    return BLOBS | {"blocks": chunk * 2, "pages": chunk, "appended": chunk}


def download_blobs(source: Node) -> dict[str, bytes]:
    return {name: source.container.download_blob(name).readall() for name in source.container.list_blob_names()}


def list_objects(blob_store: Path) -> set[Path]:
    return {path for path in blob_store.glob("*/??/*") if path.stat().st_size >= LARGE}


def delete_blobs(target: Node) -> None:
    for name in list(target.container.list_blob_names()):
        target.container.delete_blob(name)


def test_copies_with_the_original_stopped_delete_no_object(tmp_path: Path) -> None:
    with services.postgres() as primary, contextlib.ExitStack() as stack:

        def configure(url: str, directory: str = "production") -> dict[str, str]:
            return SHORT_GC_DELAY | {"LAZULITE_DATABASE": url, "LAZULITE_BLOB_STORE": (tmp_path / directory).as_uri()}

        original_url = primary.new_database()
        name = original_url.rpartition("/")[2]
        with node(configure(original_url)) as original:
            expected = upload_blobs(original)
        objects = list_objects(tmp_path / "production")

        primary.sql(f"CREATE DATABASE from_template TEMPLATE {name}")
        dump_url = primary.new_database()
        primary.run("pg_dump", "--format=custom", "--file=dump", original_url)
        primary.run("pg_restore", f"--dbname={dump_url}", "dump")
        clone = stack.enter_context(take_base_backup(primary))
        clone.start()
        branch = stack.enter_context(take_base_backup(primary, "--write-recovery-conf"))
        branch.start()
        promote_standby(branch)

        copies = {primary.url("from_template"): "logical", dump_url: "logical"}
        copies |= {clone.url(name): "physical", branch.url(name): "physical"}
        for url, kind in copies.items():
            copy = stack.enter_context(node(configure(url)))
            assert download_blobs(copy) == expected
            delete_blobs(copy)
            status = run_command(configure(url), "cluster", "status")
            assert (status.returncode, f"a {kind} copy" in status.stdout) == (1, True)
            wait_until(lambda copy=copy: "lazulite cluster detach" in copy.server.stderr, "it warns")

        # It starts last, so its objects are due after every copy's.
        control = stack.enter_context(node(configure(primary.new_database(), "control")))
        upload_blobs(control)
        delete_blobs(control)
        wait_until(lambda: not list_objects(tmp_path / "control"), "the control cluster deletes its objects")

        assert list_objects(tmp_path / "production") == objects
        with node(configure(original_url)) as original:
            assert download_blobs(original) == expected
        run_successfully(configure(original_url), "cluster", "status")


def test_clone_at_the_same_address_deletes_no_object_of_a_running_original(tmp_path: Path) -> None:
    with services.postgres() as primary, take_base_backup(primary) as placeholder:
        # One URL reaches either server, depending on the password.
        url = build_failover_url(primary, placeholder).replace(f":{primary.password}", "")
        variables = SHORT_GC_DELAY | {"LAZULITE_DATABASE": url, "LAZULITE_BLOB_STORE": tmp_path.as_uri()}
        original_variables = variables | {"PGPASSWORD": primary.password}
        with node(original_variables) as original:
            expected = upload_blobs(original)
            with take_base_backup(primary) as clone:
                clone.port = placeholder.port
                clone.configure(f"port={clone.port}")
                clone.start()
                clone.sql("ALTER ROLE lazulite PASSWORD 'staging'")
                clone_variables = variables | {"PGPASSWORD": "staging"}
                with node(clone_variables) as copy:
                    delete_blobs(copy)
                    for each in (original, copy):
                        wait_until(lambda each=each: "another database has used" in each.server.stderr, "it warns")

                    clone.password = "staging"
                    copy.container.upload_blob("small", b"released last").delete_blob()
                    wait_until(lambda: clone.sql(COUNT_INLINE_CONTENT) == "0", "the objects are due", poll_seconds=1)
                    assert download_blobs(original) == expected
                run_successfully(clone_variables, "cluster", "detach", "--force")
            assert "another database has used" in run_command(original_variables, "cluster", "status").stdout
            assert "owns its blob store" in run_successfully(original_variables, "cluster", "adopt", "--force")


def test_detach_of_a_base_backup_makes_it_independent(garage: services.Garage, tmp_path: Path) -> None:
    with services.postgres() as primary:
        production = garage.variables | {"LAZULITE_DATABASE": primary.url()}
        with node(production) as original:
            expected = upload_blobs(original)
            assert "not known to be a copy" in run_command(production, "cluster", "detach").stderr
            with take_base_backup(primary) as clone:
                clone.start()
                staging = production | CONSOLE_TOKEN | {"LAZULITE_DATABASE": clone.url()}
                assert "pass --force" in run_command(staging, "cluster", "adopt").stderr
                with node(staging) as stale_node:
                    expected["staged"] = bytes(LARGE)
                    stale_node.container.upload_blob("staged", expected["staged"])
                    run_successfully(staging, "cluster", "detach")
                    assert_busy(lambda: stale_node.container.upload_blob("late", bytes(LARGE)))
                    assert stale_node.server.health() == 503
                    wait_until(lambda: "restart the node" in stale_node.server.stderr, "it logs the cause")

                statuses = {run_successfully(each, "cluster", "status") for each in (production, staging)}
                assert len(statuses) == 2, "each owns a prefix of its own"
                with node(staging) as copy:
                    assert download_blobs(copy) == expected

                run_successfully(staging, "cluster", "detach", "--force", "--to", tmp_path.as_uri())
                without_s3 = CONSOLE_TOKEN | {
                    "LAZULITE_DATABASE": clone.url(),
                    "LAZULITE_BLOB_STORE": tmp_path.as_uri(),
                }
                with node(without_s3) as copy:
                    assert download_blobs(copy) == expected
                    run_successfully(CONSOLE_TOKEN, "verify", "--console", copy.server.console)
            del expected["staged"]
            assert download_blobs(original) == expected


def test_detach_with_a_missing_object_changes_nothing_until_allowed(
    postgres: services.Postgres, tmp_path: Path
) -> None:
    original_url = postgres.new_database()
    variables = {"LAZULITE_DATABASE": original_url, "LAZULITE_BLOB_STORE": (tmp_path / "source").as_uri()}
    with node(variables) as original:
        expected = upload_blobs(original)
    postgres.sql(f"CREATE DATABASE stale_copy TEMPLATE {original_url.rpartition('/')[2]}")
    variables["LAZULITE_DATABASE"] = postgres.url("stale_copy")
    max(list_objects(tmp_path / "source"), key=lambda path: path.stat().st_size).unlink()

    detach = ["cluster", "detach", "--to", (tmp_path / "target").as_uri()]
    assert "missing or corrupt (1)" in run_command(variables, *detach).stderr
    assert "logical copy" in run_command(variables, "cluster", "status").stdout
    truncated, *complete = sorted(list_objects(tmp_path / "target"))
    truncated.write_bytes(truncated.read_bytes()[:1000])
    modification_times = [path.stat().st_mtime_ns for path in complete]

    assert "missing or corrupt: 1" in run_successfully(variables, *detach, "--allow-damage")
    assert [path.stat().st_mtime_ns for path in complete] == modification_times, "the second attempt resumes"
    with node(variables | {"LAZULITE_BLOB_STORE": (tmp_path / "target").as_uri()}) as copy:
        with pytest.raises(HttpResponseError):
            copy.container.download_blob("size-17000000").readall()
        copy.container.delete_blob("size-17000000")
        del expected["size-17000000"]
        assert download_blobs(copy) == expected


def test_point_in_time_restore_reads_every_blob(garage: services.Garage) -> None:
    archiving = ["archive_mode=on", "archive_command='mkdir -p ../archive && cp %p ../archive/%f'"]
    with services.postgres(*archiving) as primary, take_base_backup(primary) as restored:
        production = garage.variables | {"LAZULITE_DATABASE": primary.url()}
        with node(production) as original:
            expected = upload_blobs(original)
            target_time = primary.sql("SELECT now()")
            original.container.upload_blob("blocks", bytes(LARGE), overwrite=True)
            original.container.upload_blob("later", bytes(LARGE))
            delete_blobs(original)
            wait_until(lambda: primary.sql(COUNT_INLINE_CONTENT) == "0", "the collector has run", poll_seconds=1)
        last_segment = primary.sql("SELECT pg_walfile_name(pg_switch_wal())")
        wait_until(lambda: primary.sql("SELECT last_archived_wal FROM pg_stat_archiver") == last_segment, "it archives")

        restored.configure(
            "archive_mode=off",
            f"restore_command='cp {primary.folder}/archive/%f %p'",
            f"recovery_target_time='{target_time}'",
            "recovery_target_action=promote",
        )
        (restored.folder / "data/recovery.signal").touch()
        restored.start()
        wait_until(lambda: restored.sql("SELECT pg_is_in_recovery()") == "f", "the recovery has ended")

        replacement = production | CONSOLE_TOKEN | {"LAZULITE_DATABASE": restored.url()}
        assert "owns its blob store" in run_successfully(replacement, "cluster", "adopt", "--force")
        assert "another database has adopted" in run_command(production, "cluster", "status").stdout
        with node(replacement) as restored_node:
            assert download_blobs(restored_node) == expected
            run_successfully(CONSOLE_TOKEN, "verify", "--console", restored_node.server.console)


def test_original_after_a_restart_is_not_detached_and_its_records_can_be_repaired(tmp_path: Path) -> None:
    with services.postgres() as primary:
        variables = {"LAZULITE_DATABASE": primary.url(), "LAZULITE_BLOB_STORE": tmp_path.as_uri()}
        with node(variables):
            primary.crash()
        assert "has restarted or failed over" in run_successfully(variables, "cluster", "status")
        assert "not known to be a copy" in run_command(variables, "cluster", "detach").stderr

        next(tmp_path.glob("*/heartbeat")).write_bytes(b"")
        assert "the object `heartbeat`" in run_command(variables, "cluster", "status").stderr
        assert "owns its blob store" in run_successfully(variables, "cluster", "adopt", "--force")


def test_cluster_commands_on_an_empty_database_create_nothing(
    variables: dict[str, str], postgres: services.Postgres
) -> None:
    for action in ("status", "adopt", "detach"):
        assert "holds no cluster" in run_command(variables, "cluster", action).stderr
    assert postgres.sql("SELECT to_regnamespace('lazulite')", variables["LAZULITE_DATABASE"]) == ""
