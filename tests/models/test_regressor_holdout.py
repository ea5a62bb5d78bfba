import numpy as np
import pytest
from samples import violations

import dbl
from dbl.bounds import clopper_pearson, kl_inverse

X = np.random.default_rng(0).uniform(-1, 1, (400, 2))
Y = np.tanh(3 * X) + np.random.default_rng(1).uniform(-0.3, 0.3, X.shape)


def test_golden_values():
    """The model predicts 0. Of 500 held-out targets 50 are 1, and the others 0."""
    model = dbl.KNRRegressor(parliament="random", holdout=500, random_state=0)
    rows, targets = np.arange(600)[:, None], np.zeros(600)
    targets[model.fit(rows, targets).holdout_indices_[:50]] = 1
    model.fit(rows, targets)
    assert model.certify(tolerance=0.5).bound == pytest.approx(0.1248658074, abs=1e-9)
    assert model.certify(tolerance=1).empirical == 0
    # By bisection of kl(q, p) = ln(20) / 500, at q = 0.1 / 4 and 0.1 / 2.
    assert model.certify(radius=1).bound == pytest.approx(0.1840513920, abs=1e-9)
    assert model.certify(loss="absolute", radius=1).bound == pytest.approx(0.1549913311, abs=1e-9)


@pytest.mark.parametrize("grouped", [False, True])
def test_certificates_follow_from_the_held_out_predictions(grouped, random):
    groups = random.integers(80, size=len(X)) if grouped else np.arange(len(X))
    model = dbl.KNRRegressor(holdout=0.3, random_state=0)
    held = model.fit(X, Y, random.random(len(X)), groups if grouped else None).holdout_indices_
    misses = np.linalg.norm(model.predict(X[held]) - Y[held], axis=1)
    for arguments, values, worst in [
        ({"tolerance": 0.3}, misses > 0.3, 1),
        ({"radius": 2}, misses**2, 16),
        ({"radius": 2, "loss": "absolute"}, misses, 4),
    ]:
        means = [values[groups[held] == group].mean() for group in set(groups[held])]
        expected = worst * kl_inverse(np.mean(means) / worst, np.log(1 / 0.1) / len(means))
        if worst == 1 and not grouped:
            expected = clopper_pearson(values.sum(), len(held), 0.1)
        certificate = model.certify(0.1, **arguments)
        assert certificate.bound == pytest.approx(expected, abs=1e-12)
        assert certificate.empirical == pytest.approx(np.mean(means), abs=1e-12)
        assert certificate.n_samples == len(means)


def test_the_range_of_the_loss_covers_labels_outside_the_ball(random):
    angles = random.uniform(0, 2 * np.pi, 400)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    model = dbl.KNRRegressor(random_state=0).fit(circle, circle)
    longest = np.linalg.norm(model.predict(random.standard_normal((5000, 2))), axis=1).max()
    assert longest > 1
    certificate = model.certify(loss="absolute", radius=1)
    level = np.log(20) / certificate.n_samples
    assert certificate.bound >= (1 + longest) * kl_inverse(
        certificate.empirical / (1 + longest), level
    )


@pytest.mark.parametrize("parliament", ["learned", "kmeans", "random"])
@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_held_out_rows_change_no_bit_of_the_model(parliament, loss):
    model = dbl.KNRRegressor(parliament=parliament, loss=loss, random_state=0)
    expected, held = model.fit(X, Y).predict(3 * X), model.holdout_indices_
    other_X, other_Y = X.copy(), Y.copy()
    other_X[held], other_Y[held] = 1e9, -1e200
    np.testing.assert_array_equal(model.fit(other_X, other_Y).predict(3 * X), expected)
    assert model.certify(tolerance=100).bound == 1


def test_coverage_where_the_true_risk_is_known():
    """The targets are coin flips of -1 and 1. Scoring the training rows must fail."""
    cells = np.arange(200.0)[:, None]

    def study(random, seed):
        drawn, targets = random.integers(200, size=160), random.choice([-1, 1], 160)
        model = dbl.KNRRegressor(80, 1, parliament="random", holdout=0.5, random_state=seed)
        model.fit(cells[drawn], targets)
        misses = np.abs(model.predict(cells)[:, None] - [-1, 1])
        own = np.delete(np.abs(model.predict(cells[drawn]) - targets), model.holdout_indices_)
        bounds = [
            model.certify(0.1, tolerance=0.5).bound,
            model.certify(0.1, radius=1).bound,
            model.certify(0.1, "absolute", radius=1).bound,
            4 * kl_inverse(np.mean(own**2) / 4, np.log(10) / 80),
        ]
        return bounds, np.mean([misses > 0.5, misses**2, misses, misses**2], axis=(1, 2))

    counts, allowed = violations(0.1, 400, study)
    assert (counts[:-1] <= allowed).all()
    assert counts[-1] > allowed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Pass either tolerance"),
        ({"tolerance": 1, "radius": 2}, "Pass either tolerance"),
        ({"tolerance": 1, "loss": "squared"}, "Pass either tolerance"),
        ({"tolerance": -1}, "tolerance must be"),
        ({"radius": np.inf}, "radius must be"),
        ({"radius": 1}, "y has a target of length 1.8"),
        ({"radius": 1e200}, "beyond float64"),
        ({"radius": 2, "loss": "brier"}, "loss must be"),
        ({"radius": 2, "delta": 1}, "delta must be"),
    ],
)
def test_bad_requests(arguments, message):
    with pytest.raises(ValueError, match=message):
        dbl.KNRRegressor(parliament="random").fit(X, Y).certify(**arguments)


def test_the_printed_claims():
    model = dbl.KNRRegressor(parliament="random").fit(X, Y)
    assert "off by more than 0.5" in " ".join(str(model.certify(tolerance=0.5)).split())
    printed = " ".join(str(model.certify(radius=2)).split())
    assert "true squared error" in printed
    assert "No target, seen or unseen, is farther than 2.0 from zero" in printed


def test_integers_that_float64_rounds_are_not_taken_for_hits(random):
    targets = 2**60 + random.integers(100, size=len(X))
    assert dbl.KNRRegressor(parliament="random").fit(X, targets).certify(tolerance=1).bound == 1
