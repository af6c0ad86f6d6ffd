"""DBSCAN against scikit-learn's. test_scaling.py runs it on ranks, and test_dlpack.py on other libraries' arrays."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from clusterings import METRICS, blobs, device_for, distances, periodic_distances, rows_for, within_reach
from numpy.testing import assert_array_equal
from scipy.sparse import coo_matrix, issparse
from scipy.spatial.distance import euclidean
from sklearn import cluster

import tandem


def assert_same(ours, theirs):
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_array_equal(ours.core_sample_indices_, theirs.core_sample_indices_)
    assert ours.n_clusters_ == theirs.labels_.max() + 1


@pytest.mark.filterwarnings("ignore:Parameter p is found")  # scikit-learn's brute search needs p in both places.
@pytest.mark.parametrize("metric", METRICS, ids=str)
def test_every_metric_gives_scikit_learns_labels(metric, device, rng):
    X = rows_for(metric, rng)
    for share, min_samples in [(0.01, 1), (0.02, 5), (0.08, 30)]:
        eps = np.quantile(distances(X, metric), share) * 1.0001  # No pair is at the radius.
        ours = tandem.DBSCAN(eps, min_samples=min_samples, device=device_for(metric, device), **metric).fit(X)
        assert_same(ours, cluster.DBSCAN(eps, min_samples=min_samples, p=2, **metric).fit(X))
        assert_array_equal(ours.components_, X[ours.core_sample_indices_])
        assert len(set(ours.labels_)) > 1


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_pairs_at_the_radius_and_contested_borders_are_as_in_scikit_learn(seed, dtype, device):
    rng = np.random.default_rng(seed)
    metric = ["euclidean", "manhattan", "chebyshev"][seed % 3]
    for eps, side, rows in [(1, 30, 500), (2, 50, 500), (5, 150, 1500)]:
        X = rng.integers(0, side, (rows, 2)).astype(dtype)
        parameters = {"eps": eps, "min_samples": rng.integers(1, 8), "metric": metric}
        ours = tandem.DBSCAN(device=device, **parameters).fit(X)
        assert_same(ours, cluster.DBSCAN(**parameters).fit(X))
        assert ours.components_.dtype == dtype


@pytest.mark.parametrize(
    "weigh",
    [
        lambda rng, rows: rng.integers(0, 4, rows),
        lambda rng, rows: rng.integers(0, 16, rows) / 8,
        lambda rng, rows: rng.integers(-2, 5, rows),
        lambda rng, rows: rng.normal(1, 2, rows).astype(np.float32),
        lambda rng, rows: 1.5,
    ],
    ids=["zeros", "fractions", "negatives", "reals", "one for all"],
)
def test_weights_count_as_in_scikit_learn(weigh, device, rng):
    for X, eps in [(rng.integers(0, 25, (600, 2)), 1), (blobs(rng, 1500), 0.1)]:
        weights = weigh(rng, len(X))
        ours = tandem.DBSCAN(eps, min_samples=6, device=device)
        assert ours.fit_predict(X, sample_weight=weights) is ours.labels_
        assert_same(ours, cluster.DBSCAN(eps, min_samples=6).fit(X, sample_weight=weights))
        assert 0 < len(ours.core_sample_indices_) < len(X)


@pytest.mark.parametrize(
    "options",
    [{"algorithm": name} for name in ("kd_tree", "ball_tree", "brute", "buffer_kd_tree")] + [{"memory_limit": "200K"}],
    ids=str,
)
def test_the_algorithm_changes_no_label(options, device, rng):
    X = rng.random((8000 if "memory_limit" in options else 500, 2))
    eps = len(X) ** -0.5 * 1.2
    assert_same(tandem.DBSCAN(eps, device=device, **options).fit(X), cluster.DBSCAN(eps).fit(X))


def test_many_columns(device, rng):
    X = blobs(rng, 1500, 30)
    assert_same(tandem.DBSCAN(0.6, device=device).fit(X), cluster.DBSCAN(0.6).fit(X))


def test_friends_of_friends_join_across_the_faces_of_a_box(device, rng):
    X = rng.integers(-20, 40, (400, 3)).astype(np.float32)
    ours = tandem.DBSCAN(2, min_samples=1, box=20, device=device).fit(X)
    assert_same(ours, cluster.DBSCAN(2, min_samples=1, metric="precomputed").fit(periodic_distances(X, 20)))
    assert_array_equal(ours.components_, X)


def test_small_clusters_become_noise_on_request(device):
    X = np.array([[0.0], [10], [20], [10.5], [20.5], [21]])
    model = tandem.DBSCAN(1, min_samples=1, min_cluster_size=2, device=device).fit(X)
    assert_array_equal(model.labels_, [-1, 0, 1, 0, 1, 1])
    assert_array_equal(model.components_, X[1:])
    assert model.n_clusters_ == 2


def test_float64_rows_are_not_rounded():
    assert tandem.DBSCAN(1, min_samples=1).fit_predict([[0], [1], [2 + 1e-12]]).tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("X", "parameters", "label"),
    [
        (np.ones((10**6, 3), np.float32), {}, 0),
        (np.ones((9, 2)), {"eps": 0}, 0),
        (np.ones((1, 2)), {"min_samples": 1}, 0),
        (np.ones((1, 2)), {}, -1),
        (np.arange(100.0)[:, None], {}, -1),
        (np.arange(10.0**5)[:, None], {"eps": 1e30}, 0),
        (np.arange(100.0)[:, None], {"eps": np.inf}, 0),
        (np.ones((100, 2)), {"min_samples": 10**12}, -1),
    ],
    ids=["twins", "no radius", "one core row", "one row", "all noise", "wide", "endless", "too few rows"],
)
def test_extremes(X, parameters, label, device):
    X = within_reach(X, device)
    cores = len(X) if label == 0 else 0
    model = tandem.DBSCAN(device=device, **parameters).fit(X)
    assert_array_equal(model.labels_, np.full(len(X), label), strict=True)
    assert_array_equal(model.core_sample_indices_, np.arange(cores), strict=True)
    assert (model.n_clusters_, model.components_.shape) == (label + 1, (cores, X.shape[1]))


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame, pl.DataFrame, np.ma.masked_invalid])
def test_a_missing_value_is_named_or_its_row_is_noise(convert, rng):
    X, weights = blobs(rng), rng.integers(0, 3, 300)
    X[[3, 150, 299], [1, 0, 1]] = np.nan, np.inf, np.nan
    with pytest.raises(ValueError, match="row 3, column 1"):
        tandem.DBSCAN().fit(convert(X))
    kept = np.flatnonzero(np.isfinite(X).all(axis=1))
    ours = tandem.DBSCAN(0.1, missing="drop").fit(convert(X), sample_weight=weights)
    theirs = cluster.DBSCAN(0.1).fit(X[kept], sample_weight=weights[kept])
    assert_array_equal(ours.labels_[kept], theirs.labels_)
    assert ours.labels_[[3, 150, 299]].tolist() == [-1] * 3
    assert_array_equal(ours.core_sample_indices_, kept[theirs.core_sample_indices_])
    assert_array_equal(ours.components_, theirs.components_)


def test_only_the_weights_of_kept_rows_must_be_finite():
    with pytest.raises(ValueError, match="sample_weight is inf for row 2"):
        tandem.DBSCAN(missing="drop").fit([[np.nan], [0], [1]], sample_weight=[np.nan, 1, np.inf])


def test_a_pair_counts_at_a_radius_that_is_its_rounded_distance():
    assert tandem.DBSCAN(np.sqrt(3), min_samples=1).fit_predict([[0, 0, 0], [1, 1, 1]]).tolist() == [0, 0]


def test_frames_and_sparse_matrices_give_their_own_core_rows(rng):
    X = blobs(rng)
    theirs = cluster.DBSCAN(0.1).fit(X)
    frame = tandem.DBSCAN(0.1).fit(pd.DataFrame(X, columns=["a", "b"]))
    assert_same(frame, theirs)
    assert frame.feature_names_in_.tolist() == ["a", "b"]
    assert_array_equal(frame.components_, theirs.components_)
    sparse = tandem.DBSCAN(0.1).fit(coo_matrix(X))
    assert_same(sparse, theirs)
    assert issparse(sparse.components_)
    assert_array_equal(sparse.components_.toarray(), theirs.components_)


def test_categories_part_rows():
    frame = pd.DataFrame({"x": [0, 0.1, 0.2, 0.3, 9], "kind": pd.Categorical(list("ababa"))})
    model = tandem.DBSCAN(min_samples=2).fit(frame)
    assert model.labels_.tolist() == [0, 1, 0, 1, -1]
    assert model.components_.tolist() == frame[:4].to_numpy().tolist()
    assert tandem.DBSCAN().fit(frame).components_.shape == (0, 2)
    codes = [[0, 3], [0, 70], [9, 3]]
    assert tandem.DBSCAN(2, min_samples=2, categorical_features=[1]).fit(codes).components_.tolist() == codes[:2]


def test_the_names_of_places_give_their_order():
    places = pd.DataFrame({"ra": [0.001, 6.283, 3], "dec": [1, 1, 1]})
    assert tandem.DBSCAN(0.01, min_samples=1, metric="haversine").fit_predict(places).tolist() == [0, 0, 1]


def test_results_stay_on_the_rows_device_and_a_pickle_has_them_on_the_host(device, rng):
    X = blobs(rng)
    X[7] = np.nan
    for rows, missing in [(X[8:], "refuse"), (X, "drop")]:
        expected = tandem.DBSCAN(0.1, missing=missing, device="cpu").fit(rows)
        model = tandem.DBSCAN(0.1, missing=missing).fit(tandem.Matrix(rows, device))
        assert model.device_ == device
        for name in ("labels_", "core_sample_indices_", "components_"):
            assert str(getattr(model, name).device) == device
            assert_array_equal(getattr(pickle.loads(pickle.dumps(model)), name), getattr(expected, name), strict=True)


def test_a_fit_keeps_neither_its_index_nor_the_rows(device, rng):
    X = blobs(rng, 5000)
    before = tandem.Device(device).memory_in_use
    model = tandem.DBSCAN(1e-9, device=device).fit(X)
    assert tandem.Device(device).memory_in_use - before < model.labels_.nbytes + 4096
    assert not np.shares_memory(tandem.DBSCAN(min_samples=1).fit(X).components_, X)


def test_a_notebook_shows_the_clusters():
    page = tandem.DBSCAN(min_samples=2).fit([[0], [0], [5], [5], [5], [9]])._repr_html_()
    assert ">3, 2<" in page and ">16.7%<" in page


@pytest.mark.parametrize(
    ("parameters", "weights", "error", "message"),
    [
        ({"eps": -1}, None, ValueError, "eps must be 0 or more"),
        ({"eps": np.nan}, None, ValueError, "eps must be 0 or more"),
        ({"eps": "1deg"}, None, TypeError, "eps must be a plain number"),
        ({"min_samples": 0}, None, ValueError, "min_samples must be at least 1"),
        ({"min_samples": 2.5}, None, TypeError, "min_samples must be a whole number"),
        ({"metric": "precomputed"}, None, ValueError, "'precomputed'; choose"),
        ({"metric": euclidean}, None, ValueError, "'function euclidean'; choose"),
        ({"p": 1}, None, ValueError, "only with metric='minkowski'"),
        ({"missing": "fill"}, None, ValueError, "missing must be 'refuse' or 'drop'"),
        ({"leaf_size": 0}, None, ValueError, "leaf_size"),
        ({"n_jobs": 0}, None, ValueError, "n_jobs"),
        ({}, [1, 2], ValueError, r"shape \(2,\), but X has 3 rows"),
        ({}, [0, 0, 0], ValueError, "every sample_weight is zero"),
        ({}, [1, np.nan, 1], ValueError, "row 1"),
    ],
)
def test_bad_parameters_are_named(parameters, weights, error, message):
    with pytest.raises(error, match=message):
        tandem.DBSCAN(**parameters).fit(np.eye(3), sample_weight=weights)


def test_rows_that_are_all_dropped_are_an_error():
    with pytest.raises(ValueError, match="every row of X has a missing value"):
        tandem.DBSCAN(missing="drop").fit(np.full((3, 2), np.nan))
