"""NumPy's arrays as Arrow's, without pyarrow. Numbers in one piece of memory are shared."""

import datetime
import decimal
import math
import numbers
import operator
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._core import ArrowNode

Mask = NDArray[np.bool_]
# A column's name and an object with __arrow_c_stream__. With None for the name, the stream names its own columns.
Part = tuple[str | None, Any]

_NUMBER_FORMATS = dict(zip("i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8".split(), "csilCSILefg", strict=True))  # noqa: SIM905


def _bytes_of(values: NDArray[Any]) -> NDArray[np.uint8]:
    return np.ascontiguousarray(values, values.dtype.newbyteorder("=")).view(np.uint8)


def _validity(missing: Mask) -> NDArray[np.uint8] | None:
    return np.packbits(~missing, bitorder="little") if missing.any() else None


def _node(format: str, missing: Mask, *buffers: NDArray[Any], dictionary: ArrowNode | None = None) -> ArrowNode:
    return ArrowNode(format, len(missing), [_validity(missing), *map(_bytes_of, buffers)], dictionary=dictionary)


def _text_node(texts: list[bytes], missing: Mask) -> ArrowNode:
    offsets = np.zeros(len(texts) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)), out=offsets[1:])
    return _node("Z", missing, offsets, np.frombuffer(b"".join(texts), np.uint8))


def time_node(values: NDArray[Any], missing: Mask, zone: str = "") -> ArrowNode:
    kind, unit = values.dtype.kind, np.datetime_data(values.dtype)[0]
    missing = missing | np.isnat(values)
    if kind == "M" and unit in ("Y", "M", "W", "D"):
        return _node("tdm", missing, values.astype("M8[ms]").view(np.int64))
    unit = unit if unit in ("ms", "us", "ns") else "ns" if unit in ("ps", "fs", "as") else "s"
    ticks = values.astype(f"{kind}8[{unit}]", copy=False).view(np.int64)
    return _node(f"ts{unit[0]}:{zone}" if kind == "M" else f"tD{unit[0]}", missing, ticks)


def category_node(codes: NDArray[Any], categories: ArrowNode) -> ArrowNode:
    """A negative code is missing."""
    return _node(_NUMBER_FORMATS[codes.dtype.str[1:]], codes < 0, codes, dictionary=categories)


def _narrowed(values: NDArray[Any], kinds: set[type]) -> NDArray[Any] | None:
    """Python's objects in the type of NumPy's that holds them all, if there is one."""

    def are_all(*bases: type) -> bool:
        return all(issubclass(kind, bases) for kind in kinds)

    if not kinds:
        return values.astype(np.float64)
    if are_all(bool, np.bool_):
        return values.astype(bool)
    if are_all(np.datetime64) or are_all(np.timedelta64):
        return np.array(values.tolist())
    if are_all(numbers.Integral):
        low, high = int(values.min()), int(values.max())
        return next(
            (values.astype(t) for t in (np.int64, np.uint64) if np.iinfo(t).min <= low <= high <= np.iinfo(t).max), None
        )
    if are_all(numbers.Real, decimal.Decimal):
        return values.astype(np.float64)
    if kinds == {datetime.date}:
        return values.astype("M8[D]")
    if are_all(datetime.datetime) and not any(map(operator.attrgetter("tzinfo"), values)):
        return values.astype("M8[us]")
    return values.astype("m8[us]") if are_all(datetime.timedelta) else None


def _object_node(values: NDArray[Any], missing: Mask) -> ArrowNode:
    kinds = set(map(type, values))
    if nested := [
        kind.__name__ for kind in kinds if issubclass(kind, list | tuple | set | Mapping | np.ndarray | complex)
    ]:
        return _unreadable_node(min(nested), len(values))
    pandas = sys.modules.get("pandas")  # Its NA cannot be compared, and exists only if pandas has been imported.
    missing = missing | (pandas.isna(values) if pandas else np.equal(values, np.array(None)) | (values != values))
    present = values[~missing]
    kinds = set(map(type, present))
    if (narrow := _narrowed(present, kinds)) is not None:
        filled = np.zeros(len(values), narrow.dtype)
        filled[~missing] = narrow
        return array_node(filled, missing)
    if all(issubclass(kind, datetime.datetime) for kind in kinds) and all(map(operator.attrgetter("tzinfo"), present)):
        ticks = np.zeros(len(values), "m8[us]")
        ticks[~missing] = present - np.array(datetime.datetime.fromtimestamp(0, datetime.timezone.utc))
        return time_node(ticks.view("M8[us]"), missing, "UTC")
    # Among other values, a number or a time is its text, from which the library reads it again.
    if any(issubclass(kind, bytes) for kind in kinds):
        return _text_node([value if isinstance(value, bytes) else str(value).encode() for value in values], missing)
    return _text_node(list(map(str.encode, map(str, values))), missing)


def _unreadable_node(kind: str, length: int) -> ArrowNode:
    """The library names a format that it does not know, if the column is ever read."""
    return ArrowNode(kind, length, [])


def array_node(array: Any, missing: Mask | None = None) -> ArrowNode:
    """A column of an array, which may be masked. Axes after the first become a list in each row."""
    values = np.asarray(array)
    missing = np.ma.getmaskarray(array) if missing is None else missing
    if values.ndim > 1:
        items = array_node(values.reshape(-1), missing.reshape(-1))
        return ArrowNode(f"+w:{math.prod(values.shape[1:])}", len(values), [None], [items])
    kind = values.dtype.kind
    if kind == "b":
        return _node("b", missing, np.packbits(values, bitorder="little"))
    if kind in "iuf":
        values = values.astype(np.float64) if values.itemsize > 8 else values
        return _node(_NUMBER_FORMATS[values.dtype.str[1:]], missing, values)
    if kind in "Mm":
        return time_node(values, missing)
    if kind == "S":
        return _text_node(values.tolist(), missing)
    if kind == "U":
        return _text_node(list(map(str.encode, values.tolist())), missing)
    if kind in "OT":
        return _object_node(values.astype(object, copy=False), missing)
    return _unreadable_node(values.dtype.name, len(values))


def array_parts(array: Any, name: str = "") -> Iterator[Part]:
    """The array as a column, or its fields as columns. As in a .npy, a field's own are called "outer.inner"."""
    if array.dtype.names is None:
        yield name, array_node(array)
    for field in array.dtype.names or ():
        yield from array_parts(array[field], f"{name}.{field}" if name else field)
