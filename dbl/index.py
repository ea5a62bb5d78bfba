"""Exact nearest-neighbour search in any metric."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbl._inputs.columns import column_names, require_same_columns
from dbl._inputs.settings import read_count, read_option, read_radius, read_threads
from dbl._search import NeighborLists, Search
from dbl._types import Floats, Integers, Points
from dbl.metrics._resolve import resolve_metric


class Index:
    """Exact nearest-neighbour search.

    The answers are those of a direct float64 computation, whatever the algorithm, the threads,
    the batch or the instruction set. An index copies its points, pickles, and can be shared by
    threads.

    Parameters
    ----------
    points : array-like, sparse matrix or sequence
        Rows of numbers, strings, node ids, or whatever else the metric reads.
    metric : Metric, str or callable, default="euclidean"
        An object from :mod:`dbl.metrics`; a name of one, such as ``"manhattan"``, ``"cosine"``,
        ``"levenshtein"`` or ``"precomputed"``; or a function of two points.
    algorithm : {"auto", "brute", "cover_tree"}, default="auto"
        Affects only the speed. The cover tree needs a true metric.
    n_jobs : int, default=None
        The number of threads; -1 for all. None means OpenMP's limit at the time of each call.

    Examples
    --------
    >>> import dbl
    >>> index = dbl.Index([[0, 0], [3, 4], [6, 8]])
    >>> index.query([[6, 8]], k=2)
    (array([[0., 5.]]), array([[2, 1]]))
    """

    def __init__(
        self,
        points: Any,
        metric: Any = "euclidean",
        algorithm: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        resolved = resolve_metric(metric)
        read_option(algorithm, "algorithm", ("auto", "brute", "cover_tree"))
        threads = read_threads(n_jobs)
        if isinstance(points, list | tuple) and not points:
            raise ValueError(_EMPTY)
        validated = resolved._read(points, "points")
        if validated.shape[0] == 0:
            raise ValueError(_EMPTY)
        self.n_jobs = n_jobs
        self._columns = column_names(points)
        rows = np.arange(validated.shape[0])
        self._search = Search(resolved, validated, rows, algorithm, threads)
        # The search keeps only the column numbers of such points, but as queries they are rows.
        self._distances = validated.copy() if resolved._points_are_columns else None

    def __len__(self) -> int:
        return len(self._search)

    def __repr__(self) -> str:
        return f"Index(<{len(self)} points>, metric={self._search.metric!r})"

    def query(self, queries: Any, k: int = 1) -> tuple[Floats, Integers]:
        """Find the k nearest points of each query.

        Parameters
        ----------
        queries : array-like, sparse matrix, sequence or None
            Of the same kind as the points. Dense and sparse rows mix freely. None stands for the
            indexed points, each left out of its own neighbours; its copies still count.
        k : int, default=1
            At most the number of points.

        Returns
        -------
        distances : ndarray of shape (n_queries, k)
            Ascending. A point that a query cannot reach is at ``inf``.
        indices : ndarray of shape (n_queries, k)
            Positions in ``points``. Among equal distances the lowest index comes first.

        Examples
        --------
        >>> import dbl
        >>> dbl.Index([[7], [7], [7], [8]]).query(None, k=1)[1].ravel()
        array([1, 0, 0, 0])
        """
        if read_count(k, "k") > len(self) - (queries is None):
            others = ", and each is left out of its own neighbours" * (queries is None)
            raise ValueError(f"k is {k}, but the index has only {len(self)} points{others}")
        find = self._search.nearest_others if queries is None else self._search.nearest
        return find(self._read(queries), int(k), read_threads(self.n_jobs))

    def query_radius(
        self, queries: Any, radius: float
    ) -> tuple[NDArray[np.object_], NDArray[np.object_]]:
        """Find all the points that are at most ``radius`` from each query.

        Parameters
        ----------
        queries : array-like, sparse matrix, sequence or None
            As in :meth:`query`.
        radius : float
            A point at exactly this distance is included. ``inf`` includes every point.

        Returns
        -------
        distances, indices : ndarray of shape (n_queries,)
            Each holds an array for each query, in the order of :meth:`query`.

        Raises
        ------
        MemoryError
            If the result cannot fit. A sample of the queries shows that before the search.

        Examples
        --------
        >>> import dbl
        >>> distances, indices = dbl.Index([[0], [3], [1]]).query_radius([[0], [9]], 1)
        >>> indices[0], indices[1]
        (array([0, 2]), array([], dtype=int64))
        """
        lists = self._within(queries, radius)
        return lists.split(lists.distances), lists.split(lists.indices)

    def _within(self, queries: Any, radius: float) -> NeighborLists:
        radius, threads = read_radius(radius), read_threads(self.n_jobs)
        return self._search.within(self._read(queries), radius, threads, queries is None)

    def _read(self, queries: Any) -> Points:
        if queries is None:
            return self._search.points if self._distances is None else self._distances
        validated = self._search.read(queries, "queries")
        self._search.require_comparable(validated, "queries", "the index")
        require_same_columns(self._columns, queries, "queries")
        return validated


_EMPTY = "points is empty; an index needs at least one point"
