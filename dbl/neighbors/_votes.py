"""Weighted votes of neighbours, for the four estimators that predict.

The core's vote does not serve here. It takes k neighbours for every query and no function as
weights, and it breaks a tie by the nearest neighbour, where scikit-learn takes the first class.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from dbl._batches import chunks
from dbl._search import NeighborLists
from dbl._types import Floats, Integers
from dbl.neighbors._base import KQueries, NeighborsEstimator, RadiusQueries
from dbl.neighbors._lists import as_lists, query_numbers

CACHED_TOTALS = 2**14
"""The winners are picked from so many class totals at a time, which stay in the cache."""


class Votes(NamedTuple):
    """The neighbours of several queries, each with the weight of its vote."""

    lists: NeighborLists
    queries: Integers
    """The query that each entry of the lists belongs to."""
    weights: Floats
    totals: Floats
    """The sum of each query's weights. It is 0 if no neighbour has a vote."""

    @classmethod
    def of(cls, lists: NeighborLists, weights: Floats) -> "Votes":
        """A neighbour that is out of reach has no vote, and infinite weights share everything."""
        queries, n_queries = query_numbers(lists.offsets), len(lists.offsets) - 1
        weights = np.where(lists.distances < np.inf, weights, 0.0)
        if (is_infinite := weights == np.inf).any():
            has_infinite = np.bincount(queries[is_infinite], minlength=n_queries) > 0
            weights = np.where(has_infinite[queries], is_infinite, weights)
        totals = np.bincount(queries, weights, n_queries).astype(np.float64, copy=False)
        return cls(lists, queries, weights, totals)

    def shares(self, codes: Integers, n_classes: int) -> Floats:
        """Return each class's share of each query's votes, given the class of each point."""
        return self._averaged(self._class_totals(codes, n_classes, slice(0, len(self.totals))))

    def winners(self, codes: Integers, n_classes: int) -> Integers:
        """Return each query's class with the most votes, or the first of several."""
        winners = np.empty(len(self.totals), np.int64)
        for rows in chunks(len(winners), max(1, CACHED_TOTALS // n_classes)):
            winners[rows] = self._class_totals(codes, n_classes, rows).argmax(axis=1)
        return winners

    def means(self, targets: Floats) -> Floats:
        """Return each query's weighted mean of the rows of a 2-D ``targets``."""
        arrays = (self.weights, self.lists.indices, self.lists.offsets)
        return self._averaged(sparse.csr_array(arrays, (len(self.totals), len(targets))) @ targets)

    def _class_totals(self, codes: Integers, n_classes: int, rows: slice) -> Any:
        first, end, _ = rows.indices(len(self.totals))
        entries = slice(self.lists.offsets[first], self.lists.offsets[end])
        cells = (self.queries[entries] - first) * n_classes + codes[self.lists.indices[entries]]
        totals = np.bincount(cells, self.weights[entries], (end - first) * n_classes)
        return totals.reshape(-1, n_classes)

    def _averaged(self, sums: Floats) -> Floats:
        return sums / np.where(self.totals == 0, 1, self.totals)[:, None]


class VotingEstimator(NeighborsEstimator):
    """An estimator that predicts from the labels of each query's neighbours."""

    weights: Any

    def fit(self, X: Any, y: Any) -> Self:
        """Keep a copy of the points and of y, which may have a column for each output."""
        self._fit(X, y)
        return self

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._check_weights()

    def _check_weights(self) -> None:
        is_named = isinstance(self.weights, str) and self.weights in ("uniform", "distance")
        if not (is_named or self.weights is None or callable(self.weights)):
            raise ValueError(
                f"weights must be 'uniform', 'distance', a function or None; got {self.weights!r}"
            )

    def _weighed(self, lists: NeighborLists) -> Votes:
        self._check_weights()
        if callable(self.weights):
            weights = self._call_weights(lists)
            is_faulty = ~(weights > -np.inf) & (lists.distances < np.inf)
            if is_faulty.any():
                raise ValueError(
                    f"the weights function gave {weights[is_faulty][0]} for a distance of "
                    f"{lists.distances[is_faulty][0]}"
                )
        elif self.weights == "distance":
            with np.errstate(divide="ignore", over="ignore"):
                weights = 1 / np.abs(lists.distances)  # a precomputed distance may be -0.0
        else:
            weights = np.ones(len(lists.distances))
        return Votes.of(lists, weights)

    def _call_weights(self, lists: NeighborLists) -> Floats:
        """Give the user's function a copy of the distances, shaped as the search returns them."""
        raise NotImplementedError


class KVoting(VotingEstimator, KQueries):
    """An estimator in which the k nearest points vote."""

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _votes(self, X: Any) -> Votes:
        """Only a query that reaches no point is left with a total of 0."""
        distances, indices = self._nearest(X)
        votes = self._weighed(as_lists(distances, indices))
        is_unweighted = (votes.totals == 0) & (distances[:, 0] < np.inf)
        if is_unweighted.any():
            raise ValueError(
                f"the weights function gave the neighbours of row {is_unweighted.argmax()} a total "
                "weight of 0, which leaves nothing to predict from"
            )
        return votes

    def _call_weights(self, lists: NeighborLists) -> Floats:
        distances = lists.distances.reshape(-1, self.n_neighbors).copy()
        weights = np.asarray(self.weights(distances), np.float64)
        if weights.shape != distances.shape:
            raise ValueError(
                f"the weights function must keep the shape {distances.shape} of the distances, "
                f"but gave {weights.shape}"
            )
        return weights.ravel()


class RadiusVoting(VotingEstimator, RadiusQueries):
    """An estimator in which the points within a radius vote."""

    def _votes(self, X: Any) -> Votes:
        return self._weighed(self._within(X))

    def _call_weights(self, lists: NeighborLists) -> Floats:
        distances = lists.split(lists.distances.copy())
        weights = self.weights(distances)
        if not np.iterable(weights) or list(map(np.shape, weights)) != [*map(np.shape, distances)]:
            raise ValueError(
                "the weights function gets an array of distances for each query, and must give "
                "an array of the same length for each"
            )
        return np.concatenate([np.empty(0), *weights]).astype(np.float64)
