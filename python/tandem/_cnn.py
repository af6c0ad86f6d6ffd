"""Convolutional networks, as a classifier of scikit-learn."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from . import _core
from ._arrays import is_on_gpu, on_host, unmasked
from ._estimator import whole_number
from ._network_classifier import NetworkClassifier
from ._network_estimator import Input
from ._networks import describe, image_shape
from ._running import Callback, DeviceLike
from ._solvers import set_options
from ._train_options import USUAL_VALIDATION_FRACTION


def _shape_in(order: str, sizes: Sequence[int]) -> tuple[int, int, int]:
    """The height, width and channels of an image with these axes."""
    return image_shape([sizes[order.index(axis)] for axis in "hwc"] if len(sizes) == 3 else sizes)


class CNNClassifier(NetworkClassifier):
    """A convolutional network, with simpleNN's defaults.

    X is (images, height, width, channels), (images, channels, height, width), (images, height, width), or has a row
    for each image. uint8 stays uint8.

    Parameters
    ----------
    net : "auto", a preset such as "CNN_7layers", all layers as text, or the `pathlib.Path` of simpleNN's config file.
    input_shape : (height, width, channels). Without a shape, each row is an image one pixel high.
    pixel_order : "hwc", "chw" or "cwh", slowest axis first. "auto" is "hwc" for rows, and for an array takes the end
        with at most four values for the channels.
    solver : "auto", "newton", "sgd", "adam", "lbfgs" or one of the RPROPs. "auto" is "newton", but is "sgd" with a
        momentum or a decay, and otherwise "adam" with a rate or a batch size.
    C : the penalty is |parameters|^2 / (2 C rows).
    loss : "squared" or "cross_entropy".
    batch_size, learning_rate_init : for "sgd" and "adam". momentum, decay : for "sgd".
    newton : a dict of the options that `minimize` has for "newton", except the seed.
    shift, flip : move each training image by up to this many pixels, and mirror half of them, at random.
    max_iter, max_seconds : limits on training. An iteration of "sgd" or "adam" is an epoch.
    early_stopping : whether to hold out `validation_fraction` of the images and keep the weights that are most
        accurate on them. With `n_iter_no_change`, training also stops after that many iterations without a gain.
    scale : "auto" centres each pixel, and divides bytes by 255 and other values by their range. Or "image",
        "standard" or "none".

    `MLPClassifier` describes the constructor's other parameters, and the attributes.
    """

    __module__ = "tandem"
    _first_fit_names = ("net", "input_shape", "pixel_order", "scale")
    net: Any
    input_shape: Sequence[int] | None
    pixel_order: str
    C: float
    momentum: float | None
    decay: float | None
    newton: Mapping[str, Any] | None
    shift: int
    flip: bool
    _fitted_order: str  # The order of the pixels in the fitted model's rows.

    def __init__(
        self,
        net: Any = "auto",
        *,
        input_shape: Sequence[int] | None = None,
        pixel_order: str = "auto",
        solver: str = "auto",
        C: float = 0.01,
        loss: str = "squared",
        batch_size: int | str = "auto",
        learning_rate_init: float | None = None,
        momentum: float | None = None,
        decay: float | None = None,
        newton: Mapping[str, Any] | None = None,
        shift: int = 0,
        flip: bool = False,
        class_weight: Any = None,
        warm_start: bool = False,
        callback: Callback | None = None,
        checkpoint: Any = None,
        resume: Any = None,
        max_iter: int | None = None,
        max_seconds: float | None = None,
        early_stopping: bool | str = False,
        validation_fraction: float = USUAL_VALIDATION_FRACTION,
        n_iter_no_change: int | None = None,
        scale: str = "auto",
        random_state: int | np.random.RandomState | None = 0,
        verbose: bool = False,
        device: DeviceLike = "auto",
        dtype: DTypeLike = "float32",
        tf32: bool = False,
        memory_limit: int | str | None = None,
    ) -> None:
        self._keep(locals())

    def _input(self, X: Any, reset: bool) -> Input:
        X = unmasked(X)
        if isinstance(X, list | tuple):
            X = np.asarray(X)
        sizes = tuple(int(size) for size in getattr(X, "shape", ())[1:])
        if reset:
            self._stated = describe(self.net, self.input_shape)
            self._fitted_order = self._order_for(sizes)
        wanted = self._stated[1] if reset else self.input_shape_
        if len(sizes) > 1:
            X, wanted = self._as_rows(X, sizes, wanted)
        if type(X) is np.ndarray and X.dtype == np.uint8:
            rows = np.ascontiguousarray(
                validate_data(self, X, reset=reset, dtype=np.uint8, ensure_min_samples=self._fewest_rows())
            )
            found: Input = _core.Table.of_bytes(rows), self._compute(self.device)
        else:
            found = super()._input(X, reset)
        self.input_shape_: tuple[int, int, int] = wanted or (1, self.n_features_in_, 1)
        return found

    def _order_for(self, sizes: tuple[int, ...]) -> str:
        if self.pixel_order == "auto":
            return _core.pixel_order_of(sizes, self._stated[1])
        if self.pixel_order not in ("hwc", "chw", "cwh"):
            raise ValueError(f"unknown pixel order {self.pixel_order!r}; choose auto, hwc, chw or cwh")
        return self.pixel_order

    def _as_rows(
        self, X: Any, sizes: tuple[int, ...], wanted: tuple[int, int, int] | None
    ) -> tuple[Any, tuple[int, int, int]]:
        """Flattens an array of images to rows in the model's pixel order, and returns them with an image's shape."""
        order = self._fitted_order if len(sizes) == 3 else "hwc"
        # The array's axes decide where they are clear, since the fitted order may come from data of another layout.
        if wanted is None and len(sizes) == 3 and sizes[2] <= 4 < sizes[0]:
            order = "hwc"
        elif wanted is not None and _shape_in(order, sizes) != wanted:
            order = _core.pixel_order_of(sizes, wanted)
        own = _shape_in(order, sizes)
        if wanted not in (None, own):
            raise ValueError(f"X holds images of shape {own}, but the network takes {wanted}")
        if not is_on_gpu(X):
            X = np.asarray(X)
        rows = X.reshape(len(X), math.prod(own))
        if order == self._fitted_order:
            return rows, own
        images = np.asarray(on_host(rows)).reshape(len(X), *(own["hwc".index(axis)] for axis in order))
        return np.einsum(f"n{order}->n{self._fitted_order}", images).reshape(tuple(rows.shape)), own

    def _describe_network(self, options: _core.TrainOptions, outputs: int) -> None:
        options.net = "" if self._stated[0] == "auto" else self._stated[0]
        options.set_images(*self.input_shape_, self._fitted_order)

    def _describe_solver(self, options: _core.TrainOptions) -> None:
        super()._describe_solver(options)
        options.c = float(self.C)
        options.momentum, options.decay = self.momentum, self.decay
        options.shift, options.flip = whole_number(self.shift, "shift", least=0), bool(self.flip)
        if "seed" in (self.newton or {}):
            raise ValueError("the seed of newton is random_state")
        set_options("newton", [options.newton], self.newton or {})

    def _restore(self, model: _core.Model) -> "CNNClassifier":
        self.net = str(model.network)
        self.input_shape = self.input_shape_ = model.network.input_shape
        self.pixel_order = self._fitted_order = model.pixel_order
        super()._restore(model)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.input_tags.sparse = True
        return tags
