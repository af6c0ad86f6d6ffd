"""Results in the kind of array that the caller gave."""

import sys
from typing import Any

from . import _core
from ._arrays import is_on_gpu, to_numpy
from ._matrix import Matrix


def _library_of(array: Any) -> Any:
    """The module, such as torch or cupy, that makes arrays of this kind from DLPack. None if there is none."""
    if hasattr(array, "__array_namespace__"):
        return array.__array_namespace__()
    modules = (sys.modules.get(kind.__module__.partition(".")[0]) for kind in type(array).__mro__)
    return next((module for module in modules if hasattr(module, "from_dlpack")), None)


def like(matrix: _core.Matrix, given: Any, flat: bool = False) -> Any:
    """Returns `matrix` as NumPy or, if `given` is an array on a GPU, as an array of that kind on that GPU.

    `flat` asks for one dimension, which Tandem's own Matrix does not have.
    """
    if not is_on_gpu(given):
        result = to_numpy(matrix)
    else:
        home = given.device if isinstance(given, Matrix) else _core.Device(f"cuda:{given.__dlpack_device__()[1]}")
        moved = Matrix._wrap(matrix if matrix.device == home else matrix.to(home))
        if isinstance(given, Matrix) or (library := _library_of(given)) is None:
            return moved
        result = library.from_dlpack(moved)
    return result.reshape(-1) if flat else result
