"""Threads, signals, forks and imports."""

import os
import pickle
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tandem


@pytest.fixture(autouse=True)
def ctrl_c_raises():
    """A shell starts a background job with SIGINT ignored, and Python then leaves it so."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_importing_starts_no_thread_and_opens_no_driver(python):
    source = "import os, tandem; print(len(os.listdir('/proc/self/task')), open('/proc/self/maps').read())"
    threads, maps = python(source).split(" ", 1)
    assert threads == "1"
    assert not [name for name in ("libcuda", "libOpenCL", "openblas", "numpy") if name in maps]


def test_ctrl_c_ends_an_endless_fit_and_leaves_its_best_model(device, rng, capfd):
    x = rng.normal(size=(2000, 3))
    model = tandem.MLPRegressor(8, solver="rprop", max_iter=10**15, device=device, verbose=True)

    # This thread runs only if the fit has released the GIL.
    def interrupt_once_training():
        while capfd.readouterr().out.count("Iteration") < 2:
            time.sleep(0.3)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt_once_training, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(x, x[:, 0])
    assert model.summary_.stop_reason == "interrupted"
    assert model.loss_ <= min(model.loss_curve_)
    assert model.score(x, x[:, 0]) == pytest.approx(1 - model.loss_, abs=1e-4)


def test_ctrl_c_ends_a_search(rng):
    index = tandem.NearestNeighbors(algorithm="brute", device="cpu").fit(rng.random((200_000, 20), np.float32))
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        index.kneighbors()


@pytest.mark.parametrize("kind", [tandem.DBSCAN, tandem.HDBSCAN])
def test_ctrl_c_ends_a_clustering(kind, rng):
    model, x = kind(metric="manhattan", device="cpu"), rng.integers(0, 2, (200_000, 60)) / np.float32(20)
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(x)
    assert not hasattr(model, "labels_")


def test_threads_share_an_index(device, rng):
    index = tandem.NearestNeighbors(device=device).fit(rng.random((2000, 3)))
    batches = rng.random((8, 50, 3))
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(index.kneighbors, batches)), list(map(index.kneighbors, batches)))


FORK = """
import os, signal, numpy as np, tandem
x = np.random.default_rng(0).random((3000, 3))
search = lambda device: tandem.NearestNeighbors(device=device).fit(x).kneighbors(x[:9])[1]
expected = search("cpu")
{parent}
if os.fork() == 0:
    signal.alarm(60)
    assert (search("cpu") == expected).all()
    assert tandem.Network("dense(1)", 1, device="auto").device.kind == "cpu"
    assert tandem.MLPRegressor(max_iter=20).fit(x, x[:, 0]).score(x, x[:, 0]) > 0.5
    try:
        {child}
    except tandem.DeviceError as error:
        print(error, flush=True)
    os._exit(0)
assert os.wait()[1] == 0
"""


@pytest.mark.parametrize(
    ("parent", "child"),
    [
        ("tandem.devices()", "search(D)"),
        ("index = tandem.NearestNeighbors(device=D).fit(x)", "index.kneighbors(x[:9])"),
    ],
)
def test_a_forked_child_works_on_the_cpu_and_is_refused_a_gpu(python, device, parent, child):
    printed = python(f"D = {device!r}" + FORK.format(parent=parent, child=child))
    assert ("forked" in printed) == (device != "cpu")


def test_what_was_fitted_on_a_gpu_loads_where_there_is_none(python, device, rng, tmp_path):
    x = rng.random((300, 3))
    index = tandem.NearestNeighbors(device=device).fit(x)
    model = tandem.MLPRegressor(8, max_iter=5, device=device).fit(x, x[:, 0])
    model.save(tmp_path / "model.tandem")
    (tmp_path / "all.pickle").write_bytes(pickle.dumps((x, index, index.kneighbors(x), model, model.predict(x))))
    source = """
import pickle, numpy as np, tandem
x, index, neighbours, model, predictions = pickle.load(open("all.pickle", "rb"))
np.testing.assert_array_equal(index.kneighbors(x), neighbours)
for loaded in (model, tandem.load("model.tandem")):
    np.testing.assert_allclose(loaded.predict(x), predictions, atol=1e-6)
print(*tandem.devices())
"""
    assert python(source, CUDA_VISIBLE_DEVICES="", OCL_ICD_VENDORS=str(tmp_path), OCL_ICD_FILENAMES="") == "cpu"
