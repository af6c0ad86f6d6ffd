"""The library's warnings, as Python's."""

import inspect
import os
import warnings


class DataWarning(UserWarning):
    """A table or a stored file is read in a way that may surprise."""

    __module__ = "tandem"


def warn(kind: str, message: str) -> None:
    """Warns at the caller's own line. `kind` is "convergence", "data", "syntax", "parameter" or "machine"."""
    category: type[Warning] = {"data": DataWarning, "syntax": SyntaxWarning, "parameter": UserWarning}.get(
        kind, RuntimeWarning
    )
    if kind == "convergence":
        from sklearn.exceptions import ConvergenceWarning  # scikit-learn takes a second to import.

        category = ConvergenceWarning
    frame, level = inspect.currentframe(), 1
    while frame is not None and os.path.dirname(frame.f_code.co_filename) == os.path.dirname(__file__):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
