"""What DBSCAN, HDBSCAN and the spanning tree share."""

from numbers import Real
from typing import Any

import numpy as np

from . import _core
from ._arrays import as_matrix, to_numpy
from ._gaps import Gaps
from ._index_builder import IndexBuilder, Points
from ._matrix import like
from ._table import column_array

CLUSTERING_DOC = """
    Parameters shared with `NearestNeighbors`
    -----------------------------------------
    metric, metric_params : any of its metrics. Haversine is in radians. A function and "precomputed" are refused.
    box : one period for all columns, or one for each. A period of 0 does not wrap.
    categorical_features : the names or positions of columns to treat as categories, besides a frame's categorical ones.
    algorithm, leaf_size : they change no result.
    n_jobs : the most CPU threads. None or -1 is all, and -2 all but one.
    device, memory_limit : where the work runs, and the memory to use there. "auto" leaves an array on its GPU.

    Distances are float32 if the rows are, and otherwise float64. The results are NumPy arrays, or arrays of X's kind if
    it is on a GPU. `algorithm_`, `device_` and `plan_` say how the rows were searched.
    """


def distance(value: Any, name: str) -> float:
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a plain number in the unit of the distances, not {value!r}")
    if not float(value) >= 0:
        raise ValueError(f"{name} must be 0 or more, not {value}")
    return float(value)


def require_rows(points: Points, gaps: Gaps | None, min_samples: int) -> None:
    """A core distance needs min_samples rows."""
    rows = points.rows if gaps is None else len(gaps.kept.numbers)
    if rows < min_samples:
        which = "" if gaps is None else " without a missing value"
        raise ValueError(f"min_samples is {min_samples}, but X has only {rows} sample(s){which}")


def given_numbers(positions: _core.Matrix, gaps: Gaps | None) -> _core.Matrix:
    """The numbers in X of the index's rows at these positions."""
    return positions if gaps is None else as_matrix(gaps.kept.numbers[to_numpy(positions)], integers=True)


def has_categories(table: _core.Table) -> bool:
    return not {"category", "text"}.isdisjoint(table.types)


def rows_of(points: Points, numbers: _core.Matrix, X: Any) -> Any:
    """A copy of some of the rows of X, as they were given. With text among them, they are an array of objects."""
    if isinstance(points, _core.Matrix):
        return like(points.rows_at(numbers), X)
    chosen = points.select_rows(numbers)
    if not has_categories(points):
        return np.array(to_numpy(chosen.read()))
    return np.column_stack([column_array(column).astype(object) for column in chosen.read_columns()])


def index_of(builder: IndexBuilder, points: Points, options: _core.IndexOptions, gaps: Gaps | None) -> _core.SavedIndex:
    if gaps is not None and len(gaps.kept.numbers) == 0:
        raise ValueError("every row of X has a missing value, so none is left to cluster")
    return builder._new_index(points, options, None if gaps is None else gaps.kept_rows)


def cluster_facts(estimator: Any) -> dict[str, Any]:
    """What a notebook shows of the labels."""
    labels = to_numpy(as_matrix(estimator.labels_, integers=True)).ravel()
    sizes = np.bincount(labels[labels >= 0])
    return {
        "rows": len(labels),
        "clusters": estimator.n_clusters_,
        "sizes": np.sort(sizes)[::-1] if len(sizes) else None,
        "noise": f"{np.mean(labels < 0):.1%}" if len(labels) else None,
    }
