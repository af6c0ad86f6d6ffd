"""An estimator's parameters and rows, made into an index."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from sklearn.utils import Tags

from . import _core
from ._estimator import Estimator, column_list, whole_number
from ._metrics import metric_name, set_metric_params
from ._running import DeviceLike, compute_options, watching
from ._warnings import warn
from ._whole_numbers import require_unrounded

Points = _core.Table | _core.Matrix
BUFFER_SIZES = ("chunks", "depth", "buffer_queries", "batch_queries")


@dataclass(frozen=True)
class SearchPlan:
    """What an index does with a search. The buffer sizes are 0 unless it is a buffer tree."""

    algorithm: str
    reason: str
    chunks: int
    depth: int
    buffer_queries: int
    batch_queries: int
    index_bytes: int
    device_bytes: int


SearchPlan.__module__ = "tandem"


def as_plan(plan: _core.SearchPlan) -> SearchPlan:
    return SearchPlan(*(getattr(plan, field.name) for field in fields(SearchPlan)))


def table_of(points: Points) -> _core.Table:
    return points if isinstance(points, _core.Table) else _core.Table(points, [])


class IndexBuilder(Estimator):
    algorithm: str
    leaf_size: int
    metric: str
    p: float | None
    metric_params: dict[str, Any] | None
    box: float | Sequence[float] | None
    buffers: dict[str, int] | None
    memory_limit: int | str | None
    categorical_features: Sequence[str | int] | None = None
    missing = "refuse"
    _missing_choices: tuple[str, ...] = ("refuse", "drop", "fill")
    _finds_text = False  # Whether columns of text are categories without being named.

    def _planned_k(self) -> int:
        """The number of neighbours that the device and the plan are chosen for."""
        raise NotImplementedError

    def _rows(self, X: Any, reset: bool) -> _core.Matrix:
        rows = super()._rows(X, reset)
        if self.metric != "cosine":  # A direction does not depend on the last digits.
            require_unrounded(X, rows)
        return rows

    def _checked(self, X: Any, reset: bool) -> Points:
        table = self._table(X, reset)
        return self._rows(X, reset) if table is None else table

    def _given_points(self, X: Any) -> Points:
        """Checks the rows to fit."""
        if self.missing not in self._missing_choices:
            *others, last = map(repr, self._missing_choices)
            raise ValueError(f"missing must be {', '.join(others)} or {last}, not {self.missing!r}")
        if self.missing == "drop" and self._cluster.size > 1:
            raise ValueError("missing='drop' is for one process; leave the rows out before they are shared")
        return self._checked(X, reset=True)

    def _index_options(self) -> _core.IndexOptions:
        metric = metric_name(self.metric, self.p, self.metric_params)
        if self.p is not None and (inner := (self.metric_params or {}).get("p")) not in (None, self.p):
            warn("syntax", f"metric_params has p {inner}, which overrides p={self.p}; give it as p alone")
        whole_number(self.leaf_size, "leaf_size")
        periods = np.asarray([] if self.box is None else self.box, float)
        if periods.ndim > 1:
            raise ValueError(f"box must be one period, or one for each column, not an array of shape {periods.shape}")
        box = np.atleast_1d(periods).tolist()
        options = _core.IndexOptions("kd_tree" if self.algorithm == "ball_tree" else str(self.algorithm), metric, box)
        set_metric_params(options, self.metric_params, self.p)
        if metric == "haversine":
            options.longitude_first = bool(_core.is_longitude_first(list(getattr(self, "feature_names_in_", []))))
        for name, value in (self.buffers or {}).items():
            if name not in BUFFER_SIZES:
                raise ValueError(f"buffers has no size {name!r}; choose from {', '.join(BUFFER_SIZES)}")
            setattr(options, name, whole_number(value, name, least=0))
        return options

    def _device_to_build(self, points: _core.Matrix, device: DeviceLike, options: _core.IndexOptions) -> _core.Device:
        dtype = "float64" if options.metric == "haversine" else points.dtype
        compute = compute_options(device, dtype, memory_limit=self.memory_limit)
        compute.cluster = self._cluster
        return _core.open_index_device(compute, points, self._planned_k(), options)

    def _build(self, points: _core.Matrix, device: DeviceLike, options: _core.IndexOptions) -> _core.NeighborIndex:
        with watching() as watcher:
            opened = self._device_to_build(points, device, options)
            return _core.NeighborIndex(points, opened, options, self._cluster, watcher)

    def _new_index(
        self, points: Points, options: _core.IndexOptions, rows: _core.Matrix | None = None
    ) -> _core.SavedIndex:
        """The index of the points, or of those rows of them."""
        device = self._device_for(points) if isinstance(points, _core.Matrix) and options.p is None else self.device
        if isinstance(points, _core.Matrix) and rows is None and self.categorical_features is None:
            return _core.SavedIndex(self._build(points, device, options), list(getattr(self, "feature_names_in_", [])))
        table = table_of(points) if rows is None else table_of(points).select_rows(rows)
        is_narrow = table.dtype == "float32" and "real" in table.types and options.metric != "haversine"
        compute = compute_options(device, "float32" if is_narrow else "float64", memory_limit=self.memory_limit)
        compute.cluster = self._cluster
        named = column_list(self.categorical_features)
        with watching() as watcher:
            return _core.SavedIndex.of_table(
                table, named, self._finds_text, options, compute, self._planned_k(), watcher
            )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
