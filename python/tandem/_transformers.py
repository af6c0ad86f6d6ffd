"""Rows as a sparse graph of their neighbours, for estimators that take metric="precomputed"."""

from collections.abc import Sequence
from typing import Any, TypeVar

from scipy.sparse import csr_matrix
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from ._index import SHARED_DOC, IndexEstimator
from ._running import DeviceLike, on_n_jobs_threads
from ._searches import KNeighborsSearch, RadiusSearch, check_mode

Self = TypeVar("Self", bound="GraphTransformer")
DOC = """

    mode : "distance" for the neighbours' distances, zeros included, or "connectivity" for ones.
    """


class GraphTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, IndexEstimator):
    mode: str

    @on_n_jobs_threads
    def fit(self: Self, X: Any, y: Any = None) -> Self:
        check_mode(self.mode)
        self._fit_index(self._points(X))
        return self

    @property
    def _n_features_out(self) -> int:
        return self._all_rows()


class KNeighborsTransformer(KNeighborsSearch, GraphTransformer):
    __doc__ = (
        """Turns rows into a sparse graph of their nearest fitted rows.

    n_neighbors : the neighbours of each row. A fitted row finds itself, so the mode "distance" gives one more."""
        + DOC
        + SHARED_DOC
    )
    __module__ = "tandem"

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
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

    def transform(self, X: Any) -> csr_matrix:
        """A row for each row of X and a column for each fitted row. A row's entries are stored nearest first."""
        k = self._k(None)
        if self.mode == "distance" and k == getattr(self, "n_samples_fit_", None):
            raise ValueError(f"mode 'distance' gives n_neighbors + 1 = {k + 1} rows, but only {k} were fitted")
        return self.kneighbors_graph(X, k + (self.mode == "distance"), self.mode)


class RadiusNeighborsTransformer(RadiusSearch, GraphTransformer):
    __doc__ = "Turns rows into a sparse graph of the fitted rows within `radius`, inclusive." + DOC + SHARED_DOC
    __module__ = "tandem"

    def __init__(
        self,
        *,
        mode: str = "distance",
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

    def transform(self, X: Any) -> csr_matrix:
        """A row for each row of X and a column for each fitted row. A row's entries are stored nearest first."""
        return self.radius_neighbors_graph(X, mode=self.mode)
