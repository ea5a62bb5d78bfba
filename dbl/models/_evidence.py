"""The last step of a fit: measuring the finished model, and keeping what ``certify`` needs."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from dbl._inputs.fingerprint import Fingerprint
from dbl._inputs.hashes import Hashes, Precision, sorted_distinct
from dbl._inputs.settings import read_option
from dbl._model.committee import CommitteeModel
from dbl._model.model import AnyModel
from dbl._model.reference import Reference
from dbl._types import Integers
from dbl.bounds._calibration import Calibration, Draw, ScoredRows
from dbl.bounds._constraints import LabelConstraint, MetricCover, factored_average
from dbl.bounds._held_out import LEFT_OUT, NO_HOLDOUT, Holdout, measure_losses
from dbl.bounds._in_sample import METHODS, ClassSummary
from dbl.bounds._repeats import HeldRepeats, UnitCounts, count_units, held_columns
from dbl.models._constraints import ConstraintGrid
from dbl.models._counting import NO_ROWS, CountedRows, RowCounter, no_outside_choice
from dbl.models._rows import Batch, RowSource, merging_encoder
from dbl.models._shaping import ShapedModel, Shaper


@dataclass(frozen=True)
class Evidence:
    """The held-out losses and the sums over counted rows, or the reason that there are none."""

    held: Integers
    losses: Any = None
    """Of the held-out rows, if there are any."""
    obstacle: str | None = None
    """Why no training row can be counted, if so. The rest is then None."""
    counted_rows: CountedRows | None = None
    summary: Any = None
    is_outdated: bool = False
    """Whether the model has changed since its fit."""
    is_omitted: bool = False
    """Whether the model came from a file without evidence."""

    def methods(self, loss: str) -> list[str]:
        """Return those that apply, the preferred first. The settings decide, not the values."""
        methods = ["holdout"] * (self.losses is not None)
        methods += [] if self.summary is None else self.summary.methods(loss)
        if not methods:
            obstacle = self.obstacle or "they bound only the losses that take a radius"
            raise self.refusal(f"{NO_HOLDOUT}. Its training rows cannot stand in: {obstacle}")
        return methods

    def read_method(self, method: str, loss: str) -> str:
        read_option(method, "method", ("auto", "holdout", *METHODS))
        methods = self.methods(loss)
        if method == "auto" or method in methods:
            return methods[0] if method == "auto" else method
        cause = self.obstacle or f"it does not cover the {loss} loss with these settings"
        raise ValueError(
            f"method={method!r} does not apply: {NO_HOLDOUT if method == 'holdout' else cause}. "
            f"What applies is {', '.join(map(repr, methods))}"
        )

    def refusal(self, cause: str, lacks: str = "certificate") -> ValueError:
        if self.is_outdated:
            cause = "partial_fit has changed it; pass fresh rows to calibrate or dbl.bounds.holdout"
        return ValueError(f"this model has no {lacks}: {LEFT_OUT if self.is_omitted else cause}")


OMITTED_EVIDENCE = Evidence(np.empty(0, np.int64), obstacle=LEFT_OUT, is_omitted=True)


@dataclass(frozen=True)
class Measurement:
    """The work of the last pass on one batch. It travels to Dask's workers."""

    model: AnyModel
    reference: Reference
    counter: RowCounter | None
    """None for a committee, which has no row to count or to have copied."""
    held: Integers
    ranked: Integers
    """Those of them that count towards the AUCs."""
    held_values: Hashes
    """The distinct hashes of the held-out rows, ascending."""
    precision: Precision
    counts_training_rows: bool

    def __call__(self, batch: Batch) -> tuple[Any, ...]:
        """Return the batch's keys for the fingerprint, its in-sample sums and held-out part."""
        model, counter, sums = self.model, self.counter, None
        batch = _as_compared_by(model, batch)
        if counter is not None and self.counts_training_rows:
            sums = counter.sums(batch, model.labels)
        keys = batch.keys(model.reader, self.precision)
        if len(self.held) == 0:
            return keys, sums, None
        held, is_copy = batch.places(self.held), counter.copies(batch) if counter else slice(0)
        if isinstance(model, CommitteeModel):
            values = model.values(batch.points_under(model.reader)[held], batch.threads)
            results = batch.truth.assess_values(values, model.labels, held)
        else:
            near = batch.membership(model.unlabelled, held)
            results = batch.truth.assess(near, model.labels, held, batch.threads)
        copies = np.arange(len(batch.numbers))[is_copy]
        copied_groups = None if batch.groups is None else batch.groups[copies]
        of_holdout = (  # once added up, the last three are the last arguments of _holdout
            [results],
            self._scores(batch, held),
            [held_columns(batch.points, held, len(self.held))] * (len(held) > 0),
            count_units(self.held_values, batch.hashes, batch.groups),
            UnitCounts.of(2, np.isin(copies, held).astype(np.int64), copied_groups),
        )
        return keys, sums, of_holdout

    def _scores(self, batch: Batch, held: Integers) -> list[ScoredRows]:
        if len(held) == 0:
            return []
        points, truth = batch.points_under(self.model.reader)[held], batch.truth.take(held)
        is_ranked = np.isin(held, batch.places(self.ranked))
        return [
            replace(
                truth.take(some).score(details, np.flatnonzero(is_ranked[some])), novelty=novelty
            )
            for some, details, novelty in self.reference.judge(
                self.model, points, batch.threads, True
            )
        ]


