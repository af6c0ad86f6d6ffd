"""Scores the default networks on public tables, beside scikit-learn, and prints a table for docs/performance.md."""

import argparse
import re
import warnings
from functools import partial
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


def ours(table: Table, effort: str) -> Any:
    return (tandem.MLPClassifier if table.classifies else tandem.MLPRegressor)(effort=effort, device="cpu")


def scikit_learn(table: Table) -> Any:
    estimator = MLPClassifier if table.classifies else MLPRegressor
    network = estimator(hidden_layer_sizes=(64, 64), max_iter=50, random_state=0)
    scaled = make_pipeline(StandardScaler(), network)
    return scaled if table.classifies else TransformedTargetRegressor(scaled, transformer=StandardScaler())


def boosting(table: Table) -> Any:
    return (HistGradientBoostingClassifier if table.classifies else HistGradientBoostingRegressor)(random_state=0)


def row(table: Table) -> str:
    training, test = table.split()
    cells = [table.name]
    for model in (ours(table, "quick"), ours(table, "standard"), scikit_learn(table), boosting(table)):
        seconds, _ = timed(partial(model.fit, training.x, training.y))
        cells.append(f"{model.score(test.x, test.y):.4f}, {seconds:.1f} s")
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the tables that bench/tables.py reads")
    parser.add_argument("--only", default="", metavar="REGEX", help="only the tables whose names match")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "Stochastic Optimizer")
    print("| Table | Tandem, quick | Tandem, standard | scikit-learn's MLP | Boosting |")
    print("|---|---|---|---|---|")
    for table in public_tables(options.data):
        if re.search(options.only, table.name):
            print(row(table), flush=True)


if __name__ == "__main__":
    main()
