"""Certificates from the rows that elected the labels, but did not shape the membership."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from dbl._types import Floats
from dbl.bounds import _votes
from dbl.bounds._certificate import Certificate
from dbl.bounds._constraints import FULL, LabelConstraint, MetricCover, factored_average
from dbl.bounds._outcomes import baseline_error
from dbl.bounds._rademacher import rademacher_risk
from dbl.bounds._repeats import DistinctRows
from dbl.bounds._requests import radius_assumption, require_within
from dbl.bounds._tails import kl_inverse, log_inverse, occam, pac_bayes

AVERAGES: dict[str, Callable[[Any], float]] = {
    "projection_size": _votes.projection_size_average,
    "covering": _votes.covering_average,
    "variance": _votes.variance_average,
}
METHODS = (
    "occam",
    "pac_bayes",
    "counting",
    *AVERAGES,
    "monte_carlo",
    "metric_cover",
    "trace_norm",
    "contraction",
)
SELECTION_DELTA = 0.05
"""The bounds that selection="bound" compares are taken at this delta."""
REACH_PER_RADIUS = 2 * (1 + 1e-9)
"""No miss exceeds so many radii, as a label is a mean or a median of targets, up to rounding."""


@dataclass(frozen=True)
class CountedSample:
    """The rows that an in-sample bound counts, described by their membership matrix P.

    ``n_uncounted`` of them may be copies of representatives. Those stay in every sum, both of
    losses and of signed losses, whose expected supremum grows with each row. Dividing those sums by
    the number of the others can only raise a bound.

    ``is_single`` says that k is 1. ``column_norms`` is the sum of the lengths of P's columns, and
    ``spectral_norm`` is at least that of P. The model was chosen among ``n_metrics`` metrics and
    ``n_shapes`` constraints on its labels.
    """

    n_rows: int
    n_uncounted: int
    n_labels: int
    is_single: bool
    column_norms: float
    frobenius_norm: float
    spectral_norm: float
    n_metrics: int
    n_shapes: int
    assumptions: tuple[str, ...]
    distinct: DistinctRows

    def share_of(self, delta: float) -> float:
        """Return the part of delta that is left for one metric and one constraint."""
        return delta / (self.n_metrics * self.n_shapes)

    @property
    def n_counted(self) -> int:
        return self.n_rows - self.n_uncounted

    def mean(self, total: float) -> float:
        return min(max(total / self.n_counted, 0.0), 1.0)

    def risk(self, total: float, average: float, delta: float, n_draws: float = math.inf) -> float:
        excess = self.n_rows / self.n_counted
        return rademacher_risk(
            self.mean(total), excess * average, self.n_counted, delta, n_draws / excess
        )

    def contracted_average(self, slope: float, best_product: float) -> float:
        """Apply Maurer's (2016) contraction. ``best_product`` bounds E sup <L, P'N> for signs N."""
        return math.sqrt(2) * slope * best_product / self.n_rows

    def certificate(
        self,
        bound_of: Callable[["CountedSample"], float],
        worst: float,
        total: float,
        delta: float,
        loss: str,
        method: str,
        allow_repeats: bool,
        **terms: Any,
    ) -> Certificate:
        """Certify a loss whose sum is ``total``. ``bound_of`` returns a share of ``worst``."""
        assumptions = (*self.assumptions, *terms.pop("assumptions", ()))
        ordinary = Certificate(
            worst * bound_of(self),
            total / self.n_rows,
            float(delta),
            self.n_counted,
            loss,
            method,
            assumptions,
            n_uncounted=self.n_uncounted,
            **terms,
        )
        if allow_repeats:
            return ordinary
        # Repeated rows stay in the sums and leave the count, as copies of representatives do.
        new = replace(self, n_uncounted=self.n_uncounted + self.n_rows - self.distinct.n_new)
        return self.distinct.guard(
            ordinary, lambda: worst * (bound_of(new) if new.n_counted > 0 else 1), worst
        )


def label_divergence(labels: Any, source_classes: Any, n_classes: int) -> float:
    """Return KL(labels || prior), where row j of the CSR ``labels`` is a law on the classes.

    The first representatives were drawn from rows of the ``source_classes``. The prior expects
    those classes, with one of several degrees of doubt; the choice among them is paid for.
    """
    chances = labels.data[labels.data > 0]
    uniform = labels.shape[0] * math.log(n_classes) + float(np.sum(chances * np.log(chances)))
    if (n_drawn := len(source_classes)) == 0:
        return max(0.0, uniform)
    agreeing = float(labels[np.arange(n_drawn), source_classes].sum())
    doubts: Floats = (1 - 1 / n_classes) * 2.0 ** -np.arange(0, 12, 0.5)
    costs = -agreeing * np.log1p(-doubts) - (n_drawn - agreeing) * np.log(doubts / (n_classes - 1))
    change = costs.min() - n_drawn * math.log(n_classes)
    return max(0.0, uniform + float(change)) + math.log(len(doubts))


class Draws(NamedTuple):
    """The Monte Carlo method's inputs. ``rows`` is P and Y, or None if the votes suffice."""

    number: int
    rows: Any
    threads: int


