"""Networks and objectives without an estimator around them, for people who study optimisers."""

import math
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core
from ._arrays import as_matrix, is_on_gpu, to_numpy, unmasked
from ._matrix import like
from ._running import CPU, DeviceLike, compute_options, present_or_auto


def image_shape(sizes: Sequence[int]) -> tuple[int, int, int]:
    if len(sizes) not in (2, 3):
        raise ValueError(f"an image has a height, a width and perhaps channels, not the shape {tuple(sizes)}")
    return int(sizes[0]), int(sizes[1]), int(sizes[2]) if len(sizes) == 3 else 1


def is_config(net: Any) -> bool:
    return isinstance(net, os.PathLike) or str(net).endswith(".config")


def describe(net: Any, input_shape: Sequence[int] | None) -> tuple[str, tuple[int, int, int] | None]:
    """The layers as text, and the images' shape. Both come from the config file if `net` names one."""
    shape = None if input_shape is None else image_shape(input_shape)
    if not is_config(net):
        return str(net), shape
    text, own = _core.read_network_config(net)
    if shape not in (None, own):
        raise ValueError(f"input_shape is {shape}, but {net} has {own}")
    return text, own


class Network:
    """Layers and their parameters.

    `text` is like "dense(6) tanh dense(2)" or "conv(32,kernel=5,pad=2) relu maxpool(2) dense(10)", a preset's name, or
    the `pathlib.Path` of simpleNN's config file, which needs no `input_shape`. Images are (height, width, channels).
    """

    __module__ = "tandem"

    def __init__(
        self,
        text: str | os.PathLike[str],
        input_shape: int | Sequence[int] | None = None,
        dtype: DTypeLike = "float32",
        device: DeviceLike = "auto",
        *,
        seed: int = 0,
        tf32: bool = False,
    ) -> None:
        sizes = () if input_shape is None else tuple(np.atleast_1d(input_shape).tolist())
        layers, shape = describe(text, sizes if len(sizes) in (2, 3) else None)
        if not sizes and shape is None:
            raise TypeError("a network that is not from a config file needs an input_shape")
        self.input_shape: tuple[int, ...] = sizes or shape or ()
        self._tf32 = tf32
        name = np.dtype(dtype).name
        home = compute_options(device, name, tf32).open(math.inf)
        self._handle = _core.Network(layers, shape or (1, 1, math.prod(sizes)), name, home)
        self.initialize(seed=seed)

    def initialize(self, initializer: str = "normal", seed: int = 0, low: float = -1, high: float = 1) -> None:
        """Draws the parameters: "normal", or from the range by "range", "consistent" or "nguyen_widrow"."""
        with self._changing():
            self._handle.initialize(initializer, seed, low, high)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Marks the parameters as changed, so an objective need not read them to know that its cache is stale."""
        self._revision: object | None = None
        try:
            yield
        finally:
            self._revision = object()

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
        with self._changing():
            self._handle.parameters.copy_from(self._vector(values))

    def _vector(self, values: Any) -> _core.Matrix:
        held = self._handle.parameters
        given = as_matrix(values)
        if (given.rows, given.cols) != (1, held.cols):
            raise ValueError(f"the network has {held.cols} parameters, but the shape given is {np.shape(values)}")
        return given.astype(held.dtype)

    def __call__(self, x: Any) -> Any:
        """The outputs, a row for each of x's."""
        return like(self._handle(self._inputs(x)), x)

    def _inputs(self, x: Any) -> _core.Matrix:
        sizes = tuple(x.shape if is_on_gpu(x) else np.shape(x))[1:]
        if self._handle.takes_images and len(sizes) > 1 and image_shape(sizes) != self._handle.input_shape:
            raise ValueError(f"the images have the shape {sizes}, but the network takes {self._handle.input_shape}")
        return self._rows(x)

    def _rows(self, x: Any) -> _core.Matrix:
        """Flattens all but the first dimension, so a vector is a column."""
        array = x if is_on_gpu(x) else np.asarray(unmasked(x))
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
    holds probabilities or is a vector of class numbers. "huber" is squared up to `huber_delta`, and linear beyond.
    "poisson" is sum(exp(z) - y + y * (log(y) - z)), for y of at least 0.
    Host arrays are copied; arrays on the GPU are shared.
    """

    __module__ = "tandem"

    def __init__(
        self,
        network: Network,
        x: Any,
        y: Any,
        loss: str = "squared",
        l2: float = 0.0,
        *,
        sample_weight: Any = None,
        huber_delta: float = 1.0,
    ) -> None:
        self.network = network
        targets = network._rows(y)
        classes = network._handle.outputs
        if targets.cols == 1 < classes and (loss == "cross_entropy" or network._handle.takes_images):
            targets = targets.one_hot(classes)
        is_kept = network.device == CPU or network._handle.takes_images  # Images may stream from the host.
        data = [rows.clone() if rows.device == CPU and is_kept else rows for rows in (network._inputs(x), targets)]
        weights = [] if sample_weight is None else to_numpy(as_matrix(sample_weight)).ravel().tolist()
        self._handle = _core.Objective(network._handle, data[0], data[1], loss, l2, huber_delta, weights)
        self._lock = threading.RLock()  # The objective has one workspace, so calls must not overlap.
        self._curvature: tuple[str, object] | None = None  # The form and revision that the products are ready for.

    def value(self) -> float:
        with self._lock:
            return self._handle.value(self.network._handle.parameters)

    def gradient(self) -> NDArray[Any]:
        with self._lock:
            return to_numpy(self._handle.gradient(self.network._handle.parameters)).ravel()

    def gauss_newton(self, v: Any, form: str = "auto") -> NDArray[Any]:
        """The mean over rows of J' B J v, without l2. `form` is "auto", "stored" or "matrix_free"."""
        with self._lock:
            return to_numpy(self._handle.gauss_newton(self._direction(v, form))).ravel()

    def jacobian_product(self, v: Any) -> NDArray[Any]:
        """J v: how each row's outputs change along v."""
        with self._lock:
            return to_numpy(self._handle.jacobian_product(self._direction(v, "matrix_free")))

    def _direction(self, v: Any, form: str) -> _core.Matrix:
        """Returns v on the device, and prepares the curvature products if the parameters have changed."""
        point = form, self.network._revision or object()
        if point != self._curvature:
            self._curvature = None
            self._handle.set_curvature(self.network._handle.parameters, form)
            self._curvature = point
        return self.network._vector(v).to(self.network.device)
