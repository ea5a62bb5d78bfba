"""Certificates from the rows that elected the labels, but did not shape the membership."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dbl._types import Floats
from dbl.bounds import _votes
from dbl.bounds._certificate import Certificate
from dbl.bounds._rademacher import rademacher_risk
from dbl.bounds._requests import radius_assumption, require_within
from dbl.bounds._shapes import FULL, MetricCover, Shape, factored_average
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
"""That of the bounds which selection="bound" compares."""


@dataclass(frozen=True)
class Sample:
    """``n_uncounted`` of the ``n_rows`` may be copies of representatives.

    They stay in every sum, both of losses and of signed losses, whose expected supremum grows with
    each row. Dividing those sums by the number of the others can only raise a bound.
    """

    n_rows: int
    n_uncounted: int
    n_labels: int
    is_single: bool
    """Whether k is 1."""
    column_norms: float
    """The sum of the lengths of P's columns."""
    frobenius_norm: float
    spectral_norm: float
    """Of P, or more."""
    n_metrics: int
    n_shapes: int
    """The model was chosen among so many metrics, and so many shapes of L."""
    assumptions: tuple[str, ...]

    def share_of(self, delta: float) -> float:
        """Return what is left for one metric and shape."""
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
        """By Maurer (2016). ``best_product`` bounds E sup <L, P'N>, for a matrix N of signs."""
        return math.sqrt(2) * slope * best_product / self.n_rows

    def certificate(
        self, bound: float, total: float, delta: float, loss: str, method: str, **terms: Any
    ) -> Certificate:
        assumptions = (*self.assumptions, *terms.pop("assumptions", ()))
        return Certificate(
            bound,
            total / self.n_rows,
            float(delta),
            self.n_counted,
            loss,
            method,
            assumptions,
            n_uncounted=self.n_uncounted,
            **terms,
        )


def label_divergence(labels: Any, own: Any, n_classes: int) -> float:
    """Return KL(labels || prior), where row j of the CSR ``labels`` is a law on the classes.

    ``own`` is the class of the row that each of the first representatives was drawn from. The prior
    expects that class, with one of several degrees of doubt; the choice among them is paid for.
    """
    chances = labels.data[labels.data > 0]
    uniform = labels.shape[0] * math.log(n_classes) + float(np.sum(chances * np.log(chances)))
    if len(own) == 0:
        return max(0.0, uniform)
    agreeing = float(labels[np.arange(len(own)), own].sum())
    doubts: Floats = (1 - 1 / n_classes) * 2.0 ** -np.arange(0, 12, 0.5)
    costs = -agreeing * np.log1p(-doubts) - (len(own) - agreeing) * np.log(doubts / (n_classes - 1))
    change = costs.min() - len(own) * math.log(n_classes)
    return max(0.0, uniform + float(change)) + math.log(len(doubts))


class Draws(NamedTuple):
    """What the Monte Carlo method needs."""

    number: int
    rows: Any
    """P and Y, unless the votes say as much."""
    threads: int


