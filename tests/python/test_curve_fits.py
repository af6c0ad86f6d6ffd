"""Levenberg-Marquardt on a user's function, and what does not depend on the size of the data."""

import os
import re
import warnings
from pathlib import Path

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import tandem

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
NIST = Path(os.environ.get("TANDEM_TEST_DATA", "absent")) / "data/nist"
needs_nist = pytest.mark.skipif(not NIST.is_dir(), reason="TANDEM_TEST_DATA does not hold NIST's problems")


def nist_problem(path):
    """The residuals with their Jacobian, the two starts, and the certified values."""
    text = path.read_text()
    left, right = re.search(r"^\s*(log\[y\]|y)\s*=(.*?)\+\s*e\s*$", text[text.index("Model:") :], re.S | re.M).groups()
    formula = compile(f"{' '.join(right.split())} - {left}".replace("[", "(").replace("]", ")"), path.name, "eval")
    names, *rows = (line.split() for line in text[text.rindex("Data:") + 5 :].strip().splitlines())
    known = {name: getattr(np, name) for name in ("exp", "log", "sin", "cos", "arctan", "pi")}
    known |= dict(zip(names, np.array(rows, float).T, strict=True))

    def residuals(p):
        stepped = p[:, None] + 1e-100j * np.eye(len(p))  # A complex step gives derivatives to the last digit.
        with np.errstate(all="ignore"):
            values = eval(
                formula, {"__builtins__": {}}, known | {f"b{i}": b[:, None] for i, b in enumerate(stepped, 1)}
            )
            return values[0].real, values.imag.T * 1e100

    return residuals, *np.array([line.split()[:3] for line in re.findall(r"^\s*b\d\s*=(.*)", text, re.M)], float).T


@needs_nist
def test_nists_problems_reach_four_digits():
    reached = []
    for residuals, *starts, certified in map(nist_problem, sorted(NIST.glob("*.dat"))):
        reached += [np.allclose(tandem.minimize(residuals, "lm", x0=x).x, certified, 1e-4, 0) for x in starts]
    assert (len(reached), sum(reached)) == (54, 54)


@needs_nist
def test_a_limit_that_costs_digits_warns():
    for name in ("Bennett5", "MGH09", "MGH10", "MGH17", "Lanczos3", "Thurber"):
        residuals, start, _, certified = nist_problem(NIST / f"{name}.dat")
        for limit in (10, 100):
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                found = tandem.minimize(residuals, "lm", x0=start, max_iterations=limit)
            assert np.allclose(found.x, certified, 1e-4, 0) or [w.category for w in caught] == [ConvergenceWarning]


@pytest.mark.parametrize("size", [1e-10, 2.0**-80, 2.0**40])
def test_the_size_of_the_residuals_or_a_parameter_changes_nothing(size, rng):
    J = size * rng.normal(size=(5, 2))
    np.testing.assert_allclose(tandem.minimize(lambda p: (J @ (p - [2, 1]), J), "lm", x0=[1, 3]).x, [2, 1])

    t = np.linspace(0, 1, 20)
    y = 3 * np.exp(-2 * t) + rng.normal(0, 0.1, 20)

    def fit(unit):
        def residuals(p):
            curve = np.exp(p[1] * t)
            return p[0] * curve - unit * y, np.column_stack([curve, p[0] * t * curve])

        return tandem.minimize(residuals, "lm", x0=[0, 0]).x / [unit, 1]

    np.testing.assert_allclose(fit(size), fit(1), rtol=1e-7)


def test_a_start_that_is_wrong_by_a_hundred_digits_is_recovered_from():
    t = np.linspace(0, 1, 20)
    found = tandem.minimize(lambda p: (np.exp(p * t) - np.exp(2 * t), (t * np.exp(p * t))[:, None]), "lm", x0=[250])
    np.testing.assert_allclose(found.x, 2)


def test_a_function_that_diverges_or_stops_early_says_so():
    with pytest.raises(ValueError, match="diverged: the loss grew"):
        tandem.minimize(lambda p: (p @ p, 2 * p), "backprop", x0=[1], learning_rate=3, max_iterations=10)
    for solver, function in {"lbfgs": lambda p: (p[0], [1]), "rprop": lambda p: (1, [np.nan])}.items():
        with pytest.raises(ValueError, match="diverged"):
            tandem.minimize(function, solver, x0=[1])
    assert tandem.minimize(lambda p: (p @ p + 1, 2 * p), x0=[0]).verdict == "sound"
    with pytest.warns(ConvergenceWarning, match="still falling.*raise max_iterations"):
        assert tandem.minimize(lambda p: (p @ p, 2 * p), "manhattan", x0=[1]).verdict == "unfinished"


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("estimator", [tandem.MLPRegressor, tandem.MLPClassifier])
def test_a_default_fit_is_the_same_for_multiplied_data(estimator, dtype, rng):
    x = np.column_stack([rng.normal(size=(24, 2)), np.tile([0.3, 0.1 + 0.2], 12)]).astype(dtype)
    y = np.sin(x[:, 0]) + x[:, 1]

    def answers(factor):
        model = estimator(dtype=dtype, device="cpu")
        if estimator is tandem.MLPClassifier:
            return model.fit(x * factor, y > 0).predict_proba(x.astype("f") * factor)
        return model.fit(x * factor, y * factor).predict(x.astype("f") * factor) / factor

    expected = answers(1)
    if estimator is tandem.MLPRegressor:
        np.testing.assert_allclose(expected, y, atol=0.01)
    for factor in (2.0**-80, 2.0**40):
        np.testing.assert_allclose(answers(factor), expected, atol=1e-5)


@pytest.mark.parametrize("factor", [1, 2.0**-80, 2.0**40])
def test_a_constant_target_is_predicted(factor, rng):
    x, y = rng.normal(size=(20, 1)), factor * np.tile([0.3, 0.1 + 0.2], 10)
    np.testing.assert_allclose(tandem.MLPRegressor().fit(x, y).predict(x), y, rtol=1e-5)


def test_lbfgs_goes_on_where_variables_differ_by_ten_digits():
    k = np.array([1e5, 1e-5])
    found = tandem.minimize(lambda p: (((k * p - 1) ** 2).sum(), 2 * k * (k * p - 1)), "lbfgs", x0=[0, 0])
    np.testing.assert_allclose(found.x, 1 / k)


def test_residuals_too_small_to_square_are_refused():
    with pytest.raises(ValueError, match="too small to square"):
        tandem.minimize(lambda p: (1e-200 * (p - 2), [[1e-200]]), "lm", x0=[1])
