"""Bounds on the error rate of a linear classifier, from its margins.

Some terms of a bound must come from a grid that is fixed beforehand. ``n_choices`` is its size.
"""

import math
from typing import Any

import numpy as np
from scipy import special

from dbl._inputs.settings import read_count, read_length
from dbl._types import Floats
from dbl.bounds._tails import confidence_price, kl_inverse, read_errors

THRESHOLDS = np.arange(6) / 2
PRIOR_LENGTHS = 2 ** (np.arange(2, 26) / 2)
DIMENSIONS = np.unique(np.round(2 ** (np.arange(25) / 2)).astype(int))
FINE_BITS, COARSE_BITS = 11, 4


def flip_chance(margins: Any, k: int) -> Any:
    """Return the chance that a Gaussian projection to k dimensions makes a margin at most 0.

    It is exact (Durrant and Kabán 2013).

    Examples
    --------
    >>> import dbl
    >>> float(dbl.bounds.flip_chance(0.3, 10).round(6))
    0.171719
    """
    half = read_count(k, "k") / 2
    return special.betainc(half, half, (1 - read_margins(margins)) / 2)


def read_margins(margins: Any) -> Floats:
    values = np.asarray(margins, np.float64)
    if values.size == 0 or not -1 <= values.min() <= values.max() <= 1:
        raise ValueError("margins must be one or more numbers from -1 to 1")
    return values


def margin_bound(
    margins: Any,
    threshold: float,
    length: float,
    delta: float = 0.05,
    n_choices: int = len(THRESHOLDS),
    prior_length: float = 0,
    cosine: float = 0,
) -> float:
    """Return the PAC-Bayes margin bound at given terms. :class:`dbl.MarginProfile` finds good ones.

    Parameters
    ----------
    margins : array-like of shape (m,) or (m, rivals)
    threshold, prior_length : float
        They must come from a fixed grid, whose size is ``n_choices``.
    length : float
        The length of the posterior's mean. It may be chosen freely.
    cosine : float
        The cosine between the weights and the prior's, which were fitted on other rows.
    """
    values, threshold = read_margins(margins), read_length(threshold, "threshold")
    read_margins(cosine)
    lengths = (read_length(length, "length"), read_length(prior_length, "prior_length"))
    by_rival = values.reshape(len(values), -1)
    mean = _losses(by_rival, threshold, np.array(lengths[:1])).mean()
    price = _divergence(*lengths, cosine) + confidence_price(len(values), delta, n_choices)
    return _margin_risk(mean, price / len(values), threshold)


