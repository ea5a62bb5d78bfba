from collections.abc import Hashable, Mapping, Set
from typing import Any, Self

import numpy as np
from scipy import sparse

from dbl._inputs.graphs import NodeNames, is_networkx_graph, read_graph
from dbl._inputs.matrices import csr_arrays, read_matrix, refuse_any_entry
from dbl._inputs.sequences import read_ids
from dbl._types import CsrArrays, Points
from dbl.metrics._base import Metric


class ShortestPath(Metric, built_in=True):
    """The length of the shortest path from the query to the point. The points are nodes.

    The nodes of a matrix are its row numbers, and those of a networkx graph go by their own names.
    Where there is no path the distance is infinite.

    Parameters
    ----------
    adjacency : networkx graph, or sparse matrix or array-like of shape (n_nodes, n_nodes)
        Entry (u, v) is the length of the edge from u to v. A zero that a sparse matrix stores
        is an edge of length zero; a zero in a dense array is no edge. Repeated entries add up.
        Of a multigraph's parallel edges, the shortest counts.
    directed : bool, default=None
        If False, every edge runs both ways, and the shorter of (u, v) and (v, u) counts. None
        means True for a directed networkx graph, and False for anything else.
    weight : str or None, default="weight"
        The attribute that holds the length of a networkx graph's edge. An edge without it has
        length 1, and with None so has every edge.

    Examples
    --------
    >>> import dbl
    >>> chain = dbl.metrics.ShortestPath([[0, 2, 0], [0, 0, 3], [0, 0, 0]])
    >>> dbl.Index([0, 1], chain).query([2], k=2)
    (array([[3., 5.]]), array([[1, 0]]))
    """

    _can_be_infinite = True
    _nodes: NodeNames | None = None
    """None if the nodes are 0 to n - 1. Otherwise points stay names until the core reads them."""

    def __init__(
        self, adjacency: Any, directed: bool | None = None, *, weight: Hashable | None = "weight"
    ) -> None:
        if not isinstance(directed, bool | np.bool_ | None):
            raise TypeError(f"directed must be True, False or None, got {directed!r}")
        if is_networkx_graph(adjacency):
            directed = adjacency.is_directed() and (directed is None or directed)
            adjacency, self._nodes = read_graph(adjacency, weight)
        elif weight != "weight":
            raise ValueError("weight is for networkx graphs; a matrix's entries are the lengths")
        shape: Any = getattr(adjacency, "shape", ())
        if len(shape) == 2 and shape[0] != shape[1]:
            raise ValueError(
                f"adjacency must be square, got shape {shape}; for a list of edges, pass "
                "networkx.from_pandas_edgelist(frame, source, target, edge_attr=True)"
            )
        edges = sparse.csr_array(read_matrix(adjacency, "adjacency"))
        if edges.shape[0] != edges.shape[1]:
            raise ValueError(f"adjacency must be square, got shape {edges.shape}")
        refuse_any_entry(edges.data < 0, edges, "adjacency", "an edge cannot have negative length")
        if getattr(adjacency, "format", None) == "bsr":
            edges.eliminate_zeros()  # they pad its blocks
        self._n_nodes = self._nodes_walked = edges.shape[0]
        self._edges = csr_arrays(edges) if directed else _both_ways(edges)
        self._is_directed = bool(directed)

    def __repr__(self) -> str:
        return f"ShortestPath(<{self._n_nodes} nodes>, directed={self._is_directed})"

    @property
    def is_metric(self) -> bool:
        return not self._is_directed

    def _read(self, data: Any, name: str) -> Points:
        if isinstance(data, Mapping) and isinstance(data, Set):  # graph.nodes, which has an order
            data = list(data)
        if self._nodes is not None:
            return self._nodes.read(data, name)
        return read_ids(data, name, self._n_nodes, "node id")

    def _encode(self, points: Points) -> Any:
        return points if self._nodes is None else self._nodes.ids(points)

    def _decode(self, points: Points) -> Points:
        return points if self._nodes is None else self._nodes.names[points]

    def _parameters(self) -> dict[str, Any]:
        edges = dict(zip(("offsets", "columns", "values"), self._edges, strict=True))
        names = {} if self._nodes is None else {"node_names": self._nodes.names.tolist()}
        return {**edges, "directed": self._is_directed, **names}

    @classmethod
    def _from_parameters(cls, **parameters: Any) -> Self:
        edges = tuple(parameters[key] for key in ("values", "columns", "offsets"))
        n_nodes = len(parameters["offsets"]) - 1
        metric = cls(sparse.csr_array(edges, (n_nodes, n_nodes)), parameters["directed"])
        if "node_names" in parameters:
            metric._nodes = NodeNames(parameters["node_names"])
            if len(metric._nodes.names) != n_nodes:
                raise ValueError("the names do not fit the nodes")
        return metric


def _both_ways(edges: Points) -> CsrArrays:
    """Mirror the edges by hand, as SciPy's arithmetic drops those of length zero."""
    n_nodes = edges.shape[0]
    starts, ends = (ids.astype(np.int64) for ids in edges.tocoo().coords)
    keys = np.concatenate([starts * n_nodes + ends, ends * n_nodes + starts])
    pairs, pair_of_edge = np.unique(keys, return_inverse=True)
    lengths = np.full(len(pairs), np.inf)
    np.minimum.at(lengths, pair_of_edge, np.tile(edges.data.astype(np.float64), 2))
    offsets = np.searchsorted(pairs, np.arange(n_nodes + 1) * n_nodes)
    return offsets.astype(np.int64), pairs % n_nodes, lengths
