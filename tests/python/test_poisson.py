"""The Poisson loss, from the fit to the exports."""

import numpy as np
import pytest
from command_line import refusal, run
from exported import call, compile_c, run_onnx
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import mean_poisson_deviance, r2_score

import tandem

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X = np.random.default_rng(0).normal(size=(400, 3))
MEANS = np.exp(1 + 0.8 * X[:, 0] - 0.5 * X[:, 1])
COUNTS = np.random.default_rng(1).poisson(MEANS).astype(float)


def poisson(*arguments, device="cpu", **parameters):
    return tandem.MLPRegressor(*arguments, loss="poisson", device=device, **parameters)


@pytest.fixture(scope="module", params=["lbfgs", "auto"])
def fitted(request):
    parameters = {"effort": "quick"} if request.param == "auto" else {"max_iter": 20, "ensemble": 2}
    return poisson(8, solver=request.param, dtype="float64", **parameters).fit(X, np.c_[COUNTS, 100 * COUNTS[::-1]])


@pytest.mark.parametrize("solver", ["lbfgs", "lm", "newton", "rprop"])
def test_without_hidden_layers_it_is_scikit_learns_poisson_regression(solver, device, rng):
    weights = rng.uniform(0, 2, len(X))
    reference = PoissonRegressor(alpha=0, tol=1e-10).fit(X, COUNTS, weights)
    model = poisson((), solver=solver, max_iter=200, device=device).fit(X, COUNTS, weights)
    assert model.out_activation_ == "exp"
    assert_allclose(model.coefs_[0].ravel(), reference.coef_, atol=2e-3)
    assert_allclose(model.intercepts_[0], reference.intercept_, atol=2e-3)
    deviance = mean_poisson_deviance(COUNTS, model.predict(X), sample_weight=weights)
    assert model.loss_ == pytest.approx(deviance / 2 / np.average(COUNTS, weights=weights), rel=1e-4)


def test_alpha_has_scikit_learns_meaning():
    # A column of ones stands for the bias, which Tandem's penalty covers.
    reference = PoissonRegressor(alpha=50 / len(X), fit_intercept=False, tol=1e-10).fit(np.c_[X, X[:, 0] ** 0], COUNTS)
    model = poisson((), solver="lbfgs", alpha=50, scale="none", max_iter=100, dtype="float64").fit(X, COUNTS)
    assert_allclose(np.append(model.coefs_[0], model.intercepts_[0]), reference.coef_, atol=1e-6)


@pytest.mark.parametrize("unit", [2.0**-100, 2.0**100])
def test_the_targets_unit_does_not_matter(unit):
    model = poisson(4, solver="lbfgs", max_iter=10)
    assert_array_equal(model.fit(X, COUNTS * unit).predict(X) / unit, model.fit(X, COUNTS).predict(X))


def test_the_default_training_finds_means_that_are_not_log_linear(device):
    means = np.exp(2 + 1.5 * np.cos(2 * X[:, 0]))
    counts = np.random.default_rng(2).poisson(means)
    model = poisson(effort="quick", device=device).fit(X, counts)
    assert r2_score(means, model.predict(X)) > 0.95
    assert model.held_out_["score"] == pytest.approx(r2_score(counts, means), abs=0.05)
    assert model.held_out_["constant"] == pytest.approx(0, abs=0.02)


@pytest.mark.filterwarnings("ignore:the model is no better than a constant")
def test_the_default_models_predictions_add_up_to_the_counts(device, rng):
    rare, weights = rng.poisson(np.c_[MEANS / 40, MEANS]), rng.uniform(0, 2, len(X))
    x = np.c_[X, rng.integers(0, 30, len(X))]
    model = poisson(8, effort="quick", categorical_features=[3], device=device).fit(x, rare, weights)
    assert_allclose(weights @ model.predict(x), weights @ rare, rtol=1e-5)


@pytest.mark.parametrize("solver", ["sgd", "adam"])
def test_partial_fits_learn_the_means_after_a_first_batch_of_zeros(solver):
    model = poisson((), solver=solver, learning_rate_init=0.02).partial_fit(X[COUNTS == 0], COUNTS[COUNTS == 0])
    for rows in np.tile(np.arange(len(X)).reshape(4, -1), (50, 1)):
        model.partial_fit(X[rows], COUNTS[rows])
    assert r2_score(MEANS, model.predict(X)) > 0.9


