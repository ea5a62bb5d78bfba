"""How often each certificate fails, on finite worlds where the true risk can be added up.

`make coverage` prints the tables of bounds.md, margins.md and guarantees.md in docs/theory.
An argument sets the number of runs, and the last table takes four times as many.

A study yields a method, its bound and the true risk, all as shares of the worst loss. A bound of 1
cannot fail, so a world in which a method gives that says nothing of it.
"""

import sys
from collections import defaultdict
from functools import partial
from typing import NamedTuple

import numpy as np
from guarantee_study import GUARANTEE_WORLDS, run_guarantees
from joblib import Parallel, delayed
from margin_study import MARGIN_WORLDS, run_margins
from repeat_study import REPEAT_WORLDS, run_repeats
from sklearn.naive_bayes import GaussianNB

import dbl

DELTA, FLOOR = 0.05, 0.2
WORLDS = {
    "coin flips": 400,
    "noisy labels": 400,
    "heavy ties": 400,
    "many classes": 400,
    "many rows": 6000,
}
"""The number of rows in each."""
LEAKS = [
    "LEAK: holdout formula on training rows",
    "LEAK: features chosen before the split",
    "LEAK: a metric fitted outside the model",
]
# Rows from a finite world repeat, and the guard against that would hide a fault in a theorem.
REQUEST = {"delta": DELTA, "allow_repeats": True}


def make_world(name):
    """Return equally likely points, and the class probabilities of each."""
    random = np.random.default_rng(0)
    points = random.random((1000, 2))
    if name == "coin flips":
        return points, np.full((1000, 2), 0.5)
    if name == "many rows":  # in two clumps, so that even two representatives predict well
        points[:, 0] = points[:, 0] / 100 + 9 * (points[:, 1] > 0.5)
        return points, 0.9 * np.eye(2)[(points[:, 1] > 0.5).astype(int)] + 0.05
    if name == "heavy ties":
        points = np.floor(3 * points)
        return points, np.where(points.sum(axis=1, keepdims=True) % 2, [0.3, 0.7], [0.6, 0.4])
    classes = 12 if name == "many classes" else 2
    return points, 0.8 * np.eye(classes)[(classes * points[:, 0]).astype(int)] + 0.2 / classes


def class_risks(model, points, chances):
    h = np.zeros(chances.shape)
    h[:, model.classes_] = model.predict_proba(points)
    losses = {
        "zero_one": 1 - chances[np.arange(len(points)), model.predict(points)],
        "absolute": 1 - (h * chances).sum(axis=1),
        "brier": ((h**2).sum(axis=1) + 1) / 2 - (h * chances).sum(axis=1),
        "log": (chances * np.log(np.maximum(h, FLOOR))).sum(axis=1) / np.log(FLOOR),
    }
    return {loss: min(values.mean(), 1) for loss, values in losses.items()}  # sums round upwards


def study_classifiers(points, chances, X, y, seed):
    talk = {"parliament": "random", "weights": "uniform", "random_state": seed}
    for model, losses in [
        (dbl.KNRClassifier(10, 1, loss="absolute", holdout=0, **talk), ["zero_one"]),
        (dbl.KNRClassifier(60, 3, loss="absolute", holdout=0, **talk), ["zero_one"]),
        (dbl.KNRClassifier(4, 2, holdout=0.25, **talk), ["absolute", "brier", "log"]),
    ]:
        risks = class_risks(model.fit(X, y), points, chances)
        for loss in losses:
            floor, worst = (FLOOR, -np.log(FLOOR)) if loss == "log" else (None, 1)
            table = model.certify_all(loss=loss, floor=floor, X=X, y=y, **REQUEST)
            for method, own in table.items():
                yield f"{method}, {loss}", own.bound / worst, risks[loss]
    yield "holdout, zero_one", model.certify(**REQUEST).bound, risks["zero_one"]
    wrong = model.predict(points)[:, None] != np.arange(chances.shape[1])
    by_class = (wrong * chances).sum(axis=0) / chances.sum(axis=0)
    each = model.certify_classes(**REQUEST).items()
    yield (
        "every class at once",
        *min(((own.bound, by_class[label]) for label, own in each), key=np.subtract.reduce),
    )

    for k in (1, 3):
        model = dbl.KNNClassifier(k, random_state=seed).fit(X, y)
        risk = class_risks(model, points, chances)["zero_one"]
        yield "leave_one_out, zero_one", model.certify(**REQUEST).bound, risk
    yield LEAKS[0], dbl.bounds.clopper_pearson((model.predict(X) != y).sum(), len(y), DELTA), risk
    model = dbl.Certified(dbl.KNNClassifier(1), 0.25, seed).fit(X, y)
    yield (
        "Certified",
        model.certify(**REQUEST).bound,
        class_risks(model, points, chances)["zero_one"],
    )


