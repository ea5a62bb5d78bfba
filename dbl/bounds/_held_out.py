"""Certificates from rows that had no influence on the model."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dbl._inputs.labels import Labels
from dbl._inputs.settings import read_probability
from dbl._inputs.targets import lengths
from dbl._types import Floats, Integers
from dbl.bounds._certificate import Certificate
from dbl.bounds._requests import radius_assumption, read_class_request, require_within
from dbl.bounds._tails import clopper_pearson, kl_inverse

BOUNDED_LOSSES = ("zero_one", "absolute", "brier")
NO_HOLDOUT = (
    "it held out no rows; fit it again with a holdout, such as holdout=0.2 ('auto' holds out none "
    "below 100 rows or 2 groups)"
)


@dataclass(frozen=True)
class Outcomes:
    """A model's predictions on some rows, beside their labels."""

    labels: Any
    """A CSR array of the true class probabilities."""
    predicted: Integers
    squared_norms: Floats | None
    """Of each row's predicted probabilities, if the model gives any."""
    probabilities: Floats | None
    """The predicted probability for each stored entry of ``labels``."""

    def totals(self, shares: Floats) -> dict[str, float]:
        """Add up each bounded loss, with these weights on the rows."""
        labels, chances = self.labels, self.probabilities
        sizes = np.diff(labels.indptr)
        masses = np.repeat(shares, sizes) * labels.data
        totals = {"zero_one": float(masses[labels.indices != self.predicted.repeat(sizes)].sum())}
        if chances is None or self.squared_norms is None:
            return totals
        brier = np.sum(shares * self.brier_losses())
        absolute = float(np.sum(masses * (1 - chances)))
        return {**totals, "absolute": absolute, "brier": max(0.0, float(brier))}

    def brier_losses(self) -> Floats:
        labels = self.labels
        assert self.squared_norms is not None
        assert self.probabilities is not None
        terms = labels.data * (labels.data - 2 * self.probabilities)
        losses: Floats = (self.squared_norms + np.add.reduceat(terms, labels.indptr[:-1])) / 2
        return losses


def log_loss(probabilities: Floats, masses: Floats, floor: float) -> float:
    return abs(float(np.sum(masses * np.log(np.maximum(probabilities, floor)))))


@dataclass(frozen=True)
class Units:
    """The held-out units: rows, or groups of rows.

    ``n_uncounted`` further units may have influenced the model. Their losses stay in the totals
    but they are not counted. That can only raise a bound above the one from the other units
    alone, whichever those are.
    """

    n_units: int
    n_uncounted: int
    unit: str
    assumptions: tuple[str, ...]

    def certify(
        self, total: float, worst: float, is_count: bool, delta: float, loss: str, **terms: Any
    ) -> Certificate:
        """Bound a loss from 0 to ``worst``. ``total`` is its sum over units, in units of that.

        ``is_count`` says that a row's loss is either 0 or the worst.
        """
        delta = read_probability(delta, "delta")
        if self.n_units == 0:
            raise ValueError(
                "every held-out row coincides with a point of the parliament, so none is known to "
                "be independent of it; hold out more rows, or use parliament='random'"
            )
        if is_count and self.unit == "rows":
            bound = clopper_pearson(min(round(total), self.n_units), self.n_units, delta)
        else:
            bound = kl_inverse(min(total / self.n_units, 1), -math.log(delta) / self.n_units)
        return Certificate(
            worst * bound,
            worst * min(total / (self.n_units + self.n_uncounted), 1),
            delta,
            self.n_units,
            loss,
            "holdout",
            self.assumptions,
            self.unit,
            n_uncounted=self.n_uncounted,
            **terms,
        )


@dataclass(frozen=True)
class Holdout:
    """The units, and the number of each row's."""

    units: Units
    of_row: Integers

    def shares(self) -> Floats:
        """Return each row's share of its unit."""
        return 1 / np.bincount(self.of_row)[self.of_row]


