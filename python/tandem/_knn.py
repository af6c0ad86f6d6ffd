"""Classification and regression by the nearest neighbours."""

import os
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from . import _core
from ._arrays import as_matrix, is_on_gpu, to_numpy, unmasked
from ._estimator import Classifier, Regressor
from ._index import SHARED_DOC, IndexEstimator
from ._matrix import like
from ._running import DeviceLike, on_n_jobs_threads, watching
from ._targets import as_labels, as_numbers, classes_of, in_nfc, label_table, names_of, require_targets, with_classes

Self = TypeVar("Self", bound="KNeighbors")
DOC = """

    weights : "uniform", or "distance" for 1 / distance. If some neighbours are at distance 0, they alone count.
    """


class KNeighbors(IndexEstimator):
    weights: str
    _task: str
    _finds_text = True
    _y: NDArray[Any]

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: str = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        box: float | Sequence[float] | None = None,
        categorical_features: Sequence[str | int] | None = None,
        missing: str = "refuse",
        buffers: dict[str, int] | None = None,
        device: DeviceLike = "auto",
        memory_limit: int | str | None = None,
    ) -> None:
        self._keep(locals())

    @on_n_jobs_threads
    def fit(self: Self, X: Any, y: Any) -> Self:
        require_targets(self, y)
        if self._weights() not in ("uniform", "distance"):
            raise ValueError(f"weights must be 'uniform' or 'distance', not {self.weights!r}")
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

    def _as_model(self) -> _core.Model:
        targets = _core.Table(as_matrix(self._y), self._target_names)
        return _core.neighbor_model(self._saved.in_radians(), targets, self._task, self._k(None), self._weights())

    def _weights(self) -> str:
        return "uniform" if self.weights is None else self.weights

    def _take_targets(self, y: Any) -> None:
        """Sets `_y`, a column for each target."""
        raise NotImplementedError

    @on_n_jobs_threads
    def _estimate(self, X: Any, targets: _core.Matrix, classes: int = 0) -> _core.Matrix:
        index, queries = self._prepare(X)
        with watching() as watcher:
            return index.estimate(queries, targets, classes, self._k(None), self._weights(), watcher)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class KNeighborsRegressor(Regressor, KNeighbors):
    __doc__ = "The mean of the neighbours' targets." + DOC + SHARED_DOC
    __module__ = "tandem"

    def predict(self, X: Any) -> Any:
        """With X None, each fitted row is predicted from the others."""
        self._prepare(None)
        return like(self._estimate(X, as_matrix(self._y)), X, flat=self._is_flat)

    def _take_targets(self, y: Any) -> None:
        values = check_array(y, ensure_2d=False, dtype=np.float64, copy=True, order="C", input_name="y")
        self._is_flat = values.ndim == 1
        self._y = values.reshape(len(values), -1)

    def _take_saved_targets(self, targets: NDArray[Any], model: _core.Model) -> None:
        self._take_targets(targets.ravel() if targets.shape[1] == 1 else targets)


class KNeighborsClassifier(Classifier, KNeighbors):
    __doc__ = "The neighbours' vote. A tie goes to the class that `classes_`, or a loaded file, lists first."
    __doc__ += DOC + SHARED_DOC
    __module__ = "tandem"

    def predict_proba(self, X: Any) -> Any:
        """The shares of the vote, with a column for each of `classes_`. Several targets give a list of such arrays."""
        self._prepare(None)
        shares = []
        for target, classes in enumerate(self._classes):
            votes, order = self._estimate(X, self._codes(target), len(classes)), np.argsort(classes)
            shares.append(like(as_matrix(to_numpy(votes)[:, order]) if (np.diff(order) < 0).any() else votes, X))
        return shares if self.outputs_2d_ else shares[0]

    @on_n_jobs_threads
    def predict(self, X: Any) -> Any:
        """With X None, each fitted row is predicted from the others."""
        index, queries = self._prepare(X)
        with watching() as watcher:
            asked = self._k(None), self._weights(), watcher
            winners = [
                to_numpy(index.classify(queries, self._codes(target), len(classes), *asked)).ravel()
                for target, classes in enumerate(self._classes)
            ]
        labels = np.column_stack([classes[found] for classes, found in zip(self._classes, winners, strict=True)])
        if is_on_gpu(X) and labels.dtype.kind in "iuf":
            return like(as_matrix(labels, integers=True), X, flat=not self.outputs_2d_)
        return labels if self.outputs_2d_ else labels.ravel()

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
