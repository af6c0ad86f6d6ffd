import gc
import pickle
import shutil
import weakref

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.optimize import rosen, rosen_der

import tandem


def test_a_function_is_minimised():
    summary = tandem.minimize(lambda x: (rosen(x), rosen_der(x)), "lbfgs", x0=np.zeros(5), max_iterations=500)
    np.testing.assert_allclose(summary.x, 1, atol=1e-7)

    t = np.linspace(0, 1, 20)

    def residuals(p):
        curve = np.exp(p[1] * t)
        return p[0] * curve - 3 * np.exp(-2 * t), np.column_stack([curve, p[0] * t * curve])

    np.testing.assert_allclose(tandem.minimize(residuals, "lm", x0=[1, 0]).x, [3, -2], atol=1e-10)


def test_a_functions_faults_are_named():
    with pytest.raises(ZeroDivisionError):
        tandem.minimize(lambda x: 1 / 0, "lbfgs", x0=[1])
    with pytest.raises(TypeError, match="a value and its gradient"):
        tandem.minimize(rosen, "lbfgs", x0=[1, 2])
    with pytest.raises(ValueError, match=r"by 2 variables, not shapes \(\) and \(3,\)"):
        tandem.minimize(lambda x: (1, [1, 2, 3]), x0=[1, 2])
    with pytest.raises(ValueError, match="samples of rows"):
        tandem.minimize(lambda x: (1, x), "adam", x0=[1])


def test_a_callback_sees_each_iteration_and_stops_the_fit(rng):
    x, seen = rng.normal(size=(50, 2)), []
    model = tandem.MLPRegressor(4, solver="lm", callback=lambda now: seen.append(now) or now["iteration"] < 3)
    model.fit(x, x[:, 0] ** 2)
    assert [now["iteration"] for now in seen] == [1, 2, 3]
    assert (model.summary_.stop_reason, model.loss_) == ("callback", seen[-1]["loss"])


def test_a_cancelled_fit_lets_go_of_its_data(rng):
    x = rng.normal(size=(50, 2))
    held = weakref.ref(x)
    with pytest.raises(ZeroDivisionError):
        tandem.MLPRegressor(4, solver="lm", callback=lambda now: 1 / 0).fit(x, x[:, 0] ** 2)
    del x
    gc.collect()
    assert held() is None


def test_bayesian_regularisation_does_not_fit_the_noise(rng):
    x, grid = rng.uniform(-3, 3, (60, 1)), np.linspace(-3, 3, 200)[:, None]
    y = np.sin(x[:, 0]) + rng.normal(0, 0.2, 60)
    plain, bayesian = (tandem.MLPRegressor(20, solver="lm", bayesian=on).fit(x, y) for on in (False, True))
    assert 3 < bayesian.summary_.effective_parameters < 12
    assert bayesian.score(grid, np.sin(grid)) > 0.98 > plain.score(grid, np.sin(grid))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_may_hold_text_and_gaps(frame, rng):
    size, kind = rng.random(90), ["a", "b", "c"] * 30
    y = size + np.tile([0, 10, 5], 30)
    model = tandem.MLPRegressor((), solver="lm", missing="fill").fit(frame({"size": size, "kind": kind}), y)
    asked = frame({"size": [0.5, np.nan, 0.5], "kind": ["b", "a", None]})
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).predict(asked), [10.5, size.mean(), 5.5], atol=1e-6)
    assert list(model.importances(frame({"size": size, "kind": kind}), y)) == ["kind", "size"]


@pytest.mark.parametrize("estimator", [tandem.MLPRegressor, tandem.MLPClassifier])
def test_derivatives_agree_with_differences(estimator, rng):
    x = rng.normal([0, 100], [1, 20], (40, 2))
    y = rng.normal(0, 50, (40, 3)) if estimator is tandem.MLPRegressor else np.arange(40) % 3
    model = estimator((5, 4), "tanh", ensemble=3, max_iter=20, dtype="float64").fit(x, y)
    outputs = getattr(model, "predict_proba", model.predict)
    differences = [(outputs(x + step) - outputs(x - step)) / 2e-5 for step in np.eye(2) * 1e-5]
    np.testing.assert_allclose(model.derivatives(x), np.stack(differences, 2), atol=1e-6)
    assert model.spread(x).shape == y.shape


def test_partial_fit_and_warm_starts_go_on(rng):
    x = rng.normal(size=(600, 2))
    y = np.digitize(x[:, 0], [-0.5, 0.5])
    model = tandem.MLPClassifier().partial_fit(x[y < 2], y[y < 2], classes=[0, 1, 2])
    for rows in np.tile(np.arange(600).reshape(3, -1), (30, 1)):
        model.partial_fit(x[rows], y[rows])
    assert model.score(x, y) > 0.9

    model = tandem.MLPClassifier(4, solver="lbfgs", max_iter=5, warm_start=True)
    loss = model.fit(x, y).loss_
    assert model.fit(x, y).summary_.initial_loss == loss > model.loss_


def test_a_fit_outlives_a_checkpoint_that_cannot_be_written(tmp_path, rng):
    x, folder = rng.normal(size=(30, 1)), tmp_path / "scratch"
    folder.mkdir()
    options = {"solver": "lm", "callback": lambda now: shutil.rmtree(folder, ignore_errors=True)}
    with pytest.warns(RuntimeWarning, match="scratch.*training goes on") as caught:
        model = tandem.MLPRegressor(2, ensemble=2, checkpoint=folder / "state", **options).fit(x, 2 * x[:, 0])
    assert len(caught) == 1
    assert model.score(x, 2 * x[:, 0]) > 0.999
