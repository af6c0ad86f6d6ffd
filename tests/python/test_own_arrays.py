"""What read_array returns is the caller's own, unless mapping is asked for."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tandem


@pytest.mark.parametrize("rows", [1000, 1_100_000])
def test_an_array_can_be_saved_over_its_own_file(tmp_path: Path, rows: int) -> None:
    path = tmp_path / "a.npy"
    expected = np.arange(rows * 8, dtype=np.float32).reshape(rows, 8)
    np.save(path, expected)
    array = tandem.read_array(path)
    array[0, 0] = expected[0, 0] = -1
    np.save(path, array)
    assert np.array_equal(np.load(path), expected)
    path.write_bytes(b"")
    assert np.array_equal(array, expected)


def test_an_error_escapes_a_files_name(tmp_path: Path) -> None:
    with pytest.raises(OSError, match=r"absent\\x9b\\u202e"):
        tandem.read_array(tmp_path / "absent\x9b\u202e")


def test_mapping_is_on_request(tmp_path: Path) -> None:
    path = tmp_path / "a.npy"
    np.save(path, np.ones((4, 2, 3)))
    mapped = tandem.read_array(path, mmap=True)
    assert isinstance(mapped, np.memmap)
    assert np.array_equal(mapped, tandem.read_array(path))
    mapped[0, 0] = 5
    assert np.load(path).max() == 1

    np.save(tmp_path / "integers.npy", np.ones(3, int))
    (tmp_path / "text.csv").write_text("1,2\n3,4\n5,6\n")
    for name in ("integers.npy", "text.csv"):
        with pytest.raises(ValueError, match=f"{name}.*leave out mmap"):
            tandem.read_array(tmp_path / name, mmap=True)
    with pytest.raises(ValueError, match="takes no variable"):
        tandem.read_array(path, header=False, mmap=True)


def test_ctrl_c_ends_the_reading_of_a_wide_file_before_its_zeros_are_written(tmp_path: Path) -> None:
    script = """
import os, signal, threading, tandem
os.mkfifo("wide")
def feed():
    with open("wide", "w") as pipe:
        signal.raise_signal(signal.SIGINT)
        pipe.write("0 1000000:1\\n" * 128)
signal.signal(signal.SIGINT, signal.default_int_handler)
read_array = tandem.read_array
threading.Thread(target=feed).start()
try:
    read_array("wide")
except KeyboardInterrupt:
    print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    peak_kib = int(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, timeout=60))
    assert peak_kib < 500_000  # All rows take 1,000,000.
