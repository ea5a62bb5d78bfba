"""Rounding by default, and models that fit a number of bytes."""

import io
import re

import dask.array as da
import numpy as np
import pytest
from samples import blobs, checkerboard, customers, documents, words
from sklearn.base import clone
from sklearn.metrics import log_loss, mean_squared_error

import dbl
from dbl.models._shrinking.shrinker import Shrinker

X, Y = blobs(3000)


def size_of(model):
    file = io.BytesIO()
    model.save(file, evidence=False)
    return file.tell()


def problem(name, n_rows):
    """Return an unfitted model, X and y."""
    random, (table, scores) = np.random.default_rng(1), customers(n_rows)
    classifier, regressor = dbl.KNRClassifier(random_state=0), dbl.KNRRegressor(random_state=0)
    texts, (rows, classes) = words(random, n_rows, "abcdefgh", 8, 14), blobs(n_rows)
    marked = np.array([sum(map(text.count, ["ab", "cd", "ef"])) > 0 for text in texts])
    return {
        "table": (classifier, table, scores > 0),
        "amounts": (regressor, table, np.exp(scores / 2)),
        "outputs": (regressor, rows, np.c_[np.sin(rows[:, 0]), 1e9 + 1e3 * rows[:, 1] ** 2]),
        "plane": (classifier, *checkerboard(n_rows, random)),
        "strings": (classifier, np.array(texts, object), marked),
        "sparse": (classifier, *documents(n_rows, random)),
        "manhattan": (clone(classifier).set_params(metric="manhattan"), rows, classes),
        "elected": (clone(classifier).set_params(n_neighbors=1), rows, classes),
        "kmeans": (clone(classifier).set_params(parliament="kmeans"), rows, classes),
        "factored": (clone(classifier).set_params(rank=2), rows, classes),
    }[name]


def loss(model, rows, y):
    if hasattr(model, "classes_"):
        return log_loss(y, model.predict_proba(rows).clip(0.01, 1), labels=model.classes_)
    return mean_squared_error(y / y.std(axis=0), model.predict(rows) / y.std(axis=0))


ROUNDED = ["table", "amounts", "outputs", "plane", "strings", "sparse"]


@pytest.mark.filterwarnings("ignore:The y_pr")
@pytest.mark.parametrize("name", ROUNDED)
def test_rounding_saves_most_bytes_and_loses_next_to_nothing(name, monkeypatch):
    model, rows, y = problem(name, 4000)
    rounded = clone(model).fit(rows[:2000], y[:2000])
    monkeypatch.setattr(Shrinker, "without_loss", lambda self, labelled, random: labelled)
    exact = model.fit(rows[:2000], y[:2000])
    assert size_of(rounded) < 0.6 * size_of(exact)
    assert loss(rounded, rows[2000:], y[2000:]) < 1.02 * loss(exact, rows[2000:], y[2000:]) + 5e-4


def test_rounding_keeps_a_faint_signal(random, monkeypatch):
    rows = random.standard_normal((6000, 5))
    y = 0.1 * rows[:, 0] + random.standard_normal(6000)
    rounded = dbl.KNRRegressor(random_state=0).fit(rows, y).predict(rows)
    monkeypatch.setattr(Shrinker, "without_loss", lambda self, labelled, random: labelled)
    exact = dbl.KNRRegressor(random_state=0).fit(rows, y).predict(rows)
    assert 0 < np.var(rounded - exact) < 0.02 * np.var(exact)


@pytest.mark.parametrize(
    "settings", [{"parliament": "random"}, {"parliament": X[:30]}, {"metric": "manhattan"}], ids=str
)
def test_real_points_stay_exact(settings):
    model = dbl.KNRClassifier(30, random_state=0, **settings).fit(X, Y)
    assert {row.tobytes() for row in model.representatives_} <= {row.tobytes() for row in X}


def test_a_named_size_is_kept():
    assert len(dbl.KNRClassifier(300, max_bytes=3500).fit(X, Y).representatives_) == 300


