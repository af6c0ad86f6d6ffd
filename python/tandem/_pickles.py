"""The migration of estimators that earlier releases pickled. Samples are in tests/data."""

import inspect
from typing import Any


def _defaults(estimator_type: type[Any]) -> dict[str, Any]:
    """The default parameters of Tandem's own class, of which `estimator_type` may be a user's subclass."""
    own = next(base for base in estimator_type.__mro__ if base.__module__ == "tandem")
    return {name: parameter.default for name, parameter in inspect.signature(own).parameters.items()}


def migrate(estimator: Any) -> None:
    """Gives an unpickled estimator the attributes that were added after it was stored."""
    state = vars(estimator)
    for name, default in _defaults(type(estimator)).items():
        state.setdefault(name, default)
    if "_model" in state:
        state["_settled"] = estimator._first_fit_parameters() | state.get("_settled", {})
        state.setdefault("_memory", {})
        state.setdefault("held_out_", None)
        if "summary_" in state:
            state.setdefault("candidates_", [])
        if "hidden_layer_sizes" in state and "_rows_dtype" not in state:
            state["_rows_dtype"] = "float64"
            if len(state.get("classes_", ())) == 2:
                state["n_outputs_"] = 1
        if "pixel_order" in state:
            state.setdefault("_fitted_order", state["pixel_order"])
            for name in ("shift_", "flip_", "tf32_") if "summary_" in state else ():
                state.setdefault(name, None)
