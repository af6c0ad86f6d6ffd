"""The minimum spanning tree of some rows."""

from collections.abc import Sequence
from typing import Any

from . import _core
from ._arrays import is_on_gpu
from ._clusterer import given_numbers, index_of, require_rows
from ._estimator import whole_number
from ._gaps import find_gaps
from ._index_builder import IndexBuilder
from ._matrix import like
from ._running import DeviceLike, on_n_jobs_threads, watching


class SpanningTree(IndexBuilder):
    min_samples: int
    algorithm, leaf_size, buffers = "auto", 30, None
    _missing_choices = ("refuse", "drop")

    def _planned_k(self) -> int:
        return whole_number(self.min_samples, "min_samples")

    @on_n_jobs_threads
    def of(self, X: Any) -> tuple[Any, Any]:
        min_samples = self._planned_k()
        points, index_options = self._given_points(X), self._index_options()
        gaps = find_gaps(points, self.missing)
        require_rows(points, gaps, min_samples)
        index = index_of(self, points, index_options, gaps).index
        with watching() as watcher:
            edges, weights = _core.minimum_spanning_tree(index, min_samples, is_on_gpu(X), watcher)
        return like(given_numbers(edges, gaps), X), like(weights, X, flat=True)


def minimum_spanning_tree(
    X: Any,
    min_samples: int = 1,
    *,
    metric: str = "euclidean",
    p: float | None = None,
    metric_params: dict[str, Any] | None = None,
    n_jobs: int | None = None,
    box: float | Sequence[float] | None = None,
    categorical_features: Sequence[str | int] | None = None,
    missing: str = "refuse",
    device: DeviceLike = "auto",
    memory_limit: int | str | None = None,
) -> tuple[Any, Any]:
    """Returns `edges, weights`: the pairs of rows that connect all rows at the least total weight.

    Each edge is (lower row, higher row). The edges are ordered by weight and then by their rows. Among equal weights
    the lower rows win a place in the tree, so there is one answer. The results are NumPy arrays, or arrays of X's kind
    if it is on a GPU. The weights are float32 if X is, and otherwise float64. It runs on one device.

    min_samples : a row's core distance is that of its min_samples-th nearest row, counting itself. An edge's weight is
        the greatest of its rows' distance and their two core distances. With 1 or 2, that is their distance.
    missing : "refuse" a missing or infinite value, or "drop" its row, while the others keep their numbers.
    metric, p, metric_params, n_jobs, box, categorical_features, device, memory_limit : as for `NearestNeighbors`.
    """
    parameters = {name: value for name, value in locals().items() if name != "X"}
    tree = SpanningTree()
    tree._keep(parameters)
    return tree.of(X)
