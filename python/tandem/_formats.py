"""The formats that their own libraries read. The library recognises a file, and hands its bytes to `read`.

A reader returns Columns, an array of numbers, or a sheet as CSV. What it raises ends a message that names the file.
"""

import dataclasses
import datetime
import functools
import importlib
import io
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrow import Part, array_parts
from ._frames import astropy_parts, stored_index, units_of
from ._image_folders import read_folder

Content = NDArray[np.uint8]
T = TypeVar("T")

_LIBRARIES = {
    "arrow": "pyarrow",
    "ecsv": "astropy",
    "excel": "python_calamine",
    "hdf5": "h5py",
    "images": "PIL",
    "ipac": "astropy",
    "las": "laspy",
    "parquet": "pyarrow",
    "votable": "astropy",
}


@dataclasses.dataclass
class Columns:
    parts: list[Part]
    features: Sequence[str] = ()  # The default features. Without any, they are all columns but the index.
    index: Sequence[str] = ()
    notes: Sequence[str] = ()
    units: dict[str, str] = dataclasses.field(default_factory=dict)


class _ContentFile(io.RawIOBase):
    """Unlike BytesIO, it does not copy a file of which only a part is wanted."""

    def __init__(self, content: Content) -> None:
        self._content, self._position = content.data, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, len(self._content))[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        room = memoryview(buffer).cast("B")
        piece = self._content[self._position : self._position + len(room)]
        room[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)


def _as_file(content: Content) -> io.BufferedReader:
    return io.BufferedReader(_ContentFile(content))


def _choose(tables: Mapping[str, T], name: str, noun: str, is_candidate: Callable[[T], bool]) -> T:
    """The table of this name or, without a name, the only candidate."""
    if name:
        if name not in tables:
            raise ValueError(f"it has no {noun} called {name!r}; it has {', '.join(map(repr, tables))}")
        return tables[name]
    candidates = [own for own, table in tables.items() if is_candidate(table)] if len(tables) > 1 else list(tables)
    if len(candidates) > 1:
        raise ValueError(f"it has the {noun}s {', '.join(map(repr, candidates))}; choose one, as in FILE:NAME")
    if not candidates:
        raise ValueError(f"it has no {noun} with data")
    return tables[candidates[0]]


def _arrow_columns(table: Any) -> Columns:
    """Equally long lists, as embeddings are stored, become columns. Other nested columns are skipped."""
    import pyarrow
    from pyarrow import types

    skipped: list[str] = []
    for position, field in reversed(list(enumerate(table.schema))):
        if not types.is_nested(field.type) or types.is_fixed_size_list(field.type):
            continue
        column, lengths = table.column(position), []
        if (types.is_list(field.type) or types.is_large_list(field.type)) and not types.is_nested(
            field.type.value_type
        ):
            import pyarrow.compute

            lengths = pyarrow.compute.list_value_length(column).drop_null().unique().to_pylist()
        is_numeric = bool(lengths) and (
            types.is_floating(field.type.value_type) or types.is_integer(field.type.value_type)
        )
        if is_numeric and len(lengths) == 1 and lengths[0] > 0:
            table = table.set_column(
                position, field.name, column.cast(pyarrow.list_(field.type.value_type, lengths[0]))
            )
        else:
            table = table.remove_column(position)
            skipped.insert(0, repr(field.name))
    index = stored_index(table)
    for level in (table.schema.pandas_metadata or {}).get("index_columns", ()):
        # pandas stores evenly spaced integers as their range alone.
        if isinstance(level, dict) and isinstance(level["name"], str) and level["name"] not in table.schema.names:
            values = level["start"] + level["step"] * np.arange(table.num_rows)
            table, index = table.append_column(level["name"], pyarrow.array(values)), [*index, level["name"]]
    notes = [f"skipped columns of lists or structs: {', '.join(skipped)}"] if skipped else []
    return Columns([(None, table)], index=index, notes=notes, units=units_of(table))


def _arrow_buffer(content: Content) -> Any:
    """A copy, since a mapped file could change, and pyarrow's threads abort if they free Python's memory at exit."""
    import pyarrow

    copy = pyarrow.allocate_buffer(content.size)
    np.frombuffer(copy, np.uint8)[:] = content
    return copy


def _read_parquet(content: Content) -> Columns:
    import pyarrow.parquet

    stored = pyarrow.BufferReader(_arrow_buffer(content))
    table = pyarrow.parquet.ParquetFile(stored, page_checksum_verification=True).read(
        use_threads=_core.thread_limit() > 1
    )
    table.validate(full=True)
    return _arrow_columns(table)


def _read_arrow(content: Content) -> Columns:
    import pyarrow.ipc

    open_table = pyarrow.ipc.open_file if content[0] == ord("A") else pyarrow.ipc.open_stream
    table = open_table(_arrow_buffer(content)).read_all()
    table.validate(full=True)  # Offsets from a damaged file must not be followed.
    return _arrow_columns(table)


def _read_las(content: Content) -> Columns:
    import laspy

    cloud = laspy.read(_as_file(content))
    stated = laspy.LasHeader.read_from(_as_file(content)).point_count
    if len(cloud.points) != stated:
        raise ValueError(f"it is cut short, after {len(cloud.points)} of {stated} points")
    # X, Y and Z are the integers from which x, y and z are scaled.
    names = [name.lower() if name in ("X", "Y", "Z") else name for name in cloud.point_format.dimension_names]
    return Columns([part for name in names for part in array_parts(np.asarray(cloud[name]), name)], ("x", "y", "z"))


def _astropy_columns(table: Any) -> Columns:
    return Columns(list(astropy_parts(table)), units=units_of(table))


def _read_astropy_text(content: Content, format: str) -> Columns:
    from astropy.io import ascii

    lines = str(content.data, "utf-8-sig").replace("\r\n", "\n").split("\n")  # A string could be taken for a URL.
    return _astropy_columns(ascii.read(lines, format=format, guess=False))


def _require_self_contained(votable: Content) -> None:
    """astropy would fetch whatever a STREAM's address names."""
    from xml.parsers import expat

    def check_element(name: str, attributes: dict[str, str]) -> None:
        if name.rpartition(":")[2] != "LINK" and any(key.rpartition(":")[2] == "href" for key in attributes):
            raise ValueError("its data lie in another file or on a server; save it with the data inside")

    if b"href" in (text := votable.tobytes()) or b"<!ENTITY" in text:
        parser = expat.ParserCreate()
        parser.StartElementHandler = check_element
        parser.Parse(text, True)


def _read_votable(content: Content, name: str) -> Columns:
    from astropy.io import votable

    _require_self_contained(content)
    tables: dict[str, Any] = {}
    for number, table in enumerate(votable.parse(_as_file(content), verify="ignore").iter_tables()):
        own = table.name or table.ID
        tables[own if own and own not in tables else str(number)] = table
    chosen = _choose(tables, name, "table", lambda table: len(table.array) > 0)
    return _astropy_columns(chosen.to_table(use_names_over_ids=True))


def _sheet_field(value: object, decimal: str) -> str:
    if isinstance(value, float):
        text = str(int(value)) if value.is_integer() and abs(value) < 2**53 else repr(value).replace(".", decimal)
        return f'"{text}"' if "," in text else text
    if isinstance(value, datetime.timedelta):
        seconds, microseconds = divmod(abs(value) // datetime.timedelta(microseconds=1), 10**6)
        return f"{'-' * (value.days < 0)}{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}.{microseconds:06}"
    return '"' + value.replace('"', '""') + '"' if isinstance(value, str) and value else str(value)


def _read_sheet(content: Content, name: str, decimal: str) -> bytes:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(_as_file(content))
    sheets = {sheet.name: sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet}

    @functools.cache
    def load(name: str) -> Any:
        return book.get_sheet_by_name(name, load_merged_cells=False)

    def is_in_use(sheet: Any) -> bool:
        return sheet.visible == SheetVisibleEnum.Visible and load(sheet.name).start is not None

    sheet = load(_choose(sheets, name, "sheet", is_in_use).name)
    lines = [""] * (sheet.start or (0, 0))[0]  # A line's number in a message is then the sheet's own.
    lines += (",".join([_sheet_field(value, decimal) for value in row]) for row in sheet.to_python())
    return "\n".join([*lines, ""]).encode()


def _hdf5_members(file: Any) -> dict[str, Any]:
    """Each data set of one or more dimensions, and for each group that is a table, its data sets by their own names."""
    import h5py

    members: dict[str, Any] = {}
    groups: dict[str, dict[str, Any]] = {}

    def visit(path: str, item: Any) -> None:
        if "pandas_type" in item.attrs:
            raise ValueError("it is one of pandas' stores; convert it, as with pandas.read_hdf(FILE).to_parquet(NEW)")
        if isinstance(item, h5py.Dataset) and item.shape:
            group, _, name = path.rpartition("/")
            members[path] = groups.setdefault(group or "/", {})[name] = item

    file.visititems(visit)  # It follows no soft or external link.
    for path, own in groups.items():
        shapes = {item.shape for item in own.values()}
        if len(own) > 1 and len(shapes) == 1 and len(shapes.pop()) == 1:
            members[path] = {name: own[name] for name in file[path] if name in own}  # In the group's own order.
    return members


def _hdf5_values(data_set: Any) -> NDArray[Any]:
    if data_set.external or data_set.is_virtual:
        raise ValueError(f"the values of {data_set.name!r} lie in other files; copy them into this one")
    values: NDArray[Any] = data_set[...]
    if values.dtype.kind not in "iuf":
        return values
    # netCDF 4 is HDF5 too, and says by these attributes what a stored number means.
    attributes = data_set.attrs
    marks = [mark for key in ("_FillValue", "missing_value") for mark in np.ravel(attributes.get(key, []))]
    if marks:
        values = np.ma.array(values, mask=np.isin(values, marks))
    if "scale_factor" in attributes or "add_offset" in attributes:
        scale, offset = attributes.get("scale_factor", 1), attributes.get("add_offset", 0)
        values = values.astype(np.float64) * np.ravel(scale)[0] + np.ravel(offset)[0]
    return values


def _hdf5_unit(data_set: Any) -> str:
    """netCDF calls the attribute units."""
    unit = next(iter(np.ravel(data_set.attrs.get("units", data_set.attrs.get("unit", "")))), "")
    return unit.decode(errors="replace") if isinstance(unit, bytes) else unit if isinstance(unit, str) else ""


def list_arrays(content: Content) -> tuple[list[str], str | None]:
    """The names in an HDF5 file, and that of the table which holds all of its data sets, if there is one."""
    import h5py

    with h5py.File(_ContentFile(content), "r") as file:
        members = _hdf5_members(file)
    tables = (name for name, own in members.items() if isinstance(own, dict) and len(own) == len(members) - 1)
    return list(members), next(tables, None)


def _read_hdf5(content: Content, name: str) -> Columns | NDArray[Any]:
    import h5py

    with h5py.File(_ContentFile(content), "r") as file:
        member = _hdf5_members(file)[name]
        if isinstance(member, dict):
            parts = [part for own, item in member.items() for part in array_parts(_hdf5_values(item), own)]
            return Columns(parts, units={own: str(_hdf5_unit(item)) for own, item in member.items()})
        values = _hdf5_values(member)
    if values.dtype.names is not None and values.ndim != 1:
        raise ValueError(f"{name!r} has records in {values.ndim} dimensions; a table has them in one")
    if values.dtype.kind not in "biuf" or values.itemsize > 8 or np.ma.is_masked(values):
        return Columns(list(array_parts(values)))
    return np.ascontiguousarray(values, values.dtype.newbyteorder("="))


def has_library(format: str) -> bool:
    try:
        importlib.import_module(_LIBRARIES[format])
    except ModuleNotFoundError:
        return False
    return True


def read(format: str, content: Content, variable: bytes, decimal: str) -> Columns | NDArray[Any] | bytes:
    name = os.fsdecode(variable)
    if format == "excel":
        return _read_sheet(content, name, decimal)
    if format == "hdf5":
        return _read_hdf5(content, name)
    if format == "votable":
        return _read_votable(content, name)
    if name:
        raise ValueError(f"it holds one table, so {name!r} cannot be chosen")
    if format in ("ecsv", "ipac"):
        return _read_astropy_text(content, format)
    return {"arrow": _read_arrow, "las": _read_las, "parquet": _read_parquet}[format](content)


def read_image_folder(folder: Path, least_channels: int) -> tuple[NDArray[Any], list[str], list[str]]:
    images, labels, files = read_folder(folder, least_channels)
    return images, [] if labels is None else labels.astype(str).tolist(), files


def reason_of(error: BaseException) -> str:
    """A library's message as one line of valid text."""
    return (" ".join(str(error).split())[:500] or type(error).__name__).encode(errors="replace").decode()


class _Sink(io.RawIOBase):
    def __init__(self) -> None:
        self.pieces: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.pieces.append(bytes(data))
        return len(self.pieces[-1])


class ParquetEncoder:
    """Turns blocks of rows into a Parquet file's bytes, which the library writes as it does any other output."""

    _ROW_GROUP_BYTES = 64 << 20

    def __init__(self) -> None:
        self._sink = _Sink()
        self._writer: Any = None
        self._blocks: list[Any] = []
        self._waiting_bytes = 0

    def add(self, stream: object) -> bytes:
        import pyarrow.parquet

        producer = SimpleNamespace(__arrow_c_stream__=lambda requested_schema=None: stream)
        block = pyarrow.RecordBatchReader.from_stream(producer).read_all()
        self._writer = self._writer or pyarrow.parquet.ParquetWriter(self._sink, block.schema)
        self._blocks.append(block)
        self._waiting_bytes += block.nbytes
        if self._waiting_bytes >= self._ROW_GROUP_BYTES:
            self._write_row_group()
        return self._take_bytes()

    def finish(self) -> bytes:
        self._write_row_group()
        self._writer.close()
        return self._take_bytes()

    def _write_row_group(self) -> None:
        import pyarrow

        if self._blocks:
            self._writer.write_table(pyarrow.concat_tables(self._blocks))
        self._blocks, self._waiting_bytes = [], 0

    def _take_bytes(self) -> bytes:
        pieces, self._sink.pieces = self._sink.pieces, []
        return b"".join(pieces)
