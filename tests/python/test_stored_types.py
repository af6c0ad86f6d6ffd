"""Files that were fitted on typed columns answer as they did, although version 3 read those columns differently."""

import io
import pickle
import shutil
from pathlib import Path

import pandas as pd
import pytest
from command_line import run

DATA = Path(__file__).resolve().parents[1] / "data"
SMALL = "--hidden 2 --solver rprop --iterations 12"

# The command that made each file, up to its name, and the one whose answers were recorded.
FILES = {
    "filled": (f"train table.csv --target y --missing fill {SMALL} -o", "predict filled.tandem table.csv"),
    "times": (f"train table.npy --target y {SMALL} -o", "predict times.tandem table.npy"),
    "index": (
        "neighbors table.csv --columns x,many,day --categorical many,day --save-index",
        "neighbors index.tandem table.csv -k 2",
    ),
    "checkpoint": (
        f"train table.csv --target bit --missing fill {SMALL} -o resumed.tandem --checkpoint",
        "predict resumed.tandem table.csv",
    ),
}


def frame_in(folder):
    return pd.read_csv(folder / "table.csv", parse_dates=["day"])[["x", "flag", "day", "word", "many"]]


def assert_as_recorded(found, path):
    pd.testing.assert_frame_equal(found, pd.read_csv(path), rtol=0, atol=1e-5)  # The networks work in float32.


@pytest.fixture(params=["version_3/typed", "version_5"])
def folder(request, tmp_path):
    return shutil.copytree(DATA / request.param, tmp_path / "copy")


@pytest.mark.parametrize("name", FILES)
def test_a_file_answers_as_it_did(folder, name):
    making, asking = FILES[name]
    if name == "checkpoint":
        run(folder, f"{making} later.tandem --resume checkpoint.tandem")
    assert_as_recorded(pd.read_csv(io.StringIO(run(folder, asking).stdout)), folder / f"{name}.csv")


def test_a_pickle_answers_as_it_did(folder):
    model = pickle.loads((folder / "frame.pickle").read_bytes())
    assert_as_recorded(pd.DataFrame({"prediction": model.predict(frame_in(folder))}), folder / "frame.csv")
