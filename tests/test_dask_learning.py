"""A learned model on Dask, which descends on all the rows; and weights, groups and budgets."""

import io
import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from oracles import assert_close
from samples import blobs, checkerboard
from saved_models import without_identity
from sklearn.base import clone

import dbl
from dbl.dask._rows import DaskRows
from dbl.models._descent.ballast import Ballast
from dbl.models._descent.lessons import Lesson
from dbl.models._descent.plan import plan_rounds

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _one_task_at_a_time():
    with dask.config.set(scheduler="synchronous"):
        yield


def fit(model, X, y, *more, chunk_rows=4000, **options):
    lazy = (
        None if each is None else da.from_array(each, (chunk_rows, *each.shape[1:]))
        for each in (X, y, *more)
    )
    return dbl.dask.fit(clone(model), *lazy, **options)


def ripples(count, random):
    X = random.standard_normal((count, 5))
    return X, np.sin(2 * X[:, 0] * X[:, 1]) + X[:, 2] > 0


@pytest.mark.parametrize("settings", [{}, {"n_representatives": 200}], ids=str)
def test_all_the_rows_teach_in_any_order(settings, random):
    (X, y), tests = ripples(24_000, random), ripples(20_000, random)
    model = dbl.KNRClassifier(random_state=0, **settings)
    whole = 1 - clone(model).fit(X, y).score(*tests)
    assert 1 - clone(model).fit(X[:1000], y[:1000]).score(*tests) > 2 * whole
    for order in (slice(None), np.argsort(y)):
        assert (
            1 - fit(model, X[order], y[order], sample_size=1000, n_passes=12).score(*tests)
            < 1.3 * whole
        )


def test_the_scheduler_changes_no_bit(random):
    X, y = ripples(6000, random)
    model, options = dbl.KNRClassifier(random_state=0), {"sample_size": 500, "n_passes": 2}
    expected = fit(model, X, y, chunk_rows=700, **options).predict_proba(X)
    with dask.config.set(scheduler="threads", num_workers=3):
        found = fit(model, X, y, chunk_rows=700, **options).predict_proba(X)
    np.testing.assert_array_equal(found, expected)


def test_what_a_round_returns_does_not_grow_with_the_rows(monkeypatch, random):
    sizes, relay = [], DaskRows.relay

    def weighed(*arguments):
        sizes.append(len(pickle.dumps(result := relay(*arguments))))
        return result

    monkeypatch.setattr(DaskRows, "relay", weighed)
    X, y = ripples(120_000, random)
    fit(
        dbl.KNRClassifier(100, random_state=0), X, y, chunk_rows=30_000, sample_size=500, n_passes=1
    )
    assert 0 < max(sizes) < X.nbytes / 50


@pytest.mark.parametrize(
    ("n_rows", "n_chunks"), [(900, 1), (10**5, 7), (10**8, 400), (10**7, 5000)]
)
def test_each_pass_visits_each_chunk_once_at_a_falling_speed(n_rows, n_chunks, random):
    rounds = plan_rounds(n_rows, n_chunks, 3, random)
    visits = [chunk for lanes in rounds for lane in lanes for chunk, _ in lane]
    assert np.bincount(visits).tolist() == [3] * n_chunks
    speeds = [speed for lanes in rounds for _, leg in lanes[0] for speed in leg[:2]]
    assert (speeds[0], speeds[-1], speeds) == (1, 0, sorted(speeds, reverse=True))


def test_ballast_is_chosen_by_need_and_weighted_to_undo_that(random):
    values, strata = random.random(20_000), np.arange(20_000) % 2
    lesson = Lesson(
        values[:, None], dbl.KNRRegressor()._read_truth(values, 20_000), np.ones(20_000)
    )
    rows = Ballast.drawn(lesson, strata, np.array([3000, 0]), 0.1 + values, random).rows
    assert len(rows) == 3000
    assert rows.features.mean() > 0.6
    assert np.average(rows.features[:, 0], weights=rows.weights) == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    "settings", [{}, {"n_representatives": 200}, {"metric": "manhattan"}], ids=str
)
def test_no_rare_class_is_lost(settings, random):
    X, y = ripples(12_000, random)
    centres, rare = 12 * random.standard_normal((10, 5)), np.arange(100) % 10
    X, y = (
        np.vstack([X, centres[rare] + 0.3 * random.standard_normal((100, 5))]),
        np.append(y, 2 + rare),
    )
    model = fit(dbl.KNRClassifier(random_state=0, **settings), X, y, sample_size=500, n_passes=4)
    assert model.predict(centres).tolist() == list(range(2, 12))


