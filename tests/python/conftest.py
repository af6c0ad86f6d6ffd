import os
import subprocess
import sys

import numpy as np
import pytest

import tandem

DEVICES = os.environ.get("TANDEM_TEST_DEVICES", ",".join(map(str, tandem.devices()))).split(",")

needs_wheel = pytest.mark.skipif("TANDEM_TEST_WHEEL" not in os.environ, reason="it is about the installed wheel")


@pytest.fixture(params=DEVICES)
def device(request):
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def python(tmp_path):
    """Runs a program in a fresh interpreter, and returns what it printed."""

    def run(source, **environment):
        done = subprocess.run(
            [sys.executable, "-c", source],
            cwd=tmp_path,
            env={**os.environ, **environment},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
