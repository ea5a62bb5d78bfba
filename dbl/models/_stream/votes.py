"""Further rows as votes, which move the labels alone."""

from typing import Any, NamedTuple

import numpy as np

from dbl._model.committee import CommitteeModel
from dbl._model.model import Model
from dbl._model.novelty import NoveltyScore
from dbl._model.reference import Reference
from dbl.models._descent.choice import student_of
from dbl.models._descent.student import Student
from dbl.models._election import Election, VoteTotals
from dbl.models._labelling import Polling
from dbl.models._parliament import Parliament
from dbl.models._rows import Batch, MemoryRows
from dbl.models._stream.committee_votes import add_committee_votes

PASSES = 20


class Fitted(NamedTuple):
    """What further rows change in an estimator."""

    model: Any
    totals: VoteTotals
    reference: Reference | None

    @property
    def novelty(self) -> NoveltyScore | None:
        return None if self.reference is None else self.reference.novelty

    @property
    def student(self) -> Student | None:
        """None unless the model can descend, as elected labels and training points cannot."""
        return student_of(self.model) if self.totals.is_learned else None


def with_votes(fitted: Fitted, batch: Batch) -> Fitted:
    """Repeat the election, in which the earlier rows vote through their totals."""
    model, totals, reference = fitted
    if isinstance(model, CommitteeModel):
        return Fitted(*add_committee_votes(batch, model, totals, PASSES), reference)
    unlabelled = model.unlabelled
    poll = Polling(unlabelled, np.empty(0, np.int64), totals.unit).poll(MemoryRows(batch))
    if poll(lambda rows: len(rows.weights)) is None:
        return fitted
    voters = (Parliament.of(unlabelled.search), unlabelled.k, poll)
    labels, totals = batch.truth.elect(
        Election(*voters, totals, model.labels, PASSES, batch.threads)
    )
    return Fitted(Model(unlabelled, labels), totals, reference)
