import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.neighbors
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_sample_weight_equivalence_on_dense_data,
    parametrize_with_checks,
)

import tandem

ESTIMATORS = [
    tandem.NearestNeighbors(),
    tandem.MLPRegressor(effort="quick"),
    tandem.MLPClassifier(effort="quick"),
    tandem.CNNClassifier(C=100, max_iter=20),
    tandem.CNNClassifier(effort="quick"),
    tandem.CNNRegressor(effort="quick"),
    tandem.KNeighborsRegressor(),
    tandem.KNeighborsClassifier(),
    tandem.KNeighborsTransformer(),
    tandem.RadiusNeighborsTransformer(),
    tandem.RadiusNeighborsRegressor(),
    tandem.RadiusNeighborsClassifier(),
    tandem.LocalOutlierFactor(),
    tandem.LocalOutlierFactor(novelty=True),
    tandem.DBSCAN(),
    tandem.HDBSCAN(),
    tandem.HDBSCAN(missing="refuse"),
]


def exempt_checks(estimator):
    if isinstance(estimator, tandem.MLPRegressor | tandem.MLPClassifier):
        reason = "the repeats of a row fall into different folds"
    elif isinstance(estimator, tandem.CNNClassifier | tandem.CNNRegressor):
        reason = "batches, and the curvature of Newton-CG, are samples of the rows, which repeats change"
    else:
        return {}
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=exempt_checks)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("estimator", [tandem.MLPRegressor, tandem.MLPClassifier])
def test_weights_are_repeated_rows_for_one_plain_network(estimator):
    plain = estimator((5,), solver="lbfgs", alpha=1, max_iter=10, dtype="float64")
    check_sample_weight_equivalence_on_dense_data(estimator.__name__, plain)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_column_names_are_checked_as_in_scikit_learn(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_grid_search_over_a_pipeline_in_two_processes():
    pipeline = make_pipeline(StandardScaler(), tandem.MLPClassifier(max_iter=100))
    grid = {"mlpclassifier__hidden_layer_sizes": [(), 4, (8, 8)]}
    search = GridSearchCV(pipeline, grid, n_jobs=2, error_score="raise").fit(*load_iris(return_X_y=True))
    assert min(search.cv_results_["mean_test_score"]) > 0.9


@pytest.mark.parametrize("algorithm", ["auto", "kd_tree", "ball_tree", "brute"])
def test_neighbours_agree_with_scikit_learn(device, algorithm, rng):
    points, queries = rng.random((600, 3)), rng.random((40, 3))
    ours = tandem.NearestNeighbors(algorithm=algorithm, device=device, n_jobs=-1).fit(points)
    theirs = sklearn.neighbors.NearestNeighbors().fit(points)
    assert ours.device_ == device
    for asked in (queries, None):
        (distances, rows), expected = ours.kneighbors(asked), theirs.kneighbors(asked)
        np.testing.assert_array_equal(rows, expected[1])
        np.testing.assert_allclose(distances, expected[0], rtol=1e-15)
    np.testing.assert_allclose(*(index.kneighbors_graph(queries, 3, "distance").toarray() for index in (ours, theirs)))


def unaligned(values):
    moved = np.zeros(values.nbytes + 1, np.uint8)[1:].view(values.dtype).reshape(values.shape)
    moved[:] = values
    return moved


def read_only(values):
    return np.frombuffer(values.tobytes(), values.dtype).reshape(values.shape)


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        unaligned,
        read_only,
        np.ndarray.tolist,
        pd.DataFrame,
        pl.DataFrame,
        tandem.Matrix,
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        lambda x: x[::-1].copy()[::-1],
        *(lambda x, dtype=dtype: x.astype(dtype) for dtype in (">f8", ">f4", ">i2", "f2", "g", "u1", "i8", "u8", "O")),
    ],
)
def test_every_kind_of_array_gives_the_same_answers(convert, rng):
    points = rng.integers(0, 100, (50, 3)).astype(np.float64)
    expected = tandem.NearestNeighbors().fit(points).kneighbors(points)[1]
    np.testing.assert_array_equal(
        tandem.NearestNeighbors().fit(convert(points)).kneighbors(convert(points))[1], expected
    )
    model = tandem.MLPRegressor(4, max_iter=5)
    predictions = [clone(model).fit(x, points[:, 0]).predict(x) for x in (points, convert(points))]
    np.testing.assert_array_equal(*predictions)


