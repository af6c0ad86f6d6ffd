"""Other libraries' frames as tables, and read_table's columns back in those libraries."""

import datetime as dt
import gc
import subprocess
import sys
from decimal import Decimal

import astropy.table
import astropy.units as u
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from astropy.coordinates import SkyCoord
from astropy.time import Time, TimeDelta

import tandem
from tandem._frames import as_table

DAY, MOMENT, SPAN = dt.date(1969, 12, 30), dt.datetime(2024, 2, 29, 1, 2, 3), dt.timedelta(hours=-25)
UTC = MOMENT.replace(tzinfo=dt.timezone.utc)
TEXTS = ["", "NA", "007", " a text of more than twelve bytes é"]
UNITS = ("s", "ms", "us", "ns")
# A type of Arrow's, Tandem's type for it, some values, and what comes back if that differs.
CASES = [
    *((pa.from_numpy_dtype(t), "integer", [int(np.iinfo(t).min), int(np.iinfo(t).max)], None) for t in "bBhHiIqQ"),
    *((pa.from_numpy_dtype(t), "real", [1.5, -np.inf], None) for t in "efd"),
    (pa.bool_(), "boolean", [True, False], None),
    *((kind, "time", [DAY], None) for kind in (pa.date32(), pa.date64())),
    *((pa.timestamp(unit), "time", [MOMENT], None) for unit in UNITS),
    (pa.timestamp("us", "Asia/Tokyo"), "time", [UTC], None),
    *((pa.duration(unit), "time", [SPAN], None) for unit in UNITS),
    *((kind, "time", [dt.time(1, 2)], [dt.timedelta(minutes=62)]) for kind in (pa.time32("ms"), pa.time64("ns"))),
    (
        pa.decimal128(30, 2),
        "real",
        [Decimal("-0.07"), Decimal("-123456789012345678901.23")],
        [-0.07, -123456789012345678901.23],
    ),
    (pa.decimal128(38, 0), "integer", [Decimal(2**62 + 1), Decimal(-3)], [2**62 + 1, -3]),
    (pa.decimal128(38, 0), "text", [Decimal(-(10**30) - 1), Decimal(3)], [str(-(10**30) - 1), "3"]),
    *((kind, "text", TEXTS, None) for kind in (pa.string(), pa.large_string(), pa.string_view())),
    (pa.binary(), "text", ["é".encode()], ["é"]),
    (pa.dictionary(pa.int8(), pa.string()), "category", TEXTS, None),
]
THROUGH = {
    "pyarrow": lambda table: table,
    "polars": pl.DataFrame,
    "pandas": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
}


def columns_of(X):
    return pa.table(tandem.Table(as_table(X))).to_pydict()


def numbers_of(table):
    return table.read().numpy_view().tolist()


@pytest.mark.parametrize("library", THROUGH)
@pytest.mark.parametrize(("kind", "type", "values", "back"), CASES, ids=[f"{case[0]} {case[1]}" for case in CASES])
def test_every_type_comes_back_from_slices_of_chunks(library, kind, type, values, back):
    if library == "polars" and kind == pa.date64():
        back = [dt.datetime.combine(DAY, dt.time())]  # Polars itself makes it an instant.
    whole, expected = pa.array([*values, None] * 9, kind), [*(back or values), None] * 9
    frame = THROUGH[library](pa.table({"c": pa.chunked_array([whole[3:14], whole[:0], whole[1:]])}))[2:]
    assert as_table(frame).types == [type]
    assert columns_of(frame) == {"c": (expected[3:14] + expected[1:])[2:]}


def test_rarer_encodings_are_read():
    table = pa.table(
        {
            "narrow": pa.array([Decimal("-1.25"), None], pa.decimal32(5, 2)),
            "wide": pa.array([Decimal("-1e40"), Decimal("0.001")], pa.decimal256(60, 3)),
            "codes": pa.array(np.float32([0.1, 2])).dictionary_encode(),
            "days": pa.array([DAY, None]).dictionary_encode(),
            "none": pa.nulls(2),
        }
    )
    assert list(columns_of(table).values()) == [
        [-1.25, None],
        [-1e40, 0.001],
        ["0.1", "2"],
        ["1969-12-30", None],
        [None, None],
    ]
    nanoseconds = pa.array([1_700_000_000_123_456_789], pa.timestamp("ns"))
    assert pa.table(tandem.Table(as_table(nanoseconds)))[0].chunk(0) == nanoseconds


