"""The benchmark workloads, defined once so that every contender gets the same arrays."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]

# name: (reference rows, query rows, columns, k)
NEIGHBORS = {
    "photometry": (2_000_000, 10_000_000, 10, 10),
    "uniform10": (2_000_000, 1_000_000, 10, 10),
    "cloud3": (10_000_000, 10_000_000, 3, 16),
    "wide": (60_000, 10_000, 784, 10),
}

# name: (rows, layer widths)
DENSE = {
    "encog": (100_000, (10, 6, 2)),
    "surrogate": (1_000_000, (16, 64, 64, 1)),
}


def points(name: str, rows: int, seed: int) -> Array:
    """Reference points use seed 0 and queries seed 1."""
    rng = np.random.default_rng(seed)
    columns = NEIGHBORS[name][2]
    if name == "photometry":  # a stand-in for survey magnitudes: one brightness, three colours, noise
        mixing = np.random.default_rng(7).normal(0, 0.3, (3, columns)).astype(np.float32)
        brightness = 23 - rng.gamma(2.0, 1.0, (rows, 1)).astype(np.float32)
        colours = rng.standard_normal((rows, 3), np.float32)
        magnitudes: Array = brightness + colours @ mixing + 0.05 * rng.standard_normal((rows, columns), np.float32)
        return magnitudes
    if name == "cloud3":  # a noisy surface, as a scanner sees one
        ground = rng.random((rows, 2), np.float32) * 100
        height = np.sin(ground[:, :1] / 5) * np.cos(ground[:, 1:] / 7) * 4
        return np.hstack([ground, height + 0.02 * rng.standard_normal((rows, 1), np.float32)])
    return rng.random((rows, columns), np.float32)


def dense_problem(rows: int, widths: tuple[int, ...]) -> tuple[Array, Array, list[Array]]:
    """Inputs, targets and start weights (matrix [in][out], bias, matrix, bias, ...); every layer is tanh."""
    rng = np.random.default_rng(0)
    inputs = rng.uniform(-1, 1, (rows, widths[0])).astype(np.float32)
    targets = np.sin(inputs @ rng.normal(0, 0.5, (widths[0], widths[-1]))).astype(np.float32)
    weights = []
    for fan_in, fan_out in pairwise(widths):
        weights += [rng.normal(0, fan_in**-0.5, (fan_in, fan_out)).astype(np.float32), np.zeros(fan_out, np.float32)]
    return inputs, targets, weights
