"""The formats that the package reads and writes through their own libraries."""

import datetime as dt
import gzip
import subprocess
import sys
from pathlib import Path

import astropy.table
import h5py
import laspy
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
import xlwt

import tandem

COMMAND = f"{sys.executable} -m tandem"
# The wheel's own command comes first on the PATH.
NATIVE = str(Path(__file__).resolve().parents[2] / "build/tandem")
INSTALL = "pip install 'tandem-ml[files]'"
STARS = {"name": ["M 31", "M 33", "007"], "x": [0.5, 1.5, 4.5], "count": [3, 4, 5]}


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(arguments, status=0, command=COMMAND):
    done = subprocess.run(f"{command} {arguments}", shell=True, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


def columns_of(*arguments, **options):
    return pa.table(tandem.read_table(*arguments, **options)).to_pydict()


def write_arrow_stream(path):
    with pa.ipc.new_stream(path, pa.table(STARS).schema) as writer:
        writer.write_table(pa.table(STARS), max_chunksize=2)


def write_xls(path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("stars")
    for col, (name, values) in enumerate(STARS.items()):
        for row, value in enumerate([name, *values]):
            sheet.write(row, col, value)
    book.save(path)


def write_hdf5(path):
    with h5py.File(path, "w", track_order=True, userblock_size=1024) as file:
        file.update(STARS)


def write_by_pandas(engine):
    def write(path):
        with open(path, "wb") as file:
            pd.DataFrame(STARS).to_excel(file, engine=engine, index=False)

    return write


WRITERS = {
    "a Parquet file": lambda path: pq.write_table(pa.table(STARS), path, row_group_size=2),
    "an Arrow file": lambda path: pyarrow.feather.write_feather(pa.table(STARS), path, "uncompressed"),
    "an Arrow stream": write_arrow_stream,
    "an Excel workbook": write_by_pandas("openpyxl"),
    "an Excel workbook (.xls)": write_xls,
    "an OpenDocument spreadsheet": write_by_pandas("odf"),
    "an HDF5 file": write_hdf5,
    "a VOTable": lambda path: astropy.table.Table(STARS).write(path, format="votable"),
    "an IPAC table": lambda path: astropy.table.Table(STARS).write(path, format="ascii.ipac"),
    "an ECSV table": lambda path: astropy.table.Table(STARS).write(path, format="ascii.ecsv"),
}


@pytest.mark.parametrize("format", WRITERS)
def test_each_format_is_known_by_its_content(format):
    WRITERS[format]("data")
    Path("packed").write_bytes(gzip.compress(Path("data").read_bytes()))
    assert columns_of("data") == columns_of("packed") == STARS
    assert tandem.read_table("data").types == ["text", "real", "integer"]
    assert "2,0,1,3,007,M 33" in run("neighbors - -k 1 --columns x --keep name", command=f"cat data | {COMMAND}")
    message = run("inspect data", 1, command=NATIVE)
    assert f"data is {format.removesuffix(' (.xls)')}" in message
    assert INSTALL in message


@pytest.mark.parametrize("format", WRITERS)
def test_a_damaged_file_is_named(format):
    WRITERS[format]("data")
    whole = Path("data").read_bytes()
    if whole.startswith(b"PK"):
        Path("data").write_bytes(whole[:60] + bytes(len(whole) // 2) + whole[60 + len(whole) // 2 :])
    else:
        Path("data").write_bytes(whole.replace(b"1.5", b"one") if "table" in format else whole[: len(whole) // 2])
    with pytest.raises(ValueError, match=r"^cannot read data as an? [^\n]+$"):
        tandem.read_table("data")


def test_libraries_are_imported_only_when_a_file_needs_them():
    Path("a.csv").write_text("x\n1\n2\n")
    WRITERS["a Parquet file"]("a.parquet")
    script = """
import sys, tandem
tandem._core.run_command_line(["inspect", "a.csv"])
assert not {"numpy", "pyarrow"} & set(sys.modules)
sys.modules["pyarrow"] = None
tandem._core.run_command_line(["neighbors", "a.csv", "-o", "b.parquet"])
tandem.read_array("a.parquet")
"""
    errors = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert "cannot write b.parquet" in errors
    assert f"a.parquet is a Parquet file, and reading it needs a library that is not installed: {INSTALL}" in errors


def test_text_that_resembles_a_signature_is_still_text():
    for text in ("PAR1,b\n1,2\n", "LASF,b\n1,2\n", "ARROW1,b\n1,2\n", "<VOTABLES>,b\n1,2\n", "|a|b|\n|1|2|\n"):
        Path("a").write_text(text)
        assert columns_of("a")["b"] == [2]


@pytest.mark.parametrize("write", [pd.DataFrame.to_parquet, pd.DataFrame.to_feather])
def test_a_stored_index_is_no_feature(write):
    write(pd.DataFrame({"x": [0.0, 1.0, 3.0]}, pd.Index([90, 5, 70], name="id")), "a")
    assert "0,0,1,1\n" in run("neighbors a -k 1")
    assert "0,0,1,1,90,5\n" in run("neighbors a -k 1 --keep id")


def test_a_sheet_keeps_its_meaning():
    book = openpyxl.Workbook()
    day, moment, span = dt.date(2024, 2, 1), dt.datetime(2024, 2, 1, 12, 30), dt.timedelta(hours=26)
    rows = [
        ["Survey, 2024"],
        [],
        ["name", "x", "ok", "day", "at", "span"],
        ['#1 "a"', 1234.567, True, day, moment, span],
        [],
        ["b,\nc", "#DIV/0!", False, day, moment, span],
        ["d", 1e-9, False, day, moment, span],
    ]
    for row in [[], *rows]:
        book.active.append([None, *row])
    book.create_sheet("empty")
    book.save("a.xlsx")
    for options in ({}, {"decimal": ","}):
        with pytest.warns(tandem.DataWarning, match="skipped 1 line"):
            columns = columns_of("a.xlsx", **options)
        assert columns == {
            "name": ['#1 "a"', "b,\nc", "d"],
            "x": [1234.567, None, 1e-9],
            "ok": [True, False, False],
            "day": [day] * 3,
            "at": [moment] * 3,
            "span": [span] * 3,
        }

    sums = book.create_sheet("sums")
    for row in (["item", "cost"], ["a", 1], ["b", 2], ["Total", 3]):
        sums.append(row)
    book.save("a.xlsx")
    with pytest.raises(ValueError, match="the sheets 'Sheet', 'sums'; choose one"):
        tandem.read_table("a.xlsx")
    with pytest.raises(ValueError, match="no sheet called 'other'"):
        tandem.read_table("a.xlsx", "other")
    with pytest.warns(tandem.DataWarning, match=r"a\.xlsx:sums: .*Total"):
        assert columns_of("a.xlsx", "sums")["cost"][:2] == [1, 2]


def test_hdf5s_arrays_follow_the_rules_of_npz(rng):
    X = rng.random((30, 2))
    with h5py.File("a.h5", "w") as file:
        file.update({"X": X.astype(">f8"), "y": X @ [1, 2], "seed": 3, "images": np.ones((2, 3, 4), "u1")})
        file.update({"g/id": [2**62 + 1, 1], "g/ok": [True, False], "records": np.array([(b"a", 1.5)], "S1,f4")})
        file.create_dataset("packed", data=np.int16([[2, -99]])).attrs.update(
            _FillValue=-99, scale_factor=0.5, add_offset=9
        )
    np.testing.assert_array_equal(tandem.read_array("a.h5"), X)
    assert tandem.read_array("a.h5", "images").shape == (2, 12)
    assert columns_of("a.h5:/g") == {"id": [2**62 + 1, 1], "ok": [True, False]}
    assert columns_of("a.h5:records") == {"f0": ["a"], "f1": [1.5]}
    np.testing.assert_array_equal(tandem.read_array("a.h5:packed"), [[10, np.nan]])
    run("train a.h5 --net 'dense(1)' --solver lm -o m")
    np.testing.assert_allclose(tandem.load("m").predict(X), X @ [1, 2], atol=1e-6)
    with h5py.File("b.h5", "w") as file:
        file.update(x=X[:, 0], y=X[:, 1])
    np.testing.assert_array_equal(tandem.read_array("b.h5"), X)
    assert "--target" in run("train b.h5 -o m", 2)


def test_nothing_outside_the_file_is_read():
    np.arange(2.0).tofile("other.bin")
    with h5py.File("other.h5", "w") as file:
        file["secret"] = [1.0, 2.0]
    with h5py.File("a.h5", "w") as file:
        file["link"] = h5py.ExternalLink("other.h5", "secret")
        file.create_dataset("raw", (2, 1), "f8", external=[("other.bin", 0, 16)])
        layout = h5py.VirtualLayout((2,), "f8")
        layout[:] = h5py.VirtualSource("other.h5", "secret", (2,))
        file.create_virtual_dataset("virtual", layout)
    for name, message in (
        ("link", "no array of numbers called"),
        ("raw", "in other files"),
        ("virtual", "in other files"),
    ):
        with pytest.raises(ValueError, match=message):
            tandem.read_array("a.h5", name)
    Path("a.vot").write_text(
        '<VOTABLE><RESOURCE><TABLE><FIELD name="x" datatype="double"/><DATA><BINARY>'
        f'<STREAM href="{Path("other.bin").resolve().as_uri()}"/></BINARY></DATA></TABLE></RESOURCE></VOTABLE>'
    )
    with pytest.raises(ValueError, match="its data lie in another file or on a server"):
        tandem.read_array("a.vot")


def test_a_votable_has_nulls_and_may_have_several_tables():
    def table(name, cell):
        rows = f"<TR><TD>{2**62 + 1}</TD></TR><TR><TD>{cell}</TD></TR>"
        return (
            f'<TABLE name="{name}"><FIELD name="id" datatype="long"/><DATA><TABLEDATA>{rows}</TABLEDATA></DATA></TABLE>'
        )

    Path("a").write_text(f'<VOTABLE version="1.3"><RESOURCE>{table("one", 1)}{table("two", "")}</RESOURCE></VOTABLE>')
    assert columns_of("a:two") == {"id": [2**62 + 1, None]}
    with pytest.raises(ValueError, match="the tables 'one', 'two'; choose one"):
        tandem.read_table("a")


@pytest.mark.parametrize("name", ["a.las", "a.laz"])
def test_a_point_cloud_is_searched_by_its_scaled_positions(name):
    cloud = laspy.create(point_format=3)
    cloud.header.scales, cloud.header.offsets = [0.25] * 3, [1000, 0, 0]
    cloud.x, cloud.y, cloud.z = np.array([[1000, 1003, 1020], [0, 4, 0], [0.25, 0.25, 0.25]])
    cloud.intensity, cloud.classification = [9, 900, 9], [2, 5, 2]
    cloud.write(name)
    columns = columns_of(name)
    assert (columns["x"], columns["classification"]) == ([1000, 1003, 1020], [2, 5, 2])
    assert "0,0,1,5\n" in run(f"neighbors {name} -k 1")
    Path(name).write_bytes(Path(name).read_bytes()[:-34])
    assert f"cannot read {name} as a LAS file" in run(f"inspect {name}", 1)


def test_a_result_in_parquet_keeps_its_types():
    kept = {
        "id": [2**62 + 1, None, 3],
        "name": ["007", "", None],
        "ok": [True, None, False],
        "day": [dt.date(2024, 2, 1), None, dt.date(1969, 1, 1)],
    }
    pq.write_table(pa.table({"x": [0.0, 1.0, 9.0], **kept}), "a.parquet")
    search = "neighbors a.parquet -k 1 --radius 2 --keep id,name,ok,day"
    run(f"{search} -o out.parquet")
    result = pq.read_table("out.parquet").to_pydict()
    assert list(result) == run(search).splitlines()[0].split(",")
    assert (result["row"], result["distance"]) == ([1, 0, -1], [1, 1, None])
    for name, values in kept.items():
        assert (result[f"query_{name}"], result[f"row_{name}"]) == (values, [values[1], values[0], None])


def test_a_result_in_parquet_is_written_whole_or_not_at_all(rng):
    np.save("a.npy", rng.random((3000, 2)))
    Path("out.parquet").write_text("old")
    assert "cannot write out.parquet" in run("neighbors a.npy -o out.parquet", 1, f"ulimit -f 8; {COMMAND}")
    assert INSTALL in run("neighbors absent.npy -o out.parquet", 1, command=NATIVE)
    assert sorted(path.name for path in Path().iterdir()) == ["a.npy", "out.parquet"]
    assert Path("out.parquet").read_text() == "old"
    run("neighbors a.npy -k 100 -o out.parquet")
    run("neighbors a.npy -k 100 -o out.npz")
    np.testing.assert_array_equal(pq.read_table("out.parquet")["distance"], np.load("out.npz")["distances"].ravel())


def test_lists_of_one_length_are_columns_and_other_nested_ones_are_skipped(tmp_path):
    import pyarrow.parquet

    columns = {"tags": [["a"], ["b"]], "vector": [[1.0, 2.0], [3.0, 4.0]], "path": [[1], [1, 2]], "n": [5, 6]}
    pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "t.parquet")
    with pytest.warns(tandem.DataWarning, match="lists or structs: 'tags', 'path'"):
        assert tandem.read_array(tmp_path / "t.parquet").tolist() == [[1, 2, 5], [3, 4, 6]]
