"""Numbers as labels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import sparse

from dbl import _core
from dbl._inputs.targets import lengths
from dbl._types import Floats, Integers
from dbl.bounds._held_out import Holdout, TargetLosses
from dbl.bounds._in_sample import Sample, TargetSummary
from dbl.bounds._shapes import FULL, Shape
from dbl.models._drafts import Draft
from dbl.models._election import TargetLabels, elect_targets
from dbl.models._label_space import Voters
from dbl.models._learning.tasks import TargetTask
from dbl.models._membership import Membership
from dbl.models._target_factors import TargetFactors
from dbl.models._turnout import Batch, Turnout
from dbl.models._updates import Update


@dataclass(frozen=True)
class Misses:
    """Sums over some rows, in a form that cannot overflow."""

    n_rows: int
    mean: float
    root_mean_square: float
    longest_target: float

    def __add__(self, other: "Misses") -> "Misses":
        n_rows = self.n_rows + other.n_rows
        shares = np.array([self.n_rows, other.n_rows]) / max(n_rows, 1)
        mean = np.sum(shares * [self.mean, other.mean])
        root = lengths(np.sqrt(shares) * [self.root_mean_square, other.root_mean_square])
        return Misses(
            n_rows, float(mean), float(root), max(self.longest_target, other.longest_target)
        )


@dataclass
class TargetSpace:
    truth: Floats
    """A row of outputs for each point."""
    is_flat: bool
    loss: _core.TargetLoss
    threads: int
    keeps_learned_labels: bool = True
    noun: str = "outputs"
    is_hard: bool = False

    def __post_init__(self) -> None:
        self.width: int = self.truth.shape[1]
        self.adds_up = self.loss is _core.TargetLoss.squared

    def reweigh(self, rows: Integers, weights: Floats) -> Floats:
        return weights

    def factors(self, rows: Integers) -> Floats:
        return np.ones(len(rows))

    def batch(self, near: Membership, rows: Integers, weights: Floats) -> Batch:
        return Batch(near, self.truth[rows], weights)

    def shown(self, rows: Integers) -> Any:
        return self.truth[rows, 0] if self.is_flat else self.truth[rows]

    def width_seen(self, voters: Voters) -> int:
        return self.width

    def task(self, voters: Voters) -> TargetTask:
        return TargetTask(self.truth[voters.rows], voters.weights, self.loss)

    def election(self, draft: Draft) -> Callable[[Shape], TargetLabels]:
        rows, weights = draft.voters.rows, draft.voters.weights
        near = cache(partial(draft.near, rows))

        @cache
        def full() -> TargetLabels:
            return draft.learned_labels or elect_targets(
                draft.parliament, near(), self.truth[rows], weights, self.loss, self.threads
            )

        @cache
        def factors() -> TargetFactors:
            shares, targets = near().matrix(len(draft.parliament) + 1), self.truth[rows]
            if draft.learned_labels is None:  # their certificate needs them as short as the targets
                return TargetFactors(full(), shares, weights, float(lengths(targets).max()))
            # Learning damped the labels against noise, most of which the subspace leaves out.
            is_squared = self.loss is _core.TargetLoss.squared
            return TargetFactors(full(), shares, weights, np.inf, targets if is_squared else None)

        return lambda shape: full() if shape == FULL else factors().labels(shape)

    def update(self, update: Update, labels: TargetLabels, k: int) -> tuple[TargetLabels, Turnout]:
        return update.targets(labels)

    def restart(self, labels: TargetLabels, turnout: Turnout) -> tuple[TargetLabels, Turnout]:
        full = TargetLabels(labels.whole(), labels.lowest, labels.highest)
        return full, turnout if turnout.is_learned else turnout.emptied()

    def factored(self, full: TargetLabels, turnout: Turnout, shape: Shape) -> TargetLabels:
        reach = np.inf if turnout.is_learned else float(lengths(full.rows).max())
        shares = sparse.eye_array(len(full.rows), format="csr")
        return TargetFactors(full, shares, turnout.own_masses(), reach).labels(shape)

    def errors(self, near: Membership, labels: TargetLabels, rows: Integers) -> Floats:
        misses = self._misses(near, labels, rows)
        if self.loss is _core.TargetLoss.absolute:
            return misses
        if misses.max() > 1e150 or 0 < misses.max() < 1e-150:
            raise ValueError("the squared errors of the candidates are beyond float64; rescale y")
        return misses**2

    def measure(
        self, near: Membership, labels: TargetLabels, rows: Integers, holdout: Holdout
    ) -> TargetLosses:
        predictions = _core.predict_targets(near, labels, self.threads)
        return TargetLosses.measure(
            predictions, self.truth[rows], self.truth, labels.reach(), holdout
        )

    def count(
        self, near: Membership, shares: Any, labels: TargetLabels, rows: Integers, first: int
    ) -> Misses:
        misses = self._misses(near, labels, rows)
        mean, root = np.sum(misses / len(misses)), lengths(misses / np.sqrt(len(misses)))
        return Misses(len(rows), float(mean), float(root), float(lengths(self.truth).max()))

    def summarise(
        self,
        counts: Misses,
        sample: Sample,
        labels: TargetLabels,
        shape: Shape,
        drawn: Integers,
        seed: int,
    ) -> TargetSummary:
        longest = (counts.longest_target, float(lengths(labels.whole()).max()))
        return TargetSummary(
            sample,
            self.width,
            shape,
            self.loss.name,
            counts.mean,
            counts.root_mean_square,
            *longest,
        )

    def _misses(self, near: Membership, labels: TargetLabels, rows: Integers) -> Floats:
        misses: Floats = lengths(
            _core.predict_targets(near, labels, self.threads) - self.truth[rows]
        )
        return misses
