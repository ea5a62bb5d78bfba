"""Step 4 of a fit: the label matrix L, from the sample or from every row of a source."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dbl._caching import cached_property
from dbl._model.committee import CommitteeModel
from dbl._model.labels import TargetLabels
from dbl._model.model import AnyModel, Model, UnlabelledModel
from dbl._types import Integers
from dbl.bounds._constraints import FULL, LabelConstraint
from dbl.models._election import Election, ElectionRows, Poll, VoteTotals
from dbl.models._rows import Batch, RowSource, relative_weights
from dbl.models._shaping import ShapedModel, Shaper


class SampleLabeller:
    """Fits labels under any constraint to the rows that shaped a model, by one election at most."""

    def __init__(self, shaper: Shaper, shaped: ShapedModel) -> None:
        self._shaper, self._sample, self._shaped = shaper, shaper.sample, shaped
        self._is_trial = len(shaped.training) < len(shaper.training)

    def labels(self, constraint: LabelConstraint) -> Any:
        if constraint != FULL:
            return self._factoring(constraint)
        return self._shaped.learned_labels or self._elected[0]

    def totals(self) -> VoteTotals:
        """Return the votes behind the labels of full rank."""
        if self._shaped.learned_labels is None:
            return self._elected[1]
        return self._shaper.learned_totals(len(self._shaped.parliament), self._shaped.has_descended)

    @cached_property
    def _rows(self) -> ElectionRows:
        model, training = self._shaped.unlabelled, self._shaped.training
        return self._sample.election_rows(model, training.places, training.weights)

    @cached_property
    def _elected(self) -> tuple[Any, VoteTotals]:
        election = _election(self._shaped, lambda work: work(self._rows), None, self._rows.threads)
        return self._sample.truth.elect(election)

    @cached_property
    def _factoring(self) -> Callable[[LabelConstraint], Any]:
        return self._sample.truth.factoring(
            self._rows, lambda: self._elected[0], self._shaped.learned_labels, self._is_trial
        )


class Labelled(NamedTuple):
    """A labelled model, with what it was made from."""

    shaped: ShapedModel | CommitteeModel
    model: AnyModel
    vote_totals: VoteTotals | None
    """None if its labels are factored."""


def finish_model(
    source: RowSource,
    shaper: Shaper,
    shaped: ShapedModel | CommitteeModel,
    constraint: LabelConstraint,
) -> Labelled:
    if isinstance(shaped, CommitteeModel):
        return Labelled(shaped, shaped, shaper.learned_totals(len(shaped)))
    labels, totals = _fit_labels(source, shaper, shaped, constraint)
    return Labelled(shaped, Model(shaped.unlabelled, labels), totals)


def _fit_labels(
    source: RowSource, shaper: Shaper, shaped: ShapedModel, constraint: LabelConstraint
) -> tuple[Any, VoteTotals | None]:
    split, truth, labeller = shaper.split, shaper.sample.truth, SampleLabeller(shaper, shaped)
    is_finished = shaped.has_descended and shaped.learned_labels is not None and constraint == FULL
    if split.samples_everything or is_finished or not truth.adds_up:
        return labeller.labels(constraint), labeller.totals() if constraint == FULL else None
    # Learned labels have heard the sample already. An election starts afresh from all the rows,
    # and so do the factors of classes, since learned scores are not shares that could be factored.
    learned, unit = shaped.learned_labels, shaped.training.unit
    is_learned = learned is not None and (constraint == FULL or isinstance(learned, TargetLabels))
    skipped = np.union1d(split.held, split.sampled) if is_learned else split.held
    poll = Polling(shaped.unlabelled, skipped, unit).poll(source)
    election = _election(shaped, poll, source.max_passes, shaper.settings.threads)
    if is_learned:
        election = replace(election, totals=labeller.totals(), labels=learned)
    labels, totals = truth.elect(election)
    if constraint == FULL:
        return labels, totals
    return truth.factored(labels, totals, constraint), None


def _election(shaped: ShapedModel, poll: Poll, max_passes: int | None, threads: int) -> Election:
    """Return an election that starts from no votes and no labels."""
    totals = VoteTotals(np.empty(0), shaped.training.unit)
    return Election(shaped.parliament, shaped.unlabelled.k, poll, totals, None, max_passes, threads)


@dataclass(frozen=True)
class Polling:
    """Turns each batch of a source into rows for an election. It travels to Dask's workers."""

    model: UnlabelledModel
    skipped: Integers
    """The numbers of the rows that do not vote, ascending."""
    unit: float

    def poll(self, source: RowSource) -> Poll:
        return lambda work: source.reduce(partial(self._visit, work))

    def _visit(self, work: Callable[[ElectionRows], Any], batch: Batch) -> Any:
        rows = batch.keep("election", self, partial(self._election_rows, batch))
        return work(rows) if len(rows.weights) else None

    def _election_rows(self, batch: Batch) -> ElectionRows:
        weights = relative_weights(batch, self.unit)
        places = batch.places_without(self.skipped)
        places = places[weights[places] > 1e-100]
        return batch.election_rows(self.model, places, weights[places])
