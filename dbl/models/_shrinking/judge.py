"""How much loss a changed model adds to that of the original, on training rows."""

from copy import copy
from typing import Any, Self

import numpy as np

from dbl import _core
from dbl._model.labels import ClassLabels
from dbl._model.membership import Membership
from dbl._model.model import AnyModel, Model
from dbl._model.reference import in_blocks
from dbl._types import Floats, Integers, Points
from dbl.models._learning.examples import tempered
from dbl.models._rows import Batch, TrainingRows
from dbl.models._shrinking.yardsticks import ClassYardstick, TargetYardstick

POOL_PER_JUDGED_ROW, MOST_VALUES = 8, 2**22
BALANCE = 0.25
"""The share of the weight that the classes divide equally, so that a rare one is heard."""
GAINS_PER_LOSS, LEAST_SHARE = 5, 0.001
"""A model that gains little over a constant answer is held to so many times that gain."""


class Judge:
    """Compares answers with the original's, which is far less noisy than comparing losses.

    The judged rows are drawn from a larger pool, the more often the larger their loss, since easy
    rows hardly notice a change.
    """

    def __init__(
        self,
        original: AnyModel,
        sample: Batch,
        training: TrainingRows,
        n_rows: int,
        random: np.random.Generator,
    ) -> None:
        self.threads, classes = sample.threads, sample.truth.take(training.places).main_classes()
        weights = tempered(training.weights)
        weights = weights if classes is None else _balanced(weights, classes)
        n_outputs = sample.truth.take(training.places).width_seen(training.weights)
        n_rows = min(n_rows, max(MOST_VALUES // n_outputs // POOL_PER_JUDGED_ROW, 128))
        # A named metric may be slow, and then only labels change, which every row notices.
        n_pooled = n_rows * (1 if original.embedding is None else POOL_PER_JUDGED_ROW)
        pooled, self.pool_weights = _draw(weights, n_pooled, random)
        places = training.places[pooled]
        self.pool: Points = sample.points_under(original.reader)[places]
        self._last: tuple[Any, Membership] | None = None
        self._points = self.pool
        values, truth = self._values(original), sample.truth.take(places).values
        kind = TargetYardstick if classes is None else ClassYardstick
        self.yardstick = kind.of(values, truth, self.pool_weights)
        losses, answers = self.yardstick.losses(values, truth), self.yardstick.coordinates(values)
        loss = float(np.sum(self.pool_weights * losses)) + 1e-12
        gain = _mean_square(
            answers - np.einsum("i,ij->j", self.pool_weights, answers), self.pool_weights
        )
        self._loss = min(loss, max(GAINS_PER_LOSS * gain, LEAST_SHARE * loss))
        needs = 0.25 + (losses / loss).clip(max=2 if classes is None else 50)
        judged, shares = _draw(self.pool_weights * needs, n_rows, random)
        self._weights = shares / needs[judged] * np.sum(self.pool_weights * needs)
        self._points, self._expected = self.pool[judged], answers[judged]
        self._last = self._last and (self._last[0], self._last[1].take(judged))

    def excess(self, model: AnyModel) -> float:
        """Return the added loss, as a share of the original's."""
        gaps = self.yardstick.coordinates(self._values(model)) - self._expected
        return _mean_square(gaps, self._weights) / self._loss

    def of(self, model: AnyModel) -> Self:
        """Return a judge on the same rows, for whom this model is the original."""
        other = copy(self)
        other._loss *= 1 + self.excess(model)
        other._expected = self.yardstick.coordinates(other._values(model))
        return other

    def _values(self, model: AnyModel) -> Floats:
        """Models that differ only in their labels share one search."""
        if not isinstance(model, Model):
            return np.vstack(
                [model.values(block, self.threads) for _, block in in_blocks(model, self._points)]
            )
        if self._last is None or self._last[0] is not model.unlabelled:
            self._last = model.unlabelled, model.unlabelled.membership(self._points, self.threads)
        if isinstance(model.labels, ClassLabels):
            return _core.predict_proba(self._last[1], model.labels, self.threads)
        return _core.predict_targets(self._last[1], model.labels, self.threads)


def _mean_square(rows: Floats, weights: Floats) -> float:
    return float(np.einsum("i,ij,ij->", weights, rows, rows))


def _balanced(weights: Floats, classes: Integers) -> Floats:
    totals = np.bincount(classes, weights)
    shares: Floats = (1 - BALANCE) / totals.sum() + BALANCE / np.count_nonzero(totals) / totals[
        classes
    ]
    return weights * shares


def _draw(weights: Floats, count: int, random: np.random.Generator) -> tuple[Integers, Floats]:
    """Return about so many places, drawn in proportion to their weights, and their shares."""
    if len(weights) <= count:
        return np.arange(len(weights)), weights / weights.sum()
    order = random.permutation(len(weights))
    ends = np.cumsum(weights[order])
    marks = (np.arange(count) + random.random()) * (ends[-1] / count)
    places, counts = np.unique(
        order[np.searchsorted(ends[:-1], marks, side="right")], return_counts=True
    )
    return places, counts / count
