"""What dense and convolutional estimators share: fitting, fitting further, predicting and saving."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from . import _core
from ._arrays import as_matrix, on_host, to_numpy
from ._estimator import shortened
from ._ranks import cluster_of, together
from ._running import CPU, compute_options, watching
from ._solvers import Summary
from ._targets import as_columns, gradient_table, label_table, names_of, require_targets
from ._train_options import USUAL_VALIDATION_FRACTION, TrainingParameters

Self = TypeVar("Self", bound="NetworkEstimator")
Input = tuple[_core.Table | _core.Matrix, _core.ComputeOptions]


def _print_progress(phase: str, done: int, total: int, loss: float | None) -> None:
    name = "Iteration" if phase == "training" else f"{phase.capitalize()}:"
    print(f"{name} {done} of {total}" + ("" if loss is None else f", loss = {loss:.6g}"), flush=True)


class NetworkEstimator(TrainingParameters):
    _task: str
    _first_fit_names: tuple[str, ...]  # The parameters that only a first fit uses.
    _settled: dict[str, Any]  # The values that those parameters had at the first fit.
    _memory: dict[str, NDArray[Any]]  # The solver's state, and the moments of the rows of partial fits.
    _positions: list[int]  # For a classifier, the network's output for each of `classes_`.

    def fit(
        self: Self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None, comm: Any = None
    ) -> Self:
        """Trains the network. A whole-number `sample_weight` counts as that many repeats of its row.

        `X_val` and `y_val` are validation rows, which take the place of rows that would be held out.
        With an mpi4py communicator, each rank gives its own rows and gets the same model.
        """
        return self._fit(X, y, sample_weight, comm, (X_val, y_val))

    def _fit(
        self: Self, X: Any, y: Any, sample_weight: Any, comm: Any, validation: tuple[Any, Any], gradients: Any = None
    ) -> Self:
        if (validation[0] is None) != (validation[1] is None):
            raise ValueError("give both X_val and y_val, or neither")
        if not self.warm_start:
            self._forget()
        self._cluster = cluster_of(comm)
        try:
            with self._fitting():
                return together(
                    self._cluster, lambda: self._train(X, y, sample_weight, gradients=gradients, validation=validation)
                )
        finally:
            del self._cluster

    def partial_fit(self: Self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Runs one iteration on these rows. With the solver "auto", that is an epoch of "adam" by default.

        The solver's state carries over between calls. The scaling follows all the rows so far, unless `fit` fixed it.
        """
        with self._fitting():
            return self._train(X, y, sample_weight, is_partial=True)

    def spread(self, X: Any) -> NDArray[np.float64]:
        """The standard deviation within an ensemble of each target or its probability, or of the winning label's.

        A surrogate is no ensemble, and gives the standard deviation of its errors.
        """
        model, table = self._model_and_table(X)
        values = to_numpy(model.spread(table))
        return values.ravel() if values.shape[1] == 1 else values

    def outside(self, X: Any) -> NDArray[np.bool_]:
        """True for each row that lies far from all the training rows, where a prediction is a guess."""
        model, table = self._model_and_table(X)
        return to_numpy(model.outside(table)).ravel().astype(bool)

    def derivatives(self, X: Any) -> NDArray[np.float64]:
        """The derivative of each target, or of each class's probability, by each feature.

        The result is in the data's own units, and has the shape (rows, outputs, features).
        """
        model, table = self._model_and_table(X)
        values = to_numpy(model.derivatives(table)).reshape(table.rows, model.network.outputs, -1)
        return values[:, getattr(self, "_positions", slice(None))]

    def importances(self, X: Any, y: Any, n_repeats: int = 5) -> dict[str | int, float]:
        """How far the score falls when each feature is shuffled, greatest first, by the feature's name or position."""
        model, table = self._model_and_table(X)
        with watching() as watcher:
            ranking = model.importances(table, self._targets(y, [])[0], n_repeats, self._seed(), watcher)
        names = getattr(self, "feature_names_in_", range(self.n_features_in_))
        return {names[feature]: fall for feature, fall in ranking}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a model file for `tandem.load` and for the command line."""
        check_is_fitted(self)
        self._model.save(path)

    def export(self, path: str | os.PathLike[str], *, float64: bool = False) -> None:
        """Writes the network with its scaling and labels as .onnx or, if it is dense, as .c or Encog's .eg.

        NAME.c comes with the header NAME.h and the Fortran module NAME_module.f90. With `float64`, an ONNX model takes
        and gives float64, for all the digits of a surrogate.
        """
        check_is_fitted(self)
        for caution in self._model.export(path, float64):
            warnings.warn(caution, stacklevel=2)
        if (positions := getattr(self, "_positions", [])) != sorted(positions):
            order = shortened(list(self._model.labels))
            warnings.warn(f"the exported probabilities are in the order {order}, not that of classes_", stacklevel=2)

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def _facts(self) -> dict[str, Any]:
        facts = {
            **self._verdict(),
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

    def _verdict(self) -> dict[str, str]:
        if self.held_out_ is None:
            return {}
        measure = "R squared" if self._task == "regress" else "log loss"
        figures = "{score:.4g} (a constant: {constant:.4g}; a linear model: {linear:.4g})".format_map(self.held_out_)
        return {f"held-out {measure}": figures}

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
        require_targets(self, y)
        is_new = not self.__sklearn_is_fitted__()
        if not is_new:
            self._require_same_first_fit_parameters()
        features, compute = self._input(X, reset=is_new)
        targets, outputs = self._targets(y, names_of(y), classes)
        compute.cluster = self._cluster
        options = _core.TrainOptions()
        options.set_task(self._task)
        options.compute, options.is_partial = compute, is_partial
        if is_new:
            self._describe_new_model(options, outputs)
        else:
            options.start = self._model
            options.memory = {name: as_matrix(array, integers=True) for name, array in self._memory.items()}
        self._describe_training(options, targets.cols)
        if validation[0] is not None:
            self._describe_validation(options, *validation, names_of(y))
        elif options.scores_validation and targets.rows * float(self.validation_fraction) <= 1:
            raise ValueError(
                f"The validation set is too small to score: validation_fraction={self.validation_fraction} of "
                f"{targets.rows} rows is one at most; raise it, or leave out early_stopping"
            )
        if sample_weight is not None:
            weights = self._checked_array(on_host(sample_weight), dtype=np.float64, input_name="sample_weight")
            options.row_weights = _core.Table(as_matrix(as_columns(weights)), [])
        if gradients is not None:
            options.gradients = gradient_table(gradients, targets.cols, features.cols)
        if is_new and classes is not None and targets.cols == 1:
            options.labels_from = label_table(np.unique(classes), [])
        with watching(_print_progress if self.verbose else None, self.callback) as watcher:
            training = _core.train(features, targets, options, watcher)
            self._adopt(training.model.to(compute_options(CPU), 0))
            self._record(training)
        return self

    def _describe_validation(self, options: _core.TrainOptions, X: Any, y: Any, names: list[str]) -> None:
        if self.early_stopping is False or self.validation_fraction != USUAL_VALIDATION_FRACTION:
            raise ValueError("X_val goes with neither early_stopping=False nor a validation_fraction")
        features = self._input(X, reset=False)[0]
        table = features if isinstance(features, _core.Table) else _core.Table(features, [])
        options.set_validation(table, self._validation_targets(y, names))

    def _record(self, training: _core.Training) -> None:
        """Sets the attributes that describe the training, as `_adopt` sets those of its model."""
        self._memory = {name: to_numpy(array).copy() for name, array in training.memory.items()}
        self.solver_, self.l2_ = training.solver, training.l2
        self.candidates_ = [{"name": it.name, "score": it.score, "share": it.share} for it in training.candidates]
        self.dropped_rows_, self.filled_cells_ = training.dropped_rows, training.filled_cells
        self.device_ = str(training.model.network.parameters.device)
        self.summary_ = Summary(**training.summary.as_dict())
        self.n_iter_ = self.summary_.iterations
        self.loss_ = self.summary_.final_loss
        self.loss_curve_: list[float] = getattr(self, "loss_curve_", [])
        self.loss_curve_ += [iteration["loss"] for iteration in self.summary_.history]

    @contextmanager
    def _fitting(self) -> Iterator[None]:
        """A first fit that fails leaves no fitted attribute. A later one leaves the model that it began with."""
        try:
            yield
        finally:
            if not self.__sklearn_is_fitted__():
                self._forget()

    def _forget(self) -> None:
        for name in list(vars(self)):
            if name in ("_model", "_memory", "_settled", "_positions", "_rows_dtype") or (
                name[-1] == "_" and name[0] != "_"
            ):
                delattr(self, name)

    def _first_fit_parameters(self) -> dict[str, Any]:
        return {name: np.ravel(getattr(self, name)).tolist() for name in self._first_fit_names}

    def _require_same_first_fit_parameters(self) -> None:
        for name, value in self._first_fit_parameters().items():
            if value != self._settled[name]:
                raise ValueError(f"{name} cannot change while training goes on; to begin again, fit without warm_start")

    def _adopt(self, model: _core.Model) -> None:
        self._model = model
        self._settled, self._memory = self._first_fit_parameters(), {}
        self.network_ = str(model.network)
        self.ensemble_ = model.members
        self.n_outputs_ = model.network.outputs
        held = model.held_out
        self.held_out_ = (
            None if held is None else {"score": held.score, "constant": held.constant, "linear": held.linear}
        )

    def _restore(self: Self, model: _core.Model) -> Self:
        """Becomes fitted from a model file, which holds no record of the training."""
        self.dtype = model.network.parameters.dtype
        self.n_features_in_ = model.feature_count
        if model.feature_names:
            self.feature_names_in_ = np.array(model.feature_names, dtype=object)
        self._adopt(model)
        return self

    def _input(self, X: Any, reset: bool) -> Input:
        """Checks X, and returns its rows with the options that say where to compute on them."""
        table = self._table(X, reset)
        # A model finds its columns by name, so rows that have none get the fitted ones.
        if table is not None and (table.names or not hasattr(self, "feature_names_in_")):
            return table, self._compute(self.device)
        rows = self._rows(X, reset) if table is None else table.read_or_nan()
        features = rows if rows.device != CPU else _core.Table(rows, list(getattr(self, "feature_names_in_", [])))
        return features, self._compute(self._device_for(rows))

    def _targets(self, y: Any, names: list[str], classes: Any = None) -> tuple[_core.Table, int]:
        """Checks y, and returns it as a table with the number of outputs that the network needs."""
        raise NotImplementedError

    def _validation_targets(self, y: Any, names: list[str]) -> _core.Table:
        return self._targets(y, names)[0]

    def _checked_array(self, values: Any, **checks: Any) -> Any:
        return check_array(values, ensure_2d=False, ensure_min_samples=self._fewest_rows(), **checks)

    def _placed(self, compute: _core.ComputeOptions, rows: int) -> _core.Model:
        """The model on the device that suits predicting, treating gaps as the parameters now say."""
        fills = getattr(self, "missing", "refuse") == "fill" and not self._model.fills_missing
        return (self._model.with_missing("fill") if fills else self._model).to(compute, rows)

    def _model_and_table(self, X: Any) -> tuple[_core.Model, _core.Table]:
        check_is_fitted(self)
        features, compute = self._input(X, reset=False)
        table = features if isinstance(features, _core.Table) else _core.Table(features, [])
        return self._placed(compute, table.rows), table

    def _predict(self, X: Any, probabilities: bool = False) -> _core.Matrix:
        check_is_fitted(self)
        features, compute = self._input(X, reset=False)
        with watching() as watcher:
            return self._placed(compute, features.rows).predict(features, probabilities, watcher)
