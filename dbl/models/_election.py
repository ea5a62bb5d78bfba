"""The election: from the votes of the training rows to a label for every representative.

It reads the rows only through sums, so they may be one batch in memory or many in Dask. The rows of
earlier calls are gone, but for their weight at each representative, and they vote for its label as
it was. That is exact for k = 1, for winner-takes-all and for means.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from dbl import _core
from dbl._batches import added
from dbl._caching import cached_property
from dbl._inputs.matrices import csr_arrays
from dbl._model.labels import ClassLabels, TargetLabels
from dbl._model.membership import Membership
from dbl._types import CsrArrays, Floats, Integers
from dbl.models._parliament import Parliament

Poll = Callable[[Callable[["ElectionRows"], Any]], Any]
"""Makes one pass over the rows, and adds up a function's results. No row gives None."""


@dataclass(frozen=True)
class ElectionRows:
    """A batch of training rows, as an election among ``size`` representatives sees it."""

    near: Membership
    truth: Any
    weights: Floats
    size: int
    threads: int

    def shares(self) -> Any:
        """Return P, with a last column for the rows that reach no representative."""
        return self.near.matrix(self.size + 1)

    @cached_property
    def core(self) -> _core.ElectionRows:
        """For classes. It keeps what one step of the solver can spare the next."""
        labels = (csr_arrays(self.truth), self.truth.shape[1])
        return _core.ElectionRows(self.near, self.size, *labels, self.weights)


@dataclass(frozen=True)
class ClassVotes:
    """An entry for each representative and class that met in some row, in ascending order."""

    representatives: Integers
    classes: Integers
    amounts: Floats
    nearest: Floats
    """The distance of the nearest voter, which breaks ties."""

    def __add__(self, other: Self) -> "ClassVotes":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        representatives, classes, amounts, nearest = map(np.concatenate, pairs)
        order = np.lexsort((classes, representatives))
        is_new = np.diff(representatives[order], prepend=-1) | np.diff(classes[order], prepend=-1)
        starts = np.flatnonzero(is_new)
        return ClassVotes(
            representatives[order[starts]],
            classes[order[starts]],
            np.add.reduceat(amounts[order], starts),
            np.minimum.reduceat(nearest[order], starts),
        )

    def csr(self, size: int) -> CsrArrays:
        offsets = np.searchsorted(self.representatives, np.arange(size + 1))
        return offsets, self.classes, self.amounts


@dataclass(frozen=True)
class VoteTotals:
    """The votes behind a model's labels, in a form that further rows can be added to."""

    masses: Floats
    """The weight of each representative's votes, then that of all the rows."""
    unit: float
    """The user's weight that counts as 1."""
    is_learned: bool = False
    votes: ClassVotes | None = None
    """Kept where the winner takes all, since such a label forgets the minorities."""

    @classmethod
    def of_learning(cls, total: float, size: int, unit: float) -> Self:
        """Equal shares stand in for the true ones, which would take a search of every row."""
        return cls(np.append(np.full(size, total / size), total), unit, is_learned=True)

    def reseated(self, origins: Integers) -> "VoteTotals":
        """Follow the representatives, given the earlier number of each, or -1 for a new one."""
        masses, votes = (
            np.append(self.masses[origins] * (origins >= 0), self.masses[-1]),
            self.votes,
        )
        if votes is not None:  # new representatives come last in a single parliament
            kept = origins[origins >= 0]
            owners, *rest = (
                each[np.isin(votes.representatives, kept)] for each in vars(votes).values()
            )
            votes = ClassVotes(np.searchsorted(kept, owners), *rest)
        return replace(self, masses=masses, votes=votes)

    def label_masses(self) -> Floats:
        """Return the weight of the rows that use each row of L."""
        return np.append(self.masses[:-1], max(self.masses[-1] - self.masses[:-1].sum(), 0))


@dataclass(frozen=True)
class Election:
    """Who is elected, by which rows, and from which earlier result."""

    parliament: Parliament
    k: int
    poll: Poll
    totals: VoteTotals
    labels: Any
    """The earlier labels, which go with ``totals``. None in a first election."""
    max_passes: int | None
    """After the one that counts the votes. None allows as many as convergence takes."""
    threads: int

    def donors(self, has_votes: Any) -> Integers:
        """Return whose label each representative takes: p if it reaches none that has votes."""
        nearest = self.parliament.nearest_among(has_votes, self.threads)
        return np.where(nearest < 0, len(self.parliament), nearest)


def count_class_votes(rows: ElectionRows, is_ranked: bool) -> tuple[ClassVotes, Floats, Floats]:
    """Return the votes, the masses and the weight of each class. Ranked votes favour near rows."""
    (offsets, classes, amounts), ranked, nearest = rows.core.votes()
    representatives = np.repeat(np.arange(rows.size), np.diff(offsets))
    masses = np.append(np.bincount(representatives, amounts, rows.size), rows.weights.sum())
    votes = ClassVotes(representatives, classes, ranked if is_ranked else amounts, nearest)
    return votes, masses, rows.truth.T @ rows.weights


