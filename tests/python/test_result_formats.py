"""Results as other packages read them, and the masks, structs and objects that those packages write."""

import gzip
import struct
import zlib

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
from astropy.io import fits
from astropy.table import MaskedColumn, Table
from command_line import refusal, run

STARS = """id,large,code,flag,seen,x
1237648720693755919,18446744073709551615,007,true,2024-02-29,0
,1,12,false,2024-03-01,1
-5,2,,true,,10
"""


def kept(folder, name, column):
    """A column of a file with a feature `x`, as the command line copies it to CSV."""
    lines = run(folder, f"neighbors {name} -k 1 --columns x --keep {column}").stdout.splitlines()
    return [line.split(",")[4] for line in lines[1:]]


@pytest.mark.filterwarnings("ignore:Column .row_flag. contains NULL")
def test_astropy_reads_a_fits_result_in_its_types(tmp_path):
    (tmp_path / "stars.csv").write_text(STARS)
    for name in ("out.fits", "out.csv"):
        run(tmp_path, f"neighbors stars.csv -k 1 --radius 2 --columns x --keep id,large,code,flag,seen -o {name}")
    with fits.open(tmp_path / "out.fits") as file:
        file.verify("exception")
    table = Table.read(tmp_path / "out.fits", character_as_bytes=False)
    assert table.colnames == list(pd.read_csv(tmp_path / "out.csv").columns)
    assert table["row"].tolist() == [1, 0, -1]
    assert table["distance"].tolist() == [1, 1, None]
    assert table["query_id"].tolist() == [1237648720693755919, None, -5]
    assert table["row_id"].tolist() == [None, 1237648720693755919, None]
    assert table["query_large"].tolist() == [2**64 - 1, 1, 2]
    assert table["query_code"].tolist() == ["007", "12", ""]
    assert table["query_flag"].dtype == bool and table["query_flag"].tolist() == [True, False, True]
    assert table["query_seen"].tolist() == ["2024-02-29", "2024-03-01", ""]


@pytest.mark.parametrize("search", ["-k 3", "--radius 0.05"])
def test_every_table_has_the_lines_of_the_csv(search, tmp_path, rng):
    np.save(tmp_path / "points.npy", rng.random((3000, 3)))
    for name in ("out.csv", "out.csv.gz", "out.fits", "out.ply"):
        run(tmp_path, f"neighbors points.npy {search} -o {name}")
    assert gzip.decompress((tmp_path / "out.csv.gz").read_bytes()) == (tmp_path / "out.csv").read_bytes()
    expected = pd.read_csv(tmp_path / "out.csv", converters={"distance": lambda text: float(text or "nan")})
    header, body = (tmp_path / "out.ply").read_bytes().split(b"end_header\n", 1)
    assert f"element vertex {len(expected)}\n" in header.decode()
    properties = [line.split()[1:] for line in header.decode().splitlines()[3:]]
    vertices = np.frombuffer(body, [(name, {"int": "<i4", "double": "<f8"}[kind]) for kind, name in properties])
    for table in (fits.getdata(tmp_path / "out.fits"), vertices):
        assert table.dtype.names == tuple(expected.columns)
        for name in expected.columns:
            np.testing.assert_array_equal(table[name], expected[name])


@pytest.mark.parametrize("kind", ["u1", "u2", "u4", "u8", "i2", "i8"])
@pytest.mark.parametrize("fill", ["default", "zero", "largest"])
def test_astropys_masked_integers_are_missing(kind, fill, tmp_path):
    largest = np.iinfo(kind).max
    # As stored, the last value equals the TNULL that astropy writes by default.
    last = {"u2": 16959 + 2**15, "u4": 999999 + 2**31, "u8": 999999 + 2**63}.get(kind, 7)
    fill_value = {"default": None, "zero": 0, "largest": largest}[fill]
    column = MaskedColumn(np.array([1, 2, last], kind), mask=[False, True, False], fill_value=fill_value)
    Table({"x": [0.0, 1, 3], "a": column}).write(tmp_path / "masked.fits")
    assert kept(tmp_path, "masked.fits", "a") == ["1", "", str(last)]


