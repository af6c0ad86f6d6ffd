"""Times Tandem beside every installed peer, checks the results, and prints a table for docs/performance.md."""

import argparse
import importlib.metadata
import math
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from cnn_contenders import CONVOLVERS
from contenders import SEARCHES, TRAINERS, Contender
from lm_contenders import LM_STEPPERS
from measure import (
    TURN,
    Measurement,
    Result,
    measure_images,
    measure_search,
    measure_step,
    measure_training,
    true_distances,
)
from workloads import DENSE, IMAGE_JOBS, NEIGHBORS, dense_problem, points

import tandem

WORKLOADS = [*NEIGHBORS, *DENSE, *IMAGE_JOBS]
PACKAGES = (
    "numpy",
    "scipy",
    "scikit-learn",
    "pykdtree",
    "quitefastmst",
    "dbscan",
    "fast_hdbscan",
    "faiss-cpu",
    "jax",
    "jztree",
    "torch",
    "cupy-cuda13x",
    "cupy-cuda12x",
)


@dataclass
class Workload:
    name: str
    measure: Callable[..., Measurement]
    arguments: tuple[Any, ...]
    contenders: Sequence[Contender]


def prepare(name: str, scale: float, folder: Path) -> Workload:
    if name in NEIGHBORS:
        *counts, columns, k = NEIGHBORS[name]
        arrays = [points(name, max(100, int(count * scale)), seed) for seed, count in enumerate(counts)]
        files = [folder / f"{name}-reference.npy", folder / f"{name}-queries.npy"]
        for file, array in zip(files, arrays, strict=True):
            np.save(file, array)
        able = [contender for contender in SEARCHES if contender.fewest_columns <= columns <= contender.most_columns]
        return Workload(name, measure_search, (files, k, true_distances(arrays[0], arrays[1], k)), able)
    if name in IMAGE_JOBS:
        return Workload(name, measure_images, (name, scale), CONVOLVERS)
    problem = dense_problem(max(100, int(DENSE[name][0] * scale)), DENSE[name][1])
    if name == "lm":
        return Workload(name, measure_step, (problem,), LM_STEPPERS)
    return Workload(name, measure_training, (problem,), TRAINERS)


def measure_here(workload: Workload, contender: Contender, setting: Any, folder: Path) -> Measurement:
    TURN.share(folder / "turn")
    cache = tempfile.mkdtemp(dir=folder)
    os.environ.update(TANDEM_CACHE_DIR=cache, CUDA_CACHE_PATH=cache, CUPY_CACHE_DIR=cache)
    return workload.measure(contender, setting, *workload.arguments)


def isolated(function: Callable[..., Result], *arguments: Any) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def fastest(workload: Workload, contender: Contender, folder: Path) -> Measurement:
    """Each setting runs in a fresh process with an empty kernel cache."""
    runs = (isolated(measure_here, workload, contender, setting, folder) for setting in contender.settings)
    return min(runs, key=lambda run: run.seconds)


@contextmanager
def sampling_gpu_memory(log: Path) -> Iterator[None]:
    query = ["--query-compute-apps=pid,used_memory", "--format=csv,noheader,nounits", "--loop-ms=200"]
    with log.open("w") as out, subprocess.Popen(["nvidia-smi", "--id=0", *query], stdout=out) as sampler:
        try:
            yield
        finally:
            sampler.terminate()


def peak_gpu_bytes(log: Path, process: int) -> int:
    return max(map(int, re.findall(rf"^{process}, (\d+)$", log.read_text(), re.MULTILINE)), default=0) << 20


def duration(seconds: float) -> str:
    return (
        f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s" if seconds < 999 else f"{seconds:,.0f} s"
    )


def size(count: int) -> str:
    return f"{count / 2**20:,.0f} MiB"