def elect_classes(election: Election, loss: _core.Loss) -> tuple[ClassLabels, VoteTotals]:
    size, before, is_hard = len(election.parliament), election.totals, loss is _core.Loss.absolute
    count = partial(count_class_votes, is_ranked=not is_hard)
    sums, earlier_rows = election.poll(count), None
    if election.labels is not None:
        labels, each_alone = election.labels.matrix(), Membership.of_labels(size + 1)
        earlier_rows = ElectionRows(each_alone, labels, before.masses, size, election.threads)
        class_weights = before.masses[-1] * labels[[size]].toarray()[0]
        sums = added(sums, (before.votes or count(earlier_rows)[0], before.masses, class_weights))
    votes, masses, class_weights = sums
    if is_hard:
        offsets, classes, shares = _core.winners(votes.csr(size), votes.nearest)
    else:
        offsets, classes, shares = _minimise(election, earlier_rows, votes, masses[-1], loss)
    elected = sparse.csr_array((shares, classes, offsets), (size, len(class_weights)))
    elected.eliminate_zeros()
    frequencies = shares_of(class_weights)
    isolated = np.arange(len(frequencies)) == frequencies.argmax() if is_hard else frequencies
    table = sparse.vstack([elected, sparse.csr_array(np.array([isolated, frequencies]))], "csr")
    rows = np.append(election.donors(np.diff(elected.indptr) > 0), size + 1)
    totals = VoteTotals(masses, before.unit, votes=votes if is_hard else None)
    return ClassLabels(csr_arrays(table[rows]), len(frequencies)), totals


def _minimise(
    election: Election,
    earlier_rows: ElectionRows | None,
    votes: ClassVotes,
    total_weight: float,
    loss: _core.Loss,
) -> CsrArrays:
    offsets, classes, ranked = votes.csr(len(election.parliament))
    solver = _core.SimplexSolver((offsets, classes, ranked), loss)
    if election.k == 1:  # the solver then starts at the minimum
        return solver.labels()
    tolerance = _core.election_tolerance * total_weight
    for _ in range(election.max_passes or _core.most_election_steps):
        measure = partial(_slope, probe=(offsets, classes, solver.probe()), loss=loss)
        slope = added(election.poll(measure), earlier_rows and measure(earlier_rows))
        if (gap := solver.step(slope[0], slope[1], tolerance, election.threads)) <= tolerance:
            break
    if election.max_passes is None and not gap <= tolerance:
        message = (
            f"the {loss.name} election stopped up to {gap / total_weight:.1g} above its minimum"
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return solver.labels()


def _slope(rows: ElectionRows, probe: CsrArrays, loss: _core.Loss) -> tuple[Floats, Floats]:
    return rows.core.slope(probe, loss, rows.threads)


def shares_of(class_weights: Floats) -> Floats:
    # Summed without the zeros, since a class of held-out rows alone must not change one bit.
    return class_weights / float(class_weights[class_weights > 0].sum())


def class_frequencies(labels: Any, weights: Floats) -> Floats:
    return shares_of(labels.T @ (weights / weights.max()))


@dataclass(frozen=True)
class TargetVotes:
    """The centre of each representative's voters and then of all the rows, with their weights."""

    centres: Floats
    masses: Floats
    lowest: Floats
    highest: Floats

    @classmethod
    def of(cls, rows: ElectionRows, loss: _core.TargetLoss) -> Self:
        targets, weights = rows.truth, rows.weights
        elected = _core.elect_targets(rows.near, rows.size, targets, weights, loss, rows.threads)
        centres = np.vstack([elected, target_centre(targets, weights, loss)])
        masses = np.append((rows.shares().T @ weights)[:-1], weights.sum())
        masses[np.isnan(centres[:, 0])] = 0
        return cls(np.nan_to_num(centres), masses, targets.min(axis=0), targets.max(axis=0))

    def __add__(self, other: Self) -> "TargetVotes":
        """Pool the means. Medians cannot be pooled."""
        masses = self.masses + other.masses
        start = np.where(self.masses[:, None] > 0, self.centres, other.centres)
        pull = other.masses / masses.clip(min=1e-300)
        centres = start + pull[:, None] * (other.centres - start)
        box = np.minimum(self.lowest, other.lowest), np.maximum(self.highest, other.highest)
        return TargetVotes(centres, masses, *box)


def count_target_votes(election: Election, loss: _core.TargetLoss) -> TargetVotes:
    labels, earlier = election.labels, None
    if labels is not None:
        earlier = TargetVotes(labels.rows, election.totals.masses, labels.lowest, labels.highest)
    votes: TargetVotes = added(earlier, election.poll(partial(TargetVotes.of, loss=loss)))
    return votes


def elect_targets(election: Election, loss: _core.TargetLoss) -> tuple[TargetLabels, VoteTotals]:
    votes = count_target_votes(election, loss)
    rows = np.append(election.donors(votes.masses[:-1] > 0), len(election.parliament))
    centres = votes.centres[rows].clip(votes.lowest, votes.highest)
    labels = TargetLabels(centres, votes.lowest, votes.highest)
    return labels, VoteTotals(votes.masses, election.totals.unit)


def target_centre(targets: Floats, weights: Floats, loss: _core.TargetLoss) -> Floats:
    """Return the mean or the geometric median: the label of a parliament of one."""
    everyone = Membership(np.zeros((len(targets), 1)), np.zeros((len(targets), 1), np.int64))
    centre: Floats = _core.elect_targets(everyone, 1, targets, weights, loss, 1)[0]
    return centre
