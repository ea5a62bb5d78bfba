"""scikit-learn's neighbour estimators and graphs, on dbl's exact search: change one import."""

import sklearn.neighbors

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

# Some of imbalanced-learn's samplers ask isinstance of these two. Registering inherits no code.
sklearn.neighbors.KNeighborsClassifier.register(KNeighborsClassifier)
sklearn.neighbors.NearestNeighbors.register(NearestNeighbors)
