"""Runs the `tandem` command, and lists the options of its commands and of the estimators."""

import inspect
import os
import re
import subprocess
from functools import cache
from tempfile import TemporaryDirectory


def run(folder, command, status=0):
    """Runs `tandem` with the words of `command`. A `status` of None accepts any."""
    words = ["tandem", *command.split()]
    done = subprocess.run(words, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300)
    assert status in (None, done.returncode), f"tandem {command}: status {done.returncode}\n{done.stderr}"
    return done


@cache
def plugin_folder():
    """A wheel has no plug-in for MPI, and without one each process would do the whole job alone."""
    folder = TemporaryDirectory()
    build = "tandem mpi-plugin | mpicc -x c -O2 -shared -fPIC -o plugin.so -"
    subprocess.run(build, shell=True, cwd=folder.name, check=True)
    return folder


def on_ranks(folder, ranks, command, status=0):
    """Like `run`, under mpirun."""
    words = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", str(ranks), "tandem", *command.split()]
    environment = {**os.environ, "TANDEM_MPI": f"{plugin_folder().name}/plugin.so"}
    done = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == status, f"tandem {command}: status {done.returncode}\n{done.stderr}"
    return done


def refusal(folder, command, status=2):
    """The one line with which `tandem` refuses the command. Status 2 is bad usage, and 1 is bad data."""
    done = run(folder, f"{command} --quiet", status)
    assert done.stdout == "" and done.stderr.count("\n") == 1, done.stdout + done.stderr
    return done.stderr


@cache
def options_of(command):
    """The options in the help of a command such as "compare neighbors", each by its long name if it has one."""
    listed = re.findall(r"^  (-[^ ]+)", run(".", f"{command} --help").stdout, re.M)
    return frozenset(names.split(",")[-1] for names in listed) - {"--help"}


def parameters_of(function):
    """The parameters that have a default, of a function or of a class's constructor."""
    parameters = inspect.signature(function).parameters.values()
    return frozenset(parameter.name for parameter in parameters if parameter.default is not parameter.empty)
