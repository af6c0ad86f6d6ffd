import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from conftest import DEVICES, needs_wheel

import tandem

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n"]

PROGRAM = """
import numpy as np, pickle, pytest, tandem
from mpi4py import MPI

comm = MPI.COMM_WORLD
rng = np.random.default_rng(0)
X = rng.integers(0, 6, (600, 3)).astype(np.float32)
y = np.sin(X).sum(axis=1)
labels = np.array(["low", "middle", "high"]).repeat(200)
own = [slice(0, 250), slice(0, 0), slice(250, 600)][comm.rank]

one, split = tandem.NearestNeighbors().fit(X), tandem.NearestNeighbors().fit(X[own], comm=comm)
for found, expected in [(split.kneighbors(), one.kneighbors()), (split.kneighbors(X[own] + 1), one.kneighbors(X + 1))]:
    assert all(np.array_equal(a, b[own]) for a, b in zip(found, expected))
assert np.array_equal(split.count_neighbors(X[own]), one.count_neighbors(X)[own])
assert all(map(np.array_equal, split.radius_neighbors()[1], one.radius_neighbors()[1][own]))
assert split.kneighbors_graph().shape == (len(X[own]), 600)

options = dict(hidden_layer_sizes=4, solver="lm", max_iter=4, dtype="float64")
for kind, targets in [(tandem.MLPRegressor, y), (tandem.MLPClassifier, labels)]:
    one, split = kind(**options).fit(X, targets), kind(**options).fit(X[own], targets[own], comm=comm)
    np.testing.assert_allclose(split.loss_curve_, one.loss_curve_, rtol=1e-9)
    assert pickle.loads(pickle.dumps(split)).score(X, targets) == pytest.approx(one.score(X, targets))

images = rng.integers(0, 256, (600, 4, 4), np.uint8)
own_images = np.empty((0, 4, 4)) if comm.rank == 1 else images[own]  # Without rows, its dtype has no say.
for solver in ("newton", "auto"):
    cnn = tandem.CNNClassifier("conv(2,kernel=3) relu dense(3)", solver=solver, max_iter=2, dtype="float64")
    expected = cnn.fit(images, labels).loss_curve_, cnn.predict_proba(images), cnn.held_out_
    np.testing.assert_allclose(cnn.fit(own_images, labels[own], comm=comm).loss_curve_, expected[0], rtol=1e-9)
    np.testing.assert_allclose(cnn.predict_proba(images), expected[1], rtol=1e-6)
    assert cnn.held_out_ == pytest.approx(expected[2])
cnn = tandem.CNNRegressor(max_iter=2, dtype="float64")
expected = cnn.fit(images, y, np.arange(600) + 1).predict_interval(images)
cnn.fit(own_images, y[own], np.arange(600)[own] + 1, comm=comm)
np.testing.assert_allclose(cnn.predict_interval(images), expected, atol=1e-6)

with pytest.raises(ValueError, match="2D array"):
    tandem.NearestNeighbors().fit(y if comm.rank == 2 else X, comm=comm)
with pytest.raises(ValueError, match="(?s)rank 1: .*row 0, column 0"):
    tandem.MLPRegressor().fit(X * (np.nan if comm.rank == 1 else 1), y, comm=comm)
print("passed", comm.allreduce(1))
"""

