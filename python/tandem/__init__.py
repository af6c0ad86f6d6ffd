"""Exact nearest neighbours, and networks with no learning rate to tune, on any CPU or GPU."""

import importlib
import os
import sys
from typing import TYPE_CHECKING, Any

from . import _core
from ._core import Device, DeviceError, FileError, device_notes, devices, set_thread_limit

if TYPE_CHECKING:
    from ._batches import knn
    from ._cnn_estimators import CNNClassifier, CNNRegressor
    from ._dbscan import DBSCAN
    from ._files import read_array, read_table, write_nerv
    from ._hdbscan import HDBSCAN
    from ._image_folders import read_images
    from ._index_builder import SearchPlan
    from ._kdtree import KDTree, cKDTree
    from ._knn import KNeighborsClassifier, KNeighborsRegressor, RadiusNeighborsClassifier, RadiusNeighborsRegressor
    from ._load import load
    from ._match import match
    from ._matrix import Matrix
    from ._mlp_estimators import MLPClassifier, MLPRegressor
    from ._neighbors import NearestNeighbors
    from ._networks import Network, Objective
    from ._outliers import LocalOutlierFactor
    from ._profile import Profile, profile
    from ._solvers import Summary, minimize
    from ._spanning_tree import minimum_spanning_tree
    from ._table import Table
    from ._transformers import KNeighborsTransformer, RadiusNeighborsTransformer
    from ._warnings import DataWarning

__version__ = _core.version
__all__ = [
    "DBSCAN",
    "HDBSCAN",
    "CNNClassifier",
    "CNNRegressor",
    "DataWarning",
    "Device",
    "DeviceError",
    "FileError",
    "KDTree",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "LocalOutlierFactor",
    "MLPClassifier",
    "MLPRegressor",
    "Matrix",
    "NearestNeighbors",
    "Network",
    "Objective",
    "Profile",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
    "RadiusNeighborsTransformer",
    "SearchPlan",
    "Summary",
    "Table",
    "cKDTree",
    "device_notes",
    "devices",
    "knn",
    "load",
    "match",
    "minimize",
    "minimum_spanning_tree",
    "profile",
    "read_array",
    "read_images",
    "read_table",
    "set_thread_limit",
    "write_nerv",
]

# Importing NumPy starts threads, and scikit-learn takes a second, so these wait until they are used.
_LAZY_MODULES = {
    "_batches": ("knn",),
    "_cnn_estimators": ("CNNClassifier", "CNNRegressor"),
    "_dbscan": ("DBSCAN",),
    "_files": ("read_array", "read_table", "write_nerv"),
    "_hdbscan": ("HDBSCAN",),
    "_image_folders": ("read_images",),
    "_index_builder": ("SearchPlan",),
    "_kdtree": ("KDTree", "cKDTree"),
    "_knn": ("KNeighborsClassifier", "KNeighborsRegressor", "RadiusNeighborsClassifier", "RadiusNeighborsRegressor"),
    "_load": ("load",),
    "_match": ("match",),
    "_matrix": ("Matrix",),
    "_mlp_estimators": ("MLPClassifier", "MLPRegressor"),
    "_neighbors": ("NearestNeighbors",),
    "_networks": ("Network", "Objective"),
    "_outliers": ("LocalOutlierFactor",),
    "_profile": ("Profile", "profile"),
    "_solvers": ("Summary", "minimize"),
    "_spanning_tree": ("minimum_spanning_tree",),
    "_table": ("Table",),
    "_transformers": ("KNeighborsTransformer", "RadiusNeighborsTransformer"),
    "_warnings": ("DataWarning",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _LAZY_MODULES.items():
            if name in names:
                globals()[name] = getattr(importlib.import_module(f".{module}", __name__), name)
                return globals()[name]
        raise AttributeError(f"module 'tandem' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


# The wheel's own OpenBLAS, matio and cfitsio, and NVIDIA's wheels wherever Python would find them.
_bundled = (os.path.join(os.path.dirname(__file__), name) for name in ("openblas", "formats"))
for _folder in (*_bundled, *filter(os.path.isabs, sys.path)):
    _core.add_library_folder(_folder)
