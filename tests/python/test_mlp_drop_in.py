"""The dense estimators' parameters and attributes mean what scikit-learn's do."""

import pickle
import warnings
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.special
from sklearn import neural_network
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import tandem

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

Z = np.random.default_rng(0).normal(size=(60, 3))
X = Z * [1000, 0.01, 1] + [5e4, -3, 0]
CLASSES = np.digitize(Z[:, 0] + Z[:, 1], [-0.5, 0.5])
LABELS = (Z > [0, 0.5, -0.5]).astype(int)
PLAIN = {"hidden_layer_sizes": (5, 4), "activation": "tanh", "solver": "lbfgs", "max_iter": 20, "device": "cpu"}


def by_hand(model, x):
    for weights, biases in zip(model.coefs_[:-1], model.intercepts_[:-1], strict=True):
        x = np.tanh(x @ weights + biases)
    sums = x @ model.coefs_[-1] + model.intercepts_[-1]
    ends = {"identity": sums, "logistic": scipy.special.expit(sums), "softmax": scipy.special.softmax(sums, 1)}
    return np.exp(sums) if model.out_activation_ == "exp" else ends[model.out_activation_]


@pytest.mark.parametrize("solver", ["sgd", "adam", "lbfgs"])
@pytest.mark.parametrize("name", ["MLPRegressor", "MLPClassifier"])
def test_all_of_scikit_learns_parameters_are_taken_without_a_warning(name, solver):
    parameters = getattr(neural_network, name)(solver=solver, hidden_layer_sizes=3, max_iter=2).get_params()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", ConvergenceWarning)
        model = getattr(tandem, name)(**parameters).fit(X, CLASSES).partial_fit(X, CLASSES)
    assert (model.solver_, model.t_) == (solver, 3 * 60)


@pytest.mark.parametrize(
    "parameters",
    [
        {"solver": "sgd", "momentum": 0.7, "nesterovs_momentum": False},
        {"solver": "sgd", "momentum": 0.7, "nesterovs_momentum": True},
        {"solver": "sgd", "momentum": 0, "learning_rate": "invscaling", "power_t": 0.3},
        {"solver": "adam", "beta_1": 0.6, "beta_2": 0.9, "epsilon": 1e-14},
    ],
)
def test_the_steps_are_scikit_learns_from_the_same_start(parameters, device):
    shared = {"hidden_layer_sizes": 4, "activation": "tanh", "alpha": 0, "batch_size": 20, "shuffle": False}
    shared |= {"learning_rate_init": 0.05, "max_iter": 4, **parameters}
    ours = tandem.MLPClassifier(**shared, scale="none", dtype="float64", device=device)
    start = clone(ours).set_params(max_seconds=0).fit(Z, CLASSES)
    theirs = neural_network.MLPClassifier(**shared)
    drawn = zip(start.coefs_, start.intercepts_, strict=True)
    theirs._init_coef = lambda *_: tuple(values.copy() for values in next(drawn))
    ours.fit(Z, CLASSES)
    theirs.fit(Z, CLASSES)
    for own, their in zip(ours.coefs_ + ours.intercepts_, theirs.coefs_ + theirs.intercepts_, strict=True):
        np.testing.assert_allclose(own, their, atol=1e-9)
    assert (ours.t_, ours.n_iter_, ours.n_layers_) == (theirs.t_, theirs.n_iter_, theirs.n_layers_)


@pytest.mark.parametrize(
    ("parameters", "solver"),
    [
        ({"learning_rate_init": 0.01}, "adam"),
        ({"batch_size": 9}, "adam"),
        ({"shuffle": False}, "adam"),
        ({"learning_rate": "constant"}, "adam"),
        ({"beta_1": 0.8, "momentum": 0.9}, "adam"),
        ({"tol": 0.1}, "adam"),
        ({"early_stopping": True}, "adam"),
        ({"momentum": 0.5, "batch_size": 9}, "sgd"),
        ({"learning_rate": "adaptive", "early_stopping": True}, "sgd"),
        ({"max_fun": 50, "tol": 0.1}, "lbfgs"),
        ({"bayesian": True, "tol": 0.1}, "lm"),
    ],
)
def test_a_parameter_chooses_the_solver_that_uses_it(parameters, solver):
    implied = tandem.MLPRegressor(3, alpha="auto" if solver == "lm" else 1, max_iter=3, device="cpu", **parameters)
    named = clone(implied).set_params(solver=solver).fit(X, CLASSES)
    assert implied.fit(X, CLASSES).solver_ == solver
    np.testing.assert_array_equal(implied.predict(X), named.predict(X))


