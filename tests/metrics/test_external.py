"""Distances that come from the user: a function, or a matrix."""

import pickle

import numpy as np
import pandas as pd
import pytest
from oracles import assert_exact, assert_same, pairwise
from scipy import sparse

import dbl
from dbl.metrics import Custom


def manhattan(a, b):
    return np.abs(a - b).sum()


def squared(a, b):
    return ((a - b) ** 2).sum()


@pytest.mark.parametrize("container", [np.uint8, np.ndarray.tolist, pd.DataFrame, sparse.csr_array])
def test_a_declared_metric_gets_float_rows(container, random):
    points, queries = random.integers(9, size=(150, 2)), random.integers(9, size=(10, 2))
    distances = pairwise(queries, points, manhattan)
    assert_exact(
        container(points), container(queries), Custom(manhattan, is_metric=True), distances
    )


def test_any_objects_are_points(random):
    sets = [set(random.integers(12, size=5).tolist()) for _ in range(90)]

    def jaccard(a, b):
        return len(a ^ b) / len(a | b)

    distances = pairwise(sets[:10], sets, jaccard)
    assert_exact(sets, sets[:10], Custom(jaccard, is_metric=True), distances)


def test_rows_may_differ_in_length():
    index = dbl.Index([[1, 2], [3, 4, 0]], lambda a, b: abs(a.sum() - b.sum()))
    assert_same(index.query([[1, 2, 3], [2]]), ([[1], [1]], [[1], [0]]))


def test_a_non_metric_is_scanned(random):
    points, queries = random.random((80, 2)), random.random((10, 2))
    assert_exact(points, queries, squared, pairwise(queries, points, squared), tree=False)
    with pytest.raises(ValueError, match="is_metric=True"):
        dbl.Index(points, squared, "cover_tree")


def test_the_query_comes_first():
    assert dbl.Index([10], lambda query, point: max(query - point, 0)).query([13])[0] == 3


@pytest.mark.parametrize("result", [np.nan, -1, None, "1", np.ones(2)])
def test_bad_results(result):
    index = dbl.Index([0, 1, 2], lambda query, point: result if (query, point) == (6, 2) else 1)
    with pytest.raises(ValueError, match="for row 1 and indexed point 2"):
        index.query([5, 6])


def test_the_functions_own_exception_comes_through(algorithm):
    with pytest.raises(ZeroDivisionError):
        dbl.Index([0, 1], Custom(lambda a, b: 1 / 0, is_metric=True), algorithm).query([0])


def test_points_are_copied():
    points = [{1}, {2}]
    index = dbl.Index(points, lambda a, b: len(a ^ b))
    points[1].clear()
    assert_same(index.query([{2}]), ([[0]], [[1]]))


def overwriting_gap(a, b):
    """Demand what a Cython ``double[::1]`` does, and then spoil both arrays."""
    for view in map(memoryview, (a, b)):
        assert (view.readonly, view.c_contiguous, view.format) == (False, True, "d")
    gap = abs(a.sum() - b.sum())
    a[:] = b[:] = -1
    return gap


@pytest.mark.parametrize(
    "container",
    [
        np.array,
        np.asfortranarray,
        np.float32,
        sparse.csr_array,
        lambda rows: [np.append(row, [0.0] * (i % 3)) for i, row in enumerate(rows)],
        lambda rows: rows[:, :, None].copy(),
    ],
)
def test_a_function_may_write_to_its_arrays(container, algorithm, random):
    rows = random.integers(1, 50, size=(40, 3)).astype(float)
    points = container(rows)
    before = pickle.dumps(points)
    index = dbl.Index(points, Custom(overwriting_gap, is_metric=True), algorithm)
    gaps = np.abs(rows.sum(axis=1) - rows.sum(axis=1)[:, None])
    for _ in range(2):
        np.testing.assert_array_equal(index.query(points, 40)[0], np.sort(gaps))
    assert pickle.dumps(points) == before


def mean_gap(a, b):
    return abs(a.mean() - b.mean())


