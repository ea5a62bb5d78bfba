"""Neighbour lists that follow a changing set of candidates without measuring anything twice."""

from collections.abc import Iterator

import numpy as np

from dbl._batches import chunks
from dbl._model.membership import Membership
from dbl._types import Floats, Integers
from dbl.metrics import Metric
from dbl.models._learning.examples import Examples
from dbl.models._learning.run import ROUND
from dbl.models._parliament import Parliament

MOST_TABLED, NODES_PER_EXAMPLE = 4096, 3


def distance_table(examples: Examples, metric: Metric) -> Floats | None:
    """Return the distances between all the examples, if they are few nodes of a large graph.

    A walk to the nearest of a few candidates passes most of the graph, and so finds them all.
    """
    size, threads = len(examples), examples.threads
    if size > MOST_TABLED or metric._nodes_walked < NODES_PER_EXAMPLE * size:
        return None
    search, table = (
        Parliament(metric, examples.points, examples.rows).search(threads, "brute"),
        np.empty((size, size)),
    )
    for some in chunks(size, 256):
        distances, nearest = search.nearest(examples.points[examples.rows[some]], size, threads)
        np.put_along_axis(table[some], nearest, distances, axis=1)
    return table


class Shortlists:
    """A list of the nearest candidates for each example in ``judges``, padded with distance inf."""

    def __init__(
        self, examples: Examples, metric: Metric, judges: Integers, depth: int, table: Floats | None
    ) -> None:
        self.examples, self.judges, self._metric = examples, judges, metric
        self.candidates = np.empty(0, np.int64)
        self._places = np.full(len(examples), -1)
        self._places[judges] = np.arange(len(judges))
        self._distances = np.full((len(judges), depth), np.inf)
        self._nearest = np.zeros((len(judges), depth), np.int32)
        self._table = table

    def parliament(self, candidates: Integers) -> Parliament:
        return Parliament(self._metric, self.examples.points, self.examples.rows[candidates])

    def neighbours(self, chosen: Integers, k: int) -> Membership:
        places = self._places[chosen]
        return Membership(self._distances[places, :k], self._nearest[places, :k].astype(np.int64))

    def add(self, candidates: Integers) -> None:
        depth = self._distances.shape[1]
        found = self._search(candidates, self.judges, min(depth, len(candidates)))
        for some, distances, nearest in found:
            both = np.hstack([self._distances[some], distances])
            self._put(some, both, np.hstack([self._nearest[some], nearest + len(self.candidates)]))
        self.candidates = np.append(self.candidates, candidates)

    def keep(self, kept: Integers) -> None:
        numbers = np.full(len(self.candidates), -1)
        numbers[kept] = np.arange(len(kept))
        for some in chunks(len(self.judges), ROUND):
            nearest = numbers[self._nearest[some]]
            self._put(some, np.where(nearest < 0, np.inf, self._distances[some]), nearest.clip(0))
        self.candidates = self.candidates[kept]

    def without(self, barred: Integers, k: int) -> "Shortlists":
        """Return a copy of depth k, in which the candidates among ``barred`` are out of reach."""
        rest = Shortlists(self.examples, self._metric, self.judges, k, self._table)
        rest.candidates, is_barred = self.candidates, np.isin(self.candidates, barred)
        for some in chunks(len(self.judges), ROUND):
            nearest = self._nearest[some].astype(np.int64)
            rest._put(some, np.where(is_barred[nearest], np.inf, self._distances[some]), nearest)
        return rest

    def completed(self, k: int) -> "Shortlists":
        """Return exact lists of depth k for all the examples."""
        whole = Shortlists(
            self.examples, self._metric, np.arange(len(self.examples)), k, self._table
        )
        whole.candidates = self.candidates
        whole._distances[self.judges] = self._distances[:, :k]
        whole._nearest[self.judges] = self._nearest[:, :k]
        short = np.flatnonzero(whole._distances[:, -1] == np.inf)
        for some, distances, nearest in self._search(self.candidates, short, k):
            whole._distances[short[some]], whole._nearest[short[some]] = distances, nearest
        return whole

    def _put(self, some: slice, distances: Floats, nearest: Integers) -> None:
        order = np.argsort(distances, axis=1, kind="stable")[:, : self._distances.shape[1]]
        self._distances[some] = np.take_along_axis(distances, order, axis=1)
        self._nearest[some] = np.take_along_axis(nearest, order, axis=1)

    def _search(
        self, candidates: Integers, chosen: Integers, k: int
    ) -> Iterator[tuple[slice, Floats, Integers]]:
        examples = self.examples
        if self._table is not None:
            distances = self._table[np.ix_(chosen, candidates)]
            nearest = np.argsort(distances, axis=1, kind="stable")[:, :k]
            yield slice(None), np.take_along_axis(distances, nearest, axis=1), nearest
            return
        search = self.parliament(candidates).search(examples.threads)
        for some in chunks(len(chosen), ROUND):
            points = examples.points[examples.rows[chosen[some]]]
            yield some, *search.nearest(points, k, examples.threads)
