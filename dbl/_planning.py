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
from dbl._types import Points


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

    A walk passes about k x nodes / points nodes, and the table costs k x nodes.
    """

    def __init__(
        self,
        scan: _core.Searcher,
        build_table: Callable[[int], _core.Searcher],
        n_points: int,
        n_nodes: int,
    ) -> None:
        self._scan, self._build_table = scan, build_table
        self._n_points, self._n_nodes = n_points, n_nodes
        self._table = (0, scan)
        self._walked = 0

    def searcher(self, queries: Points, k: int, threads: int) -> _core.Searcher:
        table_k, table = self._table
        if k <= table_k:
            return table
        self._walked += len(queries)
        # The table's time is quadratic in k, and its memory must stay modest or match the result's.
        is_affordable = k <= 256 and self._n_nodes * k <= max(2**24, 4 * len(queries) * k)
        if not is_affordable or self._walked < self._n_points / 2:
            return self._scan
        table = self._build_table(k)
        self._table, self._walked = (k, table), 0
        return table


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
            start = perf_counter()
            searcher.search(queries, min(self.k, n_points), self.threads)
            return (perf_counter() - start) / size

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
        if scan_time < self.LEAST_SECONDS:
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


def _sample(points: Points, count: int) -> Points:
    """Evenly spread, as the rows may be sorted."""
    total = points.shape[0]
    return points[np.arange(min(count, total)) * total // min(count, total)]
