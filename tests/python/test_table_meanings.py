"""A table means the same in a file and in a frame, and what it cannot mean is said at once."""

import io
import json
import resource
import shutil
import subprocess
import sys
import unicodedata
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from astropy.table import Table
from command_line import run

import tandem

FAULTS = Path(__file__).resolve().parents[1] / "data" / "faults"
QUICK = "--hidden 4 --iterations 30 --solver lbfgs -o m.tandem"
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(FAULTS, tmp_path, dirs_exist_ok=True)
    return tmp_path


def summary(folder, command):
    return json.loads(run(folder, f"{command} --json").stdout)


def result(folder, command, **options):
    return pd.read_csv(io.StringIO(run(folder, f"{command} --quiet").stdout), **options)


def error(folder, command, status=1):
    return run(folder, f"{command} --quiet", status).stderr


def small(kind=tandem.MLPRegressor, **options):
    return kind(4, solver="lbfgs", max_iter=30, **options)


def test_64_bit_ids_stay_apart_as_categories_and_labels(folder):
    ids = pd.read_csv(folder / "g.csv")["source_id"]
    rows = pd.DataFrame({"star": ids.repeat(4), "x": 0.0})
    y = np.repeat([0.0, 1.0, 2.0], 4)
    assert small(categorical_features=["star"]).fit(rows, y).predict(rows) == pytest.approx(y, abs=0.01)
    for classifier in small(tandem.MLPClassifier), tandem.KNeighborsClassifier(1):
        classifier.fit(y[:, None], rows["star"]).save(folder / "m.tandem")
        assert tandem.load(folder / "m.tandem").predict(y[::4, None]).tolist() == ids.tolist()


@pytest.mark.parametrize("missing", ["refuse", "fill"])
def test_booleans_are_one_and_zero_in_a_frame_and_in_its_csv(folder, rng, missing):
    frame = pd.DataFrame({"x": rng.normal(size=60), "flag": rng.random(60) < 0.5})
    frame["y"] = frame["x"] + 5 * frame["flag"]
    frame.to_csv(folder / "t.csv", index=False)
    X = frame[["x", "flag"]]
    model = small(missing=missing).fit(X, frame["y"])
    model.save(folder / "python.tandem")
    assert result(folder, "predict python.tandem t.csv")["prediction"].to_numpy() == pytest.approx(model.predict(X))
    assert "categorical" not in summary(folder, f"train t.csv --target y --missing {missing} {QUICK}")
    assert tandem.load(folder / "m.tandem").score(X, frame["y"]) > 0.99
    assert tandem.load(folder / "m.tandem").score(X.astype(float), frame["y"]) > 0.99


def test_boolean_labels_match_in_any_spelling(folder):
    assert summary(folder, f"train r.csv --target ok {QUICK}")["labels"] == ["FALSE", "TRUE"]
    assert tandem.load(folder / "m.tandem").predict(pd.DataFrame({"a": [1.5, 2.5]})).tolist() == [True, False]
    (folder / "other.csv").write_text("a,ok\n1.5,1\n2.5,false\n0.0001,True\n")
    assert summary(folder, "evaluate m.tandem other.csv")["accuracy"] == 1


@pytest.mark.parametrize(
    ("cells", "options", "labels"),
    [
        ("NA EU AS", "", ["AS", "EU", "NA"]),
        ("NA EU AS", "--missing-values NA", ["AS", "EU"]),
        ("NA Europe Asia", "", ["Asia", "Europe"]),
        ('"NA" Europe Asia', "", ["Asia", "Europe", "NA"]),
        ("NA Europe Asia unknown", "--missing-values unknown", ["Asia", "Europe", "NA"]),
        ("NA Europe Asia", "--missing-values -9999", ["Asia", "Europe"]),
        ("NA 1 2", "--task classify", ["1", "2"]),
    ],
)
def test_na_in_a_file(folder, cells, options, labels):
    (folder / "t.csv").write_text("x,c\n" + "".join(f"{i},{cell}\n" for i, cell in enumerate(cells.split() * 2)))
    assert summary(folder, f"train t.csv --target c --missing drop {options} {QUICK}")["labels"] == labels


