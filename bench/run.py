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
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from cnn_contenders import CONVOLVERS
from contenders import SEARCHES, TRAINERS, Contender
from lm_contenders import LM_STEPPERS
from measure import Measurement, measure_images, measure_search, measure_step, measure_training, true_distances
from workloads import DENSE, IMAGE_JOBS, NEIGHBORS, dense_problem, points

import tandem

PACKAGES = (
    "numpy",
    "scipy",
    "scikit-learn",
    "pykdtree",
    "faiss-cpu",
    "jax",
    "jztree",
    "torch",
    "cupy-cuda13x",
    "cupy-cuda12x",
)


def isolated(function: Callable[..., Measurement], *arguments: Any) -> Measurement:
    """In a fresh process with an empty kernel cache."""
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(TANDEM_CACHE_DIR=cache, CUDA_CACHE_PATH=cache, CUPY_CACHE_DIR=cache)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(function, *arguments).result()


def with_gpu_memory(work: Callable[[], Measurement]) -> tuple[Measurement, int]:
    """Also the most that the GPU's use rose meanwhile, sampled by its driver."""
    command = ["nvidia-smi", "--id=0", "--query-gpu=memory.used", "--format=csv,noheader,nounits", "--loop-ms=50"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as sampler:
        assert sampler.stdout is not None
        before = int(sampler.stdout.readline())
        try:
            result = work()
        finally:
            sampler.terminate()
        return result, (max(map(int, sampler.stdout.read().split()), default=before) - before) << 20


def duration(seconds: float) -> str:
    return (
        f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s" if seconds < 999 else f"{seconds:,.0f} s"
    )


def size(count: int) -> str:
    return f"{count / 2**20:,.0f} MiB"


def rows_of(name: str, options: argparse.Namespace, failures: list[str]) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        function: Callable[..., Measurement]
        arguments: tuple[Any, ...]
        contenders: tuple[Contender, ...]
        if name in NEIGHBORS:
            *counts, columns, k = NEIGHBORS[name]
            arrays = [points(name, max(100, int(count * options.scale)), seed) for seed, count in enumerate(counts)]
            files = [Path(folder) / "reference.npy", Path(folder) / "queries.npy"]
            for file, array in zip(files, arrays, strict=True):
                np.save(file, array)
            function, arguments = measure_search, (files, k, true_distances(arrays[0], arrays[1], k))
            contenders = tuple(
                contender for contender in SEARCHES if contender.fewest_columns <= columns <= contender.most_columns
            )
        elif name in IMAGE_JOBS:
            function, arguments, contenders = measure_images, (name, options.scale), CONVOLVERS
        else:
            problem = dense_problem(max(100, int(DENSE[name][0] * options.scale)), DENSE[name][1])
            function, arguments, contenders = measure_training, (problem,), TRAINERS
            if name == "lm":
                function, contenders = measure_step, LM_STEPPERS

        ours = None
        for contender in contenders:
            if (
                contender.on_gpu != options.gpu
                or not contender.is_installed()
                or not re.search(options.only, contender.name)
            ):
                continue

            def fastest(contender: Contender = contender) -> Measurement:
                runs = (isolated(function, contender, setting, *arguments) for setting in contender.settings)
                return min(runs, key=lambda run: run.seconds)

            try:
                found, gpu_bytes = with_gpu_memory(fastest) if options.gpu else (fastest(), 0)
            except Exception as error:
                failures += [f"{name}: {error}"] * (contender.package == "tandem")
                cause = re.split(r"\n| \(", str(error))[0][:80]
                yield f"| {name} | {contender.name} | failed | | | | {cause} |"
                continue
            failures += [f"{name}: {found.check}"] * (contender.package == "tandem" and not found.is_right)
            ours = ours or found
            if found.value and ours.value and not math.isclose(found.value, ours.value, rel_tol=0.02):
                failures.append(f"{name}: {ours.check}, where {contender.name} has {found.check}")
            label = f"{contender.name} ({found.note})" if found.note else contender.name
            peak = size(found.peak_bytes) + (f" + {size(gpu_bytes)}" if options.gpu else "")
            cells = (
                name,
                label,
                duration(found.seconds),
                f"{found.seconds / ours.seconds:,.2f}",
                duration(found.first_seconds),
                peak,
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


def main() -> None:
    workloads = [*NEIGHBORS, *DENSE, *IMAGE_JOBS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "workloads", nargs="*", metavar="WORKLOAD", help=f"any of {', '.join(workloads)}; all by default"
    )
    parser.add_argument("--gpu", action="store_true", help="time the first NVIDIA GPU instead of the CPU")
    parser.add_argument("--scale", type=float, default=1, help="the share of the rows to use, for quick work")
    parser.add_argument("--only", default="", metavar="REGEX", help="time only the contenders whose names match")
    parser.add_argument("--update", type=Path, metavar="PAGE", help="also replace these workloads' rows in this page")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(workloads):
        parser.error(f"unknown workload {unknown.pop()}; choose from {', '.join(workloads)}")

    if options.update and (options.only or options.scale != 1):
        parser.error("--update replaces a workload's rows whole, so it cannot go with --only or --scale")

    lines = list(heading(options))
    print("\n".join(lines), flush=True)
    failures: list[str] = []
    rows = []
    for name in options.workloads or workloads:
        for line in rows_of(name, options, failures):
            print(line, flush=True)
            rows.append(line)
    if failures:
        sys.exit("Tandem failed on " + "; ".join(failures))
    if options.update:
        mark = f"<!-- {'gpu' if options.gpu else 'cpu'} table -->\n"
        before, table, after = options.update.read_text().split(mark)
        old = table.splitlines()
        for name in workloads:
            fresh = [line for line in rows if line.startswith(f"| {name} |")]
            lines += fresh or [line for line in old if line.startswith(f"| {name} |")]
        options.update.write_text(before + mark + "\n".join(lines) + "\n" + mark + after)


if __name__ == "__main__":
    main()
