"""Labels, and the votes behind them, in a model file."""

import math
from typing import Any

import numpy as np

from dbl._files import codecs as c
from dbl._inputs.matrices import csr_arrays
from dbl.models._election import ClassLabels, TargetLabels
from dbl.models._turnout import Turnout, Votes


def _make_class_labels(rows: Any, holds_scores: bool, groups: Any) -> ClassLabels:
    classes, sums = rows.shape[1] - len(groups), rows.sum(axis=1)
    is_factored = len(groups) > 0
    c.require(
        classes > 0 and not (is_factored and (holds_scores or groups.shape[1] != classes)),
        "the groups do not fit the rows",
    )
    totals = np.append(sums[-1:] if holds_scores else sums, groups.sum(axis=1))
    c.require(
        (abs(totals - 1) < 1e-3).all() and (sums > 1e-100).all(), "probabilities do not add up to 1"
    )
    return ClassLabels(csr_arrays(rows), classes, holds_scores, groups)


def _make_target_labels(rows: Any, lowest: Any, highest: Any, basis: Any) -> TargetLabels:
    outputs, rank = len(lowest), len(basis)
    c.require(len(highest) == outputs > 0 and (lowest <= highest).all(), "the range is not one")
    widths = (rank, rank + outputs) if rank else (outputs,)
    c.require(
        rows.shape[1] in widths and (rank == 0 or basis.shape[1] == outputs),
        "the rows do not fit the basis",
    )
    return TargetLabels(rows, lowest, highest, basis)


CLASS_LABELS = c.record(
    _make_class_labels,
    lambda own: (own.matrix(), own.holds_scores, own.groups),
    rows=c.csr(0, 1e100),
    holds_scores=c.FLAG,
    groups=c.floats(2, 0, 2),
)
TARGET_LABELS = c.record(
    _make_target_labels,
    rows=c.floats(2),
    lowest=c.floats(1, -math.inf),
    highest=c.floats(1, most=math.inf),
    basis=c.floats(2),
)
VOTES = c.checked(
    c.record(
        Votes,
        representatives=c.INDICES,
        classes=c.INDICES,
        amounts=c.floats(1, 0),
        nearest=c.floats(1, 0),
    ),
    lambda own: (
        len(set(map(len, vars(own).values()))) == 1 and (np.diff(own.representatives) >= 0).all()
    ),
    "the votes do not fit together",
)
TURNOUT = c.record(
    Turnout,
    masses=c.floats(1, 0, 1e200),
    unit=c.number(0, math.inf),
    is_learned=c.FLAG,
    votes=c.optional(VOTES),
)
