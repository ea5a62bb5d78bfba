"""Elections from sums over batches of rows, for a parliament that stays as it is.

Earlier voters are known only by their mass, and hold each label where it was. For k = 1 that is
exact, and so it is for winner-takes-all and for means.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from dbl import _core
from dbl._inputs.labels import heaviest_first
from dbl._inputs.matrices import csr_arrays
from dbl._types import Floats
from dbl.models._election import ClassLabels, TargetLabels, complete_classes, complete_targets
from dbl.models._learning.tasks import SCORED_CLASSES
from dbl.models._parliament import Parliament
from dbl.models._turnout import Batch, Poll, Turnout, Votes, added


@dataclass(frozen=True)
class Update:
    parliament: Parliament
    turnout: Turnout
    """Of the earlier voters."""
    poll: Poll
    n_passes: int
    """The most, after the one that counts the votes."""
    threads: int

    def classes(self, labels: ClassLabels, loss: _core.Loss, k: int) -> tuple[ClassLabels, Turnout]:
        size, before = len(self.parliament), self.turnout.masses
        is_hard = loss is _core.Loss.absolute
        counted = self.poll(partial(_class_votes, size=size, is_hard=is_hard))
        if counted is None:  # no row had any weight
            return labels, self.turnout
        amounts, votes = counted
        turnout = replace(
            self.turnout,
            masses=before + amounts.sum(axis=1),
            votes=added(self.turnout.votes, votes),
        )
        held = sparse.csr_array(labels.matrix() * before[:, None])
        shares = sparse.csr_array((held + amounts) * _inverse(turnout.masses)[:, None])
        shares.sum_duplicates()
        shares.eliminate_zeros()
        if labels.holds_scores:
            return self._scores(labels, amounts[:size], shares[size:]), turnout
        if turnout.votes is not None:
            elected = turnout.votes.winners(size, labels.n_classes)
        elif k == 1:
            elected = shares[:size]
        else:
            minimize = self._brier if loss is _core.Loss.brier else self._log
            elected = minimize(shares, held, amounts, turnout.masses)[:size]
            elected.eliminate_zeros()
        frequencies = shares[size:].toarray()[0]
        return complete_classes(self.parliament, elected, frequencies, loss, self.threads), turnout

    def _brier(self, start: Any, held: Any, amounts: Any, masses: Floats) -> Any:
        rows, columns = start.tocoo().coords
        wanted, steps = (held + amounts)[rows, columns], _inverse(masses)[rows]

        def descend(values: Floats) -> Floats:
            pooled = self.poll(partial(_pooled_votes, labels=_with_values(start, values)))
            slopes = pooled + self.turnout.masses[rows] * values - wanted
            return _onto_simplices(values - steps * slopes, rows)

        return _with_values(start, _accelerated(descend, start.data, self.n_passes))

    def _log(self, start: Any, held: Any, amounts: Any, masses: Floats) -> Any:
        """By expectation maximisation."""
        (rows, columns), labels = start.tocoo().coords, start
        for _ in range(self.n_passes):
            explained = labels.data * self.poll(partial(_likelihood_slopes, labels=labels))
            values = held[rows, columns] + explained
            labels = _with_values(start, values * _inverse(np.bincount(rows, values))[rows])
        return labels

    def _scores(self, labels: ClassLabels, amounts: Any, frequencies: Any) -> ClassLabels:
        """By iterative scaling, with a Gaussian prior around the earlier scores."""
        first = labels.matrix()[:-1]
        rows, columns, _, _ = heaviest_first(amounts.tocoo(), SCORED_CLASSES)
        start = first + sparse.csr_array((np.full(len(rows), 1e-6), (rows, columns)), first.shape)
        start.sum_duplicates()
        rows, columns = start.tocoo().coords
        # A row's log loss has a curvature of at most 1/4 in each score.
        wanted, stiffness = amounts[rows, columns], self.turnout.masses[rows] / 4 + 0.5

        def labelled(values: Floats) -> ClassLabels:
            whole = sparse.vstack([_with_values(start, values), frequencies], format="csr")
            return labels._replace(rows=csr_arrays(whole))

        values = start.data
        for _ in range(self.n_passes):
            expected = self.poll(partial(_expected_votes, labels=labelled(values)))
            lead = values - start.data
            ratios = (wanted + stiffness * (1 - lead.clip(max=0))) / (
                expected + stiffness * (1 + lead.clip(min=0))
            )
            values = np.maximum(values + np.log(ratios), 1e-6)
        return labelled(values)

    def targets(self, labels: TargetLabels) -> tuple[TargetLabels, Turnout]:
        """Under the squared loss."""
        before = self.turnout.masses
        misses, masses, box = self.poll(partial(_target_votes, rows=labels.rows))
        turnout = replace(self.turnout, masses=before + masses)
        steps = _inverse(turnout.masses)[:, None]
        means = labels.rows + steps * misses
        box += Box(labels.lowest, labels.highest)
        if not turnout.is_learned:
            means[turnout.masses == 0] = np.nan
            whole = complete_targets(
                self.parliament, means[:-1], means[-1], box.lowest, box.highest, self.threads
            )
            return whole, turnout

        def descend(rows: Floats) -> Floats:
            pooled = self.poll(partial(_pooled_misses, rows=rows))
            moved: Floats = rows + steps * (pooled - before[:, None] * (rows - labels.rows))
            return moved

        rows = np.vstack([_accelerated(descend, labels.rows, self.n_passes)[:-1], means[-1]])
        return TargetLabels(rows, box.lowest, box.highest), turnout


@dataclass(frozen=True)
class Box:
    lowest: Floats
    highest: Floats

    def __add__(self, other: "Box") -> "Box":
        return Box(np.minimum(self.lowest, other.lowest), np.maximum(self.highest, other.highest))


def _accelerated(descend: Callable[[Floats], Floats], start: Floats, count: int) -> Floats:
    """Take steps with Nesterov's momentum."""
    last = ahead = start
    for done in range(count):
        values = descend(ahead)
        last, ahead = values, values + (done + 1) / (done + 4) * (values - last)
    return last