def test_only_real_nulls_are_missing_in_a_frame(folder):
    frame = pd.DataFrame({"c": ["None", "NA", "nan", "null", "?"] * 3})
    y = np.tile(np.arange(5.0), 3)
    model = small().fit(frame, y)
    assert model.predict(frame) == pytest.approx(y, abs=0.05)
    assert model.predict(frame[1:2]) == pytest.approx(1, abs=0.05)
    model.save(folder / "m.tandem")
    frame.to_csv(folder / "t.csv", index=False)
    assert result(folder, "predict m.tandem t.csv")["prediction"].to_numpy() == pytest.approx(y, abs=0.05)
    with pytest.raises(ValueError, match=r"row 1, column 0 \('c'\): the value is missing"):
        model.predict(pd.DataFrame({"c": ["NA", None]}))


def test_a_null_label_is_dropped_on_request():
    X, y = np.arange(6.0)[:, None], pd.Series(["a", "a", None, "b", "b", "b"], dtype=object)
    with pytest.raises(ValueError, match="label is missing"):
        small(tandem.MLPClassifier).fit(X, y)
    model = small(tandem.MLPClassifier, missing="drop").fit(X, y)
    assert (model.classes_.tolist(), model.dropped_rows_) == (["a", "b"], 1)


DAYS = pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-05"])


@pytest.mark.parametrize(
    "column",
    [
        DAYS,
        DAYS.tz_localize("Asia/Tokyo"),
        DAYS.date,
        DAYS - DAYS[0],
        DAYS.strftime("%Y-%m-%d"),
        DAYS.strftime("%d %b %Y"),
    ],
    ids=["instant", "zoned", "date", "duration", "iso", "named"],
)
def test_times_are_seconds(folder, column):
    frame = pd.DataFrame({"when": column})
    frame.to_csv(folder / "t.csv", index=False)
    expected = [86400, 86400, 3 * 86400]
    assert result(folder, "neighbors t.csv -k 1")["distance"].tolist() == expected
    for rows in frame, pl.from_pandas(frame), pa.table(frame):
        assert tandem.NearestNeighbors(1).fit(rows).kneighbors()[0].ravel().tolist() == expected


def test_a_time_as_a_target_is_seconds():
    X = np.arange(3.0)[:, None]
    assert tandem.KNeighborsRegressor(1).fit(X, pd.Series(DAYS - DAYS[0])).predict(X).tolist() == [0, 86400, 345600]


def test_day_and_month_are_never_guessed(folder):
    (folder / "t.csv").write_text("when\n01/02/2024\n02/02/2024\n")
    assert "--date-order" in error(folder, "neighbors t.csv -k 1")
    assert result(folder, "neighbors t.csv -k 1 --date-order dmy")["distance"][0] == 86400
    assert result(folder, "neighbors t.csv -k 1 --date-order mdy")["distance"][0] == 31 * 86400
    with pytest.raises(ValueError, match="more than one time"):
        small().fit(pd.read_csv(folder / "t.csv"), [1, 2])


def test_a_column_cannot_change_its_kind_of_quantity(folder):
    (folder / "dates.csv").write_text("when,y\n2024-01-01,1\n2024-01-02,2\n2024-01-03,3\n")
    (folder / "counts.csv").write_text("when,y\n20240101,1\n20240102,2\n20240103,3\n")
    for fitted, given, words in ("dates", "counts", "plain numbers, but it held dates"), ("counts", "dates", "dates"):
        run(folder, f"train {fitted}.csv --target y {QUICK}")
        assert f"the column holds {words}" in error(folder, f"predict m.tandem {given}.csv")
        assert f"the column holds {words}" in error(folder, f"neighbors {fitted}.csv {given}.csv -k 1")


def test_times_that_a_search_would_round_or_mistake_are_refused(folder):
    with pytest.raises(ValueError, match="would round the nanoseconds"):
        tandem.NearestNeighbors().fit(pd.DataFrame({"t": pd.to_datetime(1_700_000_000 * 10**9 + 10 * np.arange(99))}))
    (folder / "t.csv").write_text("ra,dec\n00:00:10,00:00:20\n00:00:11,00:00:21\n")
    assert "an angle must be one number" in error(folder, "neighbors t.csv -k 1 --metric haversine")