def test_a_fit_warns_if_its_limit_comes_before_its_own_test_of_convergence():
    model = tandem.MLPRegressor((), solver="sgd", learning_rate_init=0.2, tol=1e-3, n_iter_no_change=60, device="cpu")
    for limit, expectation in [(50, pytest.warns(ConvergenceWarning, match="raise max_iter")), (200, nullcontext())]:
        with warnings.catch_warnings(), expectation:
            warnings.simplefilter("error" if limit == 200 else "always")
            model.set_params(max_iter=limit).fit(X, CLASSES)
    assert model.summary_.stop_reason == "stagnation"


def test_bad_parameters_are_named():
    for parameters, error, message in [
        ({"learning_rate": 0.1}, ValueError, "a rate is learning_rate_init"),
        ({"shuffle": "no"}, TypeError, "shuffle must be True or False"),
        ({"tol": -1}, ValueError, "tolerance must be"),
        ({"beta_2": 1}, ValueError, "below 1"),
        ({"effort": "much"}, ValueError, "quick, standard or thorough"),
        ({"early_stopping": True, "validation_fraction": 0.01}, ValueError, "too small to score"),
    ]:
        with pytest.raises(error, match=message):
            tandem.MLPRegressor(**parameters).fit(X, CLASSES)


@pytest.mark.parametrize(
    ("estimator", "y", "activation", "outputs"),
    [
        (tandem.MLPRegressor, 1e3 + 50 * Z[:, 0], "identity", 1),
        (tandem.MLPRegressor, X[:, :2], "identity", 2),
        (tandem.MLPClassifier, np.array(["9", "10"])[LABELS[:, 0]], "logistic", 1),
        (tandem.MLPClassifier, np.array(["9", "10", "8"])[CLASSES], "softmax", 3),
        (tandem.MLPClassifier, LABELS, "logistic", 3),
    ],
)
def test_a_forward_pass_by_hand_gives_the_predictions(estimator, y, activation, outputs, tmp_path):
    fitted = estimator(**PLAIN, dtype="float64").fit(X, y)
    fitted.save(tmp_path / "m")
    expected = getattr(fitted, "predict_proba", fitted.predict)(X).reshape(60, -1)[:, -outputs:]
    for model in (fitted, tandem.load(tmp_path / "m"), pickle.loads(pickle.dumps(fitted))):
        assert [weights.shape for weights in model.coefs_] == [(3, 5), (5, 4), (4, outputs)]
        assert (model.n_layers_, model.n_outputs_, model.out_activation_) == (4, outputs, activation)
        np.testing.assert_allclose(by_hand(model, X), expected, rtol=1e-9, atol=1e-9)
        assert model.held_out_ is None
    with pytest.raises(AttributeError, match="not stored"):
        _ = tandem.load(tmp_path / "m").t_


@pytest.mark.parametrize(
    ("parameters", "attribute", "message"),
    [
        ({"ensemble": 2}, "coefs_", "ensemble of 2; name a solver"),
        ({"ensemble": 2}, "best_loss_", "name a solver"),
        ({"scale": "robust"}, "intercepts_", "scale='standard'"),
        ({"categorical_features": [0]}, "coefs_", "categorical_features"),
        ({"loss": "squared_error"}, "out_activation_", "loss='log_loss'"),
    ],
)
def test_a_model_that_is_no_plain_network_says_how_to_get_one(parameters, attribute, message):
    model = tandem.MLPClassifier(**PLAIN, **parameters)
    with pytest.raises(NotFittedError):
        getattr(model, attribute)
    with pytest.raises(AttributeError, match=message):
        getattr(model.fit(LABELS, CLASSES), attribute)


def test_the_records_of_a_training_go_on_with_it():
    model = tandem.MLPRegressor(4, device="cpu")
    losses = [model.partial_fit(X[:rows], Z[:rows, 0]).loss_ for rows in (60, 20, 40)]
    assert (model.t_, len(model.loss_curve_), model.best_loss_, model.validation_scores_) == (120, 3, min(losses), None)
    assert len(model.set_params(solver="adam", max_iter=2).fit(X, Z[:, 0]).loss_curve_) == 2