@pytest.mark.parametrize("library", THROUGH)
def test_numbers_are_read_across_chunks_in_any_order(library, rng):
    values = rng.integers(-99, 99, (5000, 4))
    lists = pa.FixedSizeListArray.from_arrays(values[:, 2:].astype("f4").ravel(), 2)
    whole = pa.table({"a": values[:, 0].astype("i2"), "b": values[:, 1].astype("f8"), "v": lists})
    table = as_table(THROUGH[library](pa.concat_tables([whole[7:1000], whole[1000:1001], whole[1001:]])))
    assert (table.names, table.dtype) == (["a", "b", "v_0", "v_1"], "float64")
    assert numbers_of(table) == values[7:].tolist()
    rows = rng.integers(0, table.rows, 3000)
    chosen = table.select_rows(rows.tolist()).select_columns([3, 0])
    assert (chosen.dtype, numbers_of(chosen)) == ("float32", values[7:][rows][:, [3, 0]].tolist())


def test_a_null_list_or_struct_is_missing_in_each_column():
    lists = pa.array([[0, 0], [1, None], None, [3, 4]], pa.list_(pa.int8(), 2))[1:]
    assert columns_of(pa.table({"v": lists})) == {"v_0": [1, None, 3], "v_1": [None, None, 4]}
    structs = pa.StructArray.from_arrays([pa.array([0, 1, 2])], ["a"], mask=pa.array([False, True, False]))[1:]
    assert columns_of(structs) == {"a": [None, 2]}
    with pytest.raises(ValueError, match=r"the frame, row 0, column 0 \('a'\): the value is missing"):
        as_table(structs).read()


def test_a_column_of_another_type_is_an_error_only_when_it_is_read():
    for frame in (
        pl.DataFrame({"x": [1.0, 2.0], "tags": [[1], [2, 3]]}),
        pd.DataFrame({"x": [1.0, 2.0], "tags": [[1], {}]}),
    ):
        table = as_table(frame)
        assert numbers_of(table.select_columns([0])) == [[1], [2]]
        with pytest.raises(TypeError, match=r"^the frame, column 1 \('tags'\) holds .* leave it out$"):
            table.read()
    with pytest.raises(ValueError, match="is not UTF-8"):
        columns_of(pa.table({"b": [b"\xff"]}))


def test_a_failing_stream_gives_its_reason():
    def batches():
        yield pa.record_batch({"a": [1]})
        raise OSError("the disk is gone")

    with pytest.raises(ValueError, match=r"cannot read X: .*the disk is gone"):
        as_table(pa.RecordBatchReader.from_batches(pa.schema({"a": pa.int64()}), batches()), "X")


