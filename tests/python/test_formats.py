"""Files that other packages write."""

import gzip
import json
import os
import subprocess
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from astropy.io import fits
from sklearn.datasets import dump_svmlight_file

import tandem

PUBLIC = Path(os.environ.get("TANDEM_TEST_DATA", "absent"))
needs_public_data = pytest.mark.skipif(not PUBLIC.exists(), reason="TANDEM_TEST_DATA is not set")


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(command, status=0):
    done = subprocess.run(f"tandem {command}", shell=True, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr * (status != 0)


def column(text):
    return np.loadtxt(text.splitlines(), delimiter=",", skiprows=1, usecols=-1)


@pytest.mark.parametrize("kind", "?bBhHiIqQefdg")
def test_numpys_arrays_are_read_in_every_type_and_order(kind, rng):
    values = rng.integers(0, 100, (3, 2, 4)).astype(kind)
    for array in (values, np.asfortranarray(values), values.astype(values.dtype.newbyteorder())):
        np.save("a.npy", array)
        np.savez("a.npz", first=array[0], second=array)
        np.savez_compressed("b.npz", array)
        for name in ("a.npy", "a.npz:second", "b.npz"):
            np.testing.assert_array_equal(tandem.read_array(name), values.reshape(3, 8))


def test_records_are_tables():
    kinds = [("name", "U3"), ("at", [("x", ">f4"), ("y", "i2", (2,))]), ("day", "M8[D]")]
    np.save(
        "a.npy",
        np.array([("é", (0.5, (1, 2)), "1970-01-11"), ("b", (np.nan, (3, 4)), "NaT")], np.dtype(kinds, align=True)),
    )
    read = tandem.read_array("a.npy")
    assert read.dtype.names == ("name", "at.x", "at.y_0", "at.y_1", "day")
    assert str(read.tolist()) == str([("é", 0.5, 1.0, 2.0, 864000.0), ("b", np.nan, 3.0, 4.0, np.nan)])


def test_text_among_numbers_is_named():
    Path("a.csv").write_text("a;b\n1,5;\n2;3\nmany;4\n")
    with pytest.raises(ValueError, match=r"line 4, column 0 \('a'\): 'many' is not a number"):
        tandem.read_array("a.csv")
    Path("a.csv").write_text("é\tb\n1,500\t\n", "utf-16")
    np.testing.assert_array_equal(tandem.read_array("a.csv", encoding="utf-16", decimal=","), [[1.5, np.nan]])


def test_whole_numbers_that_a_double_cannot_hold_stay_exact():
    ids = [4658615927801509761, 4658615927801509762]
    Path("a.csv").write_text(f"id,big,power,real\n{ids[0]},{2**64 - 1},{2**60},1e30\n{ids[1]},1,2,2e30\n")
    read = tandem.read_array("a.csv")
    assert read.dtype == np.dtype([("id", "i8"), ("big", "u8"), ("power", "f8"), ("real", "f8")])
    assert read.tolist() == [(ids[0], 2**64 - 1, 2.0**60, 1e30), (ids[1], 1, 2.0, 2e30)]
    np.save("a.npy", np.array([[ids[0], 1]]))
    assert tandem.read_array("a.npy").tolist() == [(ids[0], 1.0)]
    Path("a.csv").write_text(f"id,x\n{ids[0]},1\n,2\n")
    assert tandem.read_array("a.csv").tolist() == [(ids[0], 1.0), (None, 2.0)]
    Path("a.csv").write_text(f"id,x\n{'1' * 25},1\n7,2\n")
    assert tandem.read_array("a.csv").tolist() == [("1" * 25, 1.0), ("7", 2.0)]


def test_a_declared_text_stays_text_in_an_array():
    columns = [fits.Column("id", "3A", array=["007", "012"]), fits.Column("flag", "1A", array=["1", "A"])]
    fits.BinTableHDU.from_columns([*columns, fits.Column("x", "D", array=[1, 2])]).writeto("a.fits")
    assert tandem.read_array("a.fits").tolist() == [("007", "1", 1.0), ("012", "A", 2.0)]


def test_an_array_has_a_number_for_each_spelling_of_one():
    Path("a.csv").write_text('ok,day,price,zip\nTrue,1970-01-02,"1,200.50",007\nFalse,1970-01-03,3.5,012\n')
    assert tandem.read_array("a.csv").tolist() == [[1, 86400, 1200.5, 7], [0, 172800, 3.5, 12]]
    Path("a.csv").write_text("place,x\nUSA,1\nNA,-99\n")
    read = tandem.read_array("a.csv", missing_values=-99, names=["p", "q"])
    assert (read.dtype.names, str(read.tolist())) == (("p", "q"), "[('USA', 1.0), ('NA', nan)]")


def test_a_value_with_two_readings_names_its_option():
    Path("a.csv").write_text("day,x\n01/02/1970,1\n02/03/1970,2\n")
    with pytest.raises(ValueError, match="with date_order='dmy'"):
        tandem.read_array("a.csv")
    assert tandem.read_array("a.csv", date_order="mdy")[:, 0].tolist() == [86400, 33 * 86400]
    Path("a.csv").write_text('count,x\n"1,200",1\n"2,500",2\n')
    with pytest.raises(ValueError, match="decimal=','"):
        tandem.read_array("a.csv")


@pytest.mark.parametrize("read", [tandem.read_array, tandem.read_table])
def test_a_readers_notes_are_warnings(read):
    Path("a.csv").write_text("Survey\nx,y\n1,2\n3,4\n")
    with pytest.warns(tandem.DataWarning, match=r"a\.csv: skipped 1 line") as caught:
        assert len(read("a.csv")) == 2
    assert caught[0].filename == __file__


def mark_as_double(item):
    """With MATLAB's type of string. Debian 12's matio drops the last letter of h5py's usual one."""
    text = h5py.h5t.C_S1.copy()
    text.set_size(len("double"))
    h5py.h5a.create(item.id, b"MATLAB_class", text, h5py.h5s.create(h5py.h5s.SCALAR)).write(np.array(b"double"), text)


def test_matlabs_files_are_read_dense_and_sparse(rng):
    values = rng.normal(size=(5, 3)) * (rng.random((5, 3)) < 0.5)
    sparse = scipy.sparse.csc_matrix(values)
    scipy.io.savemat("5.mat", {"dense": values, "sparse": sparse, "note": "text"}, do_compression=True)
    with h5py.File("7.mat", "w", userblock_size=512) as file:
        mark_as_double(file.create_dataset("dense", data=values.T, compression="gzip"))
        group = file.create_group("sparse")
        mark_as_double(group)
        group.attrs["MATLAB_sparse"] = np.uint64(5)
        group.update(data=sparse.data, ir=sparse.indices.astype("u8"), jc=sparse.indptr.astype("u8"))
    with open("7.mat", "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    for name in ("5.mat", "7.mat"):
        for variable in ("dense", "sparse"):
            np.testing.assert_array_equal(tandem.read_array(name, variable), values)
    assert "holds 'dense', 'sparse'; choose one" in run("inspect 5.mat", 1)


def test_damage_to_a_compressed_mat_file_is_never_taken_for_data(rng):
    scipy.io.savemat("a.mat", {"Z": rng.normal(size=(60, 3))}, do_compression=True)
    whole = Path("a.mat").read_bytes()
    for at in range(140, len(whole), 23):
        Path("b.mat").write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        with pytest.raises(ValueError, match=r"damaged|cut short"):
            tandem.read_array("b.mat")


def test_the_column_that_splits_a_table_is_no_feature():
    Path("a.csv").write_text("x,split,y\n1,train,2\n2,train,4\n3,test,6\n")
    run("train a.csv --target y --where split=train --net 'dense(1)' -o m")
    assert json.loads(run("evaluate m a.csv --where split=test --json"))["rmse"] < 1e-3
    assert "need different names" in run("neighbors a.csv --columns x -k 1 -o r --save-index ./r", 2)


def test_fits_tables_keep_their_scaling_nulls_and_identifiers():
    columns = [
        fits.Column("id", "K", bzero=2**63, array=np.array([2**64 - 1, 2**53 + 1], "u8")),
        fits.Column("flags", "11X", array=np.ones((2, 11), bool)),
        fits.Column("mag", "2E", array=[[1.5, 2], [3, 4]]),
        fits.Column("spectrum", "PJ()", array=np.array([[1], [2, 3]], object)),
        fits.Column("count", "I", null=-99, array=[-99, 7]),
        fits.Column("good", "L", array=[True, False]),
        fits.Column("kind", "6A", array=["QSO", "GALAXY"]),
        fits.Column("flux", "J", array=[4, 6]),
    ]
    sky = fits.BinTableHDU.from_columns(columns, name="SKY")
    other = fits.BinTableHDU(np.array([(8.0,)], [("z", "f8")]), name="OTHER")
    fits.HDUList([fits.PrimaryHDU(np.zeros((3, 3))), sky, other]).writeto("sky.fits")
    with fits.open("sky.fits", "update") as file:
        file[1].header.update(TSCAL8=0.5, TZERO8=10)
    content = Path("sky.fits").read_bytes()
    Path("sky[1].fits.gz").write_bytes(gzip.compress(content))

    read = tandem.read_array("sky[1].fits.gz")
    assert read.dtype.names == ("id", "mag_0", "mag_1", "count", "good", "kind", "flux")
    assert str(read.tolist()[0]) == str((2**64 - 1, 1.5, 2.0, np.nan, 1.0, "QSO", 12.0))
    assert tandem.read_array("sky.fits", "other") == tandem.read_array("sky.fits:2") == 8
    assert f"{2**64 - 1},{2**53 + 1}" in run("neighbors - -k 1 --columns mag_0 --keep id < sky.fits")
    Path("cut.fits").write_bytes(content.replace(b"NAXIS2  =                    2", b"NAXIS2  =        2000000000000"))
    assert "is cut short" in run("inspect cut.fits", 1)


@pytest.mark.parametrize("zero_based", [False, True])
def test_a_model_remembers_libsvms_base_and_width(zero_based, rng):
    x = rng.random((40, 4))
    dump_svmlight_file(x, x @ [1, 2, 3, 4], "train", zero_based=zero_based)
    assert json.loads(run("train train --net 'dense(1)' --solver lm -o m --json"))["task"] == "regress"
    for row, expected in (([0, 1, 0, 0], 2), ([0, 0, 1, 0, 0, 9], 3)):
        dump_svmlight_file([row], [0], "new", zero_based=zero_based)
        np.testing.assert_allclose(column(run("predict m new")), expected, atol=1e-9)
    nearest = np.linalg.norm(np.pad(x, ((0, 0), (0, 2))) - row, axis=1).min()
    np.testing.assert_allclose(column(run("neighbors train new -k 1")), nearest)


def test_other_archives_are_named_with_the_way_round():
    for entry, message in (("xl/workbook.xml", "an Excel workbook"), ("a.csv", "unzip it first")):
        with zipfile.ZipFile("a", "w") as archive:
            archive.writestr(entry, "1")
        assert message in run("inspect a", 1)


def test_files_past_a_limit_are_refused():
    Path("bomb.gz").write_bytes(gzip.compress(bytes(1 << 24)) * 70)
    assert "unpacks to more than its limit of 1.0 GiB" in run("inspect bomb.gz", 1)
    Path("line.gz").write_bytes(gzip.compress(b"1" * (1 << 24)) * 9)
    assert "line 1: the line is longer than the limit" in run("inspect line.gz", 1)
    scipy.io.savemat("a.mat", {"Z": np.ones((3, 5))})
    sizes = (np.array(shape, "i4").tobytes() for shape in ((3, 5), (30_000, 5000)))
    Path("a.mat").write_bytes(Path("a.mat").read_bytes().replace(*sizes))
    assert "is damaged" in run("inspect a.mat", 1)


def test_a_failed_write_leaves_the_old_file_and_no_input_is_overwritten(rng):
    np.savetxt("a.csv", rng.random((2000, 2)))
    assert "is also an input" in run("neighbors - -o a.csv < a.csv", 2)
    Path("out.csv").write_text("old")
    done = subprocess.run("ulimit -f 8; tandem neighbors a.csv -o out.csv", shell=True, capture_output=True, text=True)
    assert (done.returncode, "cannot write out.csv" in done.stderr) == (1, True)
    assert (Path("out.csv").read_text(), sorted(os.listdir())) == ("old", ["a.csv", "out.csv"])


def test_choosing_data_works_in_every_command():
    Path("a.csv").write_text("id,x,size,y\n" + "".join(f"p{i},{i},{('S', 7, 'L')[i % 3]},{i % 3}\n" for i in range(30)))
    options = "--keep id --categorical size --ignore y --rows 1: --shape 1,2 --pixel-order hwc"
    assert json.loads(run(f"inspect a.csv --json {options}"))["columns"][1]["type"] == "category"
    assert "1,0,2,1.7320508075688772,p1,p2" in run(f"neighbors a.csv -k 1 --save-index i {options}")
    assert "0,0,1,1.7320508075688772" in run("neighbors i a.csv -k 1")
    assert run(f"outliers a.csv -k 2 {options}").count(",p") == 29
    run(f"train a.csv --target y --method knn -k 1 -o m {options}")
    assert column(run(f"predict m a.csv {options}")).tolist() == [i % 3 for i in range(1, 30)]
    assert json.loads(run(f"evaluate m a.csv --json {options}"))["r2"] == 1
    assert "has 2 features, but an image of 3 x 3 x 1 has 9" in run("predict m a.csv --shape 3,3", 1)


def test_nervs_files_lose_no_digit(rng):
    values = rng.normal(size=(3, 2)) * 1e-9
    tandem.write_nerv("matrix", values)
    tandem.write_nerv("chunks", {"w": values, "b": [[1, 2]]})
    for name in ("matrix", "chunks:w"):
        np.testing.assert_array_equal(tandem.read_array(name), values)


@needs_public_data
def test_encogs_files_give_encogs_answers():
    for sample in (PUBLIC / "reference/encog-files").glob("*.json"):
        expected = json.loads(sample.read_text())
        path = sample.with_name(expected["file"])
        if path.suffix == ".egb":
            for name in ("inputs", "targets", "significance"):
                np.testing.assert_array_equal(tandem.read_array(path, name).squeeze(), expected[name])
            assert json.loads(run(f"train {path} -o m --json"))["task"] == "regress"
            continue
        Path("windows.eg").write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
        for model in map(tandem.load, (path, "windows.eg")):
            found = getattr(model, "predict_proba", model.predict)(expected["inputs"])
            np.testing.assert_allclose(found.reshape(len(found), -1), expected["outputs"], rtol=1e-12, atol=1e-12)


@needs_public_data
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("bunny/bun000.ply", {"skiprows": 24, "max_rows": 40256}),
        ("casp/CASP.csv", {"delimiter": ","}),
        ("letter/letter-recognition.data", {"delimiter": ",", "dtype": "U1" + ",f8" * 16}),
        ("magic/magic04.data", {"delimiter": ",", "dtype": "f8," * 10 + "U1"}),
        ("sdss-mgs/SDSS_MGS.train", {}),
        ("sdss-mgs/SDSS_MGS.test", {}),
        ("wine-quality/winequality-red.csv", {"delimiter": ";", "skiprows": 1}),
        ("wine-quality/winequality-white.csv", {"delimiter": ";", "skiprows": 1}),
    ],
)
def test_public_text_is_read_as_numpy_reads_it(name, options):
    assert tandem.read_array(PUBLIC / "data" / name).tolist() == np.loadtxt(PUBLIC / "data" / name, **options).tolist()


@needs_public_data
def test_public_arrays_are_read_as_numpy_and_scipy_read_them():
    path = PUBLIC / "data/sdss-redshift/sdss_galaxy_colors.npy"
    read, expected = tandem.read_array(path), np.load(path)
    for name in expected.dtype.names:
        np.testing.assert_array_equal(read[name].astype(expected[name].dtype), expected[name])
    for path in (PUBLIC / "data/mnist-demo").glob("*.mat"):
        for name in "Zy":
            np.testing.assert_array_equal(
                tandem.read_array(path, name), scipy.sparse.csr_array(scipy.io.loadmat(path)[name]).toarray()
            )
