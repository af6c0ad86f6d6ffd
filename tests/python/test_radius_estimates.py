"""Predictions from the rows within a radius, and weights as a function."""

import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.neighbors
from command_line import refusal, run
from sklearn.metrics import r2_score

import tandem
from tandem import KNeighborsClassifier, KNeighborsRegressor, RadiusNeighborsClassifier, RadiusNeighborsRegressor

X, QUERIES = np.split(np.random.default_rng(0).random((460, 2)), [400])
VALUES = np.column_stack([np.sin(9 * X[:, 0]), X.sum(1)])
LABELS = (VALUES * 2).astype(int)
WITH_FAR = np.vstack([QUERIES[:3], [[9, 9]]])
PREDICTORS = [KNeighborsRegressor, KNeighborsClassifier, RadiusNeighborsRegressor, RadiusNeighborsClassifier]


def smooth(distances):
    return 1 / (0.01 + distances)


def row_by_row(distances):
    weights = np.empty(len(distances), object)
    for row, of_row in enumerate(distances):
        weights[row] = np.exp(-of_row / of_row.max())
    return weights


def both(kind, y, **parameters):
    if "Radius" in kind.__name__:
        parameters.setdefault("radius", 0.15)
    theirs = {name: value for name, value in parameters.items() if name != "device"}
    return kind(**parameters).fit(X, y), getattr(sklearn.neighbors, kind.__name__)(**theirs).fit(X, y)


@pytest.mark.parametrize("targets", [0, slice(None)])
@pytest.mark.parametrize("weights", ["uniform", "distance", smooth])
@pytest.mark.parametrize("kind", PREDICTORS)
def test_predictions_are_scikit_learns(device, kind, weights, targets):
    classifies = hasattr(kind, "predict_proba")
    ours, theirs = both(kind, (LABELS if classifies else VALUES)[:, targets], weights=weights, device=device)
    ours = pickle.loads(pickle.dumps(ours))
    for queries in (QUERIES, X[:20], None):
        np.testing.assert_allclose(ours.predict(queries), theirs.predict(queries), rtol=0, atol=1e-14)
    if classifies:
        for shares, expected in zip(ours.predict_proba(QUERIES), theirs.predict_proba(QUERIES), strict=True):
            np.testing.assert_allclose(shares, expected, rtol=0, atol=1e-14)


def test_a_function_may_weigh_each_list_as_a_whole():
    ours, theirs = both(RadiusNeighborsRegressor, VALUES, weights=row_by_row)
    np.testing.assert_allclose(ours.predict(QUERIES), theirs.predict(QUERIES), rtol=0, atol=1e-14)


@pytest.mark.parametrize("kind", PREDICTORS)
def test_a_bad_function_is_an_error(kind, tmp_path):
    for weights, error, message in [
        (lambda d: {}["mine"], KeyError, "mine"),
        (lambda d: d.sum(1), ValueError, "for distances of shape"),
        (lambda d: -1 - d, ValueError, "0 or more"),
    ]:
        fitted = kind(weights=weights).fit(X, LABELS[:, 0])
        with pytest.raises(error, match=message):
            fitted.predict(QUERIES)
    with pytest.raises(ValueError, match="use pickle"):
        fitted.save(tmp_path / "model")


@pytest.mark.parametrize("radius", [-1, np.nan, None])
@pytest.mark.parametrize("kind", [RadiusNeighborsRegressor, tandem.RadiusNeighborsTransformer])
def test_a_bad_radius_is_refused_by_the_fit(kind, radius):
    with pytest.raises(ValueError, match="radius must be a number, 0 or more"):
        kind(radius=radius).fit(X, VALUES)


def test_a_regressor_without_neighbours_warns_and_gives_nan():
    for regressor in (RadiusNeighborsRegressor(0.2), KNeighborsRegressor(weights=lambda d: d < 0.2)):
        with pytest.warns(tandem.DataWarning, match="No neighbors found .* rows 3; predicting NaN"):
            means = regressor.fit(X, VALUES).predict(WITH_FAR)
        assert np.isnan(means).tolist() == [[False, False]] * 3 + [[True, True]]


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_a_classifier_without_neighbours_needs_an_outlier_label(method):
    for classifier in (RadiusNeighborsClassifier(0.2), KNeighborsClassifier(weights=lambda d: d < 0.2)):
        with pytest.raises(ValueError, match=r"No neighbors found .* rows 3"):
            getattr(classifier.fit(X, LABELS[:, 0]), method)(WITH_FAR)


@pytest.mark.filterwarnings("ignore:.*utlier label")
@pytest.mark.parametrize(
    ("y", "label"),
    [(LABELS[:, 1], label) for label in ("most_frequent", 2, -7)]
    + [(LABELS, label) for label in ("most_frequent", 1, [0, 9])]
    + [(np.array(["no", "yes"])[LABELS[:, 1] % 2], label) for label in ("no", "odd")],
)
def test_outlier_labels_are_scikit_learns(y, label):
    ours, theirs = both(RadiusNeighborsClassifier, y, outlier_label=label)
    assert ours.outlier_label_ == list(theirs.outlier_label_)
    np.testing.assert_array_equal(ours.predict(WITH_FAR), theirs.predict(WITH_FAR), strict=True)
    for shares, expected in zip(ours.predict_proba(WITH_FAR), theirs.predict_proba(WITH_FAR), strict=True):
        np.testing.assert_allclose(shares, expected, rtol=0, atol=1e-15)


