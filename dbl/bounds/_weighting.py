"""The guard against repeated rows, as weights for the guarantees on single predictions."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from sklearn.tree import DecisionTreeClassifier

from dbl._types import Floats, Integers
from dbl.bounds._repeats import MANY_COPIED, HeldRepeats, add_by

IMITATED_ROWS, IMITATED_VALUES = 4096, 2**22


class Weighting(NamedTuple):
    """Each has a row for statements on all the rows and, of a classifier, one for those on a class.

    Under the guard, a kind of row gets back the weight that it had before any copying.
    """

    weights: Floats
    """Of each held-out row. Under the guard only one row of each new value has any."""
    missing: Floats
    """For each class, the weight of the kinds that have no new value. They count as failures."""
    lookalikes: Any = 0
    """One row: for each class, the weight of false alarms that only repeated rows show."""


def weigh_new_values(
    repeats: HeldRepeats,
    drawn: Integers,
    n_classes: int,
    classes: Integers | None,
    predicted: Integers | None,
    levels: Floats | None,
) -> Weighting | None:
    """Return None if no drawn row repeats. The weights are those of all the held-out rows."""
    if (repeats.in_all[drawn] == 1).all():
        return None
    one_part = np.zeros(len(repeats.in_all), np.int64)
    classes = one_part if classes is None else classes
    divisions = [repeats.strata(classes, one_part, levels)]
    if predicted is not None:
        divisions.append(np.maximum(divisions[0], repeats.strata(classes, classes)))
    originals, is_new = np.zeros((2, len(classes)))
    originals[drawn] = 1 / repeats.in_all[drawn]
    firsts = drawn[np.unique(repeats.values[drawn], return_index=True)[1]]
    is_new[firsts] = repeats.in_all[firsts] == repeats.in_holdout[firsts]
    weights, missing = [], []
    for strata in divisions:
        n_new = add_by(strata, is_new)[strata]
        weights.append(is_new * add_by(strata, originals)[strata] / n_new.clip(min=1))
        missing.append(np.bincount(classes, originals * (n_new == 0), n_classes + 1))
    guard = Weighting(np.array(weights), np.array(missing, np.float64))
    if predicted is None:
        return guard
    alarms = np.bincount(predicted, weights[0] * (predicted != classes), n_classes + 1)
    excess = _false_alarms(repeats, originals, classes, predicted, n_classes + 1) - alarms
    sizes = np.bincount(predicted, weights[0], n_classes + 1)
    return guard._replace(lookalikes=np.where(excess > MANY_COPIED * sizes, excess, 0))


def _false_alarms(
    repeats: HeldRepeats, originals: Floats, classes: Integers, predicted: Integers, size: int
) -> Floats:
    """Estimate each class's false alarms, had the model not known any held-out row by heart.

    Copied hard cases can be a tiny share of their own class, and yet half of the alarms of a rare
    one. A tree learns from the new rows what the model would have answered to them.
    """
    is_known = repeats.in_all > repeats.in_holdout
    known, new = np.flatnonzero(is_known), np.flatnonzero(~is_known)[:IMITATED_ROWS]
    is_false = ~is_known & (predicted != classes)
    alarms = np.bincount(predicted, originals * is_false, size).astype(np.float64)
    if len(known) == 0 or len(new) == 0 or repeats.columns.size == 0:
        return alarms
    some = known[:: 1 + len(known) * size // IMITATED_VALUES]
    ranks = stats.rankdata(repeats.columns[np.append(new, some)], axis=0)
    n_tried = min(ranks.shape[1], 32)
    tree = DecisionTreeClassifier(min_samples_leaf=3, max_features=n_tried, random_state=0)
    with warnings.catch_warnings(action="ignore"):  # of many classes among few rows
        chances = tree.fit(ranks[: len(new)], predicted[new]).predict_proba(ranks[len(new) :])
    chances *= classes[some, None] != tree.classes_
    alarms[tree.classes_] += np.einsum("i,ij->j", originals[some], chances) * len(known) / len(some)
    return alarms
