"""The sets of images and signals on which the default training is scored."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import tandem

Array = NDArray[Any]


class Problem(NamedTuple):
    x: Array
    y: Array
    test_x: Array
    test_y: Array

    def first(self, rows: int) -> "Problem":
        return self._replace(x=self.x[:rows], y=self.y[:rows])


def fashion_mnist(folder: Path) -> Problem:
    def read(part: str) -> tuple[Array, Array]:
        images = tandem.read_array(folder / f"{part}-images-idx3-ubyte.gz").astype(np.uint8)
        labels = tandem.read_array(folder / f"{part}-labels-idx1-ubyte.gz").astype(np.int64)
        return images.reshape(-1, 28, 28), labels.ravel()

    return Problem(*read("train"), *read("t10k"))


def demo_digits(folder: Path) -> Problem:
    """The 2,000 and 1,000 digits that come with simpleNN."""

    def read(name: str) -> tuple[Array, Array]:
        images, labels = (tandem.read_array(folder / name, variable) for variable in "Zy")
        return images.astype(np.uint8).reshape(-1, 28, 28), labels.astype(np.int64).ravel()

    return Problem(*read("mnist-demo.mat"), *read("mnist-demo.t.mat"))


def _split(x: Array, y: Array) -> Problem:
    return Problem(x[:800], y[:800], x[800:], y[800:])


def peaks(count: int = 2800) -> Problem:
    """Is the peak in a noisy spectrum of 200 values narrow or wide? It lies anywhere, and its height varies."""
    rng = np.random.default_rng(0)
    is_wide = np.arange(count) % 2
    centres, heights = rng.uniform(20, 180, count), rng.uniform(0.7, 1.3, count)
    gaps = np.subtract.outer(np.arange(200), centres) / np.where(is_wide, 6, 3)
    return _split(rng.normal((heights * np.exp(-np.square(gaps))).T, 0.1), is_wide)


def letters(count: int = 2800) -> Problem:
    """Is the faint letter in 24 x 24 pixels of noise an L, or its mirror image?"""
    rng = np.random.default_rng(0)
    is_mirrored = np.arange(count) % 2
    letter = np.zeros((7, 7))
    letter[:, 0] += 90
    letter[-1] += 90
    images = rng.normal(100, 30, (count, 24, 24))
    for image, mirrors in zip(images, is_mirrored, strict=True):
        top, left = rng.integers(17, size=2)
        image[top : top + 7, left : left + 7] += np.fliplr(letter) if mirrors else letter
    return _split(np.clip(images, 0, 255).astype(np.uint8), is_mirrored)