DBSCAN_PROGRAM = """
import numpy as np, pickle, pytest, tandem
from mpi4py import MPI
from sklearn.cluster import DBSCAN

world = MPI.COMM_WORLD
for comm in (MPI.COMM_SELF, world.Split(world.rank // 2), world):
    for seed, metric in enumerate(["euclidean", "manhattan", "chebyshev"] * 2):
        rng = np.random.default_rng(seed)
        X = rng.integers(0, 45, (600, 2)).astype(np.float32 if seed % 2 else np.float64)
        weights = rng.integers(-4, 16, 600) / 4 if seed > 2 else None
        starts = [0, *np.sort(rng.integers(0, 600, comm.size - 1) * (seed > 0)), 600]  # With 0, one rank has all.
        own = slice(*starts[comm.rank : comm.rank + 2])
        parameters = dict(eps=2, min_samples=1 + seed, metric=metric)
        one = DBSCAN(**parameters).fit(X, sample_weight=weights)
        split = tandem.DBSCAN(**parameters).fit(X[own], None, None if weights is None else weights[own], comm=comm)
        is_core = np.isin(np.arange(600), one.core_sample_indices_)[own]
        assert np.array_equal(pickle.loads(pickle.dumps(split)).labels_, one.labels_[own])
        assert np.array_equal(split.core_sample_indices_, np.flatnonzero(is_core))
        assert np.array_equal(split.components_, X[own][is_core])
        assert split.n_clusters_ == one.labels_.max() + 1

assert (tandem.DBSCAN().fit_predict([[0.0]], sample_weight=[5 * (world.rank == 1)], comm=world) == 0).all()
with pytest.raises(ValueError, match="sample_weight has the shape"):
    tandem.DBSCAN().fit(X, sample_weight=weights[: 600 - (world.rank == 2)], comm=world)
with pytest.raises(ValueError, match="row 0, column 0"):
    tandem.DBSCAN().fit(X * (np.nan if world.rank == 1 else 1), comm=world)
print("passed", world.allreduce(1))
"""


@pytest.mark.parametrize("program", [PROGRAM, DBSCAN_PROGRAM], ids=["searches and networks", "DBSCAN"])
def test_ranks_of_mpi4py_match_one_process(program, tmp_path):
    done = subprocess.run(
        [*MPIRUN, "3", sys.executable, "-m", "mpi4py", "-c", program],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.stdout.count("passed") == 3, done.stderr


@needs_wheel
def test_the_packages_command_builds_and_uses_its_plug_in(tmp_path, rng):
    np.save(tmp_path / "points.npy", points := rng.random((500, 3)))
    build = "tandem mpi-plugin | mpicc -x c -O2 -shared -fPIC -o plugin.so -"
    subprocess.run(build, shell=True, cwd=tmp_path, check=True)
    search = [*MPIRUN, "2", "tandem", "neighbors", "points.npy", "-k", "5", "-o", "found.npz"]
    subprocess.run(search, cwd=tmp_path, env={**os.environ, "TANDEM_MPI": "plugin.so"}, check=True, timeout=300)
    expected = tandem.NearestNeighbors().fit(points).kneighbors(return_distance=False)
    assert np.array_equal(np.load(tmp_path / "found.npz")["indices"], expected)

    (tmp_path / "found.npz").unlink()
    alone = subprocess.run(search, cwd=tmp_path, capture_output=True, text=True, check=True, timeout=300)
    assert alone.stderr.count("does the whole job alone") == 2
    assert np.array_equal(np.load(tmp_path / "found.npz")["indices"], expected)


def test_comm_must_be_a_communicator():
    with pytest.raises(TypeError, match="communicator of mpi4py"):
        tandem.NearestNeighbors().fit(np.eye(6), comm=4)
    assert "mpi4py.MPI" not in sys.modules


@pytest.mark.parametrize("other", [name for name in DEVICES if name != "cpu"])
def test_a_list_of_devices(other, rng):
    X = rng.random((2000, 3))
    both = pickle.loads(pickle.dumps(tandem.NearestNeighbors(device=["cpu", tandem.Device(other)]).fit(X)))
    assert both.device_ == f"cpu,{other}"
    assert np.array_equal(both.kneighbors()[1], tandem.NearestNeighbors(device="cpu").fit(X).kneighbors()[1])

    options = {"hidden_layer_sizes": 5, "solver": "rprop", "max_iter": 5, "dtype": "float64"}
    split, one = (tandem.MLPRegressor(device=d, **options).fit(X[:, :2], X[:, 2]) for d in (["cpu", other], "cpu"))
    assert split.device_ == f"cpu,{other}"
    np.testing.assert_allclose(split.predict(X[:, :2]), one.predict(X[:, :2]), rtol=1e-9)
