"""Classes as labels."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import sparse

from dbl import _core
from dbl._inputs.labels import Labels, heaviest_first, read_class_weights, weigh_classes
from dbl._inputs.matrices import csr_arrays
from dbl._types import Floats, Integers
from dbl.bounds._held_out import BOUNDED_LOSSES, ClassLosses, Holdout, Outcomes
from dbl.bounds._in_sample import ClassSummary, Sample, label_divergence
from dbl.bounds._shapes import FULL, Shape
from dbl.models._class_factors import ClassFactors
from dbl.models._counted import checksum
from dbl.models._drafts import Draft
from dbl.models._election import ClassLabels, class_frequencies, elect_classes
from dbl.models._label_space import Voters
from dbl.models._learning.tasks import ClassTask
from dbl.models._membership import Membership
from dbl.models._turnout import Batch, Turnout
from dbl.models._updates import Update


@dataclass
class ClassSpace:
    truth: Labels
    loss: _core.Loss
    class_weight: Any
    keeps_learned_labels: bool
    threads: int
    noun: str = "classes"
    adds_up: bool = True

    def __post_init__(self) -> None:
        self.width = len(self.truth.classes)
        self.is_hard = self.loss is _core.Loss.absolute

    def reweigh(self, rows: Integers, weights: Floats) -> Floats:
        if self.class_weight is None:
            return weights
        return weigh_classes(self.class_weight, self.truth.classes, self.truth.rows[rows], weights)

    def factors(self, rows: Integers) -> Floats:
        if not isinstance(self.class_weight, Mapping):
            return np.ones(len(rows))
        factors: Floats = self.truth.rows[rows] @ read_class_weights(
            self.class_weight, self.truth.classes
        )
        return factors

    def batch(self, near: Membership, rows: Integers, weights: Floats) -> Batch:
        return Batch(near, self.truth.rows[rows], weights)

    def shown(self, rows: Integers) -> Any:
        own = self.truth.rows[rows]
        return own.toarray() if self.truth.soft else self.truth.classes[own.indices]

    def width_seen(self, voters: Voters) -> int:
        return int(
            np.count_nonzero(class_frequencies(self.truth.rows[voters.rows], voters.weights))
        )

    def task(self, voters: Voters) -> ClassTask:
        return ClassTask(self.truth.rows[voters.rows], voters.weights)

    def election(self, draft: Draft) -> Callable[[Shape], ClassLabels]:
        truth, weights = self.truth.rows[draft.voters.rows], draft.voters.weights
        near = cache(partial(draft.near, draft.voters.rows))

        @cache
        def full() -> ClassLabels:
            return elect_classes(draft.parliament, near(), truth, weights, self.loss, self.threads)

        @cache
        def factors() -> ClassFactors:
            # Uneven weights tell as much as fewer rows would.
            relative = weights / weights.max()
            counts = sparse.diags_array(relative * (relative.sum() / np.sum(relative**2))) @ truth
            shares = near().matrix(len(draft.parliament) + 1)
            return ClassFactors(shares, counts, full, draft.is_trial)

        return lambda shape: (
            (draft.learned_labels or full()) if shape == FULL else factors().labels(shape)
        )

    def update(self, update: Update, labels: ClassLabels, k: int) -> tuple[ClassLabels, Turnout]:
        return update.classes(labels, self.loss, k)

    def restart(self, labels: ClassLabels, turnout: Turnout) -> tuple[ClassLabels, Turnout]:
        blank = ClassLabels(csr_arrays(sparse.csr_array((labels.n_rows, self.width))), self.width)
        return (labels, turnout) if labels.holds_scores else (blank, turnout.emptied())

    def factored(self, full: ClassLabels, turnout: Turnout, shape: Shape) -> ClassLabels:
        votes = turnout.votes
        counts = sparse.diags_array(turnout.own_masses()) @ full.matrix()
        if votes is not None:  # hard labels have forgotten the minorities
            counts = sparse.csr_array(
                (votes.amounts, (votes.representatives, votes.classes)), counts.shape
            )
        return ClassFactors(
            sparse.eye_array(full.n_rows, format="csr"), counts, lambda: full, False
        ).labels(shape)

    def errors(self, near: Membership, labels: ClassLabels, rows: Integers) -> Floats:
        return assess(near, labels, self.truth.rows[rows], self.threads).brier_losses()

    def measure(
        self, near: Membership, labels: ClassLabels, rows: Integers, holdout: Holdout
    ) -> ClassLosses:
        outcomes = assess(near, labels, self.truth.rows[rows], self.threads)
        return ClassLosses.measure(outcomes, self.truth, holdout)

    def count(
        self, near: Membership, shares: Any, labels: ClassLabels, rows: Integers, first: int
    ) -> tuple[Any, Floats, int]:
        truth = self.truth.rows[rows]
        totals = assess(near, labels, truth, self.threads).totals(np.ones(len(rows)))
        sums = np.array([totals[loss] for loss in BOUNDED_LOSSES])
        return sparse.csr_array(shares.T @ truth), sums, checksum(near, truth, first + rows)

    def summarise(
        self,
        counts: tuple[Any, Floats, int],
        sample: Sample,
        labels: ClassLabels,
        shape: Shape,
        drawn: Integers,
        seed: int,
    ) -> ClassSummary:
        # Seeing one class does not show that there is no other.
        size, classes = sample.n_labels, max(2, self.width)
        votes = counts[0].sorted_indices()
        votes.resize((size, classes))
        own = heaviest_first(self.truth.rows[drawn].tocoo(), 1)[1]
        winners = _core.predict(Membership.of_labels(labels.n_rows), labels, self.threads)[:size]
        hard = sparse.csr_array((np.ones(size), winners, np.arange(size + 1)), votes.shape)
        return ClassSummary(
            replace(
                sample, assumptions=(*sample.assumptions, "The classes were known beforehand.")
            ),
            votes,
            dict(zip(BOUNDED_LOSSES, counts[1].tolist(), strict=True)),
            _divergence(labels, shape, size, own, classes),
            label_divergence(hard, own, classes),
            shape,
            is_hard=self.is_hard and shape == FULL,
            has_soft_truth=self.truth.soft,
            seed=seed,
            checksum=counts[2],
        )


def assess(near: Membership, labels: ClassLabels, truth: Any, threads: int) -> Outcomes:
    return Outcomes(truth, *_core.assess(near, labels, csr_arrays(truth), threads))


def _divergence(labels: ClassLabels, shape: Shape, size: int, own: Integers, classes: int) -> float:
    """Of the first ``size`` rows. The factors' prior is uniform, and is mixed as the labels are."""
    rows, nobody = labels.matrix()[:size], own[:0]
    direct = rows[:, : labels.n_classes]
    if shape.rank is None:
        return label_divergence(direct, own, classes)
    memberships = rows[:, labels.n_classes :] / (1 - shape.alpha)
    # Classes without votes leave fewer groups, which the prior could not know.
    rank = min(shape.rank, labels.n_rows)
    factored = label_divergence(memberships, nobody, rank)
    factored += label_divergence(sparse.csr_array(labels.groups), nobody, classes)
    full = label_divergence(direct / shape.alpha, own, classes) if shape.alpha else 0
    return shape.blend(factored, full)
