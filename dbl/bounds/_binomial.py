"""The binomial law, in logarithms.

Occam's bound needs tails far below the least float, which SciPy cannot give. Its ``binom`` also
loses up to eight digits at 10^9 rows, and its inverse of the tail can be far off.
"""

import math

import numpy as np

NODES, WEIGHTS = np.polynomial.legendre.leggauss(64)
NODES, WEIGHTS = (NODES + 1) / 2, WEIGHTS / 2
"""These form the Gauss-Legendre rule on [0, 1]."""
NEGLIGIBLE = 40
"""An integral may stop where the logarithm of its density has fallen by this much."""


def log_binomial_tail(errors: int, n_samples: int, rate: float) -> float:
    """Return ln P(at most ``errors`` of ``n_samples``), for errors < n_samples and 0 < rate < 1.

    That is the mass above ``rate`` of the beta density proportional to x^a (1 - x)^b, with the
    powers below. Only the side away from the mean is integrated, so that nothing cancels.
    """
    a, b = errors, n_samples - errors - 1
    log_density = math.log(n_samples) + log_binomial_chance(a, b, rate)
    if rate * (n_samples + 1) >= errors + 1:
        return log_density + math.log(_mass_beyond(a, b, rate, 1 - rate))
    return math.log1p(-math.exp(log_density) * _mass_beyond(b, a, 1 - rate, rate))


def log_binomial_chance(errors: int, successes: int, rate: float) -> float:
    """Return ln P(exactly these counts), as its greatest value at any rate less the deviance."""
    peak = _stirling_rest(errors + successes) - _stirling_rest(errors) - _stirling_rest(successes)
    return peak - deviance(errors, successes, rate)


def deviance(errors: float, successes: float, rate: float) -> float:
    """Return ``n kl(errors / n || rate)``, where n is the sum of the two counts."""
    total = errors + successes
    gap = total * rate - errors
    return -_log_gain(errors, total * rate, gap) - _log_gain(successes, total * (1 - rate), -gap)


def _log_gain(count: float, expected: float, gap: float) -> float:
    """Return ``count ln(expected / count)``. Near 0, using their ``gap`` keeps its digits."""
    if abs(gap) < count / 2:
        return count * math.log1p(gap / count)
    return count * (math.log(expected) - math.log(count)) if count else 0.0


def _stirling_rest(count: int) -> float:
    """Return ``ln(count!) - count ln(count) + count``, by Stirling's series from a count of 30."""
    if count < 30:
        return math.lgamma(count + 1) - count * math.log(count or 1) + count
    x = 1 / count
    return math.log(2 * math.pi * count) / 2 + x / 12 - x**3 / 360 + x**5 / 1260 - x**7 / 1680


def _mass_beyond(a: int, b: int, p: float, q: float) -> float:
    """Integrate ``(1 + t / p)^a (1 - t / q)^b`` over t from 0 to q.

    Its logarithm is concave, and at most ``-slope t - b t^2 / 2q^2 - a t^2 / 2p(p + t)``. The rule
    covers only the width at which the first of those three terms reaches ``-NEGLIGIBLE``.
    """
    slope, fall = b / q - a / p, 2 * NEGLIGIBLE
    width = min(
        NEGLIGIBLE / slope if slope > 0 else q,
        q * math.sqrt(fall / b) if b > fall else q,
        p * (fall / a + math.sqrt(fall / a)) if a else q,
    )
    logs = float(a) * np.log1p(width / p * NODES) + float(b) * np.log1p(-width / q * NODES)
    return width * float(np.exp(logs).dot(WEIGHTS))
