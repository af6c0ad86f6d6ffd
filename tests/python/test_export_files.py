"""The header and the Fortran module that come with an exported C file, called by programs in C, C++ and Fortran."""

import json
import os
import subprocess

import numpy as np
import pandas as pd
import pytest
from command_line import run
from numpy.testing import assert_allclose

import tandem

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

NAMES = ['*/ #error "/*\\', "a &\nend module é??/", 200 * "x"]
ROW = [0.25, 0.5, 1.0625]
STRICT = "-Wall -Wextra -pedantic -Werror"

C_PROGRAM = """
#include <stdio.h>
#include "net.h"
#include "net.h"
int main(void) {
  const double x[net_INPUTS] = {0.25, 0.5, 1.0625};
  const float narrow[net_INPUTS] = {0.25f, 0.5f, 1.0625f};
  double y[net_OUTPUTS], low[2], high[2], slopes[6];
  float rough[2];
  net_predict(narrow, rough);
  net_jacobian(x, y, slopes);
  net_interval(x, 0.8, y, low, high);
  net_predict_double(x, y);
  printf("%.17g %.17g %.17g %.17g %.17g %.17g ", rough[1], y[1], low[0], high[1], slopes[1], slopes[3]);
  printf("%d %d", net_out_of_range(x), net_outside(x));
  return net_input_names[2][0] != 'x' || net_input_least[0] >= net_input_greatest[0];
}
"""

FORTRAN_PROGRAM = """
program main
  use {0}_module
  implicit none
  double precision :: x({0}_inputs) = [0.25d0, 0.5d0, 1.0625d0]
  double precision :: y({0}_outputs), low(2), high(2), slopes(3, 2)
  real :: rough(2)
  call {0}_predict(real(x), rough)
  call {0}_jacobian(x, y, slopes)
  call {0}_interval(x, 0.8d0, y, low, high)
  call {0}_predict_double(x, y)
  print *, rough(2), y(2), low(1), high(2), slopes(2, 1), slopes(1, 2)
  print *, {0}_out_of_range(x)
  print *, {0}_outside(x)
end program
"""


@pytest.fixture(scope="module")
def model():
    x = pd.DataFrame(np.random.default_rng(0).random((200, 3)), columns=NAMES)
    network = tandem.MLPRegressor(4, solver="lbfgs", early_stopping=True, max_iter=20, dtype="float64")
    return network.fit(x, np.sin(x.to_numpy() @ [[1, 2], [3, -1], [1, 1]]))


def check_program(model, folder, commands):
    done = subprocess.run(f"{commands} && ./a.out", shell=True, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    rough, *found = map(float, done.stdout.split())
    row = pd.DataFrame([ROW], columns=NAMES)
    (low, high), slopes, y = model.predict_interval(row, 0.8), model.derivatives(row)[0], model.predict(row)[0]
    assert rough == pytest.approx(y[1], rel=1e-6)
    assert_allclose(found, [y[1], low[0, 0], high[0, 1], slopes[0, 1], slopes[1, 0], 3, model.outside(row)[0]], 1e-12)


@pytest.mark.parametrize("compiler", ["cc -std=c99 -x c", "c++ -std=c++11 -x c++"])
def test_the_header_serves_c_and_cpp(model, tmp_path, compiler):
    model.export(tmp_path / "net.c")
    (tmp_path / "main").write_text(C_PROGRAM)
    alone = f"mkdir alone && cp net.c alone && cc -std=c99 {STRICT} -c alone/net.c"
    check_program(model, tmp_path, f"{alone} && {compiler} {STRICT} main -x none net.o -lm")


@pytest.mark.parametrize(
    ("name", "prefix"), [("Net", "net"), ("2d flow", "model_2d_flow"), ("c", "c"), (230 * "n", 48 * "n")]
)
def test_fortran_calls_the_c(model, tmp_path, name, prefix):
    model.export(tmp_path / f"{name}.c")
    (tmp_path / "main.f90").write_text(FORTRAN_PROGRAM.format(prefix))
    objects = f"cc -c '{name}.c' && gfortran -std=f2003 {STRICT} -c '{name}_module.f90'"
    check_program(model, tmp_path, f"{objects} && gfortran -std=f2003 main.f90 *.o")


def test_the_command_lists_its_files_and_replaces_its_own(model, tmp_path):
    model.save(tmp_path / "m.tandem")
    names = ["net.c", "net.h", "net_module.f90"]
    assert json.loads(run(tmp_path, "export m.tandem -o net.c --json").stdout)["files"] == names
    first = [(tmp_path / name).read_text() for name in names]
    for name, text in zip(names, first, strict=True):
        (tmp_path / name).write_text(text[:200])
    run(tmp_path, "export m.tandem -o net.c")
    assert [(tmp_path / name).read_text() for name in names] == first


@pytest.mark.parametrize("name", ["net.h", "net_module.f90"])
@pytest.mark.parametrize("kind", ["text", "empty", "claimed", "folder", "pipe", "dangling link", "read-only"])
def test_another_file_of_the_same_name_is_left(model, tmp_path, name, kind):
    model.export(tmp_path / "net.c")
    path, ours = tmp_path / name, (tmp_path / name).read_text()
    for each in tmp_path.iterdir():
        each.unlink()
    texts = {"text": "mine", "empty": "", "claimed": ours.split("\n", 1)[1], "read-only": ours}
    makers = {"folder": path.mkdir, "pipe": lambda: os.mkfifo(path), "dangling link": lambda: path.symlink_to("gone")}
    makers.get(kind, lambda: path.write_text(texts[kind]))()
    if kind == "read-only":
        path.chmod(0o444)
    before = path.lstat()
    with pytest.warns(UserWarning, match=f"{name}(: it is read-only| is not Tandem's)"):
        model.export(tmp_path / "net.c")
    assert (path.lstat().st_ino, path.lstat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["net.c", "net.h", "net_module.f90"]


def test_a_pipe_gets_the_c_alone(model, tmp_path):
    os.mkfifo(tmp_path / "net.c")
    with open(tmp_path / "copy", "w") as copy, subprocess.Popen(["cat", tmp_path / "net.c"], stdout=copy):
        model.export(tmp_path / "net.c")
    assert "void net_interval(" in (tmp_path / "copy").read_text()
    assert sorted(each.name for each in tmp_path.iterdir()) == ["copy", "net.c"]
