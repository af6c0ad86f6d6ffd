"""Whole numbers that a search would round, such as times in nanoseconds."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import is_on_gpu, on_host, to_numpy


def _column_of(X: Any, col: int) -> NDArray[Any]:
    """A column of X in its own dtype, which a conversion of all of X may have lost."""
    if hasattr(X, "columns"):
        return np.asarray(getattr(X, "iloc", X)[:, col])
    return np.asarray(on_host(X), object if isinstance(X, list | tuple) else None)[:, col]


def _rounded(column: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[np.bool_]:
    if column.dtype.kind == "O":
        is_count = [isinstance(cell, Integral) and abs(int(cell)) <= 2**64 for cell in column]
        return np.array(
            [it and float(dtype.type(cell)) != int(cell) for it, cell in zip(is_count, column, strict=True)]
        )
    if column.dtype.kind == "f" and column.dtype.itemsize > 8 and (column == np.floor(column)).all():
        return np.asarray((column.astype(dtype) != column) & (np.abs(column) <= 2.0**64))
    if column.dtype.kind not in "iumM":
        return np.zeros(len(column), bool)
    counts = column.view(np.int64) if column.dtype.kind in "mM" else column
    with np.errstate(invalid="ignore"):  # The greatest integers round to a float that is beyond their type.
        return np.asarray(counts.astype(dtype).astype(counts.dtype) != counts)


def require_unrounded(X: Any, rows: _core.Matrix) -> None:
    """Raises ValueError if `rows`, which were made from X, do not hold its whole numbers exactly."""
    if isinstance(X, np.ndarray):
        has_reals = X.dtype.kind == "f" and X.dtype.itemsize <= 8
    else:
        has_reals = is_on_gpu(X) and "float" in str(X.dtype)
    if has_reals or rows.rows == 0:
        return
    values = to_numpy(rows)
    exact = 2.0 ** (np.finfo(values.dtype).nmant + 1)
    if not (values.max() >= exact or values.min() <= -exact):
        return
    for col in np.flatnonzero((np.abs(values) >= exact).any(0)).tolist():
        column = _column_of(X, col)
        if (found := np.flatnonzero(_rounded(column, values.dtype))).size:
            raise ValueError(
                f"row {found[0]}, column {col}: {values.dtype} would round {column[found[0]]}, which can change the "
                "neighbours; subtract an origin from the column, use a coarser unit, or leave it out"
            )
