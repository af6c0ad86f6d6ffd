"""Runs exported models: C by the compiler, and ONNX by ONNX Runtime."""

import ctypes
import json
import subprocess
import zlib

import numpy as np
import onnx
import onnxruntime


def rewrite(path, metadata, tensors):
    """Changes a model's entries, by the layout in the manual."""
    content = path.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    old = json.loads(content[8:start])
    header = {"__metadata__": old.pop("__metadata__") | metadata}
    del old["checksums"]
    parts = {name: (e["dtype"], e["shape"], content[start:][slice(*e["data_offsets"])]) for name, e in old.items()}
    parts |= {name: (f"F{8 * t.itemsize}", [1, t.size], t.tobytes()) for name, t in tensors.items()}
    data = b""
    for name, (dtype, shape, values) in sorted(parts.items(), key=lambda part: part[1][0] == "F32"):
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [len(data), len(data) + len(values)]}
        data += values
    room = (len(json.dumps(header)) // 64 + 4) * 64
    blocks = range(0, room + len(data), 2**20)
    end = len(data) + 4 * len(blocks)
    header["checksums"] = {"dtype": "U32", "shape": [len(blocks)], "data_offsets": [len(data), end]}
    content = (room - 8).to_bytes(8, "little") + json.dumps(header).ljust(room - 8).encode() + data
    path.write_bytes(content + np.array([zlib.crc32(content[at : at + 2**20]) for at in blocks], "<u4").tobytes())


def compile_c(path):
    flags = "-std=c99 -pedantic -Wall -Wextra -Wconversion -Wshadow -Wmissing-prototypes -Werror -O2 -shared -fPIC"
    subprocess.run(f"cc {flags} {path.name} -lm -o net.so", shell=True, cwd=path.parent, check=True)
    return ctypes.CDLL(str(path.parent / "net.so"))


def call(function, rows, outputs):
    rows = np.ascontiguousarray(rows)
    found = np.empty((len(rows), outputs), rows.dtype)
    for row, result in zip(rows, found, strict=True):
        function(row.ctypes, result.ctypes)
    return found


def call_jacobian(function, rows, outputs):
    rows = np.ascontiguousarray(rows, "d")
    values, slopes = np.empty((len(rows), outputs)), np.empty((len(rows), outputs, rows.shape[1]))
    for row, own_values, own_slopes in zip(rows, values, slopes, strict=True):
        function(row.ctypes, own_values.ctypes, own_slopes.ctypes)
    return values, slopes


def call_interval(function, rows, outputs, coverage):
    """The predictions, the low ends and the high ends."""
    found = np.empty((len(rows), 3, outputs))
    for row, parts in zip(np.ascontiguousarray(rows, "d"), found, strict=True):
        function(row.ctypes, ctypes.c_double(coverage), *(part.ctypes for part in parts))
    return found.swapaxes(0, 1)


def call_check(function, rows):
    return np.array([function(row.ctypes) for row in np.ascontiguousarray(rows, "d")])


def run_onnx(path, rows):
    onnx.checker.check_model(path, full_check=True)
    return onnxruntime.InferenceSession(path).run(None, {"inputs": rows})