def test_formatted_numbers_are_numbers(folder):
    assert "categorical" not in summary(folder, "train price.csv --target y -o m.tandem")
    assert result(folder, "predict m.tandem newprice.csv")["prediction"][0] == pytest.approx(1.1, abs=0.01)
    as_text = pd.read_csv(folder / "newprice.csv")
    assert tandem.load(folder / "m.tandem").predict(as_text) == pytest.approx(1.1, abs=0.01)
    assert summary(folder, f"train pct.csv --target rate {QUICK}")["task"] == "regress"
    (folder / "t.csv").write_text("x\n\u22125\n2\n")
    assert result(folder, "neighbors t.csv -k 1")["distance"].tolist() == [7, 7]


def test_numbers_with_a_unit_are_not_taken_for_categories(folder):
    (folder / "t.csv").write_text("mass,y\n" + "".join(f"{i % 30}.5 kg,{i}\n" for i in range(90)))
    assert "every value ends in ' kg'" in error(folder, f"train t.csv --target y {QUICK}")
    assert summary(folder, f"train t.csv --target y --categorical mass {QUICK}")["categorical"] == ["mass"]


def test_a_row_of_empty_fields_is_predicted_only_by_a_model_that_fills(folder):
    run(folder, f"train tr.csv --target t {QUICK}")
    printed = summary(folder, "predict m.tandem gap.csv -o out.csv")
    assert printed["rows"] == 3 and "line 3" in printed["notes"][0]
    assert len(result(folder, "predict m.tandem gap.csv --missing fill")) == 4
    run(folder, f"train tr.csv --target t --missing fill {QUICK}")
    (folder / "mean.csv").write_text("x,y\n4,4\n")
    filled, mean = (result(folder, f"predict m.tandem {name}.csv")["prediction"] for name in ("gap", "mean"))
    assert len(filled) == 4 and filled[1] == mean[0]


def test_missing_values_are_pointed_out_named_and_remembered(folder):
    (folder / "t.csv").write_text("age,mag,y\n1,20,1\n50,99,2\n99,22,3\n-9999.0,21,4\n")
    notes = summary(folder, "inspect t.csv")["notes"]
    assert [note.rpartition(" ")[2] for note in notes] == ["age=-9999", "mag=99"]
    trained = summary(folder, f"train t.csv --target y --missing fill --missing-values -9999,mag=99 {QUICK}")
    assert trained["filled_cells"] == 2
    (folder / "new.csv").write_text("mag,age\n99,-9999\n21,50\n")
    unknown, mean = result(folder, "predict m.tandem new.csv")["prediction"]
    assert unknown == mean == tandem.load(folder / "m.tandem").predict(pd.DataFrame({"age": [-9999], "mag": [99]}))
    assert "no column 'size'" in error(folder, "inspect t.csv --missing-values size=1", status=2)


GAPPY = np.array([[np.nan, 0], [0, 0], [1, np.nan], [3, 0], [4, 0], [0, np.nan]])


@pytest.mark.parametrize("name", ["t.csv", "t.npy"])
def test_a_search_drops_rows_and_keeps_their_numbers(folder, name):
    pd.DataFrame(GAPPY, columns=["x", "y"]).to_csv(folder / "t.csv", index=False)
    np.save(folder / "t.npy", GAPPY)
    assert "--missing drop" in error(folder, f"neighbors {name} -k 1")
    for queries in "", name:
        found = result(folder, f"neighbors {name} {queries} -k 2 --missing drop").query(f"rank == {int(bool(queries))}")
        assert found[["query", "row", "distance"]].to_numpy().tolist() == [[1, 3, 3], [3, 4, 1], [4, 3, 1]]
    assert summary(folder, f"neighbors {name} -k 1 --missing drop -o out.npz --save-index i")["dropped_rows"] == 3
    assert np.load(folder / "out.npz")["indices"].ravel().tolist() == [-1, 3, -1, 4, 3, -1]
    assert result(folder, f"neighbors i {name} -k 1 --missing drop")["row"].tolist() == [1, 3, 4]
    assert tandem.load(folder / "i").kneighbors(n_neighbors=1)[1].ravel().tolist() == [-1, 3, -1, 4, 3]
    assert result(folder, f"outliers {name} -k 1 --missing drop")["row"].tolist() == [1, 3, 4]


