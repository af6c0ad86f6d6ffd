"""The minimum spanning tree against SciPy's."""

import numpy as np
import pandas as pd
import pytest
from clusterings import METRICS, blobs, device_for, distances, periodic_distances, rows_for, within_reach
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csgraph

import tandem


def expected_tree(gaps, min_samples):
    """SciPy's tree for each pair's rank by (weight, row, row), which leaves no tie, and no 0 to pass for no edge."""
    cores = np.sort(gaps, axis=1)[:, min_samples - 1]
    weights = np.maximum(gaps, np.maximum.outer(cores, cores))
    i, j = np.triu_indices(len(gaps), 1)
    order = np.argsort(weights[i, j], kind="stable")
    ranks = np.zeros_like(gaps)
    ranks[i[order], j[order]] = np.arange(1, len(order) + 1)
    chosen = order[np.sort(csgraph.minimum_spanning_tree(ranks).data).astype(int) - 1]
    return np.column_stack([i[chosen], j[chosen]]), weights[i[chosen], j[chosen]]


@pytest.mark.parametrize("metric", METRICS, ids=str)
@pytest.mark.parametrize("min_samples", [1, 7])
def test_every_metric_gives_scipys_tree(metric, min_samples, device, rng):
    X = rows_for(metric, rng)
    edges, weights = tandem.minimum_spanning_tree(X, min_samples, device=device_for(metric, device), **metric)
    expected = expected_tree(distances(X, metric), min_samples)
    assert_allclose(weights, expected[1], rtol=1e-9, atol=1e-15)
    assert_array_equal(edges, expected[0])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("min_samples", [1, 2, 5, 70])
def test_ties_go_to_the_lower_rows_in_a_box(dtype, min_samples, device, rng):
    X = rng.integers(0, 12, (400, 3))
    edges, weights = tandem.minimum_spanning_tree(X.astype(dtype), min_samples, box=12, device=device)
    expected = expected_tree(periodic_distances(X, 12), min_samples)
    assert_array_equal(edges, expected[0], strict=True)
    assert_array_equal(weights, expected[1].astype(dtype), strict=True)


def test_a_million_twins_join_the_first(device):
    X = within_reach(np.ones((10**6, 2), np.float32), device)
    edges, weights = tandem.minimum_spanning_tree(X, 3, device=device)
    assert not edges[:, 0].any() and not weights.any()
    assert_array_equal(edges[:, 1], np.arange(1, len(X)))


def test_two_categories_are_as_far_apart_as_their_one_hot_columns():
    edges, weights = tandem.minimum_spanning_tree([[0, 3], [0, 70], [1, 3]], categorical_features=[1])
    assert (edges.tolist(), weights.tolist()) == ([[0, 2], [0, 1]], [1, np.sqrt(2)])


def test_one_row_has_no_edge(device):
    edges, weights = tandem.minimum_spanning_tree([[1, 2]], device=device)
    assert (edges.shape, weights.shape) == ((0, 2), (0,))


def test_the_tree_stays_on_the_rows_device(device, rng):
    X = blobs(rng)
    found = tandem.minimum_spanning_tree(tandem.Matrix(X, device))
    for ours, expected in zip(found, tandem.minimum_spanning_tree(X, device="cpu"), strict=True):
        assert str(ours.device) == device
        assert_array_equal(np.ravel(ours), expected.ravel())


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame])
def test_a_missing_value_is_named_or_its_row_is_left_out(convert):
    X = convert(np.array([[0, 0], [1, np.nan], [0, 3], [0, 1]]))
    with pytest.raises(ValueError, match="row 1, column 1"):
        tandem.minimum_spanning_tree(X)
    edges, weights = tandem.minimum_spanning_tree(X, missing="drop")
    assert (edges.tolist(), weights.tolist()) == ([[0, 3], [2, 3]], [1, 2])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"min_samples": 0}, "min_samples must be at least 1"),
        ({"min_samples": 4}, "min_samples is 4, but X has only 3"),
        ({"metric": "precomputed"}, "'precomputed'; choose"),
        ({"p": 1}, "only with metric='minkowski'"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        tandem.minimum_spanning_tree(np.eye(3), **parameters)


def test_rows_beyond_the_devices_memory_are_refused(rng):
    with pytest.raises(ValueError, match=r"one device.*do not fit"):
        tandem.minimum_spanning_tree(rng.random((8000, 2)), device="cpu", memory_limit="200K")
