"""Candidates for a model's ``metric=[...]``."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.covariance import OAS

from dbl._blas import one_thread
from dbl._inputs.matrices import read_dense_matrix, read_matrix
from dbl._inputs.rounding import are_constant
from dbl._inputs.settings import read_count, read_length, read_probability
from dbl._random import private_generator
from dbl._types import Floats
from dbl.metrics._mahalanobis import Mahalanobis
from dbl.metrics._minkowski import Minkowski
from dbl.metrics._scaled import Scaled

MOST_SUBSETS = 10_000


def minkowski_grid(orders: Iterable[float] = (0.5, 1, 1.5, 2, 4, math.inf)) -> list[Minkowski]:
    """Return the Lp distance for each order p.

    Examples
    --------
    >>> import dbl
    >>> dbl.metrics.minkowski_grid([1, 2])
    [Minkowski(p=1), Minkowski(p=2)]
    """
    return [Minkowski(p) for p in orders]


def random_projections(
    n_columns: int, rank: int, count: int = 20, random_state: Any = None
) -> list[Mahalanobis]:
    """Return Euclidean distances after ``count`` Gaussian projections to ``rank`` coordinates."""
    shape = (read_count(n_columns, "n_columns"), read_count(rank, "rank"))
    random = private_generator(random_state)
    return [
        Mahalanobis.from_factor(random.standard_normal(shape) / math.sqrt(rank))
        for _ in range(read_count(count, "count"))
    ]


def feature_subsets(
    n_columns: int, size: int, count: int | None = None, random_state: Any = None
) -> list[Scaled]:
    """Return Euclidean distances on ``size`` of the columns.

    They are ``count`` distinct random subsets, or by default all, of which there may be 10,000.

    Examples
    --------
    >>> import dbl
    >>> [metric.scales.tolist() for metric in dbl.metrics.feature_subsets(3, 2)]
    [[1.0, 1.0, 0.0], [1.0, 0.0, 1.0], [0.0, 1.0, 1.0]]
    """
    total = math.comb(read_count(n_columns, "n_columns"), read_count(size, "size"))
    if total == 0:
        raise ValueError(f"size is {size}, but there are only {n_columns} columns")
    if count is None and total > MOST_SUBSETS:
        raise ValueError(f"there are over {MOST_SUBSETS:,} such subsets; pass count= for a sample")
    random, subsets = private_generator(random_state), dict[tuple[int, ...], None]()
    if count is None or read_count(count, "count") >= total:
        subsets = dict.fromkeys(combinations(range(n_columns), size))
    while len(subsets) < min(count or 0, total):
        subsets[tuple(sorted(random.choice(n_columns, size, replace=False)))] = None
    return [Scaled(np.bincount(subset, minlength=n_columns)) for subset in subsets]


def feature_scalings(
    n_columns: int, count: int = 20, spread: float = 10, random_state: Any = None
) -> list[Scaled]:
    """Return Euclidean distances with random scales, log-uniform from 1 / ``spread`` to 1."""
    shape = (read_count(count, "count"), read_count(n_columns, "n_columns"))
    if read_length(spread, "spread") < 1:
        raise ValueError(f"spread must be at least 1, got {spread!r}")
    return [Scaled(spread**-powers) for powers in private_generator(random_state).random(shape)]


@dataclass(frozen=True)
class Fitted:
    """A metric that a k-NR model fits to some of its training rows.

    Those rows still vote, but they score no candidate, and no certificate counts them.

    Parameters
    ----------
    function : callable
        ``function(X, y)`` returns a metric. It gets the rows as arrays, and must read no others.
    share : float, default=0.25
        The share of the training rows that it gets, drawn at random.

    Examples
    --------
    >>> import dbl
    >>> metric = dbl.metrics.Fitted(lambda X, y: dbl.metrics.Scaled(1 / X.max(axis=0)))
    """

    function: Callable[[Any, Any], Any]
    share: float = 0.25

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(f"function must be callable, got {self.function!r}")
        read_probability(self.share, "share")


def standardized(share: float = 0.25) -> Fitted:
    """Return the Euclidean distance after dividing each column by its standard deviation."""
    return Fitted(_standardize, share)


def whitened(share: float = 0.25) -> Fitted:
    """Return the Mahalanobis distance of the columns' covariance, shrunk as few rows need."""
    return Fitted(_whiten, share)


def _standardize(X: Any, y: Any) -> Scaled:
    return Scaled(_inverse_deviations(read_matrix(X, "X")))


@one_thread()
def _whiten(X: Any, y: Any) -> Mahalanobis:
    rows = read_dense_matrix(X, "X")
    scales = _inverse_deviations(rows)
    # With two rows or one, there is no correlation to estimate.
    covariance = OAS().fit(rows * scales).covariance_ if len(rows) > 2 else np.eye(len(scales))
    values, vectors = np.linalg.eigh(covariance)
    return Mahalanobis.from_factor(scales[:, None] * vectors / np.sqrt(values.clip(min=1e-12)))


def _inverse_deviations(rows: Any) -> Floats:
    """Return 0 for a column that is constant but for rounding, unless all are.

    Dense and sparse rows give the same bits.
    """
    matrix = sparse.csc_array(rows, dtype=np.float64)
    matrix.eliminate_zeros()
    (count, width), sizes = matrix.shape, np.diff(matrix.indptr)
    columns = np.repeat(np.arange(width), sizes)
    units = abs(matrix).max(axis=0).toarray().clip(min=1e-290)  # squares could overflow
    values = matrix.data / units[columns]
    means = np.bincount(columns, values, width) / count
    squares = np.bincount(columns, (values - means[columns]) ** 2, width)
    deviations = np.sqrt((squares + (count - sizes) * means**2) / count) * units
    filled = np.flatnonzero(sizes == count)
    deviations[filled[are_constant(matrix[:, filled].toarray())]] = 0
    inverses = np.where(deviations > 0, 1 / deviations.clip(min=1e-300), 0)
    return inverses if inverses.any() else 1 / units.clip(min=1)
