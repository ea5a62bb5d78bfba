"""scikit-learn's neighbour estimators and graphs, on dbl's exact search: change one import."""

from dbl.neighbors._classifiers import KNeighborsClassifier, RadiusNeighborsClassifier
from dbl.neighbors._graphs import (
    KNeighborsTransformer,
    RadiusNeighborsTransformer,
    kneighbors_graph,
    radius_neighbors_graph,
)
from dbl.neighbors._nearest import NearestNeighbors
from dbl.neighbors._regressors import KNeighborsRegressor, RadiusNeighborsRegressor

__all__ = [
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "NearestNeighbors",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
    "RadiusNeighborsTransformer",
    "kneighbors_graph",
    "radius_neighbors_graph",
]
