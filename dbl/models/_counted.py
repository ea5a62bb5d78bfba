"""The rows that a bound may count: those that did not shape the membership."""

import zlib
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import stats

from dbl._types import Integers
from dbl.bounds._held_out import Holdout
from dbl.bounds._in_sample import Sample
from dbl.bounds._requests import independence
from dbl.bounds._shapes import MetricCover, Shape, factored_average
from dbl.metrics import Precomputed
from dbl.models._drafts import Draft
from dbl.models._job import Job
from dbl.models._membership import Membership
from dbl.models._parliament import Parliament


@dataclass(frozen=True)
class Counted:
    """Enough to find the counted rows again."""

    n_rows: int
    left_out: Integers
    n_labels: int
    """The rows of L that a point could use."""

    def rows(self) -> Integers:
        return np.delete(np.arange(self.n_rows), self.left_out)


@dataclass(frozen=True)
class Tally:
    """The counted rows, under one metric."""

    NO_ROWS: ClassVar = (
        "every training row shaped the metric, is a representative or coincides with one"
    )

    counted: Counted
    near: Membership
    shares: Any
    sample: Sample
    drawn: Integers
    """The rows that the representatives were drawn from, if they were."""
    seed: int

    @classmethod
    def of(cls, job: Job, draft: Draft, n_shapes: int, seed: int) -> Self | None:
        parliament, is_given = draft.parliament, job.settings.kind == "given"
        are_rows = not is_given or isinstance(parliament.metric, Precomputed)
        left_out = np.concatenate(
            [job.held, job.fitted_rows, parliament.rows[: None if are_rows else 0]]
        )
        can_be_lost = any(metric._can_be_infinite for metric in job.metrics)
        counted = Counted(job.n_rows, np.unique(left_out), len(parliament) + can_be_lost)
        rows = counted.rows()
        n_copies = min(int(draft.copies[rows].sum()), len(parliament)) if is_given else 0
        if n_copies == len(rows):
            return None
        near = draft.near(rows)
        shares = near.matrix(counted.n_labels)
        assumptions = _assumptions("rows", "They", is_given)
        sample = Sample.of(shares, n_copies, len(job.metrics), n_shapes, assumptions)
        return cls(counted, near, shares, sample, job.drawn, seed)

    def cover(self, job: Job, shape: Shape) -> MetricCover:
        """Measure the same rows under every metric."""
        sizes = (self.counted.n_labels, max(2, job.space.width), self.sample.n_rows, *shape[:2])
        # A cover any coarser than this would cost more than it could save.
        saving = factored_average(*sizes, len(job.metrics)) - factored_average(*sizes)
        rows, places = self.counted.rows(), range(len(job.metrics))
        drafts = (job.draft(place, job.voters, job.side_random) for place in places)
        return MetricCover.of((own.near(rows).matrix(sizes[0]) for own in drafts), saving / 4)


def describe_holdout(job: Job, draft: Draft) -> Holdout:
    held, groups, is_given = job.held, job.groups, job.settings.kind == "given"
    unit, n_copies = "rows" if groups is None else "groups", 0
    if is_given:
        units = np.arange(job.n_rows) if groups is None else groups
        n_copies = _count_copies(draft.parliament, held, units, draft.copies)
    assumptions = _assumptions(unit, "The held-out rows", is_given)
    return Holdout.of(held if groups is None else groups[held], unit, n_copies, assumptions)


def _count_copies(parliament: Parliament, held: Integers, units: Integers, copies: Any) -> int:
    """Bound the held-out units that a given parliament was copied from, if it came from X."""
    coinciding = np.unique(units[copies])
    suspects = len(np.intersect1d(coinciding, units[held]))
    if suspects == 0 or len(coinciding) <= len(parliament):
        return suspects
    # Values repeat. At most p units were copied, and the holdout drew among them blindly.
    counts = np.arange(min(suspects, len(parliament)) + 1)
    tails = stats.hypergeom.pmf(counts, len(coinciding), len(parliament), suspects)[::-1].cumsum()
    return int(counts[::-1][tails > 1e-6][0])


def _assumptions(unit: str, subject: str, is_given: bool) -> tuple[str, str]:
    return (
        independence(unit),
        f"{subject} had no part in any choice made outside this fit: the features, their scaling, "
        f"the metric, {'the parliament, ' * is_given}the settings or the seed. A scaler or a grid "
        "search that saw them voids this; put those inside dbl.Certified.",
    )


def checksum(membership: Membership, labels: Any) -> int:
    """Distances are left out, as their last bit may depend on the container."""
    total = zlib.crc32(np.ascontiguousarray(membership.representatives, np.int32).data)
    return zlib.crc32(np.ascontiguousarray(labels.indices, np.int32).data, total)