@pytest.mark.parametrize("kind", [np.asarray, pd.DataFrame, np.ma.masked_invalid])
def test_a_search_in_python_drops_rows_and_keeps_their_numbers(kind):
    X = kind(GAPPY)
    index = tandem.NearestNeighbors(1, radius=1, missing="drop").fit(X)
    distances, rows = index.kneighbors()
    assert rows.ravel().tolist() == [-1, 3, -1, 4, 3, -1]
    assert distances.ravel().tolist() == [np.inf, 3, np.inf, 1, 1, np.inf]
    assert index.kneighbors(X)[1].ravel().tolist() == [-1, 1, -1, 3, 4, -1]
    assert index.count_neighbors(X).tolist() == [0, 1, 0, 2, 2, 0]
    assert [found.tolist() for found in index.radius_neighbors(return_distance=False)] == [[], [], [], [4], [3], []]
    assert np.argwhere(index.kneighbors_graph().toarray()).tolist() == [[1, 3], [3, 4], [4, 3]]
    classifier = tandem.KNeighborsClassifier(1, missing="drop").fit(X, list("xaxbbx"))
    assert classifier.classes_.tolist() == ["a", "b"] and classifier.predict([[0, 0], [5, 0]]).tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("values", "options", "task"),
    [
        ("0 1", "", "classify"),
        ("0.0 1.0", "", "classify"),
        ("0 1 0.5", "", "regress"),
        ("0 1 2", "", "regress"),
        ("0 1", "--task regress", "regress"),
        ("0 1", "--net dense(1)", "regress"),
    ],
)
def test_a_target_of_zeros_and_ones_is_two_classes(folder, values, options, task):
    (folder / "t.csv").write_text("x,y\n" + "".join(f"{i},{y}\n" for i, y in enumerate(values.split() * 3)))
    assert summary(folder, f"train t.csv --target y --iterations 3 {options} -o m.tandem")["task"] == task


@pytest.mark.parametrize(
    ("name", "cells", "options", "is_feature"),
    [
        ("id", "3 1 2 7", "", False),
        ("userId", "a b c d", "", False),
        ("OBJID", "3 1 2 7", "", False),
        ("id", "3 1 2 7", "--columns id,x", True),
        ("id", "3 1 2 7", "--categorical id", True),
        ("id", "3 1 3 7", "", False),
        ("id", "3 1 3 3 1", "", True),
        ("id", "3 1 2.5 7", "", True),
        ("grid", "3 1 2 7", "", True),
    ],
)
def test_an_identifier_is_no_feature_unless_it_is_named(folder, name, cells, options, is_feature):
    rows = "".join(f"{cell},{i},{2 * i}\n" for i, cell in enumerate(cells.split()))
    (folder / "t.csv").write_text(f"{name},x,y\n{rows}")
    for command in f"train t.csv --target y {QUICK}", "neighbors t.csv -k 1 -o o.csv", "outliers t.csv -k 1 -o o.csv":
        printed = summary(folder, f"{command} {options}")
        assert (name in printed["features"]) == is_feature
        assert any("is a feature" in note for note in printed["notes"]) == (is_feature and name == "id" and not options)
        assert any("identifies the rows" in note for note in printed["notes"]) != is_feature
    assert len(result(folder, "predict m.tandem t.csv")) == len(cells.split())


def test_python_says_that_it_was_given_an_identifier():
    with pytest.warns(tandem.DataWarning, match="'id' identifies the rows"):
        tandem.NearestNeighbors(1).fit(pd.DataFrame({"id": [1, 2, 3], "x": 0.5}))


def test_near_twins_are_reported_and_unicode_forms_are_one(folder):
    printed = summary(folder, f"train case.csv --target kind {QUICK}")
    assert len(printed["labels"]) == 3 and "'PERCH' and 'perch' differ only in case" in printed["notes"][0]
    composed, decomposed = (unicodedata.normalize(form, "caf\u00e9") for form in ("NFC", "NFD"))
    frame = pd.DataFrame({"x": [0.0, 1, 8, 9], "kind": [composed, decomposed, "tea", "tea"]})
    frame.to_csv(folder / "t.csv", index=False)
    assert summary(folder, f"train t.csv --target kind {QUICK}")["labels"] == [composed, "tea"]
    for classifier in small(tandem.MLPClassifier), tandem.KNeighborsClassifier(1):
        assert classifier.fit(frame[["x"]], frame["kind"]).classes_.tolist() == [composed, "tea"]
        assert classifier.score(frame[["x"]], frame["kind"]) == 1
        with pytest.warns(tandem.DataWarning, match="differ only in case"):
            classifier.fit(frame[["x"]], ["Tea", "tea", "a", "a"])
    assert len(set(small().fit(frame[["kind"]], frame["x"]).predict(frame[["kind"]]))) == 2


