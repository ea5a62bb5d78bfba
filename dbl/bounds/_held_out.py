"""Certificates from rows that had no influence on the model."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dbl._inputs.settings import read_option, read_probability
from dbl._types import Floats, Integers
from dbl.bounds._certificate import Certificate
from dbl.bounds._tails import clopper_pearson, kl_inverse

LOSSES = ("zero_one", "absolute", "brier", "log")


@dataclass(frozen=True)
class Outcomes:
    """A model's predictions on some rows, beside their labels."""

    labels: Any
    """A CSR array of the true class probabilities."""
    predicted: Integers
    squared_norms: Floats
    """Of each row's predicted probabilities."""
    probabilities: Floats
    """The predicted probability for each stored entry of ``labels``."""


@dataclass(frozen=True)
class HoldoutLosses:
    """What a certificate needs of the held-out rows. A unit is a row, or a group of rows."""

    n_units: int
    n_uncounted: int
    totals: dict[str, float]
    probabilities: Floats
    """The distinct probabilities given to true classes; the log loss depends on its floor."""
    masses: Floats
    is_binomial: bool
    unit: str
    assumptions: tuple[str, ...]

    @classmethod
    def measure(
        cls,
        outcomes: Outcomes,
        groups: Integers | None,
        soft: bool,
        n_uncounted: int,
        assumptions: tuple[str, ...],
    ) -> Self:
        """Sum the losses.

        ``n_uncounted`` units may have influenced the model. Their losses stay in the totals but
        they are not counted. That can only raise a bound above the one from the other units
        alone, whichever those are.
        """
        labels, chances = outcomes.labels, outcomes.probabilities
        n_rows = labels.shape[0]
        _, units, sizes = np.unique(
            np.arange(n_rows) if groups is None else groups, return_inverse=True, return_counts=True
        )
        shares = 1 / sizes[units]
        rows = np.repeat(np.arange(n_rows), np.diff(labels.indptr))
        masses = shares[rows] * labels.data
        brier = shares @ outcomes.squared_norms + masses @ (labels.data - 2 * chances)
        totals = {
            "zero_one": float(masses[labels.indices != outcomes.predicted[rows]].sum()),
            "absolute": float(masses @ (1 - chances)),
            "brier": max(0.0, float(brier) / 2),
        }
        distinct, of_entry = np.unique(chances, return_inverse=True)
        return cls(
            n_units=len(sizes) - n_uncounted,
            n_uncounted=n_uncounted,
            totals=totals,
            probabilities=distinct,
            masses=np.bincount(of_entry, masses).astype(np.float64),
            is_binomial=groups is None and not soft,
            unit="rows" if groups is None else "groups",
            assumptions=assumptions,
        )

    def certify(self, delta: float, loss: str, floor: float | None) -> Certificate:
        delta = read_probability(delta, "delta")
        read_option(loss, "loss", LOSSES)
        if (loss == "log") != (floor is not None):
            raise ValueError(
                "floor goes with loss='log', and only with it: the log loss has no bound unless "
                "small probabilities are raised to a floor, such as floor=0.001"
            )
        if self.n_units == 0:
            raise ValueError(
                "every held-out row coincides with a point of the parliament, so none is known to "
                "be independent of it; hold out more rows, or use parliament='random'"
            )
        if floor is None:
            total, worst = self.totals[loss], 1.0
        else:
            floor = read_probability(floor, "floor")
            total = abs(float(self.masses @ np.log(np.maximum(self.probabilities, floor))))
            worst = -math.log(floor)
        mean = min(total / self.n_units, worst)
        empirical = min(total / (self.n_units + self.n_uncounted), worst)
        if loss == "zero_one" and self.is_binomial:
            bound = clopper_pearson(min(round(total), self.n_units), self.n_units, delta)
        else:
            bound = worst * kl_inverse(mean / worst, -math.log(delta) / self.n_units)
        return Certificate(
            bound,
            empirical,
            delta,
            self.n_units,
            loss,
            "holdout",
            self.assumptions,
            self.unit,
            floor,
            self.n_uncounted,
        )
