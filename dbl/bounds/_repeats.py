"""The guard against repeated rows.

Copies from a join, a bootstrap or oversampling break the independence that every bound assumes, yet
look like the honest repeats of discrete data. So a certificate takes the larger of two bounds: the
ordinary one, which is right for honest repeats, and one from the new values, each counted once.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse, stats
from sklearn.metrics import euclidean_distances

from dbl._inputs.hashes import Hashes, as_table, sorted_distinct
from dbl._inputs.matrices import as_dense
from dbl._inputs.rows import take_rows
from dbl._types import Floats, Integers
from dbl.bounds._certificate import Certificate
from dbl.bounds._lookalikes import hidden_errors

SAMPLED_VALUES, PROBED_VALUES, KEPT_VALUES, COMPARED_ROWS = 2**16, 2**21, 2**23, 1500
MANY_COPIED = 0.08
"""Where a smaller share of the values has copies, they are taken to be like their class."""
UNEVEN = 0.9
"""The effective number of rows is used once it falls below this share of the true one."""


def guarded(certificate: Certificate, bound: float, n_repeats: int, **terms: Any) -> Certificate:
    """Raise the certificate to the bound from the new values, if that is larger."""
    if bound <= certificate.bound:
        return certificate
    return replace(certificate, bound=bound, n_repeats=n_repeats, **terms)


@dataclass(frozen=True)
class HeldRepeats:
    """For each held-out row, how many units have its value. A unit is a row or a group."""

    in_holdout: Integers
    in_all: Integers
    values: Integers
    """The number of each row's value, in the order of their hashes."""
    firsts: Integers
    """One held-out row for each value."""
    columns: Floats
    """Those of the held-out rows, which show whether one kind of row was copied more."""
    in_parliament: Any = False
    """Marks the rows that a given parliament may be copied from. Its author may have picked them
    by anything, so no other row can stand for them."""

    @classmethod
    def find(cls, X: Any, hashes: Hashes, held: Integers, groups: Integers | None) -> Self:
        """The hashes and the groups are those of all the rows of X."""
        occurrences = count_units(sorted_distinct(hashes[held]), hashes, groups)
        held_groups = None if groups is None else groups[held]
        return cls.of(hashes[held], held_groups, occurrences, held_columns(X, held, len(held)))

    @classmethod
    def of(cls, hashes: Hashes, groups: Integers | None, occurrences: Any, columns: Floats) -> Self:
        """These are of the held-out rows. ``occurrences`` is ``count_units`` over all the rows."""
        values, firsts, places = np.unique(hashes, True, True)
        in_holdout = count_units(values, hashes, groups).counts()[places]
        return cls(in_holdout, occurrences.counts()[places], places, firsts, columns)

    @property
    def n_repeats(self) -> int:
        return int(np.count_nonzero((self.in_all > 1) | self.in_parliament))

    def strata(self, classes: Integers, parts: Integers, targets: Floats | None = None) -> Integers:
        """Divide each class into values met once, twice and more often, unless those seem alike.

        They are not if a join multiplied one kind of row, or rare targets were oversampled. Each
        of the ``parts`` gets a bound of its own, and so is judged on its own.
        """
        originals, kinds = 1 / self.in_all, classes[self.firsts]
        shares = originals[self.firsts]
        excess = shares - add_by(kinds, shares)[kinds] / np.bincount(kinds)[kinds]
        copied = add_by(parts, originals * (self.in_all > 1))
        differ = copied > MANY_COPIED * add_by(parts, originals)
        order = np.argsort(parts[self.firsts], kind="stable")
        ends = np.searchsorted(parts[self.firsts[order]], np.arange(len(differ) + 1))
        for part in np.flatnonzero(
            differ & (np.diff(ends) > 0) & (0 < self.columns.size <= PROBED_VALUES)
        ):
            values = order[ends[part] : ends[part + 1]]
            differ[part] = _neighbours_agree(self.columns[self.firsts[values]], excess[values])
        differ |= targets is not None and _neighbours_agree(targets[self.firsts, None], excess)
        copies = differ[parts] * (self.in_all.clip(max=3) - 1)
        strata: Integers = 4 * classes + np.where(self.in_parliament, 3, copies)
        return strata

    def hidden_errors(self, classes: Integers, predicted: Integers) -> Floats:
        is_known = self.in_all > self.in_holdout
        return hidden_errors(self.columns, is_known, 1 / self.in_all, classes, predicted)

    @property
    def is_new(self) -> Any:
        """Marks the rows whose value neither a training row nor a given parliament has."""
        return (self.in_all == self.in_holdout) & np.logical_not(self.in_parliament)

    def weigh(
        self, shares: Floats, strata: Integers, parts: Integers, is_wrong: Any = 0, hidden: Any = 0
    ) -> "NewWeights":
        """Weigh the new rows, so that each stratum has the weight that it had before any copying.

        ``shares`` is each row's share of its unit. Each of the ``parts`` gets a bound of its own.
        """
        new, original = shares * (self.is_new / self.in_holdout), shares / self.in_all
        masses = add_by(strata, new)[strata]
        factors = add_by(strata, original)[strata] / masses.clip(min=1e-300) * (new > 0)
        all_rows, failed = (
            [add_by(parts, amounts * factors**power) for power in (1, 2)]
            for amounts in (new, new * is_wrong)
        )
        counts = add_by(parts, new)
        effective, supposed = effective_counts(all_rows, failed, greatest_by(parts, factors))
        is_uneven = effective < UNEVEN * counts
        counts = np.floor(np.where(is_uneven, effective, counts) + 1e-6)
        supposed = (supposed * is_uneven / add_by(parts, original).clip(min=1e-300))[parts]
        scales = (counts / add_by(parts, original).clip(min=1e-300))[parts]
        missing = original * (scales * np.maximum(masses == 0, hidden) + supposed)
        return NewWeights(scales * new * factors, missing, counts.astype(np.int64))


