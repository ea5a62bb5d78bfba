"""A few rows of the kinds that some chunk lacks, which keep its descent from forgetting them.

A worker with one class alone would learn to answer with that class everywhere. Where chunks are
alike, only rare strata need ballast. Its rows are chosen by need, and weighted to undo that.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dbl._batches import ranks_within
from dbl._types import Floats, Integers
from dbl.models._descent.lessons import Lesson

MOST_ROWS, MOST_VALUES, FEWEST_OF_A_STRATUM = 2**15, 2**21, 32
STRETCH = 2
"""A chunk's own rows of a stratum may be given up to so many times their share of the chunk."""
RARE_SHARE = 2**-12
"""A rarer class is shown this often, or the model would forget it between two of its rows."""


@dataclass(frozen=True)
class Census:
    """The weight of each stratum in some batches, and its least share of any one of them."""

    masses: Floats
    least_shares: Floats

    @classmethod
    def of(cls, strata: Integers, weights: Floats, n_strata: int) -> Self:
        masses = np.bincount(strata, weights, n_strata).astype(np.float64)
        return cls(masses, masses / masses.sum())

    def __add__(self, other: Self) -> "Census":
        return Census(self.masses + other.masses, np.minimum(self.least_shares, other.least_shares))

    def shares(self, n_labels: int) -> Floats:
        """Return how often to show each stratum. Those of one label are adjacent."""
        shares = (self.masses / self.masses.sum()).reshape(n_labels, -1)
        of_labels = shares.sum(axis=1, keepdims=True).clip(min=1e-300)
        raised: Floats = shares / of_labels * of_labels.clip(min=min(RARE_SHARE, 0.05 / n_labels))
        return raised.ravel()

    def quotas(self, shares: Floats, sample: Lesson) -> Integers:
        """Return the rows of ballast for each stratum. The sample shows how large a row is."""
        n_rows = min(MOST_ROWS, MOST_VALUES * len(sample) // (1 + sample.features.size))
        counts = np.maximum(n_rows * shares, min(FEWEST_OF_A_STRATUM, 1 + n_rows // len(shares)))
        quotas: Integers = counts.astype(np.int64) * (STRETCH * self.least_shares < shares)
        return quotas


@dataclass(frozen=True)
class Ballast:
    """Some rows of each stratum, the newest first. Of a sum, the second part is the newer."""

    rows: Lesson
    strata: Integers
    quotas: Integers

    @classmethod
    def drawn(
        cls,
        lesson: Lesson,
        strata: Integers,
        quotas: Integers,
        needs: Floats,
        random: np.random.Generator,
    ) -> Self:
        """Draw by priority sampling (Duffield, Lund and Thorup 2007), within each stratum."""
        priorities = needs * lesson.weights / (1 - random.random(len(lesson)))
        beyond = ranks_within(strata, -priorities) - quotas[strata]
        thresholds = np.bincount(strata, priorities * (beyond == 0), len(quotas))
        kept = random.permutation(np.flatnonzero(beyond < 0))
        weights, strata = np.maximum(lesson.weights, thresholds[strata] / needs)[kept], strata[kept]
        weights *= np.bincount(strata)[strata] / np.bincount(strata, weights)[strata]
        return cls(replace(lesson.take(kept), weights=weights), strata, quotas)

    def __add__(self, newer: Self) -> "Ballast":
        strata = np.append(newer.strata, self.strata)
        kept = np.flatnonzero(ranks_within(strata, np.arange(len(strata))) < self.quotas[strata])
        return Ballast(newer.rows.joined(self.rows).take(kept), strata[kept], self.quotas)

    def balanced(self, own: Lesson, strata: Integers, shares: Floats) -> tuple[Lesson, float]:
        """Mix in ballast until each stratum has its share. The own rows' share comes second."""
        masses = np.bincount(strata, own.weights, len(shares))
        spare = np.bincount(self.strata, self.rows.weights, len(shares))
        supplied = np.minimum(shares, STRETCH * masses / masses.sum())
        own = own.scaled(supplied[strata] / masses[strata])
        missing = (shares - supplied)[self.strata] / spare[self.strata]
        added = self.rows.scaled(missing).take(np.flatnonzero(missing > 0))
        return own.joined(added), float(supplied.sum())