@dataclass(frozen=True)
class ClassSummary:
    """The sums over the counted rows from which a classifier's in-sample bounds are computed.

    ``votes`` is a CSR array with a row for each row of L that a point could use. ``divergence`` is
    the ``label_divergence`` of L, and ``hard_divergence`` is that of L's most probable classes.
    ``is_hard`` says that the election gives hard labels. ``checksum`` recognises the counted rows.
    """

    sample: CountedSample
    votes: Any
    totals: dict[str, float]
    divergence: float
    hard_divergence: float
    shape: LabelConstraint
    is_hard: bool
    has_soft_truth: bool
    seed: int
    checksum: int
    cover: MetricCover | None = None

    def methods(self, loss: str) -> list[str]:
        """Return the methods that can bound this loss. "auto" takes the first."""
        if loss in ("brier", "log"):
            return ["contraction"]
        has_occam = loss == "zero_one" and (self.sample.is_single or self.is_hard)
        return [
            *["occam"] * has_occam,
            *("pac_bayes", "counting", *AVERAGES, "monte_carlo"),
            *["metric_cover"] * (self.cover is not None),
            *["trace_norm"] * (self.shape.trace_norm is not None),
        ]

    def needs_rows(self, loss: str, method: str) -> bool:
        is_counts = self.sample.is_single and not self.has_soft_truth
        return loss == "log" or (method == "monte_carlo" and not is_counts)

    def certify(
        self, delta: float, loss: str, method: str, draws: Draws, allow_repeats: bool
    ) -> Certificate:
        """Bound any loss but the log loss."""

        def bound_of(sample: CountedSample) -> float:
            return replace(self, sample=sample)._bound(delta, loss, method, draws)

        request = (delta, loss, method, allow_repeats)
        return self.sample.certificate(
            bound_of, 1.0, self.totals[loss], *request, baseline=self._baseline()
        )

    def certify_log_loss(
        self, delta: float, total: float, floor: float, allow_repeats: bool
    ) -> Certificate:
        worst = -math.log(floor)

        def bound_of(sample: CountedSample) -> float:
            summary = replace(self, sample=sample)
            return summary._contracted(total / worst, 1 / (floor * worst), delta)

        request = (delta, "log", "contraction", allow_repeats)
        return self.sample.certificate(
            bound_of, worst, total, *request, floor=floor, baseline=self._baseline()
        )

    def objective(self) -> float:
        """Return what structural risk minimisation minimises."""
        return self._bound(SELECTION_DELTA, "absolute", "pac_bayes", Draws(0, None, 1))

    def _baseline(self) -> float:
        return baseline_error(self.votes.sum(axis=0))

    def _bound(self, delta: float, loss: str, method: str, draws: Draws) -> float:
        if method == "contraction":
            return self._contracted(self.totals[loss], math.sqrt(2), delta)
        if method == "occam":
            return self._occam(delta)
        if loss == "absolute":
            return self._absolute(delta, method, draws)
        if self.sample.is_single and method != "trace_norm":
            # An error is the absolute loss of the hardened labels, which can have any rank.
            totals = {"absolute": self.totals[loss]}
            hardened = replace(self, totals=totals, divergence=self.hard_divergence, shape=FULL)
            return hardened._absolute(delta, method, draws)
        # A class that is not predicted has at most half the probability.
        return min(1.0, 2 * self._bound(delta, "absolute", method, draws))

    def _contracted(self, total: float, slope: float, delta: float) -> float:
        sample = self.sample
        product = math.sqrt(2 * math.log(self.votes.shape[1])) * sample.column_norms
        average = min(sample.contracted_average(slope, product), 1)
        return sample.risk(total, average, sample.share_of(delta))

    def _occam(self, delta: float) -> float:
        total, count = self.totals["zero_one"], self.sample.n_counted
        delta = self.sample.share_of(delta)
        if not self.has_soft_truth:
            return occam(min(round(total), count), count, self.hard_divergence, delta)
        level = (self.hard_divergence + log_inverse(delta)) / count
        return kl_inverse(self.sample.mean(total), level)

    def _absolute(self, delta: float, method: str, draws: Draws) -> float:
        sample, shape, total = self.sample, self.shape, self.totals["absolute"]
        if method in ("counting", "metric_cover"):  # these averages already span all the metrics
            size, classes = self.votes.shape
            sizes = (size, classes, sample.n_rows, shape.rank, shape.alpha)
            if method == "metric_cover" and self.cover is not None:
                average = self.cover.average(*sizes)
            else:
                average = factored_average(*sizes, sample.n_metrics)
            return sample.risk(total, average, delta / sample.n_shapes)
        delta = sample.share_of(delta)
        if method == "trace_norm":
            assert shape.trace_norm is not None
            average = shape.trace_norm * sample.frobenius_norm / sample.n_rows
            return sample.risk(total, min(average, 1), delta)
        if method == "pac_bayes":
            return pac_bayes(sample.mean(total), sample.n_counted, self.divergence, delta)
        if method in AVERAGES:
            return sample.risk(total, AVERAGES[method](self.votes), delta)
        # The seed is the fit's, so that asking again cannot give a luckier draw.
        random = np.random.Generator(np.random.PCG64(self.seed))
        n_draws, rows, threads = draws
        if rows is None:
            average = _votes.draw_average_from_counts(self.votes, n_draws, random)
        else:
            average = _votes.draw_average(rows[0], rows[1], n_draws, random, threads)
        return sample.risk(total, average, delta, n_draws)


