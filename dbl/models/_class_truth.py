"""Classes as the truth: the classifier's part of a fit."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np
from scipy import sparse

from dbl import _core
from dbl._inputs.hashes import FLOAT32, row_hashes
from dbl._inputs.labels import Labels, heaviest_first, joined_classes, read_class_weights
from dbl._inputs.matrices import csr_arrays
from dbl._model.details import Details
from dbl._model.labels import ClassLabels
from dbl._model.membership import Membership
from dbl._types import Floats, Integers
from dbl.bounds._calibration import ScoredRows
from dbl.bounds._constraints import FULL, LabelConstraint
from dbl.bounds._held_out import BOUNDED_LOSSES
from dbl.bounds._in_sample import ClassSummary, CountedSample, label_divergence
from dbl.bounds._outcomes import ClassResults, Outcomes
from dbl.models._class_factors import ClassFactors
from dbl.models._election import (
    Election,
    ElectionRows,
    VoteTotals,
    class_frequencies,
    elect_classes,
)
from dbl.models._learning.tasks import ClassTask
from dbl.models._refinement import refine_scores


@dataclass(frozen=True)
class ClassTruth:
    """The classes of some rows. ``Truth`` says what each method does."""

    labels: Labels
    loss: _core.Loss
    class_weight: Any
    keeps_learned_labels: bool
    noun: str = "classes"
    adds_up: bool = True
    is_streamed: bool = False
    """Whether later rows may bring further classes."""

    @property
    def values(self) -> Any:
        return self.labels.rows

    def take(self, rows: Integers | slice) -> Self:
        return replace(self, labels=replace(self.labels, rows=self.values[rows]))

    def joined(self, others: list[Self]) -> Self:
        batches = [truth.labels for truth in (self, *others)]
        classes = reduce(joined_classes, (batch.classes for batch in batches))
        rows = sparse.vstack([batch.over(classes).rows for batch in batches], format="csr")
        return replace(self, labels=Labels(classes, rows, any(batch.soft for batch in batches)))

    def weight_factors(self) -> Floats:
        if not isinstance(self.class_weight, Mapping):
            return np.ones(self.values.shape[0])
        factors: Floats = self.values @ read_class_weights(
            self.class_weight, self.labels.classes, self.is_streamed
        )
        return factors

    def reweigh(self, weights: Floats) -> Floats:
        given = self.class_weight
        if given is None:
            return weights
        if isinstance(given, Mapping):
            factors = self.weight_factors()
        elif isinstance(given, str) and given == "balanced":
            factors = self.values @ (1 / np.maximum(self.values.T @ weights, 1e-200))
        else:
            raise ValueError(f"class_weight must be None, 'balanced' or a dict, got {given!r}")
        weighted: Floats = weights * (factors / (factors.max() or 1))
        if not weighted.any():
            raise ValueError("class_weight is zero for every class of the training rows")
        return weighted / float(weighted.max())

    def as_given(self) -> Any:
        is_soft, classes = self.labels.soft, self.labels.classes
        return self.values.toarray() if is_soft else classes[self.values.indices]

    def width_seen(self, weights: Floats) -> int:
        return int(np.count_nonzero(class_frequencies(self.values, weights)))

    def lone_share(self) -> float:
        is_lone = np.bincount(self.values.indices) == 1
        return float(self.values.data[is_lone[self.values.indices]].sum() / self.values.shape[0])

    def task(self, weights: Floats) -> ClassTask:
        return ClassTask(self.values, weights)

    def further_task(self, weights: Floats, labels: ClassLabels) -> ClassTask:
        known = labels.matrix()[-1:]
        known.data = known.data.clip(min=1e-100) * (known.data > 0)
        return ClassTask(sparse.vstack([self.values, known], format="csr"), np.append(weights, 1))

    def with_values(self, values: Floats) -> Self:
        rows = sparse.csr_array(values * (values >= values.max(axis=1, keepdims=True) / 1000))
        rows.data /= np.repeat(rows.sum(axis=1), np.diff(rows.indptr))
        return replace(self, labels=Labels(self.labels.classes, rows, soft=True))

    def elect(self, election: Election) -> tuple[ClassLabels, VoteTotals]:
        if election.totals.is_learned:
            return refine_scores(election)
        return elect_classes(election, self.loss)

    def factoring(
        self, rows: ElectionRows, elected: Callable[[], Any], learned: Any, is_trial: bool
    ) -> Callable[[LabelConstraint], ClassLabels]:
        # Uneven weights tell as much as fewer rows would.
        relative = rows.weights / rows.weights.max()
        counts = sparse.diags_array(relative * (relative.sum() / np.sum(relative**2))) @ rows.truth
        return ClassFactors(rows.shares(), counts, elected, is_trial).labels

    def factored(
        self, labels: ClassLabels, totals: VoteTotals, constraint: LabelConstraint
    ) -> ClassLabels:
        counts, votes = sparse.diags_array(totals.label_masses()) @ labels.matrix(), totals.votes
        if votes is not None:  # hard labels have forgotten the minorities
            entries = (votes.amounts, (votes.representatives, votes.classes))
            counts = sparse.csr_array(entries, counts.shape)
        shares = sparse.eye_array(labels.n_rows, format="csr")
        return ClassFactors(shares, counts, lambda: labels, False).labels(constraint)

    def errors(self, near: Membership, labels: ClassLabels, threads: int) -> Floats:
        return predict_outcomes(near, labels, self.values, threads).brier_losses()

    def assess(
        self, near: Membership, labels: ClassLabels, held: Integers, threads: int
    ) -> ClassResults:
        outcomes = predict_outcomes(near, labels, self.values[held], threads)
        return ClassResults.of(outcomes, self.labels)

    def assess_values(self, values: Floats, link: Any, held: Integers) -> ClassResults:
        return ClassResults.of(Outcomes.of_chances(self.values[held], values), self.labels)

    def main_classes(self) -> Integers:
        rows = self.values
        classes = heaviest_first(rows.tocoo(), 1)[1] if self.labels.soft else rows.indices
        return classes.astype(np.int64)

    def misses(self, values: Floats) -> Floats:
        misses: Floats = (values.argmax(axis=1) != self.main_classes()).astype(np.float64)
        return misses

    def losses(self, values: Floats, labels: Any) -> Floats:
        rows = self.values.tocoo()
        surprises = -rows.data * np.log(values[rows.coords].clip(1e-6, 1))
        return np.bincount(rows.row, surprises, len(values)).astype(np.float64)

    def score(self, details: Details, ranked: Integers) -> ScoredRows:
        chances = details.values
        return ScoredRows.of_classes(chances, self.main_classes(), chances.argmax(axis=1), ranked)

    def count(
        self, rows: ElectionRows, labels: ClassLabels, shares: Any, numbers: Integers
    ) -> tuple[Any, Floats, int]:
        """Return the votes, the total of each loss, and a checksum of the rows."""
        totals = predict_outcomes(rows.near, labels, rows.truth, rows.threads).totals(rows.weights)
        losses = np.array([totals[loss] for loss in BOUNDED_LOSSES])
        votes = sparse.csr_array(shares.T @ rows.truth)
        return votes, losses, checksum(rows.near, rows.truth, numbers)

    def summarise(
        self,
        sums: tuple[Any, Floats, int],
        sample: CountedSample,
        labels: ClassLabels,
        constraint: LabelConstraint,
        seed: int,
    ) -> ClassSummary:
        # Seeing one class does not show that there is no other.
        size, n_classes, votes = sample.n_labels, max(2, labels.n_classes), sums[0].sorted_indices()
        votes.resize((size, n_classes))
        drawn_classes = heaviest_first(self.values.tocoo(), 1)[1]
        winners = _core.predict(Membership.of_labels(labels.n_rows), labels, 1)[:size]
        hard = sparse.csr_array((np.ones(size), winners, np.arange(size + 1)), votes.shape)
        assumptions = (*sample.assumptions, "The classes were known beforehand.")
        return ClassSummary(
            replace(sample, assumptions=assumptions),
            votes,
            dict(zip(BOUNDED_LOSSES, sums[1].tolist(), strict=True)),
            _divergence(labels, constraint, size, drawn_classes, n_classes),
            label_divergence(hard, drawn_classes, n_classes),
            constraint,
            is_hard=self.loss is _core.Loss.absolute and constraint == FULL,
            has_soft_truth=self.labels.soft,
            seed=seed,
            checksum=sums[2],
        )


def predict_outcomes(near: Membership, labels: ClassLabels, truth: Any, threads: int) -> Outcomes:
    return Outcomes(truth, *_core.assess(near, labels, csr_arrays(truth), threads))


def checksum(near: Membership, truth: Any, numbers: Integers) -> int:
    """Return a sum over the rows that tells whether they come again with the same numbers.

    Distances are left out, as their last bit may differ.
    """
    classes = np.add.reduceat(truth.indices.astype(np.int64), truth.indptr[:-1])
    hashes = row_hashes(np.column_stack([near.representatives, classes]), FLOAT32)
    return int((hashes * (2 * numbers.astype(np.uint64) + np.uint64(1)) >> np.uint64(42)).sum())


def _divergence(
    labels: ClassLabels, constraint: LabelConstraint, size: int, drawn: Integers, n_classes: int
) -> float:
    """Return that of the first ``size`` labels from their prior, given the drawn rows' classes.

    The factors' prior is uniform, and is mixed with the full one as the labels are.
    """
    rows, alpha = labels.matrix()[:size], constraint.alpha
    direct = rows[:, : labels.n_classes]
    if constraint.rank is None:
        return label_divergence(direct, drawn, n_classes)
    # Classes without votes leave fewer groups, which the prior could not know.
    rank = min(constraint.rank, labels.n_rows)
    factored = label_divergence(rows[:, labels.n_classes :] / (1 - alpha), drawn[:0], rank)
    factored += label_divergence(sparse.csr_array(labels.groups), drawn[:0], n_classes)
    full = label_divergence(direct / alpha, drawn, n_classes) if alpha else 0
    return constraint.blend(factored, full)
