"""Certificates that count training rows."""

import itertools
import math
import pickle

import numpy as np
import pytest
from oracles import membership, minkowski
from samples import blobs, checkerboard
from scipy import sparse

import dbl
from dbl import bounds
from dbl.bounds._in_sample import METHODS

X, y = blobs(3000)
TALK = {"weights": "uniform", "loss": "absolute", "holdout": 0, "random_state": 0}


def fit(*arguments, data=(X, y), **settings):
    return dbl.KNRClassifier(*arguments, **{"parliament": "random", **TALK, **settings}).fit(*data)


def golden_model(**settings):
    votes = np.array([[400, 30, 1], [0, 350, 20], [2, 0, 197], [0, 0, 0]])
    cells, labels = np.divmod(np.repeat(np.arange(12), votes.ravel()), 3)
    rows = 10.0 * cells[:, None] + 1
    return fit(4, 1, parliament=10.0 * np.arange(4)[:, None], data=(rows, labels), **settings)


@pytest.mark.parametrize("loss", ["absolute", "brier"])
def test_golden_values(loss):
    """With one neighbour, soft labels predict as the hard ones do."""
    table = golden_model(loss=loss).certify_all(allow_repeats=True)
    expected = {"occam": 0.0797870338, "pac_bayes": 0.0939840867, "counting": 0.2628559511}
    for method, average in [("projection_size", 0.0405945616), ("covering", 0.0390156005)]:
        expected[method] = 0.2628559511 + 2 * (average - 0.0468745622)
    assert {method: table[method].bound for method in expected} == pytest.approx(expected, abs=1e-8)
    drawn = 0.053 + 2 * 0.0236 + math.sqrt(9.04 * math.log(20) / 2000)
    assert table["monte_carlo"].bound == pytest.approx(drawn, abs=0.005)
    assert {(own.n_samples, own.empirical) for own in table.values()} == {(1000, 0.053)}
    assert str(table).count("on its own") == len(table) == 7


@pytest.mark.parametrize("soft", [False, True])
def test_certificates_follow_from_the_counted_rows(soft, random):
    Y = 0.9 * np.eye(3)[y] + 0.1 * random.dirichlet([1] * 3, len(y)) if soft else np.eye(3)[y]
    data = (X, Y if soft else y, random.random(len(y)))
    model = fit(5, 2, data=data, loss="brier", holdout=300)
    counted = ~np.isin(X[:, 0], model.representatives_)
    counted[model.holdout_indices_] = False
    P, Y, rows = (
        membership(minkowski(X[counted], model.representatives_, 2), 2, "uniform"),
        Y[counted],
        2695,
    )
    h, again = P @ model.label_matrix_, {"X": X, "y": data[1]}
    absolute = 1 - (h * Y).sum(axis=1).mean()
    table = model.certify_all(0.1, "absolute", **again)
    for method in ["counting", "projection_size", "covering", "variance"]:
        average = getattr(bounds, f"{method}_average")(P.T @ Y)
        assert table[method].bound == pytest.approx(
            bounds.rademacher_risk(absolute, average, rows, 0.1)
        )
        assert table[method].n_samples == rows
        assert model.certify(0.1, method=method).bound == pytest.approx(
            min(1, 2 * table[method].bound)
        )
    average = bounds.monte_carlo_average(P, Y, 2000, 0)
    expected = bounds.rademacher_risk(absolute, average, rows, 0.1, 100)
    assert table["monte_carlo"].bound == pytest.approx(expected, abs=0.004)
    assert table["monte_carlo"] == model.certify(0.1, "absolute", "monte_carlo", **again)

    spread = 2 * math.sqrt(math.log(3)) * np.linalg.norm(P, axis=0).sum() / rows
    brier = ((h - Y) ** 2).sum(axis=1).mean() / 2
    expected = bounds.rademacher_risk(brier, math.sqrt(2) * spread, rows, 0.1)
    assert model.certify(0.1, "brier", "contraction").bound == pytest.approx(expected)
    worst, log = math.log(4), -(Y * np.log(np.maximum(h, 0.25))).sum(axis=1).mean()
    expected = worst * bounds.rademacher_risk(log / worst, 4 / worst * spread, rows, 0.1)
    assert expected < worst
    certificate = model.certify(0.1, "log", "contraction", floor=0.25, **again)
    assert (certificate.bound, certificate.empirical) == pytest.approx((expected, log))


@pytest.mark.parametrize("loss", ["absolute", "brier"])
def test_the_prior_expects_each_representatives_own_class(loss):
    model = fit(200, 1, loss=loss)
    own = y[minkowski(model.representatives_, X, 2).argmin(axis=1)]
    L, doubts = model.label_matrix_, 2 / 3 * 2.0 ** -np.arange(0, 12, 0.5)
    priors = (np.where(np.eye(3)[own], 1 - doubt, doubt / 2) for doubt in doubts)
    price = min(np.sum(L * np.log(np.maximum(L, 1e-300) / prior)) for prior in priors) + math.log(
        24
    )
    assert price < 200 * math.log(3) / 2
    certificate = model.certify(loss="absolute")
    assert certificate.bound == pytest.approx(bounds.pac_bayes(certificate.empirical, 2800, price))
    if loss == "absolute":
        expected = bounds.occam(round(2800 * certificate.empirical), 2800, price)
        assert model.certify().bound == pytest.approx(expected)


