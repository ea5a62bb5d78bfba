"""The coverage study of the guarantees for single predictions, of the scores and of the monitors.

Each claim is a bound and a risk, as in coverage_study.py. A statement that holds on average, or an
alarm, is tried once in each run: its risk is 1 if it failed, and its level equals delta.
"""

import warnings

import numpy as np
from repeat_study import ROWS, draw
from scipy import stats
from sklearn.frozen import FrozenEstimator
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import dbl

GUARANTEE_WORLDS = ["three classes", "rare class", "tied rows", "groups"]
GUARANTEE_WORLDS += ["copies", "oversampled", "hard class oversampled"]
POINTS, MISSED, MAX_ERROR, LIVE_ROWS = 1500, 0.2, 0.3, 1500
SCORES = ("precision", "recall", "f1", "roc_auc")


def make_world(name):
    """Return equally likely points, and the class probabilities of each."""
    random = np.random.default_rng(0)
    points = random.random((POINTS, 2))
    if name == "tied rows":
        points = np.floor(4 * points) / 4
    sureness, side = 0.1 + 0.85 * points[:, 1:], points[:, 0]
    if name == "rare class":
        return points, sureness * np.eye(2)[1 * (side > 0.85)] + (1 - sureness) * [0.85, 0.15]
    return points, sureness * np.eye(3)[(3 * side).astype(int)] + (1 - sureness) / 3


