"""Times DBSCAN, the spanning tree and HDBSCAN beside their peers, checks the results, and prints a table.

A time is the least of three after a first call, and covers the build. On a GPU the rows are already there and the
results stay there, and they must equal the CPU's. A slow peer gets fewer rows, and is compared with Tandem on those.
"""

import argparse
from collections.abc import Callable, Generator, Iterator
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
import workloads
from cluster_checks import check_cut, check_dbscan, check_tree, column, on_host
from cluster_contenders import DBSCAN_PACKAGE, FAST_HDBSCAN, QUITEFASTMST, SKLEARN_DBSCAN, SKLEARN_HDBSCAN, Peer
from hard_searches import Row, print_cases
from measure import timed
from numpy.testing import assert_allclose, assert_array_equal
from run import duration
from sklearn.metrics import adjusted_rand_score
from workloads import Array, linking_length

import tandem

MIN_SAMPLES, MIN_CLUSTER_SIZE = 10, 100  # For HDBSCAN.
Job = Callable[[Any, str], Any]  # From rows and a device to a result.


@lru_cache(4)
def table_of(name: str, rows: int) -> Array:
    table: Array = getattr(workloads, name)(rows)
    return table


def placed(device: str, table: Any) -> Any:
    if not device.startswith("cuda"):
        return table if device == "cpu" else tandem.Matrix(table, device)
    import torch

    return torch.from_numpy(table).to(device)


def least(device: str, job: Job, table: Array) -> tuple[float, Any]:
    rows = placed(device, table)

    def work() -> Any:
        result = job(rows, device)
        tandem.Device(device).synchronize()
        return result

    result = work()
    return min(timed(work)[0] for _ in range(3)), result


def described(labels: Any) -> str:
    return f"{labels.max() + 1:,} clusters, {np.mean(labels < 0):.1%} noise"


def spanning_tree(rows: Any, device: str) -> Any:
    return tandem.minimum_spanning_tree(rows, MIN_SAMPLES, device=device)


def hdbscan(rows: Any, device: str) -> tandem.HDBSCAN:
    return tandem.HDBSCAN(MIN_CLUSTER_SIZE, MIN_SAMPLES, device=device).fit(rows)


