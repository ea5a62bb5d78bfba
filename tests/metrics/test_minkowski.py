import numpy as np
import pytest
from oracles import assert_exact, assert_same, minkowski, nearest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.feature_extraction.text import TfidfVectorizer

import dbl
from dbl._search import Search
from dbl.metrics import Minkowski

ORDERS = [0.5, 1, 1.5, 2, 3, 20, np.inf]

SHAPES = {
    "normal": lambda random, size: random.standard_normal(size),
    "ties": lambda random, size: random.integers(3, size=size),
    "decimals": lambda random, size: random.integers(30, size=size) / 10,
    "offset": lambda random, size: 20_000 + random.standard_normal(size),
    "far_clusters": lambda random, size: (
        1e6 * random.integers(2, size=(size[0], 1)) + random.standard_normal(size)
    ),
    "heavy_tails": lambda random, size: random.standard_cauchy(size) ** 3,
    "mixed_units": lambda random, size: random.random(size) * np.logspace(-8, 8, size[1]),
    "sorted": lambda random, size: np.sort(random.random(size), axis=0),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("p", ORDERS)
def test_dense_rows_match_the_oracle(simd, p, shape, random):
    for dtype, rows, columns in [("f4", 1300, 3), ("f8", 300, 17), ("f4", 70, 65), ("f8", 9, 1)]:
        data = SHAPES[shape](random, (rows + 15, columns)).astype(dtype)
        points, queries = data[:rows], data[-20:]
        distances = minkowski(queries, points, p)
        assert_exact(points, queries, Minkowski(p), distances, (1, 10, 140), tree=p >= 1)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("p", [0.01, *ORDERS])
def test_the_kd_tree_matches_the_oracle(p, shape, random):
    for dtype, rows, columns in [("f4", 1300, 2), ("f8", 300, 9), ("f8", 25, 1)]:
        data = SHAPES[shape](random, (rows + 15, columns)).astype(dtype)
        points, queries = data[:rows], data[-20:]
        tree = Search(Minkowski(p), points, np.arange(rows), "tree", 0)
        for k in [1, 20]:
            assert_same(tree.nearest(queries, k, 0), nearest(minkowski(queries, points, p), k))


@pytest.mark.parametrize("p", ORDERS)
def test_sparse_and_dense_mix_freely(p, random):
    data = random.integers(-3, 4, (330, 40)) * (random.random((330, 40)) < 0.1) / 7
    distances = minkowski(data[300:], data[:300], p)
    for to_points, to_queries in [
        (sparse.csr_array,) * 2,
        (sparse.csr_array, np.array),
        (np.array, sparse.csr_array),
    ]:
        assert_exact(
            to_points(data[:300]), to_queries(data[300:]), Minkowski(p), distances, tree=p >= 1
        )


@pytest.mark.parametrize(
    ("name", "peer"), [("euclidean",) * 2, ("manhattan", "cityblock"), ("chebyshev",) * 2]
)
def test_names_agree_with_scipy(name, peer, random):
    points, queries = random.random((200, 12)), random.random((30, 12))
    distances, indices = dbl.Index(points, name).query(queries, 5)
    expected = nearest(cdist(queries, points, peer), 5)
    np.testing.assert_array_equal(indices, expected[1])
    np.testing.assert_allclose(distances, expected[0], rtol=1e-14)


def test_no_cancellation_far_from_the_origin(algorithm):
    index = dbl.Index([[1e9 + 3], [1e9 + 1]], algorithm=algorithm)
    assert_same(index.query([[1e9]], 2), ([[1, 3]], [[1, 0]]))


def test_batch_size_does_not_matter(simd, random):
    points, queries = np.split((20_000 + random.standard_normal((4300, 32))).astype("f4"), [300])
    index = dbl.Index(points, algorithm="brute")
    distances, indices = index.query(queries, 3)
    assert_same((distances[::20], indices[::20]), nearest(minkowski(queries[::20], points, 2), 3))
    for i in range(0, 4000, 97):
        assert_same(index.query(queries[i : i + 1], 3), (distances[[i]], indices[[i]]))


def test_float64_queries_keep_their_digits_against_float32_points(algorithm):
    index = dbl.Index(np.array([[0], [1]], "f4"), algorithm=algorithm)
    assert index.query([[0.5 + 1e-12]], 1)[1] == 1


def test_ties_go_to_the_lowest_index(simd, algorithm):
    index = dbl.Index([[1, 0], [0, 1], [-1, 0], [0, -1]], algorithm=algorithm)
    assert_same(index.query([[0, 0]], 2), ([[1, 1]], [[0, 1]]))


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("scale", [1e200, 1e-200, 1e-305, 1e305])
@pytest.mark.parametrize("p", [1, 2, 3, 200, np.inf])
def test_extreme_scales(p, scale, container, algorithm, random):
    points, queries = random.random((150, 3)) + 0.5, random.random((10, 3)) + 0.5
    differences = np.abs(queries[:, None] - points)
    widest = differences.max(axis=2)
    expected = nearest(widest * np.linalg.norm(differences / widest[..., None], p, axis=2), 4)
    index = dbl.Index(container(points * scale), Minkowski(p), algorithm)
    distances, indices = index.query(container(queries * scale), 4)
    np.testing.assert_array_equal(indices, expected[1])
    np.testing.assert_allclose(distances / scale, expected[0], rtol=1e-12)


@pytest.mark.parametrize("outlier", [1e15, 1e30, 1e100])
def test_outliers_among_points_and_queries(simd, outlier, random):
    points, queries = random.random((200, 9)), random.random((10, 9))
    queries[0, 0] = outlier
    assert_exact(points, queries, "euclidean", minkowski(queries, points, 2))
    points[5, 1] = -outlier
    assert_exact(points, queries, "euclidean", minkowski(queries, points, 2))


def test_a_distance_beyond_float64_is_refused(algorithm):
    index = dbl.Index([[1.5e308], [1.4e308], [-1.5e308]], algorithm=algorithm)
    assert index.query([[-1.4e308]], 1)[1] == 2
    with pytest.raises(ValueError, match="too large for float64"):
        index.query([[-1.4e308]], 2)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int32, np.uint64, bool, np.float16])
