"""scikit-learn's attributes of an MLP, for a model that is one plain network."""

import re
from collections.abc import Sequence
from typing import Any

from sklearn.utils.validation import check_is_fitted

from . import _core
from ._network_estimator import NetworkEstimator
from ._weights import Arrays, LentWeights

ONE_NETWORK = "name a solver, such as solver='adam' or 'lbfgs', and leave out `ensemble`"


def _obstacle(model: _core.Model) -> str | None:
    """Why products of the raw rows with weights cannot give the model's predictions, and the remedy."""
    if model.members > 1:
        return f"the model is an ensemble of {model.members}; {ONE_NETWORK}"
    if not re.fullmatch(r"(dense\(\d+\)( \w+)? )*dense\(\d+\)", layers := str(model.network)):
        return f"the model's layers are {layers}; {ONE_NETWORK}"
    if model.scaling.scale == "robust":
        return "the model squashes its inputs; name a solver, such as solver='adam' or 'lbfgs', with scale='standard'"
    if any(model.scaling.log_floors) or any(model.target_scaling.log_floors):
        return f"the model takes the logarithm of a column; {ONE_NETWORK}"
    if model.has_categories:
        return "the model takes categories; encode them as numbers first, and leave out categorical_features"
    if model.task == "classify" and "cross_entropy" not in model.loss:
        return f"the model's outputs come from the loss {model.loss}; use loss='log_loss'"
    return None


class Recorded:
    """Stands in for an attribute that the training of one network sets, to say why it is absent."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, estimator: NetworkEstimator | None, owner: type) -> Any:
        if estimator is None:
            return self
        check_is_fitted(estimator)
        if estimator._model.members > 1 or estimator.held_out_ is not None:
            raise AttributeError(f"{self._name} is for one plain network; {ONE_NETWORK}")
        raise AttributeError(f"{self._name} is a record of the training, which was not stored with this model")


class PlainNetwork(NetworkEstimator):
    t_: Any = Recorded()
    best_loss_: Any = Recorded()
    validation_scores_: Any = Recorded()
    best_validation_score_: Any = Recorded()
    _rows_dtype: str  # "float32" if the first fit's X was, and otherwise "float64".

    @property
    def coefs_(self) -> Arrays:
        """Each layer's weights, as (inputs, units). They take X as it is and give y in its own units."""
        return self._weights("coefs_").lists["coefs_"]

    @coefs_.setter
    def coefs_(self, given: Sequence[Any]) -> None:
        self._weights("coefs_").assign("coefs_", given)

    @property
    def intercepts_(self) -> Arrays:
        """Each layer's biases, to go with `coefs_`."""
        return self._weights("intercepts_").lists["intercepts_"]

    @intercepts_.setter
    def intercepts_(self, given: Sequence[Any]) -> None:
        self._weights("intercepts_").assign("intercepts_", given)

    @property
    def n_layers_(self) -> int:
        """The count of layers, with the inputs as one."""
        return str(self._plain_model("n_layers_").network).count("dense(") + 1

    @property
    def out_activation_(self) -> str:
        """What turns the last layer's sums into predictions: "identity", "exp", "logistic" or "softmax"."""
        model = self._plain_model("out_activation_")
        if model.task == "regress":
            return "exp" if model.loss == "poisson" else "identity"
        return "softmax" if model.loss == "cross_entropy" and len(model.labels) > 2 else "logistic"

    @property
    def _model(self) -> _core.Model:
        """The fitted model, with any change that was made to `coefs_` or `intercepts_`."""
        state = self.__dict__
        if "_model" not in state:
            raise AttributeError("_model")
        if "_lent" in state:
            state["_model"] = state["_lent"].model()
        model: _core.Model = state["_model"]
        return model

    @_model.setter
    def _model(self, model: _core.Model) -> None:
        self._withdraw_weights()
        self.__dict__["_model"] = model

    @_model.deleter
    def _model(self) -> None:
        self._withdraw_weights()
        del self.__dict__["_model"]

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if state.pop("_lent", None) is not None:
            state["_model"] = self._model
        return state

    def _plain_model(self, attribute: str) -> _core.Model:
        check_is_fitted(self)
        if (obstacle := _obstacle(self._model)) is not None:
            raise AttributeError(f"{attribute} is for one plain network, but {obstacle}")
        return self._model

    def _weights(self, attribute: str) -> LentWeights:
        if "_lent" not in self.__dict__:
            self._lent = LentWeights(self._plain_model(attribute), getattr(self, "_positions", []), self._rows_dtype)
        return self._lent

    def _withdraw_weights(self) -> None:
        if (lent := self.__dict__.pop("_lent", None)) is not None:
            lent.withdraw()

    def _record(self, training: _core.Training) -> None:
        super()._record(training)
        names = ("t_", "best_loss_", "validation_scores_", "best_validation_score_")
        rows, lowest, scores, _ = (self.__dict__.pop(name, None) for name in names)
        if self.ensemble_ > 1 or self.held_out_ is not None:
            return
        history = self.summary_.history
        self.t_ = (rows or 0) + self.n_iter_ * training.rows
        self.best_loss_ = self.validation_scores_ = self.best_validation_score_ = None
        if found := [each["validation_score"] for each in history if "validation_score" in each]:
            self.validation_scores_ = [*(scores or []), *found]
            self.best_validation_score_ = max(self.validation_scores_)
        else:
            losses = [self.loss_, *(each["loss"] for each in history[1:])]
            self.best_loss_ = min(losses if lowest is None else [lowest, *losses])
