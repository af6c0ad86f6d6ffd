"""Measures the speed of single-threaded ranks, the bytes that they exchange, and their memory.

It needs mpi4py, Open MPI's mpirun, GNU time, and the `tandem` command with its plug-in.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from workloads import DENSE, NEIGHBORS, dense_problem, points

import tandem

ROWS, QUERIES, _, K = NEIGHBORS["photometry"]


def mpirun(ranks: int, *command: object) -> str:
    launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", ranks]
    return subprocess.run(list(map(str, [*launcher, *command])), stdout=subprocess.PIPE, text=True, check=True).stdout


def time_on_this_rank(workload: str, folder: Path) -> None:
    from mpi4py import MPI

    comm = MPI.COMM_WORLD
    tandem.set_thread_limit(1)

    def own(name: str) -> Any:
        return np.array_split(np.load(folder / f"{name}.npy", mmap_mode="r"), comm.size)[comm.rank].copy()

    first, second = map(own, ("points", "queries") if workload == "photometry" else ("inputs", "targets"))
    search = tandem.NearestNeighbors(K, device="cpu")
    network = tandem.MLPRegressor((64, 64), "tanh", solver="rprop", max_iter=100, device="cpu")
    comm.Barrier()
    start = time.perf_counter()
    if workload == "photometry":
        rows = search.fit(first, comm=comm).kneighbors(second)[1]
    else:
        network.fit(first, second, comm=comm)
    comm.Barrier()
    seconds = time.perf_counter() - start
    check = comm.reduce(int(rows.sum())) if workload == "photometry" else network.loss_
    if comm.rank == 0:
        print(json.dumps({"seconds": seconds, "check": check}))


def report_speed(folder: Path, most_ranks: int, repeats: int) -> None:
    for workload in ("photometry", "surrogate"):
        runs: dict[int, list[Any]] = {2**i: [] for i in range(most_ranks.bit_length())}
        for _ in range(repeats):
            for ranks, results in runs.items():
                results.append(
                    json.loads(mpirun(ranks, sys.executable, __file__, "--time", workload, "--folder", folder))
                )
        medians = {ranks: statistics.median(run["seconds"] for run in results) for ranks, results in runs.items()}
        for ranks, seconds in medians.items():
            check = runs[ranks][0]["check"]
            print(f"{workload}, {ranks} ranks: {seconds:.2f} s, {medians[1] / seconds:.2f}x; result {check}")


def report_bytes(folder: Path) -> None:
    def exchanged(ranks: int, *arguments: object) -> int:
        return int(json.loads(mpirun(ranks, "tandem", *arguments, "--device", "cpu", "--json"))["exchanged_bytes"])

    search = ("neighbors", folder / "points.npy", folder / "queries.npy", "-k", K, "-o", folder / "found{rank}.npy")
    train = (
        "train",
        folder / "inputs.npy",
        "--labels",
        folder / "targets.npy",
        "--task",
        "regress",
        "--rows",
        ":20000",
    )
    for ranks in (2, 8, 64):
        building, both = (exchanged(ranks, *search, "--query-rows", f":{count}") for count in (0, 200_000))
        print(f"{ranks} ranks: {building / ROWS:.0f} bytes a row to build, {(both - building) / 200_000:.0f} a query")
        for solver, hidden in (("rprop", "64,64"), ("lm", "16,16")):
            options = ("--solver", solver, "--hidden", hidden, "-o", folder / "model.tandem")
            short, long = (exchanged(ranks, *train, *options, "--iterations", count) for count in (1, 5))
            print(f"{ranks} ranks, {solver} with {hidden}: {(long - short) / 4 / ranks:.0f} bytes a rank and iteration")


def report_memory(folder: Path) -> None:
    np.save(folder / "large.npy", large := points("photometry", 10 * ROWS, 0))
    jobs = {
        "nothing": ("neighbors", folder / "large.npy", "--rows", ":100", "-o", folder / "found.npy"),
        "search": (
            "neighbors",
            folder / "large.npy",
            folder / "queries.npy",
            "--query-rows",
            ":1000",
            "-o",
            folder / "found.npy",
        ),
        "train": (
            "train",
            folder / "large.npy",
            "--target",
            0,
            "--hidden",
            8,
            "--solver",
            "rprop",
            "--iterations",
            1,
            "-o",
            folder / "model.tandem",
        ),
    }
    for name, job in jobs.items():
        for ranks in (1, 8):
            (peaks := folder / "peaks").unlink(missing_ok=True)
            mpirun(ranks, "/usr/bin/time", "-a", "-o", peaks, "-f", "%M", "tandem", *job, "--device", "cpu", "--quiet")
            mebibytes = [int(line) // 1024 for line in peaks.read_text().split()]
            print(
                f"{name} on {large.nbytes >> 20} MiB, {ranks} ranks: peaks of {min(mebibytes)} to {max(mebibytes)} MiB"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["speed", "bytes", "memory"], help="speed, bytes or memory")
    parser.add_argument("--ranks", type=int, default=2, help="the most to time")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--time", help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.time:
        time_on_this_rank(arguments.time, arguments.folder)
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        inputs, targets, _ = dense_problem(*DENSE["surrogate"])
        np.save(folder / "inputs.npy", inputs)
        np.save(folder / "targets.npy", targets)
        np.save(folder / "points.npy", points("photometry", ROWS, 0))
        np.save(folder / "queries.npy", points("photometry", QUERIES, 1))
        if "speed" in arguments.parts:
            report_speed(folder, arguments.ranks, arguments.repeats)
        if "bytes" in arguments.parts:
            report_bytes(folder)
        if "memory" in arguments.parts:
            report_memory(folder)


if __name__ == "__main__":
    main()
