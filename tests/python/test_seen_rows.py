"""Rows that were trained on say nothing of new ones, even if they are given as validation or test rows."""

import json

import numpy as np
import pandas as pd
import pytest
from command_line import on_ranks, run

import tandem

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(600, 4)), RANDOM.normal(size=600)
SEEN, NEW = slice(400), slice(400, None)


@pytest.mark.parametrize("options", [{"effort": "quick"}, {"solver": "lbfgs", "hidden_layer_sizes": (64,)}])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_copies_among_the_validation_rows_change_nothing(options, dtype):
    def fitted(rows):
        model = tandem.MLPRegressor(**options, random_state=0)
        return model.fit(X[SEEN], Y[SEEN], X_val=X[rows].astype(dtype), y_val=Y[rows])

    with pytest.warns(tandem.DataWarning) as caught:
        overlapping, clean = fitted(slice(100, 500)), fitted(slice(400, 500))
    assert sum("300 of the 400 rows for validation are training rows" in str(own.message) for own in caught) == 1
    np.testing.assert_array_equal(overlapping.predict(X), clean.predict(X))


def test_noise_stays_noise_if_all_validation_rows_are_copies():
    with pytest.warns(tandem.DataWarning) as caught:
        model = tandem.MLPRegressor(random_state=0).fit(X[SEEN], Y[SEEN], X_val=X[:100], y_val=Y[:100])
    assert any("others are held out" in str(own.message) for own in caught)
    low, high = model.predict_interval(X[NEW], 0.9)
    assert np.mean((low <= Y[NEW]) & (Y[NEW] <= high)) > 0.8
    assert model.held_out_["score"] < 0.1


def test_a_named_solver_then_holds_out_a_tenth():
    y = X[:, 0] + Y
    with pytest.warns(tandem.DataWarning, match="others are held out"):
        given = tandem.MLPRegressor(solver="lbfgs", random_state=0).fit(X, y, X_val=X, y_val=y)
    drawn = tandem.MLPRegressor(solver="lbfgs", early_stopping=True, random_state=0).fit(X, y)
    np.testing.assert_array_equal(given.predict_interval(X, 0.9), drawn.predict_interval(X, 0.9))


def test_rows_that_repeat_by_chance_are_all_scored():
    answers = RANDOM.integers(2, size=(600, 3))
    y = answers.sum(axis=1) + 0.1 * Y
    model = tandem.MLPRegressor(effort="quick").fit(answers[SEEN], y[SEEN], X_val=answers[NEW], y_val=y[NEW])
    assert model.held_out_["score"] > 0.9


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_command_counts_them_in_tables_with_text_and_gaps(tmp_path, ranks):
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": np.where(X[:, 2] > 0, "up", "down"), "y": X[:, 0] + Y})
    table.loc[::7, "b"] = np.nan
    for name, rows in {"train": SEEN, "check": slice(350, 500), "test": slice(380, None)}.items():
        table[rows].to_csv(tmp_path / f"{name}.csv", index=False)
    command = "train train.csv --target y --missing fill --effort quick --validation check.csv --test test.csv"
    command += " -o m.tandem --json"
    said = json.loads((run(tmp_path, command) if ranks == 1 else on_ranks(tmp_path, ranks, command)).stdout)
    assert said["validation_rows"] == 100
    assert any("50 of the 150 rows for validation" in note for note in said["notes"])
    assert any("20 of the 220 test rows are training rows" in note for note in said["notes"])


def entered_again(table, column, values):
    return pd.concat([table, table.assign(**{column: values})], ignore_index=True)


@pytest.mark.parametrize("changed", ["site", "day", "a"])
@pytest.mark.parametrize("kind", ["mixed", "numbers", "whole numbers", "classes"])
def test_rows_that_were_entered_again_do_not_flatter_the_score(changed, kind):
    random = np.random.default_rng(1)
    table = pd.DataFrame(random.normal(size=(300, 6)), columns=list("abcdef"))
    table = table.round() if kind == "whole numbers" else table
    sites = random.integers(4, size=(2, 300))
    other = {
        "site": sites[1] if kind == "numbers" else np.array(list("wxyz"))[sites[1]],
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(365, size=300), "D"),
        "a": np.nan,
    }
    table = table.assign(site=random.permutation(other["site"]), day=random.permutation(other["day"]))
    table = entered_again(table, changed, other[changed])
    noise = np.tile(random.normal(size=300), 2)
    estimator, y = (tandem.MLPClassifier, noise > 0) if kind == "classes" else (tandem.MLPRegressor, noise)
    with pytest.warns(UserWarning, match="no better than"):
        model = estimator(missing="fill", random_state=0).fit(table, y)
    assert model.held_out_["score"] > 0.68 if kind == "classes" else model.held_out_["score"] < 0.05


def test_a_precise_function_stays_precise_if_its_rows_were_entered_again():
    table = pd.DataFrame(np.random.default_rng(1).random((600, 4)), columns=list("abcd"))
    training, new = entered_again(table[SEEN], "d", table.d[SEEN].to_numpy()[::-1]), table[NEW]
    model = tandem.MLPRegressor(random_state=0).fit(training, np.sin(training.a + training.b * training.c))
    assert np.std(model.predict(new) - np.sin(new.a + new.b * new.c)) < 1e-4


def test_the_command_warns_if_the_test_rows_are_far_harder(tmp_path):
    for name, rows, noise in [("train", SEEN, 0.1), ("alike", NEW, 0.1), ("harder", NEW, 0.7)]:
        pd.DataFrame({"a": X[rows, 0], "y": X[rows, 0] + noise * Y[rows]}).to_csv(tmp_path / f"{name}.csv", index=False)
    command = "train train.csv --target y --effort quick -o m.tandem --test"
    assert "far worse than its verdict says" in run(tmp_path, f"{command} harder.csv").stderr
    assert "verdict" not in run(tmp_path, f"{command} alike.csv").stderr
