"""The votes behind a model's labels, in a form that further rows can be added to."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from dbl import _core
from dbl._inputs.matrices import csr_arrays
from dbl._types import Floats, Integers
from dbl.models._membership import Membership


class Batch(NamedTuple):
    """Some voters."""

    near: Membership
    truth: Any
    weights: Floats

    def ballots(self, size: int) -> Any:
        """Return P, transposed and weighted. A further row has every voter's whole weight."""
        shares = self.near.matrix(size + 1)[:, :size].T * self.weights
        return sparse.vstack([shares, sparse.csr_array(self.weights[None])], format="csr")


Poll = Callable[[Callable[[Batch], Any]], Any]
"""Adds up a function's results over all batches. Each call is one pass over the rows."""


@dataclass(frozen=True)
class Votes:
    """What winner-takes-all needs: an entry for each representative and class that met."""

    representatives: Integers
    classes: Integers
    amounts: Floats
    nearest: Floats
    """The distance of the nearest voter, which breaks ties."""

    @classmethod
    def of(cls, batch: Batch, size: int) -> Self:
        labels = (csr_arrays(batch.truth), batch.truth.shape[1])
        (offsets, classes, shares), nearest = _core.count_votes(
            batch.near, size, *labels, batch.weights
        )
        representatives = np.repeat(np.arange(size), np.diff(offsets))
        return cls(representatives, classes, shares * batch.weights.sum(), nearest)

    def __add__(self, other: Self) -> "Votes":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        representatives, classes, amounts, nearest = map(np.concatenate, pairs)
        order = np.lexsort((classes, representatives))
        is_new = np.diff(representatives[order], prepend=-1) | np.diff(classes[order], prepend=-1)
        starts = np.flatnonzero(is_new)
        return Votes(
            representatives[order[starts]],
            classes[order[starts]],
            np.add.reduceat(amounts[order], starts),
            np.minimum.reduceat(nearest[order], starts),
        )

    def winners(self, size: int, n_classes: int) -> Any:
        offsets = np.searchsorted(self.representatives, np.arange(size + 1))
        offsets, columns, ones = _core.winners((offsets, self.classes, self.amounts), self.nearest)
        return sparse.csr_array((ones, columns, offsets), (size, n_classes))


@dataclass(frozen=True)
class Turnout:
    masses: Floats
    """The weight of each representative's votes, then that of all voters."""
    unit: float
    """The user's weight that counts as 1."""
    is_learned: bool
    votes: Votes | None = None

    @classmethod
    def of(cls, batch: Batch, size: int, unit: float, is_hard: bool) -> Self:
        masses = batch.near.matrix(size + 1).T @ batch.weights
        masses[-1] = batch.weights.sum()
        return cls(masses, unit, False, Votes.of(batch, size) if is_hard else None)

    @classmethod
    def of_learning(cls, total: float, size: int, unit: float) -> Self:
        """Equal shares stand in for the true ones, which would take a search of every row."""
        return cls(np.append(np.full(size, total / size), total), unit, True)

    def emptied(self) -> "Turnout":
        return Turnout(np.zeros(len(self.masses)), self.unit, False)

    def own_masses(self) -> Floats:
        """Return the weight of the voters that use each row of L."""
        return np.append(self.masses[:-1], max(self.masses[-1] - self.masses[:-1].sum(), 0))


def added(first: Any, second: Any) -> Any:
    """Add two results of a pass. Tuples are added part by part, and None is nothing."""
    if first is None or second is None:
        return second if first is None else first
    return tuple(map(added, first, second)) if type(first) is tuple else first + second
