"""What rounding may change in the models of one fit, and what must follow from it."""

from dataclasses import dataclass, replace

import numpy as np

from dbl._model.committee import CommitteeModel
from dbl._model.model import AnyModel
from dbl.bounds._constraints import LabelConstraint
from dbl.models._labelling import Labelled, finish_model
from dbl.models._parliament import Parliament
from dbl.models._rows import RowSource
from dbl.models._shaping import Shaper
from dbl.models._shrinking.judge import Judge
from dbl.models._shrinking.rounding import Freedom, Rounder

JUDGED_ROWS, JUDGED_ROWS_FOR_LABELS = 2048, 100
"""Under a named metric only the labels change, which a few rows show, and distances may be slow."""
FEWEST_ROWS, FEWEST_ROWS_TO_DROP = 30, 1000
"""Fewer training rows cannot show what rounding, or dropping a representative, does to new ones."""


@dataclass(frozen=True)
class Shrinker:
    """Rounds the labelled models of one fit."""

    source: RowSource
    shaper: Shaper
    constraint: LabelConstraint

    def without_loss(self, labelled: Labelled, random: np.random.Generator) -> Labelled:
        model, shaper = labelled.model, self.shaper
        is_exact = model.embedding is None and not self._freedom(labelled).labels
        if is_exact or len(shaper.training) < FEWEST_ROWS:
            return labelled
        n_rows = JUDGED_ROWS_FOR_LABELS if model.embedding is None else JUDGED_ROWS
        judge = Judge(model, shaper.sample, shaper.training, n_rows, random)
        rounded = self.rounder(labelled, judge).without_loss()
        return labelled if rounded is None else self.elected(self.following(labelled, rounded))

    def rounder(self, labelled: Labelled, judge: Judge) -> Rounder:
        return Rounder(labelled.model, judge, self._freedom(labelled))

    def following(self, labelled: Labelled, rounded: AnyModel) -> Labelled:
        """Put the rounded model in the place of the original."""
        shaped, original, totals = labelled
        if len(rounded) < len(original):
            totals = self.shaper.learned_totals(len(rounded))
        if isinstance(shaped, CommitteeModel) or isinstance(rounded, CommitteeModel):
            assert isinstance(rounded, CommitteeModel)
            return Labelled(rounded, rounded, totals)
        if rounded.embedding is not None:
            parliament = Parliament.of(rounded.unlabelled.search)
            shaped = replace(shaped, unlabelled=rounded.unlabelled, parliament=parliament)
        return Labelled(shaped, rounded, totals)

    def elected(self, labelled: Labelled) -> Labelled:
        """Hold any election again, as rounding has moved some voters to other representatives."""
        shaped, model, totals = labelled
        if totals is None or totals.is_learned or model.embedding is None:
            return labelled
        return finish_model(self.source, self.shaper, shaped, self.constraint)

    def _freedom(self, labelled: Labelled) -> Freedom:
        shaper, totals = self.shaper, labelled.vote_totals
        is_learned = totals is not None and totals.is_learned
        is_free = isinstance(shaper.settings.size, str) and shaper.settings.k is None
        has_all_rows = (
            shaper.split.samples_everything and len(shaper.training) >= FEWEST_ROWS_TO_DROP
        )
        return Freedom(is_learned, is_learned and is_free and has_all_rows)
