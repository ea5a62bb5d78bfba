"""Distances over vectors, strings, graphs and anything else."""

from dbl.metrics._base import Metric
from dbl.metrics._custom import Custom
from dbl.metrics._levenshtein import Levenshtein
from dbl.metrics._mahalanobis import Mahalanobis
from dbl.metrics._minkowski import Minkowski
from dbl.metrics._precomputed import Precomputed
from dbl.metrics._shortest_path import ShortestPath

__all__ = [
    "Custom",
    "Levenshtein",
    "Mahalanobis",
    "Metric",
    "Minkowski",
    "Precomputed",
    "ShortestPath",
]