@pytest.mark.parametrize(
    ("estimator", "y"),
    [(tandem.MLPRegressor, X[:, :2]), (tandem.MLPClassifier, CLASSES), (tandem.MLPClassifier, LABELS)],
)
def test_the_validation_scores_rise_to_the_models_score(estimator, y, device):
    model = estimator(8, learning_rate_init=0.05, early_stopping=True, validation_fraction=0.5, device=device)
    model.set_params(max_iter=30).fit(np.tile(X, (10, 1)), np.concatenate([y] * 10))
    assert (len(model.validation_scores_), model.best_loss_) == (model.n_iter_, None)
    assert model.validation_scores_[0] < 0.9 < model.best_validation_score_
    # The held-out rows are a sample of these.
    assert model.validation_scores_[model.summary_.kept_iteration - 1] == pytest.approx(model.score(X, y), abs=0.03)


@pytest.mark.parametrize(
    "convert", [np.asarray, np.ndarray.tolist, scipy.sparse.csr_array, pd.DataFrame, lambda y: y.astype(bool)]
)
def test_multilabel_targets(convert, device, tmp_path):
    fitted = tandem.MLPClassifier(8, solver="lbfgs", loss="log_loss", device=device).fit(X, convert(LABELS))
    fitted.save(tmp_path / "m")
    for model in (fitted, tandem.load(tmp_path / "m"), pickle.loads(pickle.dumps(fitted))):
        assert (model.classes_.tolist(), model.score(X, convert(LABELS))) == ([0, 1, 2], 1)
        np.testing.assert_array_equal(model.predict(X), LABELS, strict=True)
        np.testing.assert_array_equal(model.predict_proba(X) > 0.5, LABELS)


def test_multilabel_targets_in_batches():
    model = tandem.MLPClassifier(8, learning_rate_init=0.05, device="cpu")
    for _ in range(40):
        for rows in np.split(np.arange(60), 2):
            model.partial_fit(X[rows], scipy.sparse.csr_matrix(LABELS[rows]), classes=[0, 1, 2])
    assert model.score(X, LABELS) > 0.9
    for y, classes, message in [
        (CLASSES, None, "must have 3 columns"),
        (2 * LABELS, None, "a 0 or 1 for each label, not 2"),
        (LABELS, [0, 1], "its columns, 0 to 2"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(X, y, classes=classes)


def test_sgd_has_momentum_by_default_for_multilabel_targets_alone():
    for y, momentum in [(LABELS, 0.9), (CLASSES, 0)]:
        model = tandem.MLPClassifier(3, solver="sgd", max_iter=3, device="cpu")
        assert model.fit(X, y).loss_ == model.set_params(momentum=momentum).fit(X, y).loss_


def test_multilabel_rows_with_a_gap_can_be_dropped():
    gappy = np.where(np.arange(180).reshape(60, 3) == 4, np.nan, LABELS)
    with pytest.raises(ValueError, match="missing"):
        tandem.MLPClassifier(**PLAIN).fit(X, gappy)
    model = tandem.MLPClassifier(**PLAIN, missing="drop").fit(X, gappy)
    assert model.dropped_rows_ == 1
    assert model.score(X, gappy) == model.score(np.delete(X, 1, 0), np.delete(LABELS, 1, 0))


def test_the_default_fit_says_how_good_it_is(tmp_path):
    fitted = tandem.MLPRegressor(effort="quick", device="cpu").fit(X, Z[:, 0])
    fitted.save(tmp_path / "m")
    assert fitted.held_out_["score"] > 0.9 and fitted.held_out_["linear"] > 0.9 and fitted.held_out_["constant"] < 0.1
    assert sum(candidate["share"] for candidate in fitted.candidates_) == pytest.approx(1)
    for model in (tandem.load(tmp_path / "m"), pickle.loads(pickle.dumps(fitted))):
        assert (model.held_out_, model.network_) == (fitted.held_out_, fitted.network_)
        assert "held-out R squared" in model._repr_html_().split("</tr>")[0]
    with pytest.raises(AttributeError, match="name a solver"):
        _ = fitted.coefs_
