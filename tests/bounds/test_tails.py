from decimal import Decimal, localcontext

import numpy as np
import pytest
from scipy import stats

from dbl.bounds import clopper_pearson, kl_inverse


def test_golden_values():
    assert clopper_pearson(0, 20) == pytest.approx(0.1391083407, abs=1e-10)
    assert clopper_pearson(50, 500) == pytest.approx(0.1248658074, abs=1e-10)
    assert kl_inverse(0.1, 0.05) == pytest.approx(0.2200786011, abs=1e-10)


@pytest.mark.parametrize("delta", [0.5, 0.05, 1e-12, 1e-100])
@pytest.mark.parametrize(("errors", "rows"), [(0, 1000), (3, 200), (10**6, 10**8)])
def test_clopper_pearson_inverts_the_binomial_tail(errors, rows, delta):
    bound = clopper_pearson(errors, rows, delta)
    assert stats.binom.cdf(errors, rows, bound) == pytest.approx(delta, rel=1e-6)
    assert bound <= kl_inverse(errors / rows, np.log(1 / delta) / rows)


@pytest.mark.parametrize("rows", [1, 7, 60])
def test_exact_coverage(rows):
    errors, rates = np.arange(rows + 1), np.linspace(0, 1, 401)[:, None]
    for limits in [
        [clopper_pearson(count, rows) for count in errors],
        [kl_inverse(count / rows, np.log(20) / rows) for count in errors],
    ]:
        assert (stats.binom.pmf(errors, rows, rates) * (limits < rates)).sum(axis=1).max() <= 0.05


def exact_kl(q, p):
    with localcontext(prec=60):
        q, p = Decimal(q), Decimal(p)
        return (q * (q / p).ln() if q else 0) + (1 - q) * ((1 - q) / (1 - p)).ln()


def test_kl_inverse_rounds_up_and_by_little(random):
    for mean in [0, 1e-310, 1e-9, 0.5, 0.999, *random.random(30)]:
        for divergence in [1e-15, 1e-8, 1e-3]:
            bound = kl_inverse(mean, divergence)
            assert exact_kl(mean, bound) >= divergence
            assert exact_kl(mean, bound * (1 - 2e-12)) < divergence


def test_the_ends():
    assert clopper_pearson(5, 5) == kl_inverse(1, 0.1) == kl_inverse(0.5, np.inf) == 1
    assert kl_inverse(0.3, 0) == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("bound", "arguments"),
    [
        (clopper_pearson, (6, 5)),
        (clopper_pearson, (0.5, 5)),
        (clopper_pearson, (0, 0)),
        (kl_inverse, (1.1, 0.1)),
        (kl_inverse, (0.1, np.nan)),
    ],
)
def test_bad_arguments(bound, arguments):
    with pytest.raises(ValueError, match="must"):
        bound(*arguments)
