"""Every parameter of the dense estimators changes the result as documented, or is refused."""

import numpy as np
import pytest
from command_line import parameters_of

import tandem

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X = np.column_stack([np.arange(40) % 4, np.random.default_rng(0).normal(size=(40, 2))])
Y = (np.arange(40) % 3 == 0).astype(int)
ESTIMATORS = [tandem.MLPRegressor, tandem.MLPClassifier]
USUAL = {"hidden_layer_sizes": 3, "solver": "lbfgs", "max_iter": 3, "device": "cpu"}
SGD, RPROP = {"solver": "sgd", "batch_size": 8}, {"solver": "rprop"}
BATCHES = {"solver": "adam", "batch_size": 8}
ADAM, AUTO, LINEAR = {"solver": "adam"}, {"solver": "auto"}, {"hidden_layer_sizes": ()}
STALLED = {"solver": "manhattan", "learning_rate_init": 0.1, "max_iter": 99}
# Contexts that are more than parameters: a fit that goes on from the usual one, and a first partial_fit.
WARM, PARTIAL = {"warm_start": True}, {"solver": "auto", "method": "partial_fit"}


def ends_by(reason):
    return lambda model: model.summary_.stop_reason == reason


def is_validated(model):
    return model.summary_.validation_loss is not None


# A value; a context in which it changes the result; its effect there, if that has a name; the contexts that refuse it.
PARAMETERS = {
    "hidden_layer_sizes": ((4, 2), {}, lambda m: m.network_.startswith("dense(4) tanh dense(2)"), [WARM]),
    "activation": ("logistic", {}, lambda m: "sigmoid" in m.network_, [LINEAR, WARM]),
    "solver": ("lm", {}, lambda m: m.solver_ == "lm", []),
    "alpha": (5, {}, lambda m: m.l2_ in (5 / 40, 10 / 40), [{"solver": "lm", "bayesian": True}]),
    "bayesian": (
        True,
        {"solver": "lm"},
        lambda m: m.summary_.effective_parameters > 0,
        [{}, {"solver": "lm", "alpha": 0}],
    ),
    "loss": ("huber", {"scale": "none", "initializer": "nguyen_widrow"}, None, []),
    "huber_delta": (0.1, {"loss": "huber"}, None, [{}]),
    "class_weight": ("balanced", {}, None, [PARTIAL]),
    "categorical_features": ([0], {}, None, [WARM]),
    "missing": ("fill", {}, lambda m: np.isfinite(m.predict([[0, np.nan, 0]])), []),
    "ensemble": (2, {}, lambda m: m.ensemble_ == 2, [WARM]),
    "restarts": (6, {}, lambda m: m.ensemble_ == 1, [WARM, PARTIAL]),
    "initializer": ("range", {}, None, [WARM]),
    "warm_start": (True, {}, None, []),
    "callback": (lambda now: False, {}, ends_by("callback"), []),
    "checkpoint": ("state", {}, None, [PARTIAL]),
    "resume": ("ended", {"callback": lambda now: False}, ends_by("iteration_limit"), [ADAM, PARTIAL]),
    "effort": ("quick", AUTO, None, [{}]),
    "batch_size": (8, ADAM, None, [RPROP]),
    "learning_rate_init": (0.01, ADAM, None, [RPROP]),
    "shuffle": (False, BATCHES, None, [RPROP]),
    "learning_rate": ("invscaling", SGD, None, [RPROP]),
    "power_t": (0.1, {**SGD, "learning_rate": "invscaling"}, None, [RPROP]),
    "momentum": (0.5, SGD, None, [RPROP]),
    "nesterovs_momentum": (True, {**SGD, "momentum": 0.5}, None, [RPROP]),
    "beta_1": (0.5, ADAM, None, [RPROP]),
    "beta_2": (0.5, ADAM, None, [RPROP]),
    "epsilon": (0.5, ADAM, None, [RPROP]),
    "max_fun": (2, {}, ends_by("evaluation_limit"), [RPROP]),
    "tol": (9.0, {}, ends_by("small_gradient"), [{**PARTIAL, **RPROP}]),
    "anneal": (True, ADAM, None, [{}, PARTIAL]),
    "max_iter": (2, {}, lambda m: m.n_iter_ == 2, []),
    "max_seconds": (0, {}, ends_by("time_limit"), []),
    "early_stopping": (True, {}, is_validated, [PARTIAL, {"validation_fraction": 0}]),
    "validation_fraction": (0.3, {}, is_validated, [{**PARTIAL, **RPROP}, {**RPROP, "early_stopping": False}]),
    "n_iter_no_change": (1, STALLED, ends_by("stagnation"), [{**PARTIAL, **RPROP}]),
    "scale": ("none", {}, None, [WARM]),
    "random_state": (1, {}, None, []),
    "verbose": (True, {}, None, []),
    "dtype": ("float64", {}, None, []),
    "tf32": (True, None, None, [{}]),
    "device": ("cuda:99", None, None, [{}]),
    "memory_limit": (100, None, None, [{}]),
}