def test_float64_queries_are_not_rounded_to_a_float32_index():
    index = tandem.NearestNeighbors(1).fit(np.array([[0], [1]], np.float32))
    assert index.kneighbors([[0.5 + 1e-12]], return_distance=False) == [[1]]
    assert index.kneighbors(np.float32([[0.25]]))[0].dtype == np.float32


def test_an_index_owns_its_data_and_pickles(device, rng):
    points = rng.random((500, 3), np.float32)
    index = tandem.NearestNeighbors(device=device).fit(points)
    expected = index.kneighbors()
    points[:] = 0
    del points
    for held in (index, pickle.loads(pickle.dumps(index))):
        np.testing.assert_array_equal(held.kneighbors(), expected)


def test_a_regressor_learns_in_the_targets_units(device, rng):
    x = rng.normal(1000, 1, (400, 2))
    y = np.column_stack([np.sin(x[:, 0]) * 500, x[:, 1]])
    model = tandem.MLPRegressor(8, bayesian=True, max_iter=200, device=device).fit(x, y)
    assert model.score(x, y) > 0.99
    assert (model.device_, model.solver_, model.n_iter_, len(model.loss_curve_)) == (device, "lm", 200, 200)
    np.testing.assert_array_equal(clone(model).fit(x, y).predict(x), model.predict(x))


@pytest.mark.parametrize(
    "labels", [["10", "9", "cat"], [-5, 7, 2**60 + 1], [False, True], ["é", "a,b", "=1"], [1.0, 2.0]]
)
def test_labels_come_back_as_they_went_in(labels, tmp_path):
    y = np.array(labels * 10)
    x = np.tile(np.eye(len(labels)), (10, 1))
    tandem.MLPClassifier(4, max_iter=50).fit(x, y).save(tmp_path / "model.tandem")
    for model in (tandem.MLPClassifier(4, max_iter=50).fit(x, y), tandem.load(tmp_path / "model.tandem")):
        assert model.predict(x).tolist() == y.tolist()
        assert model.classes_[model.predict_proba(x).argmax(1)].tolist() == y.tolist()


@pytest.mark.parametrize(
    ("estimator", "error", "message"),
    [
        (tandem.NearestNeighbors(device="cuda:99"), tandem.DeviceError, "no device cuda:99"),
        (tandem.NearestNeighbors(device="tpu"), ValueError, "unknown device"),
        (tandem.NearestNeighbors(memory_limit=100), MemoryError, "search index"),
        (tandem.NearestNeighbors(memory_limit="lots"), ValueError, "not a size"),
        (tandem.NearestNeighbors(2.5), TypeError, "n_neighbors must be a whole number"),
        (tandem.NearestNeighbors(metric="hamming"), ValueError, "hamming"),
        (tandem.MLPRegressor(memory_limit="1K"), MemoryError, "not enough memory"),
        (tandem.MLPRegressor(solver="magic"), ValueError, "unknown solver"),
        (tandem.MLPRegressor((4, 0)), ValueError, "hidden_layer_sizes"),
        (tandem.MLPRegressor(activation="swish"), ValueError, "unknown activation"),
        (tandem.MLPRegressor(solver="lm", learning_rate_init=0.1), ValueError, "sgd and adam"),
    ],
)
def test_errors_are_pythons_own_and_name_the_cause(estimator, error, message):
    with pytest.raises(error, match=message):
        estimator.fit(np.eye(10), np.arange(10))


@pytest.mark.parametrize("estimator", [each for each in ESTIMATORS if getattr(each, "missing", "") != "label"])
def test_nan_is_named_with_its_place(estimator):
    x = np.eye(10)
    x[3, 7] = np.nan
    with pytest.raises(ValueError, match=r"row 3, column 7.*NaN"):
        clone(estimator).fit(x, np.arange(10) % 2)