@pytest.mark.parametrize("null", [-32768, 5, 32767])
def test_the_standards_null_is_a_stored_value(null, tmp_path):
    values = np.array([1, null + 32768, 32767], "u2")
    columns = [fits.Column("x", "D", array=[0, 1, 3]), fits.Column("a", "I", bzero=32768, null=null, array=values)]
    fits.BinTableHDU.from_columns(columns).writeto(tmp_path / "nulls.fits")
    assert kept(tmp_path, "nulls.fits", "a") == ["1", "", "32767"]


def test_astropys_masked_reals_and_texts_are_missing(tmp_path):
    mask = [False, True, False]
    columns = {"a": MaskedColumn([0.5, 2, 3], mask=mask, dtype="f4"), "b": MaskedColumn(["007", "q", "r"], mask=mask)}
    Table({"x": [0.0, 1, 3], **columns}).write(tmp_path / "masked.fits")
    assert kept(tmp_path, "masked.fits", "a") == ["0.5", "", "3"]
    assert kept(tmp_path, "masked.fits", "b") == ["007", "", "r"]


@pytest.mark.parametrize("rows", [5, 5000])
@pytest.mark.parametrize("packed", [False, True])
def test_a_nested_structs_field_is_an_array(rows, packed, tmp_path, rng):
    points = rng.random((rows, 3))
    content = {"rate": 50.0, "run": {"note": "text", "gain": 2.0, "inner": {"points": points}, "none": []}}
    scipy.io.savemat(tmp_path / "nested.mat", content, do_compression=packed)
    np.save(tmp_path / "points.npy", points)
    expected = run(tmp_path, "neighbors points.npy -k 1").stdout
    for name in ("nested.mat", "nested.mat:run.inner.points"):
        assert run(tmp_path, f"neighbors {name} -k 1").stdout == expected


@pytest.mark.parametrize("packed", [False, True])
def test_a_matlab_table_is_refused_by_name(packed, tmp_path):
    def element(kind, data):
        return struct.pack("<II", kind, len(data)) + data + bytes(-len(data) % 8)

    def flags(kind):
        return element(6, struct.pack("<II", kind, 0))

    def unnamed(kind, shape, values):
        return element(14, flags(kind) + element(5, struct.pack("<ii", *shape)) + element(1, b"") + values)

    def stored(variable):
        data = zlib.compress(variable)
        return struct.pack("<II", 15, len(data)) + data if packed else variable

    names = b"".join(element(1, name) for name in (b"stars", b"MCOS", b"table"))
    table = element(14, flags(17) + names + unnamed(13, (6, 1), element(6, bytes(24))))
    subsystem = unnamed(9, (1, 64), element(2, bytes(range(64))))
    scipy.io.savemat(tmp_path / "table.mat", {"gain": np.eye(3)})
    with open(tmp_path / "table.mat", "ab") as file:
        file.write(stored(table) + stored(subsystem))
    for name in ("table.mat", "table.mat:stars"):
        message = refusal(tmp_path, f"neighbors {name} -k 1", 1)
        assert "'stars', a MATLAB object of the class 'table'" in message and "among 'gain', as" in message
    assert len(run(tmp_path, "neighbors table.mat:gain -k 1").stdout.splitlines()) == 4


def test_version_7_3_has_structs_and_objects_too(tmp_path):
    def set_class(item, name):
        text = h5py.h5t.C_S1.copy()  # MATLAB's own type of string, which h5py does not choose by itself.
        text.set_size(len(name))
        h5py.h5a.create(item.id, b"MATLAB_class", text, h5py.h5s.create(h5py.h5s.SCALAR)).write(np.array(name), text)

    with h5py.File(tmp_path / "new.mat", "w", userblock_size=512) as file:
        set_class(file.create_dataset("stars", data=np.ones((1, 6), "u4")), b"table")
        set_class(file.create_dataset("#subsystem#/MCOS", data=np.ones((1, 64), "u1")), b"uint8")
        set_class(file.create_group("run"), b"struct")
        set_class(file.create_dataset("run/points", data=[[0.0, 1, 3]]), b"double")
    with open(tmp_path / "new.mat", "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    message = refusal(tmp_path, "neighbors new.mat -k 1", 1)
    assert "'stars', a MATLAB object" in message and "among 'run.points', as" in message
    assert run(tmp_path, "neighbors new.mat:run.points -k 1").stdout.splitlines()[3] == "2,0,1,2"
