"""Rademacher averages of k-NR when the label matrix is factored, or the metric is chosen."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from dbl._inputs.settings import read_count, read_length, read_share
from dbl._types import Floats
from dbl.bounds._rademacher import massart
from dbl.bounds._votes import read_shares

MOST_CENTRES = 16
"""A cover keeps the membership of so many metrics in memory."""


class LabelConstraint(NamedTuple):
    """A limit on the rank or the trace norm of a label matrix. The default is no limit."""

    rank: int | None = None
    alpha: float = 0.0
    """An unconstrained matrix is blended in with this weight, and the low-rank one has the rest."""
    trace_norm: float | None = None

    def blend(self, factored: float, full: float) -> float:
        return (1 - self.alpha) * factored + self.alpha * full


FULL = LabelConstraint()


def factored_average(
    n_representatives: int,
    n_classes: int,
    n_samples: int,
    rank: int | None = None,
    alpha: float = 0,
    n_metrics: int = 1,
) -> float:
    """Count the hard factors of ``(1 - alpha) U W + alpha L``, under each of some fixed metrics.

    The loss is the absolute one. The rows of U, W and L are probabilities.

    Examples
    --------
    >>> import dbl
    >>> [round(dbl.bounds.factored_average(100, 50, 10_000, rank), 4) for rank in (None, 4)]
    [0.1399, 0.0878]
    """
    size = read_count(n_representatives, "n_representatives")
    per_class = math.log(read_count(n_classes, "n_classes"))
    choice = math.log(read_count(n_metrics, "n_metrics"))
    shape = LabelConstraint(rank, read_share(alpha, "alpha"))
    full = massart(choice + size * per_class, n_samples)
    if rank is None:
        return full
    log_size = choice + size * math.log(read_count(rank, "rank")) + rank * per_class
    return shape.blend(min(massart(log_size, n_samples), full), full)


def trace_norm_average(membership: Any, trace_norm: float) -> float:
    """Bound the average under the absolute loss, over all L whose trace norm is at most this.

    ``membership`` is the m x p matrix P, dense or sparse.

    Examples
    --------
    >>> import dbl
    >>> dbl.bounds.trace_norm_average([[1, 0]] * 100, 2)
    0.2
    """
    shares = read_shares(membership, "membership")
    norm = math.sqrt(np.sum(shares.data**2))
    return read_length(trace_norm, "trace_norm") * norm / read_count(shares.shape[0], "its rows")


@dataclass(frozen=True)
class MetricCover:
    """A cover of many metrics by a few, measured in mean total variation between rows of P."""

    radii: Floats
    """They descend: with ``n_centres + i`` centres, each metric is within ``radii[i]`` of one."""
    n_centres: int

    @classmethod
    def of(cls, memberships: Iterable[Any], radius: float) -> Self:
        """A metric becomes a centre if no earlier centre is within ``radius``.

        Parameters
        ----------
        memberships : iterable of array-like or sparse matrices of shape (m, p)
            P under each metric, on the same rows.
        radius : float

        Examples
        --------
        >>> import dbl
        >>> dbl.bounds.MetricCover.of([[[1, 0]], [[0.75, 0.25]], [[0, 1]]], 0.5)
        MetricCover(radii=array([0.25, 0.  ]), n_centres=2)
        """
        centres, gaps = list[Any](), []
        for membership in memberships:
            shares = read_shares(membership, "a membership")
            gap = min((_variation(shares, centre) for centre in centres), default=math.inf)
            if gap > read_length(radius, "radius") and len(centres) < MOST_CENTRES:
                centres.append(shares)
            else:
                gaps.append(gap)
        return cls(np.sort([*gaps, 0.0])[::-1].copy(), len(centres))

    def average(
        self,
        n_representatives: int,
        n_classes: int,
        n_samples: int,
        rank: int | None = None,
        alpha: float = 0,
    ) -> float:
        """Return the least :func:`factored_average` of a cover, plus its radius."""
        sizes = (n_representatives, n_classes, n_samples, rank, alpha)
        return min(
            factored_average(*sizes, count) + float(radius)
            for count, radius in enumerate(self.radii, self.n_centres)
        )


def _variation(shares: Any, others: Any) -> float:
    return float(abs(shares - others).sum()) / (2 * int(shares.shape[0]))