@dataclass(frozen=True)
class ClassSummary:
    sample: Sample
    votes: Any
    """A CSR array with a row for each row of L that a point could use."""
    totals: dict[str, float]
    divergence: float
    hard_divergence: float
    """That of the most probable class in each row of L."""
    shape: Shape
    is_hard: bool
    """Whether the election gives hard labels."""
    has_soft_truth: bool
    seed: int
    checksum: int
    """Tells whether rows are the counted ones."""
    cover: MetricCover | None = None

    def methods(self, loss: str) -> list[str]:
        """The first is what "auto" takes."""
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

    def certify(self, delta: float, loss: str, method: str, draws: Draws) -> Certificate:
        """Bound any loss but the log loss."""
        sample, total = self.sample, self.totals[loss]
        if method == "contraction":
            bound = self._contracted(total, math.sqrt(2), delta)
        elif method == "occam":
            bound = self._occam(delta)
        elif loss == "absolute":
            bound = self._absolute(total, self.divergence, self.shape, delta, method, draws)
        elif self.sample.is_single and method != "trace_norm":
            # An error is the absolute loss of the hardened labels, which can have any rank.
            bound = self._absolute(total, self.hard_divergence, FULL, delta, method, draws)
        else:  # a class that is not predicted has at most half the probability
            absolute = self.certify(delta, "absolute", method, draws)
            bound = min(1.0, 2 * absolute.bound)
        return sample.certificate(bound, total, delta, loss, method)

    def objective(self) -> float:
        """Return what structural risk minimisation minimises."""
        return self.certify(SELECTION_DELTA, "absolute", "pac_bayes", Draws(0, None, 1)).bound

    def certify_log_loss(self, delta: float, total: float, floor: float) -> Certificate:
        worst = -math.log(floor)
        bound = worst * self._contracted(total / worst, 1 / (floor * worst), delta)
        return self.sample.certificate(bound, total, delta, "log", "contraction", floor=floor)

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

    def _absolute(
        self, total: float, divergence: float, shape: Shape, delta: float, method: str, draws: Draws
    ) -> float:
        sample = self.sample
        if method in ("counting", "metric_cover"):  # whose averages span all the metrics
            return sample.risk(total, self._counted_average(shape, method), delta / sample.n_shapes)
        delta = sample.share_of(delta)
        if method == "trace_norm":
            assert shape.trace_norm is not None
            average = shape.trace_norm * sample.frobenius_norm / sample.n_rows
            return sample.risk(total, min(average, 1), delta)
        if method == "pac_bayes":
            return pac_bayes(sample.mean(total), sample.n_counted, divergence, delta)
        if method in AVERAGES:
            return sample.risk(total, AVERAGES[method](self.votes), delta)
        # The seed is the fit's, so that asking again cannot give a luckier draw.
        random = np.random.default_rng(self.seed)
        n_draws, rows, threads = draws
        if rows is None:
            average = _votes.draw_average_from_counts(self.votes, n_draws, random)
        else:
            average = _votes.draw_average(rows[0], rows[1], n_draws, random, threads)
        return sample.risk(total, average, delta, n_draws)

    def _counted_average(self, shape: Shape, method: str) -> float:
        size, classes = self.votes.shape
        sizes = (size, classes, self.sample.n_rows, shape.rank, shape.alpha)
        if method == "metric_cover" and self.cover is not None:
            return self.cover.average(*sizes)
        return factored_average(*sizes, self.sample.n_metrics)


@dataclass(frozen=True)
class TargetSummary:
    sample: Sample
    n_outputs: int
    shape: Shape
    fitted_loss: str
    mean_miss: float
    root_mean_square_miss: float
    longest_target: float
    longest_label: float

    def methods(self, loss: str) -> list[str]:
        return [] if loss == "tolerance" else ["contraction"]

    def certify(self, delta: float, loss: str, radius: float) -> Certificate:
        reach = 2 * radius * (1 + 1e-9)  # a label is a mean or a median of targets, up to rounding
        worst = require_within(radius, self.longest_target, reach, loss)
        if 2 * self.longest_label > reach:
            raise ValueError(f"a label is longer than radius={radius!r}; use method='holdout'")
        share, average = self._share_and_average(loss, radius)
        total = share * self.sample.n_rows
        bound = worst * self.sample.risk(total, min(average, 1), self.sample.share_of(delta))
        terms = {"radius": radius, "assumptions": (radius_assumption(radius),)}
        return self.sample.certificate(bound, worst * total, delta, loss, "contraction", **terms)

    def objective(self) -> float:
        """Return the terms of the bound that a choice can change, at the least possible radius."""
        share, average = self._share_and_average(self.fitted_loss, self.longest_target or 1)
        return share + 2 * average

    def _share_and_average(self, loss: str, radius: float) -> tuple[float, float]:
        """Return the mean loss and the Rademacher average, as shares of the worst loss."""
        reach, is_squared = 2 * radius * (1 + 1e-9), loss == "squared"
        share = (self.root_mean_square_miss / reach) ** 2 if is_squared else self.mean_miss / reach
        product = self._best_product(radius)
        return share, self.sample.contracted_average(1 if is_squared else 0.5, product)

    def _best_product(self, radius: float) -> float:
        """In units of the radius."""
        sample, shape, width = self.sample, self.shape, math.sqrt(self.n_outputs)
        full = width * sample.column_norms
        # By Chevet's inequality, for each unit of trace norm.
        spectral = math.sqrt(math.pi / 2) * (sample.frobenius_norm + width * sample.spectral_norm)
        if shape.rank is not None:  # the centre adds one to the rank
            factored = math.sqrt((shape.rank + 1) * sample.n_labels) * spectral
            return shape.blend(min(factored, full), full)
        if shape.trace_norm is not None:
            centre = width * math.sqrt(sample.n_rows)
            return min(centre + shape.trace_norm / radius * spectral, full)
        return full
