"""The guard against repeated rows, as weights for the guarantees on single predictions."""

from typing import NamedTuple

import numpy as np

from dbl._types import Floats, Integers
from dbl.bounds._repeats import HeldRepeats, add_by


class Weighting(NamedTuple):
    """Each has a row for statements on all the rows and, of a classifier, one for those on a class.

    Under the guard, a kind of row gets back the weight that it had before any copying.
    """

    weights: Floats
    """Of each held-out row. Under the guard only one row of each new value has any."""
    missing: Floats
    """For each class, the weight of hidden errors and of kinds with no new value: all failures."""


def weigh_new_values(
    repeats: HeldRepeats,
    drawn: Integers,
    n_classes: int,
    classes: Integers | None,
    predicted: Integers | None,
    levels: Floats | None,
) -> Weighting | None:
    """Return None if no drawn row repeats. The weights are those of all the held-out rows."""
    if (repeats.is_new & (repeats.in_all == 1))[drawn].all():
        return None
    one_part = np.zeros(len(repeats.in_all), np.int64)
    classes = one_part if classes is None else classes
    divisions = [repeats.strata(classes, one_part, levels)]
    hidden = np.zeros(len(classes))
    if predicted is not None:
        hidden = repeats.hidden_errors(classes, predicted)
        divisions.append(np.maximum(divisions[0], repeats.strata(classes, classes)))
    originals, is_new = np.zeros((2, len(classes)))
    originals[drawn] = 1 / repeats.in_all[drawn]
    firsts = drawn[np.unique(repeats.values[drawn], return_index=True)[1]]
    is_new[firsts] = repeats.is_new[firsts]
    weights, missing = [], []
    for strata in divisions:
        n_new = add_by(strata, is_new)[strata]
        weights.append(is_new * add_by(strata, originals)[strata] / n_new.clip(min=1))
        missing.append(
            np.bincount(classes, originals * np.maximum(n_new == 0, hidden), n_classes + 1)
        )
    return Weighting(np.array(weights), np.array(missing, np.float64))
