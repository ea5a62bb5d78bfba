"""What certificates and further votes are computed from, in a model file."""

import math
from typing import Any

import numpy as np

from dbl._files import codecs as c
from dbl._files.values import VALUE
from dbl._inputs.fingerprint import MOST_BITS_PER_HASH, OMITTED, Fingerprint, RowFilter
from dbl._inputs.hashes import Precision
from dbl.bounds._constraints import LabelConstraint, MetricCover
from dbl.bounds._held_out import BOUNDED_LOSSES, ClassLosses, NewValues, Sums, TargetLosses, Units
from dbl.bounds._in_sample import ClassSummary, CountedSample, TargetSummary
from dbl.bounds._repeats import DistinctRows
from dbl.models._counting import CountedRows
from dbl.models._election import ClassVotes, VoteTotals
from dbl.models._evidence import OMITTED_EVIDENCE, Evidence

TOTAL = c.number(-1, c.MOST_ROWS)  # rounding can take a sum of losses below zero
LENGTH = c.number(0, math.inf)
MASSES = c.floats(1, 0, c.MOST_ROWS)
ROWS = c.checked(
    c.array(["i8"], 1, 0, c.MOST_ROWS), lambda rows: (np.diff(rows) > 0).all(), "rows must ascend"
)
TOTALS = c.mapped(
    c.fields(zero_one=c.optional(TOTAL), absolute=c.optional(TOTAL), brier=c.optional(TOTAL)),
    lambda totals: map(totals.get, BOUNDED_LOSSES),
    lambda parts: {
        loss: part for loss, part in zip(BOUNDED_LOSSES, parts, strict=True) if part is not None
    },
)
CONSTRAINT = c.record(
    LabelConstraint,
    rank=c.optional(c.count(1)),
    alpha=c.number(0, 1 - 2**-53),
    trace_norm=c.optional(c.number()),
)
HASH = c.count(0, 2**64 - 1)
ROW_FILTER = c.record(
    RowFilter,
    bits=c.checked(c.array(["u1"], 1, 0, 255), len, "a filter is empty"),
    bits_per_hash=c.count(1, MOST_BITS_PER_HASH),
    n_repeats=c.number(-c.MOST_ROWS, c.MOST_ROWS),
)
_FINGERPRINT = c.record(
    Fingerprint,
    precision=c.record(Precision, bits=c.count(1, 52), entries=c.count(1)),
    exact=ROW_FILTER,
    rounded=ROW_FILTER,
    n_rows=c.count(),
    whole=HASH,
    batches=c.sequence(HASH),
    has_forgotten=c.FLAG,
)
FINGERPRINT = c.mapped(
    c.optional(_FINGERPRINT),
    lambda fingerprint: None if fingerprint.is_omitted else fingerprint,
    lambda fingerprint: fingerprint or OMITTED,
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


SUMS = c.record(
    Sums,
    totals=TOTALS,
    masses=MASSES,
    by_class=c.optional(
        c.record(
            _make_by_class,
            _split_by_class,
            classes=VALUE,
            errors=MASSES,
            counts=c.array(["i8"], 1, 0, c.MOST_ROWS),
        )
    ),
    baseline=c.optional(c.number(0, 1)),
)
LOSSES = {
    "units": UNITS,
    "sums": SUMS,
    "new_values": c.optional(
        c.record(NewValues, sums=SUMS, n_units=c.count(), n_repeats=c.count(1), missing=TOTAL)
    ),
}


def _is_complete(losses: Any, values: Any, names: tuple[str, ...]) -> bool:
    """Whether each of the sums has a mass for every value, and a total of each named loss."""
    all_sums = [losses.sums] + ([losses.new_values.sums] if losses.new_values else [])
    return all(
        len(sums.masses) == len(values) and sums.totals.keys() >= set(names) for sums in all_sums
    )


CLASS_LOSSES = c.checked(
    c.record(ClassLosses, **LOSSES, probabilities=c.optional(c.floats(1, 0, 2))),
    lambda losses: (
        _is_complete(losses, (), ("zero_one",))
        if losses.probabilities is None
        else _is_complete(losses, losses.probabilities, BOUNDED_LOSSES)
    ),
    "a loss or a mass is missing",
)
TARGET_LOSSES = c.checked(
    c.record(
        TargetLosses,
        **LOSSES,
        misses=c.floats(1, 0, math.inf),
        longest_target=LENGTH,
        longest_prediction=c.optional(LENGTH),
    ),
    lambda losses: _is_complete(losses, losses.misses, ()),
    "a mass is missing",
)
SAMPLE = c.checked(
    c.record(
        CountedSample,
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
        distinct=c.record(DistinctRows, n_rows=c.count(1), n_distinct=c.count(1), n_new=c.count()),
    ),
    lambda sample: (
        sample.n_counted > 0
        and sample.distinct.n_new <= sample.distinct.n_distinct <= sample.distinct.n_rows
        and sample.distinct.n_rows == sample.n_rows
    ),
    "the counts of rows do not fit together",
)
CLASS_SUMMARY = c.record(
    ClassSummary,
    sample=SAMPLE,
    votes=c.csr(0, c.MOST_ROWS),
    totals=c.checked(
        TOTALS, lambda totals: len(totals) == len(BOUNDED_LOSSES), "a loss is missing"
    ),
    divergence=c.number(),
    hard_divergence=c.number(),
    shape=CONSTRAINT,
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
    shape=CONSTRAINT,
    fitted_loss=c.option("squared", "absolute"),
    mean_miss=LENGTH,
    root_mean_square_miss=LENGTH,
    longest_target=LENGTH,
    longest_label=LENGTH,
)
COUNTED = c.checked(
    c.record(CountedRows, n_rows=c.count(1), left_out=ROWS, n_labels=c.count(1)),
    lambda rows: (rows.left_out < rows.n_rows).all(),
    "a row is out of range",
)
VOTES = c.checked(
    c.record(
        ClassVotes,
        representatives=c.INDICES,
        classes=c.INDICES,
        amounts=c.floats(1, 0),
        nearest=c.floats(1, 0),
    ),
    lambda votes: (
        len(set(map(len, vars(votes).values()))) == 1
        and (np.diff(votes.representatives) >= 0).all()
    ),
    "the votes do not fit together",
)
VOTE_TOTALS = c.record(
    VoteTotals,
    masses=c.floats(1, 0, 1e200),
    unit=c.number(0, math.inf),
    is_learned=c.FLAG,
    votes=c.optional(VOTES),
)


def evidence(losses: c.Codec, summary: c.Codec) -> c.Codec:
    whole = c.record(
        Evidence,
        held=ROWS,
        losses=c.optional(losses),
        obstacle=c.optional(c.TEXT),
        counted_rows=c.optional(COUNTED),
        summary=c.optional(summary),
        is_outdated=c.FLAG,
    )
    checked = c.checked(
        whole,
        lambda found: (found.counted_rows is None) == (found.summary is None),
        "a summary needs its rows",
    )
    return c.mapped(
        c.optional(checked),
        lambda found: None if found.is_omitted and found.losses is None else found,
        lambda found: found or OMITTED_EVIDENCE,
    )
