import math
import pickle

import numpy as np
import oracles
import pytest
from samples import blobs
from scipy import optimize, sparse
from sklearn.base import clone
from threadpoolctl import threadpool_limits

import dbl
from dbl import _core, bounds
from dbl._inputs.matrices import csr_arrays

TALK = {"parliament": "random", "weights": "uniform", "holdout": 0, "random_state": 0}
SHAPES = [{"rank": 2}, {"rank": 2, "alpha": 0.3}, {"trace_norm": 3}]


def grouped(rows, random):
    """Classes 0 to 7 are one group, and 8 to 15 another. Also return the true probabilities."""
    X = random.random((rows, 2))
    y = 8 * (random.random(rows) < X[:, 0]) + random.integers(8, size=rows)
    return X, y, np.c_[1 - X[:, 0], X[:, 0]].repeat(8, axis=1) / 8


def noisy_outputs(rows, random):
    X = random.random((rows, 2))
    signal = np.sin(3 * X) @ np.random.default_rng(1).standard_normal((2, 60)) + 100
    return X, signal + 2 * random.standard_normal(signal.shape), signal


def shares_of(model, X):
    distances = oracles.minkowski(X, model.representatives_, 2) + 1e-300
    return oracles.membership(distances, model.n_neighbors_, "uniform")


