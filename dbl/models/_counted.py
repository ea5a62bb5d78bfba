"""The rows that a bound may count: those that did not shape the membership."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import stats

from dbl._inputs.fingerprint import row_hashes
from dbl._types import Floats, Integers
from dbl.bounds._held_out import Units
from dbl.bounds._in_sample import Sample
from dbl.bounds._requests import independence
from dbl.models._membership import Membership

NO_ROWS = "every training row shaped the metric, is a representative or coincides with one"


@dataclass(frozen=True)
class Counted:
    """Enough to find the counted rows again."""

    n_rows: int
    left_out: Integers
    n_labels: int
    """The rows of L that a point could use."""

    def rows(self) -> Integers:
        return np.delete(np.arange(self.n_rows), self.left_out)


@dataclass(frozen=True)
class Columns:
    """Sums over the columns of P, for some counted rows."""

    n_rows: int
    n_copies: int
    """The rows that coincide with a given parliament."""
    sums: Floats
    squares: Floats

    @classmethod
    def of(cls, shares: Any, n_copies: int) -> Self:
        squares: Any = np.bincount(shares.indices, shares.data**2, shares.shape[1])
        return cls(shares.shape[0], n_copies, shares.sum(axis=0), squares)

    def __add__(self, other: Self) -> "Columns":
        counts = (self.n_rows + other.n_rows, self.n_copies + other.n_copies)
        return Columns(*counts, self.sums + other.sums, self.squares + other.squares)

    def sample(
        self, size: int, k: int, is_given: bool, n_metrics: int, n_shapes: int
    ) -> Sample | None:
        """Return None if the ``size`` representatives may be copies of all the rows."""
        n_copies = min(self.n_copies, size)
        if n_copies == self.n_rows:
            return None
        return Sample(
            self.n_rows,
            n_copies,
            len(self.sums),
            is_single=k == 1,
            column_norms=float(np.sqrt(self.squares).sum()),
            frobenius_norm=float(np.sqrt(self.squares.sum())),
            spectral_norm=float(np.sqrt(self.sums.max())),
            n_metrics=n_metrics,
            n_shapes=n_shapes,
            assumptions=_assumptions("rows", "They", is_given),
        )


def held_units(count: int, unit: str, size: int, copies: tuple[int, int] | None) -> Units:
    """``copies`` counts the units that coincide with a given parliament: all, and the held."""
    n_copies = 0 if copies is None else _count_copies(size, *copies)
    assumptions = _assumptions(unit, "The held-out rows", copies is not None)
    return Units(count - n_copies, n_copies, unit, assumptions)


def _count_copies(size: int, coinciding: int, suspects: int) -> int:
    """Bound the held-out units that a given parliament was copied from, if it came from X."""
    if suspects == 0 or coinciding <= size:
        return suspects
    # Values repeat. At most p units were copied, and the holdout drew among them blindly.
    counts = np.arange(min(suspects, size) + 1)
    tails = stats.hypergeom.pmf(counts, coinciding, size, suspects)[::-1].cumsum()
    return int(counts[::-1][tails > 1e-6][0])


def _assumptions(unit: str, subject: str, is_given: bool) -> tuple[str, str]:
    return (
        independence(unit),
        f"{subject} had no part in any choice made outside this fit: the features, their scaling, "
        f"the metric, {'the parliament, ' * is_given}the settings or the seed. A scaler or a grid "
        "search that saw them voids this; put those inside dbl.Certified.",
    )


def checksum(near: Membership, labels: Any, rows: Integers) -> int:
    """Those of batches add up. Distances are left out, as their last bit may differ."""
    classes = np.add.reduceat(labels.indices.astype(np.int64), labels.indptr[:-1])
    hashes = row_hashes(np.column_stack([near.representatives, classes]))
    return int((hashes * (2 * rows.astype(np.uint64) + np.uint64(1)) >> np.uint64(42)).sum())
