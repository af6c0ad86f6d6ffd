"""Intervals, standard deviations and `outside`, in Python and on the command line."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import on_ranks, refusal, run
from numpy.testing import assert_allclose, assert_array_equal

import tandem

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def uneven(rows, seed):
    """The noise is ten times greater where the first column is positive."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (rows, 3))
    return x, x[:, 1] ** 2 + x[:, 2] + rng.normal(size=rows) * np.where(x[:, 0] > 0, 0.5, 0.05)


X, Y = uneven(1500, 0)
NEW, TRUTH = uneven(4000, 1)


def quick(**parameters):
    return tandem.MLPRegressor(**{"effort": "quick", "device": "cpu", **parameters})


def brief(**parameters):
    return quick(hidden_layer_sizes=8, max_iter=4, **parameters)


def named(solver, **parameters):
    return tandem.MLPRegressor(solver=solver, device="cpu", **parameters)


def covered(model, x=NEW, y=TRUTH, coverage=0.9):
    low, high = model.predict_interval(x, coverage)
    return (low <= y) & (y <= high)


@pytest.fixture(scope="module")
def model():
    return quick().fit(X, Y)


def test_intervals_hold_their_share_in_the_quiet_half_and_in_the_noisy_half(model):
    for half in (NEW[:, 0] < 0, NEW[:, 0] > 0):
        assert 0.86 < covered(model)[half].mean() < 0.94
    for coverage in (0.2, 0.5, 0.99):
        assert covered(model, coverage=coverage).mean() == pytest.approx(
            coverage, abs=3 * (coverage * (1 - coverage) / 1000) ** 0.5
        )


def test_the_standard_deviation_is_that_of_the_errors(model):
    mean, deviation = model.predict(NEW, return_std=True)
    assert_array_equal(mean, model.predict(NEW))
    assert np.std((TRUTH - mean) / deviation) == pytest.approx(1, abs=0.1)
    assert np.median(deviation[NEW[:, 0] > 0]) == pytest.approx(0.5, rel=0.15)
    assert np.median(deviation[NEW[:, 0] < 0]) < 0.08


def test_intervals_nest_at_any_coverage(model):
    ends = np.array([model.predict_interval(NEW[:50], c) for c in (1e-6, 0.1, 0.9, 0.999, 0.99999, 1 - 1e-15)])
    assert np.isfinite(ends).all()
    assert (np.diff(ends[:, 0], axis=0) < 0).all() and (np.diff(ends[:, 1], axis=0) > 0).all()
    assert (ends[0, 0] < model.predict(NEW[:50])).all() and (model.predict(NEW[:50]) < ends[0, 1]).all()


@pytest.mark.parametrize("coverage", [0, 1, 90, -0.5, np.nan])
def test_a_coverage_must_be_a_share(model, coverage):
    with pytest.raises(ValueError, match="above 0 and below 1"):
        model.predict_interval(NEW, coverage)


def test_the_mean_of_the_folds_is_not_given_the_errors_of_one_fold(rng):
    x = rng.uniform(-1, 1, (6000, 8))
    y = np.sin(np.cumsum(2 * x, 1)).sum(1)
    # Named layers keep the networks, whose folds differ widely on so hard a function.
    fitted = quick(hidden_layer_sizes=(64, 64)).fit(x[:2000], y[:2000])
    assert 0.87 < covered(fitted, x[2000:], y[2000:]).mean() < 0.93


def test_the_bars_widen_in_a_gap_and_beyond_the_data_however_exact_the_model_is(rng):
    x = np.r_[rng.uniform(-3, -2, 150), rng.uniform(2, 3, 150)][:, None]
    exact = quick(dtype="float64").fit(x, 3 * x[:, 0])
    within, gap, *beyond = exact.predict([[2.5], [0], [3.1], [4], [9], [30], [1e200]], return_std=True)[1]
    assert within < 0.01 and gap > 1
    assert (np.diff([within, *beyond]) > 0).all() and beyond[2] > 3 * x.std()
    assert exact.outside([[2.5], [0], [9]]).tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("draw", "rows", "columns"),
    [("uniform", 50, 1), ("uniform", 300, 60), ("normal", 50, 10), ("normal", 3000, 200), ("lognormal", 300, 5)],
)
def test_one_column_a_full_range_beyond_is_outside_and_ordinary_rows_are_not(draw, rows, columns, rng):
    x, new = np.split(getattr(rng, draw)(size=(rows + 2000, columns)), [rows])
    fitted = brief().fit(x, x[:, 0])
    assert fitted.outside(new).mean() < 0.02
    for beyond in (x.max(0) + np.ptp(x, axis=0), x.min(0) - np.ptp(x, axis=0)):
        assert fitted.outside(np.where(np.eye(columns), beyond, new[:columns])).all()


