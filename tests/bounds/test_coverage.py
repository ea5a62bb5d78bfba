from functools import cache

import pytest
from coverage_study import DELTA, LEAKS, WORLDS, coverage
from guarantee_study import GUARANTEE_WORLDS
from margin_study import MARGIN_WORLDS
from repeat_study import LEAK, REPEAT_WORLDS
from scipy import stats

from dbl.bounds._in_sample import METHODS

pytestmark = pytest.mark.slow

RUNS = 25
ALLOWED = stats.binom.ppf(0.999, RUNS, DELTA) / RUNS


@cache
def studied(world):
    """Return how the methods did, and how often each leak failed."""
    found = coverage(world, RUNS)
    leaks = {name: found.pop(name).failures for name in list(found) if name.startswith("LEAK")}
    return found, leaks


@pytest.mark.parametrize("world", [*WORLDS, *REPEAT_WORLDS, *MARGIN_WORLDS, *GUARANTEE_WORLDS])
def test_certificates_hold(world):
    assert max(method.failures for method in studied(world)[0].values()) <= ALLOWED


@pytest.mark.parametrize(
    "worlds", [WORLDS, REPEAT_WORLDS, MARGIN_WORLDS, GUARANTEE_WORLDS], ids=len
)
def test_every_method_has_a_world_where_it_could_fail(worlds):
    tables = [studied(world)[0] for world in worlds]
    covered = {name for table in tables for name, method in table.items() if method.could_fail}
    assert covered == {name for table in tables for name in table}
    if worlds is WORLDS:
        assert {name.split(",")[0] for name in covered} >= {*METHODS, "holdout", "leave_one_out"}


def test_leaks_fail():
    assert min(studied("coin flips")[1][name] for name in LEAKS) > ALLOWED
    assert list(studied("random labels")[1].values()) == [1, 1]
    # In the other worlds so few rows are copied that the leak fails in only a fifth of the runs.
    for world in ["each row twice", "bootstrap", "a third copied", "oversampled 9x"]:
        assert studied(world)[1][LEAK] > ALLOWED


def test_every_guarantee_has_a_leak_that_fails():
    leaks = studied("three classes")[1] | studied("copies")[1]
    assert {f"LEAK: {name}" for name in studied("groups")[0]} == set(leaks)
    assert min(leaks.values()) > ALLOWED
