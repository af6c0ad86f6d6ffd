"""Clusters of the rows that lie within a radius of each other."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import ClusterMixin

from . import _core
from ._arrays import as_matrix, is_on_gpu, on_host, to_numpy
from ._clusterer import CLUSTERING_DOC, cluster_facts, distance, given_numbers, index_of, rows_of
from ._estimator import whole_number
from ._gaps import Gaps, find_gaps
from ._index_builder import IndexBuilder, as_plan
from ._matrix import like
from ._ranks import cluster_of, gather, together
from ._running import DeviceLike, on_n_jobs_threads, watching


class DBSCAN(ClusterMixin, IndexBuilder):
    __doc__ = (
        """Clusters of dense rows, with scikit-learn's labels. No pair is listed, so memory does not grow with `eps`.

    eps : the radius, inclusive.
    min_samples : a row is *core* if so many lie within `eps`, counting itself. With 1, this is friends-of-friends.
    p : the power of metric="minkowski". None is 2.
    min_cluster_size : smaller clusters become noise, and the others are numbered anew in their order.
    missing : "refuse" a missing or infinite value, or "drop" its row, which is then noise.

    Attributes
    ----------
    labels_ : each row's cluster, or -1 for noise. Clusters are numbered by their lowest core rows. A row that is not
        core takes the lowest label among the core rows within `eps`.
    n_clusters_ : the count of the clusters.
    core_sample_indices_, components_ : the numbers of the core rows, and a copy of those rows.
    """
        + CLUSTERING_DOC
    )
    __module__ = "tandem"
    eps: float
    min_samples: int
    min_cluster_size: int
    buffers = None
    _missing_choices = ("refuse", "drop")

    def __init__(
        self,
        eps: float = 0.5,
        *,
        min_samples: int = 5,
        metric: str = "euclidean",
        metric_params: dict[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = None,
        n_jobs: int | None = None,
        min_cluster_size: int = 1,
        box: float | Sequence[float] | None = None,
        categorical_features: Sequence[str | int] | None = None,
        missing: str = "refuse",
        device: DeviceLike = "auto",
        memory_limit: int | str | None = None,
    ) -> None:
        self._keep(locals())

    @on_n_jobs_threads
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, comm: Any = None) -> "DBSCAN":
        """Clusters the rows. Each counts for its `sample_weight`, which may be any finite number.

        With an mpi4py communicator, each rank gives its own rows and weights, and gets the attributes of those rows.
        The labels are those that one process would give to all the rows, in the order of the ranks.
        """
        self.__dict__.pop("labels_", None)
        self._cluster = cluster_of(comm)
        together(self._cluster, lambda: self._fit(X, sample_weight))
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None, *, comm: Any = None) -> Any:
        """Fits, and returns `labels_`."""
        return self.fit(X, sample_weight=sample_weight, comm=comm).labels_

    def _fit(self, X: Any, sample_weight: Any) -> None:
        eps, min_samples = distance(self.eps, "eps"), whole_number(self.min_samples, "min_samples")
        min_size = whole_number(self.min_cluster_size, "min_cluster_size")
        points, index_options = self._given_points(X), self._index_options()
        gaps = find_gaps(points, self.missing)
        weights = self._weights(sample_weight, points.rows, gaps)
        index = index_of(self, points, index_options, gaps).index
        with watching() as watcher:
            labels, core, self.n_clusters_ = _core.dbscan(
                index, eps, min_samples, weights, min_size, self._cluster, is_on_gpu(X), watcher
            )
        self.plan_ = as_plan(index.plan(self._planned_k()))
        self.algorithm_, self.device_ = self.plan_.algorithm, str(index.last_device)
        del index  # The components may need its memory.
        core = given_numbers(core, gaps)
        is_sparse = issparse(X) and core.rows > 0  # As in scikit-learn.
        self.components_ = X.tocsr()[to_numpy(core).ravel()] if is_sparse else rows_of(points, core, X)
        self.core_sample_indices_ = like(core, X, flat=True)
        self.labels_ = like(labels if gaps is None else gaps.all_labels(labels), X, flat=True)

    def _weights(self, sample_weight: Any, rows: int, gaps: Gaps | None) -> _core.Matrix | None:
        given = np.asarray(1 if sample_weight is None else on_host(sample_weight), np.float64)
        if given.shape not in ((), (rows,)):
            raise ValueError(f"sample_weight has the shape {given.shape}, but X has {rows} rows")
        if not any(gather(self._cluster, bool(given.any()))):
            raise ValueError("every sample_weight is zero, so no row can be core")
        if sample_weight is None:
            return None
        weights = np.broadcast_to(given, rows)[... if gaps is None else gaps.kept.numbers]
        if len(wrong := np.flatnonzero(~np.isfinite(weights))):
            row = wrong[0] if gaps is None else gaps.kept.numbers[wrong[0]]
            raise ValueError(f"sample_weight is {weights[wrong[0]]} for row {row}, but must be finite")
        return as_matrix(weights)

    def _planned_k(self) -> int:
        return 10  # Clustering takes about as long as a search for that many.

    def _facts(self) -> dict[str, Any]:
        return {**cluster_facts(self), **super()._facts()}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "labels_")

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds its arrays as NumPy's, so that it opens on any machine."""
        state = super().__getstate__()
        if "labels_" in state:
            state.update({name: on_host(state[name]).ravel() for name in ("labels_", "core_sample_indices_")})
            state["components_"] = on_host(self.components_)
        return state
