"""What dense and convolutional regressors share: targets, predictions and their error bars."""

from typing import Any

import numpy as np
from sklearn.utils import Tags

from . import _core
from ._arrays import as_matrix
from ._estimator import Regressor
from ._matrix import like
from ._network_estimator import NetworkEstimator
from ._targets import as_columns, as_numbers


def _like_targets(values: _core.Matrix, X: Any) -> Any:
    return like(values, X, flat=values.cols == 1)


class NetworkRegressor(Regressor, NetworkEstimator):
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

        They are calibrated on held-out rows. On a table they are wider where the training rows are sparse or noisy.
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
