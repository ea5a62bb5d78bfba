"""Distance-based learning with certified error."""

from importlib import import_module
from importlib.metadata import version
from types import ModuleType

from dbl import bounds, metrics, neighbors
from dbl._config import get_include, show_config
from dbl._formats import load
from dbl.bounds import Certificate
from dbl.bounds._monitor import Monitor
from dbl.index import Index
from dbl.margins import MarginProfile, Winnow
from dbl.models.certified import Certified
from dbl.models.classifier import KNRClassifier
from dbl.models.drift import DriftMonitor
from dbl.models.explanation import Explanation
from dbl.models.knn import KNNClassifier
from dbl.models.regressor import KNRRegressor
from dbl.projection import RandomProjection, johnson_lindenstrauss_dimension

__version__ = version("dbl")
__all__ = [
    "Certificate",
    "Certified",
    "DriftMonitor",
    "Explanation",
    "Index",
    "KNNClassifier",
    "KNRClassifier",
    "KNRRegressor",
    "MarginProfile",
    "Monitor",
    "RandomProjection",
    "Winnow",
    "bounds",
    "get_include",
    "johnson_lindenstrauss_dimension",
    "load",
    "metrics",
    "neighbors",
    "show_config",
]


def __getattr__(name: str) -> ModuleType:
    """These two need extras, so they are imported on first use."""
    if name not in ("dask", "plot"):
        raise AttributeError(f"module 'dbl' has no attribute {name!r}")
    return import_module(f"dbl.{name}")
