"""MLPRegressor and MLPClassifier."""

from typing import Any

from . import _core
from ._mlp import MLP
from ._network_classifier import NetworkClassifier
from ._network_regressor import NetworkRegressor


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

    def _adopt(self, model: _core.Model) -> None:
        super()._adopt(model)
        if len(model.labels) == 2:
            self.n_outputs_ = 1  # As in scikit-learn, and in coefs_.
