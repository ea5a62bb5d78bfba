"""Slow, obvious computations that the fast paths are compared with."""

import numpy as np
from scipy import special
from scipy.sparse import csgraph

import dbl


def minkowski(queries, points, p):
    differences = np.abs(np.asarray(queries, float)[:, None] - np.asarray(points, float))
    if p == np.inf:
        return differences.max(axis=2)
    # float_power is the C library's pow; a cumulative sum adds in column order.
    total = np.cumsum(differences**2 if p == 2 else np.float_power(differences, p), axis=2)[..., -1]
    return np.sqrt(total) if p == 2 else np.float_power(total, 1 / p)


def edit_distance(a, b):
    row = np.arange(len(b) + 1)
    steps = np.arange(len(b) + 1)
    for i, symbol in enumerate(a, 1):
        differs = np.array([symbol != other for other in b], dtype=int)
        row = np.append(i, np.minimum(row[1:] + 1, row[:-1] + differs))
        row = np.minimum.accumulate(row - steps) + steps
    return row[-1]


def pairwise(queries, points, distance):
    return np.array([[distance(query, point) for point in points] for query in queries], float)


def shortest_paths(queries, points, adjacency, directed):
    return csgraph.dijkstra(adjacency.T, directed=directed, indices=points)[:, queries].T


def nearest(distances, k):
    indices = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, indices, axis=1), indices


def assert_same(found, expected):
    """Indices and distances, to the last bit."""
    np.testing.assert_array_equal(found[1], expected[1])
    np.testing.assert_array_equal(found[0], expected[0])


def assert_within(found, distances, radius):
    assert len(found[0]) == len(found[1]) == len(distances)
    for near, indices, row in zip(*found, distances, strict=True):
        expected = np.argsort(row, kind="stable")[: np.sum(row <= radius)]
        assert_same((near, indices), (row[expected], expected))


def assert_exact(points, queries, metric, distances, ks=(1, 3, 10), tree=True):
    """Of both kinds of search. One radius is exactly a distance, and the other just misses it."""
    met = np.sort(distances, axis=None)[distances.size // 20]
    for algorithm in ["auto", "brute", "cover_tree"][: 3 if tree else 2]:
        index = dbl.Index(points, metric, algorithm)
        for k in {min(k, len(index)) for k in ks}:
            assert_same(index.query(queries, k), nearest(distances, k))
        for radius in (met, np.nextafter(met, 0)):
            assert_within(index.query_radius(queries, radius), distances, radius)


def membership(distances, k, weights, sharpness=4):
    """The dense matrix P, for positive distances."""
    near, indices = nearest(distances, k)
    shares = 1 / near if weights == "distance" else np.ones_like(near)
    if weights == "softmax":
        inner = near[:, : max(4, k // 2)]
        shares = special.softmax(-sharpness * near**2 / (inner**2).mean(axis=1)[:, None], axis=1)
    matrix = np.zeros_like(distances)
    np.put_along_axis(matrix, indices, shares / shares.sum(axis=1, keepdims=True), axis=1)
    return matrix


def assert_close(found, expected, tolerance):
    """Of nested plain values. Only floats may differ."""
    if isinstance(expected, dict):
        assert found.keys() == expected.keys()
        found, expected = [found[key] for key in expected], list(expected.values())
    if isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_close(*pair, tolerance)
    elif isinstance(expected, float):
        np.testing.assert_allclose(found, expected, tolerance, tolerance / 100)
    else:
        assert found == expected
