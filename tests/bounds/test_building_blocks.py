import itertools
import math

import numpy as np
import pytest
from scipy import sparse, special, stats

from dbl import bounds
from dbl._inputs.matrices import csr_arrays
from dbl.bounds import _votes, published

VOTES = np.array([[400, 30, 1], [0, 350, 20], [2, 0, 197], [0, 0, 0]])
LOG_SIZE = 4 * math.log(3)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (bounds.counting_average(VOTES), 0.0468745622),
        (bounds.projection_size_average(VOTES), 0.0405945616),
        (bounds.covering_average(VOTES), 0.0390156005),
        (bounds.variance_average(VOTES), 0.0405945616 + 1000**-0.5),
        (bounds.rademacher_risk(0.053, bounds.counting_average(VOTES), 1000), 0.2628559511),
        (bounds.occam(53, 1000, LOG_SIZE), 0.0797870338),
        (bounds.kl_inverse(0.053, (LOG_SIZE + math.log(20)) / 1000), 0.0846880795),
        (bounds.pac_bayes(0.053, 1000, LOG_SIZE), 0.0939840867),
        (bounds.hoeffding(0.1, 1000), 0.1387022756),
        (bounds.leave_one_out_slack(1000, 1, is_binary=True), 0.1203733639),
        (bounds.leave_one_out_slack(1000, 5, is_binary=True), 0.1532081889),
        (bounds.leave_one_out_slack(1000, 5), 0.3208322339),
    ],
)
def test_golden_values(value, expected):
    assert value == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("log_size", [0, 5, 2000])
@pytest.mark.parametrize(("errors", "rows"), [(0, 5000), (3, 4000), (30_000, 100_000)])
def test_occam_inverts_the_binomial_tail_in_logarithms(errors, rows, log_size):
    rate = bounds.occam(errors, rows, log_size)
    tail = special.logsumexp(stats.binom.logpmf(np.arange(errors + 1), rows, rate))
    assert -1e-3 < tail - (math.log(0.05) - log_size) < 1e-10
    assert bounds.occam(rows, rows, log_size) == bounds.occam(errors, rows, 1e9) == 1


@pytest.mark.parametrize(("gap", "errors_in_ten"), [(0.01, 0), (0.02, 1), (0.05, 5)])
def test_rows_needed(gap, errors_in_ten):
    error = errors_in_ten / 10
    tens = math.ceil(bounds.rows_needed(gap, error) / 10)
    enough, fewer = (bounds.clopper_pearson(n * errors_in_ten, 10 * n) for n in (tens, tens - 1))
    assert enough <= error + gap < fewer


@pytest.mark.parametrize("seed", range(30))
def test_the_covering_is_the_best_of_all_subsets(seed):
    random = np.random.default_rng(seed)
    votes = np.ceil(random.exponential(size=(3, 3 + seed % 2)) ** 4)
    votes[0, : seed % 3] = 0
    rows, best = votes.sum(), np.inf
    for kept in itertools.product([0, 1], repeat=votes.size):
        left = votes * np.reshape(kept, votes.shape)
        log_size = np.log(np.minimum(votes.shape[1], 1 + (left > 0).sum(axis=1))).sum()
        best = min(best, math.sqrt(log_size / 2 / rows) + (rows - left.sum()) / 2 / rows)
    assert bounds.covering_average(votes) == pytest.approx(best, abs=1e-12)


def tiny_class(random, k, soft):
    """Return P, Y and the losses of every hard label matrix."""
    P = random.permuted(np.pad(random.dirichlet([1] * k, 7), [(0, 0), (0, 4 - k)]), axis=1)
    Y = random.dirichlet([1] * 3, 7) if soft else np.eye(3)[random.integers(3, size=7)]
    labellings = np.eye(3)[list(itertools.product(range(3), repeat=4))]
    return P, Y, 1 - (P @ labellings * Y).sum(axis=2)


