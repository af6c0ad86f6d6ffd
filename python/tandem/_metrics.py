"""scikit-learn's `metric`, `p` and `metric_params` as the library's options, and back."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from . import _core
from ._arrays import on_host

ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan", "infinity": "chebyshev"}
MINKOWSKI = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}
# For each metric, the option that each key of metric_params sets.
PARAMETERS = {
    **{metric: {"w": "column_weights"} for metric in ("euclidean", "sqeuclidean", "manhattan", "minkowski")},
    "seuclidean": {"V": "variances"},
    "mahalanobis": {"V": "covariance", "VI": "inverse_covariance"},
}


def _given(params: Mapping[str, Any] | None) -> dict[str, Any]:
    if not isinstance(params, Mapping | None):
        raise TypeError(f"metric_params must be a dict, not {params!r}")
    return {key: value for key, value in (params or {}).items() if value is not None}


def metric_name(metric: Any, p: float | None, params: Mapping[str, Any] | None) -> str:
    """The library's name for a metric. It refuses a name that it does not know, and lists those that it does."""
    if not isinstance(metric, str):
        return f"function {getattr(metric, '__name__', repr(metric))}" if callable(metric) else repr(metric)
    if (inner := _given(params).get("p")) is not None:
        if p not in (None, 2, inner):
            raise ValueError(f"p is {p}, but metric_params has p {inner}")
        p = inner
    name = ALIASES.get(metric, metric)
    if name == "minkowski":
        p = 2 if p is None else p
        if not isinstance(p, Real) or not p >= 1:
            raise ValueError(f"p must be a number, 1 or more, not {p!r}")
        return MINKOWSKI.get(p, name)
    if (inner is not None or p != 2) and p is not None and MINKOWSKI.get(p) != name:
        raise ValueError(f"p is {p}, but it applies only with metric='minkowski', not {metric!r}")
    return name


def set_metric_params(options: _core.IndexOptions, params: Mapping[str, Any] | None, p: float | None = None) -> None:
    if options.metric == "minkowski":
        options.p = _given(params).get("p", p)
    known = PARAMETERS.get(options.metric, {})
    for key, value in _given(params).items():
        if key == "p":
            continue
        if key not in known:
            takes = " or ".join(map(repr, known)) or "none"
            raise ValueError(f"metric_params has {key!r}, but the metric {options.metric} takes {takes}")
        values = np.asarray(on_host(value), float)
        is_matrix = options.metric == "mahalanobis"
        if values.size == 0 or values.shape != values.shape[:1] * (2 if is_matrix else 1) or values.ndim == 0:
            wanted = "a square matrix" if is_matrix else "one number for each column"
            raise ValueError(f"metric_params[{key!r}] must be {wanted}, not an array of shape {values.shape}")
        setattr(options, known[key], values.ravel().tolist())


def metric_params_of(saved: _core.SavedIndex) -> dict[str, Any] | None:
    """The `metric_params` that an index was built with."""
    options, params = saved.index.options, {}
    for key, name in PARAMETERS.get(options.metric, {}).items():
        if values := saved.feature_weights if key == "w" else getattr(options, name):
            params[key] = np.reshape(values, (saved.feature_count, -1) if options.metric == "mahalanobis" else -1)
    return params or None
