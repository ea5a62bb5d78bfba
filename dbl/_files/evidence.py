"""What certificates are computed from, in a model file."""

import math
from typing import Any

import numpy as np

from dbl._files import codecs as c
from dbl._files.values import VALUE
from dbl._inputs.fingerprint import Fingerprint
from dbl.bounds._held_out import BOUNDED_LOSSES, ClassLosses, TargetLosses, Units
from dbl.bounds._in_sample import ClassSummary, Sample, TargetSummary
from dbl.bounds._shapes import MetricCover, Shape
from dbl.models._counted import Counted
from dbl.models._evidence import Evidence

TOTAL = c.number(-1, c.MOST_ROWS)  # rounding can take a sum of losses below zero
LENGTH = c.number(0, math.inf)
MASSES = c.floats(1, 0, c.MOST_ROWS)
ROWS = c.checked(
    c.array(["i8"], 1, 0, c.MOST_ROWS), lambda rows: (np.diff(rows) > 0).all(), "rows must ascend"
)
TOTALS = c.mapped(
    c.fields(zero_one=TOTAL, absolute=c.optional(TOTAL), brier=c.optional(TOTAL)),
    lambda totals: map(totals.get, BOUNDED_LOSSES),
    lambda parts: {
        loss: own for loss, own in zip(BOUNDED_LOSSES, parts, strict=True) if own is not None
    },
)
SHAPE = c.record(
    Shape,
    rank=c.optional(c.count(1)),
    alpha=c.number(0, 1 - 2**-53),
    trace_norm=c.optional(c.number()),
)
HASH = c.count(0, 2**64 - 1)
FINGERPRINT = c.checked(
    c.record(
        Fingerprint,
        n_rows=c.count(1),
        whole=HASH,
        batches=c.sequence(HASH),
        least=c.array(["u8"], 1, 0, 2**64),
        counts=c.array(["u1"], 1, 1, 3),
    ),
    lambda own: len(own.least) == len(own.counts),
    "a hash has no count",
)
UNITS = c.record(
    Units,
    n_units=c.count(),
    n_uncounted=c.count(),
    unit=c.option("rows", "groups"),
    assumptions=c.sequence(c.TEXT),
)


def _make_by_class(names: Any, errors: Any, counts: Any) -> dict[Any, tuple[float, int]]:
    return dict(zip(names, zip(errors.tolist(), counts.tolist(), strict=True), strict=True))


def _split_by_class(by_class: dict[Any, tuple[float, int]]) -> tuple[Any, ...]:
    errors, counts = zip(*by_class.values(), strict=True)
    return list(by_class), np.array(errors, np.float64), np.array(counts, np.int64)


CLASS_LOSSES = c.checked(
    c.record(
        ClassLosses,
        units=UNITS,
        totals=TOTALS,
        probabilities=c.optional(
            c.checked(
                c.fields(values=c.floats(1, 0, 2), masses=MASSES),
                lambda own: len(own[0]) == len(own[1]),
                "a mass is missing",
            )
        ),
        by_class=c.optional(
            c.record(
                _make_by_class,
                _split_by_class,
                classes=VALUE,
                errors=MASSES,
                counts=c.array(["i8"], 1, 0, c.MOST_ROWS),
            )
        ),
    ),
    lambda own: own.probabilities is None or len(own.totals) == len(BOUNDED_LOSSES),
    "a loss is missing",
)
TARGET_LOSSES = c.checked(
    c.record(
        TargetLosses,
        units=UNITS,
        misses=c.floats(1, 0, math.inf),
        masses=MASSES,
        longest_target=LENGTH,
        longest_prediction=c.optional(LENGTH),
    ),
    lambda own: len(own.misses) == len(own.masses),
    "a mass is missing",
)
SAMPLE = c.checked(
    c.record(
        Sample,
        n_rows=c.count(1),
        n_uncounted=c.count(),
        n_labels=c.count(1),
        is_single=c.FLAG,
        column_norms=c.number(),
        frobenius_norm=c.number(),
        spectral_norm=c.number(),
        n_metrics=c.count(1),
        n_shapes=c.count(1),
        assumptions=c.sequence(c.TEXT),
    ),
    lambda own: own.n_counted > 0,
    "no row is counted",
)
CLASS_SUMMARY = c.record(
    ClassSummary,
    sample=SAMPLE,
    votes=c.csr(0, c.MOST_ROWS),
    totals=c.checked(TOTALS, lambda own: len(own) == len(BOUNDED_LOSSES), "a loss is missing"),
    divergence=c.number(),
    hard_divergence=c.number(),
    shape=SHAPE,
    is_hard=c.FLAG,
    has_soft_truth=c.FLAG,
    seed=c.count(0, 2**64),
    checksum=c.count(0, 2**64),
    cover=c.optional(c.record(MetricCover, radii=c.floats(1, 0, 2), n_centres=c.count(1))),
)
TARGET_SUMMARY = c.record(
    TargetSummary,
    sample=SAMPLE,
    n_outputs=c.count(1),
    shape=SHAPE,
    fitted_loss=c.option("squared", "absolute"),
    mean_miss=LENGTH,
    root_mean_square_miss=LENGTH,
    longest_target=LENGTH,
    longest_label=LENGTH,
)
COUNTED = c.checked(
    c.record(Counted, n_rows=c.count(1), left_out=ROWS, n_labels=c.count(1)),
    lambda own: (own.left_out < own.n_rows).all(),
    "a row is out of range",
)


def evidence(losses: c.Codec, summary: c.Codec) -> c.Codec:
    whole = c.record(
        Evidence,
        held=ROWS,
        losses=c.optional(losses),
        obstacle=c.optional(c.TEXT),
        counted=c.optional(COUNTED),
        summary=c.optional(summary),
        is_outdated=c.FLAG,
    )
    return c.checked(
        whole,
        lambda own: (own.counted is None) == (own.summary is None),
        "a summary needs its rows",
    )
