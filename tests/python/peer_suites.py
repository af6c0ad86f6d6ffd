"""Loads another package's tests from where it is installed, with Tandem's classes in place of its own."""

import builtins
import importlib.util
import warnings

import pytest


class Swapped:
    """A view of a module. `replacements` pairs some of its objects with those that take their place."""

    def __init__(self, module, replacements):
        self._module, self._replacements = module, replacements

    def __getattr__(self, name):
        value = getattr(self._module, name)
        return next((new for old, new in self._replacements if old is value), value)


def load_swapped(name, replacements, folder=None):
    """Runs a module afresh and returns its names. Only its own `from` imports see the replacements.

    With a `folder` that holds another release of the package, this one module comes from there.
    """

    def import_swapped(package, globals=None, locals=None, fromlist=(), level=0):
        imported = __import__(package, globals, locals, fromlist, level)
        return Swapped(imported, replacements) if fromlist else imported

    if folder is None:
        spec = importlib.util.find_spec(name)
    else:
        spec = importlib.util.spec_from_file_location(name, f"{folder}/{name.replace('.', '/')}.py")
    module = importlib.util.module_from_spec(spec)
    module.__builtins__ = {**vars(builtins), "__import__": import_swapped}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pytest.PytestUnknownMarkWarning)
        spec.loader.exec_module(module)
    return vars(module)
