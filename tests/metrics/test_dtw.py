"""Dynamic time warping: its search against a naive recurrence, its inputs, and the estimators."""

import math
import pickle
import signal
from fractions import Fraction

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from oracles import assert_exact, assert_same, minkowski, nearest, pairwise
from scipy import sparse
from sklearn.base import is_regressor

import dbl
from dbl._inputs.hashes import EXACT, Precision, row_hashes
from dbl.metrics import DTW


def warped(a, b, window=None):
    a, b = (np.reshape(series, (len(series), -1)) for series in (a, b))
    n, m = len(a), len(b)
    radius = max(n, m) if window is None else window
    if isinstance(window, float):
        radius = math.ceil(Fraction(str(window)) * max(n, m))
    costs = np.cumsum((a[:, None] - b) ** 2, axis=2)[..., -1].tolist()
    sums = [[math.inf] * (m + 1) for _ in range(n + 1)]
    sums[0][0] = 0
    for i in range(n):
        for j in range(max(i - radius - max(n - m, 0), 0), min(i + radius + max(m - n, 0) + 1, m)):
            sums[i + 1][j + 1] = costs[i][j] + min(sums[i][j], sums[i][j + 1], sums[i + 1][j])
    return math.sqrt(sums[n][m])


def all_warped(queries, points, window=None):
    return pairwise(queries, points, lambda a, b: warped(a, b, window))


def walks(random, count, shortest, longest, channels=1):
    lengths = random.integers(shortest, longest + 1, count)
    return [random.standard_normal((length, channels)).cumsum(axis=0) for length in lengths]


def labelled(random, count, shortest=8, longest=14, channels=2):
    """The class is the sign of a bump, which may be anywhere. Every value fits float32."""
    y = random.integers(2, size=count)
    X = [np.round(walk * 200) / 1024 for walk in walks(random, count, shortest, longest, channels)]
    for series, label in zip(X, y, strict=True):
        series[random.integers(1, len(series) - 1)] += 8 * label - 4
    return X, y


def padded(series, width):
    table = np.full((len(series), width, series[0].shape[1]), np.nan)
    for row, steps in zip(table, series, strict=True):
        row[: len(steps)] = steps
    return table


def containers(series):
    """Return the same series in each way that a user may hold them."""
    longest, channels = max(map(len, series)), series[0].shape[1]
    arrays = [steps[:, 0] if channels == 1 else steps for steps in series]
    lists, table = [steps.tolist() for steps in arrays], padded(series, longest + 2)
    by_channel = {f"c{c}": [steps[:, c].tolist() for steps in series] for c in range(channels)}
    forms = {
        "arrays": arrays,
        "lists": lists,
        "tuples": tuple(map(tuple, lists)),
        "objects": np.fromiter(series, object),
        "frames": [pd.DataFrame(steps) for steps in series],
        "3-D": padded(series, longest),
        "3-D, wider, Fortran": np.asfortranarray(table, np.float32),
        "padded lists": table.tolist(),
        "unevenly padded": [row[: longest + place % 3] for place, row in enumerate(table)],
        "None for a step": [[*steps, None] for steps in lists],
        "pandas column": pd.Series(arrays, index=range(5, 5 + len(series))),
        "pandas frame": pd.DataFrame({"x": lists}),
        "pandas channels": pd.DataFrame(by_channel),
        "polars column": pl.Series(lists),
        "polars frame": pl.DataFrame({"x": lists}),
        "polars channels": pl.DataFrame(by_channel),
        "polars arrays": pl.Series(table),
        "polars frame of arrays": pl.DataFrame({"x": table}),
        "polars channels of arrays": pl.DataFrame(
            {f"c{c}": table[..., c] for c in range(channels)}
        ),
        "Arrow column": pa.chunked_array([lists[:2], lists[2:]]),
        "Arrow table": pa.table({"x": lists}),
        "Arrow channels": pa.table(by_channel),
    }
    if channels == 1:
        wide = pd.DataFrame(table[..., 0]).add_prefix("t")
        forms |= {
            "2-D": table[..., 0],
            "pandas rows": [pd.Series(steps) for steps in arrays],
            "wide pandas": wide,
            "wide nullable": wide.astype("Float64"),
            "wide polars": pl.from_pandas(wide),
            "wide Arrow": pa.table(wide),
        }
    return forms