@pytest.mark.parametrize("name", [*ROUNDED, "manhattan", "elected", "kmeans", "factored"])
@pytest.mark.slow
def test_the_file_keeps_to_the_budget_down_to_the_least(name):
    model, rows, y = problem(name, 1500)
    with pytest.raises(ValueError, match="needs max_bytes=") as refusal:
        model.set_params(max_bytes=200).fit(rows, y)
    least = int(re.search(r"max_bytes=(\d+)", str(refusal.value))[1])
    full = clone(model).set_params(max_bytes=None).fit(rows, y)
    assert least < min(size_of(full), 5000)
    for limit in (least, (least + size_of(full)) // 2):
        assert size_of(model.set_params(max_bytes=limit).fit(rows, y)) <= limit
    assert model.score(rows, y) > full.score(rows, y) - 0.12


def test_an_ample_budget_changes_nothing():
    ample, free = (dbl.KNRClassifier(max_bytes=n, random_state=0).fit(X, Y) for n in (10**6, None))
    assert ample.certify() == free.certify()


def test_the_certificate_is_of_the_model_in_the_file():
    table, scores = customers(2000)
    model, file = dbl.KNRClassifier(max_bytes=3500, random_state=0), io.BytesIO()
    model.fit(table, scores > 0).save(file, evidence=False)
    held, loaded = model.holdout_indices_, dbl.load(io.BytesIO(file.getvalue()))
    assert model.certify().empirical == pytest.approx(
        1 - loaded.score(table.iloc[held], scores[held] > 0)
    )


@pytest.mark.parametrize("max_bytes", [None, 2500])
def test_neither_the_holdout_nor_the_threads_change_the_model(max_bytes, random):
    model = dbl.KNRClassifier(max_bytes=max_bytes, random_state=0, n_jobs=1).fit(X, Y)
    rows, y, held = X.copy(), Y.copy(), model.holdout_indices_
    rows[held], y[held] = 1e3 * random.random((len(held), 4)), random.permutation(Y[held])
    rows[held[0]] = np.nan
    other = clone(model).set_params(n_jobs=2).fit(rows, y)
    np.testing.assert_array_equal(other.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("name", ["table", "kmeans", "factored"])
@pytest.mark.slow
def test_a_class_that_is_only_held_out_does_not_change_the_model(name):
    model, rows, y = problem(name, 2000)
    y = np.array(y, int)
    limit = size_of(model.fit(rows, y)) * 4 // 5
    chances = model.set_params(max_bytes=limit).fit(rows, y).predict_proba(rows)
    y[model.holdout_indices_[:3]] = -1, -200_000, -31_415_926
    np.testing.assert_array_equal(model.fit(rows, y).predict_proba(rows)[:, 3:], chances)
    assert size_of(model) <= limit


def test_a_budget_has_room_for_the_classes_of_held_out_groups(random):
    groups = np.arange(1000) // 10
    names = np.array([random.bytes(10).hex() for _ in range(100)])[groups]
    model = dbl.KNRClassifier(parliament="kmeans", max_bytes=1000, random_state=0)
    rows = X[:1000] + 4 * random.standard_normal((100, 4))[groups]
    with pytest.raises(ValueError, match="needs max_bytes") as error:
        model.fit(rows, names, groups=groups)
    least = int(re.findall(r"max_bytes=(\d+)", str(error.value))[0])
    assert size_of(model.set_params(max_bytes=least).fit(rows, names, groups=groups)) <= least


def test_the_budget_holds_inside_certified_and_on_dask():
    model = dbl.KNRClassifier(max_bytes=2500, random_state=np.random.RandomState(0))
    assert size_of(dbl.Certified(model).fit(X, Y)) <= 2500
    assert size_of(dbl.dask.fit(model, da.from_array(X, 1000), Y, sample_size=1000)) <= 2500


def test_nothing_makes_the_file_exceed_the_budget():
    model = dbl.KNRClassifier(max_bytes=2500, random_state=0).fit(X, Y)
    with pytest.raises(ValueError, match="max_bytes"):
        model.partial_fit(X, Y)
    with pytest.raises(ValueError, match="fit it again"):
        size_of(model.set_params(max_bytes=900))
    with pytest.raises(ValueError, match="fewer representatives"):
        dbl.KNRClassifier(parliament="random", max_bytes=2500).fit(X, Y)
    with pytest.raises(ValueError, match=r"max_bytes.*callable metric"):
        dbl.KNRClassifier(metric=lambda a, b: 1 / 0, max_bytes=2500).fit(X, Y)


@pytest.mark.parametrize("max_bytes", [0, -5, "10 kB", True, 2500.5])
def test_a_budget_is_a_positive_integer(max_bytes):
    with pytest.raises((TypeError, ValueError), match="max_bytes"):
        dbl.KNRClassifier(max_bytes=max_bytes).fit(X, Y)
