"""Convolutional networks: their parameters, and how they take arrays of images."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from . import _core
from ._arrays import is_on_gpu, on_host, unmasked
from ._estimator import whole_number
from ._network_estimator import Input, NetworkEstimator
from ._networks import describe, image_shape, is_config
from ._running import Callback, DeviceLike, compute_options
from ._solver_parameters import PARAMETERS, given_parameters, set_parameters
from ._solvers import set_options
from ._train_options import USUAL_VALIDATION_FRACTION

Self = TypeVar("Self", bound="CNN")


def _switch(value: Any, name: str) -> bool | None:
    """None stands for "auto"."""
    if value not in ("auto", True, False):
        raise ValueError(f"{name} must be 'auto', True or False, not {value!r}")
    return None if value == "auto" else bool(value)


def _shape_in(order: str, sizes: Sequence[int]) -> tuple[int, int, int]:
    """The height, width and channels of an image with these axes."""
    return image_shape([sizes[order.index(axis)] for axis in "hwc"] if len(sizes) == 3 else sizes)


class CNN(NetworkEstimator):
    """A convolutional network for images or signals, which by default needs no tuning.

    X is (images, height, width, channels), (images, channels, height, width), (images, height, width), or has a row
    for each image. Signals are (signals, length), (signals, length, channels) or (signals, channels, length). uint8
    stays uint8. What is None or "auto", Tandem chooses.

    Parameters
    ----------
    net : "auto", a preset such as "CNN_7layers", all layers as text, or the `pathlib.Path` of simpleNN's config file.
    input_shape : (height, width, channels). Without a shape, each row is an image one pixel high.
    pixel_order : "hwc", "chw" or "cwh", slowest axis first. "auto" is "hwc" for rows, and for an array takes the end
        with at most four values for the channels.
    solver : "auto" is Tandem's own recipe. Any other of `MLPClassifier`'s has simpleNN's defaults. "auto" means "sgd",
        "adam" or "lbfgs" with a parameter that only those use. It means "newton" with a config file, `C`, `l2`,
        `newton`, `initializer`, `restarts`, `target_loss` or `stagnation`.
    effort : "quick", "standard" or "thorough": how much work the solver "auto" does.
    shift, flip : move each training image by up to this many pixels, and mirror half of them, at random. With "auto",
        the recipe does what held-out images prefer, and other solvers do neither.
    C, l2 : the penalty is |parameters|^2 / (2 C rows), or l2 / 2 times that norm. A named solver has C=0.01 by default.
    loss : "cross_entropy", "squared", "huber" or "poisson". A named solver has "squared" by default.
    newton : a dict of the options that `minimize` has for "newton", except the seed.
    decay : the rate of "sgd" is divided by 1 + decay * steps.
    max_iter, max_seconds : limits on training. An iteration of "auto", "sgd" or "adam" is an epoch. The recipe fits
        its schedule to either limit.
    target_loss, stagnation : stop once the loss is below this, or after that many iterations without a lower one.
    early_stopping : whether to hold out `validation_fraction` of the images. With "auto", the recipe holds out a share
        that suits their count, and other solvers none. Those keep the weights that are most accurate on such images.
    n_iter_no_change : end after this many iterations without a lower loss. The recipe then goes to its last epoch.
    missing : "refuse" images that have a missing value, or "drop" them.
    scale : "auto", "image", "standard" or "none".
    checkpoint_seconds : the time between checkpoints.
    tf32 : with "auto", only the recipe's training rounds its products to TF32, on a GPU where that is faster.
    tuning : a dict of "group_size", "rows_per_launch" and "iterations_per_launch", for a named solver on a GPU.

    Attributes
    ----------
    shift_, flip_, tf32_ : what the recipe used. They are None after any other training.

    `MLPClassifier` describes the other parameters and attributes.
    """

    _first_fit_names = ("net", "input_shape", "pixel_order", "scale", "initializer", "restarts")
    net: Any
    input_shape: Sequence[int] | None
    pixel_order: str
    effort: str
    C: float | None
    l2: float | None
    initializer: str
    restarts: int
    decay: float | None
    anneal: bool
    newton: Mapping[str, Any] | None
    shift: int | str
    flip: bool | str
    target_loss: float | None
    stagnation: int | None
    checkpoint_seconds: float | None
    tuning: Mapping[str, int] | None
    _fitted_order: str  # The order of the pixels in the fitted model's rows.

    def __init__(
        self,
        net: Any = "auto",
        *,
        input_shape: Sequence[int] | None = None,
        pixel_order: str = "auto",
        solver: str = "auto",
        effort: str = "standard",
        shift: int | str = "auto",
        flip: bool | str = "auto",
        C: float | None = None,
        l2: float | None = None,
        loss: str = "auto",
        huber_delta: float | None = None,
        class_weight: Any = None,
        missing: str = "refuse",
        initializer: str = "normal",
        restarts: int = 1,
        batch_size: int | str = "auto",
        learning_rate_init: float | None = None,
        shuffle: bool | None = None,
        learning_rate: str | None = None,
        power_t: float | None = None,
        momentum: float | None = None,
        nesterovs_momentum: bool | None = None,
        decay: float | None = None,
        beta_1: float | None = None,
        beta_2: float | None = None,
        epsilon: float | None = None,
        anneal: bool = False,
        newton: Mapping[str, Any] | None = None,
        warm_start: bool = False,
        callback: Callback | None = None,
        checkpoint: Any = None,
        checkpoint_seconds: float | None = None,
        resume: Any = None,
        max_iter: int | None = None,
        max_fun: int | None = None,
        tol: float | None = None,
        target_loss: float | None = None,
        stagnation: int | None = None,
        max_seconds: float | None = None,
        early_stopping: bool | str = "auto",
        validation_fraction: float = USUAL_VALIDATION_FRACTION,
        n_iter_no_change: int | None = None,
        scale: str = "auto",
        random_state: int | np.random.RandomState | None = 0,
        verbose: bool = False,
        device: DeviceLike = "auto",
        dtype: DTypeLike = "float32",
        tf32: bool | str = "auto",
        tuning: Mapping[str, int] | None = None,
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
        if wanted == (1, *sizes):  # Signals whose array has no axis for their height.
            sizes = wanted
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
        options.set_initializer(str(self.initializer))
        options.restarts = whole_number(self.restarts, "restarts")

    def _describe_penalty(self, options: _core.TrainOptions) -> None:
        if self.C is not None and self.l2 is not None:
            raise ValueError("give either l2 or C")
        options.l2 = float(self.l2 or 0)
        if self.C is not None or self.l2 == 0:  # To the library, an l2 of 0 leaves the choice open.
            options.c = math.inf if self.C is None else float(self.C)
        if is_config(self.net):
            options.ask_for_simplenn()

    def _describe_loss(self, options: _core.TrainOptions, targets: int) -> None:
        super()._describe_loss(options, targets)
        self._describe_penalty(options)

    def _describe_stopping(self, options: _core.TrainOptions) -> None:
        super()._describe_stopping(options)
        if self.target_loss is not None:
            options.target_loss = float(self.target_loss)
        if self.stagnation is not None:
            options.stagnation = whole_number(self.stagnation, "stagnation")
        if self.checkpoint_seconds is not None:
            options.checkpoint_seconds = float(self.checkpoint_seconds)

    def _compute(self, device: DeviceLike) -> _core.ComputeOptions:
        compute = compute_options(device, self._dtype_name(), bool(_switch(self.tf32, "tf32")), self.memory_limit)
        set_options("tuning", [compute.tuning], self.tuning or {})
        return compute

    def _describe_solver(self, options: _core.TrainOptions) -> None:
        set_parameters(options, given_parameters(self, PARAMETERS))
        options.decay, options.anneal = self.decay, bool(self.anneal)
        if not options.is_partial:
            options.set_effort(str(self.effort))
        if not (isinstance(self.shift, str) and self.shift == "auto"):
            options.shift = whole_number(self.shift, "shift", least=0)
        if (flip := _switch(self.flip, "flip")) is not None:
            options.flip = flip
        options.allows_tf32 = _switch(self.tf32, "tf32") is not False
        if "seed" in (self.newton or {}):
            raise ValueError("the seed of newton is random_state")
        set_options("newton", [options.newton], self.newton or {})

    def _record(self, training: _core.Training) -> None:
        super()._record(training)
        self.shift_, self.flip_, self.tf32_ = (
            getattr(training.images, name, None) for name in ("shift", "flip", "tf32")
        )

    def _restore(self: Self, model: _core.Model) -> Self:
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
