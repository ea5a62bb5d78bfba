"""A networkx graph gives the distances that networkx does, between the nodes that were named."""

import io
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import dbl
from dbl.metrics import ShortestPath

NAMINGS = {
    "ids": lambda node: node,
    "from one": lambda node: node + 1,
    "strings": lambda node: f"node {node}",
    "pairs": lambda node: divmod(node, 6),
    "mixed": lambda node: [node, str(node), (node, "a"), node + 0.5][node % 4],
}


def random_graph(kind, naming, random):
    """The nodes come out of order, and some edges are parallel, of length 0 or without one."""
    graph = kind()
    graph.add_nodes_from(map(naming, random.permutation(30).tolist()))
    for start, end, length in random.integers([28, 28, 6], size=(120, 3)).tolist():
        graph.add_edge(naming(start), naming(end), **({"weight": length} if length < 5 else {}))
    return graph


def distances(metric, nodes, algorithm="auto"):
    found, places = dbl.Index(nodes, metric, algorithm).query(nodes, len(nodes))
    return np.take_along_axis(found, places.argsort(axis=1), axis=1)


@pytest.mark.parametrize("naming", NAMINGS)
@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
def test_distances_are_those_of_networkx(kind, naming, random):
    graph = random_graph(kind, NAMINGS[naming], random)
    nodes = list(map(NAMINGS[naming], range(30)))
    for weight in ("weight", None):
        lengths = dict(nx.shortest_path_length(graph, weight=weight))
        expected = [[lengths[start].get(end, np.inf) for end in nodes] for start in nodes]
        for algorithm in ["auto", "brute"] + ["cover_tree"] * (not graph.is_directed()):
            found = distances(ShortestPath(graph, weight=weight), nodes, algorithm)
            np.testing.assert_array_equal(found, expected)


def test_the_direction_and_the_attribute_can_be_chosen():
    graph = nx.DiGraph([("a", "b", {"metres": 7})])
    both_ways = [[0, 7], [7, 0]]
    assert distances(ShortestPath(graph, False, weight="metres"), ["a", "b"]).tolist() == both_ways
    undirected = ShortestPath(graph.to_undirected(), True, weight="metres")
    assert distances(undirected, ["a", "b"]).tolist() == both_ways


@pytest.mark.parametrize("naming", NAMINGS)
@pytest.mark.parametrize(
    "model",
    [dbl.KNRClassifier(random_state=0), dbl.KNRRegressor(random_state=0), dbl.KNNClassifier()],
    ids=repr,
)
def test_names_change_no_prediction_and_are_saved(model, naming):
    graph, y = nx.path_graph(80), np.arange(80) // 20 % 2
    expected = clone(model).set_params(metric=ShortestPath(graph)).fit(range(80), y)
    graph = nx.relabel_nodes(graph, NAMINGS[naming])
    model = clone(model).set_params(metric=ShortestPath(graph)).fit(list(graph), y)
    file = io.BytesIO()
    model.save(file)
    for found in (model, dbl.load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(found.predict(list(graph)), expected.predict(range(80)))
        if hasattr(expected, "representatives_"):
            names = list(map(NAMINGS[naming], expected.representatives_.tolist()))
            assert found.representatives_.tolist() == names


def test_names_may_come_in_any_container():
    grid = dbl.Index([(0, 0)], ShortestPath(nx.grid_2d_graph(3, 3)))
    for queries in (np.array([[2, 1]]), [[2, 1]], pd.Series([(2, 1)]), pd.DataFrame([[2, 1]])):
        assert grid.query(queries)[0] == 3
    path = dbl.Index([5], ShortestPath(nx.path_graph([5, 1, 0])))
    for queries in (np.array([0]), [[0]], [0.0], pd.DataFrame({"node": [0]})):
        assert path.query(queries)[0] == 2
    assert path.query(nx.path_graph([1, 0, 5]).nodes)[0].ravel().tolist() == [1, 2, 0]


@pytest.mark.parametrize("point", [0, "1", None, np.nan, {1}, (1, 2)])
def test_an_unknown_node_is_named(point):
    with pytest.raises(ValueError, match=r"points\[1\] is .* no node of the graph"):
        dbl.Index([1, point], ShortestPath(nx.path_graph([1, 2, 3])))


@pytest.mark.parametrize("length", [-1, np.nan, np.inf, "2", None])
def test_a_bad_length_is_named(length):
    with pytest.raises(ValueError, match="the edge from 'a' to 'b' has weight="):
        ShortestPath(nx.Graph([("a", "b", {"weight": length})]))


@pytest.mark.parametrize(
    ("graph", "message"),
    [(nx.path_graph(2), "no edge has"), (np.eye(2), "for networkx"), (nx.Graph(), "no nodes")],
)
def test_a_weight_that_would_be_ignored_is_refused(graph, message):
    with pytest.raises(ValueError, match=message):
        ShortestPath(graph, weight="length")
