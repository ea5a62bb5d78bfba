import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracles import assert_exact, assert_same
from scipy import sparse

import dbl


def mismatch(queries, points, metric):
    a, b = np.asarray(queries, float)[:, None], np.asarray(points, float)
    either = ((a != 0) | (b != 0)).sum(axis=2).clip(min=1)
    return (a != b).sum(axis=2) / (a.shape[2] if metric == "hamming" else either)


def flags(random, rows, columns, density):
    """Their numbers of ones vary widely, and some have none or nothing else."""
    result = random.random((rows, columns)) < 2 * density * random.random((rows, 1))
    result[::97], result[5] = False, True
    return result


@pytest.mark.parametrize("columns", [1, 9, 32, 65, 300])
@pytest.mark.parametrize("metric", ["hamming", "jaccard"])
def test_bits_are_searched_exactly(metric, columns, simd, random):
    points, queries = flags(random, 1100, columns, 0.5), flags(random, 70, columns, 0.5)
    assert_exact(points, queries, metric, mismatch(queries, points, metric), (1, 10, 600))


@pytest.mark.parametrize("density", [0.002, 0.1])
@pytest.mark.parametrize("metric", ["hamming", "tanimoto"])
def test_sparse_rows_mix_with_dense_ones(metric, density, random):
    points, queries = flags(random, 400, 500, density), flags(random, 20, 500, density)
    distances = mismatch(queries, points, metric)
    stored = sparse.csr_array(points.astype(float))
    assert_exact(stored, queries, metric, distances)
    assert_exact(points, sparse.coo_matrix(queries), metric, distances)
    stored.data[::3] = 0
    assert_exact(stored, stored[:20], metric, mismatch(*[stored.toarray()] * 2, metric)[:20])


@pytest.mark.parametrize("points_are_flags", [False, True])
@pytest.mark.parametrize("container", [np.float32, np.float64, sparse.csr_array])
def test_hamming_takes_any_values(container, points_are_flags, simd, random):
    points = random.integers(2 if points_are_flags else 4, size=(700, 7))
    queries = random.choice([0, -0.0, 1, 2, 1 + 1e-12], (60, 7))
    for some in (queries, queries > 0):
        assert_exact(container(points), some, "hamming", mismatch(some, points, "hamming"))


@pytest.mark.parametrize(
    "container",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        np.uint8,
        np.int64,
        np.float16,
        pd.DataFrame,
        pl.DataFrame,
        lambda rows: pd.Series(list(rows)),
        lambda rows: (rows * np.uint8(255)).view(bool),
        sparse.csc_array,
    ],
)
def test_any_container_is_kept_as_bits(container, random):
    rows = flags(random, 300, 256, 0.3)
    index = dbl.Index(container(rows), "jaccard")
    assert_same(index.query(container(rows), 3), dbl.Index(rows, "jaccard").query(rows, 3))
    assert len(pickle.dumps(index)) < rows.size / 5


def test_two_empty_sets_are_equal():
    found = dbl.Index([[1, 0], [0, 0]], "jaccard").query([[0, 0]], 2)
    assert_same(found, ([[0, 1]], [[1, 0]]))


def test_wide_sparse_sets_are_not_made_dense():
    sets = sparse.csr_array(([1, 1, 1], [5, 10**11, 5], [0, 2, 3]), (2, 10**12))
    assert_same(dbl.Index(sets, "jaccard").query(None), ([[0.5], [0.5]], [[1], [0]]))


@pytest.mark.parametrize("container", [np.uint8, np.float64, sparse.csr_array])
def test_counts_are_not_sets(container):
    with pytest.raises(ValueError, match=r"points\[1, 0\] is 2.*zeros and ones"):
        dbl.Index(container([[0, 1], [2, 0]]), "jaccard")


def test_codes_that_float64_would_merge_are_refused():
    with pytest.raises(ValueError, match="float64 cannot hold it"):
        dbl.Index(np.array([[2**60], [2**60 + 1]]), "hamming")
