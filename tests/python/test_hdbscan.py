"""HDBSCAN against scikit-learn's where no edges tie, and against its own promises where they do."""

import io
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from clusterings import METRICS, blobs, by_first_row, device_for, rows_for, within_reach
from command_line import run
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_matrix
from sklearn import cluster
from sklearn.exceptions import NotFittedError

import tandem

LINE = np.array([[0, 1, 2, 3, 4.5, 50, 51, 52, 53, 54.5, 200]]).T


def assert_as_in_scikit_learn(X, device, **parameters):
    """With a min_samples of 1 or 2, an edge's weight is its own distance, so none tie."""
    ours = tandem.HDBSCAN(device=device, **parameters).fit(X)
    theirs = cluster.HDBSCAN(copy=True, algorithm="brute", **parameters).fit(X)
    assert_array_equal(ours.labels_, by_first_row(theirs.labels_))
    assert_allclose(ours.probabilities_, theirs.probabilities_, rtol=1e-6)
    assert ours.n_clusters_ == theirs.labels_.max() + 1 > 0


def with_gaps(rng):
    X = blobs(rng)
    X[[3, 150, 298, 299], [1, 0, 0, 1]] = np.nan, np.inf, -np.inf, np.nan
    X[298, 1] = np.nan
    return X, [3, 150, 298, 299]


@pytest.mark.parametrize("metric", METRICS, ids=str)
def test_every_metric_gives_scikit_learns_clusters(metric, device, rng):
    X = rows_for(metric, rng)
    assert_as_in_scikit_learn(X, device_for(metric, device), min_cluster_size=12, min_samples=1, **metric)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"min_cluster_size": 2},
        {"cluster_selection_method": "leaf"},
        {"max_cluster_size": 40},
        {"allow_single_cluster": True, "min_cluster_size": 160},
    ],
    ids=str,
)
def test_every_selection_is_scikit_learns(parameters, seed):
    X = blobs(np.random.default_rng(seed))
    assert_as_in_scikit_learn(X, "cpu", **{"min_cluster_size": 8, "min_samples": 1, **parameters})


@pytest.mark.parametrize("method", ["eom", "leaf"])
@pytest.mark.parametrize(
    ("epsilon", "alpha", "count"), [(0, 1, 4), (7, 1, 4), (9, 1, 3), (19, 1, 2), (9, 2, 3), (10, 2, 2)]
)
def test_clusters_that_part_below_the_epsilon_stay_together(method, epsilon, alpha, count):
    """scikit-learn 1.9 fails on such rows with NumPy 2.4. The clusters part at 8, 19 and 88, divided by alpha."""
    X = np.add.outer([0, 10, 100, 121], [0, 1, 2]).reshape(-1, 1)
    model = tandem.HDBSCAN(3, 1, epsilon + 0.1, alpha=alpha, cluster_selection_method=method).fit(X)
    assert model.labels_.tolist() == np.repeat({4: [0, 1, 2, 3], 3: [0, 0, 1, 2], 2: [0, 0, 1, 1]}[count], 3).tolist()


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame, csr_matrix])
def test_the_centres_are_scikit_learns(convert, device, rng):
    X = blobs(rng)
    parameters = {"min_cluster_size": 12, "min_samples": 1, "store_centers": "both"}
    ours = tandem.HDBSCAN(device=device, **parameters).fit(convert(X))
    theirs = cluster.HDBSCAN(copy=True, **parameters).fit(X)
    order = [theirs.labels_[ours.labels_ == label][0] for label in range(ours.n_clusters_)]
    assert_allclose(ours.centroids_, theirs.centroids_[order], rtol=1e-9)
    assert_array_equal(ours.medoids_, theirs.medoids_[order])
    assert not hasattr(ours.set_params(store_centers="medoid").fit(X), "centroids_")


def test_a_centroid_lies_across_the_face_of_a_box():
    X = np.array([[98, 99, 0, 1, 2, 48, 49, 50, 51, 52]]).T + 0.5
    assert_allclose(tandem.HDBSCAN(3, 1, store_centers="centroid", box=100).fit(X).centroids_, [[0.5], [50.5]])


