"""What the estimators share."""

from collections.abc import Callable, Sequence
from html import escape
from numbers import Integral
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from . import _core
from ._arrays import as_matrix, is_on_gpu, on_host, to_numpy, unmasked
from ._frames import as_table, units_of
from ._pickles import migrate
from ._ranks import ALONE
from ._running import DeviceLike, device_name, present_or_auto
from ._targets import as_labels, as_numbers, in_nfc, present_rows
from ._warnings import warn


def whole_number(value: Any, name: str, least: int = 1) -> int:
    if not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if not least <= int(value) < 2**63:
        raise ValueError(f"{name} must be at least {least}, and fit 64 bits, not {value}")
    return int(value)


def column_list(columns: Sequence[str | int] | None) -> list[str]:
    """Names and positions as the library takes them. A position is a range, so that no name can be taken for it."""
    return [
        name if isinstance(name, str) else f"{name}:{name + 1 or ''}" for name in (() if columns is None else columns)
    ]


def shortened(value: Any) -> str:
    if not isinstance(value, np.ndarray | list):
        return f"{value:.4g}" if isinstance(value, float) else str(value)
    return ", ".join(map(str, value[:12])) + (f", ... ({len(value)} in all)" if len(value) > 12 else "")


class Estimator(BaseEstimator):
    device: DeviceLike
    _units: dict[str, str]  # Of the fitted columns that had one.
    _cluster = ALONE  # The ranks that share the rows.

    def _keep(self, parameters: dict[str, Any]) -> None:
        """Stores a constructor's arguments as they are, as scikit-learn requires."""
        self.__dict__.update({name: value for name, value in parameters.items() if name != "self"})

    def _table(self, X: Any, reset: bool) -> _core.Table | None:
        """Checks the columns of a frame, records or a sparse matrix, and returns it as a table. An array gives None."""
        if isinstance(X, _core.Table):
            return X
        if hasattr(X, "collect_schema") and hasattr(X, "collect"):
            raise TypeError("X is a lazy frame; call its collect() first")
        is_records = getattr(getattr(X, "dtype", None), "names", None) is not None
        is_array = not is_records and (type(X) is np.ndarray or len(getattr(X, "shape", ())) == 1)
        table = None if is_array else as_table(X)
        if table is None:
            return None
        if table.rows < self._fewest_rows() or table.cols == 0:
            raise ValueError(
                f"X has {table.rows} sample(s) and {table.cols} feature(s), while a minimum of 1 is required"
            )
        if not table.names or type(X).__module__.partition(".")[0] in ("pandas", "polars"):
            validate_data(
                self, X if hasattr(X, "shape") else np.empty((0, table.cols)), reset=reset, skip_check_array=True
            )
        elif reset:
            self.n_features_in_: int = table.cols
            self.feature_names_in_ = np.array(table.names, dtype=object)
        else:
            table = self._fitted_columns(table)
        self._check_units(X, table, reset)
        if reset:
            self._warn_of_identifiers(table)
        return table

    def _fitted_columns(self, table: _core.Table) -> _core.Table:
        """Finds the features in a table whose names scikit-learn cannot see."""
        names, wanted = table.names, list(getattr(self, "feature_names_in_", []))
        if absent := [name for name in wanted if name not in names]:
            raise ValueError(f"X lacks the features {shortened(absent)}")
        if not wanted and table.cols != self.n_features_in_:
            raise ValueError(
                f"X has {table.cols} features, but {type(self).__name__} is expecting {self.n_features_in_}"
            )
        return table if wanted in ([], names) else table.select_columns([names.index(name) for name in wanted])

    def _check_units(self, X: Any, table: _core.Table, reset: bool) -> None:
        """An astropy table's numbers are taken as they stand, so a column must keep the unit that it was fitted in."""
        units = {name: unit for name, unit in units_of(X).items() if name in table.names}
        if reset:
            self._units = units
        for name, unit in units.items():
            wanted = (
                "rad" if getattr(self, "metric", None) == "haversine" else vars(self).get("_units", {}).get(name, unit)
            )
            if unit != wanted:
                raise ValueError(f"the column {name!r} is in {unit}, but must be in {wanted}; convert it")

    def _complete_examples(self, X: Any, y: Any) -> tuple[_core.Table, NDArray[np.int64]]:
        """X as a table, and the rows in which neither it nor y has a missing value."""
        table = self._table(X, reset=False)
        if table is None:
            table = _core.Table(self._rows(X, reset=False), list(getattr(self, "feature_names_in_", [])))
        check_consistent_length(range(table.rows), y)
        return table, np.intersect1d(to_numpy(_core.complete_rows(table)), present_rows(y))

    def _score(self, metric: Callable[..., float], X: Any, y: Any, sample_weight: Any) -> float:
        """With missing="drop", the rows with a missing value do not count, as they did not in the fit."""
        weights = on_host(sample_weight)
        if getattr(self, "missing", "refuse") == "drop":
            check_is_fitted(self)
            table, rows = self._complete_examples(X, y)
            X, y = table.select_rows(rows.tolist()), np.asarray(y)[rows]
            weights = None if weights is None else np.asarray(weights)[rows]
        return float(metric(in_nfc(unmasked(y)), in_nfc(on_host(self.predict(X))), sample_weight=weights))

    def _warn_of_identifiers(self, table: _core.Table) -> None:
        named = getattr(self, "categorical_features", None)
        for col in _core.identifier_columns(table):
            if named is None or not {col, table.names[col]} & set(named):
                warn("data", f"the column {table.names[col]!r} identifies the rows, and is a feature; drop it from X")

    def _rows(self, X: Any, reset: bool) -> _core.Matrix:
        """Checks X as scikit-learn does. The library itself finds NaN, and says where it is."""
        X = unmasked(X)
        is_plain = type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype.kind == "f"
        # scikit-learn's checks take longer than a small search, and these rows would pass them.
        if is_plain and not hasattr(self, "feature_names_in_") and (reset or X.shape[1] == self.n_features_in_):
            self.n_features_in_ = X.shape[1]
            return as_matrix(X)
        if not is_on_gpu(X):
            checked = validate_data(
                self, X, reset=reset, dtype="numeric", ensure_all_finite=False, ensure_min_samples=self._fewest_rows()
            )
            return as_matrix(np.asarray(checked))
        if len(X.shape) != 2 or 0 in X.shape:
            raise ValueError(
                f"expected a 2D array with at least one sample and feature, not one of shape {tuple(X.shape)}"
            )
        validate_data(self, X, reset=reset, skip_check_array=True)
        return as_matrix(X)

    def _fewest_rows(self) -> int:
        """One of several ranks may have no rows."""
        return 1 if self._cluster.size == 1 else 0

    def _device_for(self, rows: _core.Matrix) -> DeviceLike:
        """The `device` parameter, except that "auto" means the rows' own GPU if they are on one."""
        return rows.device if self.device == "auto" and rows.device.kind != "cpu" else self.device

    def _facts(self) -> dict[str, Any]:
        """What a notebook shows of a fitted estimator. A fact whose value is None is not shown."""
        return {
            "features": getattr(self, "feature_names_in_", getattr(self, "n_features_in_", None)),
            "classes": getattr(self, "classes_", None),
            "device": getattr(self, "device_", None),
        }

    def _repr_html_inner(self) -> str:
        """A notebook's view: a table of facts once the estimator is fitted, and scikit-learn's diagram before."""
        if not self.__sklearn_is_fitted__():
            return str(super()._repr_html_inner())
        left = 'style="text-align:left"'
        rows = (
            f"<tr><th {left}>{name}</th><td {left}>{escape(shortened(value))}</td></tr>"
            for name, value in self._facts().items()
            if value is not None
        )
        return f"<div><code>{escape(repr(self))}</code><table>{''.join(rows)}</table></div>"

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        html = {"text/html": self._repr_html_()} if hasattr(self, "_repr_html_") else {}
        return {"text/plain": repr(self), **html}

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in super().__getstate__().items() if name != "_cluster"}
        return {**state, "device": device_name(self.device)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        migrate(self)
        if hasattr(self, "n_features_in_"):
            self.device = present_or_auto(self.device)


class Regressor(RegressorMixin):
    _task = "regress"

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The coefficient of determination, R squared. Any of the arrays may be on a GPU."""
        return cast(Estimator, self)._score(r2_score, X, as_numbers(y), sample_weight)


class Classifier(ClassifierMixin):
    _task = "classify"

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows whose label is predicted correctly. Any of the arrays may be on a GPU."""
        return cast(Estimator, self)._score(accuracy_score, X, as_labels(y), sample_weight)
