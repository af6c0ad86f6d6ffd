"""Tables and matrices, to and from files."""

import math
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import as_matrix, to_numpy


def read_array(
    path: str | os.PathLike[str],
    variable: str | None = None,
    *,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    mmap: bool = False,
) -> NDArray[Any]:
    """Reads any table that the command line does. `variable` chooses among a file's arrays.

    The result has a row for each step of the file's first dimension, and NaN for a missing value. It is float32 if that
    holds every value that the file's type can, and otherwise float64. A table that has columns of text gives a
    structured array. It is the caller's own, whatever becomes of the file.

    With `mmap`, a .npy of float32 or float64 in C order is mapped, as by `np.load(path, mmap_mode="c")`. It may then be
    larger than memory, and the file must stay as it is while the array is in use.

    The other arguments overrule what is detected in a text table.
    """
    if mmap:
        if (variable, encoding, delimiter, decimal, header) != (None,) * 5:
            raise ValueError("mmap=True is for a .npy, which takes no variable, encoding, delimiter, decimal or header")
        return _map_array(path)
    name = path if variable is None else f"{os.fspath(path)}:{variable}"
    matrix, texts, names = _core.read_array(name, encoding or "", delimiter, decimal, header)
    numbers = to_numpy(matrix)
    if not texts:
        return numbers
    columns: list[NDArray[Any]] = list(numbers.T)
    for position, cells in texts:
        columns[position] = np.array(cells)
    fields: dict[str, NDArray[Any]] = {}
    for position, column in enumerate(columns):
        field = (names[position] if names else "") or f"f{position}"
        while field in fields:
            field += "_"
        fields[field] = column
    records = np.empty(len(numbers), [(field, column.dtype) for field, column in fields.items()])
    for field, column in fields.items():
        records[field] = column
    return records


def _map_array(path: str | os.PathLike[str]) -> NDArray[Any]:
    remedy = "only a .npy of float32 or float64 in C order can be mapped; leave out mmap=True"
    try:
        array: NDArray[Any] = np.lib.format.open_memmap(path, mode="c")
    except ValueError as error:
        raise ValueError(f"cannot map {os.fspath(path)!r} ({error}): {remedy}") from None
    if array.dtype not in (np.float32, np.float64) or not array.flags.c_contiguous:
        raise ValueError(f"cannot map {os.fspath(path)!r}: {remedy}")
    return array.reshape(*array.shape[:1] or (1,), math.prod(array.shape[1:]))


def write_nerv(path: str | os.PathLike[str], matrices: Any) -> None:
    """Writes an array as one of NERV's text matrices, or a dict of arrays as chunks. No digit is lost."""
    if isinstance(matrices, Mapping):
        _core.write_nerv_chunks(path, [(name, as_matrix(array, integers=True)) for name, array in matrices.items()])
    else:
        _core.write_nerv_matrix(path, as_matrix(matrices, integers=True))
