import os
import sys
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, check_array, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from . import _core
from ._arrays import as_matrix, is_on_gpu, like, to_numpy
from ._estimator import Estimator, whole_number
from ._networks import Summary
from ._running import CPU, DeviceLike, compute_options, watching
from ._targets import label_table, names_of, on_host, parsed_labels, require_targets

Self = TypeVar("Self", bound="MLP")
SKLEARN_ACTIVATIONS = {"identity": "linear", "logistic": "sigmoid"}


def _print_progress(phase: str, done: int, total: int, loss: float | None) -> None:
    print(f"{phase}: {done} of {total}" + ("" if loss is None else f", loss {loss:.6g}"), file=sys.stderr)


class MLP(Estimator):
    """A dense network that scales its own data, and by default needs no tuning.

    Parameters
    ----------
    hidden_layer_sizes : "auto", a size, or a size for each hidden layer.
    activation : "auto", "tanh", "relu", "logistic" or "identity".
    solver : "auto", "rprop+", "rprop-", "irprop+" (or "rprop"), "irprop-", "newton", "sgd" or "adam".
    alpha : the L2 penalty, divided by the number of rows as in scikit-learn. It covers the biases too.
    batch_size, learning_rate_init : for "sgd" and "adam" only.
    max_iter, max_seconds : limits on training. An iteration of "sgd" or "adam" is an epoch.
    early_stopping : whether to hold out `validation_fraction` of the rows, keep the weights that do best on them,
        and stop after `n_iter_no_change` iterations without a gain. "auto" does so, with a tenth, for 200 rows or
        more if `max_iter` is None.
    scale : "standard", "image" or "none". All but "none" also standardise a regression's targets.
    random_state : one seed gives one model on a given device.
    verbose : whether to print progress to standard error.
    device, dtype, tf32, memory_limit : where and how to compute. "auto" keeps a small job on the CPU.

    Attributes
    ----------
    summary_ : the `Summary` of training; `n_iter_`, `loss_` and `loss_curve_` come from it.
    solver_, network_, device_ : what ran.

    Ctrl-C leaves the estimator fitted, with the best weights so far, and then raises KeyboardInterrupt.
    """

    _task: str
    hidden_layer_sizes: Any
    activation: str
    solver: str
    alpha: float
    batch_size: int | str
    learning_rate_init: float | None
    max_iter: int | None
    max_seconds: float | None
    early_stopping: bool | str
    validation_fraction: float
    n_iter_no_change: int | None
    scale: str
    random_state: int | np.random.RandomState | None
    verbose: bool
    dtype: DTypeLike
    tf32: bool
    memory_limit: int | str | None

    def __init__(
        self,
        hidden_layer_sizes: str | int | Sequence[int] = "auto",
        activation: str = "auto",
        *,
        solver: str = "auto",
        alpha: float = 0.0,
        batch_size: int | str = "auto",
        learning_rate_init: float | None = None,
        max_iter: int | None = None,
        max_seconds: float | None = None,
        early_stopping: bool | str = "auto",
        validation_fraction: float = 0.1,
        n_iter_no_change: int | None = None,
        scale: str = "standard",
        random_state: int | np.random.RandomState | None = 0,
        verbose: bool = False,
        device: DeviceLike = "auto",
        dtype: DTypeLike = "float32",
        tf32: bool = False,
        memory_limit: int | str | None = None,
    ) -> None:
        self._keep(locals())

    def fit(self: Self, X: Any, y: Any) -> Self:
        require_targets(self, y)
        self.__dict__.pop("_model", None)
        features, compute = self._input(X, reset=True)
        targets, outputs = self._targets(on_host(y), names_of(y))
        with watching(_print_progress if self.verbose else None) as watcher:
            training = _core.train(features, targets, self._options(compute, features.rows, outputs), watcher)
            self._adopt(training.model.to(compute_options(CPU), 0))
            self.solver_ = training.solver
            self.device_ = str(training.model.network.parameters.device)
            self.summary_ = Summary(**training.summary.as_dict())
            self.n_iter_ = self.summary_.iterations
            self.loss_ = self.summary_.final_loss
            self.loss_curve_ = [iteration["loss"] for iteration in self.summary_.history]
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a model file for `tandem.load` and for the command line."""
        check_is_fitted(self)
        self._model.save(path)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def _targets(self, y: Any, names: list[str]) -> tuple[_core.Table, int]:
        """The targets, and the number of outputs that they need."""
        raise NotImplementedError

    def _adopt(self, model: _core.Model) -> None:
        self._model = model
        self.network_ = str(model.network)
        self.n_outputs_ = model.network.outputs

    def _restore(self: Self, model: _core.Model) -> Self:
        """Becomes fitted from a model file, which holds no record of the training."""
        self.dtype = model.network.parameters.dtype
        self.n_features_in_ = model.network.inputs
        if model.feature_names:
            self.feature_names_in_ = np.array(model.feature_names, dtype=object)
        self._adopt(model)
        return self

    def _input(self, X: Any, reset: bool) -> tuple[_core.Table | _core.Matrix, _core.ComputeOptions]:
        """The checked rows, and where to compute on them."""
        rows = self._rows(X, reset)
        features = rows if rows.device != CPU else _core.Table(rows, list(getattr(self, "feature_names_in_", [])))
        return features, self._compute(self._device_for(rows))

    def _compute(self, device: DeviceLike) -> _core.ComputeOptions:
        return compute_options(device, np.dtype(self.dtype).name, self.tf32, self.memory_limit)

    def _options(self, compute: _core.ComputeOptions, rows: int, outputs: int) -> _core.TrainOptions:
        options = _core.TrainOptions()
        options.set_task(self._task)
        if self.scale != "auto":
            options.set_scale(str(self.scale))
        self._describe_network(options, rows, outputs)
        options.solver = str(self.solver)
        options.compute = compute
        if self.batch_size != "auto":
            options.batch_size = whole_number(self.batch_size, "batch_size")
        if self.learning_rate_init is not None:
            options.learning_rate = float(self.learning_rate_init)
        if self.max_iter is not None:
            options.iterations = whole_number(self.max_iter, "max_iter")
        if self.max_seconds is not None:
            options.max_seconds = float(self.max_seconds)
        if self.n_iter_no_change is not None:
            options.patience = whole_number(self.n_iter_no_change, "n_iter_no_change")
        if self.early_stopping not in ("auto", True, False):
            raise ValueError(f"early_stopping must be 'auto', True or False, not {self.early_stopping!r}")
        if self.early_stopping != "auto":
            options.validation_fraction = float(self.validation_fraction) if self.early_stopping else 0
        if isinstance(self.random_state, Integral):
            options.seed = whole_number(self.random_state, "random_state", least=0)
        else:
            options.seed = int(check_random_state(self.random_state).randint(2**31))
        return options

    def _describe_network(self, options: _core.TrainOptions, rows: int, outputs: int) -> None:
        # scikit-learn halves the squared error.
        options.l2 = float(self.alpha) / rows * (2 if self._task == "regress" else 1)
        sizes = self.hidden_layer_sizes
        if not (isinstance(sizes, str) and sizes == "auto"):
            listed = sizes if isinstance(sizes, Iterable) and not isinstance(sizes, str) else [sizes]
            options.hidden = [whole_number(size, "each of hidden_layer_sizes") for size in listed]
            if not options.hidden:
                options.net = f"dense({outputs})"
                return
        if self.activation != "auto":
            options.set_activation(SKLEARN_ACTIVATIONS.get(self.activation, str(self.activation)))

    def _predict(self, X: Any, probabilities: bool = False) -> _core.Matrix:
        check_is_fitted(self)
        features, compute = self._input(X, reset=False)
        with watching() as watcher:
            return self._model.to(compute, features.rows).predict(features, probabilities, watcher)


class MLPRegressor(RegressorMixin, MLP):
    __doc__ = MLP.__doc__
    __module__ = "tandem"
    _task = "regress"

    def predict(self, X: Any) -> Any:
        """In the targets' own units: float64 NumPy, or an array of X's kind in `dtype` if X is on a GPU."""
        values = self._predict(X)
        return like(values, X, flat=values.cols == 1)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R squared."""
        return float(r2_score(on_host(y), to_numpy(self._predict(X)), sample_weight=on_host(sample_weight)))

    def _targets(self, y: Any, names: list[str]) -> tuple[_core.Table, int]:
        values = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        columns = values.reshape(len(values), -1)
        return _core.Table(as_matrix(columns), names), columns.shape[1]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class MLPClassifier(ClassifierMixin, MLP):
    __doc__ = MLP.__doc__
    __module__ = "tandem"
    _task = "classify"

    def predict(self, X: Any) -> Any:
        """Labels. They stay on X's GPU if they are numbers."""
        positions = self._predict(X)
        labels = self.classes_[np.argsort(self._positions)]
        if not is_on_gpu(X) or labels.dtype.kind not in "iuf":
            return labels[to_numpy(positions).ravel()]
        column = as_matrix(labels.reshape(-1, 1), integers=True).to(positions.device)
        return like(column.gather_rows(positions), X, flat=True)

    def predict_proba(self, X: Any) -> Any:
        """A column for each of `classes_`."""
        probabilities = self._predict(X, probabilities=True)
        if self._positions != sorted(self._positions):
            probabilities = probabilities.transpose().gather_rows(as_matrix(self._positions, integers=True)).transpose()
        return like(probabilities, X)

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        with np.errstate(divide="ignore"):
            return np.log(np.asarray(on_host(self.predict_proba(X)), np.float64))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy."""
        return float(accuracy_score(on_host(y), on_host(self.predict(X)), sample_weight=on_host(sample_weight)))

    def _targets(self, y: Any, names: list[str]) -> tuple[_core.Table, int]:
        labels = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        if len(self.classes_) < 2:
            raise ValueError(f"y has only one class, {self.classes_[0]}, so there is nothing to learn")
        return label_table(labels, names), len(self.classes_)

    def _adopt(self, model: _core.Model) -> None:
        # Where each of classes_ is among the model's labels, which put numbers first even if they are text.
        self._positions = model.label_positions(label_table(self.classes_, []))
        if len(model.labels) != len(self.classes_):
            raise ValueError("two of the labels are one number written in different ways, such as '1' and '1.0'")
        super()._adopt(model)

    def _restore(self, model: _core.Model) -> "MLPClassifier":
        self.classes_ = np.sort(parsed_labels(model.labels))
        return super()._restore(model)