def _class_votes(batch: Batch, size: int, is_hard: bool) -> tuple[Any, Votes | None]:
    return batch.ballots(size) @ batch.truth, Votes.of(batch, size) if is_hard else None


def _pooled_votes(batch: Batch, labels: Any) -> Floats:
    shares = batch.near.matrix(labels.shape[0])
    return _votes_at(labels, shares, batch.weights, shares @ labels)


def _likelihood_slopes(batch: Batch, labels: Any) -> Floats:
    shares, truth = batch.near.matrix(labels.shape[0]), batch.truth
    chances = (shares @ labels)[truth.tocoo().coords]
    return _votes_at(
        labels, shares, batch.weights, _with_values(truth, truth.data * _inverse(chances))
    )


def _expected_votes(batch: Batch, labels: ClassLabels) -> Floats:
    shares, scores = batch.near.matrix(labels.n_rows), labels.matrix()
    scored = shares @ scores
    chances = _core.assess(batch.near, labels, csr_arrays(scored), 1)[2]
    return _votes_at(scores[:-1], shares, batch.weights, _with_values(scored, chances))


def _votes_at(entries: Any, shares: Any, weights: Floats, truth: Any) -> Floats:
    """Return P'Y at the stored entries of a label matrix."""
    weighted = _with_values(truth, truth.data * np.repeat(weights, np.diff(truth.indptr)))
    votes: Floats = sparse.csr_array(shares.T @ weighted)[entries.tocoo().coords]
    return votes


def _target_votes(batch: Batch, rows: Floats) -> tuple[Floats, Floats, Box]:
    """Offsets from one target are added up, so that a common offset costs no digits."""
    ballots, origin = batch.ballots(len(rows) - 1), batch.truth[0]
    masses = ballots.sum(axis=1)
    misses = ballots @ (batch.truth - origin) + masses[:, None] * (origin - rows)
    return misses, masses, Box(batch.truth.min(axis=0), batch.truth.max(axis=0))


def _pooled_misses(batch: Batch, rows: Floats) -> Floats:
    shares = batch.near.matrix(len(rows))
    misses: Floats = shares.T @ (batch.weights[:, None] * (batch.truth - shares @ rows))
    return misses


def _onto_simplices(values: Floats, rows: Any) -> Floats:
    """Project each row's entries onto the simplex, by Michelot's method."""
    is_kept = np.ones(len(values), bool)
    while True:
        shifts = (np.bincount(rows, values * is_kept) - 1) * _inverse(np.bincount(rows, is_kept))
        shifted: Floats = np.where(is_kept, values - shifts[rows], 0)
        if (shifted >= 0).all():
            return shifted
        is_kept &= shifted > 0


def _with_values(matrix: Any, values: Floats) -> Any:
    return sparse.csr_array((values, matrix.indices.copy(), matrix.indptr.copy()), matrix.shape)


def _inverse(values: Any) -> Floats:
    inverses: Floats = np.divide(1.0, values, out=np.zeros(values.shape), where=values > 1e-300)
    return inverses
