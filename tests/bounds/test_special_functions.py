"""Every special function under a bound, against sums of terms in mpmath or in exact integers.

DBL_SWEEP multiplies the number of random arguments.
"""

import math
import os

import mpmath
import numpy as np
import pytest
from scipy import stats

from dbl import bounds

SWEEP = int(os.environ.get("DBL_SWEEP", 1))
JUST_BELOW = 1 - 2e-12


@pytest.fixture(autouse=True)
def _many_digits():
    with mpmath.workdps(60):
        yield


def draw_count(random, most=10**9):
    """Draw from 1 to ``most``, with every order of magnitude as likely."""
    return round(most ** random.random())


def draw_errors(random, rows):
    """Draw below ``rows``: anywhere, near none or near all."""
    few = draw_count(random, rows)
    return int(random.choice([random.integers(rows), few - 1, rows - few]))


def draw_delta(random):
    tiny, small, near_zero = 10 ** -random.uniform(0, [300, 12, 15])
    return float(random.choice([tiny, small, random.random(), 1 - near_zero]))


def exact_tail(errors, rows, rate):
    """Return P(at most so many errors), by adding terms from the count outwards."""
    wrong, whole = rate.as_integer_ratio()

    def at_most(count, hit, miss):
        total = term = 2**128
        for i in range(count, 0, -1):
            term = term * i * miss // ((rows - i + 1) * hit)
            total += term
            if term < 2**40:
                break
        chances = (mpmath.mpf(hit) / whole) ** count * (mpmath.mpf(miss) / whole) ** (rows - count)
        return mpmath.binomial(rows, count) * chances * total / 2**128

    if errors <= rows * rate:
        return at_most(errors, wrong, whole - wrong)
    return 1 - at_most(rows - errors - 1, whole - wrong, wrong)


def check_limit(bound, errors, rows, level):
    assert exact_tail(errors, rows, bound) <= level < exact_tail(errors, rows, bound * JUST_BELOW)


def exact_kl(mean, rate):
    q, p = mpmath.mpf(mean), mpmath.mpf(rate)
    if p == 1:
        return mpmath.inf
    return (q * mpmath.log(q / p) if q else 0) + (1 - q) * (mpmath.log1p(-q) - mpmath.log1p(-p))


def exact_kl_inverse(mean, divergence):
    low, high = mpmath.mpf(mean), mpmath.mpf(1)
    for _ in range(90):
        middle = (low + high) / 2
        low, high = (middle, high) if exact_kl(mean, middle) < divergence else (low, middle)
    return high


def test_the_oracle_equals_a_sum_of_all_terms():
    for errors in range(40):
        ways = sum(math.comb(40, i) * 3**i * 5 ** (40 - i) for i in range(errors + 1))
        assert abs(exact_tail(errors, 40, 3 / 8) * 8**40 / ways - 1) < 1e-24


def test_clopper_pearson_where_scipys_inverse_slips():
    assert bounds.clopper_pearson(999, 10089) == pytest.approx(0.1040, abs=5e-5)
    for errors, rows in [(999, 10089), (999, 10**8), (11, 754_950_424), (13, 121_967_475)]:
        check_limit(bounds.clopper_pearson(errors, rows), errors, rows, 0.05)


def test_clopper_pearson_rounds_up_and_by_little(random):
    for _ in range(100 * SWEEP):
        rows, delta = draw_count(random), draw_delta(random)
        errors = draw_errors(random, rows)
        check_limit(bounds.clopper_pearson(errors, rows, delta), errors, rows, delta)


def test_clopper_pearson_at_every_small_number_of_errors(random):
    for errors in range(min(1100 * SWEEP, 10_000)):
        rows, delta = errors + draw_count(random), draw_delta(random)
        check_limit(bounds.clopper_pearson(errors, rows, delta), errors, rows, delta)


def test_occam_rounds_up_and_by_little(random):
    for _ in range(200 * SWEEP):
        rows, delta = draw_count(random), draw_delta(random)
        errors, log_size = draw_errors(random, rows), draw_count(random, 100 * rows) / 30
        bound = bounds.occam(errors, rows, log_size, delta)
        check_limit(bound, errors, rows, delta * mpmath.exp(-log_size))


def test_more_errors_or_a_lower_delta_never_lower_the_limit(random):
    for _ in range(100 * SWEEP):
        rows, delta = draw_count(random), draw_delta(random)
        errors = draw_errors(random, rows)
        bound = bounds.clopper_pearson(errors, rows, delta)
        assert bound <= bounds.clopper_pearson(errors + 1, rows, delta)
        assert bound <= bounds.clopper_pearson(errors, rows, math.nextafter(delta, 0))


@pytest.mark.parametrize("integer", [np.uint8, np.int32, np.uint64])
def test_narrow_integers_do_not_overflow(integer):
    assert bounds.clopper_pearson(integer(255), 10**10) == bounds.clopper_pearson(255, 10**10)
    assert bounds.vc_bound(3, integer(255), 2) == bounds.vc_bound(3, 255, 2)


