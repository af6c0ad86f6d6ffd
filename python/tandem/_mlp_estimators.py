"""MLPRegressor and MLPClassifier: how each takes its targets and gives its predictions."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from . import _core
from ._arrays import as_matrix, on_host, unmasked
from ._matrix import like
from ._mlp import MLP
from ._network_classifier import NetworkClassifier
from ._network_regressor import NetworkRegressor


def _dense(y: Any) -> Any:
    return y.toarray() if issparse(y) else y


def _has_several_columns(y: Any) -> bool:
    shape = y.shape if hasattr(y, "shape") else np.asarray(y).shape
    return len(shape) == 2 and shape[1] > 1


class MLPRegressor(NetworkRegressor, MLP):
    __doc__ = MLP.__doc__
    __module__ = "tandem"

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        gradients: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        comm: Any = None,
    ) -> "MLPRegressor":
        """Trains the model. A whole-number `sample_weight` counts as that many repeats of its row.

        `gradients` are y's known derivatives by X, with NaN for any that are unknown. Their shape is (rows, outputs,
        features), as in `derivatives`, or (rows, features) for one output.
        `X_val` and `y_val` are validation rows, which take the place of rows that would be held out.
        With an mpi4py communicator, each rank gives its own rows and gets the same model.
        """
        return self._fit(X, y, sample_weight, comm, (X_val, y_val), gradients)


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

    def _validation_targets(self, y: Any, names: list[str]) -> _core.Table:
        y = _dense(on_host(y))
        return self._targets(y, names)[0] if _has_several_columns(y) else super()._validation_targets(y, names)

    def _adopt(self, model: _core.Model) -> None:
        super()._adopt(model)
        if len(model.labels) == 2:
            self.n_outputs_ = 1  # As in scikit-learn, and in coefs_.

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
