import numpy as np
import pytest
from oracles import assert_exact, assert_same, nearest
from scipy import sparse

import dbl
from dbl.metrics import Mahalanobis


def by_precision(queries, points, precision):
    differences = queries[:, None] - points
    return np.sqrt(np.einsum("qpi,ij,qpj->qp", differences, precision, differences).clip(0))


def assert_close(found, distances, k):
    expected = nearest(distances, k)
    np.testing.assert_array_equal(found[1], expected[1])
    np.testing.assert_allclose(found[0], expected[0], rtol=1e-9)


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("rank", [2, 6, 9])
def test_factor_and_precision_match_the_oracle(rank, offset, algorithm, random):
    factor = random.standard_normal((6, rank))
    data = random.standard_normal((430, 6)) + offset * random.integers(1, 3, (430, 1))
    points, queries = data[:400], data[400:]
    distances = np.linalg.norm((queries[:, None] - points) @ factor, axis=2)
    for metric in [Mahalanobis.from_factor(factor), Mahalanobis(factor @ factor.T)]:
        assert_close(dbl.Index(points, metric, algorithm).query(queries, 7), distances, 7)


@pytest.mark.parametrize("container", [np.array, np.float32, sparse.csr_array])
def test_whitening_does_not_break_ties(simd, container, random):
    factor = np.array([[1, 1, 0], [1, 0, 1], [0, 3, 1]])
    points, queries = random.integers(5, size=(400, 3)), random.integers(5, size=(40, 3))
    distances = by_precision(queries, points, factor @ factor.T)
    for metric in [Mahalanobis.from_factor(factor), Mahalanobis(factor @ factor.T)]:
        assert_exact(container(points), container(queries), metric, distances, (1, 20, 400))


def test_columns_in_very_different_units(algorithm, random):
    data = random.standard_normal((330, 4)) @ random.standard_normal((4, 4))
    precision = np.linalg.inv(np.cov(data.T))
    units = np.array([1e-9, 1, 1e4, 1e9])
    index = dbl.Index(
        data[:300] * units, Mahalanobis(precision / np.outer(units, units)), algorithm
    )
    assert_close(
        index.query(data[300:] * units, 5), by_precision(data[300:], data[:300], precision), 5
    )


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_extreme_scales(scale, algorithm):
    for metric in [Mahalanobis(np.diag([4, 1])), Mahalanobis.from_factor(np.diag([2, 1]))]:
        index = dbl.Index(np.array([[2, 0], [0, 3]]) * scale, metric, algorithm)
        assert_close(index.query([[0, 0]], 2), np.array([[4, 3]]) * scale, 2)


def test_a_singular_covariance_gives_a_pseudo_metric(algorithm):
    points = np.array([[0, 0], [1, 2], [2, 4]])
    index = dbl.Index(points, Mahalanobis(np.linalg.pinv(np.cov(points.T))), algorithm)
    distances, indices = index.query([[2 + 2, 4 - 1]], 3)
    np.testing.assert_array_equal(indices, [[2, 1, 0]])
    np.testing.assert_allclose(distances, [[0, 1, 2]], atol=1e-7)


def test_the_pseudo_inverse_with_constant_columns(algorithm, random):
    data = random.standard_normal((230, 8)) * [1, 0, 1, 5, 0, 1, 1, 0]
    precision = np.linalg.pinv(np.cov(data.T))
    found = dbl.Index(data[:200], Mahalanobis(precision), algorithm).query(data[200:], 5)
    assert_close(found, by_precision(data[200:], data[:200], precision), 5)


def test_the_zero_matrix_ties_everything(algorithm, random):
    index = dbl.Index(random.random((100, 2)), Mahalanobis(np.zeros((2, 2))), algorithm)
    assert_same(index.query([[1, 1]], 2), ([[0, 0]], [[0, 1]]))


def test_the_matrix_is_copied():
    matrix = np.eye(2)
    metrics = [Mahalanobis(matrix), Mahalanobis.from_factor(matrix)]
    matrix[:] = 0
    assert [dbl.Index([[3, 4]], metric).query([[0, 0]])[0] for metric in metrics] == [5, 5]


@pytest.mark.parametrize(
    ("precision", "message"),
    [
        ([[1, 2], [2, 1]], "negative eigenvalue -1"),
        ([[1e9, 0], [0, -1]], "negative eigenvalue -1"),
        ([[0, 1e10], [1e10, 0]], "negative eigenvalue"),
        ([[1, 1], [0, 1]], r"symmetric, but \[0, 1\]"),
        ([[1, 0, 0], [0, 1, 0]], "square"),
        ([[1, 0], [0, np.nan]], r"precision\[1, 1\] is NaN"),
    ],
)
def test_bad_matrices(precision, message):
    with pytest.raises(ValueError, match=message):
        Mahalanobis(precision)


def test_the_wrong_width():
    with pytest.raises(ValueError, match=r"points has 3 columns, but the metric is .*2 columns"):
        dbl.Index([[1, 2, 3]], Mahalanobis(np.eye(2)))


@pytest.mark.parametrize("outliers", [[0], [500], range(0, 1000, 5)])
def test_outliers_are_found_and_do_not_slow_the_rest(outliers, algorithm, random):
    points = random.standard_normal((1000, 4))
    points[outliers, 0] += 1e9
    index = dbl.Index(points, Mahalanobis(np.eye(4)), algorithm)
    assert_close(
        index.query(points[::50] + 0.1), by_precision(points[::50] + 0.1, points, np.eye(4)), 1
    )
    assert index._search.count_distances(points[1::50], 3) < 20 * 10
