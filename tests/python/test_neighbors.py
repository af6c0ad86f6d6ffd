import os
import pickle
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors as theirs

import tandem

METRICS = [{}, {"p": 1}, {"p": np.inf}, {"metric": "cosine"}, {"metric": "haversine"}]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("buffers", [None, {"chunks": 5}])
def test_searches_agree_with_scikit_learn(metric, buffers, rng):
    points, queries = rng.uniform(-1, 1, (700, 2)), rng.uniform(-1, 1, (30, 2))
    ours = tandem.NearestNeighbors(radius=0.1, buffers=buffers, **metric).fit(points)
    reference = theirs.NearestNeighbors(radius=0.1, **metric).fit(points)
    for asked in (queries, None):
        assert_array_equal(ours.kneighbors(asked)[1], reference.kneighbors(asked)[1])
        assert_allclose(ours.kneighbors(asked)[0], reference.kneighbors(asked)[0], atol=1e-14)
        lists, expected = (index.radius_neighbors(asked, sort_results=True) for index in (ours, reference))
        assert [rows.tolist() for rows in lists[1]] == [rows.tolist() for rows in expected[1]]
        assert ours.count_neighbors(asked).tolist() == list(map(len, expected[1]))
        graphs = (index.radius_neighbors_graph(asked, mode="distance").toarray() for index in (ours, reference))
        assert_allclose(*graphs, atol=1e-14)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_predictions_agree_with_scikit_learn(device, weights, rng):
    x, y = rng.random((500, 3)), rng.random((500, 2))
    queries = np.vstack([x[:5], rng.random((40, 3))])
    labels = np.array(["x", "y", "z"])[(y * 3).astype(int)]
    for name, targets in [
        ("Regressor", y),
        ("Regressor", y[:, 0]),
        ("Classifier", labels),
        ("Classifier", labels[:, 0]),
    ]:
        ours = getattr(tandem, "KNeighbors" + name)(6, weights=weights, device=device).fit(x, targets)
        reference = getattr(theirs, "KNeighbors" + name)(6, weights=weights).fit(x, targets)
        for asked in (queries, None):
            if name == "Regressor":
                assert_allclose(ours.predict(asked), reference.predict(asked), rtol=1e-13)
            else:
                assert_array_equal(ours.predict(asked), reference.predict(asked))
                assert_allclose(ours.predict_proba(asked), reference.predict_proba(asked), rtol=1e-13)


def test_outlier_factors_agree_with_scikit_learn(device, rng):
    # So large that the 1e-10 which scikit-learn adds to each distance rounds away.
    x, queries = rng.normal(size=(500, 3)) * 2.0**40, rng.normal(size=(30, 3)) * 2.0**41
    ours = tandem.LocalOutlierFactor(novelty=True, contamination=0.1, device=device).fit(x)
    reference = theirs.LocalOutlierFactor(novelty=True, contamination=0.1).fit(x)
    assert_allclose(ours.negative_outlier_factor_, reference.negative_outlier_factor_, rtol=1e-13)
    assert_allclose(ours.decision_function(queries), reference.decision_function(queries), atol=1e-13)
    assert_array_equal(tandem.LocalOutlierFactor().fit_predict(x), theirs.LocalOutlierFactor().fit_predict(x))


def test_a_small_budget_gives_a_buffer_tree_that_saves_and_tunes(device, rng, tmp_path):
    x = rng.random((20_000, 3), np.float32)
    expected = tandem.NearestNeighbors(device="cpu", box=1).fit(x).kneighbors(x[:50])
    index = tandem.NearestNeighbors(device=device, memory_limit="100K", box=1).fit(x)
    assert index.algorithm_ == "buffer_kd_tree"
    assert index.plan_.device_bytes <= 100 * 1024
    index.save(tmp_path / "index")
    tighter = tandem.load(tmp_path / "index", device, memory_limit="50K")
    for held in (index, tighter, tandem.load(tmp_path / "index"), pickle.loads(pickle.dumps(index))):
        assert_array_equal(held.kneighbors(x[:50]), expected)
    best, *_ = index.tune(x[:2000], x[:20])[0]
    assert index.fit(x[:2000]).plan_.chunks == best.chunks


