"""Clusters of any density, by HDBSCAN."""

import os
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from . import _core
from ._arrays import as_matrix, is_on_gpu, on_host
from ._clusterer import CLUSTERING_DOC, cluster_facts, distance, given_numbers, index_of, require_rows, rows_of
from ._estimator import whole_number
from ._gaps import NOISE, Gaps, find_gaps
from ._index import IndexEstimator
from ._index_builder import Points, table_of
from ._matrix import like
from ._row_numbers import KeptRows
from ._running import CPU, DeviceLike, on_n_jobs_threads, watching

CENTERS = {None: (), "centroid": ("centroids_",), "medoid": ("medoids_",), "both": ("centroids_", "medoids_")}


def _memberships(found: tuple[_core.Matrix, _core.Matrix], gaps: Gaps | None, X: Any) -> tuple[Any, Any]:
    """The labels and probabilities of all the rows of X, in arrays of its kind that the caller may change."""
    labels, probabilities = found
    if gaps is not None:
        labels, probabilities = gaps.all_labels(labels), gaps.all_probabilities(probabilities)
    elif not is_on_gpu(X):
        labels, probabilities = labels.clone(), probabilities.clone()
    return like(labels, X, flat=True), like(probabilities, X, flat=True)


class HDBSCAN(ClusterMixin, IndexEstimator):
    __doc__ = (
        """The most stable of the clusters that DBSCAN finds at every radius. They do not depend on the rows' order.

    min_cluster_size : the fewest rows in a cluster.
    min_samples : a row's core distance is that of its min_samples-th nearest row, counting itself. None is
        min_cluster_size. A greater one leaves more rows as noise.
    cluster_selection_method : "eom" for the most stable clusters, or "leaf" for the finest.
    cluster_selection_epsilon : clusters that part below this distance stay together.
    max_cluster_size : the most rows in a cluster that "eom" selects.
    allow_single_cluster : whether the answer may be one cluster.
    alpha : the distance between rows is divided by this, and their core distances are not.
    store_centers : None, "centroid", "medoid" or "both".
    copy : X is never changed, whatever this is.
    missing : "label" a row with an infinite value -2 and one with a missing value -3, with a warning; "drop" such a
        row, which is then noise; or "refuse" it. "fill" is for `predict`, as for the queries of `NearestNeighbors`.

    Attributes
    ----------
    labels_ : each row's cluster, or -1 for noise. Clusters are numbered by their lowest rows.
    probabilities_ : how firmly each row belongs to its cluster, from 0 to 1. It is NaN for the label -3.
    n_clusters_ : the count of the clusters.
    centroids_ : each cluster's mean, weighted by the probabilities. In a box or on the sphere, it is taken there.
    medoids_ : each cluster's row with the least sum of distances to its others, weighted likewise.
    """
        + CLUSTERING_DOC
    )
    __module__ = "tandem"
    min_cluster_size: int
    min_samples: int | None
    cluster_selection_epsilon: float
    max_cluster_size: int | None
    alpha: float
    cluster_selection_method: str
    allow_single_cluster: bool
    store_centers: str | None
    p, buffers = None, None
    _missing_choices = ("label", "refuse", "drop", "fill")

    def __init__(
        self,
        min_cluster_size: int = 5,
        min_samples: int | None = None,
        cluster_selection_epsilon: float = 0.0,
        max_cluster_size: int | None = None,
        metric: str = "euclidean",
        metric_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 40,
        n_jobs: int | None = None,
        cluster_selection_method: str = "eom",
        allow_single_cluster: bool = False,
        store_centers: str | None = None,
        copy: bool = True,
        *,
        box: float | Sequence[float] | None = None,
        categorical_features: Sequence[str | int] | None = None,
        missing: str = "label",
        device: DeviceLike = "auto",
        memory_limit: int | str | None = None,
    ) -> None:
        self._keep(locals())

    @on_n_jobs_threads
    def fit(self, X: Any, y: Any = None) -> "HDBSCAN":
        """Clusters the rows on one device, and keeps their index for `predict`."""
        for name in ("_saved", "_clusters", "labels_", "probabilities_", *CENTERS["both"]):
            self.__dict__.pop(name, None)
        options = self._hdbscan_options()
        points, index_options = self._given_points(X), self._index_options()
        gaps = find_gaps(points, self.missing)
        require_rows(points, gaps, self._planned_k())
        saved = index_of(self, points, index_options, gaps)
        if "centroids_" in CENTERS[self.store_centers] and not saved.takes_raw_rows:
            raise ValueError("a category has no mean; set store_centers='medoid'")
        with watching() as watcher:
            clusters = _core.Hdbscan(saved.index, options, watcher)
        self._find_centers(clusters, saved, points, gaps, X)
        self._adopt(saved, points.rows)
        self._take(clusters, gaps, X)
        return self

    @on_n_jobs_threads
    def predict(self, X: Any, return_probabilities: bool = False) -> Any:
        """The cluster that each new row would join, or -1, and on request how firmly. The clusters stay as they are.

        The rows are measured in the dtype of the fitted rows.
        """
        check_is_fitted(self)
        index = self._saved.index
        points = self._checked(X, reset=False)
        gaps = find_gaps(points, self.missing)
        complete = points if gaps is None else table_of(points).select_rows(gaps.kept_rows)
        queries = self._encoded(complete, may_widen=index.takes_either_dtype)
        if queries.device != index.device:
            queries = queries.to(CPU)
        if not index.takes_either_dtype:
            queries = queries.astype(index.dtype)
        with watching() as watcher:
            found = self._clusters.predict(queries, watcher)
        labels, probabilities = _memberships(found, gaps, X)
        return (labels, probabilities) if return_probabilities else labels

    @on_n_jobs_threads
    def dbscan_clustering(self, cut_distance: float, min_cluster_size: int = 5) -> Any:
        """The clusters of DBSCAN's core rows at that radius. Other rows, and smaller clusters, are noise."""
        check_is_fitted(self)
        labels = self._clusters.dbscan_clustering(
            distance(cut_distance, "cut_distance"), whole_number(min_cluster_size, "min_cluster_size")
        )
        return like(labels if self._gaps is None else self._gaps.all_labels(labels), self.labels_, flat=True)

    @on_n_jobs_threads
    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the clusters and their index, for `tandem.load` and the command line. The centres are not stored."""
        check_is_fitted(self)
        self._stored().save(path)

    def _hdbscan_options(self) -> _core.HdbscanOptions:
        if self.store_centers not in list(CENTERS):
            raise ValueError(f"store_centers must be None, 'centroid', 'medoid' or 'both', not {self.store_centers!r}")
        if not isinstance(self.alpha, Real) or not 0 < float(self.alpha) < np.inf:
            raise ValueError(f"alpha must be a finite number above 0, not {self.alpha!r}")
        if not isinstance(self.allow_single_cluster, bool | np.bool_):
            raise TypeError(f"allow_single_cluster must be True or False, not {self.allow_single_cluster!r}")
        options = _core.HdbscanOptions()
        options.min_cluster_size = whole_number(self.min_cluster_size, "min_cluster_size", least=2)
        options.min_samples = self._planned_k()
        options.selection = str(self.cluster_selection_method)
        options.selection_epsilon = distance(self.cluster_selection_epsilon, "cluster_selection_epsilon")
        if self.max_cluster_size is not None:
            options.max_cluster_size = whole_number(self.max_cluster_size, "max_cluster_size")
        options.allow_single_cluster = bool(self.allow_single_cluster)
        options.alpha = float(self.alpha)
        return options

    def _planned_k(self) -> int:
        return whole_number(self.min_cluster_size if self.min_samples is None else self.min_samples, "min_samples")

    def _find_centers(
        self, clusters: _core.Hdbscan, saved: _core.SavedIndex, points: Points, gaps: Gaps | None, X: Any
    ) -> None:
        if "centroids_" in CENTERS[self.store_centers]:
            rows = points
            if gaps is not None or isinstance(rows, _core.Table):
                table = table_of(rows) if gaps is None else table_of(rows).select_rows(gaps.kept_rows)
                rows = saved.queries(table, False, True)
            self.centroids_ = like(clusters.centroids(rows), X)
        if "medoids_" in CENTERS[self.store_centers]:
            with watching() as watcher:
                positions = as_matrix(np.array(clusters.medoids(watcher), np.int64), integers=True)
            self.medoids_ = rows_of(points, given_numbers(positions, gaps), X)

    def _take(self, clusters: _core.Hdbscan, gaps: Gaps | None, X: Any = None) -> None:
        self._clusters, self._gaps, self.n_clusters_ = clusters, gaps, clusters.count
        self.labels_, self.probabilities_ = _memberships(clusters.memberships, gaps, X)

    def _stored(self) -> _core.SavedClusters:
        return _core.SavedClusters(
            self._saved, self._clusters, [] if self._gaps is None else self._gaps.labels.tolist()
        )

    def _restore_clusters(self, stored: _core.SavedClusters) -> "HDBSCAN":
        """Becomes fitted from clusters on the CPU."""
        rows, labels = stored.rows, np.array(stored.left_out_labels, np.int64)
        self._given_rows = rows.index.rows + len(labels)
        self._restore(rows)
        gaps = None
        if self._kept is not None or len(labels) > 0:
            kept = self._kept or KeptRows(np.arange(rows.index.rows), rows.index.rows + len(labels))
            gaps = Gaps(kept, labels if len(labels) > 0 else np.full(len(kept.others()), NOISE))
        self._take(stored.clusters.with_index(self._saved.index), gaps)
        return self

    def _facts(self) -> dict[str, Any]:
        return {**super()._facts(), **cluster_facts(self)}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing in ("label", "drop")
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the bytes of `save`, and the centres as NumPy's arrays, so that it opens on any machine."""
        remade = ("_saved", "_given_rows", "_gaps", "labels_", "probabilities_")
        state = {name: value for name, value in super().__getstate__().items() if name not in remade}
        state.update({name: on_host(state[name]) for name in CENTERS["both"] if name in state})
        return {**state, "_clusters": self._stored()} if "_clusters" in state else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_clusters" in state:
            self._restore_clusters(state["_clusters"])
