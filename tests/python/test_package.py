"""The package as installed: its command, its files, its wheel and its documentation."""

import gzip
import json
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import needs_wheel

import tandem

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def command(tmp_path):
    def run(*arguments, status=0):
        done = subprocess.run(["tandem", *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr * (status != 0)

    return run


@pytest.fixture
def table(rng, tmp_path):
    frame = pd.DataFrame(rng.normal(size=(100, 2)), columns=["mass", "größe"])
    frame["kind"] = np.where(frame["mass"] > 0, "heavy", "light")
    frame.to_csv(tmp_path / "table.csv", index=False)
    return frame


@pytest.mark.parametrize("frame_type", [pd.DataFrame, lambda frame: pl.DataFrame(frame.to_dict("list"))])
def test_a_model_from_python_works_on_the_command_line(command, table, tmp_path, frame_type):
    frame = frame_type(table)
    model = tandem.MLPClassifier(4, max_iter=30).fit(frame[["größe", "mass"]], frame["kind"])
    model.save(tmp_path / "model.tandem")
    assert (
        command("predict", "model.tandem", "table.csv").split()[1:] == model.predict(frame[["größe", "mass"]]).tolist()
    )
    assert json.loads(command("evaluate", "model.tandem", "table.csv", "--json"))["accuracy"] == 1


def test_a_model_from_the_command_line_works_in_python(command, table, tmp_path):
    command("train", "table.csv", "--target", "mass", "--ignore", "kind", "--iterations", "10", "-o", "model.tandem")
    model = tandem.load(tmp_path / "model.tandem")
    assert model.feature_names_in_.tolist() == ["größe"]
    expected = list(map(float, command("predict", "model.tandem", "table.csv").split()[1:]))
    assert model.predict(table[["größe"]]).tolist() == expected


def test_the_command_keeps_its_exit_statuses(command):
    assert "missing.csv" in command("inspect", "missing.csv", status=1)
    assert "--nonsense" in command("devices", "--nonsense", status=2)


@needs_wheel
def test_the_version_is_that_of_the_distribution():
    assert tandem.__version__ == version("tandem-ml")


def test_read_array(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress("\ufeffa;b\r\n1,5;2\r\n".encode()))
    assert tandem.read_array(tmp_path / "a.csv.gz").tolist() == [[1.5, 2]]
    np.save(tmp_path / "a.npy", np.float32([[1, 2]]))
    tandem.read_array(tmp_path / "a.npy")[0, 0] = 9
    assert tandem.read_array(str(tmp_path / "a.npy")).tolist() == [[1, 2]]

    (tmp_path / "bad.csv").write_text("1,2\n3,4\n5,x\n")
    with pytest.raises(ValueError, match="line 3, column 1"):
        tandem.read_array(tmp_path / "bad.csv")
    with pytest.raises(ValueError, match="not a Tandem file"):
        tandem.load(tmp_path / "bad.csv")
    with pytest.raises(OSError, match="No such file"):
        tandem.read_array(tmp_path / "missing.csv")


@needs_wheel
def test_the_wheel_uses_no_system_library_but_those_of_python(python):
    package = Path(tandem.__file__).parent
    needed = subprocess.check_output(["ldd", *package.glob("_core*.so")], text=True)
    assert set(re.findall(r"(\w+)\.so\S* =>", needed)) <= {"libc", "libm", "libdl", "libpthread", "librt", "libz"}
    assert (package / "py.typed").exists()
    source = "import tandem; a = tandem.Matrix([[1.]*200]*200); print((a @ a)[0, 0], open('/proc/self/maps').read())"
    product, maps = python(source).split(" ", 1)
    assert product == "200.0"
    assert str(package / "openblas") in maps
    assert "libopenblas.so" not in maps


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/batches.md",
        "docs/clustering.md",
        "docs/error-bars.md",
        "docs/kdtree.md",
        "docs/python.md",
        "docs/surrogates.md",
        "docs/tables.md",
    ],
)
def test_the_examples_in_the_documentation_run(python, page):
    examples = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)
    assert examples
    python("\n".join(examples))


def test_the_benchmark_runs_checks_and_writes_its_table(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("before\n<!-- cpu table -->\nold\n<!-- cpu table -->\nafter\n")
    arguments = ["cloud3", "encog", "--scale", "0.002", "--only", "Tandem|SciPy", "--update", page]
    subprocess.run([sys.executable, "-B", ROOT / "bench/run.py", *arguments], check=True)
    text = page.read_text()
    assert re.fullmatch(r"before\n.*cloud3 \| SciPy.*encog \| Tandem.*\nafter\n", text, re.S)
    assert text.count("0 of 20 wrong") == 2


def test_the_benchmark_of_clustering_runs_and_checks():
    command = [sys.executable, "-B", ROOT / "bench/clustering.py", "cpu", "--scale", "0.001", "--no-peers"]
    assert subprocess.check_output(command, text=True).count("a tenth of the rows") == 6
