import mpmath
import numpy as np
import pandas as pd
import pytest
from oracles import assert_exact, assert_same
from scipy import sparse

import dbl

PI = np.pi


def distances_by_pair(queries, points):
    """An index of one point has nothing to rule out."""
    return np.hstack([dbl.Index([point], "haversine").query(queries)[0] for point in points])


def precise(a, b):
    def on_sphere(latitude, longitude):
        radius = mpmath.cos(latitude)
        x, y = radius * mpmath.cos(longitude), radius * mpmath.sin(longitude)
        return mpmath.matrix([x, y, mpmath.sin(latitude)])

    with mpmath.workdps(60):
        return float(2 * mpmath.asin(mpmath.norm(on_sphere(*a) - on_sphere(*b)) / 2))


SAMPLES = {
    "globe": lambda random: random.uniform([-PI / 2, -2 * PI], [PI / 2, 2 * PI], (240, 2)),
    "grid": lambda random: np.radians(15 * random.integers([-6, -12], [7, 13], (240, 2))),
    "date line": lambda random: (
        np.c_[np.zeros(240), random.choice([-PI, PI], 240)]
        + 1e-15 * random.integers(-30, 30, (240, 2))
    ),
    "pole": lambda random: np.c_[PI / 2 - 1e-9 * random.random(240), random.uniform(-3, 3, 240)],
}


@pytest.mark.parametrize("sample", SAMPLES)
def test_search_is_exact(sample, random):
    points, queries = np.split(SAMPLES[sample](random), [200])
    queries = np.vstack([queries, points[:5], points[:5] * [-1, 1]])
    distances = distances_by_pair(queries, points)
    assert_exact(points, queries, "haversine", distances, (1, 10, 200))
    expected = [precise(query, point) for query, point in zip(queries, points, strict=False)]
    np.testing.assert_allclose(distances.diagonal(), expected, 0, 2e-15)


@pytest.mark.parametrize("step", [1e-3, 1e-9, 1e-13])
def test_close_places_and_near_antipodes_keep_their_digits(step):
    points = [[0.5 + step, 1 + step], [-0.5, 1 - PI + step]]
    distances = dbl.Index(points, "haversine").query([[0.5, 1]], 2)[0][0]
    np.testing.assert_allclose(distances, [precise([0.5, 1], point) for point in points], 1e-14)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_all_longitudes_meet_at_a_pole(dtype):
    index = dbl.Index(np.array([[1.5, 0], [PI / 2, 2], [PI / 2, -1]], dtype), "haversine")
    assert_same(index.query(np.array([[PI / 2, 0]], dtype), 2), ([[0, 0]], [[1, 2]]))


@pytest.mark.parametrize("container", [np.array, pd.DataFrame, sparse.csr_array])
def test_the_date_line_is_no_border(container):
    index = dbl.Index(container(np.radians([[0, 170], [0, -179], [0, -180]])), "haversine")
    distances, indices = index.query(np.radians([[0, 180]]), 3)
    assert indices.tolist() == [[2, 1, 0]]
    np.testing.assert_allclose(np.degrees(distances), [[0, 1, 10]])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[0, 0], [48.9, 2.4]], r"\[1, 0\] is 48.9.* radians"),
        ([[1.3, 103.8]], r"\[0, 1\] is 103.8.* degrees"),
        ([[0, 0, 0]], "has 3 columns, but a place has 2"),
    ],
)
def test_degrees_and_other_widths_are_refused(rows, message):
    with pytest.raises(ValueError, match=message):
        dbl.Index(rows, "haversine")
    with pytest.raises(ValueError, match=message):
        dbl.Index([[0, 0]], "haversine").query(rows)
