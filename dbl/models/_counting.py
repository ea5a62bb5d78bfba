"""The training rows that a bound may count, which are those that did not shape the membership."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dbl._batches import added
from dbl._inputs.hashes import Hashes
from dbl._model.model import UnlabelledModel
from dbl._types import Floats, Integers
from dbl.bounds._constraints import LabelConstraint
from dbl.bounds._in_sample import CountedSample
from dbl.bounds._repeats import ValueSample
from dbl.bounds._requests import independence
from dbl.models._constraints import ConstraintGrid
from dbl.models._rows import Batch
from dbl.models._shaping import ShapedModel, Shaper

NO_ROWS = "every training row shaped the metric, is a representative or coincides with one"


@dataclass(frozen=True)
class CountedRows:
    """Enough to find the counted rows again."""

    n_rows: int
    left_out: Integers
    n_labels: int
    """The rows of L that a point could use."""


@dataclass(frozen=True)
class InSampleSums:
    """What the bounds without a holdout need of the counted rows. Those of batches can be added."""

    values: ValueSample
    n_copies: int
    """The rows that coincide with a given parliament."""
    column_sums: Floats
    """Of the membership P."""
    column_squares: Floats
    of_labels: Any
    """As ``Truth.count`` returns them."""

    def __add__(self, other: Self) -> "InSampleSums":
        return InSampleSums(*map(added, vars(self).values(), vars(other).values()))

    def summarise(
        self,
        shaper: Shaper,
        shaped: ShapedModel,
        labels: Any,
        constraint: LabelConstraint,
        grid: ConstraintGrid,
        seed: int,
    ) -> Any:
        """Return None if the representatives may be copies of all the rows."""
        n_copies = min(self.n_copies, len(shaped.parliament))
        if n_copies == self.values.n_rows:
            return None
        assumption = no_outside_choice("They", shaper.settings.kind == "given")
        sample = CountedSample(
            self.values.n_rows,
            n_copies,
            len(self.column_sums),
            is_single=shaped.unlabelled.k == 1,
            column_norms=float(np.sqrt(self.column_squares).sum()),
            frobenius_norm=float(np.sqrt(self.column_squares.sum())),
            spectral_norm=float(np.sqrt(self.column_sums.max())),
            n_metrics=len(shaper.metrics),
            n_shapes=len(grid.constraints),
            assumptions=(independence("rows"), assumption),
            distinct=self.values.distinct_rows(),
        )
        representatives = shaper.sample.truth.take(shaper.drawn_places)  # they give the prior
        return representatives.summarise(self.of_labels, sample, labels, constraint, seed)


@dataclass(frozen=True)
class RowCounter:
    """Finds the counted rows in any batch, and the copies of a given parliament's points."""

    model: UnlabelledModel
    counted: CountedRows
    shaping_hashes: Hashes
    given_rows: Integers
    """The rows that a given parliament names, as it does with precomputed distances."""
    copy_slack: Floats | None
    """How far a rounded copy may lie from each point of a given parliament."""

    @classmethod
    def of(cls, shaper: Shaper, shaped: ShapedModel, sample: Batch) -> Self:
        """``sample`` is the shaper's, and hashes its rows as the counted batches will."""
        split, parliament = shaper.split, shaped.parliament
        given_rows, slack = np.empty(0, np.int64), None
        if shaper.settings.kind == "given" and parliament.metric._points_are_columns:
            given_rows = parliament.rows
        elif shaper.settings.kind == "given":
            slack = parliament.slack(sample.threads)
        shaping = np.unique(np.concatenate([split.drawn, split.for_metrics, given_rows]))
        n_labels = len(parliament) + any(metric._can_be_infinite for metric in shaper.metrics)
        counted = CountedRows(split.n_rows, np.union1d(split.held, shaping), n_labels)
        hashes = sample.hashes[sample.places(shaping)]
        return cls(shaped.unlabelled, counted, hashes, given_rows, slack)

    def copies(self, batch: Batch) -> Any:
        """Mark the rows that a given parliament may be copied from."""
        if self.copy_slack is None:
            return np.isin(batch.numbers, self.given_rows)
        near = batch.membership(self.model, np.arange(len(batch.numbers)))
        return near.distances[:, 0] <= self.copy_slack[near.representatives[:, 0]]

    def sums(self, batch: Batch, labels: Any) -> InSampleSums:
        places = batch.places_without(self.counted.left_out)
        rows = batch.election_rows(self.model, places, np.ones(len(places)))
        shares = rows.near.matrix(self.counted.n_labels)
        squares: Any = np.bincount(shares.indices, shares.data**2, shares.shape[1])
        return InSampleSums(
            ValueSample.of(batch.hashes[places], self.shaping_hashes),
            int(self.copies(batch)[places].sum()),
            shares.sum(axis=0),
            squares,
            batch.truth.count(rows, labels, shares, batch.numbers[places]),
        )


def no_outside_choice(subject: str, is_given: bool) -> str:
    """Return what a k-NR model's certificate assumes of the rows, besides their independence."""
    return (
        f"{subject} had no part in any choice made outside this fit: the features, their scaling, "
        f"the metric, {'the parliament, ' * is_given}the settings or the seed. A scaler or "
        "tuning that saw them voids this; put those inside dbl.Certified."
    )