@pytest.mark.parametrize("window", [None, 0, 2, 0.2])
@pytest.mark.parametrize(("shortest", "longest", "channels"), [(19, 19, 1), (1, 18, 1), (7, 10, 3)])
def test_search_is_exact(window, shortest, longest, channels, random, simd):
    series = walks(random, 66, shortest, longest, channels)
    points, queries = series[:60], series[59:]
    assert_exact(points, queries, DTW(window), all_warped(queries, points, window), tree=False)


@pytest.mark.parametrize("window", [None, 1])
def test_ties_go_to_the_lowest_index(window, random, simd):
    series = [random.integers(3, size=length) / 10 for length in random.integers(3, 7, 160)]
    points, queries = series[:150], series[150:]
    distances = all_warped(queries, points, window)
    assert_exact(points, queries, DTW(window), distances, ks=(1, 9, 150), tree=False)


def test_each_point_is_left_out_of_its_own_neighbours(random):
    points = walks(random, 20, 3, 9) * 2
    distances = all_warped(points, points) + np.diag(np.full(40, np.inf))
    assert_same(dbl.Index(points, "dtw", n_jobs=2).query(None, 3), nearest(distances, 3))


def test_a_window_of_zero_gives_the_euclidean_distance(random):
    rows = random.standard_normal((50, 33))
    assert_exact(rows, rows[:5] + 1, DTW(0), minkowski(rows[:5] + 1, rows, 2), tree=False)


@pytest.mark.parametrize(
    ("window", "radius"),
    [(0.07, 7), (np.float32(0.07), 7), (0.071, 8), (1, 1), (0.0, 0), (1.0, 99), (2**62, 99)],
)
def test_the_window_reaches_just_so_far(window, radius):
    """Two steps align for nothing only if the window spans the shift between them."""
    steps = (np.arange(101) >= np.arange(1, 101)[:, None])[:, :100]
    found = dbl.Index(steps[:99], DTW(window)).query_radius(steps[:1], 0)[1][0]
    np.testing.assert_array_equal(found, np.arange(min(radius + 1, 99)))


@pytest.mark.parametrize("exponent", [-1000, -664, -520, -480, -450, 499, 510, 664, 1000])
def test_huge_and_tiny_values_scale_the_distances(exponent, random, simd):
    series = walks(random, 34, 5, 8, 2)
    distances = np.ldexp(all_warped(series[29:], series[:30], 2), exponent)
    scaled = [np.ldexp(steps, exponent) for steps in series]
    assert_exact(scaled[:30], scaled[29:], DTW(2), distances, tree=False)


def test_huge_values_that_align_do_not_hide_tiny_differences():
    points = [[1e200, 1e200, 3e-200], [1e200, 2e-200], [-1e200, 0]]
    distances, indices = dbl.Index(points, "dtw").query([[1e200, 0]], 3)
    assert distances.tolist() == [[2e-200, 3e-200, 2e200]]
    assert indices.tolist() == [[1, 0, 2]]
    with pytest.raises(ValueError, match="too large for float64"):
        dbl.Index([[1e308, 1e308]], "dtw").query([[-1e308]])


def test_long_series_need_no_square_table(random):
    rows = random.integers(2, size=(3, 300_000))
    distances, indices = dbl.Index(rows, DTW(3)).query(rows[1:2] + 2, 3)
    alone = [dbl.Index([row], DTW(3)).query(rows[1:2] + 2)[0].item() for row in rows]
    assert_same((distances, indices), nearest(np.array([alone]), 3))


