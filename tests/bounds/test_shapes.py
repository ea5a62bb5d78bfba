import itertools
import math

import numpy as np
import pytest

from dbl import bounds


def exact_average(losses):
    """Of functions x rows, over every sign vector."""
    signs = np.array(list(itertools.product([-1, 1], repeat=losses.shape[1])))
    return (signs @ losses.T).max(axis=1).mean() / losses.shape[1]


def hard_matrices(rows, columns):
    return np.eye(columns)[list(itertools.product(range(columns), repeat=rows))]


def losses_of(shares, matrices, y):
    return 1 - (shares @ np.asarray(matrices))[:, np.arange(len(y)), y]


def test_golden_values():
    assert bounds.factored_average(4, 3, 1000) == pytest.approx(0.0468745622, abs=1e-9)
    assert bounds.factored_average(200, 40, 10_000, 4) == pytest.approx(0.1208334370, abs=1e-9)
    mixed = bounds.factored_average(200, 40, 10_000, 4, 0.25, 10)
    low, full = 200 * math.log(4) + 4 * math.log(40), 200 * math.log(40)
    roots = [math.sqrt((math.log(10) + size) / 20_000) for size in (low, full)]
    assert mixed == pytest.approx(0.75 * roots[0] + 0.25 * roots[1])
    assert bounds.trace_norm_average(np.full((50, 2), 0.5), 3) == pytest.approx(0.3)


@pytest.mark.parametrize(("p", "c", "r"), list(itertools.product([2, 9, 300], [3, 40], [1, 2, 3])))
def test_a_rank_helps_exactly_when_it_has_fewer_hard_factors(p, c, r):
    is_lower = bounds.factored_average(p, c, 10**4, r) < bounds.factored_average(p, c, 10**4)
    assert is_lower == (p * math.log(r) + r * math.log(c) < p * math.log(c))


@pytest.mark.parametrize("seed", range(4))
def test_the_averages_exceed_those_found_by_enumeration(seed):
    random = np.random.default_rng(seed)
    y, shares = random.integers(3, size=9), random.dirichlet([0.2] * 5, (2, 9))
    shares = [shares[0], 0.98 * shares[0] + 0.02 * shares[1], shares[1]]
    products = [U @ W for U in hard_matrices(5, 2) for W in hard_matrices(2, 3)]
    exact = exact_average(np.vstack([losses_of(own, products, y) for own in shares]))
    assert exact <= bounds.factored_average(5, 3, 9, 2, n_metrics=3)
    cover = bounds.MetricCover.of(shares, 0.1)
    assert cover.n_centres == 2
    assert cover.radii[0] == pytest.approx(np.abs(shares[0] - shares[1]).sum() / 18)
    assert exact <= cover.average(5, 3, 9, 2) <= bounds.factored_average(5, 3, 9, 2, n_metrics=3)

    signs = np.array(list(itertools.product([-1, 1], repeat=9)))
    signed_votes = shares[0].T @ (signs[:, :, None] * np.eye(3)[y])
    dual = 2 * np.linalg.norm(signed_votes, 2, axis=(1, 2)).mean() / 9
    assert dual <= bounds.trace_norm_average(shares[0], 2) <= 2 * dual


def test_a_cover_counts_the_metrics_that_it_has_no_room_for():
    cover = bounds.MetricCover.of(np.eye(40)[:, None], 0.1)
    assert cover.average(40, 2, 10**4) == bounds.factored_average(40, 2, 10**4, n_metrics=40)
