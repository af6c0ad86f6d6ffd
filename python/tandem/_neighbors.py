from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.utils.validation import check_is_fitted

from . import _core
from ._arrays import as_matrix, like, to_numpy
from ._estimator import Estimator, whole_number
from ._running import CPU, DeviceLike, compute_options, watching


class NearestNeighbors(Estimator):
    """Exact Euclidean nearest neighbours, the same on every device. Equal distances are ordered by row.

    Parameters
    ----------
    n_neighbors : the default for `kneighbors`.
    algorithm : "auto", "kd_tree" or "brute"; "ball_tree" means the k-d tree. All give the same result.
    metric, p : Euclidean, by any of scikit-learn's names for it.
    leaf_size, metric_params, n_jobs : accepted for scikit-learn's sake. See `tandem.set_thread_limit`.
    device : "auto", "cpu", "cuda", "opencl:1" and so on. "auto" keeps a small job on the CPU.
    memory_limit : the device memory to use, in bytes or as "2G".

    Attributes
    ----------
    algorithm_, device_ : what ran.
    """

    __module__ = "tandem"

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        device: DeviceLike = "auto",
        memory_limit: int | str | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.device = device
        self.memory_limit = memory_limit

    def fit(self, X: Any, y: Any = None) -> "NearestNeighbors":
        """Builds an index that holds its own copy of X: float32 if X is, and otherwise float64."""
        whole_number(self.n_neighbors, "n_neighbors")
        is_euclidean = self.metric in ("euclidean", "l2") or (self.metric == "minkowski" and self.p == 2)
        if not is_euclidean or self.metric_params:
            raise ValueError(
                f"the metric must be Euclidean and take no parameters, not {self.metric!r} with p={self.p}"
            )
        points = self._rows(X, reset=True)
        self._adopt(self._build(points, self._device_for(points)))
        self.n_samples_fit_ = points.rows
        self.effective_metric_ = "euclidean"
        return self

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """Distances and row numbers, nearest first. Without X, each fitted row is searched among the others.

        The results are NumPy arrays, or arrays of X's kind if it is on a GPU.
        """
        distances, indices = self._search(X, n_neighbors)
        return (like(distances, X), like(indices, X)) if return_distance else like(indices, X)

    def kneighbors_graph(self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity") -> csr_matrix:
        """A sparse matrix with a row for each query, holding 1 or the distance in each neighbour's column."""
        if mode not in ("connectivity", "distance"):
            raise ValueError(f"mode must be 'connectivity' or 'distance', not {mode!r}")
        distances, indices = map(to_numpy, self._search(X, n_neighbors))
        values = distances.ravel() if mode == "distance" else np.ones(indices.size)
        starts = np.arange(0, indices.size + 1, indices.shape[1])
        return csr_matrix((values, indices.ravel(), starts), shape=(len(indices), self.n_samples_fit_))

    def _build(self, points: _core.Matrix, device: DeviceLike) -> _core.NeighborIndex:
        operations = _core.search_operations(points.rows, points.cols, points.rows, self.n_neighbors)
        home = compute_options(device, points.dtype, memory_limit=self.memory_limit).open(operations)
        return _core.NeighborIndex(points, home, "kd_tree" if self.algorithm == "ball_tree" else str(self.algorithm))

    def _adopt(self, index: _core.NeighborIndex) -> None:
        self._indexes = {index.dtype: index}
        self.algorithm_ = index.algorithm
        self.device_ = str(index.device)

    @property
    def _index(self) -> _core.NeighborIndex:
        return next(iter(self._indexes.values()))

    def _search(self, X: Any, n_neighbors: int | None) -> tuple[_core.Matrix, _core.Matrix]:
        check_is_fitted(self, "algorithm_")
        k = whole_number(self.n_neighbors if n_neighbors is None else n_neighbors, "n_neighbors")
        index = self._index
        queries = index.points() if X is None else self._rows(X, reset=False)
        if queries.dtype == "float64" != index.dtype:
            # Rounding the queries to float32 could change their neighbours, so the points are widened instead.
            if "float64" not in self._indexes:
                self._indexes["float64"] = self._build(index.points().astype("float64"), index.device)
            index = self._indexes["float64"]
        if queries.device not in (CPU, index.device):
            queries = queries.to(CPU)
        with watching() as watcher:
            return index.search(queries.astype(index.dtype), k, X is None, watcher)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if state.pop("_indexes", None):
            state["_points"] = to_numpy(self._index.points())
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_points" in state:
            self._adopt(self._build(as_matrix(self.__dict__.pop("_points")), self.device))
