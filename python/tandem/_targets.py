"""Targets and labels, between scikit-learn's forms and the library's."""

import math
import unicodedata
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import as_matrix, on_host, to_numpy, unmasked
from ._arrow import array_parts
from ._frames import as_table
from ._table import column_array


def require_targets(estimator: object, y: Any) -> None:
    if y is None:
        raise ValueError(f"{type(estimator).__name__} requires y to be passed, but the target y is None")


def names_of(y: Any) -> list[str]:
    names = list(y.columns) if hasattr(y, "columns") else [getattr(y, "name", None)]
    return names if all(isinstance(name, str) and name for name in names) else []


def as_numbers(y: Any) -> Any:
    """Targets on the host, with dates and durations as seconds."""
    y = on_host(y)
    if isinstance(y, np.ndarray) and y.dtype.names is None:
        table = _table_of(y, []) if y.dtype.kind in "mM" else None
    else:
        table = as_table(y, "y")
    if table is None or (
        hasattr(y, "shape") and "time" not in table.types and getattr(getattr(y, "dtype", None), "names", None) is None
    ):
        return y
    values = to_numpy(table.read_or_nan())
    return values.ravel() if table.cols == 1 else values


def as_labels(y: Any) -> Any:
    """Labels on the host. A series of integers or booleans keeps its type, and is masked where it has nulls."""
    y = on_host(y)
    table = None if isinstance(y, np.ndarray) or len(getattr(y, "shape", (0,))) > 1 else as_table(y, "y")
    if table is None or table.types not in (["integer"], ["boolean"]):
        return y
    labels = column_array(table.read_columns()[0])
    return labels.astype(y.dtype) if isinstance(getattr(y, "dtype", None), np.dtype) else labels


def present_rows(y: Any) -> NDArray[np.int64]:
    """The rows that have their labels or targets."""
    values = y if isinstance(y, np.ndarray) else np.asarray(y)
    return to_numpy(_core.complete_rows(_table_of(values, []))).ravel()


def in_nfc(labels: Any) -> Any:
    """Text labels in Unicode's composed form, so that the two spellings of an accented letter are one."""
    values = np.asarray(labels)
    if values.dtype.kind not in "UO":
        return labels
    distinct = set(values.ravel().tolist())
    decomposed = [text for text in distinct if isinstance(text, str) and not unicodedata.is_normalized("NFC", text)]
    if not decomposed:
        return labels
    values = values.copy()
    for text in decomposed:
        values[values == text] = unicodedata.normalize("NFC", text)
    return values


def gradient_table(gradients: Any, outputs: int, features: int) -> _core.Table:
    """Known derivatives, with a column for each output and feature. A frame keeps its names, to be matched later."""
    is_frame = hasattr(gradients, "columns") or hasattr(gradients, "schema")
    if is_frame and (table := as_table(gradients, "gradients")) is not None:
        return table
    values = np.asarray(unmasked(on_host(gradients)), dtype=np.float64)
    shapes = [(outputs, features), *([(features,), (features, 1)] if outputs == 1 else [])]
    if features == 1:
        shapes += [(outputs,), *([()] if outputs == 1 else [])]
    if values.ndim == 0 or values.shape[1:] not in shapes:
        raise ValueError(
            f"gradients must have the shape (rows, outputs, features), here (rows, {outputs}, {features}), "
            f"not {values.shape}"
        )
    return _core.Table(as_matrix(as_columns(values)), [])


def as_columns(values: NDArray[Any]) -> NDArray[Any]:
    return values.reshape(len(values), math.prod(values.shape[1:]))


def _table_of(values: NDArray[Any], names: list[str]) -> _core.Table:
    return _core.Table.of_arrow(list(array_parts(values, names[0] if names else "")), "y", bool(names), {})


def label_table(labels: NDArray[Any], names: list[str]) -> _core.Table:
    if labels.dtype.kind == "f":
        return _core.Table(as_matrix(labels.reshape(-1, 1)), names)
    return _table_of(labels, names)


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
