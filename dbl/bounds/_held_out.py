"""Certificates from rows that had no influence on the model."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dbl._grids import to_bits
from dbl._inputs.labels import heaviest_first, plain_label
from dbl._inputs.settings import read_probability
from dbl._types import Floats, Integers
from dbl.bounds._certificate import Certificate, ClassCertificates
from dbl.bounds._outcomes import ClassResults, TargetResults, baseline_error, log_loss
from dbl.bounds._repeats import HeldRepeats, NewWeights, add_by, guarded
from dbl.bounds._requests import independence, radius_assumption, read_class_request, require_within
from dbl.bounds._tails import clopper_pearson, kl_inverse

BOUNDED_LOSSES = ("zero_one", "absolute", "brier")
MOST_EXACT_VALUES, KEPT_BITS = 2**11, 26
NO_HOLDOUT = (
    "it held out no rows; fit it again with a holdout, such as holdout=0.2 ('auto' holds out none "
    "below 100 rows or 2 groups, or if many classes have only one row)"
)
LEFT_OUT = (
    "it was saved with evidence=False, which keeps nothing of the rows; ask the model that was "
    "fitted, or save that with its evidence"
)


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

    def bound(self, total: float, count: int, is_count: bool, delta: float) -> float:
        """Bound a loss from 0 to 1, given its total over ``count`` units, uncounted ones included.

        ``is_count`` says that a row's loss is either 0 or 1.
        """
        count -= self.n_uncounted
        if count <= 0:
            return 1.0
        if is_count and self.unit == "rows":
            return clopper_pearson(min(math.ceil(total - 1e-6), count), count, delta)
        return kl_inverse(min(total / count, 1), -math.log(delta) / count)

    def certify(
        self, total: float, worst: float, is_count: bool, delta: float, loss: str, **terms: Any
    ) -> Certificate:
        """Bound a loss from 0 to ``worst``. ``total`` is its sum, divided by ``worst``."""
        delta, count = read_probability(delta, "delta"), self.n_units + self.n_uncounted
        if self.n_units == 0:
            raise ValueError(
                "every held-out row coincides with a point of the parliament, so none is known to "
                "be independent of it; hold out more rows, or use parliament='random'"
            )
        return Certificate(
            worst * self.bound(total, count, is_count, delta),
            worst * min(total / count, 1),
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
    """The held-out rows: which unit each belongs to, and which other rows have its value."""

    units: Units
    unit_of_row: Integers
    repeats: HeldRepeats

    @classmethod
    def of(
        cls, groups: Integers | None, repeats: HeldRepeats, assumption: str, n_uncounted: int = 0
    ) -> Self:
        """Number the units, given the group of each held-out row if there are groups."""
        unit = "rows" if groups is None else "groups"
        names = np.arange(len(repeats.in_all)) if groups is None else groups
        distinct, unit_of_row = np.unique(names, return_inverse=True)
        assumptions = (independence(unit), assumption)
        units = Units(len(distinct) - n_uncounted, n_uncounted, unit, assumptions)
        return cls(units, unit_of_row, repeats)

    def shares(self) -> Floats:
        """Return each row's share of its unit."""
        return 1 / np.bincount(self.unit_of_row)[self.unit_of_row]


@dataclass(frozen=True)
class Sums:
    """The losses of the held-out rows, under one weighting of those rows.

    ``totals`` has a classifier's total of each bounded loss. Other losses depend on the request, so
    ``masses`` keeps the weight of each distinct probability or miss. If the labels are hard,
    ``by_class`` has each class's total error and its number of units.
    """

    totals: dict[str, float]
    masses: Floats
    by_class: dict[Any, tuple[float, int]] | None = None
    baseline: float | None = None


@dataclass(frozen=True)
class NewValues:
    """The sums over the held-out values that no training row has, with each value counted once.

    ``n_repeats`` held-out rows repeat another row. ``missing`` is the weight that counts at the
    worst loss.
    """

    sums: Sums
    n_units: int
    n_repeats: int
    missing: float

    @classmethod
    def of(cls, sums: Sums, weights: NewWeights, repeats: HeldRepeats) -> Self:
        return cls(sums, int(weights.n_units[0]), repeats.n_repeats, float(weights.missing.sum()))


