"""Whatever its columns, a model that was fitted on a frame predicts the same from that frame's files."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

import tandem

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

ROWS = 120
WORDS = ["NA", "None", "null", "nan", "007", "7", "1.10", "1.1", "true", "caf\u00e9", "a,b", 'say "x"', "#1", "-05 23"]
WORDS += ["two\nlines", "\u65e5\u672c", "=1+1", "12%", "x y", "2024-01-01", "red", "green", "blue", "cyan", "pink"]
NAMES = ["x", "two words", "gr\u00f6\u00dfe", "a,b", "T", "flux (Jy)", 'q"uote', "n"]


def words(rng):
    return rng.choice([*rng.choice(WORDS, 4, replace=False), "oak", "elm", "ash", "fir", "yew"], ROWS).astype(object)


def instants(rng):
    unit = rng.choice(["s", "ms", "us"])
    return pd.Series(rng.integers(-(10**15), 2 * 10**15, ROWS).astype("M8[us]").astype(f"M8[{unit}]"))


COLUMNS = {
    "real": lambda rng: rng.normal(size=ROWS) * 10.0 ** rng.integers(-6, 7),
    "float32": lambda rng: rng.integers(-999, 999, ROWS).astype(np.float32) / 8,
    "integer": lambda rng: pd.array(rng.integers(0, 100, ROWS), rng.choice(["Int8", "UInt16", "Int64"])),
    "boolean": lambda rng: pd.array(rng.random(ROWS) < 0.5, "boolean"),
    "instant": instants,
    "zoned": lambda rng: instants(rng).dt.tz_localize("UTC").dt.tz_convert("Asia/Kolkata"),
    "date": lambda rng: instants(rng).dt.date,
    "duration": lambda rng: pd.to_timedelta(rng.integers(-(10**9), 10**9, ROWS), "ms"),
    "text": words,
    "category": lambda rng: pd.Categorical(words(rng)),
    "many": lambda rng: pd.Categorical([f"k{code}" for code in rng.permutation(ROWS) % 40]),
    "ids": lambda rng: pd.Categorical(4658615927801509761 + rng.integers(0, 4, ROWS)),
}


def random_frame(rng, has_gaps):
    kinds = rng.choice(list(COLUMNS), rng.integers(2, 7))
    frame = pd.DataFrame({name: COLUMNS[kind](rng) for name, kind in zip(rng.permutation(NAMES), kinds, strict=False)})
    for name in frame.columns[1:] if has_gaps else ():
        frame[name] = frame[name].where(rng.random(ROWS) < 0.9)
    return frame, set(kinds)


def random_estimator(rng, classifies, has_gaps):
    if has_gaps or rng.random() < 0.6:
        kind = tandem.MLPClassifier if classifies else tandem.MLPRegressor
        return kind(6, solver="lbfgs", max_iter=8, missing="fill" if has_gaps else "refuse", device="cpu")
    return (tandem.KNeighborsClassifier if classifies else tandem.KNeighborsRegressor)(3, device="cpu")


@pytest.mark.parametrize("seed", range(40))
def test_the_command_line_gives_pythons_predictions(tmp_path, seed):
    rng = np.random.default_rng(seed)
    classifies, has_gaps = rng.random(2) < 0.5
    frame, kinds = random_frame(rng, has_gaps)
    y = rng.choice(["NA", "1.10", "1.1", "a,b"], ROWS) if classifies else rng.normal(size=ROWS)
    model = random_estimator(rng, classifies, has_gaps).fit(frame, y)
    model.save(tmp_path / "m.tandem")
    expected = model.predict_proba(frame) if classifies else model.predict(frame)

    saved = frame[rng.permutation(frame.columns)].assign(extra="x")
    saved.to_csv(tmp_path / "pandas.csv", index=bool(rng.integers(2)))
    saved.to_parquet(tmp_path / "pandas.parquet")
    files = ["pandas.csv", "pandas.parquet"]
    if not kinds & {"duration", "ids"}:  # Polars writes no duration as CSV, and has categories only of text.
        pl.from_pandas(saved).write_csv(tmp_path / "polars.csv")
        files.append("polars.csv")
    for name in files:
        program = [sys.executable, "-m", "tandem"] if name.endswith("parquet") else ["tandem"]
        options = ["--device", "cpu", "--quiet", "-o", "out.npz", *["--probabilities"] * int(classifies)]
        subprocess.run([*program, "predict", "m.tandem", name, *options], cwd=tmp_path, check=True)
        found = np.load(tmp_path / "out.npz")
        if classifies:
            assert (found["prediction"] == model.predict(frame)).all(), name
            assert (np.sort(found["probabilities"]) == np.sort(expected)).all(), name
        else:
            assert (found["prediction"] == expected).all(), name
    assert (tandem.load(tmp_path / "m.tandem").predict(frame) == model.predict(frame)).all()
