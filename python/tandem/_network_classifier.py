"""What dense and convolutional classifiers share: labels and probabilities."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from . import _core
from ._arrays import as_matrix, is_on_gpu, on_host, to_numpy, unmasked
from ._estimator import Classifier
from ._matrix import like
from ._network_estimator import NetworkEstimator
from ._ranks import gather
from ._targets import as_labels, classes_of, in_nfc, label_table, present_rows, with_classes

Self = TypeVar("Self", bound="NetworkClassifier")


def _dense(y: Any) -> Any:
    return y.toarray() if issparse(y) else y


def _has_several_columns(y: Any) -> bool:
    shape = y.shape if hasattr(y, "shape") else np.asarray(y).shape
    return len(shape) == 2 and shape[1] > 1


class NetworkClassifier(Classifier, NetworkEstimator):
    def partial_fit(self: Self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Runs one iteration on these rows. With the solver "auto", that is an epoch of "adam" by default.

        The solver's state carries over between calls. The scaling follows all the rows so far, unless `fit` fixed it.
        The first call needs all the `classes`, unless y has them.
        """
        with self._fitting():
            return self._train(X, y, sample_weight, classes, is_partial=True)

    def predict(self, X: Any) -> Any:
        """The most probable label of each row or, after a multi-label fit, a 0 or 1 for each label.

        If X is on a GPU and the labels are numbers, they are returned there.
        """
        positions = self._predict(X)
        if self._model.is_multilabel:
            return like(positions, X)
        labels = self.classes_[np.argsort(self._positions)]
        if not is_on_gpu(X) or labels.dtype.kind not in "iuf":
            return labels[to_numpy(positions).ravel()]
        column = as_matrix(labels.reshape(-1, 1), integers=True).to(positions.device)
        return like(column.gather_rows(positions), X, flat=True)

    def predict_proba(self, X: Any) -> Any:
        """The probabilities, with a column for each of `classes_`."""
        probabilities = self._predict(X, probabilities=True)
        if self._positions != sorted(self._positions):
            probabilities = probabilities.transpose().gather_rows(as_matrix(self._positions, integers=True)).transpose()
        return like(probabilities, X)

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        with np.errstate(divide="ignore"):
            return np.log(np.asarray(on_host(self.predict_proba(X)), np.float64))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows whose label is predicted correctly or, after a multi-label fit, all of whose are."""
        return super().score(X, _dense(y), sample_weight)

    def _targets(self, y: Any, names: list[str], classes: Any = None) -> tuple[_core.Table, int]:
        y = _dense(on_host(y))
        is_multilabel = _has_several_columns(y)
        if self.__sklearn_is_fitted__() and is_multilabel != self._model.is_multilabel:
            wanted = len(self.classes_) if self._model.is_multilabel else 1
            raise ValueError(f"y must have {wanted} column{'s' * (wanted > 1)}, as it had in the first fit")
        if not is_multilabel:
            return self._labels(y, names, classes)
        # The library says which value is missing.
        values = self._checked_array(unmasked(y), dtype=np.float64, input_name="y", ensure_all_finite=False)
        if (others := values[(values != 0) & (values != 1) & ~np.isnan(values)]).size:
            raise ValueError(f"a y of several columns has a 0 or 1 for each label, not {others[0]:g}")
        count = values.shape[1]
        if classes is not None and not np.array_equal(np.unique(classes), np.arange(count)):
            raise ValueError(f"the classes of a multi-label y are its columns, 0 to {count - 1}, not {classes}")
        return _core.Table(as_matrix(values), names), count

    def _labels(self, y: Any, names: list[str], classes: Any) -> tuple[_core.Table, int]:
        labels = as_labels(y)
        allows_gaps = getattr(self, "missing", "refuse") != "refuse"
        if not np.ma.is_masked(labels):
            is_finite = (
                not allows_gaps and np.asarray(labels).dtype.kind != "O"
            )  # The library says which row lacks one.
            checked = self._checked_array(labels, dtype=None, input_name="y", ensure_all_finite=is_finite)
            labels = column_or_1d(checked, warn=True)
        has_gaps = allows_gaps or labels.dtype.kind == "O" or np.ma.is_masked(labels)
        present = np.asarray(labels[present_rows(labels)]) if has_gaps else labels
        if len(present):
            check_classification_targets(present)
        if not self.__sklearn_is_fitted__():
            seen = gather(self._cluster, np.unique(in_nfc(np.unique(present if classes is None else classes))))
            self.classes_ = np.unique(np.concatenate([part for part in seen if len(part)] or seen))
        elif classes is not None and not np.array_equal(np.unique(in_nfc(classes)), self.classes_):
            raise ValueError(
                f"`classes={classes}` is not the same as on last call to partial_fit, was: {self.classes_}"
            )
        if len(self.classes_) < 2:
            raise ValueError(f"y has only one class, {self.classes_[0]}, so there is nothing to learn")
        return label_table(labels, names), len(self.classes_)

    def _validation_targets(self, y: Any, names: list[str]) -> _core.Table:
        y = _dense(on_host(y))
        return self._targets(y, names)[0] if _has_several_columns(y) else label_table(column_or_1d(as_labels(y)), names)

    def _adopt(self, model: _core.Model) -> None:
        if model.is_multilabel:
            self.classes_ = np.arange(model.network.outputs)
            self._positions = self.classes_.tolist()
            return super()._adopt(model)
        # Where each of classes_ is among the model's labels, which put numbers first even if they are text.
        self._positions = model.label_positions(label_table(self.classes_, []))
        if len(model.labels) != len(self.classes_):
            raise ValueError("two of the labels are one value written in different ways")
        super()._adopt(with_classes(model, self.classes_[np.argsort(self._positions)]))

    def _restore(self: Self, model: _core.Model) -> Self:
        if not model.is_multilabel:
            self.classes_ = np.sort(classes_of(model))
        return super()._restore(model)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
