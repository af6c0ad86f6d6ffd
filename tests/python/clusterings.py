"""Rows to cluster, and ways to compare clusterings."""

import numpy as np
from scipy.spatial.distance import cdist

import tandem

COVARIANCE = np.array([[2, 0.5], [0.5, 1]])
# Tandem and scikit-learn take these parameters alike.
METRICS = [
    *({"metric": name} for name in ("euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine", "correlation")),
    {"metric": "haversine"},
    {"metric": "minkowski", "metric_params": {"p": 3}},
    {"metric": "minkowski", "metric_params": {"p": 1, "w": np.array([2, 0.5])}},
    {"metric": "seuclidean", "metric_params": {"V": np.array([2, 0.5])}},
    {"metric": "mahalanobis", "metric_params": {"VI": COVARIANCE}},
]


def blobs(rng, rows=300, columns=2):
    """Clusters of unequal size and width, and some noise, all between -1.5 and 1.5."""
    owner = rng.choice(5, rows, p=[0.35, 0.25, 0.2, 0.1, 0.1])
    spread = np.array([0.06, 0.02, 0.1, 0.04, 0.5])[owner, None]
    return np.tanh(rng.uniform(-1, 1, (5, columns))[owner] + spread * rng.normal(size=(rows, columns))) * 1.5


def rows_for(metric, rng):
    """Two columns have only three correlations, and their cosine has only one dimension."""
    return blobs(rng, columns=4 if metric["metric"] in ("correlation", "cosine") else 2)


def device_for(metric, device):
    return "cpu" if metric.get("metric_params", {}).get("p") == 3 else device


def within_reach(X, device):
    """PoCL takes minutes to walk for a million rows, so it gets fewer."""
    return X if device == "cpu" or tandem.Device(device).is_gpu else X[:5000]


def distances(X, metric):
    """All pairs' distances, by SciPy or by the formula."""
    if metric["metric"] != "haversine":
        return cdist(X, X, metric["metric"], **metric.get("metric_params", {}))
    halves = np.sin((X[:, None] - X) / 2) ** 2
    return 2 * np.arcsin(np.sqrt(halves[..., 0] + np.outer(*[np.cos(X[:, 0])] * 2) * halves[..., 1]))


def periodic_distances(X, period):
    gaps = np.abs(X[:, None] - X) % period
    return np.linalg.norm(np.minimum(gaps, period - gaps), axis=2)


def by_first_row(labels):
    """The same partition, with its clusters numbered in the order of their first rows."""
    numbers = {}
    return np.array([label if label < 0 else numbers.setdefault(label, len(numbers)) for label in labels])