class NewWeights(NamedTuple):
    """Weights on the held-out rows. In each part they add up to its number of new units."""

    measured: Floats
    missing: Floats
    """What counts at the worst loss: strata with no new value, and hidden or supposed errors."""
    n_units: Integers


def effective_counts(all_rows: Any, failed: Any, heaviest: Floats) -> tuple[Floats, Floats]:
    """Return how many rows of equal weight would tell as much, and the failures to add to theirs.

    The first two are each the sum of the weights and that of their squares. The core's
    ``WeightedRows`` has the reasons.
    """
    of_failures = (failed[1] + heaviest**2) / (failed[0] + heaviest).clip(min=1e-300)
    units = np.maximum(all_rows[1] / all_rows[0].clip(min=1e-300), of_failures).clip(min=1e-300)
    return all_rows[0] / units, (heaviest / units - 1 - 1e-9).clip(min=0)


def _neighbours_agree(columns: Floats, excess: Floats) -> bool:
    """Test whether rows that are near, in any one column or in all, have a similar excess."""
    ordered = excess[np.argsort(columns, axis=0, kind="stable")]
    products = np.sum(ordered[1:] * ordered[:-1], axis=0) / math.sqrt(len(excess))
    ranks, some = stats.rankdata(columns[:COMPARED_ROWS], axis=0), excess[:COMPARED_ROWS]
    distances = euclidean_distances(ranks, squared=True) + np.diag(np.full(len(ranks), np.inf))
    # Two rows can be each other's nearest, which at most doubles the variance.
    nearest = np.sum(some * some[distances.argmin(axis=1)]) / math.sqrt(2 * len(some))
    score = max(products.max(), nearest) / (np.mean(excess**2) + 1e-12)
    return bool(stats.norm.sf(score) * (columns.shape[1] + 1) < 1e-3)


def held_columns(X: Any, held: Integers, n_held: int) -> Floats:
    """Return the columns of some of the ``n_held`` held-out rows, or none if they are too many."""
    table = as_table(take_rows(X, held))
    has_objects = table.dtype.kind == "V" or (getattr(X, "ndim", 2) == 1 and X.dtype == object)
    if has_objects or table.shape[1] * n_held > (
        PROBED_VALUES if sparse.issparse(table) else KEPT_VALUES
    ):
        return np.empty((len(held), 0))
    return np.nan_to_num(np.asarray(as_dense(table), np.float64), nan=np.finfo(float).min)


def add_by(places: Integers, weights: Any) -> Floats:
    """Return the total weight at each place."""
    return np.bincount(places, weights).astype(np.float64)


def greatest_by(places: Integers, weights: Floats, size: int = 0) -> Floats:
    """Return the greatest weight at each place."""
    greatest = np.zeros(max(size, places.max(initial=-1) + 1))
    np.maximum.at(greatest, places, weights)
    return greatest


