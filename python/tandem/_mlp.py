"""Dense networks, as scikit-learn's estimators."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from sklearn.utils import Tags

from . import _core
from ._arrays import as_matrix
from ._estimator import Regressor, column_list, whole_number
from ._matrix import like
from ._network_classifier import NetworkClassifier
from ._network_estimator import NetworkEstimator
from ._running import Callback, DeviceLike
from ._targets import as_columns, as_numbers
from ._train_options import USUAL_VALIDATION_FRACTION

SKLEARN_ACTIVATIONS = {"identity": "linear", "logistic": "sigmoid"}
SKLEARN_BATCH_SIZE = 200


class MLP(NetworkEstimator):
    """A dense network that scales its own data, and by default needs no tuning.

    Parameters
    ----------
    hidden_layer_sizes : "auto", a size, or a size for each hidden layer.
    activation : "auto", "tanh", "relu", "logistic" or "identity".
    solver : "auto", "lm", "lbfgs", "newton", "rprop+", "rprop-", "irprop+" (or "rprop"), "irprop-", "quickprop",
        "manhattan", "backprop", "sgd" or "adam".
    alpha : the L2 penalty. As in scikit-learn, it is divided by the number of rows or, for "sgd", "adam" and the
        default `partial_fit`, by `batch_size` (200 for "auto") if that is less. With the solver "auto" it is divided by
        the rows, whatever that chooses. The penalty covers the biases too. alpha="auto" means no penalty,
        unless the solver is "auto" too.
    bayesian : whether "lm" estimates the penalty from the data.
    loss, huber_delta : "auto", "squared", "cross_entropy" or "huber", whose delta is in scaled units.
    class_weight : for a classifier, "balanced" or a dict by label.
    categorical_features : the names or positions of columns to treat as categories. Text and categorical columns
        always are. Booleans are 1 and 0, and dates and durations are seconds.
    missing : what to do with a missing value: "refuse" the data, "drop" the row, or "fill" in the column's mean.
        "fill" also takes a new category as unknown, and may be set after the fit.
    ensemble, restarts : max(ensemble, restarts) networks are trained, and the best `ensemble` of them are averaged.
    initializer : "normal", "range", "consistent" or "nguyen_widrow".
    warm_start : whether `fit` goes on from the fitted networks, with their scaling and the solver's state.
    callback : gets a dict after each iteration, and stops the run by returning False.
    checkpoint, resume : the file to which the solver's state is written, and the file from which to continue.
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
    solver_, network_, ensemble_, l2_, device_ : the solver, layers, ensemble size, penalty and device that were used.
    dropped_rows_, filled_cells_ : how many rows were dropped, and cells filled, for missing values.

    A fit that diverges raises ValueError, and one that stops at a limit while far from done gives a ConvergenceWarning.
    Ctrl-C leaves the estimator fitted, with the best weights so far, and then raises KeyboardInterrupt.
    """

    _first_fit_names = (
        *("hidden_layer_sizes", "activation", "ensemble", "restarts"),
        *("initializer", "categorical_features", "scale"),
    )
    hidden_layer_sizes: Any
    activation: str
    alpha: float | str
    bayesian: bool
    huber_delta: float | None
    categorical_features: Sequence[str | int] | None
    missing: str
    ensemble: int | None
    restarts: int
    initializer: str
    anneal: bool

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

    def _describe_network(self, options: _core.TrainOptions, outputs: int) -> None:
        options.set_initializer(str(self.initializer))
        options.restarts = whole_number(self.restarts, "restarts")
        if self.ensemble is not None:
            options.ensemble = whole_number(self.ensemble, "ensemble")
        options.categorical = column_list(self.categorical_features)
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

    def _describe_loss(self, options: _core.TrainOptions) -> None:
        options.set_missing(str(self.missing))
        if self.huber_delta is not None:
            options.huber_delta = float(self.huber_delta)
        super()._describe_loss(options)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing == "fill"
        return tags


class MLPRegressor(Regressor, MLP):
    __doc__ = MLP.__doc__
    __module__ = "tandem"

    def predict(self, X: Any) -> Any:
        """Predictions in the targets' own units: NumPy's float64, or X's kind of array in `dtype` if X is on a GPU."""
        values = self._predict(X)
        return like(values, X, flat=values.cols == 1)

    def _targets(self, y: Any, names: list[str], classes: Any = None) -> tuple[_core.Table, int]:
        values = self._checked_array(
            as_numbers(y), dtype=np.float64, input_name="y", ensure_all_finite=self.missing == "refuse"
        )
        columns = as_columns(values)
        return _core.Table(as_matrix(columns), names), columns.shape[1]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class MLPClassifier(NetworkClassifier, MLP):
    __doc__ = MLP.__doc__
    __module__ = "tandem"
