"""Scores the default networks on public tables, beside scikit-learn, and prints a table for docs/performance.md."""

import argparse
import itertools
import re
import statistics
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from measure import timed
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tables import Table, public_tables

import tandem

SEEDS = range(5)


def ours(table: Table, seed: int, **options: Any) -> Any:
    estimator = tandem.MLPClassifier if table.classifies else tandem.MLPRegressor
    return estimator(random_state=seed, device="cpu", **options)


def scikit_learn(table: Table, seed: int) -> Any:
    estimator = MLPClassifier if table.classifies else MLPRegressor
    network = estimator(hidden_layer_sizes=(64, 64), max_iter=50, random_state=seed)
    scaled = make_pipeline(StandardScaler(), network)
    return scaled if table.classifies else TransformedTargetRegressor(scaled, transformer=StandardScaler())


def boosting(table: Table, seed: int) -> Any:
    return (HistGradientBoostingClassifier if table.classifies else HistGradientBoostingRegressor)(random_state=seed)


def median_run(table: Table, make: Callable[[int], Any]) -> tuple[float, float]:
    """The test score and the seconds to fit, each the median over the seeds."""
    training, test = table.split()
    runs = [timed(lambda seed=seed: make(seed).fit(training.x, training.y)) for seed in SEEDS]  # type: ignore[misc]
    scores = [model.score(test.x, test.y) for _, model in runs]
    return statistics.median(scores), statistics.median(seconds for seconds, _ in runs)


def tuned_adam(table: Table) -> tuple[float, float]:
    """One 64, 64 ReLU network at a constant rate. The time includes the search on a fifth of the training rows."""
    fitted, held = table.split()[0].split()
    common = {"hidden_layer_sizes": (64, 64), "activation": "relu", "solver": "adam", "max_iter": 50, "batch_size": 200}
    grid = [
        {**common, "learning_rate_init": rate, "alpha": prior * 200 / len(fitted.x)}  # Adam divides it by the batch.
        for rate, prior in itertools.product((0.001, 0.003, 0.01), (0, 1, 4))
    ]
    searching, best = timed(
        lambda: max(grid, key=lambda options: ours(table, 0, **options).fit(fitted.x, fitted.y).score(held.x, held.y))
    )
    score, seconds = median_run(table, lambda seed: ours(table, seed, **best))
    return score, searching + seconds


def time_to(table: Table, goal: float) -> tuple[int, float] | None:
    """The fewest epochs tried whose median score reaches the goal, and their time."""
    for epochs in (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64):
        score, seconds = median_run(table, lambda seed, epochs=epochs: ours(table, seed, max_iter=epochs))  # type: ignore[misc]
        if score >= goal:
            return epochs, seconds
    return None


def row(table: Table) -> str:
    peer = median_run(table, lambda seed: scikit_learn(table, seed))
    runs = (
        median_run(table, lambda seed: ours(table, seed)),
        peer,
        tuned_adam(table),
        median_run(table, lambda seed: boosting(table, seed)),
    )
    reached = time_to(table, peer[0])
    cells = (
        table.name,
        "{:.3f} to {:.3f}".format(*table.published),
        *(f"{score:.4f}, {seconds:.2f} s" for score, seconds in runs),
        f"{reached[0]} epochs, {reached[1] / peer[1]:.2f}" if reached else "not reached",
    )
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the tables that bench/tables.py reads")
    parser.add_argument("--only", default="", metavar="REGEX", help="only the tables whose names match")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "Stochastic Optimizer")
    print("| Table | Reference range | Tandem | scikit-learn | Tuned Adam | Boosting | To scikit-learn's score |")
    print("|---|---|---|---|---|---|---|")
    for table in public_tables(options.data):
        if re.search(options.only, table.name):
            print(row(table), flush=True)


if __name__ == "__main__":
    main()
