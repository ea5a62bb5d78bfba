"""The filters of the k-d tree and of sparse rows, on enough points for them to rule many out."""

import numpy as np
import pytest
from scipy import sparse

import dbl


def exact(points, queries, metric, k):
    """With k above half the points, a scan measures every one."""
    distances, indices = dbl.Index(points, metric, "brute").query(queries, points.shape[0])
    return distances[:, :k], indices[:, :k]


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def few_columns(kind, random):
    shape = (20_000, int(random.integers(1, 5)))
    return {
        "uniform": lambda: random.random(shape),
        "lattice": lambda: random.integers(12, size=shape).astype(float),
        "sorted": lambda: np.sort(random.random(shape, np.float32), axis=0),
        "one value": lambda: random.random(shape) * (random.random(shape) < 0.1),
        "every scale": lambda: np.exp(random.uniform(-700, 350, shape)),
        "tiny": lambda: random.random(shape) * 1e-200,
        "huge": lambda: random.random(shape) * 1e200,
        "sphere": lambda: (
            (rows := random.normal(size=shape)) / np.linalg.norm(rows, axis=1)[:, None]
        ),
    }[kind]()


@pytest.mark.parametrize("p", [0.5, 1, 2, 3, np.inf])
@pytest.mark.parametrize(
    "kind", ["uniform", "lattice", "sorted", "one value", "every scale", "tiny", "huge", "sphere"]
)
def test_the_kd_tree_finds_what_measuring_every_point_does(kind, p):
    random = np.random.default_rng([len(kind), int(min(2 * p, 9))])
    points, metric = few_columns(kind, random), dbl.metrics.Minkowski(p)
    queries = np.vstack([points[:6], points[6:12] / 2 + points[12:18] / 2, 0 * points[:1]])
    index, (distances, indices) = dbl.Index(points, metric), exact(points, queries, metric, 300)
    for k in (1, 7, 40, 112, 300):
        assert_same(index.query(queries, k), (distances[:, :k], indices[:, :k]))
    found = index.query_radius(queries[7:8], distances[7, 20])[1][0][:300]
    np.testing.assert_array_equal(found, indices[7, distances[7] <= distances[7, 20]])


def words(kind, random):
    """A few columns are in most rows, and most are rare."""
    columns = random.zipf(1.3, (3000, 12)) % 5000
    values = {
        "counts": np.ones(columns.shape),
        "signed": random.standard_normal(columns.shape),
        "every scale": np.exp(random.uniform(-200, 100, columns.shape)),
        "tiny": random.random(columns.shape) * 1e-85,
        "offset": random.random(columns.shape) + 1e7 * (columns == 1),
    }[kind]
    values[::97] = 0
    starts = np.arange(3000).repeat(12)
    return sparse.csr_array((values.ravel(), (starts, columns.ravel())), (3000, 5000))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("kind", ["counts", "signed", "every scale", "tiny", "offset"])
def test_sparse_scores_rule_out_no_neighbour(kind, metric, random):
    points = words(kind, random)
    queries = sparse.vstack([points[:30], words(kind, random)[:30] * 1.0001], format="csr")
    index, (distances, indices) = dbl.Index(points, metric), exact(points, queries, metric, 50)
    for k in (1, 10, 50):
        assert_same(index.query(queries, k), (distances[:, :k], indices[:, :k]))
    found = index.query_radius(queries[[40]], distances[40, 9])[1][0][:50]
    np.testing.assert_array_equal(found, indices[40, distances[40] <= distances[40, 9]])


def test_the_kd_tree_keeps_the_tie_rule_at_an_order_that_rounds_all_distances_alike():
    points = np.arange(200.0, 0, -1)[:, None] * 1e10
    assert dbl.Index(points, dbl.metrics.Minkowski(1e-18)).query([[0.0]], 1)[1] == [[0]]