def _as_compared_by(model: AnyModel, batch: Batch) -> Batch:
    """What the model ignores, such as an identifier, must not hide that two rows are copies.

    Of several candidate metrics, the one that read the rows need not be the one that won. What
    a loser ignores must not make different rows pass for one value that repeats.
    """
    encoder = merging_encoder(model)
    if encoder is None and model.reader == batch.metric:
        return batch
    points = batch.points_under(model.reader)
    return replace(batch, points=points, metric=model.reader, encoder=encoder)


def _held_hashes(model: AnyModel, held: Integers, batch: Batch) -> list[Hashes]:
    """The winner must read the rows as they were given, which a part of a batch no longer has."""
    read = replace(batch, points=batch.points_under(model.reader), metric=model.reader)
    return [_as_compared_by(model, read.take(batch.places(held))).hashes]


def measure(
    source: RowSource,
    shaper: Shaper,
    shaped: ShapedModel | CommitteeModel,
    model: AnyModel,
    reference: Reference,
    constraint: LabelConstraint,
    grid: ConstraintGrid,
    held_hashes: Hashes,
    random: np.random.Generator,
) -> tuple[Evidence, Calibration | None, Fingerprint]:
    split, seed = shaper.split, int(random.integers(2**63))
    groups = split.held_groups
    draw = Draw.of(len(split.held), groups, model.n_outputs, random)
    sample = _as_compared_by(model, shaper.sample)
    counter = RowCounter.of(shaper, shaped, sample) if isinstance(shaped, ShapedModel) else None
    if sample is not shaper.sample:
        held_hashes = np.concatenate(source.reduce(partial(_held_hashes, model, split.held)))
    blank = Fingerprint.blank(sample.canonical_under(model.reader), split.n_rows)
    held_values, is_counting = sorted_distinct(held_hashes), split.obstacle is None
    held = (split.held, split.held[draw.ranked], held_values)
    work = Measurement(model, reference, counter, *held, blank.precision, is_counting)
    fingerprint, sums, of_holdout = source.reduce(work, (blank, None, None))
    losses, calibration = None, None
    if of_holdout:
        results, scores, *repeats = of_holdout
        holdout = _holdout(groups, shaper, len(model), held_hashes, *repeats)
        losses = measure_losses(type(results[0]).joined(results), holdout)
        if not losses.is_soft and holdout.units.n_uncounted == 0:
            rows = ScoredRows.joined(scores)
            calibration = Calibration.measure(rows, holdout, draw, reference.thresholds)
    summary = sums and sums.summarise(shaper, shaped, model.labels, constraint, grid, seed)
    if summary is None or counter is None:
        return Evidence(split.held, losses, split.obstacle or NO_ROWS), calibration, fingerprint
    # A cover repeats the search under every metric, which a holdout makes needless.
    is_worth_covering = len(shaper.metrics) > 1 and split.samples_everything and not losses
    if is_worth_covering and isinstance(summary, ClassSummary):
        summary = replace(summary, cover=_cover(shaper, counter.counted, summary))
    return Evidence(split.held, losses, None, counter.counted, summary), calibration, fingerprint


def _holdout(
    groups: Integers | None,
    shaper: Shaper,
    size: int,
    held_hashes: Hashes,
    columns: list[Any],
    occurrences: UnitCounts,
    copy_counts: UnitCounts,
) -> Holdout:
    repeats = HeldRepeats.of(held_hashes, groups, occurrences, np.concatenate(columns))
    assumption = no_outside_choice("The held-out rows", shaper.settings.kind == "given")
    in_training, suspects = copy_counts.counts().tolist()
    n_copies = _count_copies(size, in_training + suspects, suspects)
    return Holdout.of(groups, repeats, assumption, n_copies)


def _count_copies(size: int, coinciding: int, suspects: int) -> int:
    """Bound the held-out units that a given parliament was copied from, if it came from X.

    So many units of X coincide with one of its points, and so many of those are held out.
    """
    if suspects == 0 or coinciding <= size:
        return suspects
    # Values repeat. At most p units were copied, and the holdout drew among them blindly.
    counts = np.arange(min(suspects, size) + 1)
    tails = stats.hypergeom.pmf(counts, coinciding, size, suspects)[::-1].cumsum()
    return int(counts[::-1][tails > 1e-6][0])


def _cover(shaper: Shaper, counted: CountedRows, summary: ClassSummary) -> MetricCover:
    """Find how nearly some of the metrics stand for the others, on the counted rows."""
    size, n_classes = summary.votes.shape
    # A cover any coarser than this would cost more than it could save.
    average = partial(factored_average, size, n_classes, summary.sample.n_rows, *summary.shape[:2])
    saving = average(len(shaper.metrics)) - average()
    places, unused = shaper.sample.places_without(counted.left_out), np.random.default_rng(0)
    shaped = (shaper.shape(index, shaper.training, unused) for index in range(len(shaper.metrics)))
    near = (shaper.sample.membership(each.unlabelled, places) for each in shaped)
    return MetricCover.of((each.matrix(counted.n_labels) for each in near), saving / 4)
