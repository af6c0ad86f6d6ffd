"""One level below the estimators, for people who study optimisers."""

import math
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core
from ._arrays import as_matrix, is_on_gpu, like, to_numpy
from ._running import CPU, DeviceLike, compute_options, present_or_auto, watching


class Network:
    """Layers, as in "dense(6) tanh dense(2)", and their parameters."""

    __module__ = "tandem"

    def __init__(
        self,
        text: str,
        input_shape: int | Sequence[int],
        dtype: DTypeLike = "float32",
        device: DeviceLike = "auto",
        *,
        seed: int = 0,
        tf32: bool = False,
    ) -> None:
        self.input_shape: tuple[int, ...] = tuple(np.atleast_1d(input_shape).tolist())
        self._tf32 = tf32
        name = np.dtype(dtype).name
        home = compute_options(device, name, tf32).open(math.inf)
        self._handle = _core.Network(text, math.prod(self.input_shape), name, home)
        self._handle.initialize(seed)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self._handle.parameters.dtype)

    @property
    def device(self) -> _core.Device:
        return self._handle.parameters.device

    @property
    def parameters(self) -> NDArray[Any]:
        """A copy of the flat vector: each layer's weights, [units][inputs], then its biases. Assign to change it."""
        return to_numpy(self._handle.parameters).ravel().copy()

    @parameters.setter
    def parameters(self, values: Any) -> None:
        held = self._handle.parameters
        given = as_matrix(values)
        if (given.rows, given.cols) != (1, held.cols):
            raise ValueError(f"the network has {held.cols} parameters, but the shape given is {np.shape(values)}")
        held.copy_from(given.astype(held.dtype))

    def __call__(self, x: Any) -> Any:
        """The outputs, a row for each of x's."""
        return like(self._handle(self._rows(x)), x)

    def _rows(self, x: Any) -> _core.Matrix:
        """Flattens all but the first dimension, so a vector is a column."""
        array = x if is_on_gpu(x) else np.asarray(x)
        if len(array.shape) == 0:
            raise ValueError("expected an array with a row for each sample, not a single number")
        flat = array.reshape(array.shape[0], math.prod(array.shape[1:]))
        return as_matrix(flat).astype(self.dtype.name)

    def __getstate__(self) -> dict[str, Any]:
        return {
            "text": str(self),
            "input_shape": self.input_shape,
            "parameters": self.parameters,
            "device": str(self.device),
            "tf32": self._tf32,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        device = present_or_auto(state["device"])
        tf32 = state["tf32"] and device != "auto"
        Network.__init__(self, state["text"], state["input_shape"], state["parameters"].dtype, device, tf32=tf32)
        self.parameters = state["parameters"]

    def __str__(self) -> str:
        return str(self._handle)

    def __repr__(self) -> str:
        return f"Network({str(self)!r}, input_shape={self.input_shape}, dtype='{self.dtype}', device='{self.device}')"


class Objective:
    """l2 / 2 * |parameters|^2 plus the mean over rows of a loss, at the network's current parameters.

    For outputs z and targets y, "squared" is |z - y|^2, and "cross_entropy" is -sum(y * log(softmax(z))), where y
    holds probabilities or is a vector of class numbers. Host arrays are copied; arrays on the GPU are shared.
    """

    __module__ = "tandem"

    def __init__(self, network: Network, x: Any, y: Any, loss: str = "squared", l2: float = 0.0) -> None:
        self.network = network
        targets = network._rows(y)
        classes = network._handle.outputs
        if loss == "cross_entropy" and targets.cols == 1 < classes:
            targets = targets.one_hot(classes)
        data = [rows.clone() if rows.device == CPU == network.device else rows for rows in (network._rows(x), targets)]
        self._handle = _core.Objective(network._handle, data[0], data[1], loss, l2)
        self._lock = threading.RLock()  # There is one work space.

    def value(self) -> float:
        with self._lock:
            return self._handle.value(self.network._handle.parameters)

    def gradient(self) -> NDArray[Any]:
        with self._lock:
            return to_numpy(self._handle.gradient(self.network._handle.parameters)).ravel()


@dataclass(frozen=True)
class Summary:
    """How a run ended. `history` has a dict for each iteration, with the loss before its update."""

    stop_reason: str
    message: str
    iterations: int
    kept_iteration: int
    initial_loss: float
    final_loss: float
    validation_loss: float | None
    seconds: float
    history: list[dict[str, float]] = field(repr=False)


Summary.__module__ = "tandem"


def _solver_options(solver: str) -> _core.RpropOptions | _core.SgdOptions | _core.AdamOptions:
    if solver in ("sgd", "adam"):
        return _core.SgdOptions() if solver == "sgd" else _core.AdamOptions()
    try:
        return _core.RpropOptions(solver)
    except ValueError:
        raise ValueError(f"unknown solver {solver!r}; choose rprop+, rprop-, irprop+, irprop-, sgd or adam") from None


def minimize(
    objective: Objective, solver: str = "irprop+", *, validation: Objective | None = None, **options: Any
) -> Summary:
    """Runs a published method, exactly, and updates the network's parameters.

    Every solver takes max_iterations, target_loss, max_seconds, keep_best, and with `validation`, patience.
    "rprop+", "rprop-", "irprop+" and "irprop-" take initial_step, min_step, max_step, growth and shrinkage.
    "sgd" takes learning_rate, decay, momentum, batch_size and seed.
    "adam" takes learning_rate, beta1, beta2, epsilon, batch_size and seed.

    Ctrl-C leaves the best parameters so far, and then raises KeyboardInterrupt.
    """
    method, stopping = _solver_options(solver), _core.Stopping()
    owners = {name: owner for owner in (stopping, method) for name in dir(owner) if not name.startswith("_")}
    for name, value in options.items():
        if name not in owners:
            raise TypeError(f"{solver} has no option {name!r}; it takes {', '.join(owners)}")
        try:
            if value is not None:
                setattr(owners[name], name, value)
        except TypeError:
            raise TypeError(f"{name} cannot be {value!r}") from None

    with ExitStack() as stack:
        for used in sorted(filter(None, (objective, validation)), key=id):
            stack.enter_context(used._lock)
        watcher = stack.enter_context(watching())
        held_out = None if validation is None else validation._handle
        summary = _core.minimize(
            objective._handle, objective.network._handle.parameters, method, stopping, held_out, watcher
        )
    return Summary(**summary.as_dict())