@pytest.mark.parametrize("soft", [False, True])
@pytest.mark.parametrize("k", [1, 3])
def test_suprema_equal_enumeration_and_every_bound_is_above_their_mean(k, soft, simd, random):
    P, Y, losses = tiny_class(random, k, soft)
    bits = np.arange(128) >> np.arange(7)[:, None] & 1  # every sign vector
    words = np.packbits(bits, axis=1, bitorder="little").view("<u8")
    expected = ((losses - 0.5) @ (2 * bits - 1)).max(axis=0)
    voters = csr_arrays(sparse.csr_array(P.T))
    np.testing.assert_allclose(_votes.suprema(voters, sparse.csr_array(Y), words, 128, 1), expected)

    exact, votes = expected.mean() / 7, P.T @ Y
    assert bounds.monte_carlo_average(P, Y, 5000, 0) == pytest.approx(exact, abs=0.01)
    assert exact <= bounds.covering_average(votes) <= bounds.projection_size_average(votes) + 1e-12
    log_size = 14 * bounds.projection_size_average(votes) ** 2
    widest = bounds.massart_centred(log_size, 7, losses.var(axis=1).max())
    assert exact <= widest <= bounds.variance_average(votes) + 1e-12


def test_both_monte_carlo_routes_reach_the_golden_average(random):
    cells, classes = np.divmod(np.repeat(np.arange(12), VOTES.ravel()), 3)
    by_rows = bounds.monte_carlo_average(np.eye(4)[cells], np.eye(3)[classes], 20_000, 0)
    by_counts = _votes.draw_average_from_counts(sparse.csr_array(VOTES), 10_000, random)
    assert [by_rows, by_counts] == pytest.approx([0.0236] * 2, abs=3e-4)


@pytest.mark.parametrize(
    ("has_zeros", "released"), [(False, 0.0068541330667555266), (True, 0.007327274909036813)]
)
def test_draws_from_counts_are_the_same_under_any_numpy(has_zeros, released):
    votes = sparse.csr_array(np.arange(1.0, 3001).reshape(-1, 3))
    if has_zeros:
        votes.data[::7] = 0
    random = np.random.Generator(np.random.PCG64(0))
    assert _votes.draw_average_from_counts(votes, 100, random) == released


def test_draws_from_rows_are_the_same_under_any_numpy():
    shares, labels = (sparse.csr_array(np.eye(size)[np.arange(500) % size]) for size in (7, 3))
    random = np.random.Generator(np.random.PCG64(0))
    assert _votes.draw_average(shares, labels, 200, random, 1) == 0.05669


def test_the_threads_do_not_change_a_draw(random):
    P, Y = random.dirichlet([0.1] * 200, 500), random.dirichlet([1] * 4, 500)
    assert bounds.monte_carlo_average(P, Y, 70, 0, 1) == bounds.monte_carlo_average(P, Y, 70, 0, 2)


def test_a_cover_is_within_its_radius_of_every_function(random):
    _, _, losses = tiny_class(random, 3, True)
    chosen = bounds.empirical_cover(losses, 0.1)
    gaps = np.sqrt(((losses[:, None] - losses[chosen]) ** 2).mean(axis=2))
    assert gaps.min(axis=1).max() <= 0.1
    assert 1 < len(chosen) < len(losses) / 2


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (published.knn_stability(1000, 1), 0.325),
        (published.knn_exponential(26_101, 1, 2), 1.010),
        (published.uniform_deviation(0.1, 1000), 0.316),
        (published.uniform_deviation(0.1, 1000, is_empirical=False), 0.239),
        (published.massart(5, 1000), 0.1),
        (published.massart_centred(5, 1000), 0.082),
        (published.cover(5, 1000, 0.01), 0.097),
        (published.knr_counting(4, 3, 1000), 0.084),
        (published.learned_metric(2, 3, 1000, 0.01), 0.092),
        (published.low_rank(2, 3, 1000, 0.01), 0.06),
    ],
)
def test_published_formulas_are_plain_floats(value, expected):
    assert type(value) is float
    assert value == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (bounds.counting_average, ([[0.2, 0.1]],), "add up to the number of rows"),
        (bounds.covering_average, ([[2, -1]],), "must not be negative"),
        (bounds.monte_carlo_average, ([[0.5]], [[1]]), "the sum of membership"),
        (bounds.occam, (5, 4, 1), "errors must be"),
        (bounds.occam, (1, 4, -1), "log_size must be"),
        (bounds.pac_bayes, (0.1, 10, 1, 1), "delta must be"),
        (bounds.leave_one_out_slack, (6, 5), "at least k"),
        (bounds.rows_needed, (0,), "gap must be"),
        (published.knn_stability, (0, 1), "n_samples must be"),
    ],
)
def test_bad_arguments(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)