def least_margin_bound(
    margins: Floats, delta: float, n_choices: int, cosine: float | None
) -> float:
    """Return the bound at the best terms, which are sought on a rough summary of the margins."""
    rows = len(margins)
    priors = np.zeros(1) if cosine is None else PRIOR_LENGTHS
    price = confidence_price(rows, delta, n_choices * len(THRESHOLDS) * len(priors))
    if margins.shape[1] == 1:
        fine = _rounded_down(margins[:, 0], None, FINE_BITS)
        rough = _rounded_down(fine[0][:, 0], fine[1], COARSE_BITS)
    else:
        some = margins[:: 1 + margins.size // 20_000]
        fine, rough = ((part, np.full(len(part), 1 / len(part))) for part in (margins, some))

    def best(summary: Any, thresholds: Floats, lengths: Floats) -> tuple[Any, Any, Any]:
        means = np.array([_losses(summary[0], t, lengths) @ summary[1] for t in thresholds])
        divergences = _divergence(lengths[:, None], priors, cosine or 0).min(axis=1)
        risks = _rough_kl_inverse(means, (divergences + price) / rows)
        t, at = np.unravel_index((risks / special.ndtr(thresholds)[:, None]).argmin(), risks.shape)
        return thresholds[t], lengths[at], divergences[at]

    # A posterior is nearest to a prior at the prior's length times the cosine.
    lengths = np.append(np.geomspace(0.5, 2 * math.sqrt(rows), 40), priors * max(cosine or 0, 0))
    _, length, _ = best(rough, THRESHOLDS, lengths)
    threshold, length, divergence = best(rough, THRESHOLDS, length * np.geomspace(0.8, 1.25, 21))
    mean = np.sum(_losses(fine[0], threshold, np.array([length]))[0] * fine[1])
    return _margin_risk(mean, (divergence + price) / rows, threshold)


def _losses(margins: Floats, threshold: float, lengths: Floats) -> Floats:
    """Return lengths x rows: the chance that noise brings some rival within the threshold."""
    clear = special.ndtr(lengths[:, None, None] * margins - threshold)
    # Each factor may have been rounded up, which would hide the smallest losses.
    losses: Floats = 1 + margins.shape[1] * 2.0**-51 - clear.prod(axis=2)
    return losses


def _divergence(length: Any, prior_length: Any, cosine: float) -> Any:
    return (length - prior_length) ** 2 / 2 + length * prior_length * (1 - cosine)


def _margin_risk(mean: float, level: float, threshold: float) -> float:
    return min(1.0, kl_inverse(min(float(mean), 1), level) / float(special.ndtr(threshold)))


def _rough_kl_inverse(means: Floats, levels: Floats) -> Floats:
    means = means.clip(0, 1)
    low, high = means, np.ones_like(means)
    for _ in range(24):
        middle = (low + high) / 2
        divergences = special.rel_entr(means, middle) + special.rel_entr(1 - means, 1 - middle)
        is_near = divergences <= levels
        low, high = np.where(is_near, middle, low), np.where(is_near, high, middle)
    return high


def _rounded_down(margins: Floats, shares: Floats | None, bits: int) -> tuple[Floats, Floats]:
    """Return a column of distinct values with so many bits, and the share of the rows at each.

    Every bound here only rises as a margin falls.
    """
    shift = np.uint32(23 - bits)
    keys = margins.astype(np.float32).view(np.uint32) >> shift
    totals = np.bincount(keys, shares)
    present = np.flatnonzero(totals).astype(np.uint32)
    is_negative = present >> np.uint32(8 + bits)
    values = ((present + is_negative) << shift).view(np.float32).astype(np.float64)
    values -= np.abs(values) * 2.0**-23  # float32 may have rounded up
    return values.clip(-1, 1)[:, None], totals[present] / totals.sum()


def projection_bound(
    margins: Any, k: int, delta: float = 0.05, n_choices: int = len(DIMENSIONS)
) -> float:
    """Return the projection profile's bound in k dimensions, which is paid for in ``n_choices``."""
    chances = flip_chance(margins, k)
    if np.ndim(chances) != 1:
        raise ValueError("margins must have one value for each row: this bound is for two classes")
    return min(1.0, 2 * _sauer_risk(chances.mean(), len(chances), k, delta, n_choices))


def projection_bounds(margins: Floats, delta: float, n_choices: int) -> Floats:
    """Return the bound at each of the DIMENSIONS. Only the least is worked out finely."""

    def bound(summary: tuple[Floats, Floats], k: int) -> float:
        mean = np.sum(flip_chance(summary[0][:, 0], k) * summary[1])
        return 2 * _sauer_risk(min(mean, 1), len(margins), k, delta, n_choices * len(DIMENSIONS))

    fine = _rounded_down(margins, None, FINE_BITS)
    rough = _rounded_down(fine[0][:, 0], fine[1], COARSE_BITS + 3)
    bounds = np.array([bound(rough, k) for k in DIMENSIONS])
    bounds[bounds.argmin()] = bound(fine, DIMENSIONS[bounds.argmin()])
    return bounds.clip(max=1)


def vc_bound(
    errors: int, n_samples: int, dimension: int, delta: float = 0.05, n_choices: int = 1
) -> float:
    """Bound the error rate of any halfspace through the origin. An intercept adds a dimension.

    Examples
    --------
    >>> import dbl
    >>> round(dbl.bounds.vc_bound(20, 1000, 10), 6)
    0.148172
    """
    errors, n_samples = read_errors(errors, n_samples)
    dimension = read_count(dimension, "dimension")
    return min(1.0, _sauer_risk(errors / n_samples, n_samples, dimension, delta, n_choices))


def _sauer_risk(mean: float, rows: int, dimension: int, delta: float, n_choices: int) -> float:
    """Bound the risk by counting error patterns on the rows and 8 times as many imaginary ones."""
    pool = 9 * rows
    sizes = np.arange(min(dimension, pool))
    # Each binomial coefficient comes from the last, since a difference of log-gammas would cancel.
    log_ways = np.append(0, np.log((pool - sizes) / (sizes + 1)).cumsum())
    patterns = special.logsumexp(log_ways)
    pooled = kl_inverse(mean, (patterns + confidence_price(rows, delta, n_choices)) / rows)
    return float(pooled + (pooled - mean) / 8)
