"""MLPRegressor and MLPClassifier: how each takes its targets and gives its predictions."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from . import _core
from ._arrays import as_matrix, on_host, unmasked
from ._estimator import Regressor
from ._matrix import like
from ._mlp import MLP
from ._network_classifier import NetworkClassifier
from ._targets import as_columns, as_numbers


def _dense(y: Any) -> Any:
    return y.toarray() if issparse(y) else y


def _has_several_columns(y: Any) -> bool:
    shape = y.shape if hasattr(y, "shape") else np.asarray(y).shape
    return len(shape) == 2 and shape[1] > 1


def _like_targets(values: _core.Matrix, X: Any) -> Any:
    return like(values, X, flat=values.cols == 1)


class MLPRegressor(Regressor, MLP):
    __doc__ = MLP.__doc__
    __module__ = "tandem"

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, gradients: Any = None, comm: Any = None
    ) -> "MLPRegressor":
        """Trains the model. A whole-number `sample_weight` counts as that many repeats of its row.

        `gradients` are y's known derivatives by X, with NaN for any that are unknown. Their shape is (rows, outputs,
        features), as in `derivatives`, or (rows, features) for one output.
        With an mpi4py communicator, each rank gives its own rows and gets the same model.
        """
        return self._fit(X, y, sample_weight, comm, gradients)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predictions in the targets' own units: NumPy's float64, or X's kind of array in `dtype` if X is on a GPU.

        With `return_std`, the result is a pair in float64: the predictions, and their errors' standard deviations.
        """
        if return_std:
            model, table = self._model_and_table(X)
            found = model.intervals(table, 0.9)
            return _like_targets(found.values, X), _like_targets(found.deviations, X)
        return _like_targets(self._predict(X), X)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> tuple[Any, Any]:
        """The low and high ends of intervals that hold the share `coverage` of new rows' targets.

        They are calibrated on held-out rows, and are wider where the training rows are sparse or noisy.
        """
        model, table = self._model_and_table(X)
        found = model.intervals(table, float(coverage))
        return _like_targets(found.low, X), _like_targets(found.high, X)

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

    def predict(self, X: Any) -> Any:
        """The most probable label of each row or, after a multi-label fit, a 0 or 1 for each label.

        If X is on a GPU and the labels are numbers, they are returned there.
        """
        check_is_fitted(self)
        return like(self._predict(X), X) if self._model.is_multilabel else super().predict(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows whose label is predicted correctly or, after a multi-label fit, all of whose are."""
        return super().score(X, _dense(y), sample_weight)

    def _targets(self, y: Any, names: list[str], classes: Any = None) -> tuple[_core.Table, int]:
        y = _dense(on_host(y))
        is_multilabel = _has_several_columns(y)
        if self.__sklearn_is_fitted__() and is_multilabel != self._model.is_multilabel:
            wanted = len(self.classes_) if self._model.is_multilabel else 1
            raise ValueError(f"y must have {wanted} column{'s' * (wanted > 1)}, as it had in the first fit")
        if not is_multilabel:
            return super()._targets(y, names, classes)
        # The library says which value is missing.
        values = self._checked_array(unmasked(y), dtype=np.float64, input_name="y", ensure_all_finite=False)
        if (others := values[(values != 0) & (values != 1) & ~np.isnan(values)]).size:
            raise ValueError(f"a y of several columns has a 0 or 1 for each label, not {others[0]:g}")
        count = values.shape[1]
        if classes is not None and not np.array_equal(np.unique(classes), np.arange(count)):
            raise ValueError(f"the classes of a multi-label y are its columns, 0 to {count - 1}, not {classes}")
        return _core.Table(as_matrix(values), names), count

    def _adopt(self, model: _core.Model) -> None:
        super()._adopt(model)
        if len(model.labels) == 2:
            self.n_outputs_ = 1  # As in scikit-learn, and in coefs_.

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
