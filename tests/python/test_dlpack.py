"""Arrays of PyTorch, CuPy and JAX on a CUDA device. Each test is skipped without the device or the library."""

import gc
import os
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tandem

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
pytestmark = pytest.mark.skipif(all(d.kind != "cuda" for d in tandem.devices()), reason="there is no CUDA device")


@pytest.fixture(params=["torch", "cupy", "jax"])
def library(request):
    """Functions that move a NumPy array to the GPU, bring one back, and give its address."""
    module = pytest.importorskip(request.param)
    if request.param == "torch":
        return lambda x: module.from_numpy(x).cuda(), lambda x: x.cpu().numpy(), lambda x: x.data_ptr()
    if request.param == "cupy":
        return module.asarray, module.asnumpy, lambda x: x.data.ptr
    return module.device_put, np.asarray, lambda x: x.unsafe_buffer_pointer()


def test_a_matrix_shares_the_memory_both_ways(library, rng):
    up, _, address = library
    torch = pytest.importorskip("torch")
    values = rng.random((64, 8), np.float32)
    array = up(values)
    before = tandem.Device("cuda").memory_in_use
    matrix = tandem.Matrix(array)
    assert tandem.Device("cuda").memory_in_use == before
    shared = torch.from_dlpack(matrix)
    assert shared.data_ptr() == address(array)
    del array, matrix
    gc.collect()
    up(np.zeros_like(values))
    assert_array_equal(shared.cpu(), values)


def test_neighbours_stay_on_the_gpu(library, rng):
    up, down, _ = library
    points = rng.random((5000, 4), np.float32)
    array = up(points)
    index = tandem.NearestNeighbors().fit(array)
    assert index.device_ == "cuda:0"
    for part in (np.s_[:100], np.s_[7:900:3], np.s_[5:6]):
        found = index.kneighbors(array[part])
        for ours, expected in zip(
            found, tandem.NearestNeighbors(device="cpu").fit(points).kneighbors(points[part]), strict=True
        ):
            assert type(ours) is type(array)
            assert ours.__dlpack_device__()[0] == 2
            assert_array_equal(down(ours), expected)
    assert_array_equal(tandem.Matrix(array.T), points.T)


def test_networks_fit_and_predict_on_the_gpu(library, rng):
    up, down, _ = library
    x = rng.normal(1000, 1, (1000, 3)).astype(np.float32)
    y = np.sin(x[:, 0]) * 50 + 7
    regressor = tandem.MLPRegressor(8).fit(up(x), up(y))
    assert regressor.device_ == "cuda:0"
    assert regressor.score(up(x), up(y)) > 0.99
    assert type(regressor.predict(up(x))) is type(up(x))
    assert_allclose(down(regressor.predict(up(x))), regressor.predict(x), atol=1e-3)

    counter = tandem.MLPRegressor(8, loss="poisson", effort="quick").fit(up(x), up(y + 50))
    assert counter.score(up(x), up(y + 50)) > 0.99
    assert_allclose(down(counter.predict(up(x))), counter.predict(x), rtol=1e-3)

    labels = np.where(x[:, 1] > 1000, 7, -3).astype(np.int32)
    classifier = tandem.MLPClassifier(8).fit(up(x), up(labels))
    assert classifier.score(up(x), labels) > 0.98
    assert_array_equal(down(classifier.predict(up(x))), classifier.predict(x))
    assert_allclose(down(classifier.predict_proba(up(x))), classifier.predict_proba(x), atol=1e-4)

    network = tandem.Network("dense(2)", 3, device="cuda")
    assert_array_equal(down(network(up(x))), network(x))
    x[5, 2] = np.nan
    for use in (regressor.predict, tandem.NearestNeighbors().fit):
        with pytest.raises(ValueError, match="row 5, column 2"):
            use(up(x))


def test_neighbour_estimators_take_and_give_gpu_arrays(library, rng):
    up, down, _ = library
    x, y = rng.random((2000, 3), np.float32), rng.integers(0, 3, 2000, np.int32)
    for estimator in (
        tandem.KNeighborsClassifier(),
        tandem.KNeighborsRegressor(),
        tandem.LocalOutlierFactor(novelty=True),
    ):
        expected = estimator.fit(x, y).predict(x)
        assert_allclose(down(estimator.fit(up(x), up(y)).predict(up(x))), expected, rtol=1e-7)
        assert estimator.device_ == "cuda:0"
    index = tandem.NearestNeighbors(metric="cosine", radius=0.001).fit(up(x))
    assert_array_equal(down(index.kneighbors(up(x))[1]), index.kneighbors(x)[1])
    assert_array_equal(down(index.count_neighbors(up(x))), index.count_neighbors(x))