def test_an_outlier_label_is_kept_whole_or_refused():
    for y, label in [(np.full(400, "a"), "unknown"), (np.ones(400, np.uint8), -1)]:
        fitted = RadiusNeighborsClassifier(outlier_label=label).fit(X, y)
        assert fitted.predict(WITH_FAR).tolist() == [y[0]] * 3 + [label]
        with pytest.warns(tandem.DataWarning, match="not a class"):
            assert fitted.predict_proba(WITH_FAR).ravel().tolist() == [1, 1, 1, 0]
    for label, error in [("far", TypeError), (0.5, TypeError), ([[1], [2]], TypeError), ([1, 2, 3], ValueError)]:
        with pytest.raises(error, match="outlier_label"):
            RadiusNeighborsClassifier(outlier_label=label).fit(X, LABELS)


@pytest.fixture
def folder(tmp_path):
    known = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": VALUES[:, 0], "kind": np.where(LABELS[:, 1] % 2, "p", "q")})
    known.to_csv(tmp_path / "known.csv", index=False)
    new = pd.DataFrame(WITH_FAR, columns=["a", "b"]).assign(y=[0.5, 1, -1, 7], kind=["p", "q", "p", "unseen"])
    new.to_csv(tmp_path / "new.csv", index=False)
    return tmp_path


def predictions(folder, words=""):
    done = run(folder, f"predict model new.csv --keep a {words}")
    return pd.read_csv(io.StringIO(done.stdout)).drop(columns="a"), done.stderr


@pytest.mark.filterwarnings("ignore:No neighbors")
def test_the_command_line_regresses_within_a_radius(folder):
    run(folder, "train known.csv --target y --columns a,b --method knn --radius 0.15 -o model")
    predicted, notes = predictions(folder)
    expected = both(RadiusNeighborsRegressor, VALUES[:, 0])[1].predict(WITH_FAR[:3])
    np.testing.assert_allclose(predicted["prediction"], [*expected, np.nan], rtol=0, atol=1e-14)
    assert "no prediction, for 1 row" in notes
    score = json.loads(run(folder, "evaluate model new.csv --json --report page.html").stdout)
    assert (score["rows"], score["rows_without_neighbors"]) == (4, 1)
    assert score["r2"] == pytest.approx(r2_score([0.5, 1, -1], expected), rel=1e-12)
    assert score["rmse"] == pytest.approx(np.sqrt(np.mean((expected - [0.5, 1, -1]) ** 2)), rel=1e-12)
    assert "no row has a neighbour" in refusal(folder, "evaluate model new.csv --rows 3:", 1)
    loaded = tandem.load(folder / "model")
    assert (type(loaded), loaded.radius) == (RadiusNeighborsRegressor, 0.15)


@pytest.mark.filterwarnings("ignore:the outlier label")
@pytest.mark.parametrize("limit", ["", "-k 3"])
def test_the_command_line_classifies_within_a_radius(folder, limit):
    run(folder, f"train known.csv --target kind --columns a,b --method knn --radius 0.15 {limit} -o model")
    known, new = pd.read_csv(folder / "known.csv"), pd.read_csv(folder / "new.csv")
    peer = sklearn.neighbors.KNeighborsClassifier(3) if limit else sklearn.neighbors.RadiusNeighborsClassifier(0.15)
    labels = peer.fit(X, known["kind"]).predict(WITH_FAR[:3]).tolist()
    shares = np.vstack([peer.predict_proba(WITH_FAR[:3]), [0, 0]])
    for words in ("", "--probabilities"):
        predicted, _ = predictions(folder, words)
        assert predicted.pop("prediction").fillna("").tolist() == [*labels, ""]
    np.testing.assert_allclose(predicted, shares, rtol=0, atol=1e-15)
    score = json.loads(run(folder, "evaluate model new.csv --json --report page.html").stdout)
    assert (score["accuracy"], score["rows_without_neighbors"]) == ((new["kind"][:3] == labels).sum() / 4, 1)
    loaded = tandem.load(folder / "model").set_params(outlier_label="far")
    np.testing.assert_allclose(loaded.predict_proba(new[["a", "b"]]), shares, rtol=0, atol=1e-15)


def test_a_radius_on_the_sphere_is_in_each_sides_own_unit(folder):
    run(folder, "train known.csv --target y --columns a,b --method knn --metric haversine --radius 0.15 -o model")
    from_degrees = predictions(folder)[0]["prediction"]
    assert tandem.load(folder / "model").radius == pytest.approx(np.radians(0.15), rel=1e-15)
    frame = pd.DataFrame(np.radians(X), columns=["a", "b"])
    RadiusNeighborsRegressor(np.radians(0.15), metric="haversine").fit(frame, VALUES[:, 0]).save(folder / "model")
    np.testing.assert_allclose(predictions(folder)[0]["prediction"], from_degrees, rtol=0, atol=1e-14)
    assert from_degrees.isna().tolist() == [False, False, False, True]