@dataclass(frozen=True)
class Cases:
    scale: float
    has_peers: bool

    def halos(self, device: str) -> Iterator[Row]:
        rows = self._scaled(2_000_000 if device == "cpu" else 10_000_000)
        yield from self._dbscan(device, "halos", rows, "friends-of-friends in the box", linking_length, 1, box=1)
        yield from self._dbscan(device, "halos", rows, "without the box", linking_length, 1, 0.0197, 2_000_000)

    def trips(self, device: str) -> Iterator[Row]:
        rows = self._scaled(2_000_000 if device == "cpu" else 10_000_000)
        yield from self._dbscan(device, "trips", rows, "eps 0.1, 50 samples", lambda _: 0.1, 50, 0.0368, 50_000)

    def topics(self, device: str) -> Iterator[Row]:
        rows = self._scaled(1_000_000)
        yield from self._dbscan(device, "topics", rows, "eps 0.15, 10 samples", lambda _: 0.15, 10, 0.0262, 200_000)

    def hierarchy(self, device: str) -> Iterator[Row]:
        rows = self._scaled(1_000_000)
        tree_seconds, weights, seconds = yield from self._hdbscan(device, rows, 0.0377)
        if not self.has_peers:
            return

        def by_weights(table: Array, peer_seconds: float, found: Any) -> str:
            assert_allclose(np.sum(weights, dtype=float), np.sum(found, dtype=float), rtol=1e-6)
            return f"{peer_seconds / tree_seconds:.1f}x the tree, {peer_seconds / seconds:.1f}x HDBSCAN; equal weight"

        def by_labels(table: Array, peer_seconds: float, found: Any) -> str:
            ours, model = least(device, hdbscan, table)
            agreement = adjusted_rand_score(column(model.labels_), found)
            assert agreement > 0.9, agreement  # The peers order tied edges arbitrarily.
            return f"{peer_seconds / ours:,.1f}x Tandem's {duration(ours)}; adjusted Rand index {agreement:.4f}"

        yield from self._beside(QUITEFASTMST, table_of("topics", rows), by_weights, MIN_SAMPLES)
        for peer, most in ((FAST_HDBSCAN, 100_000), (SKLEARN_HDBSCAN, 50_000)):
            table = table_of("topics", self._scaled(most))
            yield from self._beside(peer, table, by_labels, MIN_CLUSTER_SIZE, MIN_SAMPLES)

    def large_hierarchy(self, device: str) -> Iterator[Row]:
        yield from self._hdbscan(device, self._scaled(10_000_000), 0.36)

    def _scaled(self, rows: int) -> int:
        return max(5000, int(rows * self.scale))

    def _remark(self, device: str, job: Job, name: str, rows: int, seconds: float, arborx: float | None) -> str:
        """`arborx` is ArborX's stored time on an H200. For HDBSCAN it covers no labels."""
        growth = f"{seconds / least(device, job, table_of(name, rows // 10))[0]:.1f}x a tenth of the rows"
        if arborx is None or self.scale != 1 or not device.startswith("cuda"):
            return growth
        return f"{growth}; ArborX's stored time on an H200 is {duration(arborx)}"

    def _beside(
        self, peer: Peer, table: Array, judge: Callable[[Array, float, Any], str], *arguments: Any
    ) -> Iterator[Row]:
        if not peer.is_installed():
            return
        label = f"{peer.name}, {len(table):,} rows"
        try:
            seconds, found = peer.run(table, *arguments)
        except (MemoryError, BrokenProcessPool):
            print(f"| {label} | failed | it ran out of time or memory, or crashed |", flush=True)
        else:
            yield label, seconds, judge(table, seconds, found)

    def _dbscan(
        self,
        device: str,
        name: str,
        rows: int,
        label: str,
        eps_for: Callable[[int], float],
        min_samples: int,
        arborx: float | None = None,
        sklearn_rows: int = 0,
        box: float | None = None,
    ) -> Iterator[Row]:
        def job(given: Any, on: str) -> tandem.DBSCAN:
            return tandem.DBSCAN(eps_for(len(given)), min_samples=min_samples, box=box, device=on).fit(given)

        def judge(peer: Peer, table: Array, peer_seconds: float, found: Any) -> str:
            ours = seconds if len(table) == rows else least(device, job, table)[0]
            ratio, wide = f"{peer_seconds / ours:,.1f}x Tandem's {duration(ours)}", job(table.astype(float), device)
            if peer is SKLEARN_DBSCAN:
                assert_array_equal(wide.labels_, found[0])
                assert_array_equal(wide.core_sample_indices_, found[1])
                return f"{ratio}; in float64, the same labels and core rows"
            # The package misses some of scikit-learn's core rows and links, so it is no reference.
            others = len(np.setxor1d(wide.core_sample_indices_, found[1]))
            return f"{ratio}; {described(found[0])}; {others:,} core rows differ in float64"

        table = table_of(name, rows)
        seconds, model = least(device, job, table)
        labels = column(model.labels_)
        check_dbscan(table, model)
        if device != "cpu":
            assert_array_equal(labels, job(table, "cpu").labels_)
        remark = self._remark(device, job, name, rows, seconds, arborx)
        yield f"{name} {rows:,}, {label}", seconds, f"{described(labels)}; {remark}"
        if self.has_peers and box is None:  # No peer takes a box.
            for peer, count in ((DBSCAN_PACKAGE, rows), (SKLEARN_DBSCAN, self._scaled(sklearn_rows))):
                yield from self._beside(peer, table_of(name, count), partial(judge, peer), eps_for(count), min_samples)

    def _hdbscan(self, device: str, rows: int, arborx: float) -> Generator[Row, None, tuple[float, Any, float]]:
        """Returns the time of the spanning tree, its weights, and the time of HDBSCAN."""
        table = table_of("topics", rows)
        tree_seconds, tree = least(device, spanning_tree, table)
        edges, weights = on_host(tree[0]), column(tree[1])
        check_tree(table, edges, weights, MIN_SAMPLES)
        if device != "cpu":
            assert_array_equal(edges, spanning_tree(table, "cpu")[0])
        remark = self._remark(device, spanning_tree, "topics", rows, tree_seconds, arborx)
        yield f"topics {rows:,}, the spanning tree of {MIN_SAMPLES} samples", tree_seconds, remark

        seconds, model = least(device, hdbscan, table)
        check_cut(placed(device, table), model, MIN_SAMPLES, float(np.median(weights)))
        remark = f"{described(column(model.labels_))}; {self._remark(device, hdbscan, 'topics', rows, seconds, None)}"
        yield f"topics {rows:,}, HDBSCAN with labels, clusters of {MIN_CLUSTER_SIZE}", seconds, remark
        return tree_seconds, weights, seconds


def main() -> None:
    names = ["halos", "trips", "topics", "hierarchy", "large_hierarchy"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device")
    parser.add_argument(
        "cases", nargs="*", metavar="CASE", help=f"any of {', '.join(names)}; the CPU's default lacks the last"
    )
    parser.add_argument("--scale", type=float, default=1, help="the share of the rows to use, for quick work")
    parser.add_argument(
        "--peers", action=argparse.BooleanOptionalAction, help="by default they run beside the CPU alone"
    )
    options = parser.parse_args()
    if unknown := set(options.cases) - set(names):
        parser.error(f"unknown case {unknown.pop()}; choose from {', '.join(names)}")
    is_cpu = options.device == "cpu"
    cases = Cases(options.scale, is_cpu if options.peers is None else options.peers)
    print_cases([getattr(cases, name) for name in options.cases or (names[:-1] if is_cpu else names)], options.device)


if __name__ == "__main__":
    main()
