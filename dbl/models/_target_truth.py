"""Numbers as the truth: the regressor's part of a fit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from dbl import _core
from dbl._inputs.targets import lengths
from dbl._model.details import Details
from dbl._model.labels import TargetLabels
from dbl._model.membership import Membership
from dbl._types import Floats, Integers
from dbl.bounds._calibration import ScoredRows
from dbl.bounds._constraints import LabelConstraint
from dbl.bounds._in_sample import CountedSample, TargetSummary
from dbl.bounds._outcomes import TargetResults
from dbl.models._election import Election, ElectionRows, VoteTotals, elect_targets
from dbl.models._learning.tasks import TargetTask
from dbl.models._refinement import refine_targets
from dbl.models._target_factors import TargetFactors


@dataclass(frozen=True)
class Misses:
    """How far the predictions on some rows are from the targets, as means that cannot overflow."""

    n_rows: int
    mean: float
    root_mean_square: float
    longest_target: float

    def __add__(self, other: Self) -> "Misses":
        n_rows = self.n_rows + other.n_rows
        shares = np.array([self.n_rows, other.n_rows]) / max(n_rows, 1)
        mean = np.sum(shares * [self.mean, other.mean])
        root = lengths(np.sqrt(shares) * [self.root_mean_square, other.root_mean_square])
        longest_target = max(self.longest_target, other.longest_target)
        return Misses(n_rows, float(mean), float(root), longest_target)


@dataclass(frozen=True)
class TargetTruth:
    """The targets of some rows. ``Truth`` says what each method does."""

    values: Floats
    is_flat: bool
    """Whether ``y`` has one dimension."""
    loss: _core.TargetLoss
    noun: str = "outputs"
    keeps_learned_labels: bool = True

    @property
    def adds_up(self) -> bool:
        return self.loss is _core.TargetLoss.squared

    def take(self, rows: Integers | slice) -> Self:
        return replace(self, values=self.values[rows])

    def joined(self, others: list[Self]) -> Self:
        return replace(self, values=np.vstack([truth.values for truth in (self, *others)]))

    def weight_factors(self) -> Floats:
        return np.ones(len(self.values))

    def reweigh(self, weights: Floats) -> Floats:
        return weights

    def as_given(self) -> Any:
        return (self.values[:, 0] if self.is_flat else self.values).copy()

    def width_seen(self, weights: Floats) -> int:
        return int(self.values.shape[1])

    def lone_share(self) -> float:
        return 0

    def task(self, weights: Floats) -> TargetTask:
        return TargetTask(self.values, weights, self.loss)

    def further_task(self, weights: Floats, labels: TargetLabels) -> TargetTask:
        targets = np.vstack([self.values.clip(labels.lowest, labels.highest), labels.rows])
        return TargetTask(targets, np.pad(weights, (0, len(labels.rows)), "mean"), self.loss)

    def with_values(self, values: Floats) -> Self:
        return replace(self, values=values)

    def elect(self, election: Election) -> tuple[TargetLabels, VoteTotals]:
        if election.totals.is_learned:
            return refine_targets(election)
        return elect_targets(election, self.loss)

    def factoring(
        self, rows: ElectionRows, elected: Callable[[], Any], learned: Any, is_trial: bool
    ) -> Callable[[LabelConstraint], TargetLabels]:
        if learned is None:  # their certificate needs them as short as the targets
            reach = float(lengths(rows.truth).max())
            return TargetFactors(elected(), rows.shares(), rows.weights, reach).labels
        # Learning damped the labels against noise, most of which the subspace leaves out.
        targets = rows.truth if self.loss is _core.TargetLoss.squared else None
        return TargetFactors(learned, rows.shares(), rows.weights, np.inf, targets).labels

    def factored(
        self, labels: TargetLabels, totals: VoteTotals, constraint: LabelConstraint
    ) -> TargetLabels:
        reach = np.inf if totals.is_learned else float(lengths(labels.rows).max())
        shares = sparse.eye_array(len(labels.rows), format="csr")
        return TargetFactors(labels, shares, totals.label_masses(), reach).labels(constraint)

    def errors(self, near: Membership, labels: TargetLabels, threads: int) -> Floats:
        misses: Floats = lengths(_core.predict_targets(near, labels, threads) - self.values)
        if self.loss is _core.TargetLoss.absolute:
            return misses
        if misses.max() > 1e150 or 0 < misses.max() < 1e-150:
            raise ValueError("the squared errors of the candidates are beyond float64; rescale y")
        return misses**2

    def assess(
        self, near: Membership, labels: TargetLabels, held: Integers, threads: int
    ) -> TargetResults:
        return self.assess_values(_core.predict_targets(near, labels, threads), labels, held)

    def assess_values(self, values: Floats, link: Any, held: Integers) -> TargetResults:
        return TargetResults.of(values, self.values[held], self._longest(), link.reach())

    def main_classes(self) -> None:
        return None

    def misses(self, values: Floats) -> Floats:
        return TargetResults.of(values, self.values, 0, None).misses

    def losses(self, values: Floats, labels: Any) -> Floats:
        """Each output counts as a share of its range."""
        reaches = np.maximum(labels.highest / 2 - labels.lowest / 2, 5e-324)
        misses = (values / 2 - self.values.clip(labels.lowest, labels.highest) / 2) / reaches
        losses: Floats = lengths(misses) ** (2 if self.adds_up else 1)
        return losses

    def score(self, details: Details, ranked: Integers) -> ScoredRows:
        return ScoredRows.of_targets(
            TargetResults.of(details.values, self.values, 0, None), details.scales
        )

    def count(
        self, rows: ElectionRows, labels: TargetLabels, shares: Any, numbers: Integers
    ) -> Misses:
        misses = lengths(_core.predict_targets(rows.near, labels, rows.threads) - rows.truth)
        mean, root = np.sum(misses / len(misses)), lengths(misses / np.sqrt(len(misses)))
        return Misses(len(misses), float(mean), float(root), self._longest())

    def summarise(
        self,
        sums: Misses,
        sample: CountedSample,
        labels: TargetLabels,
        constraint: LabelConstraint,
        seed: int,
    ) -> TargetSummary:
        misses = (sums.mean, sums.root_mean_square)
        longest = (sums.longest_target, float(lengths(labels.whole()).max()))
        outputs = self.values.shape[1]
        return TargetSummary(sample, outputs, constraint, self.loss.name, *misses, *longest)

    def _longest(self) -> float:
        return float(lengths(self.values).max())
