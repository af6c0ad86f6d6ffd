"""What `auto` does with devices that fail, by stand-ins for their drivers, and the limits on threads."""

import json
import os
import subprocess
import sys
import types
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import tandem
from tandem import _arrays, _core

CHOOSE = "from tandem._running import compute_options as options; print(options('auto', {!r}).open(1e15))"
HAS_TWO_CORES = tandem.Device("cpu").compute_units > 1


@pytest.fixture(scope="module")
def drivers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand_in") / "lib"
    folder.mkdir()
    source = Path(__file__).with_name("stand_in_driver.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", folder / "libcuda.so.1", source], check=True)
    for name in ("libnvrtc.so.12", "libOpenCL.so.1"):
        (folder / name).symlink_to("libcuda.so.1")
    return folder


@pytest.fixture
def machine(drivers, tmp_path):
    """Runs a command on one core of a machine with those GPUs, which stand_in_driver.c names by letters."""

    def run(command, cuda="", opencl="", **variables):
        environment = os.environ | {
            "LD_LIBRARY_PATH": str(drivers),
            "TANDEM_CUDA_PATH": str(drivers.parent),
            "TANDEM_CACHE_DIR": "",
            "OMP_NUM_THREADS": "1",
            "STAND_IN_CUDA": cuda,
            "STAND_IN_OPENCL": opencl,
        }
        options = {"env": environment | variables, "cwd": tmp_path, "timeout": 120}
        return subprocess.run([sys.executable, *command], capture_output=True, text=True, **options)

    return run


@pytest.mark.parametrize(
    ("cuda", "opencl", "dtype", "taken", "warning"),
    [
        ("h", "h", "float64", "cuda:0", None),
        ("n", "", "float32", "cuda:0", None),
        ("bh", "bh", "float32", "cuda:1", "cuda:0 (Busy): CUDA failed in cuDevicePrimaryCtxRetain"),
        ("fh", "fh", "float32", "cuda:1", "cuda:0 (Full): it has room for 18.0 MiB"),
        ("xh", "", "float32", "cuda:1", "cuda:0 (Broken): CUDA failed in cuLaunchKernelEx"),
        ("f", "f", "float32", "cpu", "cuda:0 (Full)"),
        ("b", "br", "float32", "opencl:1", "cuda:0 (Busy)"),
        ("k", "k", "float32", "opencl:0", "cannot compile for a GPU as old as sm_35"),
        ("g", "g", "float32", "cuda:0", None),
        ("g", "g", "float64", "cpu", None),
        ("", "oei", "float32", "cpu", None),
        ("", "oeir", "float32", "opencl:3", None),
    ],
)
def test_auto_takes_the_first_gpu_that_works_and_is_faster(machine, cuda, opencl, dtype, taken, warning):
    done = machine(["-c", CHOOSE.format(dtype)], cuda, opencl)
    assert done.stdout == taken + "\n", done.stderr
    assert done.stderr == "" if warning is None else "RuntimeWarning" in done.stderr and warning in done.stderr


PLACE = """
import ctypes, sys
import numpy as np
from tandem import _core
from tandem._arrays import as_matrix
from tandem._running import compute_options

def home(rows):
    return str(_core.open_index_device(compute_options("auto"), as_matrix(np.zeros((rows, 3), np.float32)), 10))

def start_as_another_library(gpu):
    ctypes.CDLL("libcuda.so.1").cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), gpu)

def has_driver():
    return "libcuda" in open("/proc/self/maps").read()

exec(sys.argv[1])
"""


@pytest.mark.parametrize(
    ("cuda", "steps", "printed"),
    [
        ("h", "print(home(100), home(300_000), has_driver())", "cpu cpu False"),
        ("h", "print(home(2_000_000), home(50_000), home(100))", "cuda:0 cuda:0 cpu"),
        ("hh", "start_as_another_library(1); print(home(100), home(300_000))", "cpu cuda:1"),
        ("h", "homes = [home(300_000) for _ in range(20)]; print(homes[0], homes[-1])", "cpu cuda:0"),
        ("f", "print(home(2_000_000), home(50_000))", "cpu cpu"),
    ],
)
def test_an_index_goes_to_a_gpu_sooner_once_that_has_started(machine, cuda, steps, printed):
    done = machine(["-c", PLACE, steps], cuda)
    assert done.stdout == printed + "\n", done.stderr
    assert done.stderr.count("auto passes over") == (cuda == "f")


