"""Saves workloads as .npy files, and prints the arguments that time each with tandem_bench.

usage: save_arrays.py FOLDER WORKLOAD...
"""

import shlex
import sys
from pathlib import Path

import numpy as np
from workloads import DENSE, NEIGHBORS, Array, dense_problem, points


def save(folder: Path, name: str) -> list[str]:
    def saved(part: str, array: Array) -> str:
        path = folder / f"{name}_{part}.npy"
        np.save(path, array)
        return str(path)

    if name in NEIGHBORS:
        rows, queries, _, k = NEIGHBORS[name]
        return ["search", saved("reference", points(name, rows, 0)), saved("queries", points(name, queries, 1)), str(k)]
    rows, widths = DENSE[name]
    inputs, targets, weights = dense_problem(rows, widths)
    flat = np.concatenate([part.T.ravel() for part in weights])
    network = " ".join(f"dense({units}) tanh" for units in widths[1:])
    return ["rprop", saved("inputs", inputs), saved("targets", targets), saved("weights", flat), network]


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[2:]:
        print(shlex.join(save(folder, name)))
