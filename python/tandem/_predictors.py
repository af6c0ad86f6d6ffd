"""Classification and regression by neighbours, whether those are the k nearest or all within a radius."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from . import _core
from ._arrays import as_matrix, is_on_gpu, to_numpy, unmasked
from ._estimator import Classifier, Regressor, shortened
from ._index import IndexEstimator
from ._matrix import like
from ._running import on_n_jobs_threads, watching
from ._targets import as_labels, as_numbers, classes_of, in_nfc, label_table, names_of, require_targets, with_classes
from ._warnings import warn

Self = TypeVar("Self", bound="NeighborPredictor")
Weights = str | Callable[[NDArray[np.float64]], Any] | None


def _on_matrices(function: Callable[[NDArray[np.float64]], Any]) -> Callable[[_core.Matrix], _core.Matrix]:
    def weigh(matrix: _core.Matrix) -> _core.Matrix:
        distances = to_numpy(matrix).copy()
        weights = np.asarray(function(distances))
        # A function written for scikit-learn's radius estimators may give an array of arrays.
        weights = np.asarray(weights.tolist() if weights.dtype == object else weights, float)
        if weights.shape != distances.shape:
            raise ValueError(f"weights gave an array of shape {weights.shape} for distances of shape {distances.shape}")
        return as_matrix(weights)

    return weigh


class NeighborPredictor(IndexEstimator):
    weights: Weights
    _task: str
    _finds_text = True
    _y: NDArray[Any]

    @on_n_jobs_threads
    def fit(self: Self, X: Any, y: Any) -> Self:
        require_targets(self, y)
        self._neighborhood()
        self.__dict__.pop("_saved", None)  # If this fit fails, the old rows must not meet the new targets.
        points = self._points(X)
        self._target_names = names_of(y)
        y, rows = as_numbers(y) if self._task == "regress" else as_labels(y), None
        if self.missing == "drop":
            check_consistent_length(range(points.rows), y)
            rows = self._complete_examples(points, y)[1].tolist()
        self._take_targets(unmasked(y) if rows is None else np.asarray(y)[rows])
        check_consistent_length(range(points.rows) if rows is None else rows, self._y)
        self._fit_index(points, rows)
        return self

    @on_n_jobs_threads
    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a model file for `tandem.load` and for the command line."""
        self._prepare(None)
        self._as_model().save(path)

    @on_n_jobs_threads
    def outside(self, X: Any) -> NDArray[np.bool_]:
        """True for each row that is much further from the fitted rows, by the metric, than they are from each other."""
        index, queries = self._prepare(X)
        with watching() as watcher:
            return to_numpy(index.outside(queries, watcher)).ravel().astype(bool)

    def _as_model(self) -> _core.Model:
        if callable(self.weights):
            raise ValueError("a model file cannot hold a function for weights; use pickle")
        k, radius = self._reach()
        targets = _core.Table(as_matrix(self._y), self._target_names)
        return _core.neighbor_model(
            self._saved.in_radians(), targets, self._task, k or 0, self.weights or "uniform", radius
        )

    def _reach(self) -> tuple[int | None, float | None]:
        """The number of neighbours, and the radius. None is no limit."""
        raise NotImplementedError

    def _neighborhood(self) -> _core.Neighborhood:
        if callable(self.weights):
            return _core.Neighborhood(*self._reach(), "uniform", _on_matrices(self.weights))
        if not isinstance(self.weights, str | None) or self.weights not in (None, "uniform", "distance"):
            raise ValueError(f"weights must be 'uniform', 'distance' or a function, not {self.weights!r}")
        return _core.Neighborhood(*self._reach(), self.weights or "uniform", None)

    def _describe_lonely(self, is_lonely: NDArray[Any]) -> str:
        """Says which queries have no neighbour that counts."""
        radius = self._reach()[1]
        within = "" if radius is None else f" within the radius {radius:g}"
        weighing = " with a weight above 0" if callable(self.weights) else ""
        return f"No neighbors found{within}{weighing} for the rows {shortened(np.flatnonzero(is_lonely))}"

    def _take_targets(self, y: Any) -> None:
        """Sets `_y`, a column for each target."""
        raise NotImplementedError

    @on_n_jobs_threads
    def _estimate(self, X: Any, targets: _core.Matrix, classes: int = 0) -> _core.Matrix:
        index, queries = self._prepare(X)
        with watching() as watcher:
            return index.estimate(queries, targets, classes, self._neighborhood(), watcher)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class NeighborRegressor(Regressor, NeighborPredictor):
    def predict(self, X: Any) -> Any:
        """With X None, each fitted row is predicted from the others."""
        self._prepare(None)
        means = self._estimate(X, as_matrix(self._y))
        if (is_lonely := np.isnan(to_numpy(means)[:, 0])).any():
            warn("data", f"{self._describe_lonely(is_lonely)}; predicting NaN")
        return like(means, X, flat=self._is_flat)

    def _take_targets(self, y: Any) -> None:
        values = check_array(y, ensure_2d=False, dtype=np.float64, copy=True, order="C", input_name="y")
        self._is_flat = values.ndim == 1
        self._y = values.reshape(len(values), -1)

    def _take_saved_targets(self, targets: NDArray[Any], model: _core.Model) -> None:
        self._take_targets(targets.ravel() if targets.shape[1] == 1 else targets)


