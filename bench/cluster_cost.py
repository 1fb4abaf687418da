"""What a request costs a cluster: one node, PostgreSQL and the load generator, all on two cores.

It takes about two minutes, and has no targets. For those, run `scripts/with-cluster bench/run compare`.

example: scripts/python bench bench/cluster_cost.py queue table-point
"""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

from cluster import services
from compare import WORKLOADS, Report, Workload
from cores import on_client_core, on_server_core

import harness

SECONDS = 4


def cpu_seconds(postgres: services.Postgres) -> float:
    """Of the postmaster and all its children, live or dead."""
    postmaster, ticks = (postgres.folder / "data/postmaster.pid").read_text().split()[0], 0
    for pid in [*Path(f"/proc/{postmaster}/task/{postmaster}/children").read_text().split(), postmaster]:
        # The postmaster's own figure includes a child that has just exited.
        with contextlib.suppress(FileNotFoundError):
            ticks += sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def log_bytes(postgres: services.Postgres) -> int:
    return int(postgres.sql("SELECT pg_current_wal_lsn() - '0/0'"))


def load(server: harness.Server, workload: Workload, connections: int, seconds: int) -> Report:
    options = [f"--preload={workload.preload}", f"--connections={connections}", f"--seconds={seconds}", "--warmup=0"]
    # Readers keep their data from run to run, so that loading it is not counted.
    options += ["--name=kept"] if workload.preload or "get" in workload.name else []
    command = [harness.loadgen(), *server.loadgen_flags, *options, f"--pid={server.process.pid}", workload.name]
    report: Report = json.loads(subprocess.run(on_client_core(command), stdout=subprocess.PIPE, check=True).stdout)
    return report


def measure(postgres: services.Postgres, server: harness.Server, workload: Workload) -> str:
    alone = load(server, workload, connections=1, seconds=1)
    logged, used = log_bytes(postgres), cpu_seconds(postgres)
    report = load(server, workload, workload.connections, SECONDS)
    used, logged = cpu_seconds(postgres) - used, log_bytes(postgres) - logged
    return (
        f"{workload!s:28} | {report['ops_per_s']:8,.0f}/s | alone {alone['p50_us'] / 1000:5.2f} ms"
        f" | node {report['server_cpu_us_per_op']:6,.0f} us | PostgreSQL {used * 1e6 / report['ops']:6,.0f} us"
        f" | WAL {logged / 1024 / report['ops']:6.1f} KiB"
    )


def main(words: list[str]) -> None:
    services.forget_aws_variables()
    with services.postgres() as postgres, services.garage() as garage:
        for workload in WORKLOADS:
            if workload.in_mean and any(word in workload.name for word in words or [""]):
                variables = garage.variables | {"LAZULITE_DATABASE": postgres.new_database()}
                with harness.running(on_server_core([*harness.serve(), "--silent"]), env=variables) as server:
                    print(measure(postgres, server, workload), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
