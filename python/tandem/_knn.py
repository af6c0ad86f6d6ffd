"""The estimators that predict from the k nearest rows, and from the rows within a radius."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import as_matrix
from ._index import SHARED_DOC
from ._matrix import like
from ._predictors import NeighborClassifier, NeighborPredictor, NeighborRegressor, Weights
from ._running import DeviceLike, on_n_jobs_threads, watching
from ._searches import KNeighborsSearch, RadiusSearch
from ._targets import in_nfc

Self = TypeVar("Self", bound="RadiusNeighbors")
DOC = """

    weights : "uniform", or "distance" for 1 / distance. If some neighbours are at distance 0, they alone count.
        Or a function from an array of distances to one of weights. The array has a row for each of some queries that
        have equally many neighbours. If some of a row's weights are infinite, they alone count.
    """
TIES = "A tie goes to the class that `classes_`, or a loaded file, lists first."


class KNeighbors(KNeighborsSearch, NeighborPredictor):
    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Weights = "uniform",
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

    def _reach(self) -> tuple[int | None, float | None]:
        return self._k(None), None


class KNeighborsRegressor(KNeighbors, NeighborRegressor):
    __doc__ = "The mean of the neighbours' targets." + DOC + SHARED_DOC
    __module__ = "tandem"

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """With X None, each fitted row is predicted from the others.

        With `return_std`, the result is a pair: the predictions, and their errors' standard deviations.
        """
        if not return_std:
            return super().predict(X)
        found = self._intervals(X, 0.9)
        return like(found.values, X, flat=self._is_flat), like(found.deviations, X, flat=self._is_flat)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> tuple[Any, Any]:
        """The low and high ends of intervals that hold the share `coverage` of new rows' targets.

        Each call calibrates them, by leaving out some of the fitted rows in turn.
        """
        found = self._intervals(X, float(coverage))
        return like(found.low, X, flat=self._is_flat), like(found.high, X, flat=self._is_flat)

    @on_n_jobs_threads
    def _intervals(self, X: Any, coverage: float) -> _core.Intervals:
        index, queries = self._prepare(X)
        with watching() as watcher:
            return index.intervals(queries, as_matrix(self._y), coverage, self._neighborhood(), watcher)


class KNeighborsClassifier(KNeighbors, NeighborClassifier):
    __doc__ = f"The neighbours' vote. {TIES}{DOC}{SHARED_DOC}"
    __module__ = "tandem"


class RadiusNeighbors(RadiusSearch, NeighborPredictor):
    _most_neighbors: int | None = None  # A model from the command line may have a k as well, until it is fitted again.

    def fit(self: Self, X: Any, y: Any) -> Self:
        self._most_neighbors = None
        return super().fit(X, y)

    def _reach(self) -> tuple[int | None, float | None]:
        return self._most_neighbors, self._own_radius()


class RadiusNeighborsRegressor(RadiusNeighbors, NeighborRegressor):
    __doc__ = (
        "The mean of the targets within `radius`, inclusive. With none it is NaN, with a warning." + DOC + SHARED_DOC
    )
    __module__ = "tandem"

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: Weights = "uniform",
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


class RadiusNeighborsClassifier(RadiusNeighbors, NeighborClassifier):
    __doc__ = f"""The vote of the rows within `radius`, inclusive.

    {TIES}

    outlier_label : what a row with no neighbour gets: a label, one for each target, or "most_frequent". With None, such
        a row is an error. `outlier_label_` lists the label for each target.{DOC}{SHARED_DOC}"""
    __module__ = "tandem"
    outlier_label: Any

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: Weights = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: str = "minkowski",
        outlier_label: Any = None,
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

    @property
    def outlier_label_(self) -> list[Any] | None:
        all_classes, given = self._classes, self.outlier_label
        if given is None:
            return None
        if isinstance(given, str) and given == "most_frequent":
            return [classes[np.bincount(codes).argmax()] for classes, codes in zip(all_classes, self._y.T, strict=True)]
        labels = list(given) if np.iterable(given) and not isinstance(given, str) else [given] * len(all_classes)
        if len(labels) != len(all_classes):
            raise ValueError(f"outlier_label has {len(labels)} labels for {len(all_classes)} target(s)")
        return [_as_label_among(label, classes) for label, classes in zip(labels, all_classes, strict=True)]

    def _take_targets(self, y: Any) -> None:
        super()._take_targets(y)
        _ = self.outlier_label_  # Refuses an unsuitable label before the index is built.

    def _label_for_lonely(self, target: int, is_lonely: NDArray[Any]) -> Any:
        if (labels := self.outlier_label_) is None:
            raise ValueError(f"{self._describe_lonely(is_lonely)}; use a larger radius, or give an outlier_label")
        return labels[target]


def _as_label_among(label: Any, classes: NDArray[Any]) -> Any:
    """The label, in a type that can join the classes in one array without changing any of them."""
    if np.ndim(label) != 0:
        raise TypeError(f"an outlier_label must be a scalar, not {label!r}")
    value = in_nfc(np.array([label]))
    if classes.dtype.kind == "O":
        return value.item()
    if (value.dtype.kind in "US") == (classes.dtype.kind in "US"):
        with np.errstate(invalid="ignore"):
            for dtype in (classes.dtype, np.result_type(classes, value)):
                keeps_kind = dtype.kind == classes.dtype.kind or {dtype.kind, classes.dtype.kind} == {"i", "u"}
                if keeps_kind and (dtype == value.dtype or value.astype(dtype) == value):
                    return value.astype(dtype)[0]
    raise TypeError(f"the outlier_label {label!r} does not have the dtype of the classes, {classes.dtype}")