def test_clusters_and_spanning_trees_stay_on_the_gpu(library, rng):
    up, down, _ = library

    def results(x, **options):
        flat, noise = (tandem.DBSCAN(eps, **options).fit(x) for eps in (0.02, 1e-9))
        nested = tandem.HDBSCAN(store_centers="both", **options).fit(x)
        assert flat.device_ == nested.device_ == options.get("device", "cuda:0")
        assert all(type(pickle.loads(pickle.dumps(model)).labels_) is np.ndarray for model in (flat, nested))
        return [
            *(
                getattr(model, name)
                for model in (flat, noise)
                for name in ("labels_", "core_sample_indices_", "components_")
            ),
            *(getattr(nested, name) for name in ("labels_", "probabilities_", "centroids_", "medoids_")),
            *nested.predict(x, return_probabilities=True),
            nested.dbscan_clustering(0.02),
            *tandem.minimum_spanning_tree(x, 3, **options),
        ]

    x = rng.random((3000, 2), np.float32)
    for options in ({}, {"box": 1}, {"missing": "drop"}):
        x[5, 1] = np.nan if "missing" in options else 0
        for ours, expected in zip(results(up(x), **options), results(x, device="cpu", **options), strict=True):
            assert type(ours) is type(up(x))
            assert ours.__dlpack_device__()[0] == 2
            found = down(ours)
            assert_array_equal(found, expected.astype(found.dtype), strict=True)  # JAX narrows to 32 bits.
    with pytest.raises(ValueError, match="row 5, column 1"):
        tandem.DBSCAN().fit(up(x))
    weights = rng.integers(0, 3, len(x), np.int32)
    found = tandem.DBSCAN(0.02, missing="drop").fit_predict(up(x), sample_weight=up(weights))
    assert_array_equal(down(found), tandem.DBSCAN(0.02, missing="drop").fit_predict(x, sample_weight=weights))


def test_work_on_another_stream_is_waited_for():
    torch = pytest.importorskip("torch")
    zeros = tandem.Matrix(np.zeros((1000, 1000), np.float32), "cuda")
    zeros + zeros  # Compiles now, which would otherwise hide a missing wait.
    with torch.cuda.stream(torch.cuda.Stream()):
        late = torch.zeros(1000, 1000, device="cuda", requires_grad=True)
        torch.cuda.synchronize()
        torch.cuda._sleep(10**9)
        late.detach().fill_(3)
        assert (tandem.Matrix(late) + zeros).numpy().min() == 3


def test_a_result_is_not_reused_while_another_stream_reads_it():
    torch = pytest.importorskip("torch")
    with torch.cuda.stream(torch.cuda.Stream()):
        lent = torch.from_dlpack(tandem.Matrix(np.ones((100, 100), np.float32), "cuda"))
        copy = lent.clone()
        torch.cuda._sleep(10**9)
        copy.copy_(lent)
        del lent
        tandem.Matrix(np.zeros((100, 100), np.float32), "cuda")
        assert copy.min().item() == 1


def test_negative_strides_and_other_types():
    cupy = pytest.importorskip("cupy")
    values = np.arange(12).reshape(3, 4)
    assert_array_equal(tandem.Matrix(cupy.asarray(values)[::-1, ::-2]), values[::-1, ::-2])
    with pytest.raises(TypeError, match="float32, float64, int32 or int64"):
        tandem.Matrix(cupy.ones((2, 2), "float16"))


def test_batches_stay_on_the_gpu(library, rng):
    up, down, _ = library
    points, lengths = rng.random((3, 300, 4), np.float32), np.array([300, 2, 41], np.int32)
    array = up(points)[:, :, :3]
    expected = tandem.knn(points[:, :, :3], points[:, ::2, :3], 5, lengths)
    for given in (lengths, up(lengths)):
        for ours, wanted in zip(tandem.knn(array, array[:, ::2], 5, given), expected, strict=True):
            assert type(ours) is type(array)
            assert_array_equal(down(ours), wanted)


def test_a_batch_is_queued_behind_a_busy_stream(rng):
    torch = pytest.importorskip("torch")
    values = rng.random((3, 300, 3), np.float32)
    with torch.cuda.stream(torch.cuda.Stream()):
        source, lengths = torch.from_numpy(values).cuda(), torch.tensor([300, 2, 41]).cuda()
        for cycles in (0, 10**9):  # The first round compiles and allocates.
            points = torch.zeros_like(source)
            torch.cuda.synchronize()
            torch.cuda._sleep(cycles)
            points.copy_(source)
            rows = tandem.knn(points, points, 5, lengths)[1].clone()
            points.zero_()
        assert not torch.cuda.current_stream().query()
        assert_array_equal(rows.cpu(), tandem.knn(values, values, 5, [300, 2, 41])[1])