def test_a_step_is_that_of_expectation_maximisation(random):
    P, U, W = (random.dirichlet(np.ones(b), a) for a, b in [(30, 6), (6, 3), (3, 5)])
    counts = random.integers(3, size=(30, 5)).astype(float)
    expected = np.einsum("ij,jg,gy,iy->jgy", P, U, W, counts / (P @ U @ W))
    masses = expected.sum(axis=(0, 2)) / counts.sum()
    left, right = U.copy(), W.T.copy()
    rows = (csr_arrays(sparse.csr_array(own)) for own in (P, counts))
    loss = _core.factor_step(*rows, left, right, 1, 0.1)
    assert loss == pytest.approx(-np.sum(counts * np.log(P @ U @ W)))
    for found, sums in [
        (left, expected.sum(2) + masses),
        (right.T, expected.sum(0) + 0.1 * masses[:, None]),
    ]:
        np.testing.assert_allclose(found, sums / sums.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("alpha", [0, 0.3])
def test_the_classifier_predicts_by_its_factors(alpha, random):
    X, y, _ = grouped(1000, random)
    model = dbl.KNRClassifier(30, 3, rank=2, alpha=alpha, **TALK).fit(X, y)
    full = dbl.KNRClassifier(30, 3, **TALK).fit(X, y).label_matrix_
    U, W = model.label_factors_
    for factor in (U, W):
        assert factor.min() > 0
        np.testing.assert_allclose(factor.sum(axis=1), 1)
    np.testing.assert_allclose(model.label_matrix_, (1 - alpha) * U @ W + alpha * full)
    np.testing.assert_allclose(model.predict_proba(X), shares_of(model, X) @ model.label_matrix_)
    np.testing.assert_array_equal(model.predict(X), model.predict_proba(X).argmax(axis=1))
    assert W.argmax(axis=0).tolist() in ([0] * 8 + [1] * 8, [1] * 8 + [0] * 8)


@pytest.mark.parametrize("alpha", [0, 0.3])
def test_the_regressor_takes_the_weighted_singular_vectors(alpha, random):
    X, Y, _ = noisy_outputs(600, random)
    model, full = (
        dbl.KNRRegressor(30, 1, rank=own, alpha=alpha, **TALK).fit(X, Y) for own in (2, None)
    )
    P, offsets = shares_of(model, X), full.label_matrix_ - Y.mean(axis=0)
    basis = np.linalg.svd(P @ offsets)[2][:2]
    low = offsets @ basis.T @ basis
    U, W = model.label_factors_
    np.testing.assert_allclose(model.label_center_ + U @ W, Y.mean(axis=0) + low)
    np.testing.assert_allclose(
        model.predict(X), Y.mean(axis=0) + P @ (low + alpha * (offsets - low))
    )
    assert (len(pickle.dumps(model)) < len(pickle.dumps(full))) == (alpha == 0)


@pytest.mark.parametrize("parliament", ["learned", "random"])
def test_a_rank_removes_noise_and_auto_finds_it(parliament, random):
    (X, Y, _), (tests, _, signal) = (noisy_outputs(1000, random) for _ in range(2))
    models = [
        dbl.KNRRegressor(parliament=parliament, rank=own, random_state=0).fit(X, Y)
        for own in (None, "auto")
    ]
    full, auto = (np.mean((own.predict(tests) - signal) ** 2) for own in models)
    assert auto < full / 2
    (X, y, _), (tests, _, chances) = (grouped(1000, random) for _ in range(2))
    others = [
        dbl.KNRClassifier(parliament=parliament, rank=own, random_state=0).fit(X, y)
        for own in (None, "auto")
    ]
    full, auto = (np.sum((own.predict_proba(tests) - chances) ** 2) for own in others)
    assert auto < full
    assert (models[1].rank_, others[1].rank_) == (2, 2)
    assert min(others[1].shape_scores_, key=others[1].shape_scores_.get) == others[1].shape_


def test_auto_keeps_the_full_model_where_that_is_best():
    X, y = blobs(1000, 4)
    auto, full = (
        dbl.KNRClassifier(100, rank=rank, random_state=0).fit(X, y) for rank in ("auto", None)
    )
    assert auto.rank_ is None
    assert not hasattr(auto, "label_factors_")
    np.testing.assert_array_equal(auto.predict_proba(X), full.predict_proba(X))


def test_the_trace_norm_gives_the_constrained_minimum():
    X, y = blobs(200, 3)
    model = dbl.KNRClassifier(4, 1, trace_norm=1.7, **TALK).fit(X, y)
    P, Y = shares_of(model, X), np.eye(3)[y]
    best = optimize.minimize(
        lambda flat: np.mean((P @ flat.reshape(5, 3)[:4] - Y) ** 2),
        np.random.default_rng(0).dirichlet([9] * 3, 5).ravel(),
        bounds=[(0, 1)] * 15,
        constraints=[
            {"type": "eq", "fun": lambda flat: flat.reshape(5, 3).sum(axis=1) - 1},
            {"type": "ineq", "fun": lambda flat: 1.7 - np.linalg.norm(flat.reshape(5, 3), "nuc")},
        ],
    )
    assert np.mean((model.predict_proba(X) - Y) ** 2) == pytest.approx(best.fun, abs=1e-3)
    assert np.linalg.norm(model.label_matrix_, "nuc") <= 1.7
    np.testing.assert_allclose(model.label_matrix_.sum(axis=1), 1)


def test_the_regressors_trace_norm_is_reached_and_lowers_the_rank(random):
    X, Y, _ = noisy_outputs(1000, random)
    model = dbl.KNRRegressor(20, 1, trace_norm=12, **TALK).fit(X, Y)
    assert 11.9 < np.linalg.norm(model.label_matrix_ - model.label_center_, "nuc") <= 12
    assert len(model.label_factors_[1]) <= 10


def test_the_bounds_are_those_of_the_theorems(random):
    X, y, _ = grouped(20_000, random)
    model = dbl.KNRClassifier(30, 1, rank=2, alpha=0.1, **TALK).fit(X, y)
    full = dbl.KNRClassifier(30, 1, **TALK).fit(X, y)
    own, count = model.certify(loss="absolute", method="counting"), 19_970
    average = bounds.factored_average(30, 16, count, 2, 0.1)
    assert own.bound == pytest.approx(bounds.rademacher_risk(own.empirical, average, count))
    assert own.bound < full.certify(loss="absolute", method="counting").bound
    # Hardened labels have any rank.
    own, average = model.certify(method="counting"), bounds.factored_average(30, 16, count)
    assert own.bound == pytest.approx(bounds.rademacher_risk(own.empirical, average, count))

    own = model.set_params(alpha=0).fit(X, y).certify(loss="absolute")
    divergence = sum(np.sum(F * np.log(F * F.shape[1])) for F in model.label_factors_)
    assert own.bound == pytest.approx(bounds.pac_bayes(own.empirical, count, divergence))
    own = full.set_params(trace_norm=2).fit(X, y).certify(loss="absolute", method="trace_norm")
    assert own.bound == pytest.approx(bounds.rademacher_risk(own.empirical, 2 / count**0.5, count))


def test_the_regressors_bound_follows_chevet(random):
    X = random.random((30_000, 1))
    Y = X * np.full(400, 0.05)
    model = dbl.KNRRegressor(100, 1, rank=1, **TALK).fit(X, Y)
    counted = X[~np.isin(X[:, 0], model.representatives_)]
    cells = np.bincount(dbl.Index(model.representatives_).query(counted)[1][:, 0])
    product = math.sqrt(2 * 100 * math.pi / 2) * (29_900**0.5 + 20 * cells.max() ** 0.5)
    own = model.certify(loss="absolute", radius=1)
    risk = bounds.rademacher_risk(own.empirical / 2, product / math.sqrt(2) / 29_900, 29_900)
    assert own.bound == pytest.approx(2 * risk)
    assert (
        own.bound < model.set_params(rank=None).fit(X, Y).certify(loss="absolute", radius=1).bound
    )


@pytest.mark.parametrize("selection", ["validation", "bound"])
def test_a_grid_is_paid_for(selection, random):
    X, y, _ = grouped(3000, random)
    grid = {"rank": [1, 2, 3], "alpha": [0, 0.5], "selection": selection}
    model = dbl.KNRClassifier(10, 2, **grid, **TALK).fit(X, y)
    named = dbl.KNRClassifier(10, 2, **model.shape_._asdict(), **TALK).fit(X, y)
    for method, own in model.certify_all(0.06, "absolute").items():
        assert own.bound == pytest.approx(named.certify(0.01, "absolute", method).bound)
    is_least_bound = min(model.shape_scores_.values()) == model.certify(loss="absolute").bound
    assert is_least_bound == (selection == "bound")


def test_factored_labels_are_no_longer_than_the_targets(random):
    angles = random.random(2000) * 4
    Y = np.c_[np.cos(angles), np.sin(angles)]
    model = dbl.KNRRegressor(20, 1, rank=1, **TALK).fit(angles[:, None], Y)
    assert np.linalg.norm(model.label_matrix_, axis=1).max() == pytest.approx(1)
    assert model.certify(radius=1).bound < 4


@pytest.mark.parametrize("shape", [*SHAPES, {"rank": "auto", "alpha": "auto"}], ids=str)
@pytest.mark.parametrize("estimator", [dbl.KNRClassifier, dbl.KNRRegressor])
def test_neither_held_out_rows_nor_threads_change_a_bit(estimator, shape, random):
    X, y, _ = (grouped if estimator is dbl.KNRClassifier else noisy_outputs)(400, random)
    family = ["auto", dbl.metrics.standardized()]
    model = estimator(20, metric=family, parliament="random", random_state=0, **shape).fit(X, y)
    tests, held = X.copy(), model.holdout_indices_
    X[held], y[held] = 1e6, -7
    with threadpool_limits(1):
        other = clone(model).fit(X, y)
    assert other.shape_scores_ == model.shape_scores_
    np.testing.assert_array_equal(
        other.label_matrix_[:, -model.label_matrix_.shape[1] :], model.label_matrix_
    )
    np.testing.assert_array_equal(other.predict(tests), model.predict(tests))


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_a_node_out_of_reach_gets_a_label_of_the_same_shape(shape):
    graph = dbl.metrics.ShortestPath(
        sparse.diags_array(np.arange(299.0) < 200, offsets=1, dtype=float).toarray()
    )
    nodes = np.arange(300)
    y = np.where(nodes > 200, 3, nodes // 70)
    model = dbl.KNRClassifier(
        metric=graph, **{**TALK, "parliament": np.arange(0, 200, 30)}, **shape
    )
    chances = model.fit(nodes, y).predict_proba([250])
    assert chances.sum() == pytest.approx(1)
    assert model.certify(loss="absolute").bound > 1 - model.predict_proba(nodes)[nodes, y].mean()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rank": 4}, "number of classes, 3"),
        ({"rank": 0}, "rank must be"),
        ({"rank": 1.5}, "rank must be"),
        ({"rank": []}, "empty"),
        ({"rank": 2, "alpha": 2}, "alpha"),
        ({"rank": 2, "trace_norm": 9}, "only one"),
        ({"trace_norm": 1}, "at least"),
        ({"selection": "best"}, "selection"),
        ({"rank": "auto", "selection": "bound"}, "every training row shapes"),
        ({"rank": "auto", "selection": "bound", "holdout": 9}, "holdout=0"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        dbl.KNRClassifier(**settings).fit(*blobs())


def test_the_prior_does_not_know_which_classes_have_votes():
    X, y = blobs(2000, 4)
    model = dbl.KNRClassifier(rank=4, **{**TALK, "parliament": blobs(40, seed=1)[0]})
    own = model.fit(X, y, sample_weight=y < 2).certify(loss="absolute")
    assert own.bound > bounds.pac_bayes(own.empirical, own.n_samples, 40 * math.log(2))


def test_a_trial_that_lacks_a_class_keeps_a_tight_trace_norm():
    X, y = blobs(200)
    y[0] = 3
    assert dbl.KNRClassifier(15, trace_norm=[2.1], **TALK).fit(X, y).shape_.trace_norm == 2.1
