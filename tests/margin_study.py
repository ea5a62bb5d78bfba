"""The coverage study of the margin bounds. A world yields a method, its bound and the risk."""

import numpy as np
from scipy import sparse, special
from sklearn.base import BaseEstimator, ClassifierMixin

from dbl import MarginProfile, bounds


class MeanDifference(ClassifierMixin, BaseEstimator):
    fit_intercept, intercept_, classes_ = False, 0, np.array([-1, 1])

    def fit(self, X, y):
        self.coef_ = y @ X
        return self

    def predict(self, X):
        return np.where(X @ self.coef_ > 0, 1, -1)


def certificates(X, y, risk, seed, delta):
    split = MarginProfile.with_learned_prior(MeanDifference(), X, y, random_state=seed)
    profile = MarginProfile.from_model(split.model, X, y)
    yield "margin_with_prior", split.certify(delta).bound, risk(split.model.coef_)
    for method in ["margin", "projection", "vc"]:
        yield method, profile.certify(delta, method).bound, risk(split.model.coef_)


def random_labels(random, seed, delta):
    X, y = random.standard_normal((100, 2000)), random.choice([-1, 1], 100)
    yield from certificates(X, y, lambda weights: 0.5, seed, delta)
    score = X @ (y @ X)
    leaky = MarginProfile.from_model([1.0], score[:, None], y)
    yield "LEAK: the fitted score as the feature", leaky.certify(delta).bound, 0.5
    margins = MarginProfile.from_model(y @ X, X, y).margins
    yield (
        "LEAK: a prior that saw the rows",
        bounds.margin_bound(margins, 1, 64, delta, 144, 64, 1),
        0.5,
    )


def noisy_plane(random, seed, delta):
    y = random.choice([-1, 1], 1000)
    X = random.standard_normal((1000, 2)) + np.outer(y, [1, 0])
    yield from certificates(X, y, lambda w: special.ndtr(-w[0] / np.hypot(*w)), seed, delta)


def unseen_axes(random, seed, delta):
    """Every row is a new axis, labelled 1. The weights are slightly negative on the unseen ones."""
    X = sparse.csr_array(
        (np.ones(1000), random.choice(10**5, 1000), np.arange(1001)), (1000, 10**5)
    )
    weights = np.full(10**5, -1e-9)
    weights[X.indices] = 1
    profile = MarginProfile.from_model(weights, X, np.ones(1000))
    for method in ["margin", "projection"]:
        yield method, profile.certify(delta, method, allow_repeats=True).bound, np.mean(weights < 0)


def near_ties(random, seed, delta):
    profile = MarginProfile(np.where(random.random(5000) < 0.3, -1e-9, 1))
    for method in ["margin", "projection"]:
        yield method, profile.certify(delta, method).bound, 0.3


MARGIN_WORLDS = ["random labels", "noisy plane", "unseen axes", "near ties"]


def run_margins(world, seed, delta):
    study = [random_labels, noisy_plane, unseen_axes, near_ties][MARGIN_WORLDS.index(world)]
    return list(study(np.random.default_rng([seed, 2]), seed, delta))
