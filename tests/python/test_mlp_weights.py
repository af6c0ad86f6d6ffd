"""Setting and pruning the weights of a plain network, through coefs_ and intercepts_."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from test_mlp_drop_in import CLASSES, LABELS, PLAIN, X, Z, by_hand

import tandem

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(
    params=[
        (tandem.MLPRegressor, 1e3 + 50 * Z[:, :2], "auto"),
        (tandem.MLPRegressor, 40 * CLASSES, "poisson"),
        (tandem.MLPClassifier, np.array(["9", "10"])[LABELS[:, 0]], "auto"),
        (tandem.MLPClassifier, np.array(["9", "10", "8"])[CLASSES], "auto"),
        (tandem.MLPClassifier, LABELS[:, :2], "auto"),
    ],
    ids=["numbers", "counts", "two classes", "three classes", "multi-label"],
)
def fitted(request):
    estimator, y, loss = request.param
    return estimator(**PLAIN, loss=loss, dtype="float64").fit(X, y), y


def regressor(x=X, **parameters):
    return tandem.MLPRegressor(**{**PLAIN, **parameters}).fit(x, Z[:, 0])


def outputs(model, x=X):
    return getattr(model, "predict_proba", model.predict)(x).reshape(len(x), -1)[:, -model.n_outputs_ :]


def test_another_models_weights_give_its_predictions(fitted):
    model, y = fitted
    other = clone(model).set_params(random_state=1).fit(X[:30], y[:30])  # It has another scaling.
    model.coefs_, model.intercepts_ = other.coefs_, other.intercepts_
    assert_allclose(outputs(model), outputs(other), rtol=1e-8, atol=1e-10)
    model.coefs_[0][:] = 0
    assert other.coefs_[0].all()


def test_changes_in_place_reach_predictions_files_and_copies(fitted, tmp_path):
    def loaded(model):
        model.save(tmp_path / "m")
        return tandem.load(tmp_path / "m")

    model, _ = fitted
    coefs = model.coefs_
    for unit, use in enumerate([lambda same: same, loaded, copy.copy, lambda it: pickle.loads(pickle.dumps(it))]):
        before = outputs(model)
        coefs[0][1, unit] = 0
        coefs[1] = 0.9 * coefs[1]
        model.intercepts_[-1] += 0.1
        expected, result = by_hand(model, X), use(model)
        assert not np.allclose(expected, before)
        assert_allclose(outputs(result), expected, rtol=1e-9, atol=1e-9)
        assert result.coefs_[0][1, unit] == 0


def test_reading_the_weights_or_assigning_the_same_changes_nothing():
    x = X.astype("f")
    model = regressor(x)
    before = model.predict(x)
    assert model.coefs_[0].dtype == "f"
    assert_array_equal(model.predict(x), before)
    model.intercepts_ = [biases.tolist() for biases in model.intercepts_]
    assert_array_equal(model.predict(x), before)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_training_goes_on_from_changed_weights_and_earlier_arrays_become_read_only(method):
    model = regressor(solver="adam", learning_rate_init=1e-6, max_iter=1, warm_start=True)
    weights = model.coefs_[1]
    weights[:] = 0.5
    getattr(model, method)(X, Z[:, 0])
    assert 0 < abs(model.coefs_[1] - 0.5).max() < 1e-4
    with pytest.raises(ValueError, match="read-only"):
        weights[:] = 0


def test_bad_weights_are_refused_and_can_be_mended():
    model = regressor()
    before, first = model.predict(X), model.coefs_[0]
    for bad, message in [(first.T, "must have the shapes"), (first * np.nan, "finite"), (first * 1e300, "float32")]:
        with pytest.raises(ValueError, match=message):
            model.coefs_ = [bad, *model.coefs_[1:]]
        assert_array_equal(model.predict(X), before)
        model.coefs_[0] = bad
        with pytest.raises(ValueError, match=message):
            model.predict(X)
        model.coefs_[0] = first
        assert_array_equal(model.predict(X), before)
    model.coefs_.pop()
    assert_array_equal(model.fit(X, Z[:, 0]).predict(X), before)


def test_only_a_fitted_plain_network_takes_weights():
    coefs = regressor().coefs_
    with pytest.raises(NotFittedError):
        tandem.MLPRegressor().coefs_ = coefs
    with pytest.raises(AttributeError, match="ensemble of 2"):
        regressor(ensemble=2).coefs_ = coefs
