"""The guard against repeated rows, for every source of a certificate and every kind of point."""

import math
from collections import Counter

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import blobs, violations, words
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import pairwise_distances, pairwise_kernels
from sklearn.neighbors import KNeighborsClassifier, kneighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import dbl
from dbl._inputs.hashes import (
    EXACT,
    FLOAT32,
    Precision,
    hashes_of_ties,
    pairwise_hashes,
    row_hashes,
)
from dbl.bounds import _repeats, clopper_pearson, kl_inverse

DRAWN = {"parliament": "random", "random_state": 0}
ROWS = np.random.default_rng(0).standard_normal((300, 20))
WIDE = np.random.default_rng(0).standard_normal((60, 2000))
FLIPS = np.random.default_rng(1).integers(2, size=300)


def by_dask(model, X, y):
    return dbl.dask.fit(model, da.from_array(X, (170, -1)), y, sample_size=400)


SOURCES = {
    "default": lambda X, y: dbl.KNRClassifier(250, random_state=0).fit(X, y),
    "drawn": lambda X, y: dbl.KNRClassifier(500, 1, **DRAWN).fit(X, y),
    "no holdout": lambda X, y: dbl.KNRClassifier(500, 1, holdout=0, **DRAWN).fit(X, y),
    "Certified": lambda X, y: dbl.Certified(dbl.KNNClassifier(1), random_state=0).fit(X, y),
    "k-NN": lambda X, y: dbl.KNNClassifier(1).fit(X, y),
    "Dask": lambda X, y: by_dask(dbl.KNRClassifier(500, 1, **DRAWN), X, y),
    "Dask, no holdout": lambda X, y: by_dask(dbl.KNRClassifier(500, 1, holdout=0, **DRAWN), X, y),
}


@pytest.mark.parametrize("name", SOURCES)
@pytest.mark.parametrize("is_bootstrap", [False, True])
def test_copies_of_coin_flips_get_a_true_bound(name, is_bootstrap, random):
    source = random.integers(300, size=900) if is_bootstrap else np.arange(900) % 300
    model = SOURCES[name](ROWS[source], FLIPS[source])
    assert model.certify(allow_repeats=True).bound < 0.5 <= model.certify().bound
    assert "of the rows repeat another row" in " ".join(str(model.certify()).split())
    assert "allow_repeats=True" in str(model.certify())


