import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tandem


def outputs(theta, x):
    hidden = np.tanh(x @ theta[:12].reshape(4, 3).T + theta[12:16])
    return hidden @ theta[16:24].reshape(2, 4).T + theta[24:]


@pytest.fixture
def problem(device, rng):
    network = tandem.Network("dense(4) tanh dense(2)", input_shape=(3,), dtype="float64", device=device)
    return network, rng.normal(size=(50, 3)), rng.normal(size=(50, 2))


def test_value_and_gradient_follow_the_definition(problem, rng):
    network, x, y = problem
    network.parameters = theta = rng.normal(size=26)
    objective = tandem.Objective(network, x, y, loss="squared", l2=0.3)

    def loss(theta):
        return 0.15 * theta @ theta + np.square(outputs(theta, x) - y).sum(1).mean()

    assert_allclose(network(x), outputs(theta, x), atol=1e-14)
    assert_allclose(objective.value(), loss(theta), rtol=1e-14)
    assert_allclose(objective.gradient(), [loss(theta + 1e-30j * unit).imag * 1e30 for unit in np.eye(26)], atol=1e-13)
    assert_allclose(pickle.loads(pickle.dumps(network))(x), network(x), rtol=0)


def test_cross_entropy_takes_class_numbers(problem):
    network, x, y = problem
    classes = y.argmax(1)
    z = network(x)
    expected = np.mean(np.log(np.exp(z).sum(1)) - z[np.arange(50), classes])
    assert_allclose(tandem.Objective(network, x, classes, "cross_entropy").value(), expected, rtol=1e-14)


@pytest.mark.parametrize(
    ("solver", "options"),
    [
        ("irprop+", {"initial_step": 0.1, "max_step": 50}),
        ("rprop-", {}),
        ("sgd", {"momentum": 0.5}),
        ("adam", {"batch_size": 10}),
    ],
)
def test_minimize_updates_the_network_and_reports(problem, solver, options):
    network, x, y = problem
    objective = tandem.Objective(network, x, y)
    before = objective.value()
    x[:] = np.nan
    summary = tandem.minimize(objective, solver=solver, max_iterations=25, **options)
    assert (summary.stop_reason, len(summary.history)) == ("iteration_limit", 25)
    assert summary.history[0].keys() == {"loss", "seconds"}
    assert_allclose([summary.history[0]["loss"], summary.final_loss], [before, objective.value()], rtol=1e-14)
    assert summary.final_loss < before


def test_mistakes_are_named(problem):
    network, x, y = problem
    objective = tandem.Objective(network, x, y)
    with pytest.raises(TypeError, match="no option 'learning_rate'"):
        tandem.minimize(objective, "rprop", learning_rate=1)
    with pytest.raises(TypeError, match="max_iterations cannot be 'many'"):
        tandem.minimize(objective, max_iterations="many")
    with pytest.raises(ValueError, match="unknown solver"):
        tandem.minimize(objective, "magic")
    with pytest.raises(ValueError, match="26 parameters"):
        network.parameters = [1, 2]
