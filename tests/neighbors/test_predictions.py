"""Classifiers and regressors agree with scikit-learn's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors as theirs
from sklearn.exceptions import DataConversionWarning

import dbl
from dbl import neighbors as ours
from dbl.neighbors import _votes

WEIGHTS = ["uniform", None, "distance", lambda d: 1 / (1 + d), lambda d: 1.9 - d]


@pytest.fixture
def rows(random, monkeypatch):
    """Some queries are training rows, at distance zero."""
    monkeypatch.setattr(_votes, "CACHED_TOTALS", 30)
    X = random.random((80, 3))
    return X, np.vstack([random.random((20, 3)), X[:4]])


def fit_both(name, X, y, *arguments, **options):
    return [getattr(module, name)(*arguments, **options).fit(X, y) for module in (ours, theirs)]


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("shape", [(80,), (80, 3)])
@pytest.mark.parametrize(("kind", "size"), [("K", 4), ("Radius", 0.5)])
def test_predictions(random, rows, kind, size, shape, weights):
    X, queries = rows
    labels, targets = random.choice(list("abcd"), shape).tolist(), random.normal(size=shape)
    model, oracle = fit_both(f"{kind}NeighborsClassifier", X, labels, size, weights=weights)
    regressors = fit_both(f"{kind}NeighborsRegressor", X, targets, size, weights=weights)
    assert_array_equal(model.classes_, oracle.classes_, strict=True)
    assert model.outputs_2d_ == oracle.outputs_2d_
    for asked in (queries, None):
        assert_array_equal(model.predict(asked), oracle.predict(asked), strict=True)
        assert_allclose(model.predict_proba(asked), oracle.predict_proba(asked), strict=True)
        assert_allclose(*(regressor.predict(asked) for regressor in regressors), strict=True)


def test_equal_votes_give_the_very_same_probabilities(random, rows):
    model, oracle = fit_both("KNeighborsClassifier", rows[0], random.integers(2, size=80), 20)
    assert_array_equal(model.predict_proba(rows[1]), oracle.predict_proba(rows[1]))


def test_a_column_of_labels_is_flat_and_one_of_targets_is_not(rows):
    X, y = rows[0], np.arange(80)[:, None] % 3
    with pytest.warns(DataConversionWarning):
        assert ours.KNeighborsClassifier().fit(X, y).predict(X).shape == (80,)
    assert ours.KNeighborsRegressor().fit(X, y).predict(X).shape == (80, 1)


@pytest.mark.parametrize("label", ["most_frequent", 1, [2, 0]])
def test_outlier_labels(random, rows, label):
    y = random.integers(3, size=(80, 2))
    model, oracle = fit_both("RadiusNeighborsClassifier", rows[0], y, 0.12, outlier_label=label)
    assert model.outlier_label_ == oracle.outlier_label_
    assert_array_equal(model.predict(rows[1]), oracle.predict(rows[1]))
    assert_allclose(model.predict_proba(rows[1]), oracle.predict_proba(rows[1]))


def test_queries_without_neighbors():
    X, queries = [[0], [1]], [[0], [9]]
    model = ours.RadiusNeighborsClassifier(0.5, outlier_label="neither").fit(X, ["a", "b"])
    assert model.predict(queries).tolist() == ["a", "neither"]
    with pytest.warns(UserWarning, match="row of zeros"):
        assert model.predict_proba(queries).tolist() == [[1, 0], [0, 0]]
    with pytest.raises(ValueError, match=r"rows \[1\] have no neighbour"):
        ours.RadiusNeighborsClassifier().fit(X, [0, 1]).predict(queries)
    with pytest.warns(UserWarning, match="1 of 2 rows"):
        assert_allclose(
            ours.RadiusNeighborsRegressor().fit(X, [2, 4]).predict(queries), [3, np.nan]
        )
    for label, error in [("a", TypeError), ([[0]], TypeError), ([0, 1], ValueError)]:
        with pytest.raises(error, match="outlier_label"):
            ours.RadiusNeighborsClassifier(outlier_label=label).fit(X, [0, 1])


@pytest.mark.parametrize("weights", ["uniform", "distance", np.ones_like])
def test_points_out_of_reach_have_no_vote(weights):
    edges = np.zeros((5, 5))
    edges[3, 0] = 1
    options = {"metric": dbl.metrics.ShortestPath(edges), "weights": weights}
    model = ours.KNeighborsClassifier(3, **options).fit([0, 1, 2], [0, 1, 1])
    assert model.predict([3, 4]).tolist() == [0, 1]
    assert_allclose(model.predict_proba([3, 4]), [[1, 0], [1 / 3, 2 / 3]])
    regressor = ours.KNeighborsRegressor(3, **options).fit([0, 1, 2], [3, 6, 9])
    assert regressor.predict([3, 4]).tolist() == [3, 6]


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.zeros_like, "total weight of 0"),
        (lambda d: d * np.nan, "gave nan"),
        (lambda d: d[:, :1], "keep the shape"),
        ("nearest", "weights must be"),
    ],
)
def test_bad_weights_are_named(rows, weights, message):
    with pytest.raises(ValueError, match=message):
        ours.KNeighborsRegressor(weights=weights).fit(rows[0], np.ones(80)).predict(rows[1])


def test_a_failed_fit_leaves_the_earlier_model(rows):
    X, y = rows[0], np.arange(80) % 3
    model = ours.KNeighborsClassifier(1).fit(X, y)
    with pytest.raises(ValueError, match="y has 79 rows"):
        model.fit(X[:, :2], y[1:])
    assert_array_equal(model.predict(X), y)