def test_a_category_has_a_medoid_but_no_mean():
    frame = pd.DataFrame({"x": [0, 0.1, 0.2] * 2, "kind": pd.Categorical(list("aaabbb"))})
    model = tandem.HDBSCAN(3, 1, store_centers="medoid").fit(frame)
    assert model.medoids_.tolist() == [[0.1, "a"], [0.1, "b"]]
    assert model.predict(frame[::-1]).tolist() == [1, 1, 1, 0, 0, 0]
    with pytest.raises(ValueError, match="a category has no mean"):
        model.set_params(store_centers="both").fit(frame)


@pytest.mark.parametrize("method", ["eom", "leaf"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_neither_the_order_of_the_rows_nor_the_device_changes_a_cluster(method, dtype, device, rng):
    for X in (blobs(rng, 500).astype(dtype), (blobs(rng, 500) * 20).round().astype(dtype)):
        first = tandem.HDBSCAN(8, cluster_selection_method=method, device="cpu").fit(X)
        order = rng.permutation(len(X))
        again = tandem.HDBSCAN(8, cluster_selection_method=method, device=device).fit(X[order])
        assert first.n_clusters_ > 1
        assert_array_equal(again.labels_, by_first_row(first.labels_[order]))
        assert_array_equal(again.probabilities_, first.probabilities_[order])


@pytest.mark.parametrize("min_samples", [1, 4, 9])
def test_a_cut_has_the_clusters_of_dbscans_core_rows(min_samples, device, rng):
    X = (blobs(rng, 500) * 30).round()
    model = tandem.HDBSCAN(min_samples=min_samples, device=device).fit(X)
    for eps in (1, 2, 3.5, 5):
        flat = cluster.DBSCAN(eps, min_samples=min_samples).fit(X)
        of_cores = np.where(np.isin(np.arange(len(X)), flat.core_sample_indices_), flat.labels_, -1)
        assert_array_equal(model.dbscan_clustering(eps, 1), of_cores)
        large = np.where(np.bincount(of_cores + 1)[of_cores + 1] >= 5, of_cores, -1)
        assert_array_equal(model.dbscan_clustering(eps), by_first_row(large))


@pytest.mark.parametrize(
    ("X", "parameters", "label"),
    [
        (np.ones((10**6, 2), np.float32), {"allow_single_cluster": True}, 0),
        (np.ones((100, 2)), {}, -1),
        (np.ones((1, 2)), {"min_samples": 1}, -1),
        (np.arange(100.0)[:, None], {"min_samples": 1}, -1),
        (np.arange(100.0)[:, None], {"min_samples": 1, "allow_single_cluster": True}, 0),
        (LINE, {"min_cluster_size": 50, "min_samples": 2}, -1),
    ],
    ids=["a million twins", "twins", "one row", "all noise", "one cluster", "too few rows"],
)
def test_extremes(X, parameters, label, device):
    X = within_reach(X, device)
    model = tandem.HDBSCAN(store_centers="both", device=device, **parameters).fit(X)
    assert_array_equal(model.labels_, np.full(len(X), label), strict=True)
    assert_array_equal(model.probabilities_, np.full(len(X), label + 1.0), strict=True)
    assert model.centroids_.shape == model.medoids_.shape == (label + 1, X.shape[1])


@pytest.mark.parametrize("dtypes", [("f4", "f4"), ("f4", "f8"), ("f8", "f4"), ("f8", "f8")])
def test_new_rows_join_the_clusters(dtypes, device):
    model = tandem.HDBSCAN(4, 2, device=device).fit(LINE.astype(dtypes[0]))
    new = np.array([[1.5], [52.5], [-10], [1000]], dtypes[1])
    labels, probabilities = model.predict(new, return_probabilities=True)
    assert labels.tolist() == model.predict(new).tolist() == [0, 1, 0, -1]
    assert_allclose(
        probabilities, [1, 1, 1 / 11, 0]
    )  # The second nearest row to -10 is at 11, and the cluster ends at 1.


def test_new_rows_that_the_fitted_dtype_would_spoil_are_refused():
    with pytest.raises(ValueError, match="float32 would round 16777217"):
        tandem.HDBSCAN(4).fit(LINE.astype(np.float32)).predict([[2**24 + 1]])


def test_changing_the_attributes_changes_no_answer():
    model = tandem.HDBSCAN(4, 2).fit(LINE)
    expected = model.predict(LINE, return_probabilities=True)
    model.labels_[:], model.probabilities_[:] = 7, 0
    assert_array_equal(model.predict(LINE, return_probabilities=True), expected)


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame, pl.DataFrame, csr_matrix])
def test_rows_with_gaps_are_labelled_dropped_or_refused(convert, rng):
    X, gaps = with_gaps(rng)
    whole = tandem.HDBSCAN(store_centers="both").fit(np.delete(X, gaps, axis=0))
    with pytest.warns(tandem.DataWarning, match=r"row 3, column 1 .*is missing; rows left out: 4 of 300"):
        labelled = tandem.HDBSCAN(store_centers="both").fit(convert(X))
    dropped = tandem.HDBSCAN(store_centers="both", missing="drop").fit(convert(X))
    for model, labels, firmness in [(labelled, [-3, -2, -3, -3], [np.nan, 0, np.nan, np.nan]), (dropped, -1, 0)]:
        assert_array_equal(model.labels_[gaps], labels)
        assert_array_equal(model.probabilities_[gaps], firmness)
        assert_array_equal(model.dbscan_clustering(0.1)[gaps], labels)
        for name in ("labels_", "probabilities_"):
            assert_array_equal(np.delete(getattr(model, name), gaps), getattr(whole, name))
        assert_array_equal(model.centroids_, whole.centroids_)
        assert_array_equal(model.medoids_, whole.medoids_)
    with pytest.raises(ValueError, match="row 3, column 1"):
        tandem.HDBSCAN(missing="refuse").fit(convert(X))