def test_tightness_on_the_checkerboard():
    data = (checkerboard(10_000, np.random.default_rng(seed)) for seed in range(10))
    assert np.mean([fit(1000, 1, data=own).certify().bound for own in data]) < 0.22


def test_no_settings_certify_coin_flips(random):
    """Labels of 80 representatives fit 120 coin flips well, so a leak would show."""
    data = (random.random((120, 8)), random.integers(2, size=120))
    parliaments = ["random", "kmeans", "learned", data[0][:80], random.random((80, 8))]
    grid = itertools.product(
        parliaments, [1, 3], ["uniform", "distance", "softmax"], ["auto", "absolute", "log"]
    )
    issued, methods = set(), set(METHODS) - {"metric_cover", "trace_norm"}
    for parliament, k, weights, loss in grid:
        model = fit(80, k, data=data, parliament=parliament, weights=weights, loss=loss)
        for method, asked in itertools.product(methods, ["zero_one", "absolute", "brier"]):
            is_shaped = isinstance(parliament, str) and parliament != "random"
            has_occam = asked == "zero_one" and (k == 1 or loss == "absolute")
            covers = (method == "contraction") == (asked == "brier") and (
                method != "occam" or has_occam
            )
            if is_shaped or not covers:
                with pytest.raises(ValueError, match=r"What applies is|holdout=0\.2"):
                    model.certify(0.05, asked, method, X=data[0], y=data[1])
                continue
            certificate = model.certify(0.05, asked, method, X=data[0], y=data[1])
            assert certificate.bound >= 0.5
            assert certificate.n_samples == (120 if parliament is parliaments[-1] else 40)
            issued.add(method)
    assert issued == methods


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((X, y, None, np.arange(3000) // 2), "come in groups"),
        ((X, y, y > 0), "weights shaped the parliament"),
        ((X[:20], y[:20]), "is a representative or coincides"),
    ],
)
def test_what_rules_the_training_rows_out(data, message):
    with pytest.raises(ValueError, match=message):
        fit(20, 1, data=data).certify()


def test_rows_of_weight_zero_are_counted_under_a_given_parliament():
    certificate = fit(20, 1, data=(X, y, y > 0), parliament=X[:20] + 0.5).certify()
    assert certificate.n_samples == 3000
    assert certificate.empirical > 0.3


def test_a_point_out_of_reach_uses_one_more_label():
    edges = sparse.coo_array(([1, 1], ([0, 0], [1, 2])), (4, 4))
    nodes = np.tile([1, 2, 3, 3], 100)
    model = fit(
        1, 1, data=(nodes, nodes == 3), parliament=[0], metric=dbl.metrics.ShortestPath(edges)
    )
    table = model.certify_all(allow_repeats=True)
    assert table["occam"].bound == pytest.approx(bounds.occam(200, 400, 2 * math.log(2)))
    average = bounds.covering_average([[200, 0], [0, 200]])
    assert table["covering"].bound == pytest.approx(bounds.rademacher_risk(0.5, average, 400))


@pytest.mark.parametrize(
    ("again", "message"),
    [
        ({}, "needs the rows of fit again"),
        ({"X": X[::-1], "y": y[::-1]}, "must be the rows"),
        ({"X": X, "y": np.roll(y, 1)}, "must be the rows"),
        ({"X": X + 1e-6, "y": y}, "must be the rows"),
        ({"X": X[:50], "y": y[:50]}, "must be the rows"),
    ],
)
def test_the_rows_must_be_the_same(again, message):
    with pytest.raises(ValueError, match=message):
        fit(20, 3, weights="distance").certify(method="monte_carlo", **again)


def test_a_model_grows_by_at_most_two_bits_a_row():
    small, large = (len(pickle.dumps(fit(20, 3, data=blobs(rows)))) for rows in (2000, 200_000))
    assert large < small + 2 * 200_000 / 8


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_regression_in_a_ball(loss):
    targets = np.tanh(X[:, :2])
    model = dbl.KNRRegressor(4, 2, parliament=X[:4] + 0.5, weights="uniform", loss=loss, holdout=0)
    misses = np.linalg.norm(model.fit(X, targets).predict(X) - targets, axis=1)
    P = membership(minkowski(X, X[:4] + 0.5, 2), 2, "uniform")
    slope, worst, values = (1 / 2, 16, misses**2) if loss == "squared" else (1 / 4, 4, misses)
    average = math.sqrt(2) * slope * 2 * math.sqrt(2) * np.linalg.norm(P, axis=0).sum() / 3000
    expected = worst * bounds.rademacher_risk(values.mean() / worst, average, 3000)
    certificate = model.certify(radius=2)
    assert (certificate.bound, certificate.empirical) == pytest.approx((expected, values.mean()))
    assert list(model.certify_all(radius=2)) == ["contraction"]
    with pytest.raises(ValueError, match="has a target of length"):
        model.certify(radius=1)
    with pytest.raises(ValueError, match="take a radius"):
        model.certify(tolerance=1)
