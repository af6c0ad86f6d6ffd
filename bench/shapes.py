"""Times shapes that no workload has, to find cliffs. usage: shapes.py DEVICE [searches|dense|images ...]"""

import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.spatial import cKDTree
from sklearn.neighbors import NearestNeighbors

import tandem

rng = np.random.default_rng(0)


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def searches(device: str) -> None:
    """200,000 rows near a surface of up to five dimensions. The peers answer a tenth of the 20,000 queries."""
    ks = (1, 10, 16, 17, 32, 33, 64, 65, 200)
    print(
        "Microseconds a query, and how many times as fast as the faster of SciPy's tree and scikit-learn's brute force"
    )
    print("| Columns | " + " | ".join(f"k = {k}" for k in ks) + " |\n|--:" + "|--:" * len(ks) + "|")
    for cols in (2, 7, 20, 50):
        latent = rng.normal(size=(220_000, min(cols, 5)))
        rows = (latent @ rng.normal(size=(latent.shape[1], cols)) + rng.normal(0, 0.05, (220_000, cols))).astype("f")
        points, queries = rows[20_000:], rows[:20_000]
        ours = tandem.NearestNeighbors(device=device).fit(points)
        tree, brute = cKDTree(points), NearestNeighbors(algorithm="brute").fit(points)
        by_brute_force = seconds(partial(brute.kneighbors, queries[:2000], 1), 1)
        cells = []
        for k in ks:
            own = seconds(partial(ours.kneighbors, queries, k)) / len(queries)
            peer = min(seconds(partial(tree.query, queries[:2000], k, workers=-1), 1), by_brute_force) / 2000
            cells.append(f"{own * 1e6:.3g} ({peer / own:.1f}x)")
        print(f"| {cols} | " + " | ".join(cells) + " |", flush=True)


def report_rate(text: str, shape: tuple[int, ...], rows: int, multiply_adds: list[int], device: str) -> None:
    network = tandem.Network(text, input_shape=shape, dtype="float32", device=device)
    inputs = rng.random((rows, *shape), np.float32)
    objective = tandem.Objective(network, inputs, network(inputs) * 0)
    operations = 2 * rows * (2 * multiply_adds[0] + 3 * sum(multiply_adds[1:]))
    print(
        f"| {'x'.join(map(str, shape))} | `{text}` | {operations / seconds(objective.gradient, 4) / 1e9:.0f} |",
        flush=True,
    )


def dense(device: str) -> None:
    print("| Inputs | Network | A gradient's GFLOP/s |\n|--:|---|--:|")
    for widths in [
        (16, 48, 32, 4),
        (13, 37, 21, 3),
        (16, 64, 64, 1),
        (17, 65, 65, 1),
        (50, 127, 127, 7),
        (50, 128, 128, 7),
        (50, 129, 129, 7),
        (3, 500, 1),
        (784, 10),
        (100, 513, 513, 10),
    ]:
        sizes = [a * b for a, b in pairwise(widths)]
        text = " tanh ".join(f"dense({units})" for units in widths[1:])
        report_rate(text, widths[:1], min(200_000, 2_000_000_000 // sum(sizes)), sizes, device)


def images(device: str) -> None:
    print("| Image | Network | A gradient's GFLOP/s |\n|--:|---|--:|")
    for side, channels, first, second in [
        (28, 1, 32, 64),
        (29, 1, 32, 64),
        (31, 3, 32, 64),
        (32, 3, 32, 64),
        (32, 3, 20, 50),
        (32, 3, 33, 65),
        (32, 3, 6, 16),
        (75, 5, 32, 64),
    ]:
        text = "".join(f"conv({count},kernel=3,pad=same) relu maxpool(2) " for count in (first, second)) + "dense(10)"
        sizes = [side**2 * 9 * channels * first, (side // 2) ** 2 * 9 * first * second, (side // 4) ** 2 * second * 10]
        report_rate(text, (side, side, channels), 4_000_000_000 // sum(sizes), sizes, device)


if __name__ == "__main__":
    for part in (searches, dense, images):
        if part.__name__ in sys.argv[2:] or len(sys.argv) == 2:
            part(sys.argv[1])