def test_new_rows_with_gaps_are_treated_as_the_fitted_ones():
    model, new = tandem.HDBSCAN(4, 2).fit(LINE), [[np.inf], [1], [np.nan]]
    with pytest.warns(tandem.DataWarning, match="row 0, column 0 is infinite"):
        assert_array_equal(model.predict(new, return_probabilities=True), [[-2, 0, -3], [0, 1, np.nan]])
    assert model.set_params(missing="drop").predict(new).tolist() == [-1, 0, -1]
    assert model.predict([[np.nan]]).tolist() == [-1]
    with pytest.raises(ValueError, match="row 0, column 0"):
        model.set_params(missing="refuse").predict(new)


def test_values_whose_sum_overflows_are_no_gaps():
    X = LINE[:10].repeat(100, axis=0)
    assert tandem.HDBSCAN(400).fit_predict(X * 1e305).tolist() == [0] * 500 + [1] * 500


@pytest.mark.filterwarnings("ignore::tandem.DataWarning")
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"missing": "drop", "box": [3, 0], "alpha": 1.5, "cluster_selection_method": "leaf"},
        {"metric": "haversine", "cluster_selection_epsilon": 0.1, "max_cluster_size": 90},
        {"metric": "minkowski", "metric_params": {"p": 3}, "allow_single_cluster": True},
    ],
    ids=str,
)
def test_a_file_and_a_pickle_keep_every_label(parameters, device, rng, tmp_path):
    X, new = pd.DataFrame(with_gaps(rng)[0], columns=["a", "b"]), pd.DataFrame(blobs(rng), columns=["a", "b"])
    device = device_for(parameters, device)
    model = tandem.HDBSCAN(7, 4, store_centers="both", device=device, **parameters).fit(X)
    model.save(tmp_path / "clusters.tandem")
    loaded, unpickled = tandem.load(tmp_path / "clusters.tandem", device), pickle.loads(pickle.dumps(model))
    unstored = {"store_centers": None, "missing": "label"}
    assert loaded.get_params() == {**model.get_params(), **unstored}
    assert_array_equal(unpickled.medoids_, model.medoids_)
    for opened in (loaded, unpickled):
        for name in ("labels_", "probabilities_", "n_clusters_", "feature_names_in_", "device_"):
            assert_array_equal(getattr(opened, name), getattr(model, name))
        assert_array_equal(opened.predict(new, True), model.predict(new, True))
        assert_array_equal(opened.dbscan_clustering(0.1), model.dbscan_clustering(0.1))
        opened.save(tmp_path / "again.tandem")
        assert (tmp_path / "again.tandem").read_bytes() == (tmp_path / "clusters.tandem").read_bytes()


def test_pickles_of_version_5_open():
    """Both were fitted on LINE and then a missing value."""
    flat, nested = pickle.loads((Path(__file__).parents[1] / "data/version_5/clusters.pickle").read_bytes())
    assert (repr(flat), flat.n_clusters_) == ("DBSCAN(eps=1, min_samples=3, missing='drop')", 2)
    assert flat.labels_.tolist() == [0, 0, 0, 0, -1, 1, 1, 1, 1, -1, -1, -1]
    assert_array_equal(flat.components_, LINE[flat.core_sample_indices_])
    assert repr(nested) == "HDBSCAN(min_cluster_size=4, min_samples=2, store_centers='medoid')"
    assert nested.labels_.tolist() == [0] * 5 + [1] * 5 + [-1, -3]
    assert (nested.medoids_.tolist(), nested.predict([[52.5]]).tolist()) == ([[2], [52]], [1])


