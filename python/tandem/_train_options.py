"""The parameters that dense and convolutional estimators share, as the library's TrainOptions."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from sklearn.utils import check_random_state

from . import _core
from ._estimator import Estimator, whole_number
from ._ranks import gather
from ._running import Callback, DeviceLike, compute_options

USUAL_VALIDATION_FRACTION = 0.1


class TrainingParameters(Estimator):
    solver: str
    loss: str
    huber_delta: float | None
    missing: str
    class_weight: Any
    batch_size: int | str
    learning_rate_init: float | None
    max_iter: int | None
    max_seconds: float | None
    early_stopping: bool | str
    validation_fraction: float
    n_iter_no_change: float | None
    scale: str
    warm_start: bool
    callback: Callback | None
    checkpoint: Any
    resume: Any
    random_state: int | np.random.RandomState | None
    verbose: bool
    dtype: DTypeLike
    tf32: bool | str
    memory_limit: int | str | None

    def _dtype_name(self) -> str | None:
        return None if isinstance(self.dtype, str) and self.dtype == "auto" else np.dtype(self.dtype).name

    def _compute(self, device: DeviceLike) -> _core.ComputeOptions:
        return compute_options(device, self._dtype_name(), bool(self.tf32), self.memory_limit)

    def _describe_new_model(self, options: _core.TrainOptions, outputs: int) -> None:
        """Sets the options that only a first fit takes."""
        if self.scale != "auto":
            options.set_scale(str(self.scale))
        self._describe_network(options, outputs)

    def _describe_training(self, options: _core.TrainOptions, targets: int) -> None:
        """Sets the options that every fit takes."""
        options.solver = str(self.solver)
        self._describe_solver(options)
        self._describe_loss(options, targets)
        for name in ("checkpoint", "resume"):
            if getattr(self, name) is not None:
                setattr(options, name, getattr(self, name))
        self._describe_stopping(options)
        options.seed = self._seed()

    def _describe_network(self, options: _core.TrainOptions, outputs: int) -> None:
        raise NotImplementedError

    def _describe_solver(self, options: _core.TrainOptions) -> None:
        raise NotImplementedError

    def _describe_loss(self, options: _core.TrainOptions, targets: int) -> None:
        options.set_missing(str(self.missing))
        if self.huber_delta is not None:
            options.huber_delta = float(self.huber_delta)
        losses = {"squared_error": "squared", "log_loss": "binary_cross_entropy" if targets > 1 else "cross_entropy"}
        if self.loss != "auto":
            options.set_loss(losses.get(self.loss, str(self.loss)))
        if isinstance(self.class_weight, dict):
            options.class_weights = {str(label): float(weight) for label, weight in self.class_weight.items()}
        elif self.class_weight not in (None, "balanced"):
            raise ValueError(f"class_weight must be 'balanced' or a dict, not {self.class_weight!r}")
        options.balances_classes = self.class_weight == "balanced"

    def _describe_stopping(self, options: _core.TrainOptions) -> None:
        if self.max_iter is not None:
            limit = whole_number(self.max_iter, "max_iter")
            options.iterations = 1 if options.is_partial else limit
        if self.max_seconds is not None:
            options.max_seconds = float(self.max_seconds)
        if self.early_stopping not in ("auto", True, False):
            raise ValueError(f"early_stopping must be 'auto', True or False, not {self.early_stopping!r}")
        fraction = self._validation_fraction(options)
        if self.early_stopping == "auto":
            if fraction != USUAL_VALIDATION_FRACTION:
                options.validation_fraction = fraction
        elif self.early_stopping:
            if options.is_partial:
                raise ValueError("partial_fit does not support early_stopping=True; score the model between batches")
            if fraction == 0:
                raise ValueError("early_stopping=True needs a validation_fraction above 0")
            options.validation_fraction = fraction
        else:
            if fraction not in (0, USUAL_VALIDATION_FRACTION):
                raise ValueError("no rows are held out with early_stopping=False, so it takes no validation_fraction")
            options.validation_fraction = 0

    def _validation_fraction(self, options: _core.TrainOptions) -> float:
        return float(self.validation_fraction)

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            seed = whole_number(self.random_state, "random_state", least=0)
        else:
            seed = int(check_random_state(self.random_state).randint(2**31))
        return gather(self._cluster, seed)[0]