def test_a_rare_cluster_is_within_and_the_space_between_is_not(rng):
    x = rng.normal(size=(12000, 4))
    x[:6] = 0.1 * x[:6] + 8
    fitted = brief().fit(x, x[:, 0])
    assert fitted.outside([[8, 8, 8, 8], [8, 0, 8, 0]]).tolist() == [False, True]


@pytest.mark.parametrize("estimator", [brief(), tandem.KNeighborsRegressor(10)], ids=["network", "knn"])
def test_repeated_rows_do_not_make_every_new_row_outside(estimator, rng):
    x = np.repeat(X[:100], 5, axis=0)
    assert estimator.fit(x, x[:, 1] + 0.1 * rng.normal(size=500)).outside(NEW).mean() < 0.02


@pytest.mark.filterwarnings("ignore::tandem.DataWarning")
def test_categories_and_gaps_are_ordinary_if_training_had_them(rng):
    frame = pd.DataFrame({"x": rng.normal(size=3000), "few": rng.choice(list("abc"), 3000)})
    frame["many"] = pd.Categorical(rng.integers(40, size=3000))
    y = frame.x + rng.normal(size=3000) * np.where(frame.few == "a", 1, 0.2)
    frame.loc[::10, "x"] = np.nan
    fitted = quick(missing="fill").fit(frame[:1000], y[:1000])
    new = frame[1000:]
    assert fitted.outside(new).mean() < 0.02
    assert 0.86 < covered(fitted, new, y[1000:]).mean() < 0.94
    deviation = fitted.predict(new, return_std=True)[1]
    assert np.median(deviation[new.few == "a"]) > 2.5 * np.median(deviation[new.few != "a"])
    assert np.isfinite(fitted.predict_interval(new.assign(few="z", many=pd.Categorical([99] * len(new))))).all()


@pytest.mark.filterwarnings("ignore::tandem.DataWarning")
@pytest.mark.parametrize("value", [0, 7.3, 1e12])
@pytest.mark.parametrize("estimator", [quick(), tandem.KNeighborsRegressor()], ids=["network", "knn"])
def test_a_constant_target_gets_a_tiny_interval_that_holds_it(estimator, value):
    fitted = estimator.fit(X[:100], np.full(100, value))
    low, high = fitted.predict_interval(NEW[:200])
    assert covered(fitted, NEW[:200], value).mean() > 0.8 and (high - low).max() < 1e-3 * max(value, 1)


@pytest.mark.parametrize(
    "estimator",
    [
        quick(ensemble=3),
        tandem.MLPRegressor(8, early_stopping=True, validation_fraction=0.4),
        named("lbfgs", hidden_layer_sizes=8, early_stopping=True, validation_fraction=0.4),
        named("lm", hidden_layer_sizes=4, early_stopping=True, validation_fraction=0.4, scale="none"),
        tandem.KNeighborsRegressor(10),
        tandem.KNeighborsRegressor(10, weights="distance", metric="mahalanobis"),
        tandem.KNeighborsRegressor(10, weights=lambda distances: np.exp(-distances), metric="haversine"),
    ],
    ids=["ensemble", "adam", "lbfgs", "lm", "knn", "mahalanobis", "haversine"],
)
def test_other_trainings_have_bars_too(estimator, device):
    columns = slice(2 if getattr(estimator, "metric", "") == "haversine" else 3)
    x, new = X[:, columns], NEW[:, columns]
    fitted = estimator.set_params(device=device).fit(x, np.c_[Y, 1e30 * Y])
    assert_allclose(covered(fitted, new, np.c_[TRUTH, 1e30 * TRUTH]).mean(0), 0.9, atol=0.04)
    assert_array_equal(fitted.predict(new, return_std=True)[0], fitted.predict(new))
    assert fitted.outside(new).mean() < 0.02 and fitted.outside(new / 10 + [0, 3, 0][columns]).all()


