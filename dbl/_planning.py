"""What ``algorithm="auto"`` does: scan until a faster structure is seen to repay its build.

All structures give the same answers, so a plan affects only time. Threads may race here, which
at worst repeats some work.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any, Protocol

import numpy as np

from dbl import _core
from dbl._types import CsrArrays, Points


class Plan(Protocol):
    def searcher(self, queries: Points, k: int, threads: int) -> _core.Searcher:
        """Return the structure that should answer this batch."""


@dataclass(frozen=True)
class FixedPlan:
    structure: _core.Searcher

    def searcher(self, queries: Points, k: int, threads: int) -> _core.Searcher:
        return self.structure


class GraphPlan:
    """Walk from each query, or look up a table of every node's nearest points.

    The table may take as long to build as all the walks so far, this batch included.
    """

    def __init__(
        self,
        scan: _core.Searcher,
        build_table: Callable[[int, float], _core.Searcher],
        n_points: int,
        graph: CsrArrays,
    ) -> None:
        """``build_table(k, seconds)`` raises OutOfTime if it needs longer."""
        self._scan, self._build_table, self._graph = scan, build_table, graph
        self._table = (0, scan)
        # With fewer queries than this, the walks together pass fewer nodes than the table.
        self._first_review = self._next_review = n_points // 4
        self._walked = 0

    def searcher(self, queries: Points, k: int, threads: int) -> _core.Searcher:
        table_k, table = self._table
        if k <= table_k:
            return table
        self._walked += len(queries)
        labels = (len(self._graph[0]) - 1) * k
        is_too_large = labels > max(2**23, 4 * len(queries) * k)
        if is_too_large or self._walked < self._next_review or len(queries) == 0:
            return self._scan
        self._next_review = 4 * self._walked
        probes = _sample(queries, min(48, 1 + len(queries) // 16))
        # The median of three parts, so that one odd node does not stand for all.
        parts = np.array_split(probes, min(3, len(probes)))
        paces = sorted(_timed(self._scan, part, k, threads) / len(part) for part in parts)
        walk_time = paces[len(paces) // 2] * self._walked
        if walk_time < self._expected_seconds(k, labels):
            return self._scan
        try:
            table = self._build_table(k, walk_time)
        except _core.OutOfTime:
            return self._scan
        self._table, self._walked, self._next_review = (k, table), 0, self._first_review
        return table

    def _expected_seconds(self, k: int, labels: int) -> float:
        """Roughly. Each label crosses each edge, and with unequal lengths passes through a heap."""
        lengths = self._graph[2]
        needs_heap = len(lengths) > 0 and lengths.min() < lengths.max()
        return 1e-9 * ((len(lengths) * k + labels) * (15 + k / 2) + 400 * labels * bool(needs_heap))


@dataclass
class _Verdict:
    searcher: _core.Searcher
    next_review: int
    n_queries: int = 0


@dataclass(frozen=True)
class _Trial:
    batches: list[tuple[int, Any]]
    """Sizes and encoded queries: a glance, a fair batch, and a long one."""
    k: int
    threads: int

    def pace(self, searcher: _core.Searcher, n_points: int, rival: float = math.inf) -> float:
        """Return the seconds that a query takes, from as few queries as will tell."""
        glance, fair, long = self.batches

        def timed(size: int, queries: Any) -> float:
            return _timed(searcher, queries, min(self.k, n_points), self.threads) / size

        clear = 1e-3  # seconds that the cost of the call itself does not blur
        if rival < math.inf and (pace := timed(*glance)) > 2 * rival + clear / glance[0]:
            return pace
        pace = timed(*fair)
        is_enough = pace * fair[0] > clear or pace > 4 * rival or long[0] == fair[0]
        return pace if is_enough else min(pace, timed(*long))


class TreePlan:
    """Scan, or prune with a tree, by timing both on the data itself.

    Trees on growing samples of the points show how well they prune, for a small share of the
    time that scanning takes. The choice is reviewed each time the queries have quadrupled.
    """

    GROWTH = 8
    """From one sample's size to the next."""
    TRIAL_SHARE = 0.1
    LEAST_SECONDS = 0.015
    """A shorter scan repays neither a tree nor the trials."""
    LEAST_PACE = 4e-7
    """No tree answers a query in fewer seconds, on one thread."""

    def __init__(
        self,
        points: Points,
        scan: _core.Searcher,
        build_tree: Callable[[Points, int], _core.Searcher],
        encode: Callable[[Points], Any],
        n_probes: int,
    ) -> None:
        """``n_probes`` queries on each thread are enough for the scan to reach its speed."""
        self._points, self._scan, self._build_tree = points, scan, build_tree
        self._encode, self._n_probes = encode, n_probes
        self._tree: _core.Searcher | None = None
        self._verdicts: dict[int, _Verdict] = {}

    def searcher(self, queries: Points, k: int, threads: int) -> _core.Searcher:
        verdict = self._verdicts.setdefault(k.bit_length(), _Verdict(self._scan, 0))
        verdict.n_queries += queries.shape[0]
        n_probes = self._n_probes * _core.thread_count(threads)
        if verdict.n_queries >= max(verdict.next_review, 12 * n_probes):
            verdict.next_review = 4 * verdict.n_queries
            if queries.shape[0] < n_probes:  # each point then finds itself, hence one more
                queries, k = self._points, k + 1
            most = min(max(n_probes, queries.shape[0] // 100), 16 * n_probes)
            samples = [_sample(queries, size) for size in (min(4, n_probes), n_probes, most)]
            trial = _Trial([(some.shape[0], self._encode(some)) for some in samples], k, threads)
            verdict.searcher = self._review(trial, verdict.n_queries)
        return verdict.searcher

    def _review(self, trial: _Trial, n_queries: int) -> _core.Searcher:
        n_points = self._points.shape[0]
        scan_pace = trial.pace(self._scan, n_points)
        if self._tree is None:
            if not self._is_promising(trial, scan_pace, n_queries):
                return self._scan
            self._tree = self._build_tree(self._points, trial.threads)
        return self._tree if trial.pace(self._tree, n_points, scan_pace) < scan_pace else self._scan

    def _is_promising(self, trial: _Trial, scan_pace: float, n_queries: int) -> bool:
        """Would a tree on all the points repay its build over this many queries?"""
        scan_time = scan_pace * n_queries
        if (
            scan_time < self.LEAST_SECONDS
            or scan_pace * _core.thread_count(trial.threads) < self.LEAST_PACE
        ):
            return False
        deadline = perf_counter() + self.TRIAL_SHARE * scan_time
        n_points = self._points.shape[0]
        last_pace = 0.0
        for steps in range(int(math.log(max(n_points / 8, 1), self.GROWTH)), 0, -1):
            sample = _sample(self._points, n_points // self.GROWTH**steps)
            start = perf_counter()
            tree = self._build_tree(sample, trial.threads)
            build_time = perf_counter() - start
            tree_pace = trial.pace(tree, sample.shape[0], scan_pace)
            if tree_pace >= scan_pace:
                return False
            # Growth slows as trees get larger, so this forecast errs on the side of the scan.
            growth = min(max(tree_pace / last_pace, 1), self.GROWTH) if last_pace else self.GROWTH
            forecast = (build_time * self.GROWTH**steps) + tree_pace * growth**steps * n_queries
            if forecast < scan_time / 4:
                return True
            if steps == 1 or perf_counter() + self.GROWTH * build_time > deadline:
                return bool(forecast < scan_time)
            last_pace = tree_pace
        return False


def _timed(searcher: _core.Searcher, queries: Any, k: int, threads: int) -> float:
    start = perf_counter()
    searcher.search(queries, k, threads)
    return perf_counter() - start


def _sample(points: Points, count: int) -> Points:
    """Evenly spread, as the rows may be sorted."""
    total = points.shape[0]
    return points[np.arange(min(count, total)) * total // min(count, total)]
