"""Graphs of networkx, which dbl reads without importing it, and the names of their nodes."""

import math
from collections.abc import Hashable, Iterable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dbl._inputs.sequences import read_sequence, shown
from dbl._inputs.settings import is_integer
from dbl._types import Integers


class NodeNames:
    """The names of a graph's nodes, in the order of their rows in its matrix."""

    def __init__(self, names: Iterable[Hashable]) -> None:
        self.names: NDArray[np.object_] = np.fromiter(names, object)
        self._id_of = {name: node for node, name in enumerate(self.names)}
        if len(self._id_of) < len(self.names):
            raise ValueError("two nodes have the same name")

    def read(self, data: Any, name: str) -> NDArray[np.object_]:
        """Return a user's points as the graph's own names."""
        values = data if isinstance(data, list | tuple) else read_sequence(data, name)
        if getattr(values, "dtype", None) == np.bool_:
            raise TypeError(f"{name} is a boolean mask; pass the names of nodes")
        ids = np.empty(len(values), np.int64)
        for row, value in enumerate(values):
            if (node := self._find(value)) is None:
                raise ValueError(
                    f"{name}[{row}] is {shown(value)}, which is no node of the graph; "
                    "a node without edges needs graph.add_nodes_from first"
                )
            ids[row] = node
        return self.names[ids]

    def ids(self, names: Iterable[Hashable]) -> Integers:
        return np.fromiter(map(self._id_of.__getitem__, names), np.int64)

    def _find(self, value: Any) -> int | None:
        """A row of a table names the node that is its tuple, as in a grid, or its one value."""
        if isinstance(value, list | np.ndarray):
            value = value[0] if len(value) == 1 else tuple(value)
        try:
            return self._id_of.get(value)
        except TypeError:  # it cannot be hashed
            return None


def is_networkx_graph(data: Any) -> bool:
    return callable(getattr(type(data), "is_multigraph", None))


def read_graph(graph: Any, weight: Hashable | None) -> tuple[Any, NodeNames | None]:
    """Return the matrix of edge lengths, and the nodes' names unless they are 0 to n - 1.

    networkx's own matrix adds up parallel edges, though a path takes the shortest of them.
    """
    count = len(graph)
    if count == 0:
        raise ValueError("the graph has no nodes")
    are_ids = all(is_integer(node) and 0 <= node < count for node in graph)
    nodes = NodeNames(range(count) if are_ids else graph)
    lengths = _edge_lengths(graph, weight)
    starts, ends = (nodes.ids(pair[side] for pair in lengths) for side in (0, 1))
    entries = (np.fromiter(lengths.values(), np.float64), (starts, ends))
    return sparse.csr_array(entries, (count, count)), None if are_ids else nodes


def _edge_lengths(graph: Any, weight: Hashable | None) -> dict[tuple[Any, Any], float]:
    lengths: dict[tuple[Any, Any], float] = {}
    is_weight_found = weight in (None, "weight")
    for start, end, attributes in graph.edges(data=True):
        is_weight_found |= weight in attributes
        length = 1 if weight is None else attributes.get(weight, 1)
        if not (isinstance(length, Real) and 0 <= float(length) < math.inf):
            raise ValueError(
                f"the edge from {start!r} to {end!r} has {weight}={shown(length)}; a length must "
                "be a finite number that is not negative"
            )
        lengths[start, end] = min(float(length), lengths.get((start, end), math.inf))
    if lengths and not is_weight_found:
        raise ValueError(f"weight is {weight!r}, but no edge has an attribute of that name")
    return lengths