class NeighborClassifier(Classifier, NeighborPredictor):
    def predict_proba(self, X: Any) -> Any:
        """The shares of the vote, with a column for each of `classes_`. Several targets give a list of such arrays."""
        self._prepare(None)
        shares = []
        for target, classes in enumerate(self._classes):
            votes, order = self._estimate(X, self._codes(target), len(classes)), np.argsort(classes)
            if (is_lonely := to_numpy(votes).sum(1) == 0).any():
                label = self._label_for_lonely(target, is_lonely)
                to_numpy(votes)[is_lonely] = classes == label
                if label not in classes:
                    warn("data", f"the outlier label {label} is not a class, so its rows have probabilities of 0")
            shares.append(like(as_matrix(to_numpy(votes)[:, order]) if (np.diff(order) < 0).any() else votes, X))
        return shares if self.outputs_2d_ else shares[0]

    @on_n_jobs_threads
    def predict(self, X: Any) -> Any:
        """With X None, each fitted row is predicted from the others."""
        index, queries = self._prepare(X)
        with watching() as watcher:
            asked = self._neighborhood(), watcher
            winners = [
                to_numpy(index.classify(queries, self._codes(target), len(classes), *asked)).ravel()
                for target, classes in enumerate(self._classes)
            ]
        labels = np.column_stack([self._labels(target, found) for target, found in enumerate(winners)])
        if is_on_gpu(X) and labels.dtype.kind in "iuf":
            return like(as_matrix(labels, integers=True), X, flat=not self.outputs_2d_)
        return labels if self.outputs_2d_ else labels.ravel()

    def _labels(self, target: int, winners: NDArray[Any]) -> NDArray[Any]:
        classes = self._classes[target]
        if (is_lonely := winners < 0).any():
            label = self._label_for_lonely(target, is_lonely)
            if label not in classes:
                warn("data", f"the outlier label {label} is not a class, and some rows are predicted to have it")
            classes = np.append(classes, label)  # It is at position -1.
        return np.asarray(classes[winners])

    def _label_for_lonely(self, target: int, is_lonely: NDArray[Any]) -> Any:
        raise ValueError(f"{self._describe_lonely(is_lonely)}, so they have no class")

    def _codes(self, target: int) -> _core.Matrix:
        """Each row's position in `_classes[target]`, as a view, since a copy would cost more than a small search."""
        return as_matrix(self._y[:, target].reshape(-1, 1), integers=True)

    def _take_targets(self, y: Any) -> None:
        labels = in_nfc(check_array(y, ensure_2d=False, dtype=None, input_name="y"))
        self.outputs_2d_ = labels.ndim == 2 and labels.shape[1] > 1
        if not self.outputs_2d_:
            labels = column_or_1d(labels, warn=True)
        check_classification_targets(labels)
        found = [np.unique(column, return_inverse=True) for column in labels.reshape(len(labels), -1).T]
        self._classes = [classes for classes, _ in found]
        for classes in self._classes:
            if classes.dtype.kind in "UO":
                _core.check_labels(label_table(classes, self._target_names if not self.outputs_2d_ else []))
        self.classes_ = self._classes if self.outputs_2d_ else self._classes[0]
        self._y = np.asfortranarray(np.column_stack([codes for _, codes in found]))

    def _as_model(self) -> _core.Model:
        if self.outputs_2d_:
            raise ValueError("a model file holds one column of labels; use pickle for several")
        return with_classes(super()._as_model(), self._classes[0])

    def _take_saved_targets(self, targets: NDArray[Any], model: _core.Model) -> None:
        # Ties follow the file's order of labels, which is not np.sort's: the command line puts "9.5" before "10.5".
        self._classes = [classes_of(model)]
        self.classes_ = np.sort(self._classes[0])
        self.outputs_2d_ = False
        self._y = targets.astype(np.int64)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
