"""Prints the time to reach given errors on a smooth function, for Tandem's solvers and PyTorch's."""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from workloads import Array, dense_problem

import tandem

GOALS = (3e-2, 1e-2, 3e-3, 1e-3, 3e-4)  # Root mean squared errors, as shares of the targets' deviation.
WIDTHS = (3, 20, 20, 1)
Curve = list[tuple[float, float]]  # Seconds, and the mean squared error then.


def problem() -> tuple[Array, Array, list[Array]]:
    x, _, weights = dense_problem(4000, WIDTHS)
    y = np.sin(3 * x[:, :1]) * np.cos(2 * x[:, 1:2]) + np.exp(-4 * (x[:, 2:] - x[:, :1]) ** 2)
    return x, (y - y.mean()) / y.std(), weights


def tandem_curve(solver: str, dtype: str, seconds: float) -> Curve:
    x, y, weights = problem()
    text = " tanh ".join(f"dense({units})" for units in WIDTHS[1:])
    network = tandem.Network(text, WIDTHS[0], dtype=dtype, device="cpu")
    network.parameters = np.concatenate([part.T.ravel() for part in weights])
    objective = tandem.Objective(network, x, y)
    summary = tandem.minimize(
        objective, solver, max_iterations=10**6, max_seconds=seconds, target_loss=GOALS[-1] ** 2 / 2
    )
    return [*((state["seconds"], state["loss"]) for state in summary.history), (summary.seconds, summary.final_loss)]


def torch_curve(steps: Callable[[Any, Callable[[Any], Any]], Iterator[None]], seconds: float) -> Curve:
    x, y, start = problem()
    inputs, targets = torch.from_numpy(x), torch.from_numpy(y)
    weights = [torch.from_numpy(part).requires_grad_() for part in start]

    def error(rows: Any) -> Any:
        values = inputs[rows]
        for matrix, bias in zip(weights[:-2:2], weights[1:-2:2], strict=True):
            values = torch.addmm(bias, values, matrix).tanh()
        return (torch.addmm(weights[-1], values, weights[-2]) - targets[rows]).square().mean()

    curve: Curve = []
    run = steps(weights, error)
    next(run)  # The first step imports a good deal, and is not timed.
    spent = 0.0
    while spent < seconds:
        began = time.perf_counter()
        next(run)
        spent += time.perf_counter() - began
        curve.append((spent, error(slice(None)).item()))
    return curve


def adam_epochs(rate: float, weights: Any, error: Callable[[Any], Any]) -> Iterator[None]:
    optimizer = torch.optim.Adam(weights, rate, fused=True)
    schedule = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.5, patience=30)
    while True:
        total = 0.0
        for rows in torch.randperm(4000).split(250):
            optimizer.zero_grad()
            (loss := error(rows)).backward()
            optimizer.step()
            total += loss.item()
        schedule.step(total)
        yield


def lbfgs_steps(weights: Any, error: Callable[[Any], Any]) -> Iterator[None]:
    optimizer = torch.optim.LBFGS(
        weights, history_size=20, line_search_fn="strong_wolfe", tolerance_grad=0, tolerance_change=0
    )

    def closure() -> Any:
        optimizer.zero_grad()
        (loss := error(slice(None))).backward()
        return loss

    while True:
        optimizer.step(closure)
        yield


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10)
    seconds = parser.parse_args().seconds
    torch.manual_seed(0)
    runs: dict[str, Callable[[float], Curve]] = {
        "Tandem, Levenberg-Marquardt, float64": partial(tandem_curve, "lm", "float64"),
        "Tandem, L-BFGS": partial(tandem_curve, "lbfgs", "float32"),
        "PyTorch, L-BFGS": partial(torch_curve, lbfgs_steps),
        **{
            f"PyTorch, Adam from {rate}": partial(torch_curve, partial(adam_epochs, rate))
            for rate in (0.003, 0.01, 0.03)
        },
    }
    print(f"| Solver | {' | '.join(f'{goal:g}' for goal in GOALS)} |\n|---|{'--:|' * len(GOALS)}")
    for name, run in runs.items():
        curve = run(seconds)
        cells = (next((f"{at:.2f} s" for at, loss in curve if loss <= goal**2), "") for goal in GOALS)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