def study_choices(points, chances, X, y, seed):
    talk = {"parliament": "random", "weights": "uniform", "holdout": 0, "random_state": seed}
    family = [*dbl.metrics.feature_subsets(2, 1), dbl.metrics.standardized()]
    for name, settings in [
        ("a chosen metric", {"metric": family, "selection": "bound"}),
        ("rank 2", {"rank": 2}),
        ("a chosen rank and alpha", {"rank": [1, 2], "alpha": [0, 0.5], "selection": "bound"}),
        ("a trace norm", {"trace_norm": 2.4}),
    ]:
        model = dbl.KNRClassifier(4, 1, **settings, **talk).fit(X, y)
        risks = class_risks(model, points, chances)
        for loss in ("zero_one", "absolute"):
            for method, own in model.certify_all(loss=loss, **REQUEST).items():
                yield f"{method}, {loss}, {name}", own.bound, risks[loss]
    values = np.eye(chances.shape[1])
    for name, settings in [("rank 1", {"rank": 1}), ("a trace norm", {"trace_norm": 0.5})]:
        model = dbl.KNRRegressor(2, 1, **settings, **talk).fit(X, values[y])
        losses = ((model.predict(points)[:, None] - values) ** 2).sum(axis=2)
        bound, risk = model.certify(radius=1, **REQUEST).bound, (losses * chances).sum(1).mean()
        yield f"contraction, regression, {name}", bound / 4, risk / 4


def study_fitted_metric(random, seed):
    """The metric is the direction that separates the coin flips, in more columns than rows."""
    X, y = random.standard_normal((100, 300)), random.integers(2, size=100)

    def separate(X, y):
        return dbl.metrics.Mahalanobis.from_factor(((y - y.mean()) @ X)[:, None])

    for name, metric in [
        ("occam, zero_one, a fitted metric", dbl.metrics.Fitted(separate)),
        (LEAKS[2], separate(X, y)),
    ]:
        model = dbl.KNRClassifier(
            6, 1, metric=metric, parliament="random", holdout=0, random_state=seed
        )
        yield name, model.fit(X, y).certify(**REQUEST).bound, 0.5


def study_regressor(points, chances, X, y, seed):
    values = np.linspace(-1, 1, chances.shape[1])
    model = dbl.KNRRegressor(2, 1, parliament="random", holdout=0.25, random_state=seed)
    misses = np.abs(model.fit(X, values[y]).predict(points)[:, None] - values)
    for loss, losses, worst in [("squared", misses**2, 4), ("absolute", misses, 2)]:
        risk = (losses * chances).sum(axis=1).mean() / worst
        for method, own in model.certify_all(loss=loss, radius=1, **REQUEST).items():
            yield f"{method}, {loss} error in a ball", own.bound / worst, risk
    risk = ((misses > 0.9) * chances).sum(axis=1).mean()
    yield "holdout, tolerance", model.certify(tolerance=0.9, **REQUEST).bound, risk


def study_selection(random, seed):
    """Of 1,000 columns of noise, keep the 50 that agree best with the coin flips."""
    X, y = random.standard_normal((100, 1000)), random.integers(2, size=100)
    chosen = np.argsort(-np.abs((y - y.mean()) @ X))[:50]
    model = dbl.Certified(GaussianNB(), 0.4, seed).fit(X[:, chosen], y)
    yield LEAKS[1], model.certify(**REQUEST).bound, 0.5


def run(world, seed):
    random, (points, chances) = np.random.default_rng([seed, 1]), make_world(world)
    drawn = random.integers(len(points), size=WORLDS[world])
    y = (random.random((len(drawn), 1)) > chances[drawn].cumsum(axis=1)[:, :-1]).sum(axis=1)
    data = (points, chances, points[drawn], y, seed)
    leak = (
        [*study_selection(random, seed), *study_fitted_metric(random, seed)]
        if world == "coin flips"
        else []
    )
    return [*study_classifiers(*data), *study_choices(*data), *study_regressor(*data), *leak]


class Coverage(NamedTuple):
    """How a method did in a world."""

    failures: float
    """The share of runs with a bound below the risk, for the method's worst model."""
    could_fail: bool
    """Whether some model's bound was below the worst loss in most runs."""


def coverage(world, runs, n_jobs=None):
    studies = {
        **dict.fromkeys(WORLDS, run),
        **dict.fromkeys(REPEAT_WORLDS, partial(run_repeats, delta=DELTA)),
        **dict.fromkeys(GUARANTEE_WORLDS, partial(run_guarantees, delta=DELTA)),
        **dict.fromkeys(MARGIN_WORLDS, partial(run_margins, delta=DELTA)),
    }
    results = Parallel(n_jobs)(delayed(studies[world])(world, seed) for seed in range(runs))
    bounds, risks = np.array([[claim[1:] for claim in result] for result in results]).T
    found = defaultdict(lambda: Coverage(0, False))
    for (method, *_), bound, risk in zip(results[0], bounds, risks, strict=True):
        failures, could_fail = found[method]
        could_fail |= np.median(bound) < 0.999
        found[method] = Coverage(max(failures, np.mean(bound < risk)), could_fail)
    return dict(found)


def print_table(worlds, runs):
    columns = [coverage(world, runs, -1) for world in worlds]
    print("\n| Method, loss | " + " | ".join(worlds) + " |\n" + "|---" * (len(worlds) + 1) + "|")
    methods = {method for column in columns for method in column}
    for method in sorted(methods, key=lambda name: (name.startswith("LEAK"), name.lower())):
        cells = (show(column.get(method)) for column in columns)
        print(f"| {method} | " + " | ".join(cells) + " |", flush=True)


def show(found):
    if found is None:
        return ""
    return f"{found.failures:.2%}" if found.could_fail or found.failures else "at cap"


def main(runs=500):
    for worlds in (WORLDS, REPEAT_WORLDS, MARGIN_WORLDS):
        print_table(worlds, int(runs))
    print_table(GUARANTEE_WORLDS, 4 * int(runs))


if __name__ == "__main__":
    main(*sys.argv[1:])
