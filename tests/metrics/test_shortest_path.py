import numpy as np
import pytest
from oracles import assert_exact, assert_same, nearest, shortest_paths
from scipy import sparse

import dbl
from dbl.metrics import ShortestPath

LENGTHS = {
    "unit": lambda random, size: np.ones(size),
    "with_zeros": lambda random, size: random.integers(3, size=size).astype(float),
    "real": lambda random, size: random.random(size),
    # Sums such as 0.1 + 0.2 and 0.3 differ in the last bit, and tie again further on.
    "decimals": lambda random, size: random.integers(1, 5, size) / 10,
    "wide_range": lambda random, size: 10.0 ** random.integers(-20, 3, size),
}


@pytest.mark.parametrize("lengths", LENGTHS)
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("degree", [0.6, 1.3, 4])
def test_graphs_match_the_oracle(degree, directed, lengths, random):
    nodes = 400
    adjacency = sparse.random_array(
        (nodes, nodes), density=degree / nodes, format="csr", rng=random
    )
    adjacency.data = LENGTHS[lengths](random, adjacency.nnz)
    metric = ShortestPath(adjacency, directed)
    for n_points, queries in [(150, np.arange(5)), (150, np.arange(nodes)), (12, np.arange(nodes))]:
        points = random.integers(nodes, size=n_points)
        distances = shortest_paths(queries, points, adjacency, directed)
        assert_exact(points, queries, metric, distances, (1, 4, 150), tree=not directed)
        table = dbl.Index(points, metric)._search
        table.index.settle(4)
        assert table.count_distances(queries, 4) == 0
        assert_same(table.nearest(queries, 4, 0), nearest(distances, 4))


def test_unreachable_points_are_infinitely_far(algorithm):
    metric = ShortestPath(sparse.coo_array(([2.0], ([0], [1])), (3, 3)))
    index = dbl.Index([2, 1], metric, algorithm)
    assert_same(index.query([0, 2], 2), ([[2, np.inf], [0, np.inf]], [[1, 0], [0, 1]]))


def test_directed_paths_run_from_the_query():
    metric = ShortestPath([[0, 1], [5, 0]], directed=True)
    assert dbl.Index([1], metric).query([0])[0] == 1
    with pytest.raises(ValueError, match="symmetry"):
        dbl.Index([1], metric, "cover_tree")


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
def test_sparse_layouts(layout):
    dense = np.diag([1.0, 2.0, 3.0], 1)
    adjacency = (
        sparse.bsr_array(dense, blocksize=(2, 2))
        if layout == "bsr"
        else sparse.coo_array(dense).asformat(layout)
    )
    assert_same(dbl.Index([0, 2], ShortestPath(adjacency)).query([3], 2), ([[3, 6]], [[1, 0]]))


def test_many_lone_nodes(algorithm):
    nodes = np.arange(20_000)
    index = dbl.Index(nodes, ShortestPath(sparse.csr_array((len(nodes),) * 2)), algorithm)
    assert_same(index.query([7], 2), ([[0, np.inf]], [[7, 0]]))


def test_the_graph_is_copied():
    adjacency = sparse.csr_array([[0, 1.0], [0, 0]])
    metric = ShortestPath(adjacency, directed=True)
    adjacency.data[:] = 9
    assert dbl.Index([1], metric).query([0])[0] == 1


@pytest.mark.parametrize(
    ("adjacency", "message"),
    [
        ([[0, -1], [0, 0]], r"adjacency\[0, 1\] is -1.0; an edge cannot have negative length"),
        ([[0, 0], [np.nan, 0]], r"adjacency\[1, 0\] is NaN"),
        ([[0, np.inf], [0, 0]], r"adjacency\[0, 1\] is inf"),
        ([[0, 1, 1], [0, 0, 1]], "square"),
    ],
)
def test_bad_graphs(adjacency, message):
    with pytest.raises(ValueError, match=message):
        ShortestPath(sparse.csr_array(np.array(adjacency, float)))


@pytest.mark.parametrize("node", [2, -1, 0.5, np.nan, 2**70, "0", None])
def test_bad_node_ids(node):
    index = dbl.Index([0], ShortestPath([[0, 1], [1, 0]]))
    with pytest.raises(ValueError, match=r"queries\[1\] is"):
        index.query([0, node])


def test_a_mask_is_not_a_list_of_nodes():
    with pytest.raises(TypeError, match="boolean mask"):
        dbl.Index(np.array([True, False]), ShortestPath([[0, 1], [1, 0]]))


def test_repeated_edges_do_not_wrap_around():
    edges = sparse.coo_array((np.uint8([200, 100]), ([0, 0], [1, 1])), (2, 2))
    assert dbl.Index([0], ShortestPath(edges)).query([1])[0] == 300


def test_a_hub_with_inexact_lengths_is_not_rescanned():
    """Quadratic time would take minutes."""
    leaves = np.arange(1, 500_000)
    star = sparse.coo_array((np.full(len(leaves), 0.1), (0 * leaves, leaves)), (500_000,) * 2)
    assert_same(dbl.Index(leaves, ShortestPath(star)).query([9], 2), ([[0, 0.2]], [[8, 0]]))
