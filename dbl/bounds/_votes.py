"""Rademacher averages of k-NR under the absolute loss, over every label matrix.

``votes`` is the p x c matrix V = P'Y, dense or sparse, and its sum is the number of rows.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse

from dbl import _core
from dbl._inputs.matrices import csr_arrays, read_matrix, refuse_any_entry
from dbl._inputs.sequences import refuse_any
from dbl._inputs.settings import read_count, read_threads
from dbl._random import private_generator
from dbl._types import Floats
from dbl.bounds._rademacher import massart, massart_centred


def counting_average(votes: Any) -> float:
    """Count every hard label matrix."""
    matrix, n_rows = _read_votes(votes)
    return massart(matrix.shape[0] * math.log(matrix.shape[1]), n_rows)


def projection_size_average(votes: Any) -> float:
    """Count the classes without votes at a representative as one."""
    matrix, n_rows = _read_votes(votes)
    return massart(_log_size(matrix), n_rows)


def variance_average(votes: Any) -> float:
    """Centre the projection size. This gains if every labelling errs on far more than half."""
    matrix, n_rows = _read_votes(votes)
    # A loss in [0, 1] whose mean is 1 - a has a variance of at most a (1 - a).
    accuracy = np.clip(0.5, matrix.min(axis=1).sum() / n_rows, None)
    accuracy = min(accuracy, matrix.max(axis=1).sum() / n_rows, 1)
    return massart_centred(_log_size(matrix), n_rows, accuracy * (1 - accuracy))


def covering_average(votes: Any) -> float:
    """Leave the smallest votes out of the projection size, and pay for them directly.

    Examples
    --------
    >>> import dbl
    >>> votes = [[400, 30, 1], [0, 350, 20], [2, 0, 197], [0, 0, 0]]
    >>> round(dbl.bounds.covering_average(votes), 6)
    0.039016
    """
    matrix, n_rows = _read_votes(votes)
    costs, savings = _convex_steps(matrix)
    # The bound is concave in the two sums, so its least value is at a corner of their hull.
    order = np.argsort(costs / np.maximum(savings, 1e-300))
    dropped = np.append(0, np.cumsum(costs[order]))
    log_sizes = np.append(np.cumsum(savings[order][::-1])[::-1], 0)
    return float(np.min(np.sqrt(log_sizes / (2 * n_rows)) + dropped / (2 * n_rows)))


def _convex_steps(matrix: Any) -> tuple[Floats, Floats]:
    """Drop each row's votes from the smallest up, in steps of rising cost for each unit saved."""
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    costs = matrix.data[np.lexsort((matrix.data, rows))]
    left = matrix.indptr[rows + 1] - np.arange(len(rows))
    savings = np.log(np.minimum(matrix.shape[1], left + 1) / left)
    while True:
        is_cheaper = costs[1:] * savings[:-1] < costs[:-1] * savings[1:]
        starts = np.flatnonzero(np.append(True, ~is_cheaper | (rows[1:] != rows[:-1])))
        if len(starts) == len(rows):
            return costs, savings
        costs, savings = np.add.reduceat(costs, starts), np.add.reduceat(savings, starts)
        rows = rows[starts]


def _log_size(matrix: Any) -> float:
    return float(np.log(np.minimum(matrix.shape[1], 1 + np.diff(matrix.indptr))).sum())


def _read_votes(votes: Any) -> tuple[Any, int]:
    matrix = read_shares(votes, "votes")
    total = float(matrix.sum())
    if not (total > 0.5 and abs(total - round(total)) <= 1e-6 * total):
        raise ValueError(f"the votes must add up to the number of rows, but add up to {total!r}")
    return matrix, round(total)


def read_shares(data: Any, name: str) -> Any:
    matrix = sparse.csr_array(read_matrix(data, name), dtype=np.float64)
    refuse_any_entry(matrix.data < 0, matrix, name, "it must not be negative")
    matrix.eliminate_zeros()
    return matrix


def monte_carlo_average(
    membership: Any,
    labels: Any,
    n_draws: int = 100,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> float:
    """Estimate the average itself. Pass ``n_draws`` on to :func:`rademacher_risk`.

    Parameters
    ----------
    membership : array-like or sparse matrix of shape (m, p)
    labels : array-like or sparse matrix of shape (m, c)
        The rows of both add up to 1.
    n_draws : int, default=100
        The number of sign vectors. The supremum is exact for each.
    """
    shares, truth = read_shares(membership, "membership"), read_shares(labels, "labels")
    if not 0 < shares.shape[0] == truth.shape[0]:
        raise ValueError(f"membership has {shares.shape[0]} rows, but labels has {truth.shape[0]}")
    for name, totals in [("membership", shares.sum(axis=1)), ("labels", truth.sum(axis=1))]:
        refuse_any(np.abs(totals - 1) > 1e-6, totals, f"the sum of {name}", "it must be 1")
    random = private_generator(random_state)
    return draw_average(shares, truth, read_count(n_draws, "n_draws"), random, read_threads(n_jobs))


def draw_average(
    shares: Any, labels: Any, n_draws: int, random: np.random.Generator, threads: int
) -> float:
    voters, total = csr_arrays(shares.T.tocsr()), 0.0
    stream = _frozen_stream(random)
    for first in range(0, n_draws, 128):
        signs = stream.randint(2**64, size=(labels.shape[0], 2), dtype=np.uint64)
        total += suprema(voters, labels, signs, min(128, n_draws - first), threads).sum()
    return max(0.0, total / n_draws / labels.shape[0])


def _frozen_stream(random: np.random.Generator) -> np.random.RandomState:
    """Draw from the same bits by methods that NumPy promises to keep, unlike a Generator's.

    A saved model's certificate must not depend on the version of NumPy that loads it.
    """
    return np.random.RandomState(random.bit_generator)


def suprema(voters: Any, labels: Any, signs: Any, count: int, threads: int) -> Floats:
    """Return the greatest sum of sign x (loss - 1/2), for the first draws in the bits of signs."""
    least = _core.least_signed_votes(voters, csr_arrays(labels), labels.shape[1], signs, threads)
    # With one representative and one class, the least signed vote is the sum of the signs.
    rows = np.arange(len(signs) + 1)
    ones = (rows, np.zeros(len(signs), np.int64), np.ones(len(signs)))
    sums = _core.least_signed_votes((rows[[0, -1]], rows[:-1], ones[2]), ones, 1, signs, threads)
    return (sums / 2 - least)[:count]


def draw_average_from_counts(votes: Any, n_draws: int, random: np.random.Generator) -> float:
    """Estimate the average for k = 1 and hard labels, whose signed votes are binomials."""
    counts = np.rint(votes.data).astype(np.int64)
    sizes = np.diff(votes.indptr)
    starts, ceilings = votes.indptr[:-1][sizes > 0], np.where(sizes < votes.shape[1], 0, np.inf)
    # RandomState spends bits on a count of 0, which would change the certificates of saved models.
    voted = np.flatnonzero(counts)
    stream, signed, total = _frozen_stream(random), np.zeros_like(counts), 0.0
    for _ in range(n_draws):
        signed[voted] = 2 * stream.binomial(counts[voted], 0.5) - counts[voted]
        least = np.minimum(np.minimum.reduceat(signed, starts), ceilings[sizes > 0])
        total += signed.sum() / 2 - least.sum()
    return max(0.0, total / n_draws / float(counts.sum()))
