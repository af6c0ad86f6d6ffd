"""Times training that is hard for some other reason than its size, and prints a table.

usage: hard_training.py DEVICE [CASE...]
"""

import statistics
import sys
from collections.abc import Callable, Iterator

import numpy as np
from contenders import tandem_training
from hard_searches import Row, print_cases
from measure import steady, timed
from workloads import dense_problem

import tandem


def ensemble(device: str) -> Iterator[Row]:
    inputs, targets, _ = dense_problem(1000, (10, 6, 2))

    def seconds(members: int) -> float:
        model = tandem.MLPRegressor(
            6, "tanh", solver="rprop", ensemble=members, max_iter=1000, early_stopping=False, device=device
        )
        assert model.fit(inputs, targets).n_iter_ == 1000
        return statistics.median(model.fit(inputs, targets).summary_.seconds for _ in range(9))

    one, fifty = seconds(1), seconds(50)
    yield "1,000 RPROP iterations for 10-6-2 on 1,000 rows", one, ""
    yield "the same for 50 networks", fifty, f"{fifty / one:.2f}x"


def odd_widths(device: str) -> Iterator[Row]:
    rows = 10**5 if device == "cpu" else 10**6
    even, odd = (
        steady(tandem_training(*dense_problem(rows, widths), device)) for widths in ((16, 48, 32, 4), (13, 37, 21, 3))
    )
    yield f"100 RPROP iterations for 16-48-32-4 on {rows:,} rows", even, ""
    yield "the same for 13-37-21-3", odd, f"{odd / even:.2f}x"


def presets(device: str) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    images, labels = rng.random((1000, 32, 32, 3), np.float32) - np.float32(0.5), rng.integers(0, 10, 1000)
    for name in ("CNN_4layers", "CNN_7layers", "VGG11", "VGG13", "VGG16", "VGG19"):
        network = tandem.Network(name, images.shape[1:], device=device)
        objective = tandem.Objective(network, images, labels, l2=0.1)
        before = objective.value()
        after = tandem.minimize(objective, "newton", max_iterations=1).final_loss
        assert after < before
        network.initialize()
        seconds = timed(lambda objective=objective: tandem.minimize(objective, "newton", max_iterations=1))[0]  # type: ignore[misc]
        yield (
            f"a Newton iteration for {name} on 1,000 images",
            seconds,
            f"the loss falls from {before:.4g} to {after:.4g}",
        )


CASES: dict[str, Callable[[str], Iterator[Row]]] = {case.__name__: case for case in (ensemble, odd_widths, presets)}

if __name__ == "__main__":
    print_cases([CASES[name] for name in sys.argv[2:] or CASES], sys.argv[1])
