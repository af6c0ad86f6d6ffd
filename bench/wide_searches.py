"""Times searches among tens and hundreds of columns, and prints a table.

usage: wide_searches.py DEVICE [CASE...]

A time is the least of three, and covers the build and all queries. On a GPU the arrays are already there. The case
`fashion` reads Debian's package dataset-fashion-mnist, or the folder that FASHION_MNIST names.
"""

import gzip
import importlib.util
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from contenders import faiss_search, sklearn_search, torch_search
from hard_searches import Row, print_cases
from measure import timed
from run import duration
from workloads import Array, cells, sheet

import tandem

K = 15


def placed(device: str, table: Array) -> Any:
    return table if device == "cpu" else tandem.Matrix(table, device)


def search(device: str, rows: Any, count: int, k: int = K, algorithm: str = "auto") -> tuple[float, Any]:
    """The time to find the neighbours of the first `count` rows once, and those neighbours."""

    def work() -> Any:
        found = tandem.NearestNeighbors(k, device=device, algorithm=algorithm).fit(rows).kneighbors(rows[:count])[1]
        tandem.Device(device).synchronize()
        return found

    return timed(work)


def checked(device: str, reference: Array, count: int, k: int = K, algorithm: str = "auto") -> tuple[float, Any]:
    """As `search`, but the least of three times after a first call. Five of the answers are checked in float64."""
    rows = placed(device, reference)
    found = search(device, rows, count, k, algorithm)[1]
    seconds = min(search(device, rows, count, k, algorithm)[0] for _ in range(3))
    for query in range(0, count, count // 5):
        keys = np.square(reference - reference[query], dtype=np.float64).sum(1)
        np.testing.assert_allclose(keys[np.asarray(found[query : query + 1])[0]], np.sort(keys)[:k], rtol=1e-5)
    return seconds, found


def recall(found: Any, exact: Any) -> float:
    return float((np.asarray(found)[:, :, None] == np.asarray(exact)[:, None, :]).any(2).mean())


def beside_peers(label: str, device: str, reference: Array, count: int) -> Iterator[Row]:
    """A GPU's peer answers 20,000 of the queries at most. PyNNDescent always links every row."""
    ours, exact = checked(device, reference, count)
    yield label, ours, ""
    peers = {"scikit-learn": ("sklearn", sklearn_search), "FAISS flat": ("faiss", faiss_search)}
    for name, (package, prepare) in (peers if device == "cpu" else {"PyTorch": ("torch", torch_search)}).items():
        if importlib.util.find_spec(package):
            part = reference[: count if device == "cpu" else min(count, 20_000)]
            prepare(reference, None)(part[:100], K)
            building, query = timed(partial(prepare, reference, None))
            seconds, found = timed(partial(query, part, K))
            seconds = building + seconds * count / len(part)
            yield (
                f"the same by {name}",
                seconds,
                f"{seconds / ours:.1f}x; recall {recall(found, exact[: len(part)]):.5f}",
            )
    if device == "cpu" and count == len(reference) and importlib.util.find_spec("pynndescent"):
        from pynndescent import NNDescent

        NNDescent(reference[:5000], n_neighbors=K)  # The first call compiles.
        seconds, found = timed(lambda: NNDescent(reference, n_neighbors=K).neighbor_graph[0])
        yield "the same by PyNNDescent", seconds, f"{seconds / ours:.1f}x; recall {recall(found, exact):.5f}"


def single_cells(device: str) -> Iterator[Row]:
    if device == "cpu":
        yield from beside_peers("cells, 200,000 x 50, 20,000 queries", device, cells(200_000, 50), 20_000)
        yield from beside_peers("cells, 200,000 x 50", device, cells(200_000, 50), 200_000)
        return
    for columns in (24, 50, 128):
        yield from beside_peers(f"cells, 1M x {columns}", device, cells(10**6, columns), 10**6)
    for columns in (50, 128):
        noise = np.random.default_rng(0).standard_normal((10**6, columns), np.float32)
        yield f"normal noise, 1M x {columns}, where no tile is skipped", checked(device, noise, 10**6)[0], ""
    yield "cells, 1M x 50, in float64", checked(device, cells(10**6, 50).astype(np.float64), 10**6)[0], ""
    cube = np.random.default_rng(0).random((10**6, 3), np.float32)
    for k in (100, 1000):
        yield f"1M x 3, k {k:,}", checked(device, cube, 10**6, k)[0], ""


def fashion(device: str) -> Iterator[Row]:
    folder = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
    files = [gzip.decompress((folder / f"{part}-images-idx3-ubyte.gz").read_bytes()) for part in ("train", "t10k")]
    pixels = np.frombuffer(b"".join(file[16:] for file in files), np.uint8).reshape(-1, 784).astype(np.float32)
    pixels -= pixels.mean(0)
    axes = np.linalg.eigh((pixels.T @ pixels).astype(np.float64))[1][:, ::-1][:, :50]
    components = (pixels @ axes).astype(np.float32)
    yield from beside_peers("Fashion-MNIST, 70,000 x 50 principal components", device, components, len(components))


def hard(device: str) -> Iterator[Row]:
    """Cells of 50 columns, spoiled in ways that are hard for products of low precision."""
    size, count = (200_000, 20_000) if device == "cpu" else (10**6, 10**6)
    rows, rng = cells(size, 50), np.random.default_rng(1)

    def with_cells(where: Any, values: Any) -> Array:
        changed = rows.copy()
        changed[where] = values
        return changed

    def jitter() -> Array:
        return rng.standard_normal(rows.shape, np.float32) * np.float32(1e-5)

    kinds: dict[str, Callable[[], Array]] = {
        "10,000 from the origin": lambda: rows + np.float32(1e4),
        "near ties: whole numbers, each moved by 1e-5": lambda: np.round(rows) + jitter(),
        "each row ten times": lambda: np.tile(rows[: size // 10], (10, 1)),
        "half the rows identical": lambda: with_cells(np.s_[::2], rows[0]),
        "all rows identical": lambda: np.ones_like(rows),
        "one column a million times the rest": lambda: with_cells(np.s_[:, 0], rows[:, 0] * 1e6),
        "one column of 0, 1e6 and 2e6": lambda: with_cells(np.s_[:, 7], rng.integers(0, 3, size) * 1e6),
        "one cell of -9999": lambda: with_cells((5, 7), -9999),
        "a -9999 in one row of 100": lambda: with_cells(
            (np.arange(0, size, 100), rng.integers(0, 50, size // 100)), -9999
        ),
    }
    ordinary = checked(device, rows, count, algorithm="brute")[0]
    yield "cells of 50 columns by `brute`", ordinary, ""
    for name, make in kinds.items():
        seconds = checked(device, make(), count, algorithm="brute")[0]
        yield f"the same, {name}", seconds, f"{seconds / ordinary:.2f}x"


def beside_the_faster(device: str, table: Array, count: int) -> tuple[float, float]:
    """The times of `auto` and of the faster algorithm. They take turns, so that a busy moment slows them alike."""
    rows = placed(device, table)
    times: dict[str, list[float]] = {name: [] for name in ("auto", "kd_tree", "brute")}
    trials = {name: min(search(device, rows, count // 10, K, name)[0] for _ in range(2)) for name in times}
    for _ in range(4):
        for name, seconds in times.items():
            # An algorithm that is far behind on a tenth of the queries cannot be the faster.
            if name == "auto" or trials[name] < 3 * trials["auto"]:
                seconds.append(search(device, rows, count, K, name)[0])
    return min(times["auto"]), min(times["kd_tree"] + times["brute"])


def repeated_cells(rows: int, columns: int) -> Array:
    return np.repeat(cells(rows // 10, columns), 10, 0)


def automatic(device: str) -> Iterator[Row]:
    size, count = (100_000, 20_000) if device == "cpu" else (500_000, 500_000)
    for columns in (2, 5, 10, 12, 16, 24, 50, 128, 1000):
        rows, queries = (size, count) if columns < 1000 else (size // 5, size // 20)
        tables = {f"{d} dimensions": partial(sheet, rows, columns, d) for d in (2, 4, 6, 8, 12) if d < columns}
        tables["uniform"] = partial(np.random.default_rng(0).random, (rows, columns), np.float32)
        tables["cells"] = partial(cells, rows, columns)
        tables["cells, each ten times"] = partial(repeated_cells, rows, columns)
        times = {name: beside_the_faster(device, make(), queries) for name, make in tables.items()}
        worst, (ours, best) = max(times.items(), key=lambda item: item[1][0] / item[1][1])
        yield f"`auto` on {columns} columns, at worst: {worst}", ours, f"{ours / best:.2f}x of {duration(best)}"


CASES = {case.__name__: case for case in (single_cells, fashion, hard, automatic)}

if __name__ == "__main__":
    print_cases([CASES[name] for name in sys.argv[2:] or ("single_cells", "fashion", "hard")], sys.argv[1])
