"""Models and indexes, from their files."""

import os
from typing import Any

from . import _core
from ._arrays import to_numpy
from ._cnn_estimators import CNNClassifier, CNNRegressor
from ._hdbscan import HDBSCAN
from ._knn import KNeighborsClassifier, KNeighborsRegressor, RadiusNeighborsClassifier, RadiusNeighborsRegressor
from ._metrics import metric_params_of
from ._mlp_estimators import MLPClassifier, MLPRegressor
from ._neighbors import NearestNeighbors
from ._running import DeviceLike


def load(
    path: str | os.PathLike[str],
    device: DeviceLike = "auto",
    memory_limit: int | str | None = None,
    *,
    missing: str | None = None,
) -> Any:
    """Opens what an estimator's `save`, `tandem train`, `tandem cluster` or `--save-index` wrote, or a .eg.

    The result is a fitted estimator.

    `missing="fill"` takes missing values and new categories as unknown, even if the training did not.
    """
    if missing not in (None, "refuse", "drop", "fill"):
        raise ValueError(f"missing must be 'refuse', 'drop' or 'fill', not {missing!r}")
    estimator = _fitted_from(path, device, memory_limit, missing)
    return estimator if missing is None else estimator.set_params(missing=missing)


def _fitted_from(
    path: str | os.PathLike[str], device: DeviceLike, memory_limit: int | str | None, missing: str | None
) -> Any:
    def settings(saved: _core.SavedIndex) -> dict[str, Any]:
        options = saved.index.options
        return {
            "metric": options.metric,
            "p": options.p or 2,
            "metric_params": metric_params_of(saved),
            "box": options.box or None,
            "device": device,
            "memory_limit": memory_limit,
        }

    if _core.is_index_file(path):
        saved = _core.SavedIndex.load(path)
        return NearestNeighbors(**settings(saved))._restore(saved)
    if _core.is_clusters_file(path):
        stored = _core.SavedClusters.load(path)
        options, shared = stored.clusters.options, settings(stored.rows)
        if (p := shared.pop("p")) != 2:
            shared["metric_params"] = {**(shared["metric_params"] or {}), "p": p}
        return HDBSCAN(
            options.min_cluster_size,
            options.min_samples,
            options.selection_epsilon,
            options.max_cluster_size,
            alpha=options.alpha,
            cluster_selection_method=options.selection,
            allow_single_cluster=options.allow_single_cluster,
            **shared,
        )._restore_clusters(stored)

    model = _core.Model.load(path)
    classifies = model.task == "classify"
    if model.method == "net" and model.network.takes_images:
        return (CNNClassifier if classifies else CNNRegressor)(device=device, memory_limit=memory_limit)._restore(model)
    if model.method == "net":
        model = model.with_missing("refuse") if missing == "refuse" else model
        kind = MLPClassifier if classifies else MLPRegressor
        return kind(
            missing="fill" if model.fills_missing else "refuse", device=device, memory_limit=memory_limit
        )._restore(model)
    saved, targets, k, weights, radius = model.neighbors()
    estimator: Any
    if radius is None:
        estimator = (KNeighborsClassifier if classifies else KNeighborsRegressor)(k, weights=weights, **settings(saved))
    else:
        by_radius = RadiusNeighborsClassifier if classifies else RadiusNeighborsRegressor
        estimator = by_radius(radius, weights=weights, **settings(saved))
        estimator._most_neighbors = k or None
    estimator._target_names = model.target_names
    estimator._take_saved_targets(to_numpy(targets), model)
    return estimator._restore(saved)