@dataclass(frozen=True)
class TargetSummary:
    """The sums over the counted rows from which a regressor's in-sample bound is computed."""

    sample: CountedSample
    n_outputs: int
    shape: LabelConstraint
    fitted_loss: str
    mean_miss: float
    root_mean_square_miss: float
    longest_target: float
    longest_label: float

    def methods(self, loss: str) -> list[str]:
        return [] if loss == "tolerance" else ["contraction"]

    def certify(self, delta: float, loss: str, radius: float, allow_repeats: bool) -> Certificate:
        reach = REACH_PER_RADIUS * radius
        worst = require_within(radius, self.longest_target, reach, loss)
        if 2 * self.longest_label > reach:
            raise ValueError(f"a label is longer than radius={radius!r}; use method='holdout'")
        share, average = self._share_and_average(loss, radius)
        total = share * self.sample.n_rows

        def bound_of(sample: CountedSample) -> float:
            return sample.risk(total, min(average, 1), sample.share_of(delta))

        request = (delta, loss, "contraction", allow_repeats)
        terms: dict[str, Any] = {"radius": radius, "assumptions": (radius_assumption(radius),)}
        return self.sample.certificate(bound_of, worst, worst * total, *request, **terms)

    def objective(self) -> float:
        """Return the terms of the bound that a choice can change, at the least possible radius."""
        share, average = self._share_and_average(self.fitted_loss, self.longest_target or 1)
        return share + 2 * average

    def _share_and_average(self, loss: str, radius: float) -> tuple[float, float]:
        """Return the mean loss and the Rademacher average, as shares of the worst loss."""
        reach, is_squared = REACH_PER_RADIUS * radius, loss == "squared"
        share = (self.root_mean_square_miss / reach) ** 2 if is_squared else self.mean_miss / reach
        product = self._best_product(radius)
        return share, self.sample.contracted_average(1 if is_squared else 0.5, product)

    def _best_product(self, radius: float) -> float:
        """Bound E sup <L, P'N> for a matrix N of signs, in units of the radius."""
        sample, shape, width = self.sample, self.shape, math.sqrt(self.n_outputs)
        full = width * sample.column_norms
        # Chevet's inequality gives this much for each unit of trace norm.
        spectral = math.sqrt(math.pi / 2) * (sample.frobenius_norm + width * sample.spectral_norm)
        if shape.rank is not None:  # the centre adds one to the rank
            factored = math.sqrt((shape.rank + 1) * sample.n_labels) * spectral
            return shape.blend(min(factored, full), full)
        if shape.trace_norm is not None:
            centre = width * math.sqrt(sample.n_rows)
            return min(centre + shape.trace_norm / radius * spectral, full)
        return full