def test_a_call_passes_over_a_gpu_that_fails_and_the_summary_says_where_it_ran(machine, tmp_path, rng):
    np.save(tmp_path / "rows.npy", rng.random((60_000, 6), np.float32))
    count = "-m tandem neighbors rows.npy --radius 0.5 --count --json -o counts.npy"
    done = machine(count.split(), "x")
    assert json.loads(done.stdout)["device"] == "cpu"
    assert done.stderr.count("auto passes over cuda:0") == 1


def test_auto_goes_to_opencl_without_nvrtc(machine):
    done = machine(["-c", CHOOSE.format("float32")], "h", "h", TANDEM_CUDA_PATH="/absent")
    assert done.stdout == "opencl:0\n"
    assert "NVRTC was not found" in done.stderr


def test_devices_says_why_each_is_passed_over(machine):
    done = machine(["-m", "tandem", "devices", "--json"], "hbfng", "hfoei")
    notes = json.loads(done.stdout)["notes"]
    expected = [
        "cuda:1 (Busy): CUDA failed in cuDevicePrimaryCtxRetain: CUDA-capable device(s) is/are busy",
        "cuda:2 (Full): it has room for",
        "cuda:4 (Small GeForce): in float64 it would be no faster than the CPU",
        "opencl:1 (Full): CUDA finds it busy or full",
        "opencl:2 (Old Radeon): its driver offers OpenCL 1.1, and Tandem needs 1.2",
        "opencl:3 (FPGA emulator): it is no GPU",
        "opencl:4 (Integrated): in float32 it would be no faster than the CPU",
        "cuBLAS was not found",
        "does not know sm_150, so the driver compiles the kernels from PTX for sm_90",
    ]
    for note, part in zip(notes, expected, strict=False):
        assert part in note
    assert len(notes) >= len(expected)


def test_a_large_job_runs_on_the_cpu_when_no_gpu_works_but_not_on_a_named_one(machine, tmp_path, rng):
    x = rng.random((500, 3))
    np.save(tmp_path / "rows.npy", np.column_stack([x, x.sum(axis=1)]))
    train = "-m tandem train rows.npy --target -1 --solver lbfgs --iterations 100000000 --target-loss 0.01 --json -o"
    done = machine([*train.split(), "auto.tandem"], "bfx", "o")
    assert json.loads(done.stdout)["device"] == "cpu"
    assert done.stderr.count("tandem: warning: auto passes over cuda:") == 3
    machine([*train.split(), "cpu.tandem", "--device", "cpu"])
    assert (tmp_path / "auto.tandem").read_bytes() == (tmp_path / "cpu.tandem").read_bytes()

    for device, cause in (("cuda:0", "busy or unavailable"), ("opencl:0", "Tandem needs 1.2")):
        done = machine([*train.split(), "named.tandem", "--device", device], "b", "o")
        assert (done.returncode, cause in done.stderr) == (1, True), done.stderr


@pytest.mark.parametrize(("gpu", "is_slow"), [("h", 0), ("g", 1)])
def test_kernels_are_told_whether_tensor_cores_are_slow(machine, gpu, is_slow):
    done = machine(["-c", CHOOSE.format("float32")], gpu, STAND_IN_PRINTS="1")
    assert f"#define TD_SLOW_TF32 {is_slow}\n#define TD_SLOW_FLOAT64 {is_slow}\n" in done.stdout