@dataclass(frozen=True)
class UnitCounts:
    """How many rows, or groups, have each of some things. Those of batches can be added.

    A group may reach into several batches, so groups are listed until the end and not counted.
    """

    n_things: int
    of_rows: Any
    """A sparse row of counts, if there are no groups."""
    pairs: Integers | None
    """Otherwise the distinct values of: a thing, plus a group that has it times ``n_things``."""

    @classmethod
    def of(cls, n_things: int, things: Integers, groups: Integers | None) -> Self:
        """Each of ``things`` is had by one row, which is in the matching one of ``groups``."""
        if groups is not None:
            return cls(n_things, None, np.unique(things + n_things * groups))
        found, counts = np.unique(things, return_counts=True)
        return cls(
            n_things, sparse.csr_array((counts, found, [0, len(found)]), (1, n_things)), None
        )

    def __add__(self, other: Self) -> Self:
        if self.pairs is None or other.pairs is None:
            return replace(self, of_rows=self.of_rows + other.of_rows)
        return replace(self, pairs=np.union1d(self.pairs, other.pairs))

    def counts(self) -> Integers:
        if self.pairs is None:
            return np.asarray(self.of_rows.toarray()[0])
        return np.bincount(self.pairs % self.n_things, minlength=self.n_things)


def count_units(values: Hashes, hashes: Hashes, groups: Integers | None) -> UnitCounts:
    """Count the rows, or the groups, that have each of these ascending values."""
    hashes = np.sort(hashes) if groups is None else hashes  # which makes the search far faster
    places = np.searchsorted(values, hashes)
    is_found = values.take(places, mode="clip") == hashes
    return UnitCounts.of(
        len(values), places[is_found], None if groups is None else groups[is_found]
    )


@dataclass(frozen=True)
class DistinctRows:
    """How many different values there are among the rows that a bound without a holdout counts."""

    n_rows: int
    n_distinct: int
    n_new: int
    """Those of the distinct values that no shaping row has."""

    def bound(self, bound_from_new: Callable[[], Any], worst: float) -> Any:
        """Count the values of shaping rows at the worst loss, and bound the others.

        Leaving them out would favour the classes that were not oversampled.
        """
        share = self.n_new / self.n_distinct
        return share * bound_from_new() + (1 - share) * worst if self.n_new else worst

    def guard(
        self, certificate: Certificate, bound_from_new: Callable[[], float], worst: float = 1.0
    ) -> Certificate:
        if self.n_new == self.n_rows:
            return certificate
        return guarded(certificate, self.bound(bound_from_new, worst), self.n_rows - self.n_new)


@dataclass(frozen=True)
class ValueSample:
    """Counts the distinct values of rows that come in batches, in bounded memory.

    The count is exact within a batch, and between batches up to SAMPLED_VALUES values. Beyond that
    the least hashes are a sample, from which the repeats between batches are estimated.
    """

    n_rows: int
    n_distinct_in_batches: int
    least: Hashes
    n_batches: Integers
    """How many batches had each of the least hashes."""
    shaping: Hashes
    """The values that shaping rows have too."""

    @classmethod
    def of(cls, hashes: Hashes, shaping: Hashes) -> Self:
        distinct = sorted_distinct(hashes)
        least = distinct[:SAMPLED_VALUES].copy()
        shared = np.intersect1d(distinct, sorted_distinct(shaping), assume_unique=True)
        return cls(len(hashes), len(distinct), least, np.ones(len(least), np.int64), shared)

    def __add__(self, other: Self) -> "ValueSample":
        least, places = np.unique(np.append(self.least, other.least), return_inverse=True)
        n_batches = np.bincount(places, np.append(self.n_batches, other.n_batches))
        return ValueSample(
            self.n_rows + other.n_rows,
            self.n_distinct_in_batches + other.n_distinct_in_batches,
            least[:SAMPLED_VALUES].copy(),
            n_batches[:SAMPLED_VALUES].astype(np.int64),
            np.union1d(self.shaping, other.shaping),
        )

    def distinct_rows(self) -> DistinctRows:
        n_distinct = (
            self.n_distinct_in_batches * len(self.least) // max(int(self.n_batches.sum()), 1)
        )
        return DistinctRows(self.n_rows, n_distinct, max(n_distinct - len(self.shaping), 0))
