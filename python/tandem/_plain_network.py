"""scikit-learn's attributes of an MLP, for a model that is one plain network."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from . import _core
from ._arrays import to_numpy
from ._network_estimator import NetworkEstimator

ONE_NETWORK = "name a solver, such as solver='adam' or 'lbfgs', and leave out `ensemble`"
Layer = tuple[NDArray[np.float64], NDArray[np.float64]]


def _obstacle(model: _core.Model) -> str | None:
    """Why products of the raw rows with weights cannot give the model's predictions, and the remedy."""
    if model.members > 1:
        return f"the model is an ensemble of {model.members}; {ONE_NETWORK}"
    if not re.fullmatch(r"(dense\(\d+\)( \w+)? )*dense\(\d+\)", layers := str(model.network)):
        return f"the model's layers are {layers}; {ONE_NETWORK}"
    if model.scaling.scale == "robust":
        return "the model squashes its inputs; name a solver, such as solver='adam' or 'lbfgs', with scale='standard'"
    if model.has_categories:
        return "the model takes categories; encode them as numbers first, and leave out categorical_features"
    if model.task == "classify" and "cross_entropy" not in model.loss:
        return f"the model's outputs come from the loss {model.loss}; use loss='log_loss'"
    return None


def _dense_layers(model: _core.Model) -> Iterator[Layer]:
    """Each layer's weights, as (inputs, units), and its biases."""
    rest = to_numpy(model.network.parameters).astype(np.float64).ravel()
    inputs = model.feature_count
    for units in map(int, re.findall(r"dense\((\d+)\)", str(model.network))):
        weights, biases, rest = np.split(rest, [units * inputs, units * (inputs + 1)])
        yield weights.reshape(units, inputs).T, biases
        inputs = units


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
    def coefs_(self) -> list[NDArray[Any]]:
        """Each layer's weights, as (inputs, units). They take X as it is and give y in its own units."""
        return [self._read_only(weights) for weights, _ in self._layers("coefs_")]

    @property
    def intercepts_(self) -> list[NDArray[Any]]:
        """Each layer's biases, to go with `coefs_`."""
        return [self._read_only(biases) for _, biases in self._layers("intercepts_")]

    @property
    def n_layers_(self) -> int:
        """The count of layers, with the inputs as one."""
        return len(self._layers("n_layers_")) + 1

    @property
    def out_activation_(self) -> str:
        """The function that turns the last layer's sums into predictions: "identity", "logistic" or "softmax"."""
        model = self._plain_model("out_activation_")
        if model.task == "regress":
            return "identity"
        return "softmax" if model.loss == "cross_entropy" and len(model.labels) > 2 else "logistic"

    def _plain_model(self, attribute: str) -> _core.Model:
        check_is_fitted(self)
        if (obstacle := _obstacle(self._model)) is not None:
            raise AttributeError(f"{attribute} is for one plain network, but {obstacle}")
        return self._model

    def _layers(self, attribute: str) -> list[Layer]:
        """The layers with the scaling folded in, and with the outputs in the order of `classes_`."""
        model = self._plain_model(attribute)
        layers = list(_dense_layers(model))
        weights = layers[0][0] / np.array(model.scaling.divisors)[:, None]
        layers[0] = weights, layers[0][1] - model.scaling.offsets @ weights
        weights, biases = layers[-1]
        if model.task == "regress":
            scaling = model.target_scaling
            weights, biases = weights * scaling.divisors, biases * scaling.divisors + scaling.offsets
        else:
            weights, biases = weights[:, self._positions], biases[self._positions]
            if self.n_outputs_ == 1:  # The softmax of two sums is the logistic function of their difference.
                weights, biases = np.diff(weights), np.diff(biases)
        return [*layers[:-1], (weights, biases)]

    def _read_only(self, values: NDArray[np.float64]) -> NDArray[Any]:
        """A change to a copy of the weights would be lost without a sign, so it is refused."""
        copy = values.astype(self._rows_dtype, order="C")
        copy.flags.writeable = False
        return copy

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