@dataclass(frozen=True)
class ClassLosses:
    """What a classifier's certificate needs of the held-out rows."""

    units: Units
    totals: dict[str, float]
    probabilities: tuple[Floats, Floats] | None
    """The distinct ones of true classes, and their masses: the log loss depends on its floor."""
    by_class: dict[Any, tuple[float, int]] | None
    """Each class's total error and its number of units. None for soft labels."""

    @classmethod
    def measure(cls, outcomes: Outcomes, labels: Labels, holdout: Holdout) -> Self:
        shares, truth = holdout.shares(), outcomes.labels
        probabilities = by_class = None
        if outcomes.probabilities is not None:
            masses = np.repeat(shares, np.diff(truth.indptr)) * truth.data
            probabilities = _tabulate(outcomes.probabilities, masses)
        if not labels.soft:
            count = len(labels.classes)
            keys = holdout.of_row * count + truth.indices
            pairs, own, sizes = np.unique(keys, return_inverse=True, return_counts=True)
            wrong = (truth.indices != outcomes.predicted) / sizes[own]
            errors = np.bincount(truth.indices, wrong, count).tolist()
            units = np.bincount(pairs % count, minlength=count).tolist()
            by_class = dict(zip(labels.classes, zip(errors, units, strict=True), strict=True))
        return cls(holdout.units, outcomes.totals(shares), probabilities, by_class)

    def __add__(self, other: Self) -> Self:
        """Join two batches of rows, but for their ``units``."""
        assert self.probabilities is not None
        assert other.probabilities is not None
        chances, masses = map(
            np.concatenate, zip(self.probabilities, other.probabilities, strict=True)
        )
        totals = {loss: total + other.totals[loss] for loss, total in self.totals.items()}
        by_class = None
        if self.by_class is not None and other.by_class is not None:
            pairs = zip(self.by_class.items(), other.by_class.values(), strict=True)
            by_class = {name: (a[0] + b[0], a[1] + b[1]) for (name, a), b in pairs}
        return replace(
            self, totals=totals, probabilities=_tabulate(chances, masses), by_class=by_class
        )

    def certify(self, delta: float, loss: str, floor: float | None) -> Certificate:
        floor = read_class_request(loss, floor)
        if loss == "zero_one":
            return self.units.certify(
                self.totals[loss], 1.0, self.by_class is not None, delta, loss
            )
        if self.probabilities is None:
            raise ValueError(f"the {loss} loss needs predict_proba; use loss='zero_one'")
        if floor is None:
            return self.units.certify(self.totals[loss], 1.0, False, delta, loss)
        worst = -math.log(floor)
        total = log_loss(*self.probabilities, floor) / worst
        return self.units.certify(total, worst, False, delta, loss, floor=floor)

    def certify_classes(self, delta: float, classes: Any) -> dict[Any, Certificate]:
        """Given how many units have a class, their errors on it are independent."""
        if self.by_class is None:
            raise ValueError("soft labels put a row in no one class; use certify()")
        names = dict.fromkeys([*classes, *self.by_class])
        each, certificates = read_probability(delta, "delta") / len(names), {}
        for name in names:
            label = name.item() if isinstance(name, np.number | np.bool_ | np.str_) else name
            total, count = self.by_class.get(name, (0, 0))
            units = replace(self.units, n_units=count - self.units.n_uncounted)
            certificates[label] = (
                units.certify(total, 1.0, True, each, "zero_one", label=label)
                if units.n_units > 0
                else Certificate(
                    1.0, 1.0, each, 0, "zero_one", "holdout", (), units.unit, label=label
                )
            )
        return certificates


@dataclass(frozen=True)
class TargetLosses:
    """What a regressor's certificate needs of the held-out rows. Lengths are Euclidean."""

    units: Units
    misses: Floats
    """The distinct distances from a prediction to its target."""
    masses: Floats
    longest_target: float
    longest_prediction: float | None
    """Of any that the model can make, on any point, if that is known."""

    @classmethod
    def measure(
        cls,
        predictions: Floats,
        targets: Floats,
        seen: Floats,
        reach: float | None,
        holdout: Holdout,
    ) -> Self:
        """``seen`` is every target that is known, held out or not."""
        rounding = np.abs(targets) * 2.0**-53 * (np.abs(targets) >= 2**53)  # of huge integers
        misses = np.nan_to_num(
            lengths(np.abs(predictions - targets) + rounding), nan=np.inf, posinf=np.inf
        )
        table = _tabulate(misses, holdout.shares())
        return cls(holdout.units, *table, float(lengths(seen).max()), reach)

    def __add__(self, other: Self) -> Self:
        """Join two batches of rows, but for their ``units``."""
        misses, masses = _tabulate(
            np.append(self.misses, other.misses), np.append(self.masses, other.masses)
        )
        longest = max(self.longest_target, other.longest_target)
        return replace(self, misses=misses, masses=masses, longest_target=longest)

    def certify(self, delta: float, loss: str, limit: float) -> Certificate:
        """``limit`` is the tolerance or the radius."""
        if loss == "tolerance":
            total = float(self.masses[self.misses > limit].sum())
            return self.units.certify(total, 1.0, True, delta, loss, tolerance=limit)
        assumptions = (*self.units.assumptions, radius_assumption(limit))
        if self.longest_prediction is None:
            assumptions += (
                f"You scale any prediction that is longer than {limit!r} back to that.",
            )
        reach = limit + max(limit, self.longest_prediction or 0)
        worst = require_within(limit, self.longest_target, reach, loss)
        # Scaling back brings a prediction nearer to every target, and within the reach.
        shares = self.misses.clip(max=reach) / reach
        total = float(np.sum(self.masses * shares ** (2 if loss == "squared" else 1)))
        units = replace(self.units, assumptions=assumptions)
        return units.certify(total, worst, False, delta, loss, radius=limit)


def _tabulate(values: Floats, masses: Floats) -> tuple[Floats, Floats]:
    """Return the distinct values, and the mass of each."""
    distinct, places = np.unique(values, return_inverse=True)
    return distinct, np.bincount(places, masses).astype(np.float64)