@dataclass(frozen=True)
class Losses:
    """The summed losses of the held-out rows. ``new_values`` is None if no such row repeats."""

    units: Units
    sums: Sums
    new_values: NewValues | None

    @property
    def is_soft(self) -> bool:
        """Whether the true labels were class probabilities."""
        return bool(self.sums.totals) and self.sums.by_class is None

    def _certify(
        self,
        total_of: Callable[[Sums], float],
        worst: float,
        is_count: bool,
        delta: float,
        loss: str,
        allow_repeats: bool,
        **terms: Any,
    ) -> Certificate:
        """Certify, guarding against repeats. ``total_of`` sums the loss, divided by ``worst``."""
        total, new = total_of(self.sums), self.new_values
        ordinary = self.units.certify(
            total, worst, is_count, delta, loss, baseline=self.sums.baseline, **terms
        )
        if new is None or allow_repeats:
            return ordinary
        bound = self.units.bound(total_of(new.sums) + new.missing, new.n_units, is_count, delta)
        return guarded(ordinary, worst * bound, new.n_repeats, baseline=new.sums.baseline)


@dataclass(frozen=True)
class ClassLosses(Losses):
    """A classifier's losses on the held-out rows."""

    probabilities: Floats | None
    """These are the distinct probabilities given to true classes, if the model gives any."""

    @classmethod
    def measure(cls, results: ClassResults, holdout: Holdout) -> Self:
        outcomes, shares, repeats = results.outcomes, holdout.shares(), holdout.repeats
        classes = heaviest_first(outcomes.labels.tocoo(), 1)[1].astype(np.int64)
        distinct, places = None, None
        if outcomes.probabilities is not None:
            distinct, places = _distinct(outcomes.probabilities, np.floor)
        # A unit's error on a class is the mean over its rows of that class.
        pairs = holdout.unit_of_row * len(results.classes) + classes
        _, pair_of_row, sizes = np.unique(pairs, return_inverse=True, return_counts=True)
        class_shares, is_wrong = 1 / sizes[pair_of_row], classes != outcomes.predicted

        def add_up(weights: Floats, errors: Floats, n_units: Any, class_totals: Any) -> Sums:
            masses = np.empty(0) if places is None else add_by(places, outcomes.masses(weights))
            counts = zip(add_by(classes, errors).tolist(), n_units.tolist(), strict=True)
            by_class = None if results.is_soft else dict(zip(results.classes, counts, strict=False))
            return Sums(outcomes.totals(weights), masses, by_class, baseline_error(class_totals))

        n_units, new_values = add_by(classes, class_shares).round().astype(np.int64), None
        if repeats.n_repeats:
            one_part = np.zeros_like(classes)
            hidden = repeats.hidden_errors(classes, outcomes.predicted.clip(min=0))
            strata = repeats.strata(classes, one_part)
            overall = repeats.weigh(shares, strata, one_part, is_wrong, hidden)
            strata = np.maximum(strata, repeats.strata(classes, classes))
            each = repeats.weigh(class_shares, strata, classes, is_wrong, hidden)
            errors = each.measured * is_wrong + each.missing
            before_copying = outcomes.labels.T @ (shares / repeats.in_all)
            sums = add_up(overall.measured, errors, each.n_units, before_copying)
            new_values = NewValues.of(sums, overall, repeats)
        sums = add_up(shares, class_shares * is_wrong, n_units, results.class_totals)
        return cls(holdout.units, sums, new_values, distinct)

    def certify(
        self, delta: float, loss: str, floor: float | None, allow_repeats: bool
    ) -> Certificate:
        floor, chances = read_class_request(loss, floor), self.probabilities
        if loss != "zero_one" and chances is None:
            raise ValueError(f"the {loss} loss needs predict_proba; use loss='zero_one'")
        worst = 1.0 if floor is None else -math.log(floor)

        def total_of(sums: Sums) -> float:
            if floor is None or chances is None:
                return sums.totals[loss]
            return log_loss(chances, sums.masses, floor) / worst

        is_count = loss == "zero_one" and self.sums.by_class is not None
        return self._certify(total_of, worst, is_count, delta, loss, allow_repeats, floor=floor)

    def certify_classes(self, delta: float, classes: Any, allow_repeats: bool) -> ClassCertificates:
        """Bound the error on each class. Given their number, its units err independently."""
        if self.sums.by_class is None:
            raise ValueError("soft labels put a row in no one class; use certify()")
        names = dict.fromkeys([*classes, *self.sums.by_class])
        each, certificates = read_probability(delta, "delta") / len(names), ClassCertificates()
        new = None if allow_repeats else self.new_values
        for name in names:
            label = plain_label(name)
            total, count = self.sums.by_class.get(name, (0, 0))
            units = replace(self.units, n_units=count - self.units.n_uncounted)
            if units.n_units > 0:
                certificate = units.certify(total, 1.0, True, each, "zero_one", label=label)
            else:
                vacuous = Certificate(1.0, 1.0, each, 0, "zero_one", "holdout", (), units.unit)
                certificate = replace(vacuous, label=label)
            if new is not None and new.sums.by_class is not None:
                new_total, new_count = new.sums.by_class.get(name, (0, 0))
                if new_count < count:
                    bound = units.bound(new_total, new_count, True, each)
                    certificate = guarded(certificate, bound, count - new_count)
            certificates[label] = certificate
        return certificates