def test_lower_bounds_rule_out_most_points(random):
    series = np.array(walks(random, 1020, 40, 40))
    search = dbl.Index(series[:1000], DTW(0.1))._search
    assert search.count_distances(series[1000:], 1) < 20 * 100


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer")
@pytest.mark.parametrize("length", [100_000, 300_000], ids=["in lanes", "one by one"])
def test_ctrl_c_stops_a_long_search(length, random):
    rows = random.random((4, length))
    index = dbl.Index(rows[:3], "dtw")
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.15)
        with pytest.raises(KeyboardInterrupt):
            index.query(rows[3:])
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


@pytest.mark.parametrize(("shortest", "channels"), [(3, 1), (3, 2), (6, 1), (6, 2)])
def test_every_container_gives_the_same_neighbours_and_hashes(shortest, channels, random):
    series = labelled(random, 12, shortest, 6, channels)[0]
    expected, index = nearest(all_warped(series, series), 4), dbl.Index(series, "dtw")
    for name, form in containers(series).items():
        assert_same(index.query(form, 4), expected)
        assert_same(dbl.Index(form, "dtw").query(series, 4), expected)
        for precision in (EXACT, Precision(4, 8)):
            alone = [row_hashes(steps.reshape(1, -1), precision)[0] for steps in series]
            assert row_hashes(form, precision).tolist() == alone, name


def test_only_a_final_nan_leaves_a_hash_as_it_is():
    rows = np.array([[1, np.nan, np.nan], [np.nan, 1, np.nan], [1, np.nan, 0], [0, 1, np.nan]])
    hashes = row_hashes(rows).tolist()
    assert len(set(hashes)) == 4
    assert row_hashes(sparse.csr_array(rows)).tolist() == hashes
    assert row_hashes([[1], "a", [[0], [1]]])[::2].tolist() == hashes[::3]


def test_ids_and_trees_are_not_hashed_as_series():
    tree = [1]
    for _ in range(60):
        tree = [tree, tree]
    rows = [[2**60, 1], [2**60 + 1, 1], [2**60], tree]
    assert len(set(row_hashes(rows).tolist())) == 4
    np.testing.assert_array_equal(row_hashes(rows)[:2], row_hashes(rows[:2]))


def test_a_query_may_have_any_length_and_an_index_keeps_a_copy(random):
    points, queries = random.random((9, 5)), random.random((2, 8))
    index, expected = dbl.Index(points, DTW(1)), nearest(all_warped(queries, points, 1), 2)
    points[:] = 0
    assert_same(pickle.loads(pickle.dumps(index)).query(queries, 2), expected)
    assert_same(index.query(iter(queries), 2), expected)
    assert index.query([], 2)[0].shape == index.query(np.empty((0, 5)), 2)[0].shape == (0, 2)


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ([[1, 2], [1, np.nan, 3]], r"points\[1, 1\] is NaN"),
        ([[1, 2], [None, 3]], r"points\[1, 0\] is NaN"),
        (np.array([[1, np.nan], [1, -np.inf]]), r"points\[1, 1\] is -inf"),
        ([[[1, 2], [3, np.nan]]], r"points\[0, 1, 1\] is NaN"),
        (np.array([[1, 2], [np.nan, np.nan]]), r"points\[1\] is all NaN"),
        ([[1], []], r"points\[1\] is empty"),
        (np.empty((2, 0)), r"points\[0\] is empty"),
        (np.empty((2, 3, 0)), r"points\[0\] is empty"),
        (np.empty((0, 3)), "points is empty"),
        (pa.array([[1.0], None]), r"points\[1\] is None"),
        (np.arange(3), r"pass one series as \[series\]"),
        (["abc"], r"points\[0\] is 'abc', not a sequence of numbers"),
        ([["1", "2"]], r"points\[0\] must hold real numbers"),
        ([[1, None, "2"]], r"points\[0\]\[2\] is '2'"),
        ([[10**400]], r"points\[0\]\[0\] is too large"),
        (np.ones((2, 3), complex), "must hold real numbers"),
        (np.ones((2, 2, 2, 2)), "series x steps x channels"),
        ([np.ones((2, 2, 2))], r"points\[0\] must be steps, or steps x channels"),
        ([[[[1]]]], r"points\[0\] is nested too deeply"),
        ([[[1, 2], [3]]], "a number for each channel"),
        (pd.DataFrame({"a": [[1, 2]], "b": [[3]]}), "a number for each channel"),
        ([np.ones((3, 2)), np.ones((2, 3))], r"points\[1\] has 3 channels"),
        (np.ma.masked_equal([[1, 2]], 2), r"points\[0, 1\] is masked"),
        ([np.ma.masked_equal([1, 2], 2)], r"points\[0, 1\] is masked"),
        (sparse.eye_array(3), "dense array or a sequence of series"),
    ],
)
def test_bad_series_are_refused_by_their_place(points, message):
    with pytest.raises((TypeError, ValueError), match=message):
        dbl.Index(points, "dtw")


