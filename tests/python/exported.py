"""Runs exported models: C by the compiler, and ONNX by ONNX Runtime."""

import ctypes
import subprocess

import numpy as np
import onnx
import onnxruntime


def compile_c(path):
    flags = "-std=c99 -pedantic -Wall -Wextra -Wconversion -Wshadow -Werror -O2 -shared -fPIC"
    subprocess.run(f"cc {flags} {path.name} -lm -o net.so", shell=True, cwd=path.parent, check=True)
    return ctypes.CDLL(str(path.parent / "net.so"))


def call(function, rows, outputs):
    rows = np.ascontiguousarray(rows)
    found = np.empty((len(rows), outputs), rows.dtype)
    for row, result in zip(rows, found, strict=True):
        function(row.ctypes, result.ctypes)
    return found


def run_onnx(path, rows):
    onnx.checker.check_model(path, full_check=True)
    return onnxruntime.InferenceSession(path).run(None, {"inputs": rows})
