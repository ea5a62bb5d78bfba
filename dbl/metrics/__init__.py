"""Distances over vectors, strings, graphs and anything else, and families to choose from."""

from dbl.metrics._base import Metric
from dbl.metrics._custom import Custom
from dbl.metrics._families import (
    Fitted,
    feature_scalings,
    feature_subsets,
    minkowski_grid,
    random_projections,
    standardized,
    whitened,
)
from dbl.metrics._levenshtein import Levenshtein
from dbl.metrics._mahalanobis import Mahalanobis
from dbl.metrics._minkowski import Minkowski
from dbl.metrics._precomputed import Precomputed
from dbl.metrics._scaled import Scaled
from dbl.metrics._shortest_path import ShortestPath

__all__ = [
    "Custom",
    "Fitted",
    "Levenshtein",
    "Mahalanobis",
    "Metric",
    "Minkowski",
    "Precomputed",
    "Scaled",
    "ShortestPath",
    "feature_scalings",
    "feature_subsets",
    "minkowski_grid",
    "random_projections",
    "standardized",
    "whitened",
]