def test_kl_inverse_rounds_up_and_by_little(random):
    for _ in range(300 * SWEEP):
        rows = draw_count(random)
        mean, divergence = draw_errors(random, rows) / rows, -math.log(draw_delta(random)) / rows
        bound = bounds.kl_inverse(mean, divergence)
        assert bound > mean
        assert exact_kl(mean, bound) >= divergence
        assert bound * JUST_BELOW <= mean or exact_kl(mean, bound * JUST_BELOW) < divergence


def test_rows_needed_is_enough_and_fewer_are_not(random):
    for _ in range(50 * SWEEP):
        gap, delta = 10 ** random.uniform(-4, -1), min(draw_delta(random), 0.4)
        eighths = int(random.integers(8))
        blocks = math.ceil(bounds.rows_needed(gap, eighths / 8, delta) / 8)
        enough, fewer = (
            bounds.clopper_pearson(n * eighths, 8 * n, delta) if n else 1
            for n in (blocks, blocks - 1)
        )
        assert enough * JUST_BELOW <= eighths / 8 + gap < fewer


def exact_flip_chance(margin, k):
    """By the power series of the incomplete beta function, whose terms are all positive."""
    if margin < 0:
        return 1 - exact_flip_chance(-margin, k)
    half, x = mpmath.mpf(k) / 2, (1 - mpmath.mpf(margin)) / 2
    total, term, i = 0, mpmath.mpf(1), 0
    while term > 1e-25:
        total, term, i = total + term, term * x * (k + i) / (half + 1 + i), i + 1
    return (x * (1 - x)) ** half / (half * mpmath.beta(half, half)) * total


def test_flip_chance(random):
    for _ in range(40 * SWEEP):
        k = draw_count(random, 10**5)
        margin = math.tanh(random.normal(0, 5) / math.sqrt(k))
        expected = float(exact_flip_chance(margin, k))
        assert bounds.flip_chance(margin, k) == pytest.approx(expected, rel=1e-11, abs=1e-15)


def test_margin_bound(random):
    for _ in range(20 * SWEEP):
        rows, delta = draw_count(random, 10**5), draw_delta(random)
        margins, threshold = random.uniform(-0.1, 1, random.integers(1, 4)), random.uniform(0, 3)
        length = rows ** random.uniform(0, 0.4)
        mean = 1 - mpmath.fprod(mpmath.ncdf(length * margin - threshold) for margin in margins)
        price = length**2 / 2 + mpmath.log(2 * mpmath.sqrt(rows) * 6 / delta)
        expected = min(1, exact_kl_inverse(mean, price / rows) / mpmath.ncdf(threshold))
        bound = bounds.margin_bound(np.tile(margins, (rows, 1)), threshold, length, delta)
        assert expected <= bound <= expected * (1 + 1e-9)


def test_vc_bound(random):
    for _ in range(20 * SWEEP):
        rows, delta, dimension = draw_count(random), draw_delta(random), draw_count(random, 10**4)
        errors, ways, patterns = draw_errors(random, rows), 1, 1
        for size in range(dimension):
            ways = ways * (9 * rows - size) // (size + 1)
            patterns += ways
        price = mpmath.log(patterns * 2 * mpmath.sqrt(rows) / delta)
        pooled = exact_kl_inverse(errors / rows, price / rows)
        expected = min(1, pooled + (pooled - errors / rows) / 8)
        bound = bounds.vc_bound(errors, rows, dimension, delta)
        assert expected <= bound <= expected * (1 + 1e-11)


def test_leave_one_out_slack(random):
    for _ in range(100 * SWEEP):
        most, delta = draw_count(random, 5 * 10**8), draw_delta(random)
        rows = 2 * most + draw_count(random)
        changes = most * mpmath.binomial(2 * most, most) / mpmath.mpf(4) ** most
        spread = mpmath.sqrt((changes + 0.25) * (1 - mpmath.mpf(delta)) / rows / delta)
        expected = mpmath.mpf(most) / rows + spread
        slack = bounds.leave_one_out_slack(rows, 2 * most - 1, delta, is_binary=True)
        assert expected <= slack <= expected * (1 + 1e-11)


def test_the_binomial_tail_that_detects_repeated_and_reused_rows(random):
    for _ in range(100 * SWEEP):
        rows, level = draw_count(random), 10 ** random.uniform(-12, -3)
        count = draw_errors(random, rows)
        rate = bounds.clopper_pearson(count, rows, 1 - level)
        expected = float(1 - exact_tail(count, rows, rate))
        assert stats.binom.sf(count, rows, rate) == pytest.approx(expected, rel=1e-6, abs=0)


def test_the_hypergeometric_law_that_counts_copies(random):
    for _ in range(30 * SWEEP):
        total = 1 + draw_count(random)
        marked, drawn = draw_count(random, min(total - 1, 10**6)), draw_count(random, total)
        mean = marked * drawn / total
        count = min(math.ceil(mean + random.uniform(0, 6) * math.sqrt(mean)), marked, drawn)
        ways = mpmath.binomial(marked, count) * mpmath.binomial(total - marked, drawn - count)
        expected = float(ways / mpmath.binomial(total, drawn))
        chance = stats.hypergeom.pmf(count, total, marked, drawn)
        assert chance == pytest.approx(expected, rel=1e-5, abs=1e-30)
