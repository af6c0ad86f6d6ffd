"""What users stored with a release opens, and answers as it did. tests/data/version_3/README.md lists the files."""

import dataclasses
import json
import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics.pairwise import haversine_distances

import tandem

STORED = Path(__file__).resolve().parents[1] / "data/version_3"
VERSION_4 = STORED.with_name("version_4")
PICKLES = sorted(path.stem for path in STORED.glob("pickles/*.json"))


def inputs(rows):
    """Those rows of the stored tables, in each form that an estimator was fitted on."""
    table = pd.read_csv(STORED / "table.csv")[rows]
    pixels = pd.read_csv(STORED / "images.csv").drop(columns="label")[rows]
    return {
        "array": table[["x", "y"]].to_numpy(),
        "float32": table[["x", "y"]].to_numpy(np.float32),
        "frame": table[["x", "y"]],
        "x_and_height": table[["x", "height"]],
        "mixed": table[["x", "colour", "gappy"]],
        "images": pixels.to_numpy(np.uint8).reshape(-1, 8, 8),
        "places": pd.read_csv(STORED / "haversine/places.csv")[["lat", "lon"]][rows],
    }


def plain(value):
    """The value in JSON's types."""
    if dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(part) for key, part in value.items()}
    return [plain(part) for part in value] if isinstance(value, list | tuple) else value


def assert_holds(found, stored, tolerance, place=""):
    """Everything that was stored is there. A later release may add keys."""
    if isinstance(stored, dict):
        for key, part in stored.items():
            assert_holds(found[key], part, tolerance, f"{place}/{key}")
    elif isinstance(stored, list):
        assert len(found) == len(stored), place
        for position, part in enumerate(stored):
            assert_holds(found[position], part, tolerance, f"{place}/{position}")
    elif isinstance(stored, float):
        assert found == pytest.approx(stored, rel=tolerance, abs=tolerance), place
    else:
        assert found == stored, place


def unpickled(name):
    return pickle.loads((STORED / f"pickles/{name}.pickle").read_bytes())


def record_of(name):
    return json.loads((STORED / f"pickles/{name}.json").read_text(encoding="utf-8"))


def assert_answers_as_recorded(estimator, record):
    rows = inputs(slice(-5, None))[record["input"]]
    answers = {method: getattr(estimator, method)(rows) for method in record["answers"]}
    # The records have ten digits, and another processor may round float32 differently.
    is_float32 = "float32" in (record["input"], record["parameters"].get("dtype"))
    assert_holds(plain(answers), record["answers"], 1e-5 if is_float32 else 1e-9)


def test_every_estimator_of_the_release_has_a_pickle():
    assert {record_of(name)["class"] for name in PICKLES} == {type(e).__name__ for e in unpickled("others")["unfitted"]}


@pytest.mark.parametrize("name", PICKLES)
def test_a_pickle_opens_whole_and_answers_as_it_did(name):
    estimator, record = unpickled(name), record_of(name)
    assert type(estimator) is getattr(tandem, record["class"])
    assert_holds(plain(estimator.get_params()), record["parameters"], 1e-9)
    assert_holds({key: plain(getattr(estimator, key)) for key in record["attributes"]}, record["attributes"], 1e-9)
    assert_answers_as_recorded(estimator, record)


@pytest.mark.parametrize("name", PICKLES)
def test_a_pickle_can_be_cloned_and_pickled_again(name):
    estimator = unpickled(name)
    assert repr(clone(estimator)) == repr(estimator)
    assert_answers_as_recorded(pickle.loads(pickle.dumps(estimator)), record_of(name))


def test_a_pickled_network_learns_on():
    rows, heights = inputs(slice(30))["array"], pd.read_csv(STORED / "table.csv")["height"][:30]
    model = unpickled("mlp_regressor_partial_fit")
    before, loss = model.predict(rows), model.loss_
    np.testing.assert_allclose(model.partial_fit(rows, heights).predict(rows), before, rtol=0.01)
    assert model.summary_.initial_loss == pytest.approx(loss, rel=1e-5)
    assert model.loss_ < loss


def test_pickles_of_unfitted_estimators_can_be_fitted():
    rows, labels = inputs(slice(30))["array"], np.arange(30) % 2
    for estimator in unpickled("others")["unfitted"]:
        parameters = estimator.get_params()
        assert parameters.get("n_neighbors", parameters.get("max_iter")) == 7
        fitted_on = inputs(slice(30))["images"] if isinstance(estimator, tandem.CNNClassifier) else rows
        assert estimator.fit(fitted_on, labels).n_features_in_ == fitted_on[0].size


def test_pickles_of_a_network_a_matrix_and_a_device_open():
    others = unpickled("others")
    assert others["network"].parameters.tolist() == [1, 2, 3, -4, 0.5, 0, 2, -1, 10]
    assert others["network"]([[2, 1]]).tolist() == [[2 * 4.5 - 2 + 10]]
    assert others["matrix"].numpy().tolist() == [[1, 2], [3, 4]]
    assert others["device"] == tandem.Device("cpu")


