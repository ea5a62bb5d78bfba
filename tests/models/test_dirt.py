"""Ordinary dirt must not spoil the default model."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import dbl

SETTINGS = [{}, {"n_neighbors": 16}]


def fit(X, y, *arguments, **settings):
    return dbl.KNRClassifier(random_state=0, **settings).fit(X, y, *arguments)


@pytest.mark.parametrize("kind", ["one value", "long tail"])
def test_a_wild_target_does_local_damage(kind, random):
    rows = random.standard_normal((4000, 8))
    smooth = (rows[:, 0] + np.sin(rows[:, 1]) + rows[:, 2] * rows[:, 3] / 2) / 1.3
    targets = np.exp(2 * smooth) if kind == "long tail" else smooth
    targets[0] = targets[0] if kind == "long tail" else 999_999
    ours, theirs = (
        np.median(
            np.abs(model.fit(rows[:3000], targets[:3000]).predict(rows[3000:]) - targets[3000:])
        )
        for model in (dbl.KNRRegressor(random_state=0), KNeighborsRegressor())
    )
    assert ours <= theirs


def test_a_rare_group_of_large_targets_is_not_wild(random):
    frame = pd.DataFrame(
        {"a": random.standard_normal(8000), "is_vip": np.arange(8000) < 12, "b": 0}
    )
    model = dbl.KNRRegressor(random_state=0).fit(frame, frame.a + 1000 * frame.is_vip)
    assert model.predict(frame[:12]) == pytest.approx(np.full(12, 1000), rel=0.2)


def test_a_wild_target_among_further_rows(random):
    rows = random.standard_normal((400, 4))
    model = dbl.KNRRegressor(random_state=0).fit(rows, rows[:, 0])
    model.partial_fit(rows, np.where(np.arange(400) == 0, 1e6, rows[:, 0]))
    assert np.median(np.abs(model.predict(rows) - rows[:, 0])) < 0.1


def test_a_fine_pattern(random):
    radii, arms = np.sqrt(random.random(4000)), random.integers(2, size=4000)
    turned = radii * np.exp(1j * np.pi * (10 * radii + arms))
    rows = np.c_[turned.real, turned.imag] + 0.01 * random.standard_normal((4000, 2))
    train, test = (rows[:1000], arms[:1000]), (rows[1000:], arms[1000:])
    assert fit(*train).score(*test) >= KNeighborsClassifier().fit(*train).score(*test)


@pytest.mark.parametrize("settings", [*SETTINGS, {"metric": "manhattan"}])
def test_a_weak_signal_gives_the_frequencies(settings, random):
    frequencies = 1 / np.arange(1, 21) / np.sum(1 / np.arange(1, 21))
    rows, labels = random.standard_normal((2500, 10)), random.choice(20, 2000, p=frequencies)
    chances = fit(rows[:2000], labels, **settings).predict_proba(rows[2000:])
    assert np.abs(chances - frequencies).mean(axis=0).max() < 0.04


@cache
def letters():
    """Return rows of many classes, each of several modes."""
    random = np.random.default_rng(0)
    modes = random.integers(80, size=7000)
    rows = random.standard_normal((80, 12))[modes] + 0.7 * random.standard_normal((7000, 12))
    return rows, modes % 20


@cache
def clean_error(**settings):
    rows, labels = letters()
    return 1 - fit(rows[:3000], labels[:3000], **settings).score(rows[3000:], labels[3000:])


@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize(
    ("dirt", "limit"), [("wild rows", 1.2), ("heavy rows", 1.5), ("time", 1.2)]
)
def test_a_little_dirt_costs_little(dirt, limit, settings):
    (rows, labels), is_odd = letters(), np.arange(7000) < 5
    if dirt == "wild rows":
        rows = np.where(is_odd[:, None], 1e30, rows)
    if dirt == "time":
        rows = np.c_[rows, 1.7e9 + np.arange(7000.0) ** 2]
    weights = np.where(is_odd & (dirt == "heavy rows"), 4e6, 1)
    model = fit(rows[:3000], labels[:3000], weights[:3000], **settings)
    assert 1 - model.score(rows[3000:], labels[3000:]) <= limit * clean_error(**settings)


def test_heavy_rows_still_count(random):
    rows, labels = random.standard_normal((2000, 3)), np.arange(2000) < 3
    model = fit(rows, labels, np.where(labels, 4e6, 1), holdout=0)
    assert model.predict(rows[:3]).all()


@pytest.mark.parametrize("classes", [50, 200])
def test_a_gallery_keeps_every_class(classes, random):
    rows = random.standard_normal((classes, 32))
    model = fit(rows, np.arange(classes))
    assert model.score(rows + 0.1 * random.standard_normal(rows.shape), np.arange(classes)) == 1
    assert len(fit(rows, np.arange(classes), holdout=0.1).holdout_indices_) == classes // 10


def test_the_held_out_rows_do_not_make_a_gallery(random):
    rows, labels = (
        random.standard_normal((200, 4)),
        np.where(np.arange(200) < 40, np.arange(200), -1),
    )
    held = fit(rows, labels).holdout_indices_
    labels[held] = 1000 + np.arange(len(held))
    assert len(held) == 20
    np.testing.assert_array_equal(fit(rows, labels).holdout_indices_, held)


def test_more_columns_do_not_hurt(random):
    useful = random.standard_normal((7000, 3))
    labels = np.digitize(
        np.abs(useful[:, 0]) + useful[:, 1] * useful[:, 2] / 2 + 0.2 * random.standard_normal(7000),
        [0.5, 1.2],
    )
    frame = pd.DataFrame(np.c_[useful, random.lognormal(size=(7000, 10))]).add_prefix("x")
    frame["state"] = [f"s{number}" for number in random.integers(50, size=7000)]
    few, many = (
        1 - fit(X[:4000], labels[:4000]).score(X[4000:], labels[4000:]) for X in (useful, frame)
    )
    assert many <= 1.1 * few


def test_balanced_weights_recall_a_weak_rare_class(random):
    labels = random.random(24_000) < 0.05
    rows = random.standard_normal((24_000, 10)) + 0.7 * np.outer(labels, np.eye(10)[0])
    ours, theirs = (
        model.fit(rows[:4000], labels[:4000]).predict(rows[4000:][labels[4000:]]).mean()
        for model in (
            dbl.KNRClassifier(class_weight="balanced", random_state=0),
            LogisticRegression(class_weight="balanced"),
        )
    )
    assert ours >= 0.9 * theirs
