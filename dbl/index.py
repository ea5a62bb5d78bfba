"""Exact nearest-neighbour search in any metric."""

from typing import Any

import numpy as np

from dbl._inputs.columns import column_names, require_same_columns
from dbl._inputs.settings import read_count, read_option, read_threads
from dbl._search import Search
from dbl._types import Floats, Integers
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
        An object from :mod:`dbl.metrics`; ``"euclidean"``, ``"manhattan"``, ``"chebyshev"``,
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

    def __len__(self) -> int:
        return len(self._search)

    def __repr__(self) -> str:
        return f"Index(<{len(self)} points>, metric={self._search.metric!r})"

    def query(self, queries: Any, k: int = 1) -> tuple[Floats, Integers]:
        """Find the k nearest points of each query.

        Parameters
        ----------
        queries : array-like, sparse matrix or sequence
            Of the same kind as the points. Dense and sparse rows mix freely.
        k : int, default=1
            At most the number of points.

        Returns
        -------
        distances : ndarray of shape (n_queries, k)
            Ascending. A point that a query cannot reach is at ``inf``.
        indices : ndarray of shape (n_queries, k)
            Positions in ``points``. Among equal distances the lowest index comes first.
        """
        if read_count(k, "k") > len(self):
            raise ValueError(f"k is {k}, but the index has only {len(self)} points")
        validated = self._search.read(queries, "queries")
        self._search.require_comparable(validated, "queries", "the index")
        require_same_columns(self._columns, queries, "queries")
        return self._search.nearest(validated, int(k), read_threads(self.n_jobs))


_EMPTY = "points is empty; an index needs at least one point"
