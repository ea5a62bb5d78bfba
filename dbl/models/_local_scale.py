"""Fitting the local scale of a regressor's misses, which makes some intervals wider than others."""

from typing import Any

import numpy as np

from dbl._blas import one_thread
from dbl._grids import to_bits
from dbl._model.committee import CommitteeModel
from dbl._model.details import LocalScale
from dbl._model.model import AnyModel
from dbl._types import Floats, Points

STEPS, PRIOR_ROWS = 8, 2
"""Each representative starts with so many rows of the mean miss."""
SPREAD_SHARE = 0.4
"""Learned labels that disagree foretell a miss, even where the training rows were fitted well."""
MOST_SHARES, KEPT_BITS = 2**23, 6


def fit_scale(
    model: AnyModel, points: Points, misses: Floats, follows_spread: bool, threads: int
) -> LocalScale:
    """The points are training rows in random order, with their misses."""
    limit = min(np.quantile(misses, 0.99, method="higher") or misses.max(), 1e300)
    if limit < 1e-290:
        return LocalScale(np.ones(len(model) + 1))
    relative = np.minimum(misses, limit) / limit  # so that a wild target does not set the mean
    shares = _membership(model, points, threads)
    typical = _typical_misses(shares, (relative / relative.mean())[: shares.shape[0]])
    gain = 0.0
    if follows_spread:
        only_spread = LocalScale(np.zeros(len(typical)), 1 / limit)
        spreads: Any = model.details(points, threads, scale=only_spread).scales
        if spreads.mean() > 1e-6:
            gain = SPREAD_SHARE / (1 - SPREAD_SHARE) / spreads.mean() / limit
    return LocalScale(typical, float(gain))


def _membership(model: AnyModel, points: Points, threads: int) -> Any:
    """Return P for the first points, with a last column for those that reach no representative."""
    if not isinstance(model, CommitteeModel):
        return model.unlabelled.membership(points, threads).matrix(len(model) + 1)
    images = model.embedding.apply(points[: MOST_SHARES // len(model)], threads)
    return np.pad(model.committee.shares(images, threads), [(0, 0), (0, 1)])


def _typical_misses(shares: Any, misses: Floats) -> Floats:
    """Start from each representative's mean miss, and then undo the blur of broad shares.

    Each step gives a representative the part of its rows' misses that it accounts for.
    """
    counts, typical = shares.sum(axis=0) + PRIOR_ROWS, np.ones(shares.shape[1], shares.dtype)
    with one_thread():
        for _ in range(STEPS):
            ratios = misses.astype(shares.dtype) / (shares @ typical)
            typical = (typical * (ratios @ shares) + PRIOR_ROWS) / counts
    rounded: Floats = to_bits(typical.astype(np.float64), KEPT_BITS)
    return rounded
