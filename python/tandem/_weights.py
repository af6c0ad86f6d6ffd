"""A plain network's weights in scikit-learn's form, which takes X as it is and gives y in its own units."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import as_matrix, to_numpy

Arrays = list[NDArray[Any]]


def _dense_layers(model: _core.Model) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    """Each layer's weights, as (inputs, units), and its biases."""
    rest = to_numpy(model.network.parameters).astype(np.float64).ravel()
    inputs = model.feature_count
    for units in map(int, re.findall(r"dense\((\d+)\)", str(model.network))):
        weights, biases, rest = np.split(rest, [units * inputs, units * (inputs + 1)])
        yield weights.reshape(units, inputs).T, biases
        inputs = units


def _target_scaling(model: _core.Model) -> tuple[NDArray[Any], NDArray[Any]]:
    """The factors and then the offsets that give a regression's last sums the targets' units."""
    divisors, offsets = np.array(model.target_scaling.divisors), np.array(model.target_scaling.offsets)
    return (np.ones_like(divisors), np.log(divisors)) if model.loss == "poisson" else (divisors, offsets)


def _weights_of(model: _core.Model, positions: Sequence[int]) -> dict[str, Arrays]:
    """The layers with the scaling folded in. `positions` has a classifier's output for each class."""
    weights, biases = map(list, zip(*_dense_layers(model), strict=True))
    weights[0] = weights[0] / np.array(model.scaling.divisors)[:, None]
    biases[0] = biases[0] - model.scaling.offsets @ weights[0]
    if model.task == "regress":
        factors, offsets = _target_scaling(model)
        weights[-1], biases[-1] = weights[-1] * factors, biases[-1] * factors + offsets
    else:
        weights[-1], biases[-1] = weights[-1][:, positions], biases[-1][positions]
        if len(model.labels) == 2:  # The softmax of two sums is the logistic function of their difference.
            weights[-1], biases[-1] = np.diff(weights[-1]), np.diff(biases[-1])
    return {"coefs_": weights, "intercepts_": biases}


def _with_weights(model: _core.Model, positions: Sequence[int], weights: Arrays, biases: Arrays) -> _core.Model:
    """The inverse of `_weights_of`."""
    weights, biases = list(weights), list(biases)
    if model.task == "regress":
        factors, offsets = _target_scaling(model)
        weights[-1], biases[-1] = weights[-1] / factors, (biases[-1] - offsets) / factors
    else:
        if len(model.labels) == 2:
            weights[-1], biases[-1] = weights[-1] * [-0.5, 0.5], biases[-1] * [-0.5, 0.5]
        classes = np.argsort(positions)
        weights[-1], biases[-1] = weights[-1][:, classes], biases[-1][classes]
    biases[0] = biases[0] + model.scaling.offsets @ weights[0]
    weights[0] = weights[0] * np.array(model.scaling.divisors)[:, None]
    parameters = np.concatenate([part.T.ravel() for layer in zip(weights, biases, strict=True) for part in layer])
    dtype = np.dtype(model.network.parameters.dtype)
    if not np.all(np.abs(parameters) <= np.finfo(dtype).max):
        raise ValueError(f"coefs_ and intercepts_ must be finite, and within the range of {dtype}")
    return model.with_parameters(as_matrix(parameters.astype(dtype)[None]))


def _checked_copy(name: str, given: Sequence[Any], like: Arrays) -> Arrays:
    arrays = [np.array(each, np.float64) for each in given]
    shapes, wanted = [each.shape for each in arrays], [each.shape for each in like]
    if shapes != wanted:
        raise ValueError(f"{name} must have the shapes {wanted}, not {shapes}")
    return arrays


def _freeze(arrays: Arrays) -> None:
    """A change to arrays that are no longer the model's would be lost without a sign, so it is refused."""
    for array in arrays:
        array.flags.writeable = False


class LentWeights:
    """The lists `coefs_` and `intercepts_` of one model, which their user may change at any time."""

    def __init__(self, model: _core.Model, positions: Sequence[int], dtype: str) -> None:
        self._model, self._positions, self._dtype = model, positions, dtype
        self._exact = _weights_of(model, positions)
        self.lists: dict[str, Arrays] = {}
        self._made: dict[str, Arrays] = {}  # The arrays that were put in the lists. The user may put in others.
        self._seen: dict[str, Arrays] = {}  # The lists' values when the model last took them.
        for name in self._exact:
            self._lend(name)

    def model(self) -> _core.Model:
        """The model with the weights that the lists have now."""
        for name, arrays in self.lists.items():
            seen = self._seen[name]
            if len(arrays) != len(seen) or not all(map(np.array_equal, arrays, seen)):
                self._take(name, arrays)
        return self._model

    def assign(self, name: str, given: Sequence[Any]) -> None:
        self._take(name, given)
        if given is not self.lists[name]:
            _freeze(self._made[name])
            self._lend(name)

    def withdraw(self) -> None:
        for arrays in self._made.values():
            _freeze(arrays)

    def _lend(self, name: str) -> None:
        self._made[name] = [each.astype(self._dtype, order="C") for each in self._exact[name]]
        self._seen[name] = [each.copy() for each in self._made[name]]
        self.lists[name] = list(self._made[name])

    def _take(self, name: str, given: Sequence[Any]) -> None:
        arrays = _checked_copy(name, given, self._exact[name])
        # What was left alone keeps the digits that float32 arrays do not show.
        triples = zip(arrays, self._seen[name], self._exact[name], strict=True)
        exact = {**self._exact, name: [np.where(now == seen, old, now) for now, seen, old in triples]}
        self._model = _with_weights(self._model, self._positions, exact["coefs_"], exact["intercepts_"])
        self._exact, self._seen[name] = exact, arrays
