"""The two searches that the core's metrics do not cover: given distances, and computed blocks."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from dbl._batches import chunks
from dbl._inputs.matrices import csr_arrays, read_matrix, read_matrix_with_gaps, refuse_any_entry
from dbl._memory import memory_limit
from dbl._search import NeighborLists, Search
from dbl._types import Floats, Integers, Points
from dbl.metrics import Precomputed
from dbl.neighbors._lists import filtered, joined, query_numbers, without_self

BLOCK_SIZE = 2**21
"""How many numbers a temporary array holds, unless a single query needs more."""

_OUT_OF_REACH = np.finfo(np.float64).max
"""It stands for ``inf`` in a block, since the core takes a precomputed ``inf`` for an overflow."""


def read_distances(data: Any, name: str) -> Points:
    """Validate a dense matrix of distances, or a sparse graph of the known ones."""
    if not sparse.issparse(data):
        return Precomputed()._read(data, name)
    if data.format not in ("csr", "csc", "coo", "lil"):
        raise TypeError(
            f"{name} is a graph in {data.format.upper()} format, which cannot tell a distance of "
            "zero from an unknown one; use CSR, CSC, COO or LIL"
        )
    graph = read_matrix(data, name)
    refuse_any_entry(graph.data < 0, graph, name, "Negative values in data cannot be distances")
    return graph


def read_dense_rows(data: Any, name: str, allows_gaps: bool) -> Points:
    rows = read_matrix_with_gaps(data, name) if allows_gaps else read_matrix(data, name)
    if sparse.issparse(rows):
        raise ValueError(
            f"{name} is sparse, but this metric needs dense rows; use {name}.toarray()"
        )
    return rows


class PrecomputedSearch(Search):
    """A search in which each query is a row of distances, either dense or sparse.

    The neighbours of a sparse row are its stored entries, zeros included.
    """

    def __init__(self, distances: Points, threads: int) -> None:
        super().__init__(Precomputed(), distances, np.arange(distances.shape[0]), "brute", threads)
        self._distances = distances.copy()

    @property
    def points(self) -> Points:
        return self._distances

    def read(self, queries: Any, name: str) -> Points:
        return read_distances(queries, name)

    def nearest(self, queries: Points, k: int, threads: int) -> tuple[Floats, Integers]:
        if not sparse.issparse(queries):
            return super().nearest(queries, k, threads)
        return _first_entries(_stored_neighbors(queries), k)

    def nearest_others(self, points: Points, k: int, threads: int) -> tuple[Floats, Integers]:
        if not sparse.issparse(points):
            return super().nearest_others(points, k, threads)
        return _first_entries(without_self(_stored_neighbors(points)), k)

    def within(
        self, queries: Points, radius: float, threads: int, leaves_self_out: bool = False
    ) -> NeighborLists:
        if not sparse.issparse(queries):
            return super().within(queries, radius, threads, leaves_self_out)
        lists = _stored_neighbors(queries)
        lists = filtered(lists, lists.distances <= radius)
        return without_self(lists) if leaves_self_out else lists


def _stored_neighbors(graph: Points) -> NeighborLists:
    """Sort the rows of a validated graph by distance. Ties stay in the order of their columns."""
    offsets, indices, distances = csr_arrays(graph)
    order = np.lexsort((distances, query_numbers(offsets)))
    return NeighborLists(offsets, indices[order], distances[order])


def _first_entries(lists: NeighborLists, k: int) -> tuple[Floats, Integers]:
    counts = np.diff(lists.offsets)
    if (counts < k).any():
        raise ValueError(
            f"n_neighbors is {k}, but row {counts.argmin()} of the sparse graph holds only "
            f"{counts.min()} neighbours; build the graph with more, or ask for fewer"
        )
    entries = lists.offsets[:-1, None] + np.arange(k)
    return lists.distances[entries], lists.indices[entries]


class BlockSearch(Search):
    """A search under a function such as ``cdist``, which is called on a few queries at a time.

    The core picks the neighbours from each block of distances, so ties fall as in any other search.
    """

    def __init__(
        self, pairwise: Callable[[Any, Any], Any], rows: Points, allows_gaps: bool, threads: int
    ) -> None:
        # Of precomputed distances, a search reads only the shape.
        square = np.broadcast_to(0.0, (len(rows), len(rows)))
        super().__init__(Precomputed(), square, np.arange(len(rows)), "brute", threads)
        self._layout = self.metric._layout(rows)
        self._pairwise, self._allows_gaps = pairwise, allows_gaps
        self._rows = rows.astype(np.float64)
        self.nearest(self._rows[:1], 1, threads)  # so that bad parameters fail in fit

    @property
    def points(self) -> Points:
        return self._rows

    def read(self, queries: Any, name: str) -> Points:
        return read_dense_rows(queries, name, self._allows_gaps)

    def nearest(self, queries: Points, k: int, threads: int) -> tuple[Floats, Integers]:
        distances, indices = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)
        for rows, block in self._blocks(queries):
            distances[rows], indices[rows] = super().nearest(block, k, threads)
        distances[distances == _OUT_OF_REACH] = np.inf
        return distances, indices

    def within(
        self, queries: Points, radius: float, threads: int, leaves_self_out: bool = False
    ) -> NeighborLists:
        parts = [NeighborLists(np.zeros(1, np.int64), np.empty(0, np.int64), np.empty(0))]
        n_bytes = 0
        for _, block in self._blocks(queries):
            parts.append(super().within(block, radius, threads))
            n_bytes += parts[-1].indices.nbytes + parts[-1].distances.nbytes
            if 2 * n_bytes > memory_limit():  # joining the parts copies them
                raise MemoryError(
                    f"a radius of {radius} gives these {len(queries):,} queries more neighbours "
                    "than fit in memory; lower it, or query in batches"
                )
        lists = joined(parts)
        lists.distances[lists.distances == _OUT_OF_REACH] = np.inf
        return without_self(lists) if leaves_self_out else lists

    def _blocks(self, queries: Points) -> Iterator[tuple[slice, Floats]]:
        for rows in chunks(len(queries), max(1, BLOCK_SIZE // len(self))):
            block = self._pairwise(queries[rows].astype(np.float64), self._rows)
            block = np.ascontiguousarray(block, np.float64)
            # An undefined distance, such as the correlation with a constant row, is out of reach.
            np.fmin(block, _OUT_OF_REACH, out=block)
            if block.min() < -1e-9:
                raise ValueError(f"the metric gave {block.min()}; a distance cannot be negative")
            yield rows, np.maximum(block, 0, out=block)
