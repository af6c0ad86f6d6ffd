"""Searches for the nearest rows, and for the rows within a radius."""

import os
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.base import clone

from . import _core
from ._arrays import as_matrix, to_numpy
from ._index import SHARED_DOC, IndexEstimator, SearchPlan, as_graph, as_plan
from ._matrix import like
from ._ranks import cluster_of, together
from ._running import DeviceLike, on_n_jobs_threads, watching


def _as_lists(values: NDArray[Any], starts: NDArray[Any]) -> NDArray[Any]:
    parts = (values[begin:end] for begin, end in pairwise(starts.tolist()))
    return np.fromiter(parts, dtype=object, count=len(starts) - 1)


class NearestNeighbors(IndexEstimator):
    __doc__ = (
        """Exact nearest neighbours, the same on every device. Equal distances are ordered by row.

    n_neighbors, radius : the defaults for `kneighbors` and `radius_neighbors`.
    """
        + SHARED_DOC
    )
    __module__ = "tandem"
    radius: float

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float = 2,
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
    def fit(self, X: Any, y: Any = None, *, comm: Any = None) -> "NearestNeighbors":
        """Builds an index that holds its own copy of X: float32 if X is, and otherwise float64.

        With an mpi4py communicator, each rank gives its own rows, which are numbered in the order of the ranks. All
        ranks must then make each search together, each with its own queries.
        """
        self._cluster = cluster_of(comm)
        together(self._cluster, lambda: self._fit_index(self._points(X)))
        return self

    def radius_neighbors(
        self, X: Any = None, radius: float | None = None, return_distance: bool = True, sort_results: bool = False
    ) -> Any:
        """The distances and the rows within the radius, inclusive, as arrays of arrays, always nearest first."""
        distances, indices, starts = self._within(X, radius)
        rows = _as_lists(indices, starts)
        return (_as_lists(distances, starts), rows) if return_distance else rows

    def radius_neighbors_graph(
        self, X: Any = None, radius: float | None = None, mode: str = "connectivity", sort_results: bool = False
    ) -> csr_matrix:
        """A sparse matrix with a row for each query, holding 1 or the distance in each neighbour's column."""
        distances, indices, starts = self._within(X, radius)
        return as_graph(mode, distances, indices, starts, self._all_rows())

    @on_n_jobs_threads
    def count_neighbors(self, X: Any = None, radius: float | None = None) -> Any:
        """How many rows are within the radius of each query, without listing them."""
        complete, asked = self._complete_queries(X)
        index, queries = self._prepare(complete)
        with watching() as watcher:
            counts = index.count_within(queries, self._radius(radius), watcher)
        return like(
            counts if asked is None else as_matrix(asked.spread(to_numpy(counts), 0), integers=True), X, flat=True
        )

    @on_n_jobs_threads
    def tune(self, X: Any, queries: Any) -> list[tuple[SearchPlan, float, float]]:
        """Times buffer trees of X for these queries and sets `buffers` to the fastest, for the next `fit`.

        Returns each plan with its seconds to build and to search, fastest first.
        """
        unfitted = clone(self)
        points, options = unfitted._rows(X, reset=True), unfitted._index_options()
        asked = unfitted._rows(queries, reset=False).astype(points.dtype)
        device = self._device_to_build(points, self._device_for(points), options)
        with watching() as watcher:
            timings = _core.tune_buffer_tree(points, asked, self._k(None), device, options, watcher)
        self.buffers = {"chunks": timings[0][0].chunks, "batch_queries": timings[0][0].batch_queries}
        return [(as_plan(plan), building, searching) for plan, building, searching in timings]

    @on_n_jobs_threads
    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the index for `tandem.load` and `tandem neighbors`, which open it by mapping."""
        self._prepare_own(None)
        self._saved.in_radians().save(path)

    def _radius(self, radius: float | None) -> float:
        return float(self.radius if radius is None else radius)

    @on_n_jobs_threads
    def _within(self, X: Any, radius: float | None) -> list[NDArray[Any]]:
        X, asked = self._complete_queries(X)
        index, queries = self._prepare(X)
        with watching() as watcher:
            distances, indices, starts = (
                to_numpy(part).ravel() for part in index.within(queries, self._radius(radius), watcher)
            )
        indices = indices if self._kept is None else self._kept.renumbered(indices)
        return [distances, indices, starts if asked is None else asked.spread_starts(starts)]
