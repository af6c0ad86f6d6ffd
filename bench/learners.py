"""Scores the default training on a folder of tables, beside the stored scores of other learners.

The folder has index.json, a NAME.csv.gz for each table with its `target` last, and scores.csv. Each fit has one core.
"""

import argparse
import json
import multiprocessing
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from measure import timed
from sklearn.metrics import log_loss

import tandem

PEERS = {"linear": "Linear", "lightgbm": "LightGBM", "catboost": "CatBoost", "realmlp": "RealMLP", "tabm": "TabM, GPU"}
MEASURES = {"regression": "Regression error", "log_loss": "Log loss", "wrong": "Wrong labels"}


def fit_and_score(job: tuple[Path, dict[str, Any], str, str, int]) -> dict[str, Any]:
    folder, table, effort, device, seed = job
    tandem.set_thread_limit(1)
    warnings.simplefilter("ignore")
    x = pd.read_csv(folder / f"{table['name']}.csv.gz", keep_default_na=False, na_values=[""])
    y = x.pop("target").to_numpy()
    for column in table["categorical"]:
        x[column] = x[column].astype(object).fillna("missing").astype(str).astype("category")
    classifies = table["task"] == "classify"
    y = np.unique(y, return_inverse=True)[1] if classifies else y.astype(float)
    test, train = np.split(np.random.default_rng(seed).permutation(len(x)), [len(x) // 5])

    estimator = tandem.MLPClassifier if classifies else tandem.MLPRegressor
    model: Any = estimator(effort=effort, missing="fill", device=device)
    seconds, _ = timed(lambda: model.fit(x.iloc[train], y[train]))
    result = {"table": table["name"], "learner": f"Tandem, {effort}", "seconds": seconds, "log_loss": np.nan}
    predicted = model.predict(x.iloc[test])
    if not classifies:
        return {**result, "error": np.sqrt(np.mean((predicted - y[test]) ** 2)) / y[test].std()}
    loss = log_loss(y[test], model.predict_proba(x.iloc[test]), labels=model.classes_)
    return {**result, "error": np.mean(predicted != y[test]), "log_loss": loss}


def over_best_peer(scores: pd.DataFrame) -> pd.DataFrame:
    """For each table and learner, its errors over those of the best peer. Shares near zero get 0.01 added first."""
    classifies = scores.log_loss.notna()
    errors = pd.DataFrame(
        {
            "regression": scores.error.mask(classifies),
            "log_loss": scores.log_loss + 0.01,
            "wrong": scores.error.where(classifies) + 0.01,
        }
    )
    is_peer = scores.index.get_level_values("learner").isin(PEERS.values())
    return errors / errors[is_peer].groupby("table").min()


def plot(summary: pd.DataFrame, picture: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams["svg.fonttype"] = "none"
    figure, panels = plt.subplots(1, 2, figsize=(8, 3.4), layout="constrained")
    ours = summary[summary.index.str.startswith("Tandem")].sort_values("seconds")
    peers = summary.loc[["LightGBM", "CatBoost", "RealMLP", "TabM, GPU"]]
    for axes, measure in zip(panels, ("regression", "log_loss"), strict=True):
        axes.plot(ours.seconds, ours[measure], "o-", label="Tandem")
        axes.plot(peers.seconds, peers[measure], "s", color="gray")
        for name, own in pd.concat([ours, peers]).iterrows():
            # TabM and CatBoost lie close together, so their labels go to opposite sides.
            beside = {"TabM, GPU": ((-6, -3), "right"), "CatBoost": ((6, -3), "left")}
            offset, side = beside.get(name, ((0, -13 if name in ours.index else 6), "center"))
            place = (own.seconds, own[measure])
            axes.annotate(name.removeprefix("Tandem, "), place, offset, textcoords="offset points", ha=side)
        axes.margins(0.15)
        axes.set(
            xscale="log", xlabel="seconds on one core, all tables", title=f"{MEASURES[measure]}, over the best peer's"
        )
    panels[0].legend()
    figure.savefig(picture, metadata={"Date": None})


def report(ours: pd.DataFrame, folder: Path, picture: Path | None) -> None:
    stored = pd.read_csv(folder / "scores.csv")
    peers = stored[stored.learner.isin(PEERS)].replace({"learner": PEERS})
    scores = pd.concat([ours, peers]).groupby(["table", "learner"]).mean()
    ratios = over_best_peer(scores)
    summary = np.exp(np.log(ratios).groupby("learner").mean())
    main = scores.log_loss.fillna(scores.error).unstack()
    summary["worst over linear"] = main.div(main["Linear"], axis=0).max()
    summary["seconds"] = scores.seconds.groupby("learner").sum()
    print(summary.round(3).to_string(), end="\n\n")
    print(ratios.regression.fillna(ratios.log_loss).unstack().round(3).to_string())
    if picture:
        plot(summary, picture)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--efforts", nargs="+", default=["quick", "standard", "thorough"])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--picture", type=Path, help="plot the errors against the time")
    options = parser.parse_args()
    tables = sorted(json.loads((options.folder / "index.json").read_text()), key=lambda table: -table["rows"])
    jobs = [
        (options.folder, table, effort, options.device, seed)
        for table in tables
        for effort in options.efforts
        for seed in range(3 if table["rows"] < 5000 else 1)
    ]
    with multiprocessing.get_context("spawn").Pool(options.processes) as pool:
        if options.device != "cpu":  # Starts the device, and loads or compiles its kernels.
            pool.map(fit_and_score, [(options.folder, table, "standard", options.device, 0) for table in tables])
        report(pd.DataFrame(pool.map(fit_and_score, jobs, chunksize=1)), options.folder, options.picture)


if __name__ == "__main__":
    main()