def test_a_tensor_is_exported_with_its_own_gpu_current(monkeypatch):
    current = [0]

    @contextmanager
    def device(index):
        current.append(index)
        yield
        current.pop()

    class Tensor:
        def __dlpack_device__(self):
            return (_arrays.DLPACK_CUDA, 1)

        def __dlpack__(self, stream):
            if current[-1] != 1:
                raise BufferError("the tensor is not on the current device")
            return np.eye(2)

    torch = types.SimpleNamespace(Tensor=Tensor, cuda=types.SimpleNamespace(device=device))
    monkeypatch.setitem(sys.modules, "torch", torch)
    monkeypatch.setattr(_core, "Device", str)
    monkeypatch.setattr(_core, "cuda_stream", lambda device: 7)
    assert (_arrays.as_matrix(Tensor()).numpy_view() == np.eye(2)).all()
    assert current == [0]


BATCH_ON_A_GPU = """
import os, numpy as np, tandem
from tandem._matrix import CudaExport

class Array(CudaExport):
    def __init__(self, shape, dtype):
        super().__init__(tandem.Matrix(np.zeros((1, np.prod(shape)), dtype), "cuda")._handle, shape)
        self.shape = shape

def from_dlpack(array):
    return array.__dlpack__(stream=7)

points, lengths = Array((2, 40, 3), "float32"), Array((2,), "int32")
os.environ["STAND_IN_TRACES"] = "1"
for _ in range(2):
    tandem.knn(points, points, 4, lengths, lengths)
del os.environ["STAND_IN_TRACES"], points, lengths
print(tandem.Device("cuda").memory_in_use > 0)
tandem.Device("cuda").synchronize()
print(tandem.Device("cuda").memory_in_use)
"""


def test_a_batch_takes_two_launches_and_no_wait(machine):
    done = machine(["-u", "-c", BATCH_ON_A_GPU], cuda="h")
    assert done.stdout.split() == ["launch"] * 4 + ["True", "0"], done.stderr


COUNT_THREADS = """
import os, numpy as np, tandem
from tandem import KNeighborsClassifier, LocalOutlierFactor, NearestNeighbors
x = np.random.default_rng(0).random((20000, 3))
before = len(os.listdir("/proc/self/task"))
{}
print(len(os.listdir("/proc/self/task")) - before)
"""
SEARCHES = """
index = NearestNeighbors(n_jobs={0}, device="cpu").fit(x)
index.kneighbors(x), index.kneighbors_graph(), index.radius_neighbors(x, 0.02), index.count_neighbors(x, 0.02)
index.radius_neighbors_graph(x, 0.05), index.radius_pairs(radius=0.05), index.count_pairs(edges=[0, 0.05])
KNeighborsClassifier(n_jobs={0}, device="cpu").fit(x, x[:, 0] > 0.5).predict(x)
LocalOutlierFactor(n_jobs={0}, device="cpu").fit_predict(x)
tandem.DBSCAN(0.02, n_jobs={0}, device="cpu").fit(x), tandem.minimum_spanning_tree(x, n_jobs={0}, device="cpu")
clusters = tandem.HDBSCAN(n_jobs={0}, store_centers="both", device="cpu").fit(x)
clusters.predict(x), clusters.dbscan_clustering(0.02)
"""


@pytest.mark.skipif(not HAS_TWO_CORES, reason="it needs two cores")
@pytest.mark.parametrize(
    ("variable", "program", "starts_threads"),
    [
        ("1,4", SEARCHES.format(None), False),
        ("", SEARCHES.format(1), False),
        ("", SEARCHES.format(-1), True),
        ("1", "tandem.set_thread_limit(2)" + SEARCHES.format(None), True),
    ],
    ids=["OMP_NUM_THREADS", "n_jobs=1", "n_jobs=-1", "set_thread_limit"],
)
def test_limits_on_threads_are_honoured(machine, variable, program, starts_threads):
    done = machine(["-c", COUNT_THREADS.format(program)], OMP_NUM_THREADS=variable)
    assert done.returncode == 0, done.stderr
    assert (int(done.stdout) > 0) == starts_threads


def test_n_jobs_of_zero_is_refused(rng):
    with pytest.raises(ValueError, match="n_jobs must be None or a whole number other than 0"):
        tandem.NearestNeighbors(n_jobs=0).fit(rng.random((9, 2)))