@pytest.mark.filterwarnings("ignore:.*counts as unknown")
@pytest.mark.parametrize("method", ["net", "knn"])
@pytest.mark.parametrize("count", [2, 40], ids=["one-hot", "codes"])
def test_new_categories_are_all_listed_or_taken_as_unknown(folder, method, count):
    pd.DataFrame({"c": [f"c{i % count}" for i in range(4 * count)], "y": np.arange(4 * count) % count + 0.5}).to_csv(
        folder / "t.csv", index=False
    )
    run(folder, "train t.csv --target y " + (QUICK if method == "net" else "--method knn -k 4 -o m.tandem"))
    new = pd.DataFrame({"c": ["c1", "p", "q", "p", "r"]})
    new.to_csv(folder / "new.csv", index=False)
    message = error(folder, "predict m.tandem new.csv")
    assert "categories 'p', 'q', 'r'" in message and message.endswith("--missing fill\n")
    with pytest.raises(ValueError, match=r"'p', 'q', 'r'.*missing='fill'"):
        tandem.load(folder / "m.tandem").predict(new)
    filled = result(folder, "predict m.tandem new.csv --missing fill")["prediction"].to_numpy()
    assert filled[0] == pytest.approx(tandem.load(folder / "m.tandem").predict(new[:1])[0])
    assert len(set(filled[1:])) == 1 and 0.5 <= filled[1] <= count
    assert tandem.load(folder / "m.tandem", missing="fill").predict(new) == pytest.approx(filled)
    assert tandem.load(folder / "m.tandem").set_params(missing="fill").predict(new) == pytest.approx(filled)


def many_categories(rng, rows, count):
    codes = rng.permutation(rows) % count
    frame = pd.DataFrame({"x": rng.normal(size=rows), "c": pd.Categorical([f"c{code}" for code in codes])})
    return frame, rng.normal(size=count)[codes] + frame["x"]


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
def test_codes_are_as_far_apart_as_one_hot_columns(rng, device, metric):
    frame, _ = many_categories(rng, 300, 60)
    found, expected = (
        tandem.NearestNeighbors(8, metric=metric, device=device).fit(rows).kneighbors()
        for rows in (frame, pd.get_dummies(frame).to_numpy(float))
    )
    assert found[0] == pytest.approx(expected[0]) and (found[1] == expected[1]).all()


def test_a_network_learns_from_codes_and_exports_them(folder, rng, device):
    import onnxruntime

    frame, y = many_categories(rng, 600, 60)
    model = tandem.MLPRegressor(8, solver="lbfgs", max_iter=60, device=device).fit(frame, y)
    assert model.score(frame, y) > 0.98
    assert model.derivatives(frame[:9])[:, 0].mean(0) == pytest.approx([1, 0], abs=0.2)
    model.export(folder / "m.onnx")
    one_hot = pd.get_dummies(frame).to_numpy(np.float32)
    exported = onnxruntime.InferenceSession(folder / "m.onnx").run(None, {"inputs": one_hot})[0]
    assert exported.ravel() == pytest.approx(model.predict(frame), abs=1e-4)


@pytest.mark.parametrize(
    "command",
    [
        "train t.csv --target y --hidden 4 --solver adam --iterations 1 -o m.tandem --test t.csv --missing fill",
        "train t.csv --target y --method knn -o m.tandem",
        "neighbors t.csv --categorical c -k 1 -o out.npz",
    ],
)
def test_memory_goes_with_the_rows_and_not_the_categories(folder, rng, command):
    frame, y = many_categories(rng, 90_000, 9_000)
    frame.assign(y=y).to_csv(folder / "t.csv", index=False)
    # One-hot rows would take 3 GiB in float32.
    limit = 1 << 30
    subprocess.run(
        ["tandem", *command.split(), "--device", "cpu", "--threads", "2", "--quiet"],
        cwd=folder,
        check=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (limit, limit)),
    )


