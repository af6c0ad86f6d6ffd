"""Solvers, on a network's objective or on a function."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import as_matrix, to_numpy, unmasked
from ._networks import Objective
from ._running import Callback, watching

SOLVERS = {
    "manhattan": _core.ManhattanOptions,
    "quickprop": _core.QuickpropOptions,
    "backprop": _core.BackpropOptions,
    "lm": _core.LmOptions,
    "lbfgs": _core.LbfgsOptions,
    "newton": _core.NewtonOptions,
    "sgd": _core.SgdOptions,
    "adam": _core.AdamOptions,
}


@dataclass(frozen=True)
class Summary:
    """How a run ended. `history` has a dict for each iteration, with the loss before its update.

    Newton-CG adds simpleNN's fields: f, gnorm and lambda (after the update), alpha, ratio, cg_steps, actred, prered.
    Levenberg-Marquardt adds damping and trials, and L-BFGS alpha and evaluations.
    """

    stop_reason: str
    message: str
    iterations: int
    kept_iteration: int
    initial_loss: float
    final_loss: float
    validation_loss: float | None
    seconds: float
    history: list[dict[str, float]] = field(repr=False)
    curvature_form: str | None = None
    l2: float | None = None  # The penalty that Bayesian regularisation estimated.
    effective_parameters: float | None = None  # Bayesian regularisation's estimate.
    x: NDArray[np.float64] | None = field(default=None, compare=False)  # The minimum of a function.
    verdict: str = "sound"  # Or "unfinished" or "no_progress", which come with a ConvergenceWarning.


Summary.__module__ = "tandem"


class Function:
    """A user's function as the library calls it. The last point's result is kept, to spare a second call."""

    def __init__(self, function: Callable[..., Any], start: NDArray[np.float64], has_residuals: bool) -> None:
        self._function, self._has_residuals = function, has_residuals
        self._point: bytes | None = None
        self._size: int | None = None
        self.residuals = len(self._at(start)[0]) if has_residuals else 0
        if has_residuals and 0 < (size := np.abs(self._at(start)[0]).max(initial=0)) < 1e-140:
            raise ValueError(f"residuals of {size:.3g} are too small to square in float64; multiply them by a constant")

    def _at(self, x: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        if (point := x.tobytes()) != self._point:
            result = self._function(x.ravel().copy())
            wanted = "residuals and their Jacobian" if self._has_residuals else "a value and its gradient"
            if not isinstance(result, tuple | list) or len(result) != 2:
                raise TypeError(f"the function must return {wanted}")
            values = np.array(unmasked(result[0]), np.float64).ravel()
            slopes = np.array(unmasked(result[1]), np.float64, ndmin=2)
            self._size = self._size or (len(values) if self._has_residuals else 1)
            if (len(values), *slopes.shape) != (self._size, self._size, x.size):
                shapes = " and ".join(str(np.shape(part)) for part in result)
                raise ValueError(f"the function must return {wanted} by {x.size} variables, not shapes {shapes}")
            self._point, self._result = point, (values, slopes)
        return self._result

    def evaluate(self, weights: _core.Matrix) -> tuple[_core.Matrix, _core.Matrix]:
        values, slopes = self._at(to_numpy(weights))
        if self._has_residuals:
            with np.errstate(over="ignore", invalid="ignore"):  # The solver backs off from such a trial.
                values, slopes = np.array([values @ values]), 2 * values @ slopes
        return as_matrix(values), as_matrix(slopes)

    def factor(self, weights: _core.Matrix, first: int, rows: int) -> _core.Matrix:
        return as_matrix(np.sqrt(2) * self._at(to_numpy(weights))[1][first : first + rows])


def _solver_options(solver: str) -> object:
    if solver in SOLVERS:
        return SOLVERS[solver]()
    try:
        return _core.RpropOptions(solver)
    except ValueError:
        choices = ", ".join(("rprop+", "rprop-", "irprop+", "irprop-", *SOLVERS))
        raise ValueError(f"unknown solver {solver!r}; choose {choices}") from None


def set_options(solver: str, structs: Sequence[object], options: Mapping[str, Any]) -> None:
    owners = {name: owner for owner in structs for name in dir(owner) if not name.startswith("_")}
    for name, value in options.items():
        if name not in owners:
            raise TypeError(f"{solver} has no option {name!r}; it takes {', '.join(owners)}")
        try:
            if value is not None:
                setattr(owners[name], name, value)
        except TypeError:
            raise TypeError(f"{name} cannot be {value!r}") from None


def minimize(
    objective: Objective | Callable[..., Any],
    solver: str = "irprop+",
    *,
    validation: Objective | None = None,
    x0: Any = None,
    callback: Callback | None = None,
    **options: Any,
) -> Summary:
    """Runs a published method, exactly, and updates the network's parameters.

    Or `objective` is a function from a vector to a value and its gradient, and the summary's `x` is the result of
    starting from `x0`. For "lm" it returns residuals and their Jacobian, and the loss is the sum of their squares.

    `callback` gets a dict after each iteration, and stops the run by returning False.

    Every solver takes max_iterations, target_loss, max_seconds, stagnation, keep_best, and with `validation`, patience.
    For stagnation and patience, a loss is lower only if it falls by more than tolerance.
    max_iterations is 100, or 10,000 for "lm" on a function.
    "rprop+", "rprop-", "irprop+" and "irprop-" take initial_step, min_step, max_step, growth and shrinkage.
    "manhattan" takes step, "backprop" learning_rate and momentum, "quickprop" learning_rate, max_growth and decay.
    "lm" takes damping, damping_drop, damping_boost and bayesian.
    "lbfgs" takes memory, sufficient_decrease, flattening, gradient_tolerance and max_evaluations.
    "newton" takes curvature_rows, damping, damping_drop, damping_boost, cg_tolerance, max_cg_steps,
    sufficient_decrease, curvature_form and seed, and beyond the published method gradient_rows and gradient_growth.
    "sgd" takes learning_rate, decay, momentum, nesterov, batch_size, shuffle, seed, loss_rows, and schedule:
    "constant", "adaptive", or "invscaling" with its power.
    "adam" takes learning_rate, beta1, beta2, epsilon, anneal, batch_size, shuffle, seed and loss_rows.

    A run that diverges raises ValueError, and one that ends far from done gives a ConvergenceWarning.
    Ctrl-C leaves the best parameters so far, and then raises KeyboardInterrupt.
    """
    method, stopping = _solver_options(solver), _core.Stopping()
    set_options(solver, (stopping, method), options)
    if isinstance(objective, Objective) == (x0 is not None) or (x0 is not None and validation is not None):
        raise TypeError("give either an Objective, perhaps with validation, or a function and x0")
    if validation is None and options.get("patience") is not None:
        raise ValueError("patience counts iterations without a lower validation loss; give validation, or stagnation")
    if validation is None and options.get("keep_best") and (options.get("bayesian") or options.get("gradient_rows")):
        raise ValueError("with bayesian or gradient_rows the losses cannot be compared, so keep_best needs validation")

    if not isinstance(objective, Objective):
        x = np.array(unmasked(x0), np.float64).ravel()
        function = Function(objective, x, solver == "lm")
        with watching(callback=callback) as watcher:
            summary = _core.minimize_function(function, function.residuals, as_matrix(x), method, stopping, watcher)
        return Summary(**summary.as_dict(), x=x)

    with ExitStack() as stack:
        for used in sorted(filter(None, (objective, validation)), key=id):
            stack.enter_context(used._lock)
        stack.enter_context(objective.network._changing())
        watcher = stack.enter_context(watching(callback=callback))
        held_out = None if validation is None else validation._handle
        summary = _core.minimize(
            objective._handle, objective.network._handle.parameters, method, stopping, held_out, watcher
        )
    return Summary(**summary.as_dict())
