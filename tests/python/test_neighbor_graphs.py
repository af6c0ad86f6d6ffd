"""The transformers, alone and in front of scikit-learn's estimators that take a precomputed graph."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.neighbors
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs
from sklearn.manifold import TSNE, Isomap, SpectralEmbedding
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import (
    check_get_feature_names_out_error,
    check_transformer_get_feature_names_out_pandas,
)

import tandem

X, QUERIES = np.split(make_blobs(330, 3, centers=3, center_box=(-2, 2), random_state=0)[0], [300])
K, RADIUS = "KNeighborsTransformer", "RadiusNeighborsTransformer"


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize("name", [K, RADIUS])
def test_a_graph_is_scikit_learns(device, name, mode):
    ours, theirs = getattr(tandem, name)(mode=mode, device=device), getattr(sklearn.neighbors, name)(mode=mode)
    for graph, expected in [
        (ours.fit_transform(X), theirs.fit_transform(X)),
        (pickle.loads(pickle.dumps(ours)).transform(QUERIES), theirs.transform(QUERIES)),
    ]:
        assert graph.format == "csr"
        np.testing.assert_array_equal(graph.indptr, expected.indptr)  # So the zeros are stored.
        np.testing.assert_allclose(graph.toarray(), expected.toarray(), rtol=1e-15)
        assert all((np.diff(row) >= 0).all() for row in np.split(graph.data, graph.indptr[1:-1]))
    np.testing.assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())


@pytest.mark.parametrize(
    ("name", "parameters", "last"),
    [
        (
            K,
            {"n_neighbors": 31},
            TSNE(metric="precomputed", perplexity=10, init="random", max_iter=250, random_state=0),
        ),
        (K, {"n_neighbors": 10}, Isomap(n_neighbors=10, metric="precomputed", eigen_solver="dense")),
        (RADIUS, {"radius": 0.5}, DBSCAN(0.5, metric="precomputed")),
        (
            K,
            {"n_neighbors": 10},
            SpectralEmbedding(n_neighbors=10, affinity="precomputed_nearest_neighbors", random_state=0),
        ),
    ],
)
def test_a_pipeline_gives_what_it_does_with_scikit_learns_search(name, parameters, last):
    method = "fit_predict" if isinstance(last, DBSCAN) else "fit_transform"
    ours, theirs = (
        getattr(make_pipeline(getattr(library, name)(**parameters), last), method)(X)
        for library in (tandem, sklearn.neighbors)
    )
    assert len(np.unique(ours)) > 2
    np.testing.assert_allclose(ours, theirs, atol=1e-9)


@pytest.mark.parametrize("name", [K, RADIUS])
def test_feature_names_pass_scikit_learns_checks(name):
    for check in (check_get_feature_names_out_error, check_transformer_get_feature_names_out_pandas):
        check(name, getattr(tandem, name)())


def test_a_dropped_row_keeps_its_row_and_its_column():
    frame = pd.DataFrame({"x": [0, np.nan, 1, 3]})
    transformer = tandem.KNeighborsTransformer(n_neighbors=1, missing="drop")
    graph = transformer.fit_transform(frame)
    assert graph.toarray().tolist() == [[0, 0, 1, 0], [0, 0, 0, 0], [1, 0, 0, 0], [0, 0, 2, 0]]
    assert len(transformer.get_feature_names_out()) == 4
