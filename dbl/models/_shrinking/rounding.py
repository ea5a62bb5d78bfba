"""Rounding and cutting a model, at a price: the share of the loss that one entry may add."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dbl._model.committee import CommitteeModel
from dbl._model.labels import ClassLabels
from dbl._model.model import AnyModel
from dbl.models._shrinking.cuts import usage, with_representatives, without_low_scores
from dbl.models._shrinking.judge import Judge
from dbl.models._shrinking.parts import Part, find_parts, positions_of
from dbl.models._shrinking.scaling import shorten_inputs

TOLERANCE = 0.002
"""The share of the training loss that rounding may add by default."""
PROBE_BITS, FINEST_BITS = 5, 20
ENTRY_WORTH = 6
"""Leaving out an entry saves some 4 bits, and rounding off one bit costs 2 ln 2 times the price."""
SCORE_SHARES, DROPPED_SHARES = (0.1, 0.2, 0.35, 0.5, 0.7), (1 / 8, 1 / 4, 1 / 2, 3 / 4)


class Freedom(NamedTuple):
    """What the settings of a fit allow to change, besides a learned metric."""

    labels: bool
    size: bool


class Cut(NamedTuple):
    """One way to leave something out, and the lowest price at which it beats a lesser one."""

    apply: Callable[[AnyModel], AnyModel]
    price: float


@dataclass(frozen=True)
class Sensitivity:
    """How the loss grows as a part is rounded: with the square of its step."""

    part: Part
    spread: float
    """The level whose step is as large as the values vary."""
    level: float
    price: float
    """That was measured at this level."""

    def level_at(self, price: float) -> float:
        level = self.level + math.log2(price / self.price) / 2
        return min(max(level, self.spread - FINEST_BITS), self.spread + 1)


class Rounder:
    """At one price for every entry, no bit could move to another part and lower the loss."""

    def __init__(self, model: AnyModel, judge: Judge, freedom: Freedom) -> None:
        self._model, self._judge = shorten_inputs(model), judge
        if judge.excess(self._model) > TOLERANCE / 4:  # as if many rows were clipped
            self._model = model
        parts = find_parts(self._model, freedom.labels, judge)
        self.n_entries = sum(part.values(self._model).size for part in parts)
        self._sensitivities = [self._probe(part) for part in parts]
        self._cuts = [self._score_cuts(freedom), self._size_cuts(freedom)]

    def at(self, price: float, least_cut_price: float = 0) -> AnyModel:
        model = self._model
        for cuts in self._cuts:
            if affordable := [cut for cut in cuts if cut.price <= max(price, least_cut_price)]:
                model = affordable[-1].apply(model)
        for each in self._sensitivities:
            model = each.part.rounded(model, each.level_at(price))
        return model

    def price_of(self, excess: float) -> float:
        """Return the price at which rounding adds about this share to the loss."""
        return excess / max(self.n_entries, 1)

    def without_loss(self) -> AnyModel | None:
        """Return the coarsest rounding within the tolerance, if there is one."""
        price = self.price_of(0.8 * TOLERANCE)
        for _ in range(6):
            if (excess := self._judge.excess(rounded := self.at(price))) <= TOLERANCE:
                return rounded
            price *= max(0.6 * TOLERANCE / excess, 1 / 256)
        return None

    def _probe(self, part: Part) -> Sensitivity:
        """Measure again if the first guess was far off, since a coarse grid breaks the rule."""
        spread, size = part.level(self._model), part.values(self._model).size
        level = spread - PROBE_BITS
        for _ in range(3):
            price = max(self._judge.excess(part.rounded(self._model, level)) / size, 1e-30)
            found = Sensitivity(part, spread, level, price)
            level = found.level_at(self.price_of(TOLERANCE))
            if abs(level - found.level) < 2:
                break
        return found

    def _score_cuts(self, freedom: Freedom) -> list[Cut]:
        model = self._model
        if not (freedom.labels and isinstance(model.labels, ClassLabels)):
            return []
        return self._priced(
            [partial(without_low_scores, share=share) for share in SCORE_SHARES],
            lambda model: len(model.labels.rows[2]),
        )

    def _size_cuts(self, freedom: Freedom) -> list[Cut]:
        model = self._model
        if not freedom.size or model.embedding is None:
            return []
        order = np.argsort(usage(model, self._judge), kind="stable")
        # The most used of each chamber stays.
        lasts = len(order) - 1 - np.unique(model.chambers[order[::-1]], return_index=True)[1]
        spare, everyone = np.delete(order, lasts), np.arange(len(model))
        kept = [np.delete(everyone, spare[: int(share * len(spare))]) for share in DROPPED_SHARES]
        labels = model.committee.labels.shape[1] if isinstance(model, CommitteeModel) else 4
        return self._priced(
            [partial(with_representatives, kept=some) for some in kept],
            lambda model: len(model) * (positions_of(model).shape[1] + labels),
        )

    def _priced(
        self, cuts: list[Callable[[AnyModel], AnyModel]], count: Callable[[Any], int]
    ) -> list[Cut]:
        priced, price, n_entries, excess = [], 0.0, count(self._model), 0.0
        for apply in cuts:
            model = apply(self._model)
            if count(model) < n_entries:
                added = self._judge.excess(model) - excess
                price = max(price, added / (n_entries - count(model)) / ENTRY_WORTH)
                n_entries, excess = count(model), excess + added
                priced.append(Cut(apply, price))
            if excess > 0.1:
                break
        return priced