def test_all_of_a_tables_problems_are_reported_at_once(folder):
    (folder / "t.csv").write_text(
        'a,b,c,d,y\n1,x,01/02/2024,"1,200",0\n,z,02/03/2024,"1,300",1\nheavy,,03/04/2024,"2,200",\n4,x,01/02/2024,"1,200",1\n'
    )
    lines = error(folder, f"train t.csv --target y {QUICK}").splitlines()
    assert lines[0] == "tandem: t.csv has 6 problems:"
    for words in "'heavy'", "line 3, column 0", "line 4, column 1", "--date-order", "--decimal", "label is missing":
        assert sum(words in line for line in lines) == 1, words
    (folder / "t.csv").write_text("a,b,y\n1,2,3\nheavy,2,3\n1,2\n1,,3\n4,5,6\n")
    for command in f"train t.csv --target y {QUICK}", "neighbors t.csv -k 1":
        assert "3 problems" in error(folder, command)
    with pytest.raises(ValueError, match="2 problems") as raised:
        small().fit(pd.DataFrame({"a": [1, None], "b": ["x", None]}), [1, 2])
    assert str(raised.value).count("missing='fill'") == 2 and "--" not in str(raised.value)


@pytest.mark.parametrize("command", ["inspect gap.csv", "neighbors gap.csv -k 1 -o o.csv", "devices"])
def test_every_summary_has_its_notes(folder, command):
    notes = summary(folder, f"{command} --quiet")["notes"]
    assert command == "devices" or "empty fields" in notes[0]


def test_a_box_of_the_wrong_shape_is_named():
    with pytest.raises(ValueError, match="box must be one period, or one for each column"):
        tandem.NearestNeighbors(box=np.eye(3)).fit(np.eye(3))


@pytest.mark.parametrize(
    "convert",
    [pl.from_pandas, pa.table, Table.from_pandas, lambda f: f.to_records(index=False), scipy.sparse.csr_matrix],
    ids=["polars", "pyarrow", "astropy", "records", "sparse"],
)
def test_every_kind_of_table_gives_the_same_model(rng, convert):
    frame = pd.DataFrame({"a": rng.normal(size=40), "b": rng.integers(0, 3, 40), "c": rng.random(40)})
    y = frame.sum(axis=1).to_numpy()
    for make in small, tandem.KNeighborsRegressor:
        with warnings.catch_warnings():
            warnings.simplefilter("error", UserWarning)
            warnings.filterwarnings("ignore", "the solver")
            assert (make().fit(convert(frame), y).predict(convert(frame)) == make().fit(frame, y).predict(frame)).all()


def test_a_table_from_a_file_is_matched_by_name(folder):
    run(folder, f"train tr.csv --target t {QUICK}")
    predicted = tandem.load(folder / "m.tandem").predict(tandem.read_table(folder / "tr.csv"))
    assert predicted == pytest.approx(result(folder, "predict m.tandem tr.csv")["prediction"].to_numpy())


def test_a_price_with_three_decimals_is_not_guessed(folder):
    (folder / "t.csv").write_text("price;n\n1.200 \u20ac;1\n950 \u20ac;1\n")
    assert "--decimal" in error(folder, "neighbors t.csv -k 1")
    assert result(folder, "neighbors t.csv -k 1 --decimal ,")["distance"].tolist() == [250, 250]


def test_a_mark_in_another_case_is_a_name_and_kept_marks_are_copied(folder):
    (folder / "t.csv").write_text("name,x\nNa,1\nNan,2\nNull,4\nBob,7\nN/A,9\n")
    assert summary(folder, f"train t.csv --target name --missing drop {QUICK}")["labels"] == [
        "Bob",
        "Na",
        "Nan",
        "Null",
    ]
    kept = result(folder, "outliers t.csv -k 1 --keep name", keep_default_na=False)["name"]
    assert kept.tolist() == ["Na", "Nan", "Null", "Bob", "N/A"]


