"""Tables and matrices, to and from files."""

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import as_matrix, to_numpy
from ._table import Table, column_array, distinct_names

MissingValues = str | float | Sequence[str | float]


def _open_table(
    path: str | os.PathLike[str],
    variable: str | None,
    encoding: str | None,
    delimiter: str | None,
    decimal: str | None,
    header: bool | None,
    date_order: str | None,
    skip_lines: int,
    missing_values: MissingValues,
    names: Sequence[str],
) -> _core.Table:
    if skip_lines < 0:
        raise ValueError(f"skip_lines must be 0 or more, not {skip_lines}")
    if isinstance(names, str) or isinstance(missing_values, Mapping):
        raise TypeError("names and missing_values are lists, such as ['ra', 'dec'] and [-9999, 'mag=99']")
    name = path if variable is None else f"{os.fspath(path)}:{variable}"
    if isinstance(missing_values, str):
        missing_values = missing_values.split(",")  # As on the command line.
    missing = [str(value) for value in np.atleast_1d(np.array(missing_values, object))]
    return _core.open_table(
        name, encoding or "", delimiter, decimal, header, date_order, skip_lines, missing, list(names)
    )


def read_table(
    path: str | os.PathLike[str],
    variable: str | None = None,
    *,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    date_order: str | None = None,
    skip_lines: int = 0,
    missing_values: MissingValues = (),
    names: Sequence[str] = (),
) -> Table:
    """Reads any table that the command line does, with each column in its own type.

    `variable` chooses among a file's arrays, sheets or tables. A column that mixes numbers with text is text.

    `names` replaces the columns' names. `missing_values` are values that stand for a missing one: -9999 applies to
    every column, and "mag=99" to one. The other arguments overrule what is detected in a text table. `date_order` is
    "dmy", "mdy" or "ymd", and `skip_lines` counts the lines above the header.
    """
    return Table(
        _open_table(path, variable, encoding, delimiter, decimal, header, date_order, skip_lines, missing_values, names)
    )


def read_array(
    path: str | os.PathLike[str],
    variable: str | None = None,
    *,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    date_order: str | None = None,
    skip_lines: int = 0,
    missing_values: MissingValues = (),
    names: Sequence[str] = (),
    mmap: bool = False,
) -> NDArray[Any]:
    """Reads any table that the command line does, as numbers. It takes the arguments of `read_table`.

    The result has a row for each step of the file's first dimension, and NaN for a missing value. Booleans are 1 and 0,
    and times are seconds. It is float32 if that holds every value that the file's type can, and otherwise float64. It
    is the caller's own, whatever becomes of the file.

    A column of text, or of whole numbers that float64 cannot hold, makes the array structured. If some of those whole
    numbers are missing, it is masked too.

    With `mmap`, a .npy of float32 or float64 in C order is mapped, as by `np.load(path, mmap_mode="c")`. It may then be
    larger than memory, and the file must stay as it is while the array is in use.
    """
    options = (variable, encoding, delimiter, decimal, header, date_order)
    if mmap:
        if options != (None,) * len(options) or skip_lines or np.size(np.array(missing_values, object)) or len(names):
            raise ValueError("mmap=True is for a .npy, which takes no variable and none of the other options")
        return _map_array(path)
    table = _open_table(path, *options, skip_lines, missing_values, names)
    matrix, positions, others = _core.read_plain_table(table)
    numbers = to_numpy(matrix)
    if not others:
        return numbers
    columns = dict(zip(positions, numbers.T, strict=True)) | {at: column_array(column) for at, column in others.items()}
    fields = {name: columns[at] for at, name in enumerate(distinct_names(table.names, table.cols))}
    dtype = [(name, column.dtype) for name, column in fields.items()]
    records: NDArray[Any] = np.empty(table.rows, dtype)
    if any(map(np.ma.is_masked, fields.values())):
        records = np.ma.array(records)
    for name, column in fields.items():
        records[name] = column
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
