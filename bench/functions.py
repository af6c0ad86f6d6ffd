"""Standard test functions for surrogates, on their usual ranges, and designs on which to sample them.

The first four are in Surjanovic and Bingham's Virtual Library of Simulation Experiments. All take complex numbers,
which gives their derivatives to every digit.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.stats import qmc

Array = NDArray[np.float64]
Function = Callable[..., Array]
Ranges = list[tuple[float, float]]


def borehole(*x: Array) -> Array:
    well, radius, upper, upper_head, lower, lower_head, length, conductivity = x
    log = np.log(radius / well)
    resistance = log * (1 + 2 * length * upper / (log * well**2 * conductivity) + upper / lower)
    return np.asarray(2 * np.pi * upper * (upper_head - lower_head) / resistance)


def circuit(*x: Array) -> Array:
    base1, base2, feedback, collector1, collector2, gain = x
    load = gain * (collector2 + 9)
    bias = 12 * base2 / (base1 + base2) + 0.74
    return np.asarray((bias * load + 11.35 * feedback + 0.74 * feedback * load / collector1) / (load + feedback))


def piston(*x: Array) -> Array:
    mass, area, start, spring, pressure, ambient, gas = x
    force, energy = pressure * area + 19.62 * mass - spring * start / area, pressure * start * ambient / gas
    volume = area / (2 * spring) * (np.sqrt(force**2 + 4 * spring * energy) - force)
    return np.asarray(2 * np.pi * np.sqrt(mass / (spring + area**2 * energy / volume**2)))


def ishigami(a: Array, b: Array, c: Array) -> Array:
    return np.asarray(np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2)


def arrhenius(temperature: Array, energy: Array, factor: Array) -> Array:
    """It spans six decades."""
    return np.asarray(factor * np.exp(10 - energy / temperature))


def spectrum(height: Array, centre: Array, width: Array, level: Array, slope: Array) -> Array:
    """A line on a continuum, as 100 outputs."""
    at = np.linspace(0, 1, 100)[:, None]
    return np.asarray(height * np.exp(-0.5 * ((at - centre) / width) ** 2) + level * (1 + at) ** -slope).T


def waves(time: Array) -> Array:
    return np.asarray(np.sin(40 * np.pi * time) * (1 + time))


RANGES: dict[Function, Ranges] = {
    borehole: [
        *[(0.05, 0.15), (100, 5e4), (63070, 115600), (990, 1110)],
        *[(63.1, 116), (700, 820), (1120, 1680), (9855, 12045)],
    ],
    circuit: [(50, 150), (25, 70), (0.5, 3), (1.2, 2.5), (0.25, 1.2), (50, 300)],
    piston: [(30, 60), (0.005, 0.02), (0.002, 0.01), (1e3, 5e3), (9e4, 11e4), (290, 296), (340, 360)],
    ishigami: [(-np.pi, np.pi)] * 3,
    arrhenius: [(300, 900), (4000, 5200), (1, 3)],
    spectrum: [(0.5, 2), (0.3, 0.7), (0.04, 0.12), (0.5, 1.5), (1, 3)],
    waves: [(0, 1)],
}


def sample(function: Function, ranges: Ranges, rows: int, seed: int) -> tuple[Array, Array]:
    """A Latin hypercube, and the function's values on it."""
    x = qmc.scale(qmc.LatinHypercube(len(ranges), seed=seed).random(rows), *np.transpose(ranges))
    return x, function(*x.T)


def gradients_of(function: Function, x: Array) -> Array:
    """By the complex step (Squire and Trapp 1998), as (rows, outputs, features)."""
    steps = 1e-30j * np.eye(x.shape[1])
    return np.stack([function(*(x + step).T).imag.reshape(len(x), -1) * 1e30 for step in steps], axis=-1)