@pytest.mark.parametrize(
    ("name", "per_radian"),
    [
        ("command_line_index", 180 / np.pi),
        ("command_line_model", 180 / np.pi),
        ("python_index", 1),
        ("python_model", 1),
        ("library_index", 1),
    ],
)
def test_a_haversine_file_keeps_its_unit(name, per_radian):
    places = pd.read_csv(STORED / "haversine/places.csv")
    queries = pd.DataFrame({"lat": [0.3, -1.2, 1.5], "lon": [3.1, -0.4, 0.0]})
    angles = haversine_distances(queries, np.radians(places[["lat", "lon"]]))
    nearest = angles.argsort()[:, :3]

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        estimator = tandem.load(STORED / f"haversine/{name}.tandem")
    assert ["in degrees, not radians" in str(warning.message) for warning in caught] == [True] * (per_radian != 1)
    distances, rows = estimator.kneighbors(queries * per_radian, 3)
    np.testing.assert_array_equal(rows, nearest)
    np.testing.assert_allclose(distances, np.take_along_axis(angles, nearest, 1) * per_radian, rtol=1e-12)
    if name.endswith("model"):
        np.testing.assert_allclose(
            estimator.predict(queries * per_radian), places["height"].to_numpy()[nearest].mean(1)
        )


@pytest.mark.parametrize("name", ["command_line_index", "command_line_model"])
def test_an_older_haversine_file_takes_radians_once_it_is_saved_again(name, tmp_path):
    queries = pd.DataFrame({"lat": [0.3], "lon": [3.1]})
    with pytest.warns(tandem.DataWarning, match="save or train it again"):
        older = tandem.load(STORED / f"haversine/{name}.tandem")
    older.save(tmp_path / "again")
    expected = np.radians(older.kneighbors(np.degrees(queries))[0])
    np.testing.assert_allclose(tandem.load(tmp_path / "again").kneighbors(queries)[0], expected, rtol=1e-12)


def test_the_checkpoint_of_a_default_fit_resumes(tmp_path):
    table, iterations = pd.read_csv(STORED / "table.csv")[:60], []
    model = tandem.MLPRegressor(
        resume=STORED / "checkpoints/python.tandem",
        checkpoint=tmp_path / "later.tandem",
        callback=lambda now: iterations.append(now["iteration"]),
    ).fit(table[["x", "y"]], table["height"])
    assert iterations == [96, 97, 98, 99, 100]
    expected = pd.read_csv(STORED / "checkpoints/python.csv")["prediction"]
    np.testing.assert_allclose(model.predict(table[["x", "y"]][:5]), expected, rtol=1e-4)


def test_a_checkpoint_keeps_the_penalty_and_patience_that_it_began_with(tmp_path):
    table = pd.read_csv(STORED / "table.csv")
    model = tandem.MLPRegressor((4,), solver="adam", alpha=5, max_iter=20, n_iter_no_change=1, dtype="float64")
    expected = pd.read_csv(STORED / "checkpoints/penalty.csv")["prediction"]
    for resumed in (STORED / "checkpoints/penalty.tandem", tmp_path / "later.tandem"):
        model.set_params(resume=resumed, checkpoint=tmp_path / "later.tandem").fit(table[["x", "y"]], table["height"])
        np.testing.assert_allclose(model.predict(table[["x", "y"]][:5]), expected, rtol=1e-9)


@pytest.mark.filterwarnings("error")
def test_indexes_and_models_of_version_4_open():
    def nearest(name, **query):
        distances, rows = tandem.load(VERSION_4 / name).kneighbors(pd.DataFrame([query]), 1)
        return rows.item(), distances.item()

    assert nearest("haversine.tandem", ra=np.radians(80), dec=np.radians(-4)) == (1, pytest.approx(np.radians(0.75)))
    assert nearest("scaled.tandem", tiny=4e-200) == (1, pytest.approx(1e-200, abs=0))
    assert nearest("box.tandem", ra=-9.25) == (3, 0.25)
    assert tandem.load(VERSION_4 / "labels.tandem").predict([[0.5], [10.5]]).tolist() == ["1.1", "1.10"]


def test_a_checkpoint_of_version_4_resumes(tmp_path):
    table, iterations = pd.read_csv(VERSION_4 / "table.csv"), []
    x, y = table[["ra", "dec"]], table["large"]
    unbroken = tandem.MLPRegressor((), solver="lbfgs", scale="none", max_iter=50, dtype="float64", device="cpu")
    resumed = clone(unbroken).set_params(
        resume=VERSION_4 / "checkpoint.tandem",
        checkpoint=tmp_path / "later.tandem",
        callback=lambda now: iterations.append(now["iteration"]),
    )
    np.testing.assert_allclose(resumed.fit(x, y).predict(x), unbroken.fit(x, y).predict(x), rtol=1e-4)
    assert iterations[0] == 3


class Subclass(tandem.MLPRegressor):
    def __init__(self, max_iter=3):
        super().__init__((2,), solver="rprop", max_iter=max_iter)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("estimator", [tandem.MLPRegressor((2,), solver="rprop", max_iter=3), Subclass()])
def test_a_parameter_that_a_pickle_lacks_takes_its_default(estimator):
    rows = inputs(slice(30))["array"]
    older = clone(estimator)
    del older.restarts, older.missing
    opened = pickle.loads(pickle.dumps(older))
    assert (opened.restarts, opened.missing) == (1, "refuse")
    assert opened.fit(rows, rows[:, 0]).loss_ == estimator.fit(rows, rows[:, 0]).loss_


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_pickled_convolutional_network_learns_on_and_keeps_its_layers():
    model = unpickled("cnn_classifier").set_params(warm_start=True, max_iter=1)
    images, labels = inputs(slice(30))["images"], pd.read_csv(STORED / "images.csv")["label"][:30]
    loss = model.loss_
    assert model.fit(images, labels).summary_.initial_loss == pytest.approx(loss, rel=1e-4)
    with pytest.raises(ValueError, match="net cannot change"):
        model.set_params(net="dense(2)").fit(images, labels)
