"""What a fit keeps of its rows, for ``certify``."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dbl._inputs.settings import read_option
from dbl._types import Integers
from dbl.bounds._held_out import NO_HOLDOUT, Holdout
from dbl.bounds._in_sample import METHODS, ClassSummary, Sample
from dbl.bounds._shapes import MetricCover, Shape, factored_average
from dbl.metrics import Precomputed
from dbl.models._counted import NO_ROWS, Columns, Counted, held_units
from dbl.models._drafts import Draft
from dbl.models._job import Job
from dbl.models._membership import Membership


@dataclass(frozen=True)
class Evidence:
    held: Integers
    losses: Any = None
    """Of the held-out rows, if there are any."""
    obstacle: str | None = None
    """Why no training row can be counted, if so. The rest is then None."""
    counted: Counted | None = None
    summary: Any = None
    is_outdated: bool = False
    """Whether the model has changed since its fit."""

    @classmethod
    def gather(cls, job: Job, draft: Draft, labels: Any, shape: Shape, n_shapes: int) -> Self:
        losses, obstacle = None, job.find_obstacle()
        if job.n_held:
            holdout = _describe_holdout(job, draft)
            losses = job.space.measure(draft.near(job.held), labels, job.held, holdout)
        tally = None if obstacle else Tally.of(job, draft, n_shapes)
        if tally is None:
            return cls(job.held, losses, obstacle or NO_ROWS)
        summary = tally.summarise(labels, shape, int(job.random.integers(2**63)))
        # A cover repeats the search under every metric, which a holdout makes needless.
        if isinstance(summary, ClassSummary) and len(job.metrics) > 1 and not job.n_held:
            summary = replace(summary, cover=tally.cover(shape))
        return cls(job.held, losses, None, tally.counted, summary)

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

    def refusal(self, cause: str) -> ValueError:
        if self.is_outdated:
            cause = "partial_fit has changed it; pass it to dbl.bounds.holdout with fresh rows"
        return ValueError(f"this model has no certificate: {cause}")


@dataclass(frozen=True)
class Tally:
    """The counted rows, under one metric."""

    job: Job
    counted: Counted
    near: Membership
    shares: Any
    sample: Sample

    @classmethod
    def of(cls, job: Job, draft: Draft, n_shapes: int) -> Self | None:
        parliament, is_given = draft.parliament, job.settings.kind == "given"
        are_rows = not is_given or isinstance(parliament.metric, Precomputed)
        left_out = np.concatenate(
            [job.held, job.fitted_rows, parliament.rows[: None if are_rows else 0]]
        )
        can_be_lost = any(metric._can_be_infinite for metric in job.metrics)
        counted = Counted(job.n_rows, np.unique(left_out), len(parliament) + can_be_lost)
        rows = counted.rows()
        near = draft.near(rows)
        shares = near.matrix(counted.n_labels)
        columns = Columns.of(shares, int(draft.copies[rows].sum()) if is_given else 0)
        sample = columns.sample(
            len(parliament), draft.geometry.k, is_given, len(job.metrics), n_shapes
        )
        return None if sample is None else cls(job, counted, near, shares, sample)

    def summarise(self, labels: Any, shape: Shape, seed: int) -> Any:
        counts = self.job.space.count(self.near, self.shares, labels, self.counted.rows(), 0)
        return self.job.space.summarise(counts, self.sample, labels, shape, self.job.drawn, seed)

    def cover(self, shape: Shape) -> MetricCover:
        """Measure the same rows under every metric."""
        job = self.job
        sizes = (self.counted.n_labels, max(2, job.space.width), self.sample.n_rows, *shape[:2])
        # A cover any coarser than this would cost more than it could save.
        saving = factored_average(*sizes, len(job.metrics)) - factored_average(*sizes)
        rows, places = self.counted.rows(), range(len(job.metrics))
        drafts = (job.draft(place, job.voters, job.side_random) for place in places)
        return MetricCover.of((own.near(rows).matrix(sizes[0]) for own in drafts), saving / 4)


def _describe_holdout(job: Job, draft: Draft) -> Holdout:
    units, copies = np.arange(job.n_rows) if job.groups is None else job.groups, None
    if job.settings.kind == "given":
        coinciding = np.unique(units[draft.copies])
        copies = (len(coinciding), len(np.intersect1d(coinciding, units[job.held])))
    unit = "rows" if job.groups is None else "groups"
    of_row = np.unique(units[job.held], return_inverse=True)[1]
    return Holdout(held_units(job.n_held, unit, len(draft.parliament), copies), of_row)