def test_validation_scores_are_of_the_means():
    model = poisson((), learning_rate_init=0.02, early_stopping=True, validation_fraction=0.5).fit(X, MEANS)
    assert 0.95 < model.best_validation_score_ <= 1


@pytest.mark.filterwarnings("ignore:the model is no better than a constant")
@pytest.mark.parametrize("solver", ["lbfgs", "auto"])
def test_constant_targets_are_predicted(solver):
    for value in (0, 7):
        predictions = poisson(4, solver=solver, max_iter=50).fit(X, np.full(len(X), value)).predict(X)
        assert_allclose(predictions, value, atol=0.05)


def test_derivatives_agree_with_finite_differences(fitted):
    x = X[:20]
    differences = [(fitted.predict(x + step) - fitted.predict(x - step)) / 2e-6 for step in 1e-6 * np.eye(3)]
    assert_allclose(fitted.derivatives(x), np.stack(differences, axis=2), rtol=1e-5, atol=1e-6)


def test_the_spread_is_that_of_the_means():
    # Two networks predict m + s and m - s, and the ensemble predicts their geometric mean.
    both = poisson(4, solver="lbfgs", max_iter=3, ensemble=2, dtype="float64").fit(X, COUNTS)
    one = poisson(4, solver="lbfgs", max_iter=3, restarts=2, dtype="float64").fit(X, COUNTS).predict(X)
    assert_allclose(both.spread(X), abs(one - both.predict(X) ** 2 / one) / 2, atol=1e-9)


def test_files_and_exports_give_the_predictions(fitted, tmp_path):
    expected, x = fitted.predict(X.astype("f")), X.astype("f")
    fitted.save(tmp_path / "m")
    assert_array_equal(tandem.load(tmp_path / "m", device="cpu").predict(x), expected)
    fitted.export(tmp_path / "m.c")
    assert_allclose(call(compile_c(tmp_path / "m.c").m_predict_double, x.astype("d"), 2), expected, rtol=1e-12)
    fitted.export(tmp_path / "m.onnx")
    assert_allclose(run_onnx(tmp_path / "m.onnx", x)[0], expected, rtol=1e-5)
    with pytest.raises(ValueError, match="cannot hold the exponential"):
        fitted.export(tmp_path / "m.eg")


def test_what_does_not_suit_the_loss_is_refused():
    with pytest.raises(ValueError, match="at least 0, not -1"):
        poisson().fit(X, COUNTS - 1)
    with pytest.raises(ValueError, match="at least 0, not -1"):
        tandem.Objective(tandem.Network("dense(1)", 3), X, COUNTS[:, None] - 1, "poisson")
    with pytest.raises(ValueError, match="scale them"):
        poisson(solver="lbfgs", scale="none").fit(X, COUNTS * 1e20)
    with pytest.raises(ValueError, match="is for regression"):
        tandem.MLPClassifier(loss="poisson").fit(X, COUNTS > 1)
    model = poisson(4).partial_fit(X, COUNTS)
    with pytest.raises(ValueError, match="cannot change from poisson to squared"):
        model.set_params(loss="squared_error").partial_fit(X, COUNTS)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_the_command_line_takes_counts_of_0_and_1_and_finds_a_negative_one(tmp_path):
    def write(y):
        np.savetxt(tmp_path / "t.csv", np.c_[X, y], "%g", ",", header="a,b,c,claims", comments="")

    write(COUNTS > 2)
    run(tmp_path, "train t.csv --target claims --loss poisson --solver lbfgs --hidden 4 --iterations 50 -o m")
    assert tandem.load(tmp_path / "m").predict(X).mean() == pytest.approx(np.mean(COUNTS > 2), rel=0.05)
    write(np.where(np.arange(len(X)) == 5, -2, COUNTS))
    message = refusal(tmp_path, "train t.csv --target claims --loss poisson -o n", 1)
    assert "line 7" in message and "at least 0, not -2" in message
