"""The jobs in examples/, as a user runs them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture
def example(tmp_path):
    def run(name):
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        done = subprocess.run(
            [EXAMPLES / name], cwd=tmp_path, env={**os.environ, "PATH": path}, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def figure(name, text):
    return float(re.search(rf"^{name}:? +(\S+)$", text, re.M)[1])


def test_redshifts(example, tmp_path):
    printed = example("redshifts.sh")
    errors = pd.read_csv(tmp_path / "redshifts.csv")["prediction"] - pd.read_csv(tmp_path / "new.csv")["redshift"]
    assert errors.abs().median() < 0.02
    assert {line.split(",")[2] for line in printed.splitlines()[-5:-2]} == {"g0", "g1", "g2"}


def test_cross_match(example, tmp_path):
    example("cross_match.sh")
    matches = pd.read_csv(tmp_path / "matches.csv")
    assert matches["id_1"].tolist() == [f"i{row}" for row in range(1000)]
    assert matches["id_2"].fillna("").tolist() == [f"o{row}" for row in range(4200, 5000)] + [""] * 200
    assert 0.05 < matches["separation"].median() < 0.2


def test_earthquakes(example, tmp_path):
    example("earthquakes.sh")
    made = [1500, 1000, 600, 300, 200]
    for name in ("zones.csv", "groups.csv"):
        labels = pd.read_csv(tmp_path / name)["cluster"]
        assert labels.max() == 4
        assert (labels[: sum(made)] == np.repeat(range(5), made)).mean() > 0.98
        assert (labels[sum(made) :] == -1).mean() > 0.5
    assert pd.read_csv(tmp_path / "assigned.csv")["cluster"].tolist() == [2, 3, 4, -1]


def test_surrogate(example):
    printed = example("surrogate.sh")
    assert figure("reach", printed) == pytest.approx(42.685205, abs=5e-4)
    assert figure("high", printed) - figure("low", printed) < 1e-3
    assert figure("low", printed) < figure("reach", printed) < figure("high", printed)
    assert figure("slope by speed", printed) == pytest.approx(4.0857, abs=1e-3)
    assert "speed is out of range" in printed


def test_newton_cnn(example):
    assert figure("test accuracy", example("newton_cnn.sh")) > 0.9
