"""Finding the rows of rare classes and categories, which a uniform sample would miss."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dbl._batches import ranks_within
from dbl._inputs.hashes import as_table, row_hashes
from dbl._inputs.tables import Table
from dbl._types import Floats, Integers
from dbl.models._learning.encoding import least_count
from dbl.models._learning.vocabulary import MOST_KEYS
from dbl.models._rows import Batch

ROWS_OF_A_CLASS, ROWS_OF_A_CATEGORY, ROWS_OF_AN_END = 32, 8, 8
OUTPUTS_WITH_EXTREMES = 16
CLASSES, EXTREMES = -1, -2
"""These stand in for the number of a column."""


class Members(NamedTuple):
    """The first few rows of each key, by priority."""

    keys: NDArray[Any]
    priorities: NDArray[Any]
    numbers: Integers
    quota: int

    def first(self) -> "Members":
        kept = ranks_within(self.keys, self.priorities) < self.quota
        return Members(self.keys[kept], self.priorities[kept], self.numbers[kept], self.quota)

    def joined(self, other: "Members") -> "Members":
        keys, priorities, numbers = map(np.append, self[:3], other[:3])
        return Members(keys, priorities, numbers, self.quota).first()

    def n_rows_of_key(self) -> Integers:
        """Up to the quota, for each member."""
        _, places, counts = np.unique(self.keys, return_inverse=True, return_counts=True)
        return counts[places]


@dataclass(frozen=True)
class RareRows:
    """Members for each column of text, and for the classes or a regressor's extreme targets."""

    by_column: dict[int, Members | None]
    """None for a column with too many values to be one of categories."""

    @classmethod
    def of(cls, batch: Batch) -> Self:
        """These are training rows. Their priorities follow from their numbers alone."""
        numbers, values = batch.numbers, batch.truth.values
        priorities, found = row_hashes(numbers[:, None]), dict[int, Members | None]()
        if isinstance(values, np.ndarray):
            found[EXTREMES] = _extremes(values[:, :OUTPUTS_WITH_EXTREMES], numbers)
        else:
            rows, classes = values.nonzero()
            members = Members(classes, priorities[rows], numbers[rows], ROWS_OF_A_CLASS)
            found[CLASSES] = members.first()
        if isinstance(batch.points, Table):
            keys, is_text = as_table(batch.points), batch.points.is_text
            for column in np.flatnonzero(is_text.any(axis=0)).tolist():
                rows = np.flatnonzero(is_text[:, column])
                members = Members(
                    keys[rows, column], priorities[rows], numbers[rows], ROWS_OF_A_CATEGORY
                )
                found[column] = _unless_too_many(members.first())
        return cls(found)

    def __add__(self, other: Self) -> "RareRows":
        merged = self.by_column | other.by_column
        for column in self.by_column.keys() & other.by_column.keys():
            first, second = self.by_column[column], other.by_column[column]
            both = first and second and first.joined(second)
            merged[column] = both if both is None or column < 0 else _unless_too_many(both)
        return RareRows(merged)

    def n_lone_classes(self) -> int:
        members = self.by_column.get(CLASSES)
        return 0 if members is None else int(np.count_nonzero(members.n_rows_of_key() == 1))

    def beyond(self, sampled: Integers, n_training: int) -> Integers:
        """Return rows for the keys that the sample has too few of: at most about twice its size."""
        of_labels, of_categories = np.empty(0, np.int64), [np.empty(0, np.int64)]
        for column, members in sorted(self.by_column.items()):
            if members is None:
                continue
            wanted = _of_scarce_keys(members, len(sampled) / n_training)
            if column >= 0:
                wanted &= members.n_rows_of_key() >= least_count(len(sampled))
                by_key = np.argsort(members.keys[wanted], stable=True)
                of_categories.append(members.numbers[wanted][by_key])
            else:
                ranks = ranks_within(members.keys, members.priorities)[wanted]
                room = max(len(sampled), np.count_nonzero(ranks == 0))
                of_labels = members.numbers[wanted][np.argsort(ranks, stable=True)[:room]]
        return np.append(of_labels, np.concatenate(sorted(of_categories, key=len))[: len(sampled)])


def _extremes(targets: Floats, numbers: Integers) -> Members:
    """Each end of each output is a key. A few rows of it show whether it is wild or real."""
    signed, count = np.hstack([targets, -targets]), min(ROWS_OF_AN_END, len(targets))
    rows = signed.argpartition(count - 1, axis=0)[:count].ravel()
    ends = np.tile(np.arange(signed.shape[1]), count)
    return Members(ends, signed[rows, ends], numbers[rows], ROWS_OF_AN_END)


def _unless_too_many(members: Members) -> Members | None:
    return members if len(np.unique(members.keys)) <= MOST_KEYS else None


def _of_scarce_keys(members: Members, sampled_share: float) -> NDArray[np.bool_]:
    """Mark the keys of which a uniform sample may well have fewer rows than the quota.

    The priorities are uniform, so the last one of a key tells how many rows it has.
    """
    if members.priorities.dtype.kind == "f":
        return np.ones(len(members.keys), bool)
    _, places = np.unique(members.keys, return_inverse=True)
    last = np.zeros(len(places))
    np.maximum.at(last, places, members.priorities / 2.0**64)
    is_scarce: NDArray[np.bool_] = last[places] > sampled_share / 4
    return is_scarce | (members.n_rows_of_key() < members.quota)
