import pytest
from coverage_study import DELTA, LEAKS, WORLDS, violations
from margin_study import MARGIN_WORLDS
from scipy import stats

from dbl.bounds._in_sample import METHODS

RUNS = 40


@pytest.mark.parametrize("world", WORLDS)
def test_certificates_hold_and_leaks_do_not(world):
    shares = violations(world, RUNS)
    allowed = stats.binom.ppf(0.999, RUNS, DELTA) / RUNS
    leaks = [shares.pop(name) for name in LEAKS if name in shares]
    assert {name.split(",")[0] for name in shares} >= {*METHODS, "holdout", "leave_one_out"}
    assert max(shares.values()) <= allowed
    if world == "coin flips":
        assert min(leaks) > allowed
        assert len(leaks) == 3


@pytest.mark.parametrize("world", MARGIN_WORLDS)
def test_margin_certificates_hold_and_leaks_do_not(world):
    shares = violations(world, RUNS)
    leaks = [shares.pop(name) for name in list(shares) if name.startswith("LEAK")]
    assert max(shares.values()) <= stats.binom.ppf(0.999, RUNS, DELTA) / RUNS
    assert leaks == [1, 1] * (world == MARGIN_WORLDS[0])