def test_heavy_rows_count_for_more(rng):
    is_heavy = rng.random(len(X)) < 0.5
    y = X[:, 1] + rng.normal(size=len(X)) * np.where(is_heavy, 0.1, 1)
    deviation = quick().fit(X, y, np.where(is_heavy, 1000, 1)).predict(NEW, return_std=True)[1]
    assert np.median(deviation) == pytest.approx(0.1, rel=0.2)


def test_with_hubers_loss_wild_targets_do_not_widen_the_bars():
    fitted = quick(loss="huber").fit(X, np.where(np.arange(len(Y)) % 50, Y, 1e9))
    assert 0.86 < covered(fitted).mean() < 0.94 and fitted.predict(NEW, return_std=True)[1].max() < 1


def test_counts_get_intervals_that_grow_with_the_mean_and_stay_at_or_above_zero(rng):
    fitted = quick(loss="poisson").fit(X, rng.poisson(np.exp(1 + 3 * X[:, 0])))
    mean, deviation = fitted.predict(NEW, return_std=True)
    assert np.median(np.abs(np.log(deviation / np.sqrt(mean)))) < 0.2
    assert fitted.predict_interval(NEW)[0].min() == 0
    assert 0.86 < covered(fitted, NEW, rng.poisson(np.exp(1 + 3 * NEW[:, 0]))).mean() < 0.94


