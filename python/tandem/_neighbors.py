"""Searches for the nearest rows, and for the rows within a radius."""

import os
from collections.abc import Sequence
from typing import Any

from sklearn.base import clone

from . import _core
from ._arrays import as_matrix, to_numpy
from ._index import SHARED_DOC
from ._index_builder import SearchPlan, as_plan
from ._matrix import like
from ._pairs import PairSearch
from ._ranks import cluster_of, together
from ._running import DeviceLike, on_n_jobs_threads, watching
from ._searches import KNeighborsSearch


class NearestNeighbors(KNeighborsSearch, PairSearch):
    __doc__ = (
        """Exact nearest neighbours, the same on every device. Equal distances are ordered by row.

    n_neighbors, radius : the defaults for `kneighbors` and `radius_neighbors`.
    """
        + SHARED_DOC
    )
    __module__ = "tandem"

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

    @on_n_jobs_threads
    def count_neighbors(self, X: Any = None, radius: Any = None) -> Any:
        """How many rows are within the radius of each query, without listing them. Each may have its own radius."""
        complete, asked = self._complete_queries(X)
        index, queries = self._prepare(complete)
        with watching() as watcher:
            counts = index.count_within(queries, self._radii(radius, asked), watcher)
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
