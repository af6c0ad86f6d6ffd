"""Dense networks, as scikit-learn's estimators."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike
from sklearn.utils import Tags

from . import _core
from ._estimator import column_list, whole_number
from ._network_estimator import Input
from ._plain_network import PlainNetwork
from ._running import Callback, DeviceLike
from ._solver_parameters import (
    PARAMETERS,
    SKLEARN_SOLVERS,
    STOCHASTIC_SOLVERS,
    given_parameters,
    set_parameters,
    used_parameters,
    warn_of_unused,
)
from ._train_options import USUAL_VALIDATION_FRACTION
from ._warnings import warn

SKLEARN_ACTIVATIONS = {"identity": "linear", "logistic": "sigmoid"}
SKLEARN_BATCH_SIZE = 200
Self = TypeVar("Self", bound="MLP")


class MLP(PlainNetwork):
    """A dense network that scales its own data, and by default needs no tuning.

    It takes all of scikit-learn's parameters. What is None or "auto", Tandem chooses. A parameter that scikit-learn
    documents as unused by its solver gives a warning, and is refused by the solvers that scikit-learn lacks.

    Parameters
    ----------
    hidden_layer_sizes : "auto", a size, or a size for each hidden layer.
    activation : "auto", "tanh", "relu", "silu", "gelu", "logistic" or "identity".
    solver : "auto", "lm", "lbfgs", "newton", "rprop+", "rprop-", "irprop+" (or "rprop"), "irprop-", "quickprop",
        "manhattan", "backprop", "sgd" or "adam". "auto" trains networks of several kinds across folds, and keeps an
        ensemble. It means "sgd" with a parameter that only that uses, "lbfgs" with `max_fun`, and "adam" with one of
        Adam's parameters, `tol`, or `early_stopping` as True or False.
    effort : "quick", "standard" or "thorough": how much work the solver "auto" does.
    alpha : the L2 penalty. As in scikit-learn, it is divided by the number of rows or, for "sgd" and "adam", by
        `batch_size` (200 for "auto") if that is less. The penalty covers the biases too. alpha="auto" means no penalty,
        unless the solver is "auto" too.
    bayesian : whether "lm" estimates the penalty from the data.
    loss, huber_delta : "auto", "squared_error" (or "squared"), "log_loss" (or "cross_entropy"), "poisson" for
        counts and other targets of at least 0, or "huber", whose delta is in scaled units.
    class_weight : for a classifier, "balanced" or a dict by label.
    categorical_features : the names or positions of columns to treat as categories. Text and categorical columns
        always are. Booleans are 1 and 0, and dates and durations are seconds.
    missing : what to do with a missing value: "refuse" the data, "drop" the row, or "fill" in the column's mean (its
        median under the scale "robust"). "fill" also takes a new category as unknown, and may be set after the fit.
    ensemble, restarts : max(ensemble, restarts) networks are trained, and the best `ensemble` of them are averaged.
    initializer : "normal", "range", "consistent" or "nguyen_widrow".
    warm_start : whether `fit` goes on from the fitted networks, with their scaling and the solver's state.
    callback : gets a dict after each iteration, and stops the run by returning False.
    checkpoint, resume : the file to which the solver's state is written, and the file from which to continue.
    batch_size, learning_rate_init : for the solvers that have them.
    shuffle : whether each epoch takes the rows in a new order, or in their own. None draws each batch afresh.
    momentum, nesterovs_momentum : for "sgd". The default momentum is 0, but is 0.9 with Nesterov's form or multi-label
        targets.
    learning_rate, power_t : for "sgd", "constant", "invscaling" (divided by the rows seen to the power `power_t`, 0.5
        by default) or "adaptive" (divided by 5 where `n_iter_no_change` would stop, down to 1e-6).
    beta_1, beta_2, epsilon : for "adam", by default 0.9, 0.999 and 1e-8.
    anneal : whether the rate of "adam" falls in a straight line, to zero at `max_iter`.
    max_iter, max_seconds : limits on training. An iteration of "sgd" or "adam" is an epoch. One of "auto" is a round
        between two looks at the held-out rows, and it takes at most 20.
    max_fun : "lbfgs" begins no iteration after this many evaluations of the loss.
    tol : "lbfgs" stops once no entry of the gradient is larger. Any other solver stops once the loss has not fallen by
        more than this for `n_iter_no_change` iterations. It is in the units of `loss_`.
    early_stopping : whether to hold out `validation_fraction` of the rows, keep the weights that do best on them,
        and stop after `n_iter_no_change` iterations without a gain. "auto" does so for any fraction but the default,
        and otherwise holds out folds, or a tenth for a named solver. Where no rows are held out, `n_iter_no_change`
        watches the training loss.
    scale : "robust", "standard", "image" or "none". "auto" is "robust" for the solver "auto", and otherwise "standard".
        All but "none" also standardise a regression's targets or, for "poisson", divide them by their mean.
    random_state : one seed gives one model on a given device.
    verbose : whether to print progress to standard output.
    device, dtype, tf32, memory_limit : where and how to compute. "auto" keeps a small job on the CPU, and a list of
        devices shares the training. dtype="auto" is float32, but float64 for "lm" and where a regression's data prove
        precise enough for a surrogate. dtype="float32" rules a surrogate out.

    Attributes
    ----------
    held_out_ : the "score" of the solver "auto" on rows that it held out, beside a "constant" and a "linear" model's.
        They are R squared, or the log loss. It is None for other solvers.
    candidates_ : the "name", the held-out "score" and the "share" in the model of each kind of network that it tried.
    summary_ : the `Summary` of the last training. `n_iter_` and `loss_` come from it, and it adds to `loss_curve_`.
    solver_, network_, ensemble_, l2_, device_ : the solver, layers, ensemble size, penalty and device that were used.
        Where the networks differ, `network_` is the one with the greatest share.
    coefs_, intercepts_, n_layers_, out_activation_ : scikit-learn's, if the model is one plain network, as a named
        solver gives. They include the scaling. After a fit, `coefs_` and `intercepts_` may be assigned or changed.
    t_, best_loss_, validation_scores_, best_validation_score_ : scikit-learn's, for one network. The validation scores
        are those of "sgd" or "adam" with early_stopping=True, and are otherwise None.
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
    categorical_features: Sequence[str | int] | None
    ensemble: int | None
    restarts: int
    initializer: str
    anneal: bool
    effort: str
    tol: float | None

    def __init__(
        self,
        hidden_layer_sizes: str | int | Sequence[int] = "auto",
        activation: str = "auto",
        *,
        solver: str = "auto",
        effort: str = "standard",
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
        shuffle: bool | None = None,
        learning_rate: str | None = None,
        power_t: float | None = None,
        momentum: float | None = None,
        nesterovs_momentum: bool | None = None,
        beta_1: float | None = None,
        beta_2: float | None = None,
        epsilon: float | None = None,
        anneal: bool = False,
        max_iter: int | None = None,
        max_fun: int | None = None,
        tol: float | None = None,
        max_seconds: float | None = None,
        early_stopping: bool | str = "auto",
        validation_fraction: float = USUAL_VALIDATION_FRACTION,
        n_iter_no_change: float | None = None,
        scale: str = "auto",
        random_state: int | np.random.RandomState | None = 0,
        verbose: bool = False,
        device: DeviceLike = "auto",
        dtype: DTypeLike = "auto",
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
        given = given_parameters(self, PARAMETERS)
        options.solver = self._implied_solver(options, given)
        set_parameters(options, used_parameters(given, options.solver, options.is_partial))
        is_new = not self.__sklearn_is_fitted__()
        if not options.is_partial:
            options.set_effort(str(self.effort))
        elif is_new and self.effort != "standard":  # Otherwise it was for the fit that this one goes on from.
            warn("parameter", f"effort={self.effort!r} is for fit; partial_fit trains one plain network")
        if is_new and self.scale == "auto" and options.solver != "auto":
            options.set_scale("standard")  # Even for a table of images.
        networks = max(self.ensemble or 1, self.restarts) if is_new else self.ensemble_
        options.scores_validation = (
            self._stops_early() and options.solver in STOCHASTIC_SOLVERS and networks == 1 and self._cluster.size == 1
        )
        self._describe_penalty(options)

    def _implied_solver(self, options: _core.TrainOptions, given: dict[str, Any]) -> str:
        asked = _core.TrainOptions()
        asked.solver, asked.is_partial = options.solver, options.is_partial
        asked.anneal, asked.bayesian = options.anneal, options.bayesian
        set_parameters(asked, given)
        # scikit-learn's early stopping watches the epochs of one network.
        is_open = asked.implied_solver == "auto" and not options.bayesian
        return "adam" if is_open and self._stops_early() else asked.implied_solver

    def _stops_early(self) -> bool:
        return self.early_stopping != "auto" and bool(self.early_stopping)

    def _describe_penalty(self, options: _core.TrainOptions) -> None:
        if self.alpha == "auto":
            return
        if not 0 <= (alpha := float(self.alpha)) < math.inf:
            raise ValueError(f"alpha must be a number of at least 0, not {alpha}")
        loss = self._model.loss if self.loss == "auto" and self.__sklearn_is_fitted__() else self.loss
        is_halved = self._task == "regress" and loss != "poisson"  # scikit-learn halves the squared error.
        options.c = 1 / (alpha * (2 if is_halved else 1)) if alpha > 0 else math.inf
        if options.solver in STOCHASTIC_SOLVERS:
            options.penalty_rows = options.batch_size or SKLEARN_BATCH_SIZE

    def _validation_fraction(self, options: _core.TrainOptions) -> float:
        fraction = super()._validation_fraction(options)
        is_unused = not self._stops_early() and (options.is_partial or not self.early_stopping)
        if (
            is_unused
            and fraction not in (0, USUAL_VALIDATION_FRACTION)
            and options.solver in (*SKLEARN_SOLVERS, "auto")
        ):
            warn_of_unused("validation_fraction", fraction, "without early stopping")
            return USUAL_VALIDATION_FRACTION
        return fraction

    def _input(self, X: Any, reset: bool) -> Input:
        if reset:
            self._rows_dtype = "float32" if str(getattr(X, "dtype", "")).endswith("float32") else "float64"
        return super()._input(X, reset)

    def _adopt(self, model: _core.Model) -> None:
        super()._adopt(model)
        self.__dict__.setdefault("_rows_dtype", "float64")

    def _train(
        self: Self,
        X: Any,
        y: Any,
        sample_weight: Any,
        classes: Any = None,
        is_partial: bool = False,
        gradients: Any = None,
        validation: tuple[Any, Any] = (None, None),
    ) -> Self:
        super()._train(X, y, sample_weight, classes, is_partial, gradients, validation)
        # As in scikit-learn, a fit that is given a test of convergence warns if it reaches its limit first.
        has_test = self.tol is not None or self.n_iter_no_change is not None
        summary = self.summary_
        was_cut_off = summary.stop_reason == "iteration_limit" and not (is_partial or self.anneal or self.held_out_)
        if has_test and was_cut_off and summary.verdict == "sound":
            warn(
                "convergence", f"the solver {summary.message} before tol or n_iter_no_change stopped it; raise max_iter"
            )
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing == "fill"
        return tags
