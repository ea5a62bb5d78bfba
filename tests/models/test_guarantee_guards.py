"""Ordinary workflows that would make a guarantee false if nothing guarded against them."""

import itertools
from copy import copy
from functools import partial

import numpy as np
import pytest
from samples import blobs
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import ExtraTreesClassifier, StackingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import precision_score
from sklearn.pipeline import make_pipeline

import dbl


def with_hard_negatives(n_rows, random):
    """A twenty-fifth of the rows are positive, and as many negatives look the same."""
    kinds, X = random.integers(25, size=n_rows), random.standard_normal((n_rows, 6))
    X[:, 0] += 8 * (kinds < 2)
    return X, kinds == 0, kinds == 1


def test_copied_hard_negatives_hide_no_errors(random):
    (X, y, is_hard), (new, truth, _) = (with_hard_negatives(15_000, random) for _ in range(2))
    rows = np.arange(len(y)).repeat(np.where(is_hard, 3, 1))
    rows = rows[np.argsort(y[rows], kind="stable")]
    model = dbl.Certified(ExtraTreesClassifier(20, random_state=0), random_state=0)
    precision = precision_score(truth, model.fit(X[rows], y[rows]).predict(new))
    assert 0.1 < model.certify_score("precision").lower < precision
    assert model.certify_score("precision", allow_repeats=True).lower > precision
    assert (
        model.certify(allow_repeats=True).bound
        < 1 - model.score(new, truth)
        < model.certify().bound
    )


def test_a_class_that_only_the_fresh_rows_have_counts_against_the_model(random):
    y = random.integers(4, size=3000)
    X = 9 * np.eye(4)[y] + random.standard_normal((3000, 4))
    is_old = (np.arange(3000) < 1000) & (y < 3)
    model = dbl.Certified(LogisticRegression()).fit(X[is_old], y[is_old])
    model.calibrate(X[1000:], y[1000:])
    assert 0.7 < model.certify_score("balanced_accuracy").lower < 0.75
    assert model.certify_score("recall", 0).lower > 0.95
    with pytest.warns(UserWarning, match=r"coverage may not be met.*classes \[3\]"):
        model.predict_set(X, by_class=True)


def test_after_a_fit_with_groups_further_rows_need_them_too():
    (X, y), (fresh, truth) = blobs(1000), blobs(300, seed=1)
    model = dbl.KNRClassifier(20, 4, random_state=0).fit(X, y, groups=np.arange(1000) // 2)
    changed = copy(model).partial_fit(X, y)
    for call in (model.calibrate, changed.calibrate, partial(dbl.bounds.holdout, model)):
        with pytest.raises(ValueError, match="need groups= too"):
            call(fresh, truth)
    with pytest.raises(ValueError, match="need groups= too"):
        dbl.Monitor(model.certify()).update([0, 1])
    assert model.calibrate(fresh, truth, np.arange(300)).certify().n_samples == 300
    plain = dbl.KNRClassifier(20, 4).fit(X, y).calibrate(fresh, truth, np.arange(300))
    for other in (plain, make_pipeline(model)):
        with pytest.raises(ValueError, match="need groups= too"):
            dbl.bounds.holdout(other, fresh, truth)


def test_the_points_of_a_given_parliament_are_not_fresh(random):
    X = random.standard_normal((1500, 10))
    y = X[:, 0] > 0
    model = dbl.KNRClassifier(parliament=X[:300], random_state=0).fit(X[600:], y[600:])
    model.set_params(parliament="random")
    for asked in (model, make_pipeline(model)):
        assert dbl.bounds.holdout(asked, X[:300], y[:300]).bound == 1
    for inner in (given := dbl.KNRClassifier(parliament=X), make_pipeline(given)):
        assert dbl.Certified(inner).fit(X, y).certify().bound == 1
    with pytest.warns(UserWarning, match="no row is marked"):
        assert not model.calibrate(X[:300], y[:300]).is_novel(X, 0.1).any()
    assert model.calibrate(X[300:600], y[300:600]).certify().bound < 0.5


@pytest.mark.parametrize(
    "wrap", [CalibratedClassifierCV, lambda model: StackingClassifier([("k-NR", model)])]
)
def test_a_parliament_that_tells_the_labels_earns_no_certificate(wrap, random):
    X, y = random.standard_normal((2000, 10)), random.integers(2, size=2000)
    leaky = wrap(dbl.KNRClassifier(parliament=X[y == 1], n_neighbors=10, random_state=0))
    certificate = dbl.Certified(leaky, random_state=0).fit(X, y).certify()
    assert certificate.bound > 0.5
    assert dbl.bounds.holdout(leaky.fit(X[:1000], y[:1000]), X[1000:], y[1000:]).bound > 0.5


def test_a_point_of_the_parliament_taints_its_whole_group(random):
    groups = np.arange(3000) // 10
    X = random.standard_normal((300, 10))[groups] + 0.01 * random.standard_normal((3000, 10))
    y = random.integers(2, size=300)[groups]
    inner = dbl.KNRClassifier(parliament=X[::10][y[::10] == 1], n_neighbors=10, random_state=0)
    model = dbl.Certified(CalibratedClassifierCV(inner, cv=3), random_state=0)
    certificate = model.fit(X, y, groups=groups).certify()
    assert certificate.bound > 0.5
    assert "given parliament" in certificate.assumptions[-1]


@pytest.mark.parametrize("seed", range(4))
def test_ties_survive_another_dtype(seed):
    random = np.random.default_rng(seed)
    grid = np.array(list(itertools.product([40.71, 40.77], [0.3, 0.9], [36.6, 37.2])))
    X = grid[random.integers(8, size=3000)]
    y = (10 * X[:, 0] * X[:, 1] + X[:, 2]).round(2)
    regressor = dbl.Certified(Ridge(), random_state=seed).fit(X.astype(np.float32), y)
    ends = regressor.predict_interval(X, allow_repeats=True)
    assert np.mean((ends[:, 0] <= y) & (y <= ends[:, 1])) >= 0.9
    for parliament in ("learned", "kmeans"):
        model = dbl.KNRClassifier(parliament=parliament, holdout=0.3, random_state=seed)
        model.fit(X.astype(np.float32), y > 200)
        assert not model.is_novel(X, allow_repeats=True).any()


def test_a_monitor_of_a_tolerance_refuses_the_misses_themselves():
    X, _ = blobs(300)
    certificate = dbl.Certified(Ridge()).fit(X, X[:, 0]).certify(tolerance=0.5)
    with pytest.raises(ValueError, match="1 for a miss beyond the tolerance"):
        dbl.Monitor(certificate).update([0.2, 0.3])
