"""Upper confidence limits for the mean of independent variables in [0, 1]."""

import math

from scipy import optimize, special

from dbl._inputs.settings import is_integer, read_count, read_probability


def clopper_pearson(errors: int, n_samples: int, delta: float = 0.05) -> float:
    """Return the error rate at which so few errors, or fewer, have probability ``delta``.

    The true rate is at most this with probability at least ``1 - delta``.

    Examples
    --------
    >>> import dbl
    >>> round(dbl.bounds.clopper_pearson(50, 500), 6)
    0.124866
    """
    delta = read_probability(delta, "delta")
    n_samples = read_count(n_samples, "n_samples")
    if not is_integer(errors) or not 0 <= errors <= n_samples:
        raise ValueError(f"errors must be an integer from 0 to {n_samples}, got {errors!r}")
    if errors == n_samples:
        return 1.0
    return float(special.betainccinv(errors + 1, n_samples - errors, delta))


def kl_inverse(mean: float, divergence: float) -> float:
    """Return the largest p for which ``kl(mean || p) <= divergence``, rounded up.

    With ``divergence = ln(1 / delta) / n`` it bounds the expectation behind the mean of n
    independent variables in [0, 1], with probability at least ``1 - delta``.

    Examples
    --------
    >>> import dbl
    >>> round(dbl.bounds.kl_inverse(0.1, 0.05), 6)
    0.220079
    """
    if not 0 <= mean <= 1:
        raise ValueError(f"mean must be from 0 to 1, got {mean!r}")
    if not divergence >= 0:
        raise ValueError(f"divergence must not be negative, got {divergence!r}")
    mean, divergence = float(mean), float(divergence)

    def excess(p: float) -> float:
        # As log1p of relative gaps: the plain form cancels when p is near the mean.
        below = mean * math.log1p((p - mean) / mean) if mean > 1e-300 else 0.0
        above = (1 - mean) * math.log1p((mean - p) / (1 - mean))
        return -above - below - divergence

    step = 2.0**-46
    highest = 1 - step
    if mean >= highest or excess(highest) <= 0:
        return 1.0
    root = optimize.bisect(excess, mean, highest, xtol=step / 4)
    return min(1.0, float(root) + step)
