"""Times what tables cost beyond their numbers: preparing a CSV for training, and searching Parquet and frames.

Each job runs in a fresh process, and the fastest of the repeats counts.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from run import duration, size

QUERIES = 1000

# Each program prints the seconds of its last statement.
PARSE = "import tandem; read = tandem.read_array", "read('t.csv')"
READ_PARQUET = "import pyarrow.parquet as parquet", "parquet.read_table('t.parquet')"
SEARCH = "search = tandem.NearestNeighbors(10, device='cpu')", f"search.fit(X).kneighbors(X[:{QUERIES}])"
FRAMES = {
    "NumPy array": "import numpy; X = numpy.load('t.npy')",
    "pandas frame": "import pandas; X = pandas.read_parquet('t.parquet')",
    "Polars frame": "import polars; X = polars.read_parquet('t.parquet')",
}


def run(folder: Path, program: str) -> tuple[str, int]:
    """What a program prints, and its peak memory."""
    program += "; print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    quiet = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}  # NumPy's idle threads would spin on a core for a while.
    done = subprocess.run([sys.executable, "-c", program], cwd=folder, env=quiet, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    printed, _, kibibytes = done.stdout.strip().rpartition("\n")
    return printed, 1024 * int(kibibytes)


def run_command(folder: Path, words: str) -> tuple[str, int]:
    return run(folder, f"import sys, tandem.__main__ as it; sys.argv[1:] = {words.split()}; assert it.main() == 0")


def timed_python(folder: Path, setup: str, statement: str) -> tuple[float, int]:
    program = f"import time; {setup}; start = time.perf_counter(); {statement}; print(time.perf_counter() - start)"
    printed, peak = run(folder, program)
    return float(printed), peak


def timed_preparing(folder: Path, options: str = "") -> tuple[float, int]:
    """From opening the file until the training and validation rows are scaled and on the device."""
    quickly = f"--hidden 1 --solver sgd --iterations 1 {options} --device cpu --quiet"
    _, peak = run_command(folder, f"train t.csv --target y {quickly} -o m.tandem --trace trace.json")
    events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    start = min(event["ts"] for event in events if event["name"] == "read_table")
    end = max(event["ts"] + event["dur"] for event in events if event["name"] == "load_rows")
    return (end - start) / 1e6, peak


def timed_search(folder: Path, name: str) -> tuple[float, int]:
    printed, peak = run_command(folder, f"neighbors {name} queries.npy -o {name}.npz --device cpu --json --quiet")
    return json.loads(printed)["seconds"], peak


def report(job: str, rows: int, runs: list[tuple[float, int]], baseline: float | None = None) -> float:
    seconds, peak = min(runs)
    ratio = "" if baseline is None else f"{seconds / baseline:.2f}x"
    print(f"| {job} | {rows:,} | {duration(seconds)} | {ratio} | {size(peak)} |", flush=True)
    return seconds


def time_preparing(folder: Path, rows: int, repeats: int) -> None:
    values = np.random.default_rng(0).normal(size=(rows, 10)).round(6)
    features = {f"x{col}": values[:, col] for col in range(10)}
    for task, target in ("regression", values.sum(1).round(6)), ("classes", (values[:, 0] > 0).astype(int)):
        pyarrow.csv.write_csv(pa.table({**features, "y": target}), folder / "t.csv")
        # The jobs take turns, so that a slow spell of the machine falls on all of them.
        runs = [
            (timed_python(folder, *PARSE), timed_preparing(folder), timed_preparing(folder, "--validation 0.1"))
            for _ in range(repeats)
        ]
        parses, defaults, splits = map(list, zip(*runs, strict=True))
        parse = report("CSV: one parse", rows, parses)
        report(f"CSV: preparing for {task}", rows, defaults, parse)
        report("the same, holding out a tenth", rows, splits, parse)


def time_searches(folder: Path, rows: int, repeats: int) -> None:
    values = np.random.default_rng(0).random((rows, 10), np.float32)
    np.save(folder / "t.npy", values)
    np.save(folder / "queries.npy", values[:QUERIES])
    pyarrow.parquet.write_table(pa.table({f"x{col}": values[:, col] for col in range(10)}), folder / "t.parquet")
    del values
    plain = report("`neighbors`: .npy", rows, [timed_search(folder, "t.npy") for _ in range(repeats)])
    report("pyarrow's read", rows, [timed_python(folder, *READ_PARQUET) for _ in range(repeats)])
    runs = [timed_search(folder, "t.parquet") for _ in range(repeats)]
    report("`neighbors`: Parquet, with that read", rows, runs, plain)
    assert (folder / "t.npy.npz").read_bytes() == (folder / "t.parquet.npz").read_bytes()
    baseline = None
    for name, loading in FRAMES.items():
        runs = [timed_python(folder, f"import tandem; {loading}; {SEARCH[0]}", SEARCH[1]) for _ in range(repeats)]
        seconds = report(f"`NearestNeighbors`: {name}", rows, runs, baseline)
        baseline = baseline or seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--csv-rows", type=int, nargs="*", default=[200_000, 2_000_000])
    parser.add_argument("--search-rows", type=int, nargs="*", default=[1_000_000, 10_000_000])
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    print("| Job | Rows | Time | Ratio | Peak memory |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for rows in options.csv_rows:
            time_preparing(Path(folder), rows, options.repeats)
        for rows in options.search_rows:
            time_searches(Path(folder), rows, options.repeats)


if __name__ == "__main__":
    main()