@pytest.mark.parametrize("window", [-1, 1.5, -0.1, np.nan, True, "3", 2**63])
def test_bad_windows_are_refused(window):
    with pytest.raises(ValueError, match="window must be"):
        DTW(window)


def test_a_step_is_not_a_share():
    assert DTW(1) != DTW(1.0)
    assert DTW(np.int8(1)) == DTW(1)
    assert repr(DTW(1.0)) == "DTW(window=1.0)"


def test_other_channels_and_trees_are_refused():
    points, query = np.ones((3, 4, 2)), np.ones((1, 8))
    index = dbl.Index(points, "dtw")
    with pytest.raises(ValueError, match="1 channel, but the index has series of 2 channels"):
        index.query(query)
    with pytest.raises(ValueError, match="wrong number of channels"):
        index._search.nearest(DTW()._read(query, "X"), 1, 1)
    with pytest.raises(ValueError, match="1 channel, but the model has"):
        dbl.KNNClassifier(1, "dtw").fit(points, [0, 1, 0]).predict(query)
    with pytest.raises(ValueError, match="triangle inequality"):
        dbl.Index(points, "dtw", "cover_tree")
    with pytest.raises(ValueError, match="averages rows"):
        dbl.KNRClassifier(2, metric="dtw", parliament="kmeans").fit(points, [0, 1, 0])


@pytest.mark.parametrize(
    "model",
    [
        dbl.KNNClassifier(1, DTW(1.0)),
        dbl.KNRClassifier(20, metric="dtw", parliament="random"),
        dbl.KNRClassifier(20, metric=DTW(0.9), parliament="learned"),
        dbl.KNRClassifier(20, metric=[DTW(0), DTW(12)]),
        dbl.KNRClassifier(metric="dtw", parliament=labelled(np.random.default_rng(1), 9)[0]),
        dbl.KNRRegressor(20, metric="dtw", parliament="random"),
        dbl.KNRRegressor(20, metric="dtw", parliament="learned"),
        dbl.Certified(dbl.KNNClassifier(3, "dtw")),
    ],
    ids=lambda model: type(model).__name__,
)
def test_estimators_learn_certify_and_are_saved(model, random, tmp_path):
    X, y = labelled(random, 240)
    model.set_params(random_state=0).fit(padded(X[:200], 15), y[:200])
    predicted = model.predict(X[200:])
    assert np.abs(predicted - y[200:]).mean() < 0.1
    request = {"tolerance": 0.5} if is_regressor(model) else {}
    assert model.certify(**request).bound < 0.6
    model.save(tmp_path / "model.npz")
    for copy in (dbl.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict(padded(X[200:], 20)), predicted)
        assert copy.certify(**request) == model.certify(**request)
        assert getattr(copy, "metric", None) == getattr(model, "metric", None)


def test_partial_fit_adds_series_of_other_lengths(random):
    (X, y), (more, labels) = labelled(random, 60), labelled(random, 60, 20, 20)
    model = dbl.KNRClassifier(metric="dtw", parliament=X[:9], n_neighbors=1, holdout=0)
    expected = model.fit(X + more, np.append(y, labels)).predict_proba(X)
    model.fit(X, y).partial_fit(np.array(more), labels)
    np.testing.assert_allclose(model.predict_proba(X), expected)
    assert not model.representatives_[0].flags.writeable
    with pytest.raises(ValueError, match="fitted on these rows"):
        dbl.bounds.holdout(model, more, labels)