@pytest.mark.parametrize("name", SOURCES)
def test_rows_without_repeats_keep_their_bound_exactly(name):
    """In float32 these times would repeat."""
    model = SOURCES[name](1.7e9 + np.arange(900.0)[:, None], np.arange(900) // 300)
    assert model.certify() == model.certify(allow_repeats=True)


@pytest.mark.parametrize("has_prior", [False, True])
@pytest.mark.parametrize("method", ["margin", "projection"])
def test_margins_of_copies(method, has_prior):
    def profile(copies):
        X, y = WIDE.repeat(copies, axis=0), FLIPS[:60].repeat(copies)
        if has_prior:
            return dbl.MarginProfile.with_learned_prior(RidgeClassifier(), X, y, random_state=0)
        return dbl.MarginProfile.from_model((2 * FLIPS[:60] - 1) @ WIDE, X, y)

    copied = profile(20)
    assert copied.certify(method=method).bound >= profile(1).certify(method=method).bound >= 0.5
    assert method == "projection" or copied.certify(allow_repeats=True).bound < 0.5


def test_the_margin_bounds_of_copies_are_those_of_the_originals():
    X, y = blobs(2000, 2)
    once, twice = (
        dbl.MarginProfile.from_model([-1, 1, 0, 0], sparse.csr_array(X.repeat(n, 0)), y.repeat(n))
        for n in (1, 2)
    )
    for method in ("margin", "projection", "vc"):
        assert twice.certify(method=method).bound == once.certify(method=method).bound < 1
    curves = (dbl.plot.projection_profile(each).lines[1].get_ydata() for each in (once, twice))
    np.testing.assert_array_equal(*curves)


class Opaque:
    def __init__(self, value):
        self.value = value

    def __repr__(self):
        return "Opaque"


def kinds_of_points():
    """Return, for each kind, a model and a function from the numbers of rows to X."""

    class Local(Opaque):
        """Cannot be pickled."""

    def nearest(metric):
        return dbl.KNRClassifier(400, 1, metric=metric, **DRAWN)

    def wrapped(*steps):
        return dbl.Certified(make_pipeline(*steps), random_state=0)

    def table(rows):
        return {"name": [texts[row] for row in rows], "gap": np.nan, "x": ROWS[rows, 0]}

    texts = words(np.random.default_rng(0), 300, "abcdef", 12, 16)
    by_value = nearest(lambda a, b: abs(a.value - b.value))
    on_x = wrapped(make_column_transformer(("passthrough", ["x"])), dbl.KNNClassifier(1))
    return {
        "sparse": (nearest("euclidean"), lambda rows: sparse.csc_array(ROWS[rows].clip(min=0))),
        "strings": (nearest("levenshtein"), lambda rows: [texts[row] for row in rows]),
        "nodes": (nearest(dbl.metrics.ShortestPath(np.eye(300, k=1))), lambda rows: rows),
        "distances": (nearest("precomputed"), lambda rows: pairwise_distances(ROWS[rows] + 9)),
        "objects": (by_value, lambda rows: [Opaque(ROWS[row, 0]) for row in rows]),
        "local objects": (by_value, lambda rows: [Local(ROWS[row, 0]) for row in rows]),
        "series": (
            nearest(lambda a, b: abs(a[0] - b[0])),
            lambda rows: [ROWS[row, : 1 + row % 9] for row in rows],
        ),
        "kernel": (
            wrapped(SVC(kernel="precomputed", C=1e3)),
            lambda rows: pairwise_kernels(ROWS[rows], metric="rbf", gamma=0.2),
        ),
        "narrow kernel": (
            wrapped(SVC(kernel="precomputed", C=1e3)),
            lambda rows: pairwise_kernels(ROWS[rows] + 10, metric="rbf", gamma=0.5),
        ),
        "graph of neighbours": (
            wrapped(KNeighborsClassifier(1, metric="precomputed")),
            lambda rows: kneighbors_graph(ROWS[rows], 20, mode="distance"),
        ),
        "shared objects": (
            nearest(lambda a, b: abs(a.value[1] - b.value[1])),
            lambda rows: [Opaque((WIDE, ROWS[row, 0])) for row in rows],
        ),
        "pandas": (on_x, lambda rows: pd.DataFrame(table(rows))),
        "polars": (on_x, lambda rows: pl.DataFrame(table(rows))),
        "dicts": (
            wrapped(DictVectorizer(), dbl.KNNClassifier(1)),
            lambda rows: [{"x": ROWS[row, 0], "name": "a"} for row in rows],
        ),
    }


@pytest.mark.parametrize("kind", kinds_of_points())
def test_copies_of_every_kind_of_point_are_seen_and_nothing_else(kind):
    model, points_of = kinds_of_points()[kind]
    source = np.arange(600) % 150
    model.fit(points_of(source), FLIPS[source])
    assert model.certify(allow_repeats=True).bound < 0.5 <= model.certify().bound
    model = clone(model).set_params(**{"n_representatives": 20} if hasattr(model, "metric") else {})
    model.fit(points_of(np.arange(300)), FLIPS)
    assert model.certify() == model.certify(allow_repeats=True)


def new_row_oracle(X, y, held, losses, is_wrong=False):
    """Return the class-weighted mean loss of the new held-out values, and their number."""
    values = [row.tobytes() for row in X]
    copies, trained = Counter(values), {values[row] for row in np.delete(range(len(X)), held)}
    new = {values[row]: row for row in held if values[row] not in trained}.values()
    rates, weights = [], []
    for label in np.unique(y[held]):
        rates.append(np.mean([losses[row] for row in new if y[row] == label] or [1]))
        weights.append(sum(1 / copies[values[row]] for row in held if y[row] == label))
    of_class = dict(zip(np.unique(y[held]), weights, strict=True))
    each = np.array([of_class[y[row]] / sum(y[list(new)] == y[row]) for row in new])
    of_failures = np.append(each[is_wrong[list(new)]] if np.any(is_wrong) else [], each.max())
    unit = max(np.average(some, weights=some) for some in (each, of_failures))
    rate, count = np.average(rates, weights=weights), int(each.sum() / unit + 1e-6)
    if each.sum() / unit >= 0.9 * len(new):
        return rate, len(new)
    return min(rate + max(each.max() / unit - 1, 0) / count, 1), count


@pytest.mark.parametrize("seed", range(6))
def test_the_guard_equals_a_plain_loop(seed):
    random, (X, y) = np.random.default_rng(seed), blobs(600, seed=seed)
    source = np.append(np.arange(600), random.choice(np.flatnonzero(y == 0), 100 * 3 ** (seed % 3)))
    X, y = X[source], y[source]
    model = dbl.KNRClassifier(400, 2, holdout=0.3, **DRAWN).fit(X, y)
    held, chances = model.holdout_indices_, model.predict_proba(X)[np.arange(len(y)), y]
    for loss, floor, losses, worst in [
        ("zero_one", None, model.predict(X) != y, 1),
        ("absolute", None, 1 - chances, 1),
        ("log", 0.1, np.log(chances.clip(min=0.1)) / np.log(0.1), np.log(10)),
    ]:
        rate, count = new_row_oracle(X, y, held, losses, model.predict(X) != y)
        second = worst * kl_inverse(rate, np.log(20) / count)
        if loss == "zero_one":
            second = clopper_pearson(math.ceil(rate * count - 1e-6), count)
        first = model.certify(0.05, loss, floor=floor, allow_repeats=True).bound
        assert model.certify(0.05, loss, floor=floor).bound == pytest.approx(max(first, second))


def test_a_regressors_guard_equals_a_plain_loop():
    X, y = (part[np.arange(900) % 600] for part in blobs(600))
    regressor = dbl.KNRRegressor(400, 2, holdout=0.3, **DRAWN).fit(X, y)
    held = regressor.holdout_indices_
    rate, count = new_row_oracle(X, 0 * y, held, abs(regressor.predict(X) - y) > 0.5)
    first = regressor.certify(tolerance=0.5, allow_repeats=True).bound
    second = clopper_pearson(round(rate * count), count)
    assert regressor.certify(tolerance=0.5).bound == second > first


def test_oversampling_rare_targets_does_not_hide_them(random):
    X, y = random.standard_normal((3000, 20)), random.standard_normal(3000)
    source = np.append(np.arange(3000), random.choice(np.flatnonzero(y > 1.3), 3000))
    model = dbl.KNRRegressor(4000, 1, holdout=0.3, **DRAWN).fit(X[source], y[source])
    misses = model.predict(random.standard_normal((20_000, 20))) - random.standard_normal(20_000)
    assert np.mean(abs(misses) > 2) < model.certify(tolerance=2).bound < 0.35


@pytest.mark.parametrize("copies", [2, 4])
@pytest.mark.parametrize(
    "is_hard",
    [
        lambda X: X[:, 0] > 0.5,
        lambda X: (10 * X[:, 0]).round() % 4 == 0,
        lambda X: X[:, 0] * X[:, 2] > 0,
    ],
)
@pytest.mark.parametrize("name", ["Certified", "Dask"])
def test_a_join_that_multiplies_the_hard_rows_does_not_hide_them(name, is_hard, copies):
    def study(random, seed):
        X, tests = random.standard_normal((2, 2000, 3))
        y, truth = (
            np.where(is_hard(rows), random.integers(2, size=2000), rows[:, 1] > 0)
            for rows in (X, tests)
        )
        source = np.repeat(np.arange(2000), np.where(is_hard(X), copies, 1))
        model = SOURCES[name](X[source], y[source])
        return model.certify().bound, 1 - model.score(tests, truth)

    failures, allowed = violations(0.05, 10, study)
    assert failures <= allowed


@pytest.mark.parametrize("width", [3, 1000])
def test_copies_of_a_kind_that_is_small_but_half_of_a_class(width, random):
    """The rare class has an easy kind of row, and a hard kind that the last column marks."""

    def draw(count):
        X, kinds = random.random((count, width)), np.digitize(random.random(count), [0.03, 0.09])
        X[:, -1] = kinds
        return X, np.where(kinds == 1, random.integers(2, size=count), kinds == 0), kinds == 1

    (X, y, is_hard), (tests, truth, _) = draw(8000), draw(8000)
    source = np.repeat(np.arange(8000), np.where(is_hard, 12, 1))
    steps = make_pipeline(
        make_column_transformer(("passthrough", [0, -1])), KNeighborsClassifier(1)
    )
    model = dbl.Certified(steps, 0.25, 0).fit(X[source], y[source])
    assert 0.1 < 1 - model.predict(tests[truth == 1]).mean() < model.certify_classes()[1].bound


@pytest.mark.parametrize("dtype", [int, bool, np.float32])
def test_sparse_rows_with_repeated_entries_are_known_in_any_form(dtype, random):
    tokens = random.integers(40, size=12_000)
    X = sparse.csr_array((np.ones(12_000, dtype), tokens, 30 * np.arange(401)), (400, 40))
    X.has_canonical_format = True  # as if it had been, before the user wrote to its arrays
    for precision in (EXACT, Precision(8, 8)):
        np.testing.assert_array_equal(row_hashes(X, precision), row_hashes(X.toarray(), precision))
    np.testing.assert_array_equal(X.indices, tokens)


def test_keys_that_overflowed_hide_no_copy(random):
    X = np.repeat(random.random((5, 4)), 100, axis=0)
    assert len(set(hashes_of_ties(X, np.full(500, np.inf), 1).tolist())) == 5


def test_a_hash_does_not_depend_on_the_other_rows():
    rows = [[1.0, 2.0], np.array([3.0, 4.0, 5.0]), ("a", 1), 7, "text", np.ones((2, 2)), [], None]
    rows += [[[1, 2]], [[3, 4, 5]], [8], ["b"]]
    np.testing.assert_array_equal(row_hashes(rows), [row_hashes([row])[0] for row in rows])


@pytest.mark.parametrize("n_copies", [0, 20, 400])
def test_hashing_only_ties_finds_the_same_copies(n_copies, random):
    X = random.random((500, 4))[np.append(np.arange(500), random.integers(500, size=n_copies))]
    X[1] = X[0, ::-1]  # the same key, but no copy
    keys = X.sum(axis=1) * (1 + 1e-13 * random.random(len(X)))
    found, expected = hashes_of_ties(X, keys, 1), row_hashes(X)
    np.testing.assert_array_equal(found[:, None] == found, expected[:, None] == expected)


def test_series_of_unequal_length_may_come_in_small_chunks(random):
    series = np.fromiter((random.random(2 + row % 2) for row in range(120)), object)
    model = dbl.KNRClassifier(10, 1, metric=lambda a, b: abs(a[0] - b[0]), **DRAWN)
    expected = clone(model).fit(series, FLIPS[:120]).certify()
    assert dbl.dask.fit(model, da.from_array(series, 10), FLIPS[:120]).certify() == expected


def test_oversampling_does_not_hide_a_class_that_is_missed(random):
    source = np.append(np.arange(2000), random.integers(100, size=1800))
    X, y = random.standard_normal((2000, 20))[source], source < 100
    model = dbl.Certified(dbl.KNNClassifier(1), 0.2, 0).fit(X, y)
    missed = 1 - model.predict(random.standard_normal((5000, 20))).mean()
    each = model.certify_classes()
    assert model.certify_classes(allow_repeats=True)[True].bound < 0.02 < missed < each[True].bound
    assert each[False].bound < 0.12
    assert str(each).count("%*") == 1
    assert model.certify().baseline == pytest.approx(0.05, abs=0.01)


def test_groups_are_a_way_out_only_if_they_hold_the_copies():
    source = np.arange(1200) % 300
    model = dbl.KNRClassifier(500, 1, **DRAWN).fit(ROWS[source], FLIPS[source], groups=source)
    assert model.certify() == model.certify(allow_repeats=True)
    model.fit(ROWS[source], FLIPS[source], groups=np.arange(1200) // 4)
    assert model.certify(allow_repeats=True).bound < 0.5 <= model.certify().bound


def test_without_a_holdout_repeats_leave_the_count_and_those_of_representatives_are_errors():
    X, y = blobs(3000)
    X[2000:], y[2000:] = X[:1000], y[:1000]
    model = dbl.KNRClassifier(30, 1, holdout=0, **DRAWN).fit(X, y)
    drawn, copies = Counter(map(bytes, model.representatives_)), Counter(map(bytes, X))
    counted = copies - drawn
    n_new, ordinary = len(counted.keys() - drawn.keys()), model.certify(allow_repeats=True)
    average = 2970 / n_new * dbl.bounds.massart(30 * math.log(3), 2970)
    from_new = dbl.bounds.rademacher_risk(ordinary.empirical * 2970 / n_new, average, n_new)
    expected = (n_new * from_new + len(counted) - n_new) / len(counted)
    assert model.certify(method="counting").bound == pytest.approx(expected)


@pytest.mark.parametrize("holdout", [0, 0.2])
def test_dask_and_files_give_the_guard_of_memory(holdout, random, tmp_path):
    X, y = (part[random.spawn(1)[0].permutation(3000) % 2000] for part in blobs(2000))
    y = X.argmax(axis=1)
    model = dbl.KNRClassifier(30, 1, holdout=holdout, **DRAWN)
    expected = clone(model).fit(X, y).certify_all()
    by_dask(model, X, y).save(tmp_path / "model")
    for method, found in dbl.load(tmp_path / "model").certify_all().items():
        assert found.bound == pytest.approx(expected[method].bound)
        assert found.n_repeats == expected[method].n_repeats
    assert expected["occam"].n_repeats > 600


@pytest.mark.parametrize("n_values", [5, 30_000, 60_000])
def test_distinct_values_are_counted_across_batches(n_values, random, monkeypatch):
    monkeypatch.setattr(_repeats, "SAMPLED_VALUES", 2000)
    hashes = row_hashes(random.permutation(60_000) % n_values)
    first, *others = (_repeats.ValueSample.of(part, hashes[:1]) for part in np.split(hashes, 20))
    found = sum(others, first).distinct_rows()
    assert found.n_distinct == pytest.approx(n_values, rel=0.01 * (n_values == 30_000))
    assert (found.n_rows, found.n_new) == (60_000, found.n_distinct - 1)


@pytest.mark.parametrize("precision", [EXACT, FLOAT32, Precision(12, 8)])
def test_a_hash_does_not_depend_on_the_container(precision, random):
    rows = random.integers(-3, 4, (2000, 12))
    expected, signed = row_hashes(rows, precision), np.where(rows == 0, -0.0, rows)
    unsorted = sparse.csr_array(rows[:, ::-1])
    unsorted = sparse.csr_array((unsorted.data, 11 - unsorted.indices, unsorted.indptr))
    for form in [
        signed.astype(">f4"),
        np.asfortranarray(signed),
        rows.tolist(),
        list(signed),
        rows.astype(object),
        pd.DataFrame(rows),
        pd.Series(list(rows)),
        sparse.coo_matrix(rows),
        unsorted,
    ]:
        np.testing.assert_array_equal(row_hashes(form, precision, threads=2), expected)


def test_rows_that_differ_a_little_have_different_hashes():
    for rows in [
        np.unpackbits(np.arange(2**18, dtype=">u4").view(np.uint8)).reshape(-1, 32),
        np.indices((500, 500)).reshape(2, -1).T,
        1 + 2.0**-52 * np.indices((500, 500)).reshape(2, -1).T,
        [str(number) for number in range(100_000)],
        [[2**60 + number, "a"] for number in range(1000)],
    ]:
        assert len(set(row_hashes(rows).tolist())) == len(rows)


def test_close_points_and_twin_nodes_are_no_copies(random):
    line, star = random.random(1500), 2 - 2 * np.eye(200)
    for distances in (np.abs(line[:, None] - line), star):
        assert len(set(pairwise_hashes(distances).tolist())) == len(distances)
