import pickle

import numpy as np
import pandas as pd
import pytest
from oracles import assert_same, assert_within, nearest
from samples import words
from scipy import sparse

import dbl
from dbl._search import Search
from dbl.metrics import Custom, Mahalanobis, ShortestPath


def gap(a, b):
    return abs(a - b)


KINDS = {
    "dense": lambda random: (random.integers(20, size=(6000, 3)), "euclidean"),
    "sparse": lambda random: (
        sparse.random_array((500, 30), density=0.1, format="csr", rng=random),
        "manhattan",
    ),
    "mahalanobis": lambda random: (random.random((500, 2)), Mahalanobis([[2, 1], [1, 2]])),
    "strings": lambda random: (words(random, 3000), "levenshtein"),
    "graph": lambda random: (
        np.arange(300),
        ShortestPath(sparse.random_array((300, 300), rng=random)),
    ),
    "function": lambda random: (random.random(100), Custom(gap, is_metric=True)),
}


@pytest.mark.parametrize("kind", KINDS)
def test_threads_and_pickling_change_nothing(kind, algorithm, random):
    points, metric = KINDS[kind](random)
    expected = dbl.Index(points, metric, "brute", n_jobs=1).query(points[:250], 6)
    for n_jobs in [None, 2, -1]:
        index = dbl.Index(points, metric, algorithm, n_jobs)
        assert_same(index.query(points[:250], 6), expected)
    assert_same(pickle.loads(pickle.dumps(index)).query(points[:250], 6), expected)


@pytest.mark.parametrize("kind", KINDS)
def test_no_queries(kind, algorithm, random):
    points, metric = KINDS[kind](random)
    distances, indices = dbl.Index(points, metric, algorithm).query(points[:0], 2)
    assert distances.shape == indices.shape == (0, 2)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_the_points_are_copied(container, algorithm):
    points = container([[1.0, 2.0], [5.0, 5.0]])
    index = dbl.Index(points, algorithm=algorithm)
    points *= 0
    del points
    assert_same(index.query([[5, 5]], 2), ([[0, 5]], [[1, 0]]))


@pytest.mark.parametrize("points", [[], np.empty((0, 2)), sparse.csr_array((0, 2))])
def test_an_empty_index(points):
    with pytest.raises(ValueError, match="at least one point"):
        dbl.Index(points)


@pytest.mark.parametrize(
    ("k", "message"), [(3, "only 2 points"), (0, "positive"), (1.0, "integer"), (True, "integer")]
)
def test_bad_k(k, message):
    with pytest.raises(ValueError, match=message):
        dbl.Index([[0], [1]]).query([[0]], k)


@pytest.mark.parametrize(
    "setting", [{"metric": "sine"}, {"metric": ShortestPath}, {"algorithm": "kd"}, {"n_jobs": 0}]
)
def test_bad_settings(setting):
    with pytest.raises(ValueError, match=f"{next(iter(setting))} must be"):
        dbl.Index([[0]], **setting)


def test_queries_must_fit_the_points():
    index = dbl.Index(pd.DataFrame({"a": [0], "b": [1]}))
    with pytest.raises(ValueError, match="queries has 3 columns, but the index has 2"):
        index.query([[0, 1, 2]])
    with pytest.raises(ValueError, match="column 0 of queries is 'b', but 'a' is expected"):
        index.query(pd.DataFrame({"b": [1], "a": [0]}))


def test_too_many_points_are_refused_unread():
    with pytest.raises(ValueError, match="the limit is 2,147,483,647"):
        dbl.Index(np.broadcast_to(0.0, (2**31, 1)))


def test_show_config_names_the_active_instruction_set(simd, capsys):
    dbl.show_config()
    assert f"SIMD:     {simd} " in capsys.readouterr().out


def test_an_unknown_instruction_set(monkeypatch):
    monkeypatch.setenv("DBL_SIMD", "mmx")
    with pytest.raises(ValueError, match="DBL_SIMD is 'mmx', but this CPU offers: baseline"):
        dbl.Index([[0]])


