"""A column that is constant but for rounding is left out, and a small real spread still counts."""

import numpy as np
import pytest
from scipy import sparse

import dbl
from dbl._inputs.rounding import are_constant
from dbl.metrics import standardized, whitened

pytestmark = pytest.mark.slow

ROWS = 400
SINGLE = np.float32(0.3)
ROUNDINGS = {
    "float64": np.array([0.3, 0.1 + 0.2]),
    "float32": np.array([SINGLE, np.nextafter(SINGLE, 1)]),
    "both": np.array([0.3, SINGLE]),
    "many": -7e-9 * (1 + np.arange(-6, 7) * 2.0**-52),
    "around one": np.float32([1 - 2**-23, 1, 1 + 2**-23]),
    "large": np.array([3e20, np.nextafter(3e20, 0)]),
}
METRICS = {"standardized": standardized(), "whitened": whitened(), "learned": "auto"}


def among_empty_columns(X):
    """So many that the learner treats the rows as sparse."""
    return sparse.hstack([sparse.csr_array(X), sparse.csr_array((len(X), 70), dtype=X.dtype)])


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, among_empty_columns])
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_rounding_is_not_magnified(rounding, metric, container, random):
    values, y = ROUNDINGS[rounding], np.arange(ROWS) % 2
    X = np.column_stack([y + random.random(ROWS) / 2, random.choice(values, ROWS)])
    model = dbl.KNRClassifier(metric=METRICS[metric], random_state=0)
    model.fit(container(X.astype(values.dtype)), y)
    expected = model.predict_proba(container(X.astype(values.dtype)))
    X[:, 1] *= 1.001
    np.testing.assert_array_equal(model.predict_proba(container(X.astype(values.dtype))), expected)
    assert np.mean(expected.argmax(axis=1) == y) == 1


@pytest.mark.parametrize("container", [np.asarray, among_empty_columns])
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    ("start", "span", "dtype"), [(1.7e9, 0.01, "f8"), (1.7e18, 1e6, "i8"), (1.7e9, 3600, "f4")]
)
def test_timestamps_count(start, span, dtype, metric, container, random):
    y = np.arange(ROWS) % 2
    X = (start + span * (0.7 * y + 0.3 * random.random(ROWS))).astype(dtype)[:, None]
    X = container(np.hstack([X, random.integers(1000, size=X.shape).astype(dtype)]))
    model = dbl.KNRClassifier(metric=METRICS[metric], random_state=0)
    assert model.fit(X, y).score(X, y) > 0.98


@pytest.mark.parametrize(
    "column",
    [
        [16_000_000, 16_000_001],
        [2**52 + 1, 2**52 + 3],
        1.7e9 + np.arange(129),
        1.7e9 + 128 * np.arange(4),
        [0, 1e-300],
        [1e-200, 2e-200],
        [-1.7e308, 1.7e308],
        [0.3, 0.3 + 1e-13],
    ],
)
def test_real_differences_are_no_rounding(column):
    assert not are_constant(np.array(column, np.float64)[:, None])


def test_rounding_does_not_set_the_scale_of_a_euclidean_parliament(random):
    y = (np.arange(ROWS) % 5 == 0).astype(int)
    X = np.column_stack([y * (1 + random.random(ROWS)), np.full(ROWS, 0.3)])
    model = dbl.KNRClassifier(metric="euclidean", random_state=0)
    expected = model.fit(X, y).predict_proba(X)
    X[:, 1] = random.choice(ROUNDINGS["float64"], ROWS)
    np.testing.assert_allclose(model.fit(X, y).predict_proba(X), expected, atol=0.02)


@pytest.mark.parametrize("metric", METRICS)
def test_all_columns_may_be_constant(metric, random):
    X, y = random.choice([1e300, np.nextafter(1e300, 0)], (ROWS, 2)), np.arange(ROWS) % 10 == 0
    assert not dbl.KNRClassifier(metric=METRICS[metric], random_state=0).fit(X, y).predict(X).any()
