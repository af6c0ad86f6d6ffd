"""Outliers, by the local outlier factor."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import OutlierMixin
from sklearn.utils.metaestimators import available_if

from ._arrays import as_matrix, to_numpy
from ._index import SHARED_DOC
from ._matrix import like
from ._running import DeviceLike, on_n_jobs_threads, watching
from ._searches import KNeighborsSearch
from ._warnings import warn


def _for_new_rows(estimator: "LocalOutlierFactor") -> bool:
    if not estimator.novelty:
        raise AttributeError("new rows are scored only with novelty=True; for the fitted rows, use fit_predict")
    return True


def _for_own_rows(estimator: "LocalOutlierFactor") -> bool:
    if estimator.novelty:
        raise AttributeError("fit_predict is for novelty=False; with novelty=True, use fit and then predict")
    return True


class LocalOutlierFactor(OutlierMixin, KNeighborsSearch):
    __doc__ = (
        """How much sparser each row's surroundings are than its neighbours'.

    A row with `n_neighbors` exact duplicates or more is measured against that many other points.

    contamination : the share of the rows to call outliers, or "auto" for those with a factor above 1.5.
    novelty : whether to score new rows, with `predict`, `decision_function` and `score_samples`.

    After `fit`, `negative_outlier_factor_` has each row's score, and `offset_` the threshold.
    """
        + SHARED_DOC
    )
    __module__ = "tandem"
    contamination: float | str
    novelty: bool

    def __init__(
        self,
        n_neighbors: int = 20,
        *,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        contamination: float | str = "auto",
        novelty: bool = False,
        n_jobs: int | None = None,
        box: float | Sequence[float] | None = None,
        categorical_features: Sequence[str | int] | None = None,
        buffers: dict[str, int] | None = None,
        device: DeviceLike = "auto",
        memory_limit: int | str | None = None,
    ) -> None:
        self._keep(locals())

    @on_n_jobs_threads
    def fit(self, X: Any, y: Any = None) -> "LocalOutlierFactor":
        share = self.contamination
        if share != "auto" and (isinstance(share, str) or not 0 < share <= 0.5):
            raise ValueError(f"contamination must be 'auto', or above 0 and at most 0.5, not {share!r}")
        points = self._points(X)
        if points.rows < 2:
            raise ValueError("1 sample has no neighbours to be compared with")
        self.n_neighbors_ = min(self._k(None), points.rows - 1)
        if self.n_neighbors > points.rows:
            warn("data", f"n_neighbors is {self.n_neighbors}, but each row has only {self.n_neighbors_} others")
        self._fit_index(points)
        with watching() as watcher:
            found = self._saved.index.own_outlier_factors(self.n_neighbors_, watcher)
        self._k_distances, self._densities, factors = map(to_numpy, found)
        self.negative_outlier_factor_ = -factors.ravel()
        self.offset_ = (
            -1.5 if isinstance(share, str) else float(np.percentile(self.negative_outlier_factor_, 100 * share))
        )
        return self

    @available_if(_for_own_rows)  # type: ignore[misc]
    def fit_predict(self, X: Any, y: Any = None) -> NDArray[np.int64]:
        """-1 for an outlier, and 1 for any other row."""
        return np.where(self.fit(X).negative_outlier_factor_ < self.offset_, -1, 1)

    @available_if(_for_new_rows)  # type: ignore[misc]
    def score_samples(self, X: Any) -> Any:
        """The negated outlier factor of each row, so a lower score is more unusual."""
        return like(as_matrix(self._scores(X)), X, flat=True)

    @available_if(_for_new_rows)  # type: ignore[misc]
    def decision_function(self, X: Any) -> Any:
        """Each row's score less `offset_`, which is negative for an outlier."""
        return like(as_matrix(self._scores(X) - self.offset_), X, flat=True)

    @available_if(_for_new_rows)  # type: ignore[misc]
    def predict(self, X: Any) -> Any:
        """-1 for an outlier, and 1 for any other row."""
        return like(as_matrix(np.where(self._scores(X) < self.offset_, -1, 1), integers=True), X, flat=True)

    @on_n_jobs_threads
    def _scores(self, X: Any) -> NDArray[Any]:
        index, queries = self._prepare(X)
        if queries is None:
            raise ValueError("X must hold the rows to score")
        with watching() as watcher:
            own = as_matrix(self._k_distances), as_matrix(self._densities)
            return -to_numpy(index.outlier_factors(queries, self.n_neighbors_, *own, watcher))
