"""Operations on lists of neighbours, which hold any number of entries for each query."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import get_config

from dbl._search import NeighborLists
from dbl._types import Floats, Integers


def as_lists(distances: Floats, indices: Integers) -> NeighborLists:
    """Return the result of a search for the k nearest as lists."""
    offsets = np.arange(0, indices.size + 1, indices.shape[1])
    return NeighborLists(offsets, indices.ravel(), distances.ravel())


def query_numbers(offsets: Integers) -> Integers:
    """Return the query that each entry belongs to."""
    return np.arange(len(offsets) - 1).repeat(offsets[1:] - offsets[:-1])


def filtered(lists: NeighborLists, is_kept: NDArray[np.bool_]) -> NeighborLists:
    kept = np.flatnonzero(is_kept)
    return NeighborLists(
        kept.searchsorted(lists.offsets), lists.indices[kept], lists.distances[kept]
    )


def without_self(lists: NeighborLists) -> NeighborLists:
    """Leave point i out of the neighbours of query i."""
    return filtered(lists, lists.indices != query_numbers(lists.offsets))


def joined(parts: list[NeighborLists]) -> NeighborLists:
    counts = np.concatenate([[0], *(np.diff(part.offsets) for part in parts)])
    indices = np.concatenate([part.indices for part in parts])
    return NeighborLists(counts.cumsum(), indices, np.concatenate([p.distances for p in parts]))


def in_index_order(lists: NeighborLists, n_points: int) -> NeighborLists:
    """Sort each list by index. The result may reuse the arrays of ``lists``."""
    graph = as_graph(lists, n_points, "distance")
    graph.sort_indices()
    return NeighborLists(lists.offsets, graph.indices.astype(np.int64, copy=False), graph.data)


def as_graph(lists: NeighborLists, n_points: int, mode: str) -> Any:
    """Return a CSR graph in the order of the lists, of the class that scikit-learn is set to."""
    values = lists.distances if mode == "distance" else np.ones(len(lists.indices))
    wants_arrays = get_config().get("sparse_interface") == "sparray"
    container = sparse.csr_array if wants_arrays else sparse.csr_matrix
    return container((values, lists.indices, lists.offsets), (len(lists.offsets) - 1, n_points))
