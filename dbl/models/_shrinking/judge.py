"""How much loss a changed model adds to that of the original, on training rows."""

from copy import copy
from typing import Any, Self

import numpy as np
from scipy import sparse

from dbl import _core
from dbl._model.labels import ClassLabels
from dbl._model.membership import Membership
from dbl._model.model import AnyModel, Model
from dbl._model.reference import in_blocks
from dbl._types import Floats, Integers, Points
from dbl.models._rows import Batch, TrainingRows

POOL_PER_JUDGED_ROW, MOST_VALUES = 8, 2**22
BALANCE = 0.25
"""The share of the weight that the classes divide equally, so that a rare one is heard."""
LEAST_CHANCE = 1e-4
USUAL_SHARE = 0.98
"""A regressor's misses beyond this quantile would excuse errors that are large for other rows."""


class Judge:
    """Compares answers with the original's, which is far less noisy than comparing losses.

    Noise in the answers adds to a squared loss its mean square, and to a log loss about twice
    the squared distance between the roots of the probabilities. The judged rows are drawn from a
    larger pool, the more often the larger their loss, since easy rows hardly notice a change.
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
        weights = training.weights if classes is None else _balanced(training.weights, classes)
        n_rows = min(n_rows, max(MOST_VALUES // original.n_outputs // POOL_PER_JUDGED_ROW, 128))
        # A named metric may be slow, and then only labels change, which every row notices.
        n_pooled = n_rows * (1 if original.embedding is None else POOL_PER_JUDGED_ROW)
        pooled, self.pool_weights = _draw(weights, n_pooled, random)
        places = training.places[pooled]
        self.pool: Points = sample.points_under(original.reader)[places]
        self._last: tuple[Any, Membership] | None = None
        self._points, self._units = self.pool, None
        values, truth = self._values(original), sample.truth.take(places).values
        losses = self._losses(values, truth)
        self._loss = float(np.sum(self.pool_weights * losses)) + 1e-12
        needs = (
            1 + np.sqrt(losses / self._loss)
            if self._units is not None
            else 0.25 + (losses / self._loss).clip(max=50)
        )
        judged, shares = _draw(self.pool_weights * needs, n_rows, random)
        self._weights = shares / needs[judged] * np.sum(self.pool_weights * needs)
        self._points, self._expected = self.pool[judged], self._comparable(values[judged])
        self._last = self._last and (self._last[0], self._last[1].take(judged))

    def excess(self, model: AnyModel) -> float:
        """Return the added loss, as a share of the original's."""
        gaps = self._comparable(self._values(model)) - self._expected
        return float(np.einsum("i,ij,ij->", self._weights, gaps, gaps)) / self._loss

    def of(self, model: AnyModel) -> Self:
        """Return a judge on the same rows, for whom this model is the original."""
        other = copy(self)
        other._loss *= 1 + self.excess(model)
        other._expected = other._comparable(other._values(model))
        return other

    @property
    def miss_levels(self) -> Any:
        """The logarithm to base 2 of each output's usual miss; for a classifier, 0."""
        return 0 if self._units is None else np.log2(self._units)

    def _losses(self, values: Floats, truth: Any) -> Floats:
        if sparse.issparse(truth):
            losses: Floats = -(truth * np.log(values.clip(min=LEAST_CHANCE))).sum(axis=1)
            return losses.clip(min=0)
        misses = np.abs(values / 2 - truth / 2)
        misses = misses.clip(max=np.quantile(misses, USUAL_SHARE, axis=0, method="lower"))
        # An output that is nearly always exact is measured against the rounding of its values.
        floors = np.abs(values).max(axis=0) * 2.0**-52 + 1e-300
        self._units = np.maximum(misses.mean(axis=0), floors)
        squares: Floats = np.sum((misses / self._units) ** 2, axis=1)
        return squares

    def _comparable(self, values: Floats) -> Floats:
        return np.sqrt(2 * values) if self._units is None else values / 2 / self._units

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