def test_neighbour_models_move_both_ways(rng, tmp_path):
    frame = pd.DataFrame(rng.normal(size=(100, 2)) * [1, 100], columns=["a", "b"]).assign(kind=list("xyzx") * 25)
    frame.to_csv(tmp_path / "table.csv", index=False)

    def command(*words):
        return subprocess.check_output(["tandem", *words, "--quiet"], cwd=tmp_path, text=True).split()[1:]

    model = tandem.KNeighborsClassifier().fit(frame[["b", "a"]], frame["kind"])
    model.save(tmp_path / "from_python")
    assert command("predict", "from_python", "table.csv") == model.predict(frame[["b", "a"]]).tolist()
    command("train", "table.csv", "--target", "kind", "--method", "knn", "-o", "scaled")
    assert tandem.load(tmp_path / "scaled").predict(frame[["a", "b"]]).tolist() == command(
        "predict", "scaled", "table.csv"
    )


def test_only_a_fit_that_succeeds_changes_the_answers(rng):
    X, queries = rng.random((300, 3), np.float32), rng.random((20, 3))
    index = tandem.NearestNeighbors().fit(X).set_params(metric="manhattan")
    index.tune(X[:, :2], queries[:, :2])
    assert_array_equal(index.kneighbors(queries)[1], tandem.NearestNeighbors().fit(X).kneighbors(queries)[1])

    model = tandem.KNeighborsRegressor().fit(X, X[:, 0])
    with pytest.raises(ValueError, match="inconsistent"):
        model.fit(X[:10], X[:, 1])
    with pytest.raises(ValueError, match="not fitted"):
        model.predict(X)


def test_a_result_too_large_is_refused_with_its_size():
    index = tandem.NearestNeighbors(device="cpu").fit(np.zeros((2_000_000, 1), np.float32))
    with pytest.raises(MemoryError, match="TiB"):
        index.kneighbors(n_neighbors=1_000_000)


@pytest.mark.skipif("TANDEM_TEST_DATA" not in os.environ, reason="TANDEM_TEST_DATA is not set")
def test_ten_neighbours_reproduce_the_published_sky_survey_scores():
    def score(estimator, x, y):
        test = np.arange(len(x)) % 5 == 4
        x = (x - x[~test].mean(0)) / x[~test].std(0)
        return estimator(10).fit(x[~test], y[~test]).score(x[test], y[test])

    data = Path(os.environ["TANDEM_TEST_DATA"]) / "data"
    sample = np.vstack([np.loadtxt(data / f"sdss-mgs/SDSS_MGS.{part}") for part in ("train", "test")])
    sky = np.load(data / "sdss-redshift/sdss_galaxy_colors.npy")
    bands = np.column_stack([sky[band] for band in "ugriz"])
    colours = np.column_stack([-np.diff(bands), sky["r"]])
    galaxy = sky["spec_class"] == b"GALAXY"
    scores = [
        score(tandem.KNeighborsRegressor, sample[:, 1:10], sample[:, 0]),
        *(score(tandem.KNeighborsRegressor, x[galaxy], sky["redshift"][galaxy]) for x in (bands, colours)),
        score(tandem.KNeighborsClassifier, bands, galaxy),  # As published, a tied vote goes to the quasars.
    ]
    assert scores == pytest.approx([0.8240, 0.5801, 0.6745, 0.9831], abs=5e-5)


@pytest.mark.parametrize("factor", [2.0**-600, 2.0**500])
def test_a_float32_cosine_index_takes_float64_queries_of_any_length(rng, factor):
    x = rng.normal(size=(20, 3))
    index = tandem.NearestNeighbors(metric="cosine").fit(x.astype(np.float32))
    assert_array_equal(index.kneighbors(x * factor), index.kneighbors(x))
