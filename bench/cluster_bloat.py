"""Whether a hot queue's table size and latency level off on PostgreSQL with default settings.

It prints a line every 30 seconds, with the latency of putting, receiving and deleting 32 messages. Since the machine's
speed varies, it compares each throughput with that of a new database, measured just afterwards. It exits 0 if the last
third of the run has at most 1.25 times the size of the middle third, and at least 0.8 times that throughput.

example: scripts/python bench bench/cluster_bloat.py --messages 2000000 --entities 5000000
"""

import argparse
import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cluster import services
from compare import Report

import harness

INTERVAL_SECONDS = 30
CONTROL_SECONDS = 3
# Autovacuum runs once a minute, and each third of the run must include several runs.
MIN_INTERVAL_COUNT = 18
MAX_SIZE_RATIO = 1.25
MIN_THROUGHPUT_RATIO = 0.8
TABLE_STATISTICS = """
    SELECT pg_table_size(relid), pg_indexes_size(relid), autovacuum_count
    FROM pg_stat_user_tables WHERE relname = 'rows'
"""


@dataclass
class Sample:
    total_mib: float
    relative_throughput: float


def run_load(server: harness.Server, *arguments: str) -> Report:
    command = [harness.loadgen(), *server.loadgen_flags, "--warmup=0", *arguments]
    report: Report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return report


@contextlib.contextmanager
def start_node(database_url: str) -> Iterator[harness.Server]:
    with tempfile.TemporaryDirectory() as blob_directory:
        variables = {"LAZULITE_DATABASE": database_url, "LAZULITE_BLOB_STORE": Path(blob_directory).as_uri()}
        with harness.running([*harness.serve(), "--silent"], env=variables) as server:
            yield server


def measure_new_database(postgres: services.Postgres) -> float:
    """Return its messages per second."""
    url = postgres.new_database()
    with start_node(url) as server:
        report = run_load(server, f"--seconds={CONTROL_SECONDS}", "queue-cycle")
    # Autovacuum divides its time among the databases.
    postgres.sql(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")
    return report["items_per_s"]


def sample_queue(postgres: services.Postgres, server: harness.Server, message_goal: int) -> list[Sample]:
    samples: list[Sample] = []
    message_count = 0
    while message_count < message_goal or len(samples) < MIN_INTERVAL_COUNT:
        report = run_load(server, "--name=hot", f"--seconds={INTERVAL_SECONDS}", "queue-cycle")
        message_rate = report["items_per_s"]
        message_count += round(message_rate * INTERVAL_SECONDS)
        table_bytes, index_bytes, vacuum_count = map(int, postgres.sql(TABLE_STATISTICS).split("|"))
        relative_throughput = message_rate / measure_new_database(postgres)
        samples.append(Sample((table_bytes + index_bytes) / 2**20, relative_throughput))
        print(
            f"{message_count:10,} messages | {message_rate:6,.0f}/s, {relative_throughput:.2f}x new"
            f" | p50 {report['p50_us'] / 1000:6.1f} ms"
            f" | p99 {report['p99_us'] / 1000:6.1f} ms | table {table_bytes / 2**20:6,.0f} MiB"
            f" | index {index_bytes / 2**20:5,.0f} MiB | {vacuum_count:3} vacuums",
            flush=True,
        )
    return samples


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--messages", type=int, default=1_000_000, help="the least number of messages to cycle")
    parser.add_argument("--entities", type=int, default=0, help="how many entities share the table with the queue")
    options = parser.parse_args()

    with services.postgres() as postgres, start_node(postgres.url()) as server:
        if options.entities:
            run_load(server, f"--preload={options.entities}", "--seconds=1", "table-point")
        samples = sample_queue(postgres, server, options.messages)

    third = len(samples) // 3
    middle_size = max(sample.total_mib for sample in samples[-2 * third : -third])
    size_ratio = max(sample.total_mib for sample in samples[-third:]) / middle_size
    throughput_ratio = statistics.median(sample.relative_throughput for sample in samples[-third:])
    print(f"last third: {size_ratio:.2f}x the middle third's size, {throughput_ratio:.2f}x a new database's throughput")
    return 0 if size_ratio <= MAX_SIZE_RATIO and throughput_ratio >= MIN_THROUGHPUT_RATIO else 1


if __name__ == "__main__":
    sys.exit(main())
