"""Golden values and slow oracles for the cutoffs, the scores and the monitor."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

import dbl
from dbl.bounds import _scores
from dbl.bounds._calibration import Calibration, _aucs, _rounded_up


def of_scores(scores, weights=None, missing=0):
    ordered = np.sort(np.asarray(scores, float))[::-1].copy()
    if weights is None:
        return Calibration(ordered, None, None, None)
    return Calibration(ordered, None, np.array([weights], float), np.array([[missing]], float))


def rank(n, coverage, delta):
    (cutoff,) = of_scores(np.arange(1, n + 1)).cutoffs(coverage, delta, False, False).scores
    return 0 if cutoff == math.inf else n + 1 - cutoff


@pytest.mark.parametrize(
    ("n", "marginal", "pac"), [(8, 0, 0), (28, 2, 0), (29, 3, 1), (135, 13, 8), (100, 10, 5)]
)
def test_golden_ranks(n, marginal, pac):
    assert (rank(n, 0.9, None), rank(n, 0.9, 0.05)) == (marginal, pac)


def test_ranks_equal_those_of_exact_arithmetic():
    for n, percent in itertools.product([*range(1, 130), 999, 4999], [1, 5, 10, 29, 57, 70, 99]):
        coverage = (100 - percent) / 100
        assert rank(n, coverage, None) == math.floor(Fraction(percent, 100) * (n + 1))
        for delta in (0.3, 0.04, 1e-6):
            tails = stats.binom.cdf(np.arange(n), n, percent / 100)
            assert np.count_nonzero(tails < delta * (1 - 1e-9)) <= rank(n, coverage, delta)
            assert rank(n, coverage, delta) <= np.count_nonzero(tails <= delta * (1 + 1e-9))


@pytest.mark.parametrize("coverage", [0.5, 0.71, 0.9, 0.95, 0.99])
@pytest.mark.parametrize("delta", [None, 0.05, 0.001])
def test_the_rows_needed_are_the_fewest(coverage, delta):
    needed = of_scores([1]).cutoffs(coverage, delta, False, False).rows_needed
    assert rank(needed, coverage, delta) == 1
    assert needed == 1 or rank(needed - 1, coverage, delta) == 0


def test_the_guard_takes_the_weaker_cutoff():
    def cutoff(*guard, allow_repeats=False):
        calibration = of_scores(np.arange(1, 101), *guard)
        return calibration.cutoffs(0.9, None, False, allow_repeats).scores[0]

    assert cutoff([1] * 50 + [0] * 50) == 96
    assert cutoff([0] * 50 + [1] * 50) == cutoff([1] * 50 + [0] * 50, allow_repeats=True) == 91
    assert cutoff([1] * 100, 5) == 96
    assert cutoff([1] * 100, 20) == cutoff([0] * 100, 1) == math.inf


def of_answers(counts):
    """Take the rows and the errors that each threshold adds, by its number."""
    levels = np.repeat(list(counts), [rows for rows, _ in counts.values()])
    wrong = np.concatenate([np.arange(rows) < errors for rows, errors in counts.values()])
    zeros, thresholds = np.zeros(len(levels), np.int64), np.linspace(0.99, 0, 100)
    return Calibration(-1.0 * zeros, None, None, None, 2, zeros, 1 * wrong, thresholds, levels)


def test_golden_confidence_stops_at_the_first_failure():
    calibration = of_answers({0: (300, 0), 80: (100, 1), 90: (50, 3), 99: (50, 8)})
    rule = calibration.confidence(0.02, 0.05, False)
    assert (rule.threshold, rule.rows_needed) == (calibration.thresholds[89], 149)
    # All the rows together would pass, but an earlier threshold has failed.
    recovering = of_answers({0: (300, 0), 20: (10, 6), 99: (3000, 0)})
    assert recovering.confidence(0.02, 0.05, False).threshold > 0.79
    assert of_answers({0: (298, 0)}).confidence(0.01, 0.05, False).threshold == math.inf
    assert of_answers({0: (299, 0)}).confidence(0.01, 0.05, False).threshold == 0


def test_a_few_sure_mistakes_do_not_end_a_lenient_test():
    calibration = of_answers({0: (20, 3), 5: (100, 10), 50: (400, 50), 99: (480, 300)})
    assert calibration.confidence(0.25, 0.05, False).threshold < calibration.thresholds[50]


def test_golden_novelty():
    p_values = of_scores(np.arange(1, 101)).p_values(np.array([98, 97.5, 0, np.inf]), False)
    np.testing.assert_allclose(101 * p_values, [4, 4, 101, 1])


def test_golden_scores():
    jaccard = _scores.share_at_least(90, 105, 0.05)
    found = [
        _scores.share_at_least(90, 100, 0.05),
        _scores.share_at_least(90, 95, 0.05),
        _scores.f1_of(jaccard),
        _scores.balanced_accuracy_at_least(np.full(10, 19), np.full(10, 20), 0.05),
        _scores.balanced_accuracy_at_least(np.array([45, 440]), np.array([50, 450]), 0.05),
        _scores.mean_at_least(0.95, 100, 0.05),
    ]
    golden = [0.836282, 0.892523, 0.881795, 0.903167, 0.870689, 0.878473]
    np.testing.assert_allclose(found, golden, atol=1e-6)
    absent = _scores.balanced_accuracy_at_least(np.array([20, 0]), np.array([20, 0]), 0.05)
    assert absent == _scores.share_at_least(20, 20, 0.025) / 2


def test_aucs_equal_scikit_learns_with_ties_and_weights(random):
    chances, classes = random.integers(5, size=(200, 3)) / 4, random.integers(4, size=200)
    weights = random.integers(3, size=200).astype(float)
    aucs, _ = _aucs(chances, classes, np.array([weights] * 2), np.zeros((2, 4)))
    expected = [roc_auc_score(classes == i, chances[:, i], sample_weight=weights) for i in range(3)]
    np.testing.assert_allclose(aucs, expected)


def test_scores_round_to_the_safe_side(random):
    scores = random.standard_normal(1000) * 10.0 ** random.integers(-300, 300, 1000)
    assert (_rounded_up(scores) > scores).all()
    np.testing.assert_allclose(_rounded_up(scores), scores, 2.0**-22)
    assert _rounded_up(np.array([0, np.inf])).tolist() == [0, np.inf]


def test_golden_monitor():
    monitor, found = dbl.Monitor(0.05), []
    assert monitor.evidence == 1
    for loss in [0, 1, 1, 0, 1]:
        found.append((monitor.update(loss), monitor.evidence))
    alarms, evidence = zip(*found, strict=True)
    golden = [0.958344, 1.749752, 7.209449, 4.772891, 30.543771]
    np.testing.assert_allclose(evidence, golden, atol=1e-6)
    assert alarms == (False,) * 4 + (True,)
    assert monitor.update(np.zeros(100_000))
    assert monitor.alarm_at == 5 > monitor.evidence


def test_the_monitor_follows_its_recurrence_in_any_batches(random):
    losses, stakes = random.random(9000) * np.linspace(0.1, 0.32, 9000), 0.5 ** np.arange(1, 13)
    wealth, evidence = np.zeros(12), []
    for step, loss in enumerate(losses, 1):
        wealth = (wealth + 1 / (step * (step + 1))) * (1 - stakes + stakes * loss / 0.13)
        evidence.append(wealth.mean() + 1 / (step + 1))
    assert max(evidence) > 20
    for n_batches in (1, 77):
        monitor = dbl.Monitor(0.13)
        for batch in [[], *np.array_split(losses, n_batches)]:
            monitor.update(batch)
        assert monitor.evidence == pytest.approx(evidence[-1], 1e-8)
        assert monitor.alarm_at == 1 + np.argmax(np.array(evidence) >= 20)


def test_a_group_counts_once_in_its_order():
    grouped, plain = dbl.Monitor(0.1), dbl.Monitor(0.1)
    grouped.update([1, 0, 0, 0, 1], groups=["z", "a", "z", "a", "m"])
    plain.update([0.5, 0, 1])
    assert (grouped.n_seen, grouped.evidence) == (3, plain.evidence)


def test_the_monitor_reads_losses_by_its_certificate():
    def certificate(loss, **terms):
        return dbl.Certificate(0.5, 0.1, 0.05, 9, loss, "holdout", (), **terms)

    capped, plain = dbl.Monitor(certificate("log", floor=0.1)), dbl.Monitor(0.5)
    capped.update(np.array([np.inf, 50]))
    plain.update([math.log(10)] * 2)
    assert capped.evidence == pytest.approx(plain.evidence)
    assert not dbl.Monitor(certificate("squared", radius=2)).update([3, 0])
    monitor = dbl.Monitor(certificate("zero_one"))
    for losses, cause in [([0, 2], "from 0 to 1"), ([-1], "from 0"), ([0, np.nan], "finite")]:
        with pytest.raises(ValueError, match=cause):
            monitor.update(losses)
    assert monitor.n_seen == 0
    with pytest.raises(TypeError, match="DriftMonitor"):
        dbl.Monitor(dbl.KNRClassifier())
    with pytest.raises(ValueError, match="above 0"):
        dbl.Monitor(0)
