"""Sparse graphs of neighbours, from transformers and from functions."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from dbl._inputs.settings import read_count
from dbl.neighbors._base import KQueries, NeighborsEstimator, RadiusQueries, read_mode
from dbl.neighbors._lists import as_graph, as_lists
from dbl.neighbors._nearest import NearestNeighbors


class GraphTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, NeighborsEstimator):
    """A transformer whose output has a column for each training point."""

    mode: str

    def _check_parameters(self) -> None:
        super()._check_parameters()
        read_mode(self.mode)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep a copy of the points. y is ignored."""
        self._fit(X, y)
        self._n_features_out = self.n_samples_fit_
        return self


class KNeighborsTransformer(GraphTransformer, KQueries):
    """Turn points into a sparse graph of their nearest training points.

    It feeds estimators that take ``metric="precomputed"``, such as t-SNE and Isomap.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default="distance"
        Whether the graph holds distances or ones.
    n_neighbors : int, default=5
        A graph of distances holds one more, since a training point is its own nearest neighbour.
    algorithm, leaf_size, metric, p, metric_params, n_jobs
        As in :class:`NearestNeighbors`.

    Examples
    --------
    >>> from dbl.neighbors import KNeighborsTransformer
    >>> KNeighborsTransformer(n_neighbors=1).fit([[0], [3], [1]]).transform([[4]]).toarray()
    array([[0., 1., 3.]])
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def transform(self, X: Any) -> Any:
        """Return a CSR matrix with a row for each point, nearest neighbour first."""
        k = read_count(self.n_neighbors, "n_neighbors") + (self.mode == "distance")
        return self.kneighbors_graph(X, k, self.mode)


class RadiusNeighborsTransformer(GraphTransformer, RadiusQueries):
    """Turn points into a sparse graph of the training points within a radius.

    It feeds estimators that take ``metric="precomputed"``, such as DBSCAN.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default="distance"
        Whether the graph holds distances or ones.
    radius : float, default=1.0
    algorithm, leaf_size, metric, p, metric_params, n_jobs
        As in :class:`NearestNeighbors`.

    Examples
    --------
    >>> from dbl.neighbors import RadiusNeighborsTransformer
    >>> RadiusNeighborsTransformer(radius=3).fit([[0], [3], [1]]).transform([[4]]).toarray()
    array([[0., 1., 3.]])
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def transform(self, X: Any) -> Any:
        """Return a CSR matrix with a row for each point, nearest neighbour first."""
        return self.radius_neighbors_graph(X, mode=self.mode, sort_results=True)


def kneighbors_graph(
    X: Any,
    n_neighbors: int,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float | None = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """Return the CSR graph that links each point to its nearest ones.

    Parameters
    ----------
    X : points, or a fitted estimator of this module
    n_neighbors : int
    mode : {"connectivity", "distance"}, default="connectivity"
        Whether the graph holds ones or distances.
    metric, p, metric_params, n_jobs
        As in :class:`NearestNeighbors`.
    include_self : bool or "auto", default=False
        Whether a point may be its own neighbour. ``"auto"`` means only in a graph of ones.

    Examples
    --------
    >>> from dbl.neighbors import kneighbors_graph
    >>> kneighbors_graph([[0], [3], [1]], 1).indices.tolist()
    [2, 2, 0]
    """
    leaves_self_out = _leaves_self_out(include_self, mode)
    model = NearestNeighbors(metric=metric, p=p, metric_params=metric_params, n_jobs=n_jobs).fit(X)
    k = read_count(n_neighbors, "n_neighbors")
    found = model._nearest_of(model._search.points, k, leaves_self_out)
    return as_graph(as_lists(*found), model.n_samples_fit_, mode)


def radius_neighbors_graph(
    X: Any,
    radius: float,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float | None = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """Return the CSR graph that links each point to those within a radius.

    Parameters
    ----------
    X, mode, metric, p, metric_params, include_self, n_jobs
        As in :func:`kneighbors_graph`.
    radius : float

    Examples
    --------
    >>> from dbl.neighbors import radius_neighbors_graph
    >>> radius_neighbors_graph([[0], [3], [1]], 1).toarray()[0]
    array([0., 0., 1.])
    """
    leaves_self_out = _leaves_self_out(include_self, mode)
    model = NearestNeighbors(metric=metric, p=p, metric_params=metric_params, n_jobs=n_jobs).fit(X)
    lists = model._within_of(model._search.points, radius, leaves_self_out)
    return as_graph(lists, model.n_samples_fit_, mode).sorted_indices()


def _leaves_self_out(include_self: Any, mode: Any) -> bool:
    read_mode(mode)
    if isinstance(include_self, bool | np.bool_):
        return not include_self
    if isinstance(include_self, str) and include_self == "auto":
        return bool(mode == "distance")
    raise ValueError(f"include_self must be True, False or 'auto'; got {include_self!r}")