def test_pandas_own_types():
    cases = {
        "nullable": (pd.array([2**62 + 1, None], "Int64"), [2**62 + 1, None]),
        "flag": (pd.array([None, True], "boolean"), [None, True]),
        "real": ([np.nan, 0.5], [None, 0.5]),
        "string": (pd.array(["NA", None], "string[python]"), ["NA", None]),
        "category": (pd.Categorical([None, 7]), [None, "7"]),
        "zoned": (pd.DatetimeIndex([UTC, None]).tz_convert("Asia/Tokyo"), [UTC, None]),
        "span": (pd.to_timedelta([SPAN, None]), [SPAN, None]),
        "period": (pd.PeriodIndex(["2024-02", None], freq="M"), [dt.datetime(2024, 2, 1), None]),
        "sparse": (pd.arrays.SparseArray([0, 3]), [0, 3]),
    }
    objects = {
        "mixed": ([1.5, "a"], ["1.5", "a"]),
        "ids": ([2**64 - 1, None], [2**64 - 1, None]),
        "long": ([10**30, 1], [str(10**30), "1"]),
        "numbers": ([Decimal("0.1"), 2], [0.1, 2]),
        "flags": ([True, pd.NA], [True, None]),
        "days": ([DAY, pd.NaT], [DAY, None]),
        "moments": ([MOMENT, None], [MOMENT, None]),
        "zones": ([UTC.astimezone(dt.timezone(dt.timedelta(hours=2))), UTC], [UTC, UTC]),
        "bytes": ([b"a", "b"], ["a", "b"]),
        "nothing": ([None, np.nan], [None, None]),
    }
    cases |= {name: (pd.Series(values, dtype=object), back) for name, (values, back) in objects.items()}
    frame = pd.DataFrame({name: values for name, (values, _) in cases.items()}).set_axis(["p", "q"])
    assert columns_of(frame) == {name: back for name, (_, back) in cases.items()}


def test_names_and_what_is_no_frame():
    assert as_table(pd.DataFrame([[1, 2]], columns=["a", "a"])).names == ["a", "a"]
    for unnamed in (pd.DataFrame([[1, 2]]), pd.DataFrame({"a": [1], 0: [2]}), pd.Series([1]), pl.Series([1])):
        assert as_table(unnamed).names == []
    assert as_table(pd.Series([1], name="y")).names == as_table(pl.Series("y", [1])).names == ["y"]
    assert as_table(pa.table(pd.DataFrame({"a": [1]}, index=["p"]))).names == ["a"]
    empty = as_table(pd.DataFrame(index=range(3)))
    assert (empty.rows, empty.cols) == (3, 0)
    assert [as_table(X) for X in (np.ones((2, 2)), [[1]], {"a": [1]}, None)] == [None] * 4


def test_a_table_shares_a_frames_numbers_and_keeps_them_alive():
    values = np.zeros(3)
    tables = [as_table(pd.Series(values, copy=False)), as_table(pa.array(values))]
    values[1] = 7
    del values
    gc.collect()
    assert [numbers_of(table) for table in tables] == [[[0], [7], [0]]] * 2


def test_pandas_needs_no_pyarrow():
    script = """
import sys
sys.modules["pyarrow"] = None
import pandas, tandem._frames
table = tandem._frames.as_table(pandas.DataFrame({"a": [1, 2], "b": ["x", None], "c": pandas.Categorical(["u", "v"])}))
print(table.types, table.read_columns()[1].texts)
"""
    assert (
        subprocess.check_output([sys.executable, "-c", script], text=True)
        == "['integer', 'text', 'category'] ['x', '']\n"
    )


def test_records_masked_or_not():
    kinds = [("name", "S2"), ("at", [("x", ">f4"), ("y", ">i2", (2,))]), ("month", "M8[M]"), ("step", "m8[15m]")]
    records = np.array([(b"ab", (0.5, (1, 2)), "2024-02", 1), (b"c", (1.5, (3, 4)), "NaT", 4)], kinds)
    expected = {
        "name": ["ab", "c"],
        "at.x": [0.5, 1.5],
        "at.y_0": [1, 3],
        "at.y_1": [2, 4],
        "month": [dt.date(2024, 2, 1), None],
        "step": [dt.timedelta(minutes=15), dt.timedelta(hours=1)],
    }
    assert columns_of(records) == expected
    masked = np.ma.array(
        records[["name", "at"]], mask=[(True, (False, (False, True))), (False, (True, (False, False)))]
    )
    assert columns_of(masked) == {"name": [None, "c"], "at.x": [0.5, None], "at.y_0": [1, 3], "at.y_1": [None, 4]}


