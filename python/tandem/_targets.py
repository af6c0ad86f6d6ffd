"""Targets and labels, between scikit-learn's forms and the library's."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import as_matrix


def require_targets(estimator: object, y: Any) -> None:
    if y is None:
        raise ValueError(f"{type(estimator).__name__} requires y to be passed, but the target y is None")


def names_of(y: Any) -> list[str]:
    names = list(y.columns) if hasattr(y, "columns") else [getattr(y, "name", None)]
    return names if all(isinstance(name, str) and name for name in names) else []


def mixed_table(X: Any) -> _core.Table | None:
    """A pandas or Polars frame that has text, column by column."""
    if not hasattr(X, "columns") or not hasattr(X, "head") or np.asarray(X.head(1)).dtype.kind in "biuf":
        return None
    columns = []
    for name in X.columns:
        values, label = np.asarray(X[name]), name if isinstance(name, str) else ""
        if values.dtype.kind in "biuf":
            columns.append(_core.Table(as_matrix(values.reshape(-1, 1)), [label] if label else []))
        else:
            columns.append(
                _core.Table(["" if (text := str(cell)) in ("None", "<NA>") else text for cell in values], label)
            )
    return _core.Table.join(columns)


def as_columns(values: NDArray[Any]) -> NDArray[Any]:
    return values.reshape(len(values), math.prod(values.shape[1:]))


def label_table(labels: NDArray[Any], names: list[str]) -> _core.Table:
    if labels.dtype.kind in "iuf" and np.abs(labels).max(initial=0) < 2**53:
        return _core.Table(as_matrix(labels.reshape(-1, 1)), names)
    return _core.Table(labels.astype(str).tolist(), names[0] if names else "")


def with_classes(model: _core.Model, classes: NDArray[Any]) -> _core.Model:
    """The model with `classes`, which are in the order of its outputs, as its labels."""
    values = classes.tolist()
    texts = list(map(str, values)) if classes.dtype.kind == "f" else classes.astype(str).tolist()
    return model.with_labels(texts, all(isinstance(value, str) for value in values))


def classes_of(model: _core.Model) -> NDArray[Any]:
    """The model's labels, in the order of its outputs, as the values that they stand for."""
    if model.label_type == _core.LabelType.text:
        return np.array(model.labels)
    if model.label_type == _core.LabelType.boolean:
        return np.array([False, True])
    numbers = [int(label) for label in model.labels]
    whole = np.array(numbers)
    # NumPy makes floats of a list that needs both int64 and uint64.
    return whole if whole.dtype.kind != "f" else np.array(numbers, np.uint64 if min(numbers) >= 0 else object)