@dataclass(frozen=True)
class TargetLosses(Losses):
    """A regressor's losses on the held-out rows: ``TargetResults`` with equal misses merged."""

    misses: Floats
    longest_target: float
    longest_prediction: float | None

    @classmethod
    def measure(cls, results: TargetResults, holdout: Holdout) -> Self:
        shares, repeats, new_values = holdout.shares(), holdout.repeats, None
        misses, places = _distinct(results.misses, np.ceil)
        if repeats.n_repeats:
            one_class = np.zeros(len(shares), np.int64)
            strata = repeats.strata(one_class, one_class, results.levels)
            weights = repeats.weigh(shares, strata, one_class)
            new_values = NewValues.of(Sums({}, add_by(places, weights.measured)), weights, repeats)
        sums = Sums({}, add_by(places, shares))
        lengths = (results.longest_target, results.longest_prediction)
        return cls(holdout.units, sums, new_values, misses, *lengths)

    def certify(self, delta: float, loss: str, limit: float, allow_repeats: bool) -> Certificate:
        """Bound the loss. ``limit`` is the tolerance if that is the loss, or else the radius."""
        losses, worst, terms = self, 1.0, {"tolerance": limit}
        scaled = (self.misses > limit).astype(np.float64)
        if loss != "tolerance":
            reach = limit + max(limit, self.longest_prediction or 0)
            worst = require_within(limit, self.longest_target, reach, loss)
            if self.longest_prediction is None:
                raise ValueError(
                    f"this model's predictions have no known limit, so its {loss} loss has no "
                    f"bound. Fit it inside dbl.Certified(estimator, radius={limit!r}), whose "
                    "predict keeps within the radius, or certify with tolerance= instead"
                )
            assumptions = (*self.units.assumptions, radius_assumption(limit))
            losses = replace(self, units=replace(self.units, assumptions=assumptions))
            scaled = (self.misses.clip(max=reach) / reach) ** (2 if loss == "squared" else 1)
            terms = {"radius": limit}

        def total_of(sums: Sums) -> float:
            return float(np.sum(sums.masses * scaled))

        is_count = loss == "tolerance"
        return losses._certify(total_of, worst, is_count, delta, loss, allow_repeats, **terms)


def _distinct(values: Floats, to_safe_side: Any) -> tuple[Floats, Integers]:
    """Return the distinct values and the place of each. Many are rounded, to take fewer bytes."""
    distinct, places = np.unique(values, return_inverse=True)
    if len(distinct) <= MOST_EXACT_VALUES:
        return distinct, places
    distinct, merged = np.unique(to_bits(distinct, KEPT_BITS, to_safe_side), return_inverse=True)
    return distinct, merged[places]


def measure_losses(
    results: ClassResults | TargetResults, holdout: Holdout
) -> ClassLosses | TargetLosses:
    if isinstance(results, ClassResults):
        return ClassLosses.measure(results, holdout)
    return TargetLosses.measure(results, holdout)
