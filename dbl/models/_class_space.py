"""Classes as labels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import sparse

from dbl import _core
from dbl._inputs.labels import Labels, heaviest_first, weigh_classes
from dbl._inputs.matrices import csr_arrays
from dbl._types import Floats, Integers
from dbl.bounds._held_out import ClassLosses, Holdout, Outcomes
from dbl.bounds._in_sample import ClassSummary, label_divergence
from dbl.bounds._shapes import FULL, Shape
from dbl.models import _class_factors
from dbl.models._counted import Tally, checksum
from dbl.models._drafts import Draft
from dbl.models._election import ClassLabels, class_frequencies, elect_classes
from dbl.models._label_space import Voters
from dbl.models._learning.tasks import ClassTask
from dbl.models._membership import Membership


@dataclass
class ClassSpace:
    truth: Labels
    loss: _core.Loss
    class_weight: Any
    keeps_learned_labels: bool
    threads: int
    noun: str = "classes"

    def __post_init__(self) -> None:
        self.width = len(self.truth.classes)

    def reweigh(self, rows: Integers, weights: Floats) -> Floats:
        if self.class_weight is None:
            return weights
        return weigh_classes(self.class_weight, self.truth.classes, self.truth.rows[rows], weights)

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
        def votes() -> _class_factors.Votes:
            return _class_factors.Votes(near().matrix(len(draft.parliament) + 1), truth, weights)

        factors = cache(lambda rank: votes().factorize(rank))

        def elect(shape: Shape) -> ClassLabels:
            if shape == FULL:
                return draft.learned_labels or full()
            if shape.trace_norm is not None:
                return votes().limit_trace_norm(full(), shape.trace_norm, draft.is_trial)
            return _class_factors.mix(
                factors(shape.rank), full() if shape.alpha else None, shape.alpha
            )

        return elect

    def errors(self, near: Membership, labels: ClassLabels, rows: Integers) -> Floats:
        return assess(near, labels, self.truth.rows[rows], self.threads).brier_losses()

    def measure(
        self, near: Membership, labels: ClassLabels, rows: Integers, holdout: Holdout
    ) -> ClassLosses:
        outcomes = assess(near, labels, self.truth.rows[rows], self.threads)
        return ClassLosses.measure(outcomes, self.truth, holdout)

    def summarise(self, tally: Tally, labels: ClassLabels, shape: Shape) -> ClassSummary:
        truth, size = self.truth.rows[tally.counted.rows()], tally.counted.n_labels
        sample = tally.sample
        # Seeing one class does not show that there is no other.
        classes = max(2, self.width)
        votes = sparse.csr_array(tally.shares.T @ truth)
        votes.resize((size, classes))
        own = heaviest_first(self.truth.rows[tally.drawn].tocoo(), 1)[1]
        winners = _core.predict(Membership.of_labels(labels.n_rows), labels, self.threads)[:size]
        hard = sparse.csr_array((np.ones(size), winners, np.arange(size + 1)), votes.shape)
        return ClassSummary(
            replace(
                sample, assumptions=(*sample.assumptions, "The classes were known beforehand.")
            ),
            votes,
            assess(tally.near, labels, truth, self.threads).totals(np.ones(sample.n_rows)),
            _divergence(labels, shape, size, own, classes),
            label_divergence(hard, own, classes),
            shape,
            is_single=tally.near.distances.shape[1] == 1,
            is_hard=self.loss is _core.Loss.absolute and shape == FULL,
            has_soft_truth=self.truth.soft,
            seed=tally.seed,
            checksum=checksum(tally.near, truth),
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