@pytest.mark.filterwarnings("ignore::tandem.DataWarning")
def test_results_stay_on_the_rows_device(device, rng):
    for X in (blobs(rng), with_gaps(rng)[0]):
        expected = tandem.HDBSCAN(store_centers="both", device="cpu").fit(X)
        model = tandem.HDBSCAN(store_centers="both").fit(rows := tandem.Matrix(X, device))
        assert model.device_ == device
        for observe in (
            *(lambda m, x, n=name: getattr(m, n) for name in ("labels_", "probabilities_", "centroids_", "medoids_")),
            lambda m, x: m.predict(x),
            lambda m, x: m.dbscan_clustering(0.1),
        ):
            assert str(observe(model, rows).device) == device
            assert_array_equal(np.ravel(observe(model, rows)), observe(expected, X).ravel())
            assert_array_equal(observe(pickle.loads(pickle.dumps(model)), X), observe(expected, X), strict=True)


def test_a_fit_that_fails_leaves_nothing_of_the_last():
    model = tandem.HDBSCAN(4).fit(LINE)
    with pytest.raises(ValueError, match="min_samples is 4, but X has only 3"):
        model.fit(LINE[:3])
    assert not hasattr(model, "labels_")
    with pytest.raises(NotFittedError):
        model.predict(LINE)


@pytest.mark.parametrize(
    ("parameters", "error", "message"),
    [
        ({"min_cluster_size": 1}, ValueError, "min_cluster_size must be at least 2"),
        ({"min_samples": 0}, ValueError, "min_samples must be at least 1"),
        ({"max_cluster_size": 0.5}, TypeError, "max_cluster_size must be a whole number"),
        ({"cluster_selection_epsilon": -1}, ValueError, "cluster_selection_epsilon must be 0 or more"),
        ({"cluster_selection_method": "best"}, ValueError, "'best'.*eom"),
        ({"alpha": 0}, ValueError, "alpha must be"),
        ({"allow_single_cluster": "no"}, TypeError, "allow_single_cluster must be"),
        ({"store_centers": True}, ValueError, "store_centers must be"),
        ({"metric": "precomputed"}, ValueError, "'precomputed'; choose"),
        ({"missing": "guess"}, ValueError, "missing must be"),
        ({"algorithm": "buffer_kd_tree"}, ValueError, "one device"),
        ({"n_jobs": 0}, ValueError, "n_jobs"),
    ],
)
def test_bad_parameters_are_named(parameters, error, message):
    with pytest.raises(error, match=message):
        tandem.HDBSCAN(**parameters).fit(LINE)


def test_python_and_the_command_line_read_each_others_clusters_in_their_own_units(rng, tmp_path):
    places = pd.DataFrame(blobs(rng), columns=["lon", "lat"])
    new = np.degrees(places) + 0.5
    new.to_csv(tmp_path / "new.csv", index=False)
    places.loc[[4, 299], "lat"] = np.nan
    np.degrees(places).to_csv(tmp_path / "places.csv", index=False)
    model = tandem.HDBSCAN(9, cluster_selection_epsilon=np.radians(4), metric="haversine", missing="drop").fit(places)
    model.save(tmp_path / "python.tandem")
    run(tmp_path, "cluster places.csv --min-size 9 --epsilon 4 --missing drop -o labels.csv --save command.tandem")

    loaded = tandem.load(tmp_path / "command.tandem")
    assert loaded.cluster_selection_epsilon == pytest.approx(np.radians(4))
    assert_array_equal(loaded.labels_, model.labels_)
    assert_array_equal(loaded.dbscan_clustering(0.05), model.dbscan_clustering(0.05))
    labels, probabilities = model.predict(np.radians(new), return_probabilities=True)
    assert_array_equal(loaded.predict(np.radians(new)), labels)
    printed = pd.read_csv(io.StringIO(run(tmp_path, "predict python.tandem new.csv").stdout))
    assert_array_equal(printed["cluster"], labels)
    assert_allclose(printed["probability"], probabilities, rtol=1e-9)