def draw_labels(chances, random):
    return (random.random((len(chances), 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)


def true_scores(model, points, chances):
    """Return each score of every class."""
    predicted, given = np.eye(chances.shape[1])[model.predict(points)], model.predict_proba(points)
    hits, n_predicted, n_true = (predicted * chances).sum(0), predicted.sum(0), chances.sum(0)
    aucs = []
    for column, positive in zip(given.T, chances.T, strict=True):
        ranks = np.unique(column, return_inverse=True)[1]
        negatives = np.bincount(ranks, 1 - positive)
        beaten = np.cumsum(negatives) - negatives / 2
        aucs.append(np.bincount(ranks, positive) @ beaten / positive.sum() / negatives.sum())
    values = (hits / n_predicted.clip(1), hits / n_true, 2 * hits / (n_predicted + n_true), aucs)
    return dict(zip(SCORES, map(np.array, values), strict=True))


def study_classifier(model, points, chances, random, delta, max_error=MAX_ERROR, **words):
    def missed(*request):
        return chances * ~model.predict_set(points, *request, **words)

    yield "sets", MISSED, missed(1 - MISSED, delta).sum() / len(points)
    by_class = missed(1 - MISSED, delta, True).sum(axis=0) / chances.sum(axis=0)
    yield "sets by class", MISSED, by_class.max()
    yield "sets, marginal", 0.5, random.random() < missed(1 - delta, None).sum() / len(points)
    errors = 1 - chances[np.arange(len(points)), model.predict(points)]
    answered = errors[model.is_confident(points, max_error, delta, **words)]
    yield "is_confident", max_error if len(answered) else 1, answered.sum() / max(len(answered), 1)
    truth = true_scores(model, points, chances)
    for score in SCORES:
        lower = model.certify_score(score, 1, delta, **words).lower
        yield score, 1 - lower, 1 - truth[score][1]
        lower = model.certify_score(score, None, delta, average="macro", **words).lower
        yield f"{score}, macro", 1 - lower, 1 - truth[score].mean()
    lower = model.certify_score("balanced_accuracy", None, delta, **words).lower
    yield "balanced_accuracy", 1 - lower, 1 - truth["recall"].mean()
    monitor = dbl.Monitor(model.certify(delta / 2, **words), delta / 2)
    yield "Monitor", 0.5, monitor.update(random.random(LIVE_ROWS) < errors.mean(), range(LIVE_ROWS))


def study_regressor(model, points, chances, random, delta, **words):
    def missed(*request):
        ends, values = model.predict_interval(points, *request, **words), range(chances.shape[1])
        return np.sum(chances * ((values < ends[:, :1]) | (values > ends[:, 1:]))) / len(points)

    yield "intervals", MISSED, missed(1 - MISSED, delta)
    yield "intervals, marginal", 0.5, random.random() < missed(1 - delta, None)


def study_novelty(model, points, random, delta, **words):
    live = points[random.integers(len(points), size=LIVE_ROWS)]
    yield "novelty", 0.5, model.novelty(live[:1], **words)[0] <= delta
    yield "is_novel", MISSED, model.is_novel(points, MISSED, delta, **words).mean()
    try:
        monitor = dbl.DriftMonitor(model, delta / 2, delta / 2, **words)
    except ValueError:  # too few rows count, and a refusal claims nothing
        yield "DriftMonitor", 1, 0
    else:
        yield "DriftMonitor", 0.5, monitor.update(live, groups=np.arange(len(live)))


def as_leaks(claims):
    return [(f"LEAK: {name}", bound, risk) for name, bound, risk in claims]


def run_guarantees(world, seed, delta):
    random = np.random.default_rng([seed, 5])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "no row is|every set|every interval|no p-value")
        studies = dict.fromkeys(["copies", "oversampled"], _with_copies)
        study = {**studies, "hard class oversampled": _with_a_hard_class}.get(
            world, _in_a_finite_world
        )
        return list(study(world, random, seed, delta))


def _in_a_finite_world(world, random, seed, delta):
    """The rows of a group are near copies of one draw, and some groups are much larger."""
    (points, chances), groups = make_world(world), None
    drawn = random.integers(POINTS, size=600)
    X, y = points[drawn], draw_labels(chances[drawn], random)
    if world == "groups":
        groups = np.arange(600).repeat(np.where(X[:, 1] > 0.7, 8, 1))
        X, y = X[groups], y[groups]
    drawn = {"parliament": "random", "holdout": 0.5, "random_state": seed}
    request = (points, chances, random, delta)
    classifier = dbl.KNRClassifier(20, 4, **drawn).fit(X, y, groups=groups)
    yield from study_classifier(classifier, *request, allow_repeats=True)
    regressor = dbl.KNRRegressor(20, 4, **drawn).fit(X, y, groups=groups)
    yield from study_regressor(regressor, *request, allow_repeats=True)
    yield from study_novelty(classifier, points, random, delta, allow_repeats=True)
    if world != "three classes":
        return
    for kind, study in [
        (KNeighborsClassifier, study_classifier),
        (KNeighborsRegressor, study_regressor),
    ]:
        seen_all = FrozenEstimator(kind(9, weights="distance").fit(X, y))
        leaky = dbl.Certified(seen_all, 0.5, seed, allow_fitted=True).fit(X, y)
        yield from as_leaks(study(leaky, *request, allow_repeats=True))


def _with_copies(world, random, seed, delta):
    """The labels are noise, so that a model can only learn its rows by heart."""
    source, y, chance = draw({"copies": "bootstrap"}.get(world, "oversampled 9x"), random)
    X, points = random.standard_normal((ROWS, 8))[source], random.standard_normal((POINTS, 8))
    request = (points, np.tile([1 - chance, chance], (POINTS, 1)), random, delta)
    drawn = {"parliament": "random", "holdout": 0.4, "random_state": seed}
    classifier = dbl.KNRClassifier(3 * len(y) // 5, 4, **drawn).fit(X, y)
    yield from study_classifier(classifier, *request)
    yield from study_regressor(dbl.KNRRegressor(3 * len(y) // 5, 4, **drawn).fit(X, y), *request)
    if world == "copies":
        yield from study_novelty(classifier, points, random, delta)
        fivefold = np.tile(X[::4], (5, 1)), np.tile(y[::4], 5)
        leaky = dbl.KNRClassifier(3 * ROWS // 4, 4, **drawn).fit(*fivefold)
        yield from as_leaks(study_novelty(leaky, points, random, delta, allow_repeats=True))


def _with_a_hard_class(world, random, seed, delta):
    """Nearly all errors are on a rare class, of which oversampling leaves few new values."""
    X, points = random.standard_normal((2, 2500, 4))
    y, chances = (
        2 * X[:, 0] + random.standard_normal(len(X)) > 3.2,
        stats.norm.cdf(2 * points[:, 0] - 3.2),
    )
    rows = np.append(np.arange(len(y)), random.choice(np.flatnonzero(y), 3 * y.sum()))
    neighbours = KNeighborsClassifier(5, weights="distance")
    model = dbl.Certified(neighbours, 0.3, seed).fit(X[rows], 1 * y[rows])
    chances = np.column_stack([1 - chances, chances])
    yield from study_classifier(model, points, chances, random, delta, max_error=0.02)
    errors = 1 - chances[np.arange(len(points)), model.predict(points)]
    yield "certify", model.certify(delta).bound, errors.mean()
