"""Coordinates for answers, in which a squared distance is about the loss that a change adds."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dbl._types import Floats

LEAST_CHANCE = 1e-4
SURE_LOSS, MOST_POWER = 0.1, 64
USUAL_SHARE, MOST_MEDIANS = 0.98, 10
"""A regressor's larger misses would excuse changes that are large for all the other rows."""


@dataclass(frozen=True)
class ClassYardstick:
    """Noise adds to a log loss about twice the squared distance between roots of probabilities.

    A timid model decides by small differences, so its probabilities are first raised to a power.
    """

    power: float
    levels = 0

    @classmethod
    def of(cls, values: Floats, truth: Any, weights: Floats) -> Self:
        def loss(power: float) -> float:
            return float(np.sum(weights * cls(power).losses(values, truth)))

        power, current = 1, loss(1)
        while current > SURE_LOSS and power < MOST_POWER:
            if (sharper := loss(2 * power)) > 0.99 * current:
                break
            power, current = 2 * power, sharper
        return cls(power)

    def losses(self, values: Floats, truth: Any) -> Floats:
        losses: Floats = -(truth * np.log(self._sharp(values).clip(LEAST_CHANCE, 1))).sum(axis=1)
        return losses

    def coordinates(self, values: Floats) -> Floats:
        return np.sqrt(2 * self._sharp(values))

    def _sharp(self, values: Floats) -> Floats:
        if self.power == 1:
            return values
        raised: Floats = (values / values.max(axis=1, keepdims=True)) ** self.power
        raised /= raised.sum(axis=1, keepdims=True)
        return raised


@dataclass(frozen=True)
class TargetYardstick:
    """Noise adds its mean square to a squared loss. Each output counts in its own usual miss."""

    units: Floats
    limits: Floats
    """Both are of halved values, whose differences cannot overflow."""

    @classmethod
    def of(cls, values: Floats, truth: Floats, weights: Floats) -> Self:
        misses = np.abs(values / 2 - truth / 2)
        median, usual = np.quantile(misses, [0.5, USUAL_SHARE], axis=0, method="lower")
        limits = np.minimum(usual / MOST_MEDIANS, median) * MOST_MEDIANS
        # An output that is mostly exact is measured against the rounding of its values.
        floors = np.abs(values).max(axis=0) * 2.0**-52 + 1e-300
        return cls(
            np.maximum(np.einsum("i,ij->j", weights, misses.clip(max=limits)), floors), limits
        )

    @property
    def levels(self) -> Floats:
        """The logarithm to base 2 of each output's usual miss."""
        return np.log2(self.units)

    def losses(self, values: Floats, truth: Floats) -> Floats:
        misses = np.abs(values / 2 - truth / 2).clip(max=self.limits)
        losses: Floats = np.sum((misses / self.units) ** 2, axis=1)
        return losses

    def coordinates(self, values: Floats) -> Floats:
        return values / 2 / self.units
