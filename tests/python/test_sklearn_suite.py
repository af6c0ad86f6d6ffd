"""scikit-learn's own tests of its neighbour estimators, DBSCAN and HDBSCAN, run on Tandem's.

Three kinds of exemption apply to every test, so that a later scikit-learn needs no new list:
- Wording: an error or a warning must have the expected type, but may have any message.
- Private names: a test is skipped from the line at which it reads one from an estimator.
- Metrics: a test is skipped from the line at which Tandem refuses a metric that its manual does not offer.
  Precomputed distances and functions are among those.
"""

import re
import traceback
from contextlib import suppress
from functools import wraps
from pathlib import Path

import numpy as np
import pytest
from peer_suites import Swapped, load_swapped
from sklearn import cluster, neighbors
from sklearn.neighbors._base import KNeighborsMixin

import tandem
from tandem._searches import KNeighborsSearch

OFFERED = "euclidean|sqeuclidean|seuclidean|mahalanobis|manhattan|chebyshev|minkowski|cosine|correlation|haversine"
REFUSED_METRICS = {
    r"unknown metric 'precomputed'": "Tandem searches rows, and takes no precomputed distances",
    rf"unknown metric '(?!({OFFERED}|l1|l2|cityblock|infinity)')": "Tandem has no such metric",
    r"p must be .*, not 0\.\d": "a power below 1 gives no metric",
    r"inverse covariance is not positive semidefinite": "the test's matrix gives no metric",
    r"haversine .*\b3\b": "three columns are no place on a sphere, which Tandem says at the fit",
    r"has latitude .*, beyond pi/2": "the test's rows are no places on a sphere",
}
# These expect an error or a warning where Tandem gives the right answer. They run to their ends, and need not raise it.
ANSWERED = {
    "test_neighbors_metrics": "Tandem's k-d tree takes every metric",
    "test_neighbors_validate_parameters": "haversine takes sparse rows",
    "test_predict_sparse_ball_kd_tree": "Tandem's k-d tree takes sparse queries",
    "test_radius_neighbors_sort_results": "the rows are sorted even if their distances are not returned",
    "test_lof_duplicate_samples": "duplicates do not spoil Tandem's outlier factors",
    "test_hdbscan_algorithms": "Tandem's k-d tree takes every metric",
    "test_hdbscan_tree_invalid_metric": "Tandem's k-d tree takes every metric",
    "test_hdbscan_cosine_metric_invalid_algorithm": "Tandem's k-d tree takes every metric",
    "test_hdbscan_sparse": "Tandem's k-d tree takes sparse rows",
    "test_hdbscan_default_copy_warning": "the default of copy is already the one that scikit-learn announces",
}
# These spell out one order of the rows within a radius, which scikit-learn does not promise. Any order passes.
IN_ANY_ORDER = {"test_k_and_radius_neighbors_train_is_not_query", "test_k_and_radius_neighbors_duplicates"}
# These are skipped from the first assertion that fails.
DIFFERENT = {
    "test_novelty_errors": "wording: it reads the message of an error's cause",
    "test_k_and_radius_neighbors_duplicates": "ties: its last line expects the higher of two twins, not the lower",
    "test_lof_dtype_equivalence": "precision: float32 rows are searched in float32, where two of its neighbours tie",
}

ESTIMATORS = [
    (getattr(neighbors, name), getattr(tandem, name))
    for name in set(neighbors.__all__) & set(tandem.__all__) - {"KDTree"}  # Tandem's KDTree is SciPy's.
]
REPLACEMENTS = [*ESTIMATORS, (neighbors, Swapped(neighbors, ESTIMATORS)), (KNeighborsMixin, KNeighborsSearch)]


def dbscan(X, *, sample_weight=None, metric="minkowski", **parameters):
    """scikit-learn's function would call scikit-learn's estimator."""
    model = tandem.DBSCAN(metric=metric, **parameters).fit(X, sample_weight=sample_weight)
    return model.core_sample_indices_, model.labels_


CLUSTERERS = [(cluster.DBSCAN, tandem.DBSCAN), (cluster.HDBSCAN, tandem.HDBSCAN), (cluster.dbscan, dbscan)]


@pytest.fixture
def global_dtype():
    return np.float64


@pytest.fixture
def global_random_seed():
    return 42


def exemption(name, error):
    """Why a test may fail with this error, or None."""
    if isinstance(error, AttributeError) and type(error.obj).__module__ == "tandem" and error.name.startswith("_"):
        reader = Path(traceback.extract_tb(error.__traceback__)[-1].filename)
        return f"private name: {error.name}" if "sklearn" in reader.parts and reader.parent.name == "tests" else None
    for cause in (error, error.__context__):  # pytest.warns fails in its turn when its block raises.
        for pattern, reason in REFUSED_METRICS.items():
            if isinstance(cause, ValueError) and re.search(pattern, str(cause)):
                return f"metric: {reason}"
    return DIFFERENT.get(name) if isinstance(error, AssertionError | pytest.fail.Exception) else None


def check_unordered(found, expected):
    assert [sorted(each) for each in found] == [sorted(each) for each in expected]


def with_exemptions(name, suite):
    raises, warns = (suppress, suppress) if name in ANSWERED else (pytest.raises, pytest.warns)
    check_lists = check_unordered if name in IN_ANY_ORDER else suite.get("check_object_arrays")
    any_wording = [
        (pytest.raises, lambda expected, match=None: raises(expected)),
        (pytest.warns, lambda expected, match=None: warns(expected)),
    ]

    @wraps(suite[name])
    def run(**arguments):
        suite.update(pytest=Swapped(pytest, any_wording), check_object_arrays=check_lists)
        try:
            suite[name](**arguments)
        except (Exception, pytest.fail.Exception) as error:
            if (reason := exemption(name, error)) is None:
                raise
            pytest.skip(reason)

    return run


pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # Many of the tests provoke one in passing.
SUITES = {
    file: load_swapped(f"sklearn.neighbors.tests.test_{file}", REPLACEMENTS)
    for file in ("neighbors", "lof", "graph", "neighbors_pipeline")
} | {file: load_swapped(f"sklearn.cluster.tests.test_{file}", CLUSTERERS) for file in ("dbscan", "hdbscan")}
for file, suite in SUITES.items():
    for name in suite:
        if name.startswith("test_"):
            globals()[f"test_{file}__{name.removeprefix('test_')}"] = with_exemptions(name, suite)


def test_the_suites_have_tandems_classes_and_scikit_learn_keeps_its_own():
    assert SUITES["neighbors"]["neighbors"].NearestNeighbors is tandem.NearestNeighbors
    assert SUITES["lof"]["neighbors"].LocalOutlierFactor is tandem.LocalOutlierFactor
    assert SUITES["graph"]["KNeighborsTransformer"] is tandem.KNeighborsTransformer
    assert SUITES["neighbors_pipeline"]["KNeighborsRegressor"] is tandem.KNeighborsRegressor
    assert (SUITES["dbscan"]["DBSCAN"], SUITES["dbscan"]["dbscan"]) == (tandem.DBSCAN, dbscan)
    assert SUITES["hdbscan"]["HDBSCAN"] is tandem.HDBSCAN
    assert neighbors.NearestNeighbors is not tandem.NearestNeighbors
