import numpy as np
import oracles
import pytest
from scipy import sparse

import dbl
from dbl import metrics
from dbl._search import Search


@pytest.mark.parametrize("p", [0.5, 1, 2, np.inf])
@pytest.mark.parametrize("container", [np.asarray, np.float32, sparse.csr_array])
def test_scaled_is_minkowski_on_scaled_rows(p, container, random):
    points, queries = (random.integers(-2, 3, (count, 6)).astype(float) for count in (200, 30))
    scales = np.array([0.1, 0, 3, 0, 1e-3, 7])
    kept = scales > 0
    distances = oracles.minkowski((queries * scales)[:, kept], (points * scales)[:, kept], p)
    metric = metrics.Scaled(scales, p)
    oracles.assert_exact(container(points), container(queries), metric, distances, tree=p >= 1)


def test_scaled_rows_get_the_kd_tree(random):
    """Below p = 1 there is no other tree."""
    points, scales = random.standard_normal((2000, 20)), np.r_[2, 0.5, np.zeros(18)]
    tree = Search(metrics.Scaled(scales, 0.5), points, np.arange(2000), "tree", 1)
    images = (points * scales)[:, :2]
    expected = oracles.nearest(oracles.minkowski(images[:20], images, 0.5), 3)
    oracles.assert_same(tree.nearest(points[:20], 3, 1), expected)
    assert tree.count_distances(points[:20], 3) < 20 * 200


@pytest.mark.parametrize(
    ("metric", "is_euclidean"),
    [
        (metrics.Minkowski(2), True),
        (metrics.Scaled([1, 1]), True),
        (metrics.Scaled([1, 0]), False),
        (metrics.Scaled([1, 1], 1), False),
        (metrics.Levenshtein(), False),
    ],
)
def test_which_metrics_are_plainly_euclidean(metric, is_euclidean):
    assert metric._is_euclidean is is_euclidean


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: metrics.Scaled([1, -1]), "negative"),
        (lambda: metrics.Scaled([0, 0]), "at least one column"),
        (lambda: metrics.Scaled([1, np.nan]), "scales"),
        (lambda: dbl.Index([[1, 2, 3]], metrics.Scaled([1, 1])), "3 columns"),
        (lambda: dbl.Index([[1e200]], metrics.Scaled([1e200])), "too large"),
        (lambda: metrics.feature_subsets(100, 5), "count="),
        (lambda: metrics.feature_subsets(3, 4), "only 3"),
        (lambda: metrics.feature_scalings(3, spread=0.5), "at least 1"),
        (lambda: metrics.standardized(share=1), "share"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_families_are_seeded_and_distinct():
    subsets = [tuple(metric.scales) for metric in metrics.feature_subsets(6, 2, 14, random_state=0)]
    assert len(set(subsets)) == 14
    assert {sum(subset) for subset in subsets} == {2}
    assert len(metrics.feature_subsets(6, 2, 99)) == 15
    first, again = (metrics.feature_scalings(5, 3, 4, random_state=1) for _ in range(2))
    scales = np.array([metric.scales for metric in first])
    np.testing.assert_array_equal(scales, [metric.scales for metric in again])
    assert 0.25 <= scales.min() < scales.max() <= 1


def test_random_projections_keep_lengths_on_average():
    family = metrics.random_projections(30, 5, 300, random_state=0)
    squares = [dbl.Index([np.ones(30)], metric).query([np.zeros(30)])[0] ** 2 for metric in family]
    assert np.mean(squares) == pytest.approx(30, rel=0.1)


def test_fitted_families_undo_the_units_and_the_correlation(random):
    X = random.standard_normal((3000, 2)) @ [[1e200, 1e-200], [0, 1e-201]]
    X = np.c_[X, np.full(3000, 0.1)]
    scales = metrics.standardized().function(X, None).scales
    np.testing.assert_allclose((X * scales).std(axis=0), [1, 1, 0])
    np.testing.assert_array_equal(
        metrics.standardized().function(sparse.csc_array(X), None).scales, scales
    )
    index = dbl.Index([[0, 0, 0.1]], metrics.whitened().function(X, None))
    assert np.mean(index.query(X)[0] ** 2) == pytest.approx(2, rel=0.15)
