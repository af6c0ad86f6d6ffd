"""scikit-learn's own tests of MLPRegressor and MLPClassifier, run on Tandem's with their own defaults.

An error must have the expected type, but may have any message. A test that is listed here must fail, in the way that
its reason says. Every other test must pass.

The tests are those of the release in the folder TANDEM_TEST_SKLEARN, which the Makefile fills, or else of the
installed one.
"""

import math
import os

import pytest
from peer_suites import Swapped, load_swapped
from sklearn import neural_network

import tandem

NO_ERROR = pytest.fail.Exception  # From a block that should have raised.


def private(name):
    return AttributeError, f"it reads the private name {name}"


# By a test's name, with its parameters if only some fail.
DIFFERENT = {
    "test_gradient": private("_loss_grad_lbfgs"),
    "test_learning_rate_warmstart": private("_optimizer"),
    "test_adaptive_learning_rate": private("_optimizer"),
    "test_n_iter_no_change": private("_no_improvement_count"),
    "test_n_iter_no_change_inf": private("_no_improvement_count"),
    "test_fit": (AttributeError, "it makes a fitted model out of attributes, some of them private, with no fit"),
    "test_alpha": (AttributeError, "the default model is an ensemble, which has no coefs_"),
    "test_mlp_diverging_loss": (ValueError, "a fit that diverges is an error"),
    "test_preserve_feature_names[MLPClassifier]": (ValueError, "its y has one class, which Tandem refuses"),
    "test_mlp_param_dtypes[MLPRegressor-float32]": (
        AssertionError,
        "predictions are float64, to keep a target's digits",
    ),
    "test_nonfinite_params": (NO_ERROR, "values near the largest float64 are scaled and fitted"),
    "test_warm_start": (NO_ERROR, "a warm start takes rows that lack some of the classes"),
    "test_partial_fit_available[lbfgs-MLPClassifier]": (AssertionError, "every solver has partial_fit"),
    "test_partial_fit_available[lbfgs-MLPRegressor]": (AssertionError, "every solver has partial_fit"),
}

ESTIMATORS = [(neural_network.MLPClassifier, tandem.MLPClassifier), (neural_network.MLPRegressor, tandem.MLPRegressor)]
RELEASE = os.environ.get("TANDEM_TEST_SKLEARN")
SUITE = load_swapped("sklearn.neural_network.tests.test_mlp", ESTIMATORS, RELEASE)
SUITE["pytest"] = Swapped(pytest, [(pytest.raises, lambda expected, match=None: pytest.raises(expected))])
if "test_partial_fit_available" not in SUITE:  # Before scikit-learn 1.10, this test made that check.
    DIFFERENT["test_partial_fit_errors"] = (AssertionError, "every solver has partial_fit")
TESTS = {name: test for name, test in SUITE.items() if name.startswith("test_")}
globals().update(TESTS)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # Many of the tests provoke one in passing.


@pytest.fixture
def global_random_seed():
    return 42


@pytest.fixture(autouse=True)
def expect_the_differences(request):
    if difference := DIFFERENT.get(request.node.name, DIFFERENT.get(request.node.originalname)):
        error, reason = difference
        request.applymarker(pytest.mark.xfail(raises=error, reason=reason, strict=True))


def test_the_suite_has_tandems_classes_and_scikit_learn_keeps_its_own():
    assert (SUITE["MLPClassifier"], SUITE["MLPRegressor"]) == (tandem.MLPClassifier, tandem.MLPRegressor)
    assert neural_network.MLPClassifier is not tandem.MLPClassifier


@pytest.mark.skipif(RELEASE is None, reason="the count is for the release that the Makefile installs")
def test_at_least_50_of_the_65_tests_must_pass():
    cases = {
        name: math.prod(len(mark.args[1]) for mark in getattr(test, "pytestmark", []) if mark.name == "parametrize")
        for name, test in TESTS.items()
    }
    assert {name.partition("[")[0] for name in DIFFERENT} <= set(cases)
    assert sum(cases.values()) == 65
    assert 65 - sum(cases.get(name, 1) for name in DIFFERENT) >= 50