def test_files_and_pickles_keep_the_bars(model, tmp_path):
    model.save(tmp_path / "model")
    for restored in (tandem.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(restored.set_params(device="cpu").predict_interval(2 * NEW), model.predict_interval(2 * NEW))
        assert_array_equal(restored.outside(2 * NEW), model.outside(2 * NEW))


def test_narrowing_a_model_widens_its_bars_to_float32s_rounding(tmp_path):
    x = X[:300, :2]
    pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": x @ [1, 2]}).to_csv(tmp_path / "plane.csv", index=False)
    run(tmp_path, "train plane.csv --target y --solver lm --net dense(1) -o model")
    run(tmp_path, "predict model plane.csv --interval 0.9 --dtype float32 -o out.csv")
    found = pd.read_csv(tmp_path / "out.csv")
    assert ((found.low <= x @ [1, 2]) & (x @ [1, 2] <= found.high)).mean() > 0.86
    assert (found.high - found.low).max() < 1e-5


def test_a_model_without_bars_says_why(tmp_path):
    def assigned():
        fitted = named("lbfgs", hidden_layer_sizes=2).fit(X, Y)
        fitted.predict_interval(NEW)
        fitted.coefs_ = [2 * weights for weights in fitted.coefs_]
        return fitted

    for fitted, cause in [
        (named("lbfgs", max_iter=2).fit(X, Y), "held out too few rows.*early_stopping"),
        (quick().fit(X[:9], Y[:9]), "held out too few rows.*10 rows"),
        (brief(warm_start=True).fit(X, Y).fit(X, Y), "trained further"),
        (brief().fit(X, Y).partial_fit(X, Y), "trained further"),
        (assigned(), "weights were set"),
    ]:
        fitted.save(tmp_path / "model")
        for own in (fitted, tandem.load(tmp_path / "model")):
            with pytest.raises(ValueError, match=f"no error bars, since .*{cause}"):
                own.predict(NEW, return_std=True)
    with pytest.raises(ValueError, match="has 5 rows, and must have 6"):
        tandem.KNeighborsRegressor().fit(X[:5], Y[:5]).predict_interval(NEW)


def test_a_classifier_knows_what_is_outside():
    for estimator in (tandem.MLPClassifier(8, max_iter=4, effort="quick"), tandem.RadiusNeighborsClassifier()):
        assert estimator.fit(X, Y > 0).outside([[0, 0, 0], [0, 3, 0]]).tolist() == [False, True]
    with pytest.raises(ValueError, match="solver is left to auto"):
        tandem.MLPClassifier(solver="lbfgs", max_iter=2).fit(X, Y > 0).outside(NEW)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bars")
    table = pd.DataFrame(X[:300], columns=list("abc"))
    table.assign(y=Y[:300], z=-Y[:300], side=Y[:300] > 0).to_csv(folder / "train.csv", index=False)
    pd.DataFrame(np.r_[NEW[:20], [[0, 9, 0]]], columns=list("abc")).to_csv(folder / "new.csv", index=False)
    train = "train train.csv --columns a,b,c"
    for words in ("y -o one", "y,z -o two", "side -o classifier"):
        run(folder, f"{train} --hidden 8 --iterations 4 --effort quick --device cpu --target {words}")
    run(folder, f"{train} --target y --method knn -o knn")
    run(folder, f"{train} --target y --method knn --radius 1 -o radius")
    return folder


@pytest.mark.parametrize("name", ["one", "knn"])
def test_the_command_gives_what_python_does(folder, name):
    report = json.loads(run(folder, f"predict {name} new.csv --interval 0.8 --device cpu -o out.csv --json").stdout)
    found, new = (pd.read_csv(folder / file) for file in ("out.csv", "new.csv"))
    assert list(found) == ["prediction", "low", "high", "outside"]
    assert_allclose([found.low, found.high], tandem.load(folder / name).predict_interval(new, 0.8), atol=1e-5)
    assert found.outside.tolist() == [0] * 20 + [1] and report["outside_rows"] == 1


def test_several_targets_in_every_format(folder):
    for suffix in ("csv", "fits", "ply", "npy", "npz"):
        run(folder, f"predict two new.csv --interval 0.9 -o out.{suffix}")
    table = pd.read_csv(folder / "out.csv")
    assert list(table) == ["prediction_y", "prediction_z", "low_y", "low_z", "high_y", "high_z", "outside"]
    for suffix in ("fits", "ply"):
        assert "high_z" in run(folder, f"inspect out.{suffix}").stdout
    for arrays in (np.load(folder / "out.npy"), np.load(folder / "out.npz")):
        assert_allclose(arrays["high"], table[["high_y", "high_z"]])
        assert_array_equal(arrays["outside"].ravel(), table.outside)


@pytest.mark.skipif(not shutil.which("mpicc"), reason="it needs MPI")
def test_ranks_write_what_one_process_does(folder):
    run(folder, "predict one new.csv --interval 0.9 --device cpu -o alone.csv")
    done = on_ranks(folder, 2, "predict one new.csv --interval 0.9 --device cpu -o shared.csv --json")
    assert (folder / "shared.csv").read_text() == (folder / "alone.csv").read_text()
    assert json.loads(done.stdout)["outside_rows"] == 1


def test_the_command_refuses_before_it_writes(folder):
    assert "above 0 and below 1" in refusal(folder, "predict one new.csv --interval 90")
    assert "is a classifier" in refusal(folder, "predict classifier new.csv --interval 0.9")
    assert "with a radius" in refusal(folder, "predict radius new.csv --interval 0.9")


@pytest.mark.parametrize("name", ["surrogate", "noisy"])
def test_a_stored_model_gives_the_intervals_that_it_did(name):
    stored = Path(__file__).resolve().parents[1] / "data/version_6"
    model, new = tandem.load(stored / f"{name}.tandem"), pd.read_csv(stored / "new.csv")
    expected = pd.read_csv(stored / f"{name}.csv")
    assert_allclose(model.predict(new), expected.prediction, rtol=1e-5)
    assert_allclose(model.predict_interval(new), [expected.low, expected.high], rtol=1e-5)
    assert_array_equal(model.outside(new), expected.outside)


def test_a_model_of_an_earlier_release_must_be_trained_again():
    old = tandem.load(Path(__file__).resolve().parents[1] / "data/version_5/times.tandem")
    with pytest.raises(ValueError, match=r"earlier release.*train it again"):
        old._model.intervals(tandem._core.Table(tandem._arrays.as_matrix(X), []), 0.9)


def test_the_default_training_calibrates_on_a_validation_file(folder):
    pd.DataFrame(NEW, columns=list("abc")).assign(y=TRUTH).to_csv(folder / "more.csv", index=False)
    run(folder, "train train.csv --columns a,b,c --target y --validation more.csv --effort quick -o checked")
    x, y = uneven(4000, 2)
    assert 0.88 < covered(tandem.load(folder / "checked"), pd.DataFrame(x, columns=list("abc")), y).mean() < 0.92