def rows_of(names: list[str], options: argparse.Namespace, failures: list[str]) -> Iterator[str]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        gpu_log = folder / "gpu_memory"
        if options.gpu:
            stack.enter_context(sampling_gpu_memory(gpu_log))
        pool = ThreadPoolExecutor(100 if options.overlap else 1)
        stack.callback(pool.shutdown, cancel_futures=True)
        workloads = list(pool.map(lambda name: prepare(name, options.scale, folder), names))
        runs = [
            (workload.name, contender, pool.submit(fastest, workload, contender, folder))
            for workload in workloads
            for contender in workload.contenders
            if contender.on_gpu == options.gpu and contender.is_installed() and re.search(options.only, contender.name)
        ]

        firsts: dict[str, Measurement] = {}
        for name, contender, run in runs:
            try:
                found = run.result()
            except Exception as error:
                failures += [f"{name}: {error}"] * (contender.package == "tandem")
                cause = re.split(r"\n| \(", str(error))[0][:80]
                yield f"| {name} | {contender.name} | failed | | | | {cause} |"
                continue
            failures += [f"{name}: {found.check}"] * (contender.package == "tandem" and not found.is_right)
            ours = firsts.setdefault(name, found)
            if found.value and ours.value and not math.isclose(found.value, ours.value, rel_tol=0.02):
                failures.append(f"{name}: {ours.check}, where {contender.name} has {found.check}")
            on_gpu = f" + {size(peak_gpu_bytes(gpu_log, found.process))}" if options.gpu else ""
            cells = (
                name,
                f"{contender.name} ({found.note})" if found.note else contender.name,
                duration(found.seconds),
                f"{found.seconds / ours.seconds:,.2f}",
                duration(found.first_seconds),
                size(found.peak_bytes) + on_gpu,
                found.check,
            )
            yield f"| {' | '.join(cells)} |"


def heading(options: argparse.Namespace) -> Iterator[str]:
    cpu = tandem.Device("cpu")
    machine = f"{cpu.compute_units} cores of {cpu.name}"
    installed = {package.name: package.version for package in importlib.metadata.distributions()}
    versions = [
        f"Tandem {tandem.__version__}",
        *(f"{name} {installed[name]}" for name in PACKAGES if name in installed),
    ]
    yield f"{tandem.Device('cuda').name}, with {machine}." if options.gpu else f"{machine}."
    yield ", ".join(versions) + "." + f" Workloads scaled by {options.scale}." * (options.scale != 1)
    yield ""
    yield f"| Workload | Contender | Time | Ratio | First call | Peak memory{', host + GPU' * options.gpu} | Check |"
    yield "|---|---|--:|--:|--:|--:|---|"


def print_table(chosen: list[str], options: argparse.Namespace) -> None:
    lines = list(heading(options))
    print("\n".join(lines), flush=True)
    failures: list[str] = []
    rows = []
    for names in [chosen] if options.overlap else [[name] for name in chosen]:
        for line in rows_of(names, options, failures):
            print(line, flush=True)
            rows.append(line)
    if failures:
        sys.exit("Tandem failed on " + "; ".join(failures))
    if options.update:
        mark = f"<!-- {'gpu' if options.gpu else 'cpu'} table -->\n"
        before, table, after = options.update.read_text().split(mark)
        old = table.splitlines()
        for name in WORKLOADS:
            fresh = [line for line in rows if line.startswith(f"| {name} |")]
            lines += fresh or [line for line in old if line.startswith(f"| {name} |")]
        options.update.write_text(before + mark + "\n".join(lines) + "\n" + mark + after)


def main() -> None:
    workloads = [*WORKLOADS, "clustering"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "workloads", nargs="*", metavar="WORKLOAD", help=f"any of {', '.join(workloads)}; all by default"
    )
    parser.add_argument("--gpu", action="store_true", help="time the first NVIDIA GPU instead of the CPU")
    parser.add_argument("--scale", type=float, default=1, help="the share of the rows to use, for quick work")
    parser.add_argument("--only", default="", metavar="REGEX", help="time only the contenders whose names match")
    parser.add_argument("--overlap", action="store_true", help="make all first calls at once, then time each alone")
    parser.add_argument("--update", type=Path, metavar="PAGE", help="also replace these workloads' rows in this page")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(workloads):
        parser.error(f"unknown workload {unknown.pop()}; choose from {', '.join(workloads)}")
    is_for_table = options.only or options.overlap or options.update
    if is_for_table and "clustering" in options.workloads:
        parser.error("clustering has a table of its own, and takes only --gpu and --scale")

    chosen = options.workloads or (WORKLOADS if is_for_table else workloads)
    if of_table := [name for name in chosen if name in WORKLOADS]:
        print_table(of_table, options)
    if "clustering" in chosen:
        print(flush=True)
        script, device = Path(__file__).with_name("clustering.py"), "cuda" if options.gpu else "cpu"
        subprocess.run([sys.executable, "-B", script, device, f"--scale={options.scale}"], check=True)


if __name__ == "__main__":
    main()
