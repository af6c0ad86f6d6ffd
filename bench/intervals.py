"""Measures the error bars of the default regression: how many new rows they cover, and which rows `outside` flags.

The problems are the test functions, one whose noise is ten times greater in one half, and the regressions in a folder
of tables as learners.py takes it. Each line pools enough splits for 1,000 new rows. Each fit has one core.
"""

import argparse
import json
import math
import multiprocessing
import warnings
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from functions import RANGES, sample

import tandem

FUNCTIONS = {function.__name__: function for function in RANGES}
NEW_ROWS = 1000


class Split(NamedTuple):
    problem: str
    rows: int
    seed: int
    options: argparse.Namespace


@cache
def tables_in(folder: Path | None) -> dict[str, dict[str, Any]]:
    listed = json.loads((folder / "index.json").read_text()) if folder else []
    return {table["name"]: table for table in listed if table["task"] == "regress"}


def uneven_noise(rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (rows, 4))
    return x, x[:, 1] ** 2 + np.tanh(3 * x[:, 2]) + rng.normal(size=rows) * np.where(x[:, 0] > 0, 0.5, 0.05)


def rows_of(split: Split) -> tuple[pd.DataFrame, np.ndarray]:
    """The training rows, and then the new ones."""
    problem, rows, seed, options = split
    if problem == "uneven_noise":
        x, y = uneven_noise(rows + 2 * NEW_ROWS, seed)
    elif function := FUNCTIONS.get(problem):
        parts = [sample(function, RANGES[function], count, 2 * seed + i) for i, count in enumerate((rows, NEW_ROWS))]
        x, y = (np.concatenate(part) for part in zip(*parts, strict=True))
    else:
        table = pd.read_csv(options.tables / f"{problem}.csv.gz")
        table = table.astype(dict.fromkeys(tables_in(options.tables)[problem]["categorical"], "category"))
        table = table.sample(min(len(table), rows + NEW_ROWS), random_state=seed).reset_index(drop=True)
        return table.drop(columns="target"), table["target"].to_numpy(float)
    return pd.DataFrame(x).add_prefix("x"), y


def beyond(seen: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """The new rows, each with one number moved a full range beyond those seen, in turn above and below."""
    columns = [name for name in seen.select_dtypes("number") if seen[name].nunique() > 1]
    moved = new.astype(dict.fromkeys(columns, float))
    for i, name in enumerate(columns):
        least, greatest = seen[name].min(), seen[name].max()
        moved.loc[moved.index[2 * i :: 2 * len(columns)], name] = 2 * greatest - least
        moved.loc[moved.index[2 * i + 1 :: 2 * len(columns)], name] = 2 * least - greatest
    return moved


def measure(split: Split) -> pd.DataFrame:
    """A line for each new row."""
    tandem.set_thread_limit(1)
    warnings.simplefilter("ignore")
    problem, rows, seed, options = split
    x, y = rows_of(split)
    model = tandem.MLPRegressor(effort=options.effort, missing="fill", device=options.device, random_state=seed)
    model.fit(x[:rows], y[:rows])
    new, truth = x[rows:], y[rows:]
    mean, deviation = model.predict(new, return_std=True)
    low, high = model.predict_interval(new, options.coverage)

    def by_row(values: np.ndarray) -> np.ndarray:
        return np.asarray(values.reshape(len(new), -1).mean(1))

    half = np.where(new.x0 > 0, ", noisy half", ", quiet half") if problem == "uneven_noise" else ""
    return pd.DataFrame(
        {
            "problem": np.char.add(problem, half),
            "rows": rows,
            "covered": by_row((low <= truth) & (truth <= high)),
            "flagged": model.outside(new),
            "flagged beyond": model.outside(beyond(x[:rows], new)),
            "width": by_row(high - low) / np.sqrt(y.var(0).mean()),
            "error over std": by_row(((truth - mean) / deviation) ** 2),
        }
    )


def splits_of(problem: str, rows: int, options: argparse.Namespace) -> list[Split]:
    """Few rows get several splits, since their calibration varies. A table that would leave few new rows gets none."""
    table = tables_in(options.tables).get(problem)
    new_rows = min(NEW_ROWS, table["rows"] - rows) if table else NEW_ROWS
    count = max(math.ceil(NEW_ROWS / max(new_rows, 1)), options.splits or min(5, math.ceil(1200 / rows)))
    return [Split(problem, rows, seed, options) for seed in range(count)] if new_rows >= 100 else []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=Path, help="the folder of tables")
    parser.add_argument("--problems", nargs="+", help="their names (default: all)")
    parser.add_argument("--rows", nargs="+", type=int, default=[50, 300, 2000])
    parser.add_argument("--splits", type=int, help="the fewest for each line (default: 1 to 5, by the rows)")
    parser.add_argument("--coverage", type=float, default=0.9)
    parser.add_argument("--effort", default="standard")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--processes", type=int, default=1)
    options = parser.parse_args()
    known = [*FUNCTIONS, "uneven_noise", *tables_in(options.tables)]
    if unknown := set(options.problems or []) - set(known):
        parser.error(f"unknown problems {sorted(unknown)}; choose among {known}")
    sizes = sorted(options.rows, reverse=True)
    splits = [split for rows in sizes for name in options.problems or known for split in splits_of(name, rows, options)]
    with multiprocessing.get_context("spawn").Pool(options.processes) as pool:
        lines = pd.concat(pool.map(measure, splits, chunksize=1)).groupby(["rows", "problem"])
    pooled = lines.mean().assign(**{"new rows": lines.size()})
    pooled["error over std"] **= 0.5  # The root mean square, which is 1 for a true standard deviation.
    shares = dict.fromkeys(["covered", "flagged", "flagged beyond"], "{:.1%}".format)
    print(pooled.to_string(formatters=shares, float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