@pytest.mark.parametrize("kind", [small, tandem.KNeighborsClassifier])
@pytest.mark.parametrize("values", [[2**53 + 1, 2**53 + 3], [False, True], ["a", "b"]])
@pytest.mark.parametrize("series", [lambda cells: pd.Series(pd.array(cells)), pl.Series], ids=["pandas", "polars"])
def test_labels_with_nulls_keep_their_values(kind, values, series):
    X, y = np.array([[0.0], [1], [1], [np.nan]] * 9), series([*values, None, values[0]] * 9)
    model = (small(tandem.MLPClassifier) if kind is small else kind()).set_params(missing="drop").fit(X, y)
    assert repr(model.classes_.tolist()) == repr(model.predict(X[:2]).tolist()) == repr(values)
    assert model.score(X, y) == 1


def test_a_regressor_drops_rows_from_its_score_too():
    X, y = np.array([[0.0], [1], [np.nan], [3]]), np.array([0, 1, 2, np.nan])
    assert tandem.KNeighborsRegressor(1, missing="drop").fit(X, y).score(X, y) == 1


def test_a_column_keeps_its_unit():
    metres, kilometres, degrees = (
        Table({"a": [0.0, 1], "b": [0.0, 1]}, units={"a": unit}) for unit in ("m", "km", "deg")
    )
    with pytest.raises(ValueError, match="'a' is in km, but must be in m"):
        small().fit(metres, [0, 1]).predict(kilometres)
    with pytest.raises(ValueError, match="'a' is in deg, but must be in rad"):
        tandem.NearestNeighbors(metric="haversine").fit(degrees)


def test_what_may_be_a_mismatch_is_a_warning():
    model = small(missing="fill").fit(pd.DataFrame({"zip": ["007", "010"], "t": DAYS[:2].tz_localize("UTC")}), [1, 2])
    with pytest.warns(tandem.DataWarning) as caught:
        predicted = model.predict(pd.DataFrame({"zip": [7, 10, 11], "t": DAYS}))
    assert predicted[:2] == pytest.approx([1, 2], abs=0.01)
    assert sorted(str(w.message).partition(": ")[2][:38] for w in caught) == [
        "no training row has the category '11';",
        "the times have no zone, but had one wh",
    ]


@pytest.mark.parametrize("period", ["M", "Q"])
def test_periods_and_a_stored_index_reach_the_command_line(folder, period):
    frame = pd.DataFrame({"when": pd.period_range("2024-01", periods=6, freq=period), "n": range(10, 16)})
    model = small().fit(frame, np.arange(6.0))
    model.save(folder / "m.tandem")
    frame.to_csv(folder / "t.csv", index=False)
    assert result(folder, "predict m.tandem t.csv")["prediction"].to_numpy() == pytest.approx(model.predict(frame))
    frame.assign(when=frame["when"].dt.to_timestamp()).set_index("n").to_parquet(folder / "t.parquet")
    subprocess.run(
        [sys.executable, "-m", "tandem", "predict", "m.tandem", "t.parquet", "-o", "p.npy"], cwd=folder, check=True
    )
    assert np.load(folder / "p.npy") == pytest.approx(model.predict(frame))


def test_read_table_takes_missing_values_as_the_command_line_does(folder):
    assert np.isnan(tandem.read_array(folder / "tr.csv", missing_values="10,t=2")).sum(0).tolist() == [1, 1, 1]
    with pytest.raises(ValueError, match="no column 'z'"):
        tandem.read_table(folder / "tr.csv", missing_values=["z=2"])


def test_a_row_of_dashes_below_the_names_is_skipped(folder):
    (folder / "t.csv").write_text("site,x,y\n,-,-\na,1,2\nb,2,3\na,3,5\n")
    assert summary(folder, f"train t.csv --target y {QUICK}")["rows"] == 3


def test_inspect_shows_times_as_they_are_written_and_gives_seconds_in_json(tmp_path):
    (tmp_path / "t.csv").write_text(
        "day,at,took\n1969-12-31,2024-03-01T10:00:00.250Z,0:01:30\n2024-02-29,2024-03-02T00:00:00Z,26:00:00\n"
    )
    assert [line.split()[3:5] for line in run(tmp_path, "inspect t.csv").stdout.splitlines()[-3:]] == [
        ["1969-12-31", "2024-02-29"],
        ["2024-03-01T10:00:00.250Z", "2024-03-02T00:00:00Z"],
        ["00:01:30", "26:00:00"],
    ]
    columns = json.loads(run(tmp_path, "inspect t.csv --json").stdout)["columns"]
    assert [column["min"] for column in columns] == [-86400, 1709287200.25, 90]