def test_small_types_do_not_wrap_around(dtype, random):
    data = random.integers(256, size=(120, 5)).astype(dtype)
    assert_exact(data[:100], data[100:], "euclidean", minkowski(data[100:], data[:100], 2))


def test_many_equal_points(algorithm):
    points = np.ones((100_000, 3))
    distances, indices = dbl.Index(points, algorithm=algorithm).query(points, 3)
    assert (distances == 0).all()
    assert (indices == [0, 1, 2]).all()


def test_points_at_every_scale(algorithm):
    points = 2.0 ** -np.arange(1001)[:, None]
    index = dbl.Index(points, algorithm=algorithm)
    assert_same(index.query(points, 3), nearest(np.abs(points - points.T), 3))


def test_constant_columns_and_equidistant_points():
    points = np.hstack([np.eye(300), np.full((300, 2), 7.0)])
    assert_exact(points, points[:20], "euclidean", minkowski(points[:20], points, 2))


def test_tfidf_output(random):
    texts = [" ".join(f"w{i}" for i in random.integers(200, size=6)) for _ in range(150)]
    X = TfidfVectorizer().fit_transform(texts)
    assert not X.has_sorted_indices
    before = X.indices.copy()
    assert_exact(X, X[:25], "euclidean", minkowski(X[:25].toarray(), X.toarray(), 2))
    np.testing.assert_array_equal(X.indices, before)


def test_very_wide_sparse_rows_stay_sparse(algorithm):
    width = 2**45
    X = sparse.csr_array(([3.0, 4.0, 1.0], [5, width - 1, 5], [0, 2, 3]), (2, width))
    query = sparse.csr_array((1, width))
    assert_same(dbl.Index(X, algorithm=algorithm).query(query, 2), ([[1, 5]], [[1, 0]]))


@pytest.mark.parametrize("p", [0, -1, np.nan, "2", None])
def test_bad_orders(p):
    with pytest.raises(ValueError, match="order p must be a positive number"):
        Minkowski(p)


def test_the_tree_refuses_an_order_below_one():
    with pytest.raises(ValueError, match="triangle inequality"):
        dbl.Index([[0.0]], Minkowski(0.5), "cover_tree")
