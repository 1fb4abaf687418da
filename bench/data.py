"""Every writer, reader and mark, through the commands, from 100 rows to ten million. It has no targets.

A row has the whole command's time and peak memory, for which it needs GNU time. It takes about five minutes.

example: bench/run data --rows 100 100000
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import xlsxwriter

import harness

ENDINGS = ["csv", "csv.gz", "csv.zst", "json", "jsonl", "short.json", "xml", "pb", "parquet"]
WORKSHEET_ROWS = 1_000_000
TIME, LOAD = {"field": "at", "type": "temporal"}, {"field": "load", "type": "quantitative"}
CALLS, SITE = {"field": "calls", "type": "quantitative"}, {"field": "site", "type": "nominal"}
SUM, MONTH = {"aggregate": "sum"}, {"timeUnit": "yearmonth"}
CHARTS = {
    "line": ("line", {"x": TIME, "y": LOAD}),
    "lines by colour": ("line", {"x": TIME, "y": LOAD, "color": SITE}),
    "area": ("area", {"x": TIME, "y": CALLS}),
    "stacked area": ("area", {"x": TIME, "y": CALLS, "color": SITE}),
    "bar": ("bar", {"x": SITE, "y": CALLS | SUM}),
    "stacked bar": ("bar", {"x": TIME | MONTH, "y": CALLS | SUM, "color": SITE}),
    "median bar": ("bar", {"x": SITE, "y": LOAD | {"aggregate": "median"}}),
    "point": ("point", {"x": CALLS, "y": LOAD, "color": SITE}),
    "histogram": ("bar", {"x": LOAD | {"bin": True}, "y": {"aggregate": "count"}}),
    "pie": ("arc", {"theta": CALLS | SUM, "color": SITE}),
}


def write_inputs(folder: Path, rows: int) -> None:
    """A time, a drifting decimal, a count and one of six names."""
    random = np.random.default_rng(rows)
    table = pa.table(
        {
            "at": np.datetime64("2026-01-01T00:00:00") + np.arange(rows) * (365 * 86400 // rows),
            "load": random.normal(size=rows).cumsum().round(2),
            "calls": random.integers(0, 1000, rows),
            "site": pa.array(["Oslo", "Lima", "Perth", "Accra", "Pune", "Quito"]).take(random.integers(0, 6, rows)),
        }
    )
    pyarrow.csv.write_csv(table, folder / "source.csv")
    if rows <= WORKSHEET_ROWS:
        with xlsxwriter.Workbook(folder / "data.xlsx", {"default_date_format": "yyyy-mm-dd hh:mm:ss"}) as book:
            sheet = book.add_worksheet()
            for index, name in enumerate(table.column_names):
                sheet.write_column(0, index, [name, *table[name].to_pylist()])


def cell(folder: Path, arguments: Sequence[str]) -> str:
    """Through GNU time, since a child of this process would inherit its peak memory."""
    began = time.perf_counter()
    command = ["time", "--format=%U %S %M", harness.lazulite(), *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    seconds, lines = time.perf_counter() - began, done.stderr.splitlines()
    if done.returncode != 0:
        return f"refused: {lines[0]}"
    user, system, kib = map(float, lines[-1].split())
    return f"{seconds * 1000:8,.0f} ms, cpu {(user + system) * 1000:7,.0f} ms, {kib / 1024:6,.0f} MiB"


def measure(folder: Path, rows: int) -> None:
    write_inputs(folder, rows)
    for name, (mark, encoding) in CHARTS.items():
        (folder / f"{name}.spec").write_text(json.dumps({"mark": mark, "encoding": encoding}))
    cases = {f"pack to {ending}": ["pack", "source.csv", "-o", f"data.{ending}"] for ending in ENDINGS}
    cases["pack --smallest"] = ["pack", "source.csv", "--smallest", "-o", "smallest.parquet"]
    for ending in ENDINGS + (["xlsx"] if rows <= WORKSHEET_ROWS else []):
        cases[f"chart from {ending}"] = ["chart", f"data.{ending}", "--spec", "line.spec", "-o", "chart.png"]
    for name in CHARTS:
        cases[f"chart as {name}"] = ["chart", "data.parquet", "--spec", f"{name}.spec", "-o", "chart.png"]
    cases["chart with no spec"] = ["chart", "data.parquet", "-o", "chart.png"]
    for name, arguments in cases.items():
        print(f"{name:26} {rows:11,} rows {cell(folder, arguments)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        "bench/run data", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", nargs="+", type=int, default=[100, 100_000, 10_000_000])
    for rows in parser.parse_args().rows:
        with tempfile.TemporaryDirectory() as folder:
            measure(Path(folder), rows)


if __name__ == "__main__":
    main()
