"""Every keyword of minimize, Network and Objective changes the result or is refused."""

import inspect

import numpy as np
import pytest

import tandem
from tandem import _core
from tandem._solvers import SOLVERS

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X, Y = np.random.default_rng(0).normal(size=(2, 24, 2))

# Another value for each option, and for some solvers a start from which every option matters.
OTHER = {
    "max_iterations": 2, "target_loss": 1e9, "max_seconds": 0, "initial_step": 0.11, "min_step": 0.09, "max_step": 0.1,
    "growth": 2, "shrinkage": 0.1, "step": 0.1, "learning_rate": 0.02, "momentum": 0.5, "max_growth": 1, "decay": 0.1,
    "damping": 0.5, "damping_drop": 0.1, "damping_boost": 9, "bayesian": True, "memory": 1, "flattening": 0.1,
    "sufficient_decrease": 0.8, "curvature_rows": 9, "cg_tolerance": 0.9, "max_cg_steps": 1, "curvature_form": "stored",
    "seed": 1, "gradient_rows": 6, "gradient_growth": 2, "batch_size": 5, "loss_rows": 3, "beta1": 0.5, "beta2": 0.5,
    "epsilon": 0.1, "anneal": True, "keep_best": True, "stagnation": 1, "patience": 1, "tolerance": 0.5,
    "shuffle": False, "nesterov": True, "schedule": "constant", "power": 0.1, "gradient_tolerance": 9,
    "max_evaluations": 3,
}  # fmt: skip
STARTS = {
    "sgd": {"batch_size": 8, "momentum": 0.1, "schedule": "invscaling"},
    "adam": {"batch_size": 8},
    "manhattan": {"step": 0.3},
    "newton": {"curvature_rows": 2, "damping": 0.05, "gradient_rows": 12},
}


def keywords(function):
    return set(inspect.signature(function).parameters) - {"self"}


def options_of(struct):
    return [name for name in dir(struct) if not name.startswith("_")]


def network(**options):
    return tandem.Network(**{"text": "dense(3) tanh dense(2)", "input_shape": 2, "device": "cpu", **options})


def minimized(solver, validates=False, **options):
    net = network(dtype="float64")
    validation = tandem.Objective(net, Y, X) if validates else None
    options = {"max_iterations": 20, **STARTS.get(solver, {}), **options}
    summary = tandem.minimize(tandem.Objective(net, X, Y), solver, validation=validation, **options)
    return net.parameters.tolist(), summary.final_loss, summary.iterations, summary.curvature_form


@pytest.mark.parametrize("solver", ["irprop+", *SOLVERS])
def test_a_solver_takes_its_own_options_and_no_others(solver):
    own, usual = options_of(SOLVERS.get(solver, _core.RpropOptions)), minimized(solver)
    for name in [*own, "max_iterations", "target_loss", "max_seconds"]:
        assert minimized(solver, **{name: OTHER[name]}) != usual, name
        assert name in tandem.minimize.__doc__
    for name in set(OTHER) - {*own, *options_of(_core.Stopping)}:
        with pytest.raises(TypeError, match="has no option"):
            minimized(solver, **{name: OTHER[name]})


def test_the_rules_for_stopping():
    for name in options_of(_core.Stopping):
        validates = name == "patience"
        start = {"stagnation": 5, "step": 0.01} if name == "tolerance" else {}
        usual = minimized("manhattan", validates, **start)
        assert minimized("manhattan", validates, **start, **{name: OTHER[name]}) != usual, name
    with pytest.raises(ValueError, match="give validation"):
        minimized("lbfgs", patience=50)
    with pytest.raises(ValueError, match="keep_best needs validation"):
        minimized("lm", bayesian=True, keep_best=True)


def test_networks_and_objectives():
    others = {"text": "dense(2)", "input_shape": 3, "dtype": "float64", "seed": 1}
    assert keywords(tandem.Network) == {*others, "device", "tf32"}  # These two are tested with the devices.
    for name, value in others.items():
        assert network(**{name: value}).parameters.tolist() != network().parameters.tolist(), name

    def drawn(initializer="range", **options):
        (net := network()).initialize(initializer, **options)
        return net.parameters.tolist()

    others = {"initializer": "consistent", "seed": 1, "low": 0, "high": 2}
    assert keywords(tandem.Network.initialize) == set(others)
    assert all(drawn(**{name: value}) != drawn() for name, value in others.items())
    with pytest.raises(ValueError, match="low and high are for"):
        drawn("normal", low=0)

    def value(**options):
        return tandem.Objective(**{"network": network(), "x": X, "y": Y, "loss": "huber", **options}).value()

    others = {"network": network(seed=1), "x": Y, "y": X, "loss": "squared", "l2": 1, "huber_delta": 0.1}
    others["sample_weight"] = np.arange(24)
    assert keywords(tandem.Objective) == set(others)
    assert all(value(**{name: other}) != value() for name, other in others.items())
    with pytest.raises(ValueError, match="a delta is for the loss huber"):
        value(loss="squared", huber_delta=2)
