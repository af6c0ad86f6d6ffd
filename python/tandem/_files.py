import os
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from . import _core
from ._arrays import to_numpy
from ._running import DeviceLike

if TYPE_CHECKING:
    from ._mlp import MLPClassifier, MLPRegressor


def read_array(path: str | os.PathLike[str], variable: str | None = None) -> NDArray[Any]:
    """Reads a table of numbers as the command line does: delimited text, .npy or IDX, each plain or gzip.

    The result has a row for each step of the file's first dimension. It is float32 if that holds every value that
    the file's type can, and otherwise float64. A large .npy is mapped; writing to the array never changes the file.
    """
    if variable is not None:
        raise ValueError(f"cannot choose {variable!r}: the formats that can be read hold one array each")
    return to_numpy(_core.read_array(path))


def load(path: str | os.PathLike[str], device: DeviceLike = "auto") -> "MLPRegressor | MLPClassifier":
    """Opens what an estimator's `save` or `tandem train` wrote, as a fitted estimator."""
    from ._mlp import MLPClassifier, MLPRegressor

    model = _core.Model.load(path)
    if model.task == "classify":
        return MLPClassifier(device=device)._restore(model)
    return MLPRegressor(device=device)._restore(model)