@pytest.mark.parametrize("container", [np.array, list, pd.DataFrame])
@pytest.mark.parametrize(
    "queries",
    [
        np.array([[0.0] * 7, [9.0] * 7]),
        [[0, 0], [9, 9]],
        [[0] * 5, [9] * 8],
        pd.Series([np.zeros(3), np.full(3, 9)]),
    ],
)
def test_queries_may_be_series_of_another_length(container, queries, random):
    y = np.arange(60) % 2
    X = container(9 * y[:, None] + random.random((60, 5)))
    assert y[dbl.Index(X, mean_gap).query(queries)[1][:, 0]].tolist() == [0, 1]
    for model in (
        dbl.KNNClassifier(metric=mean_gap),
        dbl.KNRClassifier(metric=mean_gap, random_state=0),
        dbl.KNRRegressor(metric=mean_gap, parliament="random", random_state=0),
        dbl.Certified(dbl.KNNClassifier(metric=mean_gap), random_state=0),
    ):
        assert model.fit(X, y).predict(queries).round().tolist() == [0, 1]


def test_named_or_sparse_columns_are_no_series():
    frame = pd.DataFrame(np.ones((2, 3)), columns=list("abc"))
    for queries in (frame[["a", "b"]], sparse.csr_array(np.ones((1, 2)))):
        with pytest.raises(ValueError, match="has 2 columns"):
            dbl.Index(frame, mean_gap).query(queries)


@pytest.mark.parametrize("points", [np.array([[0], [np.inf]]), [[0], [np.inf]], [0, np.inf]])
def test_infinite_points(points):
    with pytest.raises(ValueError, match=r"points\[1.* inf"):
        dbl.Index(points, manhattan)


@pytest.mark.parametrize(
    "points",
    [
        np.array([[0, 9], [np.nan, 1]]),
        [[0, 9], [np.nan, 1]],
        [[0, 9, 9], [np.nan, 1]],
        pd.DataFrame([[0, 9], [None, 1]], dtype="Float64"),
        pd.DataFrame([[0, 9], [None, 1]], dtype="Int64"),
    ],
)
def test_a_function_may_see_gaps(points):
    index = dbl.Index(points, lambda a, b: np.nansum(abs(a[:2] - b[:2])))
    assert_same(index.query([[5, 2]], 2), ([[1, 12]], [[1, 0]]))
    with pytest.raises(ValueError, match="the metric returned NaN"):
        dbl.Index(points, lambda a, b: abs(a[:2] - b[:2]).sum()).query([[5, 2]])


@pytest.mark.parametrize("points", [np.ones((2, 3)), [[1, 1, 1]]])
@pytest.mark.parametrize("queries", [[[1]], [1, 1, 1], np.ones(3)])
def test_queries_must_have_the_width_of_a_table(points, queries):
    with pytest.raises(ValueError, match=r"1 columns|2D array"):
        dbl.Index(points, manhattan).query(queries)


def test_frames_of_mixed_types_are_checked():
    frame = pd.DataFrame({"from": ["a", "b"], "to": ["b", "a"]})
    index = dbl.Index(frame, lambda a, b: (a != b).sum())
    assert_same(index.query(frame), ([[0], [0]], [[0], [1]]))
    with pytest.raises(ValueError, match="same order"):
        index.query(frame[["to", "from"]])
    with pytest.raises(ValueError, match=r"queries\[1\] is or holds inf"):
        index.query(frame.assign(to=[1, np.inf]))


@pytest.mark.parametrize(
    "points", [np.array([[5, 2**60 + 1]]), [[np.nan, 2**60 + 1]], [[5, 2**60 + 1], [1]]]
)
def test_hashes_are_not_rounded(points):
    with pytest.raises(ValueError, match="float64 cannot hold it"):
        dbl.Index(points, manhattan)


@pytest.mark.parametrize("dtype", ["f4", "f8", "u1"])
def test_precomputed_distances(dtype, random):
    among, queries = (random.integers(9, size=(rows, 50)).astype(dtype) for rows in (50, 20))
    assert_exact(among, queries, "precomputed", queries.astype(float), tree=False)


@pytest.mark.parametrize(
    ("among", "queries", "message"),
    [
        (np.ones((2, 3)), np.ones((1, 3)), "square"),
        (np.ones((2, 2)), np.ones((1, 3)), "queries has 3 columns, but the index has 2"),
        (np.ones((2, 2)), [[1, -1]], r"queries\[0, 1\] is -1"),
        (np.ones((2, 2)), [[np.nan, 1]], r"queries\[0, 0\] is NaN"),
        (sparse.eye_array(2), np.ones((1, 2)), "must be dense"),
    ],
)
def test_bad_precomputed_distances(among, queries, message):
    with pytest.raises((ValueError, TypeError), match=message):
        dbl.Index(among, "precomputed").query(queries)