@pytest.mark.parametrize("kind", KINDS)
def test_auto_stays_exact_while_it_tries_trees(kind, random):
    points, metric = KINDS[kind](random)
    rows = random.integers(100, size=1500)
    queries = [points[i] for i in rows] if kind == "strings" else points[rows]
    index = dbl.Index(points, metric, n_jobs=1)
    expected = dbl.Index(points, metric, "brute").query(queries, 3)
    assert_same(index.query(queries, 3), expected)
    # The clock decides whether auto keeps its tree, so that is also searched directly.
    search = index._search
    tree = Search(search.metric, search.points, np.arange(len(search)), "tree", 1)
    assert_same(tree.nearest(search.read(queries, "queries"), 3, 1), expected)


def all_distances(index, points):
    distances, indices = index.query(points, len(index))
    return np.take_along_axis(distances, np.argsort(indices, axis=1), axis=1)


@pytest.mark.parametrize("kind", KINDS)
def test_none_leaves_each_point_out(kind, algorithm, random):
    points, metric = KINDS[kind](random)
    points = points[:100]
    index = dbl.Index(points, metric, algorithm)
    distances = all_distances(index, points)
    np.fill_diagonal(distances, np.nan)  # which sorts last, and is within no radius
    for k in (1, 4, 99):
        assert_same(index.query(None, k), nearest(distances, k))
    for radius in (0, np.sort(distances, axis=None)[300], np.inf):
        assert_within(index.query_radius(None, radius), distances, radius)


def test_copies_are_each_others_neighbours():
    index = dbl.Index([[7], [7], [7], [8]])
    assert_same(index.query(None, 1), ([[0], [0], [0], [1]], [[1], [0], [0], [0]]))
    with pytest.raises(ValueError, match="only 4 points, and each is left out"):
        index.query(None, 4)


def test_none_with_precomputed_distances():
    distances = np.array([[0.0, 4, 1], [4, 0, 2], [1, 2, 0]])
    index = dbl.Index(distances, "precomputed")
    distances *= 0
    assert_same(index.query(None, 1), ([[1], [2], [1]], [[2], [2], [0]]))


def test_a_radius_gives_an_array_for_each_query_even_if_their_sizes_agree():
    distances, indices = dbl.Index([[0], [1]]).query_radius([[0], [1]], 5)
    assert distances.shape == indices.shape == (2,)
    assert dbl.Index([[0], [1]]).query_radius(np.empty((0, 1)), 5)[0].shape == (0,)


@pytest.mark.parametrize("radius", [-1, np.nan, None, "1", True, [1]])
def test_a_bad_radius(radius):
    with pytest.raises(ValueError, match="radius must be a number that is not negative"):
        dbl.Index([[0]]).query_radius([[0]], radius)


def test_an_overflow_is_refused_at_an_infinite_radius():
    with pytest.raises(ValueError, match="too large for float64"):
        dbl.Index([[-1e308]]).query_radius([[1e308]], np.inf)


@pytest.mark.parametrize(("n_queries", "most_calls"), [(100, 5000), (5000, 32 * 200)])
def test_a_result_that_cannot_fit_is_refused_early(n_queries, most_calls, monkeypatch):
    monkeypatch.setattr("dbl._search.memory_limit", lambda: 32 * 4000)
    calls = []
    index = dbl.Index(np.arange(200), lambda a, b: calls.append(a) or abs(a - b))
    with pytest.raises(MemoryError, match="more than the 4,000 neighbours that fit in memory"):
        index.query_radius(np.zeros(n_queries), 1000)
    assert len(calls) <= most_calls


def test_one_crowded_query_does_not_get_the_rest_refused(monkeypatch):
    monkeypatch.setattr("dbl._search.memory_limit", lambda: 32 * 4000)
    queries = np.r_[0, np.full(4999, 9)][:, None]
    indices = dbl.Index(np.zeros((3000, 1))).query_radius(queries, 1)[1]
    assert sum(map(len, indices)) == 3000
