"""The peers of clustering.py. Each runs in a process of its own, with limits on its time and memory."""

import importlib.util
import os
import resource
import signal
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from measure import timed
from run import isolated
from workloads import Array

MOST_SECONDS = 300


def dbscan_package(rows: Any, eps: float, min_samples: int) -> tuple[Any, Any]:
    from dbscan import DBSCAN

    labels, is_core = DBSCAN(rows, eps, min_samples)
    return labels, np.flatnonzero(is_core)


def sklearn_dbscan(rows: Any, eps: float, min_samples: int) -> tuple[Any, Any]:
    from sklearn.cluster import DBSCAN

    model = DBSCAN(eps, min_samples=min_samples, n_jobs=-1).fit(rows)
    return model.labels_, model.core_sample_indices_


def quitefastmst_weights(rows: Any, min_samples: int) -> Any:
    from quitefastmst import mst_euclid

    return mst_euclid(rows, M=min_samples - 1)[0]  # M does not count the row itself.


def fast_hdbscan_labels(rows: Any, min_cluster_size: int, min_samples: int) -> Any:
    from fast_hdbscan import HDBSCAN

    return HDBSCAN(min_cluster_size=min_cluster_size, min_samples=min_samples - 1).fit_predict(rows)  # Nor does this.


def sklearn_hdbscan(rows: Any, min_cluster_size: int, min_samples: int) -> Any:
    from sklearn.cluster import HDBSCAN

    return HDBSCAN(min_cluster_size, min_samples, n_jobs=-1, copy=False).fit_predict(rows)


@dataclass(frozen=True)
class Peer:
    name: str
    package: str
    cluster: Callable[..., Any]
    dtype: str  # The one that it works in, to which the rows are converted untimed.

    def is_installed(self) -> bool:
        return importlib.util.find_spec(self.package) is not None

    def run(self, table: Array, *arguments: Any) -> tuple[float, Any]:
        """The least time of up to three runs, and the result. Beyond a limit: MemoryError or BrokenProcessPool."""
        return isolated(self._run_here, table, arguments)

    def _run_here(self, table: Array, arguments: tuple[Any, ...]) -> tuple[float, Any]:
        signal.alarm(MOST_SECONDS)
        half = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
        resource.setrlimit(resource.RLIMIT_DATA, (half, half))
        rows = table.astype(self.dtype)
        self.cluster(rows[:2000], *arguments)  # Imports, and compiles.
        seconds, result = timed(lambda: self.cluster(rows, *arguments))
        for _ in range(2 if seconds < 5 else 0):
            seconds = min(seconds, timed(lambda: self.cluster(rows, *arguments))[0])
        return seconds, result


DBSCAN_PACKAGE = Peer("`dbscan`", "dbscan", dbscan_package, "float64")
SKLEARN_DBSCAN = Peer("scikit-learn", "sklearn", sklearn_dbscan, "float64")
QUITEFASTMST = Peer("quitefastmst", "quitefastmst", quitefastmst_weights, "float32")
FAST_HDBSCAN = Peer("fast_hdbscan", "fast_hdbscan", fast_hdbscan_labels, "float32")
SKLEARN_HDBSCAN = Peer("scikit-learn", "sklearn", sklearn_hdbscan, "float64")
