"""The benchmark workloads, defined once so that every contender gets the same arrays."""

from dataclasses import dataclass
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
    "lm": (100_000, (10, 32, 32, 1)),
}

# name: (preset, images, side, channels, each convolution's (filters, size, whether a 2 x 2 maxpool follows))
IMAGES = {
    "cnn": ("CNN_4layers", 60_000, 28, 1, ((32, 5, True), (64, 3, True), (64, 3, True))),
    "cnn7": (
        "CNN_7layers",
        6_000,
        32,
        3,
        ((32, 5, False), (32, 3, True), (64, 3, False), (64, 3, True), (64, 3, False), (128, 3, True)),
    ),
}
IMAGE_JOBS = [f"{name}-{job}" for name in IMAGES for job in ("product", "gradient", "epoch")]
CURVATURE_SHARE = 20  # A Gauss-Newton product takes one image in this many.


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


def cells(rows: int, columns: int) -> Array:
    """Like the principal components of single cells: 40 clusters, with a falling spectrum."""
    rng = np.random.default_rng(0)
    order = np.arange(1, columns + 1)
    centres = rng.normal(size=(40, columns)) * 6 / order**0.7
    return (centres[rng.integers(0, 40, rows)] + rng.normal(size=(rows, columns)) * 2 / order**0.4).astype(np.float32)


def halos(rows: int) -> Array:
    """Like a cosmological simulation in the periodic unit box: 60% of the rows in halos with steep centres."""
    rng = np.random.default_rng(0)
    sizes = np.minimum(20 * rng.random(rows // 20) ** (-1 / 0.9), rows / 100).astype(np.int64)
    sizes = sizes[: np.searchsorted(np.cumsum(sizes), 0.6 * rows)]
    owner = np.repeat(np.arange(len(sizes)), sizes)
    edge = (3 * sizes / (4 * np.pi * 200 * rows)) ** (1 / 3)  # Each is 200 times the mean density.
    direction = rng.normal(size=(len(owner), 3))
    direction /= np.linalg.norm(direction, axis=1, keepdims=True)
    inside = rng.random((len(sizes), 3))[owner] + direction * (edge[owner] * rng.random(len(owner)) ** 0.8)[:, None]
    table = rng.permutation(np.vstack([inside, rng.random((rows - len(owner), 3))]))
    return np.asarray(np.mod(np.mod(table, 1).astype(np.float32), np.float32(1)))


def linking_length(rows: int) -> float:
    return float(0.2 * rows ** (-1 / 3))


def trips(rows: int) -> Array:
    """Like pick-ups in a city, in km: hot spots so dense that a radius of 0.1 holds thousands of rows in a million."""
    rng = np.random.default_rng(0)
    weights = rng.pareto(1.0, 300) + 1
    owner = rng.choice(300, rows, p=weights / weights.sum())
    table = rng.normal(0, 8, (300, 2))[owner] + rng.normal(size=(rows, 2)) * rng.lognormal(-1.5, 0.7, (300, 1))[owner]
    table[: rows // 20] = rng.normal(0, 10, (rows // 20, 2))
    return rng.permutation(table).astype(np.float32)


def topics(rows: int) -> Array:
    """Like documents reduced to five columns: 200 stretched clusters of very unequal size, and 10% noise."""
    rng = np.random.default_rng(0)
    weights = rng.lognormal(0, 1.2, 200)
    owner = rng.choice(200, rows, p=weights / weights.sum())
    centres = rng.uniform(0, 10, (200, 5))
    table = centres[owner] + rng.normal(size=(rows, 5)) * rng.lognormal(-1.8, 0.6, (200, 5))[owner]
    table[: rows // 10] = rng.uniform(0, 10, (rows // 10, 5))
    return rng.permutation(table).astype(np.float32)


def sheet(rows: int, columns: int, dimensions: int) -> Array:
    """Rows that fill a gently curved space of fewer dimensions."""
    rng = np.random.default_rng(0)
    mixing = rng.standard_normal((dimensions, columns), np.float32) / np.float32(dimensions**0.5)
    curved: Array = np.sin(rng.random((rows, dimensions), np.float32) @ mixing * 2)
    return curved


def dense_problem(rows: int, widths: tuple[int, ...]) -> tuple[Array, Array, list[Array]]:
    """Inputs, targets and start weights (matrix [in][out], bias, matrix, bias, ...); every layer is tanh."""
    rng = np.random.default_rng(0)
    inputs = rng.uniform(-1, 1, (rows, widths[0])).astype(np.float32)
    targets = np.sin(inputs @ rng.normal(0, 0.5, (widths[0], widths[-1]))).astype(np.float32)
    weights = []
    for fan_in, fan_out in pairwise(widths):
        weights += [rng.normal(0, fan_in**-0.5, (fan_in, fan_out)).astype(np.float32), np.zeros(fan_out, np.float32)]
    return inputs, targets, weights


@dataclass
class ImageProblem:
    preset: str
    images: Array
    targets: Array
    weights: list[Array]  # Filters [out][y][x][in], bias, ..., matrix [out][in], bias.
    pools: list[bool]


def image_problem(name: str, scale: float) -> ImageProblem:
    preset, count, side, channels, convolutions = IMAGES[name]
    rng = np.random.default_rng(0)
    images = rng.random((max(200, int(count * scale) // 10 * 10), side, side, channels), np.float32) - np.float32(0.5)
    shapes: list[tuple[int, ...]] = []
    for filters, size, pools in convolutions:
        shapes.append((filters, size, size, channels))
        channels, side = filters, side // (2 if pools else 1)
    weights = []
    for shape in (*shapes, (10, side * side * channels)):
        weights += [rng.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape).astype(np.float32), np.zeros(shape[0], "f")]
    targets = np.eye(10, dtype=np.float32)[rng.integers(0, 10, len(images))]
    return ImageProblem(preset, images, targets, weights, [pools for _, _, pools in convolutions])
