import mpmath
import numpy as np
import pytest
from oracles import assert_exact, assert_same
from scipy import sparse
from scipy.spatial.distance import cdist

import dbl


def in_order(terms):
    return np.cumsum(terms, axis=-1)[..., -1]


def units(rows):
    rows = rows / np.abs(rows).max(axis=1, keepdims=True)
    return rows / np.sqrt(in_order(rows**2))[:, None]


def cosine(queries, points):
    """The definition, for rows of moderate size."""
    a, b = np.asarray(queries, float), np.asarray(points, float)
    with np.errstate(invalid="ignore"):
        products = in_order(a[:, None] * b)
        squares = products**2 / (in_order(a**2)[:, None] * in_order(b**2))
        distances = 1 - np.copysign(np.sqrt(np.minimum(squares, 1)), products)
        chords = in_order((units(a)[:, None] - units(b)) ** 2) / 2
        masses = in_order(a**2)[:, None] * in_order(b**2)
        sines = (masses - products**2) / masses
        are_exact = (a % 1 == 0).all(axis=1)[:, None] & (b % 1 == 0).all(axis=1) & (masses < 2**53)
        near = np.where(are_exact, sines / (1 + np.sqrt(1 - sines)), chords)
    return np.nan_to_num(np.where(distances < 2**-10, near, distances), nan=1)


SAMPLES = {
    "normal": lambda random, shape: random.standard_normal(shape),
    "singles": lambda random, shape: random.standard_normal(shape, "f4"),
    "ties and zero rows": lambda random, shape: (
        random.integers(-1, 3, shape) * (random.random(shape) < 2 / shape[1])
    ),
    "nearly parallel": lambda random, shape: 1e9 + random.integers(50, size=shape),
    "two tight bundles": lambda random, shape: (
        random.choice([-1, 1], (shape[0], 1)) + 1e-9 * random.standard_normal(shape)
    ),
}


@pytest.mark.parametrize("columns", [1, 3, 21])
@pytest.mark.parametrize("sample", SAMPLES)
def test_search_is_exact(sample, columns, simd, random):
    points, queries = np.split(SAMPLES[sample](random, (330, columns)), [300])
    distances = cosine(queries, points)
    assert_exact(points, queries, "cosine", distances, (1, 10, 300), tree=False)
    assert_exact(points, sparse.csr_array(queries), "cosine", distances, tree=False)
    assert_exact(sparse.csr_array(points), queries, "cosine", distances, tree=False)


def test_the_definition_is_scipys(random):
    rows = random.standard_normal((50, 4)) + np.linspace(0, 300, 50)[:, None]
    np.testing.assert_allclose(cosine(rows, rows), cdist(rows, rows, "cosine"), atol=1e-15)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_lengths_change_nothing(container, random):
    rows = random.integers(-9, 9, (200, 4)).astype(float)
    scaled = container(np.ldexp(rows, random.choice([-1070, -600, 0, 600, 1019], (200, 1))))
    assert_exact(scaled, scaled[:40], "cosine", cosine(rows[:40], rows), tree=False)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_multiples_are_at_zero_and_a_zero_row_at_one(container):
    index = dbl.Index(container([[0, 0, 0], [7, 14, 21], [3, 6, 9], [-1, -2, -3]]), "cosine")
    found = index.query([[1, 2, 3], [0, 0, 0]], 4)
    assert_same(found, ([[0, 0, 1, 2], [1, 1, 1, 1]], [[1, 2, 0, 3], [0, 1, 2, 3]]))
    assert_same(dbl.Index(container([[0, 0]]), "cosine").query([[1, 0]]), ([[1]], [[0]]))


def test_nearly_parallel_rows_keep_their_order():
    angles = np.array([3e-9, 1e-9, 2e-9, 5e-12])
    distances, indices = dbl.Index(np.c_[np.ones(4), angles], "cosine").query([[1, 0]], 4)
    assert indices.tolist() == [[3, 1, 2, 0]]
    with mpmath.workdps(60):
        expected = [float(1 - mpmath.cos(mpmath.atan(angle))) for angle in np.sort(angles)]
    np.testing.assert_allclose(distances[0], expected, 1e-12)


def test_a_shared_offset_does_not_defeat_the_filter(random):
    rows = 1e7 + random.standard_normal((3000, 20))
    assert dbl.Index(rows, "cosine", "brute")._search.count_distances(rows[:50], 5) < 50 * 20


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_nearly_parallel_counts_tie(container):
    for base in range(20, 40):
        distances, indices = dbl.Index(container(base + np.eye(4)), "cosine").query([[1] * 4], 4)
        assert indices.tolist() == [[0, 1, 2, 3]]
        assert distances == pytest.approx(
            1 - (4 * base + 1) / 2 / np.hypot(base + 1, 3**0.5 * base)
        )