def fitted(estimator, context, change):
    """The estimator has had the usual fit already, unless its first call is to partial_fit."""
    parameters = {**context, **change}
    method = parameters.pop("method", "fit")
    model = estimator(**USUAL)
    if method == "fit":
        model.fit(X, Y)
    return getattr(model.set_params(**parameters), method)(X, Y)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_no_parameter_is_forgotten(estimator):
    assert set(estimator().get_params()) == set(PARAMETERS)
    # tests/python/test_scaling.py has comm, test_surrogates.py gradients, and test_mlp.py the arguments of partial_fit.
    assert parameters_of(estimator.fit) - {"gradients"} == {"sample_weight", "X_val", "y_val", "comm"}
    assert parameters_of(estimator.partial_fit) - {"sample_weight"} == (
        {"classes"} if estimator is tandem.MLPClassifier else set()
    )
    assert estimator(**USUAL).fit(X, Y, X[:, 0]).loss_ != estimator(**USUAL).fit(X, Y).loss_


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_validation_rows_give_the_held_out_score(estimator):
    model = estimator(effort="quick").fit(X[:-9], Y[:-9], X_val=X[-9:], y_val=Y[-9:])
    assert model.held_out_ != estimator(effort="quick").fit(X[:-9], Y[:-9], X_val=X[:9], y_val=Y[:9]).held_out_
    with pytest.raises(ValueError, match="both X_val and y_val"):
        model.fit(X, Y, X_val=X)
    with pytest.raises(ValueError, match="X_val goes with neither"):
        estimator(early_stopping=False).fit(X, Y, X_val=X, y_val=Y)


@pytest.mark.parametrize("name", PARAMETERS)
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_parameter_changes_the_result_or_is_refused(estimator, name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    estimator(**USUAL, checkpoint="ended").fit(X, Y)
    value, context, effect, refusing = PARAMETERS[name]
    if (estimator, name) == (tandem.MLPRegressor, "class_weight"):
        context, refusing = None, [{}]

    def outcome(model):
        model.save("model")
        return {file.name: file.read_bytes() for file in tmp_path.iterdir()}, capsys.readouterr().out

    if context is not None:
        before = outcome(fitted(estimator, context, {}))
        model = fitted(estimator, context, {name: value})
        assert outcome(model) != before
        assert effect is None or effect(model)
    for other in refusing:
        with pytest.raises((ValueError, MemoryError, tandem.DeviceError)):
            fitted(estimator, other, {name: value})


@pytest.mark.parametrize(
    ("name", "value", "context"),
    [
        *((name, PARAMETERS[name][0], {}) for name in ("batch_size", "learning_rate_init", "shuffle", "epsilon")),
        *((name, PARAMETERS[name][0], ADAM) for name in ("learning_rate", "momentum", "max_fun")),
        *((name, PARAMETERS[name][0], SGD) for name in ("power_t", "beta_1", "beta_2")),
        *((name, PARAMETERS[name][0], PARTIAL) for name in ("tol", "n_iter_no_change", "validation_fraction")),
        ("effort", "quick", PARTIAL),
        ("learning_rate", "adaptive", {**PARTIAL, **SGD}),
        ("validation_fraction", 0.3, {"early_stopping": False}),
    ],
)
def test_what_scikit_learn_does_not_use_gives_a_warning(name, value, context):
    with pytest.warns(UserWarning, match=f"{name}={value!r} is "):
        model = fitted(tandem.MLPRegressor, context, {name: value})
    np.testing.assert_array_equal(model.predict(X), fitted(tandem.MLPRegressor, context, {}).predict(X))


@pytest.mark.parametrize("activation", ["silu", "gelu"])
def test_the_gated_activations(activation):
    model = fitted(tandem.MLPRegressor, {}, {"activation": activation})
    z = X @ model.coefs_[0] + model.intercepts_[0]
    gate = z if activation == "silu" else np.sqrt(8 / np.pi) * (z + 0.044715 * z**3)
    expected = z / (1 + np.exp(-gate)) @ model.coefs_[1] + model.intercepts_[1]
    np.testing.assert_allclose(model.predict(X), expected.ravel(), atol=1e-5)


def test_an_unknown_activation_is_refused_without_a_hidden_layer():
    with pytest.raises(ValueError, match="activation 'swish'"):
        tandem.MLPRegressor((), "swish").fit(X, Y)
    assert tandem.MLPRegressor((), "identity").fit(X, Y).network_ == "dense(1)"