def test_a_raw_frame_with_rare_categories(random):
    towns = np.where(
        np.arange(12_000) < 11_800, random.integers(4, size=12_000), 4 + np.arange(12_000) % 10
    )
    table = pd.DataFrame(
        {"town": [f"town {each}" for each in towns], "size": random.random(12_000)}
    )
    table.loc[::7, "size"], table["y"] = None, towns % 2 + 0.1 * random.standard_normal(12_000)
    frame = dd.from_pandas(table, npartitions=4)
    model = dbl.KNRRegressor(random_state=0)
    dbl.dask.fit(model, frame[["town", "size"]], frame.y, sample_size=300, n_passes=6)
    assert model.score(table[["town", "size"]][-200:], table.y[-200:]) > 0.8


def test_rare_targets_are_not_taken_for_wild_ones(random):
    X = random.standard_normal((3000, 3))
    y = (X[:, 0] > 2.4) * 1.0
    assert (
        fit(dbl.KNRRegressor(random_state=0), X, y, chunk_rows=750, sample_size=150).score(X, y)
        > 0.7
    )


def test_a_budget_holds(random):
    (X, y), tests = ripples(8000, random), ripples(5000, random)
    model = dbl.KNRClassifier(max_bytes=6000, random_state=0)
    found = fit(model, X, y, sample_size=600, n_passes=4)
    found.save(file := io.BytesIO(), evidence=False)
    assert len(file.getvalue()) <= 6000
    assert found.score(*tests) > clone(model).fit(X[:600], y[:600]).score(*tests)


@pytest.mark.parametrize("parliament", ["random", "copied"])
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 0}])
def test_weights_and_groups_give_the_model_and_the_guarantees_of_memory(
    class_weight, parliament, random
):
    """Groups and copies of rows reach across the chunks, and one chunk has no weight."""
    X, y = blobs(3000)
    X[1500:2000], names = X[:500], np.array([f"g{each}" for each in np.arange(3000) % 750])
    weights = random.integers(3, size=3000) * (np.arange(3000) >= 400)
    points = X[::10] if parliament == "copied" else parliament
    model = dbl.KNRClassifier(
        300, 1, parliament=points, class_weight=class_weight, holdout=0.3, random_state=0
    )
    whole = clone(model).fit(X, y, weights, names)
    found = fit(model, X, y, weights, names, chunk_rows=400, sample_size=400)
    np.testing.assert_array_equal(found.holdout_indices_, whole.holdout_indices_)
    np.testing.assert_allclose(found.label_matrix_, whole.label_matrix_, atol=1e-9)
    assert_close(without_identity(found.certify()), without_identity(whole.certify()), 1e-8)
    assert found.certify().unit == "groups"


def test_descent_follows_the_weights_and_reads_no_held_out_group(random):
    X, y = checkerboard(8000, random)
    groups, weights = random.integers(400, size=8000), np.arange(8000) % 2
    noisy, options = np.where(weights, y, 1 - y), {"sample_size": 500, "n_passes": 3}
    model = fit(dbl.KNRClassifier(random_state=0), X, noisy, weights, groups, **options)
    assert model.score(*checkerboard(3000, random)) > 0.85
    held = model.holdout_indices_
    assert not set(groups[held]) & set(np.delete(groups, held))
    changed, others = X.copy(), noisy.copy()
    changed[held], others[held] = 1e6, 1 - noisy[held]
    other = fit(model, changed, others, weights, groups, **options)
    np.testing.assert_array_equal(other.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ((np.zeros(400),), "weight of 0"),
        ((-np.ones(400),), "must not be negative"),
        ((None, np.arange(399)), "groups has 399 rows"),
        ((None, np.array([1] * 200 + ["a"] * 200, object)), "same columns and type"),
    ],
)
def test_bad_weights_and_groups_are_named(more, message):
    with pytest.raises(ValueError, match=message):
        fit(dbl.KNRClassifier(), *blobs(400), *more, chunk_rows=200)
