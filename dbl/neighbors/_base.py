"""What the estimators share: fitting, and the two kinds of query."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.neighbors import BallTree, KDTree
from sklearn.utils.validation import check_is_fitted

from dbl._inputs.columns import record_columns, require_recorded_columns
from dbl._inputs.fingerprint import Fingerprint, is_watching
from dbl._inputs.sequences import read_column, refuse_any
from dbl._inputs.settings import read_count, read_option, read_radius, read_threads
from dbl._search import NeighborLists, Search
from dbl._types import Floats, Integers, Points
from dbl.metrics._resolve import has_trait
from dbl.neighbors._distance import Distance, allows_sparse, resolve_distance
from dbl.neighbors._lists import as_graph, as_lists, filtered, in_index_order, query_numbers
from dbl.neighbors._searches import PrecomputedSearch

_ALGORITHMS = ("auto", "ball_tree", "kd_tree", "brute", "cover_tree")
_COLUMN_ATTRIBUTES = ("n_features_in_", "feature_names_in_")


def read_mode(mode: Any) -> str:
    return read_option(mode, "mode", ("connectivity", "distance"))


class NeighborsEstimator(BaseEstimator):
    """An estimator that keeps its training points and searches them."""

    algorithm: str
    leaf_size: int
    metric: Any
    p: float | None
    metric_params: dict[str, Any] | None
    n_jobs: int | None
    _columns: list[Any] | None

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments, given its ``locals()``."""
        self.__dict__.update((name, value) for name, value in arguments.items() if name != "self")

    def _check_parameters(self) -> None:
        read_option(self.algorithm, "algorithm", _ALGORITHMS)
        read_count(self.leaf_size, "leaf_size")

    def _label_attributes(self, y: Any, n_rows: int) -> dict[str, Any]:
        """Return the fitted attributes that come from y."""
        return {}

    def _fit(self, X: Any, y: Any) -> None:
        """Everything that can fail comes first, so that a failure leaves the earlier model."""
        self._check_parameters()
        distance, points, search = self._new_search(X)
        from_labels = self._label_attributes(y, len(search))
        if isinstance(X, NeighborsEstimator):
            columns = {name: getattr(X, name) for name in _COLUMN_ATTRIBUTES if hasattr(X, name)}
            self._forget_columns()
            self.__dict__.update(columns, _columns=X._columns)
        else:
            if points.ndim != 2:
                self._forget_columns()
            record_columns(self, X, points)
        self.__dict__.update(from_labels)
        self._distance, self._search = distance, search
        self.effective_metric_ = distance.name
        self.effective_metric_params_ = dict(distance.params)
        self.n_samples_fit_ = len(search)

    def _forget_columns(self) -> None:
        for name in _COLUMN_ATTRIBUTES:
            self.__dict__.pop(name, None)

    def _new_search(self, X: Any) -> tuple[Distance, Points, Search]:
        distance = resolve_distance(self.metric, self.p, self.metric_params, X)
        if isinstance(X, NeighborsEstimator):
            check_is_fitted(X)
            if not distance.is_same_as(X._distance):
                raise ValueError(
                    f"X was fitted with the metric {X._distance.name!r}; pass the same metric, "
                    "p and metric_params here, or pass the points themselves"
                )
            return X._distance, X._search.points, X._search
        if isinstance(X, BaseEstimator):
            raise TypeError(
                f"X is a {type(X).__name__} from outside dbl.neighbors; pass the points themselves"
            )
        algorithm = self.algorithm if self.algorithm in ("brute", "cover_tree") else "auto"
        is_tree, threads = isinstance(X, BallTree | KDTree), read_threads(self.n_jobs)
        points, search = distance.search(np.asarray(X.data) if is_tree else X, algorithm, threads)
        if is_tree:
            _require_metric_of_tree(X, search, threads)
        return distance, points, search

    def _require_fitted(self) -> None:
        if "_search" not in vars(self):  # check_is_fitted takes as long as one query
            check_is_fitted(self, "_search")

    def _read_queries(self, X: Any) -> Points:
        if X is None:
            return self._search.points
        queries = self._search.read(self._distance.prepared(X), "X")
        # scikit-learn's check of the columns is slow too, and a plain array has only its width.
        is_plain = type(X) is np.ndarray and self._columns is None
        if not (is_plain and X.shape[1:] == (getattr(self, "n_features_in_", None),)):
            require_recorded_columns(self, X, queries)
        self._search.require_comparable(queries, "X", "the model")
        metric = self._search.metric
        if is_watching() and not isinstance(self._search, PrecomputedSearch):
            fingerprint = Fingerprint.of(metric._canonical(self._search.points))
            fingerprint.notice(metric._canonical(queries), given=queries)
        return queries

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = allows_sparse(self.metric)
        tags.input_tags.allow_nan = has_trait(self.metric, "_allows_gaps")
        is_pairwise = has_trait(self.metric, "_points_are_columns")
        tags.input_tags.pairwise = tags.input_tags.positive_only = is_pairwise
        tags.target_tags.multi_output = True
        return tags


