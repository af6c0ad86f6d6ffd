"""scikit-learn's parameters for its solvers: the library's option for each, and the solvers that use it."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._estimator import whole_number
from ._warnings import warn

STOCHASTIC_SOLVERS = ("sgd", "adam")
SKLEARN_SOLVERS = (*STOCHASTIC_SOLVERS, "lbfgs")


def _number(value: Any, name: str) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be a number, not {value!r}") from None


def _flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def _patience(value: Any, name: str) -> int:
    return 2**63 - 1 if value == math.inf else whole_number(value, name)


def _schedule(value: Any, name: str) -> str:
    if value not in ("constant", "invscaling", "adaptive"):
        raise ValueError(
            f"{name} must be 'constant', 'invscaling' or 'adaptive', not {value!r}; a rate is learning_rate_init"
        )
    return str(value)


class Parameter(NamedTuple):
    option: str
    convert: Callable[[Any, str], Any]
    solvers: tuple[str, ...]  # Those of scikit-learn's solvers that use it.
    sklearn_default: Any
    left_out: str | None = None  # The value that leaves the choice to Tandem.


PARAMETERS = {
    "batch_size": Parameter("batch_size", whole_number, STOCHASTIC_SOLVERS, "auto", left_out="auto"),
    "learning_rate_init": Parameter("learning_rate", _number, STOCHASTIC_SOLVERS, 0.001),
    "shuffle": Parameter("shuffle", _flag, STOCHASTIC_SOLVERS, True),
    "learning_rate": Parameter("schedule", _schedule, ("sgd",), "constant"),
    "power_t": Parameter("power", _number, ("sgd",), 0.5),
    "momentum": Parameter("momentum", _number, ("sgd",), 0.9),
    "nesterovs_momentum": Parameter("nesterov", _flag, ("sgd",), True),
    "beta_1": Parameter("beta1", _number, ("adam",), 0.9),
    "beta_2": Parameter("beta2", _number, ("adam",), 0.999),
    "epsilon": Parameter("epsilon", _number, ("adam",), 1e-8),
    "max_fun": Parameter("max_evaluations", whole_number, ("lbfgs",), 15000),
    "tol": Parameter("tolerance", _number, SKLEARN_SOLVERS, 1e-4),
    "n_iter_no_change": Parameter("patience", _patience, SKLEARN_SOLVERS, 10),
}


def given_parameters(estimator: object, names: Iterable[str]) -> dict[str, Any]:
    """The values of those parameters that are not left out, in the library's types."""
    return {
        name: PARAMETERS[name].convert(value, name)
        for name in names
        if (value := getattr(estimator, name)) != PARAMETERS[name].left_out
    }


def set_parameters(options: _core.TrainOptions, given: Mapping[str, Any]) -> None:
    for name, value in given.items():
        setattr(options, PARAMETERS[name].option, value)


def warn_of_unused(name: str, value: Any, circumstance: str) -> None:
    warn("parameter", f"{name}={value!r} is not used {circumstance}, as in scikit-learn")


def _why_unused(name: str, given: Mapping[str, Any], solver: str, is_partial: bool) -> str | None:
    if solver in SKLEARN_SOLVERS and solver not in PARAMETERS[name].solvers:
        return f"by the solver {solver!r}"
    if name == "power_t" and given.get("learning_rate") != "invscaling":
        return "unless learning_rate is 'invscaling'"
    if is_partial and name in ("tol", "n_iter_no_change"):
        return "by partial_fit"
    return None


def used_parameters(given: Mapping[str, Any], solver: str, is_partial: bool) -> dict[str, Any]:
    """Leaves out what scikit-learn documents as unused. Its own defaults go without a warning.

    No program for scikit-learn names one of Tandem's other solvers, so with those the library refuses it instead.
    """
    if solver not in (*SKLEARN_SOLVERS, "auto"):
        return dict(given)
    used = {}
    for name, value in given.items():
        if (circumstance := _why_unused(name, given, solver, is_partial)) is None:
            used[name] = value
        elif value != PARAMETERS[name].sklearn_default:
            warn_of_unused(name, value, circumstance)
    if is_partial and used.get("learning_rate") == "adaptive":
        warn("parameter", "partial_fit keeps the rate constant; learning_rate='adaptive' is for fit")
        del used["learning_rate"]
    return used
