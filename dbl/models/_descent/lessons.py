"""Rows as a finished model's trainer reads them, and how fast it is to learn from them."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from dbl._inputs.matrices import stacked
from dbl._types import Floats, Integers, Points
from dbl.models._truth import Truth


@dataclass(frozen=True)
class Lesson:
    """Weighted rows, after the model's encoder and scaling."""

    features: Points
    """Dense in float32, or CSR."""
    truth: Truth
    weights: Floats

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, places: Integers | slice) -> "Lesson":
        return Lesson(self.features[places], self.truth.take(places), self.weights[places])

    def joined(self, *others: "Lesson") -> "Lesson":
        return Lesson(
            stacked([lesson.features for lesson in (self, *others)]),
            self.truth.joined([lesson.truth for lesson in others]),
            np.concatenate([lesson.weights for lesson in (self, *others)]),
        )

    def scaled(self, factors: Floats | float) -> Self:
        return replace(self, weights=self.weights * factors)


class Pace(NamedTuple):
    """One stretch of descent."""

    n_draws: int
    """So many rows are drawn from the lesson, by their weights."""
    first_speed: float
    last_speed: float
    """Shares of the rates at which a first training starts."""
    n_rows: int
    """All that the model learns from. The more they are, the surer it may become."""
    random: np.random.Generator
