import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracles import membership, minkowski
from samples import words
from scipy import optimize, sparse
from sklearn.neighbors import KNeighborsRegressor

import dbl

X = np.random.default_rng(0).uniform(-2, 2, (1500, 3))
Y = np.column_stack([np.sin(2 * X[:, 0]) * X[:, 1], X[:, 0] ** 2])
y = Y[:, 0]


def fit(X, y, *arguments, **settings):
    return dbl.KNRRegressor(**{"random_state": 0, **settings}).fit(X, y, *arguments)


@pytest.mark.parametrize("loss", ["squared", "absolute"])
@pytest.mark.parametrize("targets", [y, Y], ids=["one", "two"])
def test_the_default_beats_k_nn(targets, loss):
    model = fit(X[:1000], targets[:1000], loss=loss)
    peer = KNeighborsRegressor().fit(X[:1000], targets[:1000])
    assert model.score(X[1000:], targets[1000:]) > peer.score(X[1000:], targets[1000:]) > 0.8


def test_predictions_follow_from_the_public_attributes():
    model = fit(X, Y, n_neighbors=16)
    distances = minkowski(model.transform(2 * X), model.representatives_, 2)
    P = membership(distances, model.n_neighbors_, "softmax", model.sharpness_)
    seen = np.delete(Y, model.holdout_indices_, axis=0)
    expected = (P @ model.label_matrix_).clip(seen.min(axis=0), seen.max(axis=0))
    np.testing.assert_allclose(model.predict(2 * X), expected, atol=1e-12)


@pytest.mark.parametrize("weights", ["uniform", "distance", "softmax"])
@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize("outputs", [1, 2])
def test_elections_give_means_and_geometric_medians(outputs, k, weights, random):
    rows, targets, row_weights = X[:120], Y[:120, :outputs], random.exponential(size=120)
    settings = {"n_neighbors": k, "parliament": X[-6:], "weights": weights, "holdout": 0}
    votes = membership(minkowski(rows, X[-6:], 2), k, weights, 4).T * row_weights
    means = fit(rows, targets, row_weights, **settings).label_matrix_
    np.testing.assert_allclose(means, votes @ targets / votes.sum(axis=1, keepdims=True))
    medians = fit(rows, targets, row_weights, loss="absolute", **settings).label_matrix_
    for own, mean, median in zip(votes, means, medians, strict=True):

        def total(label, own=own):
            return own @ np.linalg.norm(targets - label, axis=1)

        best = optimize.minimize(total, mean, method="Nelder-Mead", tol=1e-12)
        assert total(median) <= best.fun * (1 + 1e-9)


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
@pytest.mark.parametrize(
    ("targets", "median"),
    [
        ([[1], [2], [4], [100]], [3]),
        ([[0, 0], [2, 0], [1, 5]], [1, 3**-0.5]),
        ([[-5, 0], [5, 0], [0, 1]], [0, 1]),
        ([[0, 0], [1, 1], [2, 2], [7, 7], [9, 9]], [2, 2]),
        ([[0, 0], [0, 0.02], [10, 0], [10, 0.06]], [2.5, 0.015]),
        ([[-1, 9], [-1, 9 + 2e-15], [1, 9], [1 + 2e-16, 9], [0, 19]], [0, 9 + 15**-0.5]),
    ],
    ids=["even", "Fermat's point", "a vertex", "a line", "a flat valley", "near copies"],
)
def test_geometric_medians_that_are_known(targets, median, scale):
    rows = np.zeros((len(targets), 1))
    model = fit(rows, scale * np.array(targets), parliament=[[0]], loss="absolute")
    np.testing.assert_allclose(model.label_matrix_[0] / scale, median, rtol=1e-3, atol=1e-9)


def test_the_absolute_loss_ignores_outliers(random):
    spoiled = np.where(random.random(len(y)) < 0.05, 1e6, y)
    assert np.median(np.abs(fit(X, spoiled, loss="absolute").predict(X) - y)) < 0.1


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (1, 1e12)])
def test_the_units_of_the_targets_do_not_matter(scale, offset):
    predictions = fit(X, y * scale + offset).predict(X)
    assert np.mean(((predictions - offset) / scale - y) ** 2) < 0.01


def test_the_absolute_loss_reaches_rare_large_targets():
    targets = 1000 * (X[:, 0] > 1.2) + X[:, 1]
    assert np.mean(np.abs(fit(X, targets, loss="absolute").predict(X) - targets)) < 10


def test_an_output_in_small_units_is_not_drowned():
    assert fit(X, Y * [1e-3, 1e6]).score(X, Y * [1e-3, 1e6]) > 0.98


def test_noise_is_not_fitted(random):
    rows = random.standard_normal((6000, 10))
    targets = rows[:3000, 0] / 2 + random.standard_normal(3000)
    default, single = fit(rows[:3000], targets), fit(rows[:3000], targets, n_neighbors=16)
    assert len(single.representatives_) < 300
    for model in (default, single):
        assert np.mean((model.predict(rows[3000:]) - rows[3000:, 0] / 2) ** 2) < 0.08


def test_constant_targets_and_tiny_data():
    np.testing.assert_array_equal(fit(X, np.full(len(X), 0.1)).predict(X), 0.1)
    np.testing.assert_array_equal(fit(X[:1], [3]).predict(X), 3)
    np.testing.assert_allclose(fit(X[:6], y[:6]).predict(X[:6]), y[:6], atol=0.25)


def test_strings_and_graphs(random):
    strings = words(random, 900)
    counts = np.array([word.count("a") for word in strings])
    assert fit(strings[:600], counts[:600]).score(strings[600:], counts[600:]) > 0.8
    chain = dbl.metrics.ShortestPath(sparse.diags_array(np.ones(599), offsets=1))
    nodes = random.permutation(600)
    model = fit(nodes[:500], np.sin(nodes[:500] / 40), metric=chain)
    assert model.score(nodes[500:], np.sin(nodes[500:] / 40)) > 0.95


def test_representatives_without_votes_and_nodes_out_of_reach():
    edges = sparse.coo_array(([1, 1, 1], ([0, 1, 3], [1, 2, 4])), (7, 7))
    metric = dbl.metrics.ShortestPath(edges)
    model = fit([0, 3, 4], [1, 2, 6], n_neighbors=1, metric=metric, parliament=[0, 2, 3, 5])
    np.testing.assert_allclose(model.predict([0, 2, 4, 5, 6]), [1, 1, 4, 3, 3])


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, np.ndarray.tolist, sparse.csr_array])
@pytest.mark.parametrize("outputs", [1, 2])
def test_targets_in_any_container(outputs, form):
    targets = Y[:, :outputs]
    predictions = fit(X, form(targets), parliament="random").predict(X)
    assert predictions.shape == targets.shape
    np.testing.assert_array_equal(predictions, fit(X, targets, parliament="random").predict(X))


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        ([1, np.nan, 3], r"y\[1\] is NaN"),
        ([[1, 2], [3, np.inf], [5, 6]], r"y\[1, 1\] is inf"),
        ([1, None, 3], r"y\[1\] is None"),
        (["a", "b", "c"], "a number is needed"),
        ([1, 2], "y has 2 rows, but X has 3"),
        ([1, 2, -1e308], "within 1e300"),
    ],
)
def test_bad_targets(targets, message):
    with pytest.raises(ValueError, match=message):
        fit(X[:3], targets)