def test_dask_gives_the_model_of_a_fit_in_memory(random):
    X, y = labelled(random, 200)
    lazy = da.from_array(padded(X, 14), chunks=(70, 14, 1))
    model = dbl.KNRClassifier(10, metric=DTW(4), parliament="random", random_state=0)
    expected, certificate = model.fit(X, y).predict_proba(X), model.certify()
    for rows in (lazy, X):
        dbl.dask.fit(model, rows, y)
        np.testing.assert_allclose(dbl.dask.predict_proba(model, rows).compute(), expected)
        assert model.certify() == certificate
    mixed = da.from_array(np.fromiter(X[:100] + [x[:, :1] for x in X[100:]], object), chunks=100)
    with pytest.raises(ValueError, match="same columns and type"):
        dbl.dask.fit(model, mixed, y)


def test_dask_chooses_between_time_warping_and_a_metric_of_rows(random):
    X, y = labelled(random, 150, 9, 9, 1)
    X = np.squeeze(X)
    model = dbl.KNRClassifier(20, metric=["dtw", "euclidean"], parliament="random", random_state=0)
    expected = model.fit(X, y).metric_scores_
    np.testing.assert_allclose(dbl.dask.fit(model, X, y).metric_scores_, expected)


GUARDED = [
    dbl.KNNClassifier(1, "dtw"),
    dbl.KNRClassifier(10, metric="dtw", parliament="random", random_state=0),
    dbl.Certified(dbl.KNNClassifier(1, "dtw"), random_state=0),
]


@pytest.mark.parametrize("model", GUARDED, ids=lambda model: type(model).__name__)
@pytest.mark.parametrize("channels", [1, 2])
def test_training_series_are_not_fresh_in_any_container(model, channels, random):
    X, y = labelled(random, 200, 6, 7, channels)
    model.fit(padded(X[:150], 11), y[:150])
    of_one_length = [place for place in range(150) if len(X[place]) == 6]
    for places in (range(149, 89, -1), of_one_length):
        for form in containers([X[place] for place in places]).values():
            with pytest.raises(ValueError, match="fitted on these rows"):
                dbl.bounds.holdout(model, form, y[places])
    with pytest.raises(ValueError, match="fitted on these rows"):
        dbl.bounds.holdout(model, [steps * (1 + 1e-9) for steps in X[:150]], y[:150])
    for form in containers(X[150:]).values():
        assert dbl.bounds.holdout(model, form, y[150:]).bound < 0.3


@pytest.mark.parametrize("model", GUARDED, ids=lambda model: type(model).__name__)
def test_copies_of_a_series_are_repeats_whatever_their_padding(model, random):
    X, y = labelled(random, 60)
    expected = model.fit(X * 4, np.tile(y, 4)).certify()
    assert expected.n_repeats > 0
    copies = [steps for width in (14, 15, 16, 17) for steps in padded(X, width)]
    assert model.fit(copies, np.tile(y, 4)).certify() == expected


@pytest.mark.parametrize("channels", [1, 6])
def test_channels_that_come_first_are_refused(channels, random):
    X, y = random.random((12, channels, 40)), np.arange(12) % 2
    for build in (
        lambda X: dbl.Index(X, "dtw"),
        lambda X: dbl.KNRClassifier(metric="dtw").fit(X, y),
    ):
        with pytest.raises(ValueError, match=r"transpose\(0, 2, 1\)"):
            build(X)
        build(X.transpose(0, 2, 1))
    assert dbl.Index(list(X), "dtw").query(X, 1)[1].ravel().tolist() == list(range(12))
    assert dbl.KNRClassifier(metric="dtw").fit(list(X), y).predict(X).shape == (12,)
    with pytest.raises(ValueError, match="metric='dtw'"):
        dbl.KNRClassifier().fit(X, y)
