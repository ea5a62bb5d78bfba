"""Lower bounds on precision, recall, F1, accuracy over the classes, and AUC."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dbl._inputs.labels import class_places, plain_label
from dbl._inputs.settings import read_option, read_probability
from dbl._types import Floats
from dbl.bounds._calibration import Calibration
from dbl.bounds._certificate import ScoreCertificate
from dbl.bounds._held_out import Units
from dbl.bounds._repeats import effective_counts, greatest_by
from dbl.bounds._tails import clopper_pearson, kl_inverse
from dbl.bounds._weighting import Weighting

SCORES = ("precision", "recall", "f1", "balanced_accuracy", "roc_auc")
_KNOWN_CLASSES = "The classes were known beforehand."


def share_at_least(n_right: int, n_rows: int, delta: float) -> float:
    """Bound from below the chance of a success, by Clopper and Pearson."""
    return 1 - clopper_pearson(n_rows - n_right, n_rows, delta) if n_rows else 0.0


def f1_of(jaccard: Any) -> Any:
    return 2 * jaccard / (1 + jaccard)


def mean_at_least(mean: float, n_rows: int, delta: float) -> float:
    """The same for a mean of so many independent variables from 0 to 1."""
    return 1 - kl_inverse(1 - mean, -math.log(delta) / n_rows) if n_rows else 0.0


def macro_at_least(n_right: Any, n_rows: Any, delta: float) -> Floats:
    """Bound each share, all at once. Classes with the same counts are computed once."""
    pairs, places = np.unique(np.column_stack([n_right, n_rows]), axis=0, return_inverse=True)
    bounds = [share_at_least(right, rows, delta / len(n_rows)) for right, rows in pairs.tolist()]
    return np.array(bounds)[places.ravel()]


def balanced_accuracy_at_least(n_right: Any, n_rows: Any, delta: float) -> float:
    """Take the mean of the classes' bounds or one bound on their mean, by the counts alone."""

    def pooled(right: Any) -> float:
        return mean_at_least(np.mean(right / n_rows), len(n_rows) * int(n_rows.min()), delta)

    typical = n_rows - n_rows // 20
    if n_rows.min() > 0 and pooled(typical) > macro_at_least(typical, n_rows, delta).mean():
        return pooled(n_right)
    return float(macro_at_least(n_right, n_rows, delta).mean())


class _Bound(NamedTuple):
    """A score's bound under one weighting of the held-out rows."""

    lower: float
    empirical: float
    n_rows: int


def certify_score(
    calibration: Calibration,
    units: Units,
    classes: NDArray[Any],
    n_unknown: int,
    score: str,
    positive: Any,
    average: str | None,
    delta: float,
    allow_repeats: bool,
) -> ScoreCertificate:
    """``n_unknown`` further classes occur in the holdout alone, and count as 0 in a mean."""
    read_option(score, "score", SCORES)
    delta, label = read_probability(delta, "delta"), _read_class(classes, score, positive, average)
    chosen = np.arange(len(classes)) if label is None else np.array([label])
    bounds = [
        _bound_auc(calibration, guard, chosen, delta)
        if score == "roc_auc"
        else _bound_counts(calibration, weighting, score, chosen, delta)
        for guard, weighting in enumerate(calibration.weightings(allow_repeats))
    ]
    lower = min(bound.lower for bound in bounds)
    known = len(classes) / (len(classes) + n_unknown * (label is None))
    return ScoreCertificate(
        known * lower,
        known * bounds[0].empirical,
        delta,
        bounds[0].n_rows,
        score,
        (*units.assumptions, *[_KNOWN_CLASSES] * (label is None)),
        units.unit,
        None if label is None else plain_label(classes[label]),
        is_guarded=lower < bounds[0].lower,
    )


def _read_class(classes: Any, score: str, positive: Any, average: str | None) -> int | None:
    """Return the place of the positive class, or None for a mean over the classes."""
    is_mean = score == "balanced_accuracy"
    if average is not None:
        is_mean = bool(read_option(average, "average", ("macro",)))
    if is_mean and positive is not None:
        raise ValueError(f"this {score} is a mean over all the classes, so it takes no positive")
    if is_mean or (positive is None and len(classes) != 2):
        return None
    if positive is None and (score == "roc_auc" or classes.tolist() in ([0, 1], [-1, 1])):
        return 1
    place = int(class_places(np.fromiter([positive], object), classes)[0])
    if place < 0:
        raise ValueError(
            f"positive must be one of the classes {classes.tolist()!r:.200}, got {positive!r}; "
            "for the mean over the classes, pass average='macro'"
        )
    return place


def _bound_auc(calibration: Calibration, guard: int, chosen: Any, delta: float) -> _Bound:
    assert calibration.aucs is not None
    aucs, counts = calibration.aucs[2 * guard : 2 * guard + 2, chosen]
    pairs = zip(aucs.tolist(), counts.astype(int).tolist(), strict=True)
    lower = np.mean([mean_at_least(*pair, delta / len(chosen)) for pair in pairs])
    return _Bound(float(lower), float(aucs.mean()), int(counts.sum()))


def _bound_counts(
    rows: Calibration, weighting: Weighting, score: str, chosen: Any, delta: float
) -> _Bound:
    """Each score is the share of true positives among some rows, whose number is taken as given."""
    assert rows.classes is not None
    assert rows.predicted is not None
    classes, predicted, (weights, missing) = rows.classes, rows.predicted, weighting
    is_right, size = classes == predicted, missing.shape[1]
    # The kinds of trial, each with its rows, the class that they count for, and its missing weight.
    kinds = [(weights[1] * is_right, classes, np.zeros(size))]
    heaviest = np.zeros(size)
    if score != "precision":
        kinds.append((weights[1] * ~is_right, classes, missing[1]))
        heaviest = greatest_by(classes, weights[1], size)
    if score in ("precision", "f1"):
        kinds.append((weights[0] * ~is_right, predicted, missing[0].sum() - missing[0]))
        of_class = greatest_by(classes, weights[0], size)
        second, first = np.sort(of_class)[-2:]
        heaviest = np.maximum(heaviest, np.where(of_class < first, first, second))
    sums = np.array(
        [
            [np.bincount(places, amounts, size), np.bincount(places, amounts**2, size), unseen]
            for amounts, places, unseen in kinds
        ]
    )[:, :, chosen]
    measured, squares, unseen = sums.sum(axis=0)
    shares = sums[0, 0] / (measured + unseen).clip(min=1e-300)
    failures = sums[1:, :2].sum(axis=0)
    effective, supposed = effective_counts((measured, squares), failures, heaviest[chosen])
    n_rows = np.floor(effective + 1e-6).astype(np.int64)
    n_right = np.floor(shares * n_rows - supposed + 1e-6).astype(np.int64).clip(min=0)
    if score == "balanced_accuracy":
        lower = balanced_accuracy_at_least(n_right, n_rows, delta)
        return _Bound(lower, float(shares.mean()), int(n_rows.sum()))
    lowers = macro_at_least(n_right, n_rows, delta)
    if score == "f1":
        lowers, shares = f1_of(lowers), f1_of(shares)
    return _Bound(float(lowers.mean()), float(shares.mean()), min(int(n_rows.sum()), len(rows)))
