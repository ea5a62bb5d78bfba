"""Upper confidence limits for the mean of independent variables in [0, 1]."""

import bisect
import math
from collections.abc import Callable

from scipy import special

from dbl._inputs.settings import is_integer, read_count, read_length, read_probability, read_share
from dbl.bounds._binomial import deviance, log_binomial_tail

GRID_STEP = 2.0**-40
GRID = range(1, 2**47)
"""A limit is ``exp(-GRID_STEP * k)`` for some k here, or 1. The least is below 1e-55."""


def clopper_pearson(errors: int, n_samples: int, delta: float = 0.05) -> float:
    """Return the error rate at which so few errors, or fewer, have probability ``delta``.

    The true rate is at most this with probability at least ``1 - delta``.

    Examples
    --------
    >>> import dbl
    >>> round(dbl.bounds.clopper_pearson(50, 500), 6)
    0.124866
    """
    return occam(errors, n_samples, 0, delta)


def _least_rate(is_ruled_out: Callable[[float], bool]) -> float:
    """Return the least rate that is ruled out, rounded up by one to two parts in 10^12.

    Every search bisects the same grid, so a stricter test never gets a lower rate. The answer is
    one step above the least rate there that is ruled out, which outweighs the rounding errors.
    """
    n_ruled_out = bisect.bisect(GRID, False, key=lambda k: not is_ruled_out(_grid_rate(k)))
    return _grid_rate(max(n_ruled_out - 1, 0))


def _grid_rate(k: int) -> float:
    return math.exp(-GRID_STEP * k)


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
    mean = read_share(mean, "mean")
    if not divergence >= 0:
        raise ValueError(f"divergence must not be negative, got {divergence!r}")
    divergence = float(divergence)
    return _least_rate(lambda rate: rate > mean and deviance(mean, 1 - mean, rate) >= divergence)


def hoeffding(mean: float, n_samples: int, delta: float = 0.05) -> float:
    """Return ``mean + sqrt(ln(1 / delta) / 2n)``: simpler than :func:`kl_inverse`, and looser."""
    spread = math.sqrt(log_inverse(delta) / (2 * read_count(n_samples, "n_samples")))
    return min(1.0, read_share(mean, "mean") + spread)


def log_inverse(delta: float) -> float:
    return -math.log(read_probability(delta, "delta"))


def occam(errors: int, n_samples: int, log_size: float, delta: float = 0.05) -> float:
    """Bound the error rate of a classifier that was chosen among ``exp(log_size)``.

    It is :func:`clopper_pearson` at the level ``delta / exp(log_size)``, which may underflow.

    Examples
    --------
    >>> import math, dbl
    >>> round(dbl.bounds.occam(53, 1000, 4 * math.log(3)), 6)
    0.079787
    """
    level = -log_inverse(delta) - read_length(log_size, "log_size")
    errors, n_samples = read_errors(errors, n_samples)
    if errors == n_samples:
        return 1.0
    return _least_rate(lambda rate: log_binomial_tail(errors, n_samples, rate) <= level)


def read_errors(errors: int, n_samples: int) -> tuple[int, int]:
    n_samples = read_count(n_samples, "n_samples")
    if not is_integer(errors) or not 0 <= errors <= n_samples:
        raise ValueError(f"errors must be an integer from 0 to {n_samples}, got {errors!r}")
    return int(errors), n_samples


def pac_bayes(mean: float, n_samples: int, divergence: float, delta: float = 0.05) -> float:
    """Bound a randomised predictor's risk, by the PAC-Bayes-kl theorem (Maurer 2004).

    ``mean`` is its mean loss, in [0, 1], and ``divergence`` is KL(posterior || prior).
    """
    n_samples = read_count(n_samples, "n_samples")
    price = confidence_price(n_samples, delta)
    return kl_inverse(mean, (read_length(divergence, "divergence") + price) / n_samples)


def confidence_price(rows: int, delta: float, n_choices: int = 1) -> float:
    choices = read_count(n_choices, "n_choices")
    return math.log(2 * math.sqrt(rows)) + math.log(choices) + log_inverse(delta)


def rows_needed(gap: float, error: float = 0.5, delta: float = 0.05) -> int:
    """Return how many held-out rows put the certificate within ``gap`` of the measured ``error``.

    The default error is about the worst case.

    Examples
    --------
    >>> import dbl
    >>> dbl.bounds.rows_needed(0.01, error=0)
    299
    """
    gap, delta = read_probability(gap, "gap"), read_probability(delta, "delta")
    error = read_share(error, "error")
    if gap < 1e-7:
        raise ValueError(f"gap must be at least 1e-7, got {gap!r}")

    def is_enough(rows: int) -> bool:
        # This is the binomial tail, extended to a number of errors that need not be whole.
        return bool(special.betaincc(error * rows + 1, rows - error * rows, error + gap) <= delta)

    most = math.ceil((log_inverse(delta) + 2) / gap**2)
    return 1 if error + gap >= 1 else 1 + bisect.bisect(range(1, most), False, key=is_enough)
