"""The ranks of an mpi4py communicator, as the library's cluster."""

import pickle
import sys
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from . import _core

T = TypeVar("T")
ALONE = _core.Cluster()


@cache
def _key() -> int:
    """The attribute key under which a communicator keeps Tandem's duplicate of it, since MPI allows only so many."""
    from mpi4py import MPI

    return int(MPI.Comm.Create_keyval(delete_fn=lambda _comm, _key, copy: copy.Free()))


def cluster_of(comm: Any) -> _core.Cluster:
    if comm is None:
        return ALONE
    # Importing mpi4py would start MPI and stop this process running mpirun. A caller with a communicator has done so.
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is None or not isinstance(comm, mpi.Intracomm):
        raise TypeError(f"comm must be a communicator of mpi4py, such as MPI.COMM_WORLD, not {comm!r}")
    if (copy := comm.Get_attr(_key())) is None:
        comm.Set_attr(_key(), copy := comm.Dup())  # So that our messages never meet the program's.
    return _core.Cluster(copy)


def together(cluster: _core.Cluster, work: Callable[[], T]) -> T:
    """Runs `work` on every rank. If it raises on one rank, all ranks raise."""
    if cluster.size == 1:
        return work()
    results: list[T] = []
    cluster.together(lambda: results.append(work()))
    return results[0]


def gather(cluster: _core.Cluster, own: T) -> list[T]:
    return [own] if cluster.size == 1 else [pickle.loads(part) for part in cluster.gather(pickle.dumps(own))]
