"""Distances over vectors, strings, graphs and anything else, and families to choose from."""

from dbl.metrics._base import Metric
from dbl.metrics._cosine import Cosine
from dbl.metrics._custom import Custom
from dbl.metrics._dtw import DTW
from dbl.metrics._families import (
    Fitted,
    feature_scalings,
    feature_subsets,
    minkowski_grid,
    random_projections,
    standardized,
    whitened,
)
from dbl.metrics._haversine import Haversine
from dbl.metrics._levenshtein import Levenshtein
from dbl.metrics._mahalanobis import Mahalanobis
from dbl.metrics._minkowski import Minkowski
from dbl.metrics._mismatch import Hamming, Jaccard
from dbl.metrics._nan_euclidean import NanEuclidean
from dbl.metrics._precomputed import Precomputed
from dbl.metrics._scaled import Scaled
from dbl.metrics._shortest_path import ShortestPath

__all__ = [
    "DTW",
    "Cosine",
    "Custom",
    "Fitted",
    "Hamming",
    "Haversine",
    "Jaccard",
    "Levenshtein",
    "Mahalanobis",
    "Metric",
    "Minkowski",
    "NanEuclidean",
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
