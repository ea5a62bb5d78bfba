"""Empirical Rademacher averages of losses in [0, 1], and the risk bound that they give."""

import math
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from dbl._inputs.matrices import read_dense_matrix
from dbl._inputs.settings import read_count, read_length, read_share
from dbl._types import Integers
from dbl.bounds._tails import log_inverse


def massart(log_size: float, n_samples: int) -> float:
    """Bound the average of ``exp(log_size)`` functions, by Massart's inequality.

    Examples
    --------
    >>> import math, dbl
    >>> round(dbl.bounds.massart(4 * math.log(3), 1000), 6)
    0.046875
    """
    return math.sqrt(read_length(log_size, "log_size") / (2 * read_count(n_samples, "n_samples")))


def massart_centred(log_size: float, n_samples: int, variance: float) -> float:
    """Bound the average as :func:`massart` does, given the class's largest empirical variance.

    The variance of the fitted function alone is not valid.
    """
    deviation = math.sqrt(read_length(variance, "variance"))
    return 2 * deviation * massart(log_size, n_samples) + 1 / math.sqrt(n_samples)


def empirical_cover(losses: Any, radius: float) -> Integers:
    """Choose functions such that each is within ``radius`` of one, in root mean square.

    The average of them all is at most that of the chosen ones, plus ``radius``.

    Parameters
    ----------
    losses : array-like of shape (n_functions, n_samples)
    radius : float

    Examples
    --------
    >>> import dbl
    >>> dbl.bounds.empirical_cover([[0, 0], [0, 0.1], [1, 1]], 0.1)
    array([0, 2])
    """
    rows = read_dense_matrix(losses, "losses")
    reach = read_length(radius, "radius") * math.sqrt(rows.shape[1])
    chosen, gaps = [], np.full(len(rows), np.inf)
    while gaps.max(initial=0) > reach:  # the farthest function is chosen next
        chosen.append(gaps.argmax())
        gaps = np.minimum(gaps, cdist(rows, rows[chosen[-1:]])[:, 0])
    return np.array(chosen, np.int64)


def rademacher_risk(
    mean: float, average: float, n_samples: int, delta: float = 0.05, n_draws: float = math.inf
) -> float:
    """Bound the risk of every function in a class, from its mean loss and the class's average.

    ``average`` is an upper bound on the empirical Rademacher average, or its Monte Carlo estimate
    from ``n_draws`` sign vectors.
    """
    if not n_draws > 0:
        raise ValueError(f"n_draws must be positive, got {n_draws!r}")
    spread = (9 + 4 / n_draws) * log_inverse(delta) / (2 * read_count(n_samples, "n_samples"))
    return min(1.0, read_share(mean, "mean") + 2 * read_length(average, "average") + spread**0.5)