def _require_metric_of_tree(tree: Any, search: Search, threads: int) -> None:
    """A tree does not tell its metric, so compare all the distances from a few of its points."""
    some = search.points[np.linspace(0, len(search) - 1, 4, dtype=int)]
    expected, found = (
        tree.query(some, len(search))[0],
        search.nearest(some, len(search), threads)[0],
    )
    if not np.allclose(found, expected, rtol=1e-6, atol=0):
        raise ValueError("X is a tree that was built with another metric; pass that metric here")


class KQueries(NeighborsEstimator):
    """An estimator that searches for a fixed number of neighbours."""

    n_neighbors: int

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.n_neighbors is not None:
            read_count(self.n_neighbors, "n_neighbors")

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Return the distances and indices of each query's nearest points, or only the indices.

        Both have a row for each query, nearest first. ``X=None`` stands for the fitted points,
        each left out of its own neighbours.
        """
        found = self._nearest(X, n_neighbors)
        return found if return_distance else found[1]

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """Return ``kneighbors`` as a CSR matrix of ones, or of distances."""
        read_mode(mode)
        return as_graph(as_lists(*self._nearest(X, n_neighbors)), self.n_samples_fit_, mode)

    def _nearest(self, X: Any, n_neighbors: int | None = None) -> tuple[Floats, Integers]:
        self._require_fitted()
        k = read_count(self.n_neighbors if n_neighbors is None else n_neighbors, "n_neighbors")
        return self._nearest_of(self._read_queries(X), k, X is None)

    def _nearest_of(
        self, queries: Points, k: int, leaves_self_out: bool
    ) -> tuple[Floats, Integers]:
        if k > self.n_samples_fit_ - leaves_self_out:
            others = ", and each is left out of its own neighbours" * leaves_self_out
            raise ValueError(
                f"n_neighbors is {k}, but the model has n_samples={self.n_samples_fit_}{others}"
            )
        find = self._search.nearest_others if leaves_self_out else self._search.nearest
        return find(queries, k, read_threads(self.n_jobs))


class RadiusQueries(NeighborsEstimator):
    """An estimator that searches for all the neighbours within a radius."""

    radius: float

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.radius is not None:
            read_radius(self.radius)

    def radius_neighbors(
        self,
        X: Any = None,
        radius: Any = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """Return the distances and indices of the points within the radius, or only the indices.

        Both hold an array for each query, by index, or with ``sort_results`` nearest first. The
        radius is included, and may be given for each query. ``X=None`` stands for the fitted
        points, each left out of its own neighbours.
        """
        lists = self._within(X, radius, sort_results)
        indices = lists.split(lists.indices)
        return (lists.split(lists.distances), indices) if return_distance else indices

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: Any = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """Return ``radius_neighbors`` as a CSR matrix of ones, or of distances."""
        read_mode(mode)
        return as_graph(self._within(X, radius, sort_results), self.n_samples_fit_, mode)

    def _within(self, X: Any, radius: Any = None, sort_results: bool = True) -> NeighborLists:
        self._require_fitted()
        radius = self.radius if radius is None else radius
        lists = self._within_of(self._read_queries(X), radius, X is None)
        return lists if sort_results else in_index_order(lists, self.n_samples_fit_)

    def _within_of(self, queries: Points, radius: Any, leaves_self_out: bool) -> NeighborLists:
        threads = read_threads(self.n_jobs)
        if np.ndim(radius) == 0:
            return self._search.within(queries, read_radius(radius), threads, leaves_self_out)
        radii = read_column(radius, "radius", queries.shape[0]).astype(np.float64)
        refuse_any(~(radii >= 0), radii, "radius", "it must be a number that is not negative")
        lists = self._search.within(queries, radii.max(initial=0), threads, leaves_self_out)
        return filtered(lists, lists.distances <= radii[query_numbers(lists.offsets)])
