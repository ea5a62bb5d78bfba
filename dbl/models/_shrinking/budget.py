"""Step 5 of a fit: rounding the model, or finding the best one that fits a number of bytes."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from dbl._model.committee import CommitteeModel
from dbl._model.model import AnyModel
from dbl.models._labelling import Labelled, finish_model
from dbl.models._rows import RowSource
from dbl.models._selection import Choice
from dbl.models._shaping import Shaper
from dbl.models._shrinking.judge import Judge
from dbl.models._shrinking.shrinker import Shrinker
from dbl.models._shrinking.weighing import Scales, Weigh

JUDGED_ROWS, JUDGED_ROWS_UNDER_A_NAMED_METRIC = 8192, 2048
HEADER_BYTES, ENTRIES_PER_BYTE = 1200, 2
"""First guesses: the bytes of a file without numbers, and the rounded numbers in each other one."""
MOST_TRIES, CLOSE_ENOUGH, HOPELESS = 3, 1.15, 1.5
HIGHEST_PRICE, CLOSE_PRICES = 1.0, 1.1
SLIGHT_EXCESS = 0.01
"""If rounding alone adds no more to the loss, no smaller model is learned."""

Learner = Callable[[float], Labelled | None]
"""Learns one kind of model, with at most so many entries."""


def shrink(
    source: RowSource,
    shaper: Shaper,
    choice: Choice,
    labelled: Labelled,
    scales: Scales | None,
    random: np.random.Generator,
) -> Labelled:
    shrinker, limit = Shrinker(source, shaper, choice.constraint), shaper.settings.max_bytes
    rounded = shrinker.without_loss(labelled, random)
    if limit is None:
        return rounded
    assert scales is not None
    # The held-out rows could add a kind of cell, and so a byte, which must not change the model.
    weigh = scales(labelled.model, choice, shaper.sample.take(shaper.training.places))
    if weigh(rounded.model) <= limit:
        return rounded
    return BudgetSearch(shrinker, choice.metric_index, labelled, weigh, limit, random).best()


class Attempt(NamedTuple):
    """A model that was rounded as little as the budget allows."""

    result: Labelled | None
    """None if even the coarsest rounding is too large."""
    excess: float
    """Its loss beyond that of the model without a budget."""
    size: int
    """Its bytes at a rounding that balances the number of entries with their bits."""


class BudgetSearch:
    """Learns smaller models of each kind, and takes the one that answers most like the full one."""

    def __init__(
        self,
        shrinker: Shrinker,
        metric_index: int,
        full: Labelled,
        weigh: Weigh,
        limit: int,
        random: np.random.Generator,
    ) -> None:
        self._shrinker, self._metric_index, self._full = shrinker, metric_index, full
        self._weigh, self._limit, self._seed = weigh, limit, int(random.integers(2**63))
        shaper, is_named = shrinker.shaper, full.model.embedding is None
        n_rows = JUDGED_ROWS_UNDER_A_NAMED_METRIC if is_named else JUDGED_ROWS
        self._judge = Judge(full.model, shaper.sample, shaper.training, n_rows, random)
        self._least = math.inf

    def best(self) -> Labelled:
        attempts = [self._attempt(self._full)]
        entries = ENTRIES_PER_BYTE * self._room(self._limit)
        if self._full.model.embedding is None:
            entries = len(self._full.model) * self._room(self._limit) / self._room(attempts[0].size)
        for learn in self._learners() if attempts[0].excess > SLIGHT_EXCESS else []:
            attempts += self._search(learn, entries, min(attempt.excess for attempt in attempts))
        if all(attempt.result is None for attempt in attempts):
            # Only the smallest models come back whatever the budget, so only they can be promised.
            self._least = math.inf
            smallest = [learn(0) for learn in self._learners()]
            attempts = [self._attempt(each) for each in filter(None, [self._full, *smallest])]
        result = min(attempts, key=lambda attempt: attempt.excess).result
        if result is None:
            raise ValueError(
                f"max_bytes is {self._limit:,}, but the smallest model of these rows under these "
                f"settings needs max_bytes={self._least}{self._advice()}"
            )
        elected = self._shrinker.elected(result)
        return elected if self._weigh(elected.model) <= self._limit else result

    def _search(self, learn: Learner, entries: float, rival_excess: float) -> list[Attempt]:
        """Correct the number of entries by the room that each model left, or lacked."""
        attempts: list[Attempt] = []
        for _ in range(MOST_TRIES):
            if (labelled := learn(entries)) is None:
                break
            attempts.append(attempt := self._attempt(labelled))
            growth = self._room(self._limit) / self._room(attempt.size)
            if attempt.result is None:
                growth *= 0.95
            elif max(growth, 1 / growth) < CLOSE_ENOUGH or (
                growth < 2 and attempt.excess > HOPELESS * rival_excess
            ):
                break
            if len(attempts) > 1 and attempt.size == attempts[-2].size:
                break
            entries *= growth
        return attempts

    def _attempt(self, labelled: Labelled) -> Attempt:
        gap = self._judge.excess(labelled.model)
        rounder = self._shrinker.rounder(labelled, self._judge.of(labelled.model))
        # The further a model lags, the more it gains from more entries, and so from fewer bits.
        size = self._weigh(rounder.at(rounder.price_of(0.01 + 0.05 * gap / (1 + gap))))
        least = self._weigh(rounder.at(HIGHEST_PRICE))
        self._least = min(self._least, least)
        if least > self._limit:
            return Attempt(None, math.inf, max(size, least))
        lowest = rounder.price_of(1e-4) if rounder.n_entries else HIGHEST_PRICE
        price = self._lowest_price(rounder.at, lowest, HIGHEST_PRICE)
        # A cut frees many bytes at once, which finer rounding then takes up.
        with_those_cuts = partial(rounder.at, least_cut_price=price)
        model = with_those_cuts(self._lowest_price(with_those_cuts, max(price / 16, lowest), price))
        return Attempt(self._shrinker.following(labelled, model), self._judge.excess(model), size)

    def _lowest_price(self, rounded: Callable[[float], AnyModel], low: float, high: float) -> float:
        """Find one at which the model fits, as it does at ``high``."""
        while high > CLOSE_PRICES * low:
            middle = math.sqrt(low * high)
            low, high = (
                (low, middle) if self._weigh(rounded(middle)) <= self._limit else (middle, high)
            )
        return high

    def _learners(self) -> list[Learner]:
        """The kind that won without a budget comes first. For strings it stands alone."""
        shaper, model = self._shrinker.shaper, self._full.model
        if shaper.settings.kind in ("random", "given"):
            return []
        kinds = [isinstance(model, CommitteeModel)]
        if shaper.allows_committee(self._metric_index) and shaper.sample.points.ndim == 2:
            kinds.append(not kinds[0])
        return [partial(self._learn, is_committee) for is_committee in kinds]

    def _learn(self, is_committee: bool, entries: float) -> Labelled | None:
        shaper, random = self._shrinker.shaper, np.random.default_rng(self._seed)
        shaped = (
            shaper.shape_committee(self._metric_index, random, entries)
            if is_committee
            else shaper.shape(self._metric_index, shaper.training, random, most_entries=entries)
        )
        if shaped is None:
            return None
        return finish_model(self._shrinker.source, shaper, shaped, self._shrinker.constraint)

    def _advice(self) -> str:
        settings = self._shrinker.shaper.settings
        is_free = settings.kind in ("learned", "kmeans") and isinstance(settings.size, str)
        return "" if is_free else "; or give it fewer representatives"

    @staticmethod
    def _room(size: int) -> float:
        return max(size - HEADER_BYTES, size / 8)
