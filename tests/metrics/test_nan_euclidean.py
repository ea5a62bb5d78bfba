import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from oracles import assert_exact, assert_same, minkowski
from scipy import sparse
from sklearn.metrics.pairwise import nan_euclidean_distances

import dbl


def nan_euclidean(queries, points):
    differences = np.asarray(queries, float)[:, None] - np.asarray(points, float)
    columns, shared = differences.shape[2], (~np.isnan(differences)).sum(axis=2)
    squares = np.nancumsum(differences**2, axis=2)[..., -1]
    scaled = np.where(shared == columns, squares, squares * columns / shared.clip(min=1))
    return np.where(shared > 0, np.sqrt(scaled), np.inf)


def with_gaps(rows, share, random):
    return np.where(random.random(rows.shape) < share, np.nan, rows).astype(rows.dtype)


@pytest.mark.parametrize(("columns", "share"), [(1, 0.3), (3, 0.7), (10, 0.2), (300, 0.1)])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("decimals", [0, 9])
def test_search_is_exact(columns, share, dtype, decimals, simd, random):
    rows = with_gaps(random.standard_normal((650, columns), dtype).round(decimals), share, random)
    points, queries = np.split(rows, [600])
    distances = nan_euclidean(queries, points)
    assert_exact(points, queries, "nan_euclidean", distances, (1, 10, 600), tree=False)


def test_the_definition_is_scikit_learns_and_without_gaps_euclids(random):
    rows = random.standard_normal((40, 3))
    np.testing.assert_array_equal(nan_euclidean(rows, rows), minkowski(rows, rows, 2))
    rows = with_gaps(rows, 0.4, random)
    expected = np.nan_to_num(nan_euclidean_distances(rows), nan=np.inf)
    np.testing.assert_allclose(nan_euclidean(rows, rows), expected, atol=1e-7)


@pytest.mark.parametrize("exponent", [-900, -520, -70, 70, 511, 900])
def test_squares_out_of_range(exponent, random):
    rows = with_gaps(random.standard_normal((200, 4)), 0.2, random)
    scaled, distances = np.ldexp(rows, exponent), np.ldexp(nan_euclidean(rows, rows), exponent)
    assert_exact(scaled, scaled[:20], "nan_euclidean", distances[:20], tree=False)


def test_an_overflow_is_not_taken_for_nothing_in_common():
    with pytest.raises(ValueError, match="too large for float64"):
        dbl.Index([[1e308]], "nan_euclidean").query([[-1e308]])


ROWS = [[None, 4], [3, None], [0, 0]]


@pytest.mark.parametrize(
    "points",
    [
        ROWS,
        np.array(ROWS),
        np.ma.masked_equal([[9, 4], [3, 9], [0, 0]], 9),
        pd.DataFrame(ROWS, dtype="Int64"),
        pd.DataFrame(ROWS, dtype="Int64").to_numpy(),
        pl.DataFrame(ROWS, orient="row"),
        pa.table({"a": [None, 3, 0], "b": [4, None, 0]}),
    ],
)
def test_every_spelling_of_a_gap(points):
    found = dbl.Index(points, "nan_euclidean").query([[2, np.nan]], 3)
    assert_same(found, (np.sqrt([[2, 8, np.inf]]), [[1, 2, 0]]))


def test_infinity_and_sparse_rows_are_refused():
    with pytest.raises(
        ValueError, match=r"points\[0, 1\] is inf; values must be finite or missing"
    ):
        dbl.Index([[np.nan, np.inf]], "nan_euclidean")
    with pytest.raises(TypeError, match="must be dense"):
        dbl.Index(sparse.eye_array(2), "nan_euclidean")
