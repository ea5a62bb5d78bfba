"""Search among validated points: what the index and the estimators share."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dbl import _core
from dbl._memory import memory_limit
from dbl._types import Floats, Integers, Points
from dbl.metrics import Metric, Minkowski

_BYTES_PER_NEIGHBOR = 32
"""The most that a search by radius holds for each neighbour, which is twice what it returns."""


class NeighborLists(NamedTuple):
    """The neighbours of several queries: query i has entries offsets[i] up to offsets[i + 1]."""

    offsets: Integers
    indices: Integers
    distances: Floats

    def split(self, entries: NDArray[Any]) -> NDArray[np.object_]:
        """Return a view of ``indices`` or ``distances`` for each query, in an array of objects."""
        views = (entries[first:end] for first, end in pairwise(self.offsets.tolist()))
        return np.fromiter(views, object, len(self.offsets) - 1)


class Search:
    """A private copy of ``points[rows]``, with the core's index of it."""

    def __init__(
        self, metric: Metric, points: Points, rows: Integers, algorithm: str, threads: int
    ) -> None:
        if algorithm == "cover_tree" and not metric.is_metric:
            raise ValueError(
                f"the cover tree needs symmetry and the triangle inequality, which {metric!r} "
                "does not promise. Use algorithm='brute', or declare a function that has both "
                "with dbl.metrics.Custom(function, is_metric=True)"
            )
        self.metric = metric
        self._kept, self._size = metric._keep(points, rows), len(rows)
        self._layout = metric._layout(points)
        self.n_columns: int | None = points.shape[1] if points.ndim == 2 else None
        self._algorithm = algorithm
        self._build(threads)

    def _build(self, threads: int) -> None:
        # The core borrows this memory, and users see it as an attribute.
        values = self._kept.data if sparse.issparse(self._kept) else self._kept
        if isinstance(values, np.ndarray):
            values.flags.writeable = False
        metric, points = self.metric._record(), self.encoded_points()
        self.index = _core.Index(metric, points, self.n_columns or 0, self._algorithm, threads)

    def __len__(self) -> int:
        return self._size

    @property
    def points(self) -> Points:
        return self.metric._points_of(self._kept)

    def encoded_points(self) -> Any:
        return self.metric._encode(self._kept)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "index"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._build(0)

    def read(self, queries: Any, name: str) -> Points:
        return self.metric._read_queries(queries, name, self._kept)

    def require_comparable(self, queries: Points, name: str, holder: str) -> None:
        layout = self.metric._layout(queries)
        if None not in (layout, self._layout) and layout != self._layout:
            raise ValueError(f"{name} has {layout}, but {holder} has {self._layout}")

    def nearest(self, queries: Points, k: int, threads: int) -> tuple[Floats, Integers]:
        return self.index.search(self.metric._encode(queries), k, threads)[:2]

    def nearest_others(self, points: Points, k: int, threads: int) -> tuple[Floats, Integers]:
        """Search for the indexed points themselves, each left out of its own neighbours."""
        distances, indices = self.nearest(points, k + 1, threads)
        is_other = indices != np.arange(len(self))[:, None]
        # Ties can crowd a point out of its own k + 1 nearest. Then the last is the one too many.
        is_other[is_other.all(axis=1), -1] = False
        return distances[is_other].reshape(-1, k), indices[is_other].reshape(-1, k)

    def within(
        self, queries: Points, radius: float, threads: int, leaves_self_out: bool = False
    ) -> NeighborLists:
        """Search by radius. With ``leaves_self_out``, the queries are the indexed points."""
        limit = memory_limit() // _BYTES_PER_NEIGHBOR
        encoded = self.metric._encode(queries)
        found = self.index.search_within(encoded, radius, limit, leaves_self_out, threads)
        if found is None:
            raise MemoryError(
                f"a radius of {radius} gives these {queries.shape[0]:,} queries more than the "
                f"{limit:,} neighbours that fit in memory; lower it, or query in batches"
            )
        return NeighborLists(*found)

    def count_distances(self, queries: Any, k: int) -> int:
        """Return how many exact distances a search computes."""
        return self.index.search(self.metric._encode(self.read(queries, "queries")), k, 0)[2]


def euclidean_nearest(
    points: Points, queries: Points, k: int, threads: int
) -> tuple[Floats, Integers]:
    """Search once, which leaves no time to find the best structure by trial."""
    search = Search(Minkowski(2), points, np.arange(points.shape[0]), "brute", threads)
    return search.nearest(queries, k, threads)
