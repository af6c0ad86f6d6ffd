"""Checks of the results that clustering.py times."""

from typing import Any

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import coo_matrix, csgraph
from tree_questions import distances_from
from workloads import Array

import tandem

MARGIN = 1e-4  # NumPy's distances are float64, so a pair this near the radius may count or not.


def on_host(array: Any) -> Any:
    return np.asarray(array.cpu() if hasattr(array, "cpu") else array)


def column(array: Any) -> Any:
    return on_host(array).ravel()


def labels_of_cores(model: tandem.DBSCAN) -> Any:
    labels, cores = column(model.labels_), column(model.core_sample_indices_)
    of_cores = np.full_like(labels, -1)
    of_cores[cores] = labels[cores]
    return of_cores


def check_dbscan(table: Array, model: tandem.DBSCAN) -> None:
    """Two rows each of the core, the borders and the noise obey the rules, by NumPy's distances."""
    labels, of_cores = column(model.labels_), labels_of_cores(model)
    for is_of_kind in (of_cores >= 0, labels > of_cores, labels < 0):
        for row in np.flatnonzero(is_of_kind)[:2]:
            distances = distances_from(table, row, model.box is not None)
            surely, perhaps = (of_cores[distances <= model.eps * (1 + margin)] for margin in (-MARGIN, MARGIN))
            if of_cores[row] >= 0:
                assert len(perhaps) >= model.min_samples and set(surely.tolist()) <= {-1, labels[row]}
            else:
                assert len(surely) < model.min_samples and (labels[row] < 0 or labels[row] in perhaps)
                assert all(0 <= labels[row] <= label for label in surely[surely >= 0])


def check_tree(table: Array, edges: Any, weights: Any, min_samples: int) -> None:
    """The edges connect all rows, and three of them have NumPy's weights."""
    graph = coo_matrix((np.ones(len(edges), bool), edges.T), (len(table), len(table)))
    assert len(edges) == len(table) - 1 and csgraph.connected_components(graph, directed=False)[0] == 1
    for at in (0, len(edges) // 2, -1):
        each = [distances_from(table, row, False) for row in edges[at]]
        cores = [np.partition(distances, min_samples - 1)[min_samples - 1] for distances in each]
        assert_allclose(weights[at], max(each[0][edges[at, 1]], *cores), rtol=MARGIN)


def check_cut(rows: Any, model: tandem.HDBSCAN, min_samples: int, eps: float) -> None:
    """A cut through the hierarchy has the clusters of DBSCAN's core rows."""
    flat = tandem.DBSCAN(eps, min_samples=min_samples, device=model.device).fit(rows)
    assert_array_equal(column(model.dbscan_clustering(eps, 1)), labels_of_cores(flat))
