"""Other libraries' arrays as the library's matrices, and back."""

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._running import CPU

DLPACK_CPU, DLPACK_CUDA, DLPACK_OPENCL, DLPACK_CUDA_MANAGED = 1, 2, 4, 13


def is_on_gpu(array: Any) -> bool:
    kinds = (DLPACK_CUDA, DLPACK_OPENCL, DLPACK_CUDA_MANAGED)
    return hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] in kinds


def _has_mask(array: Any) -> bool:
    return type(array) is not np.ndarray and isinstance(array, np.ndarray) and bool(np.ma.is_masked(array))


def unmasked(array: Any) -> Any:
    """A masked array, or a list of masked rows, with NaN for what is masked. Anything else is returned as it is."""
    if isinstance(array, list | tuple) and any(map(_has_mask, array)):
        return np.array([unmasked(row) for row in array])
    if not _has_mask(array):
        return array
    values, mask = np.asarray(array), np.ma.getmaskarray(array)
    if values.dtype.kind not in "biufO":
        raise ValueError(f"the value at {np.argwhere(mask)[0].tolist()} is masked, and so missing; leave its row out")
    return np.where(mask, values.dtype.type("nan") if values.dtype.kind == "f" else np.float64("nan"), values)


def _storable(array: Any, integers: bool) -> NDArray[Any]:
    values = np.asarray(unmasked(array))
    kind, size = values.dtype.kind, values.dtype.itemsize
    if kind not in "biufO":
        raise TypeError(f"expected an array of real numbers, not of {values.dtype}")
    if values.ndim not in (1, 2):
        raise ValueError(f"expected an array of 2 dimensions, not {values.ndim}")
    if kind == "f":
        dtype = "float32" if size <= 4 else "float64"
    elif integers and np.can_cast(values.dtype, np.int64):
        dtype = "int32" if np.can_cast(values.dtype, np.int32) else "int64"
    else:
        dtype = "float64"
    return np.require(values, dtype, ["C_CONTIGUOUS", "ALIGNED"])


def _with_its_gpu_current(array: Any, index: int) -> AbstractContextManager[Any]:
    """PyTorch refuses to export an array of a GPU that is not current, and CuPy would wait for the wrong stream."""
    if (torch := sys.modules.get("torch")) is not None and isinstance(array, torch.Tensor):
        return cast(AbstractContextManager[Any], torch.cuda.device(index))
    if (cupy := sys.modules.get("cupy")) is not None and isinstance(array, cupy.ndarray):
        return cast(AbstractContextManager[Any], cupy.cuda.Device(index))
    return nullcontext()


def as_matrix(array: Any, integers: bool = False) -> _core.Matrix:
    """Shares the array's memory where it can. A vector is one row; integers become float64 unless allowed."""
    if isinstance(getattr(array, "_handle", None), _core.Matrix):
        matrix: _core.Matrix = array._handle
    elif is_on_gpu(array):
        # PyTorch refuses to export a tensor that records gradients.
        array = array.detach() if hasattr(array, "detach") else array
        index = array.__dlpack_device__()[1]
        stream = _core.cuda_stream(_core.Device(f"cuda:{index}"))
        with _with_its_gpu_current(array, index):
            capsule = array.__dlpack__(stream=stream)
        matrix = _core.import_array(capsule)
    else:
        return _core.import_array(_storable(array, integers))
    return matrix if integers or matrix.dtype.startswith("float") else matrix.astype("float64")


def to_numpy(matrix: _core.Matrix) -> NDArray[Any]:
    """Shares the values if they are on the CPU."""
    return (matrix if matrix.device == CPU else matrix.to(CPU)).numpy_view()


def like(matrix: _core.Matrix, model: Any, flat: bool = False) -> Any:
    """A result as NumPy, or if `model` is an array on a GPU, as one of its kind there.

    `flat` asks for one dimension, which Tandem's own Matrix does not have.
    """
    from ._matrix import Matrix

    if not is_on_gpu(model):
        result = to_numpy(matrix)
    else:
        own = isinstance(model, Matrix)
        home = model.device if own else _core.Device(f"cuda:{model.__dlpack_device__()[1]}")
        ours = Matrix._wrap(matrix if matrix.device == home else matrix.to(home))
        if own:
            return ours
        has_namespace = hasattr(model, "__array_namespace__")
        homes = (sys.modules.get(kind.__module__.partition(".")[0]) for kind in type(model).__mro__)
        library = (
            model.__array_namespace__()
            if has_namespace
            else next((m for m in homes if hasattr(m, "from_dlpack")), None)
        )
        if library is None:
            return ours
        result = library.from_dlpack(ours)
    return result.reshape(-1) if flat else result
