import math
import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, check_array, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _core
from ._arrays import as_matrix, is_on_gpu, on_host, to_numpy
from ._estimator import Estimator, whole_number
from ._ranks import cluster_of, gather, together
from ._results import like
from ._running import CPU, Callback, DeviceLike, compute_options, watching
from ._solvers import Summary
from ._targets import as_columns, classes_of, label_table, mixed_table, names_of, require_targets, with_classes

Self = TypeVar("Self", bound="MLP")
SKLEARN_ACTIVATIONS = {"identity": "linear", "logistic": "sigmoid"}
SKLEARN_BATCH_SIZE = 200
USUAL_VALIDATION_FRACTION = 0.1
# The parameters that only a first fit uses, of these estimators and of CNNClassifier.
SETTLED_BY_FIRST_FIT = (
    *("hidden_layer_sizes", "activation", "ensemble", "restarts", "initializer", "categorical_features", "scale"),
    *("net", "input_shape", "pixel_order"),
)


def _print_progress(phase: str, done: int, total: int, loss: float | None) -> None:
    print(f"{phase}: {done} of {total}" + ("" if loss is None else f", loss {loss:.6g}"), file=sys.stderr)


class MLP(Estimator):
    """A dense network that scales its own data, and by default needs no tuning.

    Parameters
    ----------
    hidden_layer_sizes : "auto", a size, or a size for each hidden layer.
    activation : "auto", "tanh", "relu", "logistic" or "identity".
    solver : "auto", "lm", "lbfgs", "newton", "rprop+", "rprop-", "irprop+" (or "rprop"), "irprop-", "quickprop",
        "manhattan", "backprop", "sgd" or "adam".
    alpha : the L2 penalty. As in scikit-learn, it is divided by the number of rows or, for "sgd", "adam" and the
        default `partial_fit`, by `batch_size` (200 for "auto") if that is less. With the solver "auto" it is divided by
        the rows, whatever that chooses. It covers the biases too. "auto" has one only if the solver is "auto".
    bayesian : whether "lm" estimates the penalty from the data.
    loss, huber_delta : "auto", "squared", "cross_entropy" or "huber", whose delta is in scaled units.
    class_weight : for a classifier, "balanced" or a dict by label.
    categorical_features : names or positions of categories, besides a frame's columns of text.
    missing : "refuse", "drop" the row, or "fill" with the mean.
    ensemble, restarts : train the greater number of networks, and average the best `ensemble` of them.
    initializer : "normal", "range", "consistent" or "nguyen_widrow".
    warm_start : whether `fit` goes on from the fitted networks, with their scaling and the solver's state.
    callback : gets a dict after each iteration, and stops the run by returning False.
    checkpoint, resume : files to keep the solver's state in, and to go on from.
    batch_size, learning_rate_init : for the solvers that have them.
    anneal : whether the rate of "adam" falls in a straight line, to zero at `max_iter`.
    max_iter, max_seconds : limits on training. An iteration of "sgd" or "adam" is an epoch.
    early_stopping : whether to hold out `validation_fraction` of the rows, keep the weights that do best on them,
        and stop after `n_iter_no_change` iterations without a gain. "auto" does so for any fraction but the default,
        and otherwise decides by the data. Where no rows are held out, `n_iter_no_change` watches the training loss.
    scale : "standard", "image" or "none". All but "none" also standardise a regression's targets.
    random_state : one seed gives one model on a given device.
    verbose : whether to print progress to standard error.
    device, dtype, tf32, memory_limit : where and how to compute. "auto" keeps a small job on the CPU, and a list of
        devices shares the training.

    Attributes
    ----------
    summary_ : the `Summary` of training; `n_iter_`, `loss_` and `loss_curve_` come from it.
    solver_, network_, ensemble_, l2_, device_ : what ran.
    dropped_rows_, filled_cells_ : what `missing` did.

    A fit that diverges raises ValueError, and one that stops at a limit while far from done gives a ConvergenceWarning.
    Ctrl-C leaves the estimator fitted, with the best weights so far, and then raises KeyboardInterrupt.
    """

    _task: str
    _settled: dict[str, Any]
    _memory: dict[str, NDArray[Any]]  # The solver's state, and the moments of the rows of partial fits.
    hidden_layer_sizes: Any
    activation: str
    solver: str
    alpha: float | str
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
    # These defaults serve pickles and subclasses that lack the parameters.
    anneal: bool = False
    bayesian: bool = False
    loss: str = "auto"
    huber_delta: float | None = None
    class_weight: Any = None
    categorical_features: Sequence[str | int] | None = None
    missing: str = "refuse"
    ensemble: int | None = None
    restarts: int = 1
    initializer: str = "normal"
    warm_start: bool = False
    callback: Callback | None = None
    checkpoint: Any = None
    resume: Any = None

    def __init__(
        self,
        hidden_layer_sizes: str | int | Sequence[int] = "auto",
        activation: str = "auto",
        *,
        solver: str = "auto",
        alpha: float | str = "auto",
        bayesian: bool = False,
        loss: str = "auto",
        huber_delta: float | None = None,
        class_weight: Any = None,
        categorical_features: Sequence[str | int] | None = None,
        missing: str = "refuse",
        ensemble: int | None = None,
        restarts: int = 1,
        initializer: str = "normal",
        warm_start: bool = False,
        callback: Callback | None = None,
        checkpoint: Any = None,
        resume: Any = None,
        batch_size: int | str = "auto",
        learning_rate_init: float | None = None,
        anneal: bool = False,
        max_iter: int | None = None,
        max_seconds: float | None = None,
        early_stopping: bool | str = "auto",
        validation_fraction: float = USUAL_VALIDATION_FRACTION,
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

    def fit(self: Self, X: Any, y: Any, sample_weight: Any = None, *, comm: Any = None) -> Self:
        """Whole-number weights count as repeats of their rows.

        With an mpi4py communicator, each rank gives its own rows and gets the same model.
        """
        if not self.warm_start:
            self._forget()
        self._cluster = cluster_of(comm)
        try:
            with self._fitting():
                return together(self._cluster, lambda: self._train(X, y, sample_weight))
        finally:
            del self._cluster

    def partial_fit(self: Self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One iteration on these rows: an epoch of "adam" if the solver is "auto".

        The solver's state carries over, and the scaling follows all the rows so far, unless `fit` has settled it.
        """
        with self._fitting():
            return self._train(X, y, sample_weight, is_partial=True)

    def spread(self, X: Any) -> NDArray[np.float64]:
        """The standard deviation within an ensemble: of each target, or of the predicted label's probability."""
        model, table = self._placed(X)
        values = to_numpy(model.spread(table))
        return values.ravel() if values.shape[1] == 1 else values

    def derivatives(self, X: Any) -> NDArray[np.float64]:
        """Of each target or class's probability by each feature, in the data's units: (rows, outputs, features)."""
        model, table = self._placed(X)
        values = to_numpy(model.derivatives(table)).reshape(table.rows, self.n_outputs_, -1)
        return values[:, getattr(self, "_positions", slice(None))]

    def importances(self, X: Any, y: Any, n_repeats: int = 5) -> dict[str | int, float]:
        """How far the score falls when each feature is shuffled, greatest first, by the feature's name or position."""
        model, table = self._placed(X)
        with watching() as watcher:
            ranking = model.importances(table, self._targets(on_host(y), [])[0], n_repeats, self._seed(), watcher)
        names = getattr(self, "feature_names_in_", range(self.n_features_in_))
        return {names[feature]: fall for feature, fall in ranking}

    def _placed(self, X: Any) -> tuple[_core.Model, _core.Table]:
        check_is_fitted(self)
        features, compute = self._input(X, reset=False)
        table = features if isinstance(features, _core.Table) else _core.Table(features, [])
        return self._model.to(compute, table.rows), table

    def _forget(self) -> None:
        for name in list(vars(self)):
            if name in ("_model", "_memory", "_settled", "_positions") or (name[-1] == "_" and name[0] != "_"):
                delattr(self, name)

    @contextmanager
    def _fitting(self) -> Iterator[None]:
        """A first fit that fails leaves no fitted attribute. A later one leaves the model that it began with."""
        try:
            yield
        finally:
            if not self.__sklearn_is_fitted__():
                self._forget()

    def _first_fit_parameters(self) -> dict[str, Any]:
        return {name: np.ravel(getattr(self, name)).tolist() for name in SETTLED_BY_FIRST_FIT if hasattr(self, name)}

    def _require_same_network(self) -> None:
        for name, value in self._first_fit_parameters().items():
            if value != self._settled[name]:
                raise ValueError(f"{name} cannot change while training goes on; to begin again, fit without warm_start")

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self.__sklearn_is_fitted__() and "_settled" not in state:  # An older pickle lacks these.
            self._settled, self._memory = self._first_fit_parameters(), {}

    def _train(self: Self, X: Any, y: Any, sample_weight: Any, classes: Any = None, is_partial: bool = False) -> Self:
        require_targets(self, y)
        is_new = not self.__sklearn_is_fitted__()
        if not is_new:
            self._require_same_network()
        features, compute = self._input(X, reset=is_new)
        targets, outputs = self._targets(on_host(y), names_of(y), classes)
        compute.cluster = self._cluster
        options = self._options(compute, outputs, is_partial)
        if sample_weight is not None:
            weights = self._checked(on_host(sample_weight), dtype=np.float64, input_name="sample_weight")
            options.row_weights = _core.Table(as_matrix(as_columns(weights)), [])
        if is_new and classes is not None:
            options.labels_from = label_table(np.unique(classes), [])
        with watching(_print_progress if self.verbose else None, self.callback) as watcher:
            training = _core.train(features, targets, options, watcher)
            self._adopt(training.model.to(compute_options(CPU), 0))
            self._memory = {name: to_numpy(array).copy() for name, array in training.memory.items()}
            self.solver_, self.l2_ = training.solver, training.l2
            self.dropped_rows_, self.filled_cells_ = training.dropped_rows, training.filled_cells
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

    def export(self, path: str | os.PathLike[str]) -> None:
        """Writes the network with its scaling and labels as .onnx or, if it is dense, as .c or Encog's .eg."""
        check_is_fitted(self)
        for caution in self._model.export(path):
            warnings.warn(caution, stacklevel=2)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def _facts(self) -> dict[str, Any]:
        facts = {
            **super()._facts(),
            "network": self.network_,
            "ensemble": self.ensemble_ if self.ensemble_ > 1 else None,
        }
        if not hasattr(self, "summary_"):  # A model file holds no record of the training.
            return facts
        summary = self.summary_
        return {
            **facts,
            "solver": self.solver_,
            "stopped": summary.message,
            "loss": summary.final_loss,
            "validation loss": summary.validation_loss,
            "seconds": summary.seconds,
        }

    def _targets(self, y: Any, names: list[str], classes: Any = None) -> tuple[_core.Table, int]:
        """The targets, and the number of outputs that they need."""
        raise NotImplementedError

    def _checked(self, values: Any, **checks: Any) -> Any:
        return check_array(values, ensure_2d=False, ensure_min_samples=self._fewest_rows(), **checks)

    def _adopt(self, model: _core.Model) -> None:
        self._model = model
        self._settled, self._memory = self._first_fit_parameters(), {}
        self.network_ = str(model.network)
        self.ensemble_ = model.members
        self.n_outputs_ = model.network.outputs

    def _restore(self: Self, model: _core.Model) -> Self:
        """Becomes fitted from a model file, which holds no record of the training."""
        self.dtype = model.network.parameters.dtype
        self.n_features_in_ = model.feature_count
        if model.feature_names:
            self.feature_names_in_ = np.array(model.feature_names, dtype=object)
        self._adopt(model)
        return self

    def _input(self, X: Any, reset: bool) -> tuple[_core.Table | _core.Matrix, _core.ComputeOptions]:
        """The checked rows, and where to compute on them."""
        if (table := mixed_table(X)) is not None:
            validate_data(self, X, reset=reset, skip_check_array=True)
            return table, self._compute(self.device)
        rows = self._rows(X, reset)
        features = rows if rows.device != CPU else _core.Table(rows, list(getattr(self, "feature_names_in_", [])))
        return features, self._compute(self._device_for(rows))

    def _compute(self, device: DeviceLike) -> _core.ComputeOptions:
        return compute_options(device, np.dtype(self.dtype).name, self.tf32, self.memory_limit)

    def _options(self, compute: _core.ComputeOptions, outputs: int, is_partial: bool) -> _core.TrainOptions:
        options = _core.TrainOptions()
        options.set_task(self._task)
        options.is_partial = is_partial
        if self.__sklearn_is_fitted__():
            options.start = self._model
            options.memory = {name: as_matrix(array, integers=True) for name, array in self._memory.items()}
        else:
            if self.scale != "auto":
                options.set_scale(str(self.scale))
            self._describe_network(options, outputs)
        self._describe_solver(options)
        self._describe_loss(options)
        for name in ("checkpoint", "resume"):
            if getattr(self, name) is not None:
                setattr(options, name, getattr(self, name))
        options.solver = str(self.solver)
        options.compute = compute
        if self.batch_size != "auto":
            options.batch_size = whole_number(self.batch_size, "batch_size")
        if self.learning_rate_init is not None:
            options.learning_rate = float(self.learning_rate_init)
        self._describe_stopping(options)
        options.seed = self._seed()
        return options

    def _describe_stopping(self, options: _core.TrainOptions) -> None:
        if self.max_iter is not None:
            limit = whole_number(self.max_iter, "max_iter")
            options.iterations = 1 if options.is_partial else limit
        if self.max_seconds is not None:
            options.max_seconds = float(self.max_seconds)
        if self.n_iter_no_change is not None:
            options.patience = whole_number(self.n_iter_no_change, "n_iter_no_change")
        if self.early_stopping not in ("auto", True, False):
            raise ValueError(f"early_stopping must be 'auto', True or False, not {self.early_stopping!r}")
        fraction = float(self.validation_fraction)
        if self.early_stopping == "auto":
            if fraction != USUAL_VALIDATION_FRACTION:
                options.validation_fraction = fraction
        elif self.early_stopping:
            if fraction == 0:
                raise ValueError("early_stopping=True needs a validation_fraction above 0")
            options.validation_fraction = fraction
        else:
            if fraction not in (0, USUAL_VALIDATION_FRACTION):
                raise ValueError("no rows are held out with early_stopping=False, so it takes no validation_fraction")
            options.validation_fraction = 0

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            seed = whole_number(self.random_state, "random_state", least=0)
        else:
            seed = int(check_random_state(self.random_state).randint(2**31))
        return gather(self._cluster, seed)[0]

    def _describe_loss(self, options: _core.TrainOptions) -> None:
        options.set_missing(str(self.missing))
        if self.loss != "auto":
            options.set_loss(str(self.loss))
        if self.huber_delta is not None:
            options.huber_delta = float(self.huber_delta)
        if isinstance(self.class_weight, dict):
            options.class_weights = {str(label): float(weight) for label, weight in self.class_weight.items()}
        elif self.class_weight not in (None, "balanced"):
            raise ValueError(f"class_weight must be 'balanced' or a dict, not {self.class_weight!r}")
        options.balances_classes = self.class_weight == "balanced"

    def _describe_solver(self, options: _core.TrainOptions) -> None:
        options.anneal, options.bayesian = bool(self.anneal), bool(self.bayesian)
        if self.alpha == "auto":
            return
        if not 0 <= (alpha := float(self.alpha)) < math.inf:
            raise ValueError(f"alpha must be a number of at least 0, not {alpha}")
        # scikit-learn halves the squared error.
        options.c = 1 / (alpha * (2 if self._task == "regress" else 1)) if alpha > 0 else math.inf
        if self.solver in ("sgd", "adam") or (options.is_partial and self.solver == "auto"):
            is_auto = self.batch_size == "auto"
            options.penalty_rows = SKLEARN_BATCH_SIZE if is_auto else whole_number(self.batch_size, "batch_size")

    def _describe_network(self, options: _core.TrainOptions, outputs: int) -> None:
        options.set_initializer(str(self.initializer))
        options.restarts = whole_number(self.restarts, "restarts")
        if self.ensemble is not None:
            options.ensemble = whole_number(self.ensemble, "ensemble")
        named = () if self.categorical_features is None else self.categorical_features
        options.categorical = [name if isinstance(name, str) else f"{name}:{name + 1 or ''}" for name in named]
        activation = SKLEARN_ACTIVATIONS.get(self.activation, str(self.activation))
        sizes = self.hidden_layer_sizes
        if not (isinstance(sizes, str) and sizes == "auto"):
            listed = sizes if isinstance(sizes, Iterable) and not isinstance(sizes, str) else [sizes]
            options.hidden = [whole_number(size, "each of hidden_layer_sizes") for size in listed]
            if not options.hidden:
                if activation not in ("auto", "linear"):
                    raise ValueError(f"there is no hidden layer to take the activation {self.activation!r}; use 'auto'")
                options.net = f"dense({outputs})"
                return
        if activation != "auto":
            options.set_activation(activation)

    def _predict(self, X: Any, probabilities: bool = False) -> _core.Matrix:
        check_is_fitted(self)
        features, compute = self._input(X, reset=False)
        with watching() as watcher:
            return self._model.to(compute, features.rows).predict(features, probabilities, watcher)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "fill"
        return tags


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

    def _targets(self, y: Any, names: list[str], classes: Any = None) -> tuple[_core.Table, int]:
        values = self._checked(y, dtype=np.float64, input_name="y", ensure_all_finite=self.missing == "refuse")
        columns = as_columns(values)
        return _core.Table(as_matrix(columns), names), columns.shape[1]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class MLPClassifier(ClassifierMixin, MLP):
    __doc__ = MLP.__doc__
    __module__ = "tandem"
    _task = "classify"

    def partial_fit(self: Self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """One iteration on these rows: an epoch of "adam" if the solver is "auto".

        The solver's state carries over, and the scaling follows all the rows so far, unless `fit` has settled it.
        The first call needs all the `classes`, unless y has them.
        """
        with self._fitting():
            return self._train(X, y, sample_weight, classes, is_partial=True)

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

    def _targets(self, y: Any, names: list[str], classes: Any = None) -> tuple[_core.Table, int]:
        labels = column_or_1d(self._checked(y, dtype=None, input_name="y"), warn=True)
        if len(labels):
            check_classification_targets(labels)
        if not self.__sklearn_is_fitted__():
            seen = gather(self._cluster, np.unique(labels if classes is None else classes))
            self.classes_ = np.unique(np.concatenate([part for part in seen if len(part)] or seen))
        elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(
                f"`classes={classes}` is not the same as on last call to partial_fit, was: {self.classes_}"
            )
        if len(self.classes_) < 2:
            raise ValueError(f"y has only one class, {self.classes_[0]}, so there is nothing to learn")
        return label_table(labels, names), len(self.classes_)

    def _adopt(self, model: _core.Model) -> None:
        # Where each of classes_ is among the model's labels, which put numbers first even if they are text.
        self._positions = model.label_positions(label_table(self.classes_, []))
        if len(model.labels) != len(self.classes_):
            raise ValueError("two of the labels are one number written in different ways, such as '1' and '1.0'")
        super()._adopt(with_classes(model, self.classes_[np.argsort(self._positions)]))

    def _restore(self, model: _core.Model) -> "MLPClassifier":
        self.classes_ = np.sort(classes_of(model))
        return super()._restore(model)
