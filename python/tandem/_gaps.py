"""Rows that a clustering leaves out for a missing or infinite value, and the labels that they get."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import as_matrix, to_numpy
from ._index_builder import Points, table_of
from ._row_numbers import KeptRows
from ._warnings import warn

NOISE, INFINITE, MISSING = -1, -2, -3  # scikit-learn's labels.


@dataclass(frozen=True)
class Gaps:
    kept: KeptRows
    labels: NDArray[np.int64]  # Of the rows that are not kept, in their order.

    @property
    def kept_rows(self) -> _core.Matrix:
        return as_matrix(self.kept.numbers, integers=True)

    def all_labels(self, of_kept: _core.Matrix) -> _core.Matrix:
        return as_matrix(self._merged(of_kept, self.labels), integers=True)

    def all_probabilities(self, of_kept: _core.Matrix) -> _core.Matrix:
        return as_matrix(self._merged(of_kept, np.where(self.labels == MISSING, np.nan, 0)))

    def _merged(self, of_kept: _core.Matrix, of_others: NDArray[Any]) -> NDArray[Any]:
        column = self.kept.spread(to_numpy(of_kept), 0)
        column[self.kept.others(), 0] = of_others
        return column


def _labels_by_cause(table: _core.Table, rows: NDArray[np.int64]) -> NDArray[np.int64]:
    """The labels of rows that are not complete, with a warning."""
    columns = table.select_rows(as_matrix(rows, integers=True)).read_columns()
    is_missing = np.zeros((len(rows), table.cols), bool)
    is_infinite = np.zeros_like(is_missing)
    for col, column in enumerate(columns):
        is_missing[:, col] = np.frombuffer(column.is_missing, bool) if column.is_missing else False
        is_infinite[:, col] = np.isinf(to_numpy(column.values).ravel()) if column.type == "real" else False
    col = int((is_missing[0] | is_infinite[0]).argmax())
    name = f" ({table.names[col]!r})" if table.names else ""
    warn(
        "data",
        f"row {rows[0]}, column {col}{name} is {'infinite' if is_infinite[0, col] else 'missing'}; rows left out: "
        f"{len(rows):,} of {table.rows:,}, labelled {MISSING} for a missing value and {INFINITE} for an infinite one; "
        "to take them as noise, set missing='drop'",
    )
    return np.where(is_missing.any(axis=1), MISSING, INFINITE)


def find_gaps(points: Points, missing: str) -> Gaps | None:
    """None if no row is to be left out."""
    if missing not in ("drop", "label"):
        return None
    # Finite sums show that all is finite, and leave the rows on their device.
    if isinstance(points, _core.Matrix) and np.isfinite(to_numpy(points.column_sums())).all():
        return None
    table = table_of(points)
    kept = KeptRows(to_numpy(_core.complete_rows(table)).ravel(), table.rows)
    others = kept.others()
    if len(others) == 0:
        return None
    return Gaps(kept, np.full(len(others), NOISE) if missing == "drop" else _labels_by_cause(table, others))
