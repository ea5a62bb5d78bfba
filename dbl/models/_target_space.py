"""Numbers as labels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from dbl import _core
from dbl._inputs.targets import lengths
from dbl._types import Floats, Integers
from dbl.bounds._held_out import Holdout, TargetLosses
from dbl.bounds._in_sample import TargetSummary
from dbl.bounds._shapes import FULL, Shape
from dbl.models._counted import Tally
from dbl.models._drafts import Draft
from dbl.models._election import TargetLabels, elect_targets
from dbl.models._label_space import Voters
from dbl.models._learning.tasks import TargetTask
from dbl.models._membership import Membership
from dbl.models._target_factors import Offsets

FEW_DIRECTIONS = 16


@dataclass
class TargetSpace:
    truth: Floats
    """A row of outputs for each point."""
    is_flat: bool
    loss: _core.TargetLoss
    threads: int
    keeps_learned_labels: bool = True
    noun: str = "outputs"

    def __post_init__(self) -> None:
        self.width: int = self.truth.shape[1]

    def reweigh(self, rows: Integers, weights: Floats) -> Floats:
        return weights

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
        def offsets() -> Offsets:
            # Only elected labels have a certificate that needs them as short as the targets.
            reach = np.inf if draft.learned_labels else float(lengths(self.truth[rows]).max())
            return Offsets(full(), near(), weights, reach)

        @cache
        def subspace(count: int) -> tuple[Floats, Floats]:
            basis = offsets().subspace(count)
            # Learning damped the labels against noise, most of which the subspace leaves out.
            is_damped = draft.learned_labels and self.loss is _core.TargetLoss.squared
            return basis, offsets().gains(basis, self.truth[rows]) if is_damped else np.ones(
                len(basis)
            )

        def elect(shape: Shape) -> TargetLabels:
            if shape == FULL:
                return full()
            if shape.rank is None:
                assert shape.trace_norm is not None
                return offsets().limit_trace_norm(shape.trace_norm)
            # Subspaces are nested, so one serves all the lower ranks.
            count = min(-(-shape.rank // FEW_DIRECTIONS) * FEW_DIRECTIONS, self.width)
            basis, gains = (own[: shape.rank] for own in subspace(count))
            return offsets().project(basis, gains, shape.alpha)

        return elect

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

    def summarise(self, tally: Tally, labels: TargetLabels, shape: Shape) -> TargetSummary:
        misses = self._misses(tally.near, labels, tally.counted.rows())
        means = (np.sum(misses / len(misses)), lengths(misses / np.sqrt(len(misses))))
        longest = (lengths(self.truth).max(), lengths(labels.whole()).max())
        return TargetSummary(
            tally.sample, self.width, shape, self.loss.name, *map(float, (*means, *longest))
        )

    def _misses(self, near: Membership, labels: TargetLabels, rows: Integers) -> Floats:
        misses: Floats = lengths(
            _core.predict_targets(near, labels, self.threads) - self.truth[rows]
        )
        return misses
