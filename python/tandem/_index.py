"""What the neighbour estimators share: keeping the index, and preparing its queries."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from . import _core
from ._arrays import as_matrix, to_numpy
from ._index_builder import IndexBuilder, Points, as_plan, table_of
from ._metrics import metric_name, metric_params_of
from ._ranks import together
from ._row_numbers import KeptRows
from ._running import CPU, compute_options
from ._sklearn_trees import is_sklearn_tree, rows_of_tree

Self = TypeVar("Self", bound="IndexEstimator")

SHARED_DOC = """
    Parameters shared by the neighbour estimators
    ---------------------------------------------
    algorithm : "auto", "kd_tree", "buffer_kd_tree" or "brute"; "ball_tree" means the k-d tree. All give one result.
    metric, p : "minkowski" with a p of 1 or more (other than 1, 2 and inf, on the CPU alone); "euclidean",
        "sqeuclidean", "seuclidean", "mahalanobis", "manhattan", "chebyshev", "cosine", "correlation", or "haversine"
        (in radians: latitude, then longitude, unless the names of the columns say the reverse, as lon and lat do).
    metric_params : as in SciPy, the columns' weights "w" for sqeuclidean or a finite p; the variances "V" for
        seuclidean; the covariance "V" or its inverse "VI" for mahalanobis. By default the fitted rows give V.
    box : one period for all columns, or one for each, with sqeuclidean or any Minkowski distance. A period of
        0 does not wrap. A row is found once, at its nearest image, even if the radius reaches further images.
    categorical_features : the names or positions of columns to treat as categories, besides a frame's categorical ones.
        Rows of different categories differ as one-hot columns would. The classifier and the regressor take text so too.
    missing : "refuse" a missing value; "drop" its row, while the others keep their numbers; or in queries "fill" it.
    buffers : a dict of the buffer tree's "chunks" or "depth", "buffer_queries" and "batch_queries".
    leaf_size : a hint for speed that, as in scikit-learn, changes no result. Tandem's leaves always hold 32 rows.
    n_jobs : the most CPU threads. None or -1 is all, and -2 all but one.
    device : "auto", "cpu", "cuda", "opencl:1" and so on, or a list to use several. "auto" chooses for each call.
    memory_limit : the device memory to use, in bytes or as "2G". Rows that do not fit go into a buffer tree.

    Attributes
    ----------
    algorithm_, device_, plan_ : the algorithm, the device of the last call, and the `SearchPlan` with the reason.
    """


class IndexEstimator(IndexBuilder):
    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_saved")

    def _facts(self) -> dict[str, Any]:
        return {
            "rows": self.n_samples_fit_,
            **super()._facts(),
            "metric": self.effective_metric_,
            "algorithm": f"{self.algorithm_}: {self.plan_.reason}",
            "index": f"{self.plan_.index_bytes:,} bytes",
        }

    def _points(self, X: Any) -> Points:
        """Checks the rows to fit. They are a table if they need more than a matrix can say."""
        if isinstance(X, IndexEstimator):
            X = X._fitted_rows()
        elif is_sklearn_tree(X):
            X = rows_of_tree(X, metric_name(self.metric, self.p, self.metric_params))
        points = self._given_points(X)
        needs_table = self.missing == "drop" or self.categorical_features is not None
        return table_of(points) if needs_table else points

    def _fitted_rows(self) -> NDArray[Any]:
        """The rows, for another estimator's `fit`, if the index holds them as they were given."""
        check_is_fitted(self)
        index = self._saved.index
        is_plain = self.effective_metric_ in ("euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski")
        is_whole = self._saved.takes_raw_rows and self._kept is None
        if not (is_plain and is_whole) or index.options.box or self.effective_metric_params_:
            raise TypeError(f"this {type(self).__name__} has converted its rows, so fit on the rows themselves")
        return to_numpy(index.points())

    def _fit_index(self, points: Points, rows: list[int] | None = None) -> None:
        """`rows` are those to keep of a table, in place of all that are complete."""
        self.__dict__.pop("_saved", None)
        options = self._index_options()
        if isinstance(points, _core.Matrix):
            return self._adopt(self._new_index(points, options))
        features = points if rows is None else points.select_rows(rows)
        features = _core.without_missing(features) if self.missing == "drop" else features
        self._adopt(self._new_index(features, options), points.rows)

    def _adopt(self, saved: _core.SavedIndex, given_rows: int = 0) -> None:
        numbers = to_numpy(saved.file_rows).ravel()
        self._kept = KeptRows(numbers, max(given_rows, int(numbers[-1]) + 1)) if len(numbers) else None
        index = saved.index
        self._saved = saved
        self._indexes = {index.dtype: index}
        self.n_samples_fit_ = index.rows
        self.effective_metric_ = index.options.metric
        self.plan_ = as_plan(index.plan(self._planned_k()))
        self.algorithm_ = self.plan_.algorithm
        self._last_asked = [index]  # In a list, since scikit-learn lets no search replace an attribute.
        self.__dict__.pop("device_", None)  # Older pickles hold it.

    def _restore(self: Self, saved: _core.SavedIndex) -> Self:
        """Becomes fitted from an index on the CPU."""
        index = saved.index
        self.n_features_in_ = saved.feature_count
        if saved.feature_names:
            self.feature_names_in_ = np.array(saved.feature_names, dtype=object)
        saved.index = index.place(
            compute_options(self.device, memory_limit=self.memory_limit), index.rows, self._planned_k()
        )
        self._adopt(saved, self.__dict__.pop("_given_rows", 0))
        return self

    @property
    def device_(self) -> str:
        return str(self._last_asked[0].last_device)

    @property
    def effective_metric_params_(self) -> dict[str, Any]:
        return metric_params_of(self._saved) or {}

    def _all_rows(self) -> int:
        """The count of the fitted rows, with any that were dropped."""
        return self.n_samples_fit_ if self._kept is None else self._kept.total

    def _prepare(self, X: Any) -> tuple[_core.NeighborIndex, _core.Matrix | None]:
        """Returns the index to search, and the queries in its dtype, scaling and order of columns."""
        index, queries = together(self._cluster, lambda: self._prepare_own(X))
        self._last_asked[0] = index
        return index, queries

    def _encoded(self, queries: Points, may_widen: bool = True) -> _core.Matrix:
        """Checked queries in the index's scaling and order of columns, and unless `may_widen`, in its dtype."""
        if isinstance(queries, _core.Matrix):
            is_plain = self._saved.takes_raw_rows and self.missing != "fill"
            if is_plain and (may_widen or queries.dtype == self._saved.index.dtype):
                return queries
        table = table_of(queries)
        is_unnamed = self.effective_metric_ == "haversine" and not hasattr(self, "feature_names_in_")
        if is_unnamed and _core.is_longitude_first(table.names) and not self._saved.index.options.longitude_first:
            raise ValueError(
                "the queries have their longitude first, but the fitted rows had no names that say which was "
                "theirs; fit on named columns, or give the queries with their latitude first"
            )
        return self._saved.queries(table, self.missing == "fill", may_widen)

    def _complete_queries(self, X: Any) -> tuple[Any, KeptRows | None]:
        """The queries to search, and which they are if some are dropped."""
        if not hasattr(self, "_saved") or (X is not None and self.missing != "drop"):
            return X, None
        if X is None:
            return None, self._kept
        table = table_of(self._checked(X, reset=False))
        numbers = to_numpy(_core.complete_rows(table)).ravel()
        return _core.without_missing(table), KeptRows(numbers, table.rows) if len(numbers) < table.rows else None

    def _prepare_own(self, X: Any) -> tuple[_core.NeighborIndex, _core.Matrix | None]:
        if not hasattr(self, "_saved"):
            check_is_fitted(self)
        index = next(iter(self._indexes.values()))
        if X is None:
            return index, None
        queries = self._encoded(self._checked(X, reset=False))
        is_wider = queries.dtype == "float64" != index.dtype and queries.rows > 0 and not index.takes_either_dtype
        if is_wider and self.effective_metric_ == "cosine":
            # A power of two keeps each row's direction, and brings it into float32's range.
            values = to_numpy(queries)
            queries = as_matrix(np.ldexp(values, -np.frexp(np.abs(values).max(1, keepdims=True))[1]))
        elif is_wider:
            if self._cluster.size > 1:
                raise TypeError("the queries are float64, but the ranks were fitted in float32; give both in one")
            # Rounding the queries to float32 could change their neighbours, so the points are widened instead.
            if "float64" not in self._indexes:
                widened = index.points().astype("float64")
                device = self.device if self.device == "auto" and index.device == CPU else index.device
                self._indexes["float64"] = self._build(widened, device, index.options)
            index = self._indexes["float64"]
        if queries.device != CPU and queries.device != index.device:
            queries = queries.to(CPU)
        return index, queries if queries.dtype == index.dtype or index.takes_either_dtype else queries.astype(
            index.dtype
        )

    def __getstate__(self) -> dict[str, Any]:
        remade = ("_indexes", "_kept", "_last_asked")
        state = {name: value for name, value in super().__getstate__().items() if name not in remade}
        return {**state, "_given_rows": self._all_rows()} if "_saved" in state else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_saved" in state:
            plan = self.plan_
            self._restore(self._saved)
            if self.plan_.algorithm == plan.algorithm:
                self.plan_ = plan