@pytest.mark.parametrize("kind", [astropy.table.Table, astropy.table.QTable])
def test_astropys_tables(kind):
    times = Time(["2024-02-29T01:02:40"] * 2, scale="tai")
    times[1] = np.ma.masked
    table = kind(
        {
            "id": astropy.table.MaskedColumn(np.array([2**62 + 1, 0], ">i8"), mask=[False, True]),
            "name": np.array([b"007", b"M 31"]),
            "flux": astropy.table.MaskedColumn([1.5, 2.5], mask=[True, False], unit=u.Jy),
            "when": times,
            "span": TimeDelta([1, 0.5], format="jd"),
            "at": SkyCoord([10, 20], [30, 40], unit="deg"),
        }
    )
    assert columns_of(table) == {
        "id": [2**62 + 1, None],
        "name": ["007", "M 31"],
        "flux": [None, 2.5],
        "when": [UTC, None],
        "span": [dt.timedelta(days=1), dt.timedelta(hours=12)],
        "at.ra": [10, 20],
        "at.dec": [30, 40],
    }


@pytest.mark.parametrize("kind", ["csr_array", "csc_matrix", "coo_array", "lil_matrix", "dok_array"])
def test_sparse_matrices(kind, rng):
    values = rng.integers(1, 9, (50, 7), "i1") * (rng.random((50, 7)) < 0.3)
    table = as_table(getattr(scipy.sparse, kind)(values))
    assert (table.dtype, table.stored_cells, numbers_of(table)) == (
        "float32",
        np.count_nonzero(values),
        values.tolist(),
    )
    assert numbers_of(table.select_columns([5, 1]).select_rows([9, 2])) == values[[9, 2]][:, [5, 1]].tolist()


def test_a_sparse_matrixs_duplicates_are_summed_in_a_copy():
    matrix = scipy.sparse.csr_array(([1.0, 2.0, 4.0], [2, 0, 2], [0, 3, 3]), shape=(2, 3))
    assert (numbers_of(as_table(matrix)), matrix.nnz) == ([[2, 0, 5], [0, 0, 0]], 3)
    matrix.indices[0] = 3
    with pytest.raises(ValueError, match="its indices do not fit"):
        as_table(matrix)


def test_read_table_gives_typed_columns(tmp_path):
    (tmp_path / "a.csv").write_text(
        "id,big,x,ok,day,at,span,zip,x\n"
        f"{2**62 + 1},{2**64 - 1},0.5,True,1969-12-30,2024-02-29T01:02:03Z,1:30:00,007,a\n"
        ",1,,False,,2024-02-29T03:02:03+02:00,0:00:01,012,\n"
    )
    expected = {
        "id": ("i8", [2**62 + 1, None]),
        "big": ("u8", [2**64 - 1, 1]),
        "x": ("f8", [0.5, None]),
        "ok": ("?", [True, False]),
        "day": ("M8[D]", [DAY, None]),
        "at": ("M8[us]", [MOMENT, MOMENT]),
        "span": ("m8[us]", [dt.timedelta(minutes=90), dt.timedelta(seconds=1)]),
        "zip": ("U3", ["007", "012"]),
        "x_": ("U1", ["a", None]),
    }
    table = tandem.read_table(tmp_path / "a.csv")
    assert (len(table), table.names) == (2, list(expected))
    assert table.types == ["integer", "integer", "real", "boolean", "time", "time", "time", "text", "text"]
    assert repr(table).startswith("<tandem.Table of 2 x 9: 'id' integer, 'big' integer, 'x' real")
    table["big"][0] = 0
    assert {name: (table[name].dtype, table[name].tolist()) for name in table.names} == expected
    columns = {name: values for name, (_, values) in expected.items()} | {"at": [UTC, UTC]}
    assert pa.table(table).to_pydict() == pl.DataFrame(table).to_dict(as_series=False) == columns_of(table) == columns
    assert pd.DataFrame.from_arrow(table)["big"].tolist() == columns["big"]
    with pytest.raises(KeyError, match="no column 'y'"):
        table["y"]


def test_made_up_names_are_not_given_to_a_model(tmp_path):
    (tmp_path / "a.csv").write_text("1,2\n3,4\n")
    table = tandem.read_table(tmp_path / "a.csv")
    assert (table.names, as_table(table).names) == (["f0", "f1"], [])
