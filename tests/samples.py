"""Seeded data and studies that several tests share."""

import json

import numpy as np
import pandas as pd
from scipy import sparse, stats


def checkerboard(rows, random):
    X = random.standard_normal((rows, 2))
    return X, np.floor(X).sum(axis=1).astype(int) % 2


def blobs(rows=300, classes=3, columns=4, seed=0):
    random = np.random.default_rng(seed)
    y = random.integers(classes, size=rows)
    return random.standard_normal((rows, columns)) + 2.5 * np.eye(classes, columns)[y], y


def words(random, count, alphabet="abc", shortest=0, longest=12):
    lengths = random.integers(shortest, longest + 1, count)
    return ["".join(alphabet[i] for i in random.integers(len(alphabet), size=n)) for n in lengths]


def documents(rows, random, vocabulary=1200):
    """Unit rows of 25 words each. Five come from the topic's own hundred."""
    topics = random.integers(3, size=rows)
    terms = random.integers(vocabulary, size=(rows, 25))
    terms[:, :5] = 100 * topics[:, None] + random.integers(100, size=(rows, 5))
    places = (np.arange(rows).repeat(25), terms.ravel())
    return sparse.csr_array((np.full(terms.size, 0.2), places), (rows, vocabulary)), topics


def violations(delta, runs, bound_and_risk):
    """Return the violations, and the most that a valid bound shows in 999 of 1,000 studies."""
    results = np.array([bound_and_risk(np.random.default_rng(seed), seed) for seed in range(runs)])
    return (results[:, 0] < results[:, 1]).sum(axis=0), stats.binom.ppf(0.999, runs, delta)


def rows_for(metric, count):
    """Return rows of three classes, of the kind that this metric over rows reads."""
    random = np.random.default_rng(0)
    y = np.arange(count) % 3
    X = random.standard_normal((3, 40))[y] + random.standard_normal((count, 40))
    if metric == "haversine":
        return 0.1 * X[:, :2] + np.c_[y - 1, 3 * y - 3] / 1.2, y
    if metric == "nan_euclidean":
        return np.where(random.random(X.shape) < 0.2, np.nan, X), y
    return (X > 0 if metric in ("hamming", "jaccard") else X), y


def customers(rows=600, seed=0):
    """Return a raw frame, and a score that depends on its age, plan, day and note alone."""
    random = np.random.default_rng([seed, 1])  # unlike the stream that a test draws labels from
    frame = pd.DataFrame(
        {
            "id": [f"user-{number:08x}" for number in random.integers(2**32, size=rows)],
            "age": np.where(random.random(rows) < 0.1, np.nan, random.integers(18, 90, rows)),
            "plan": random.choice(["Basic", "Café", "Größe", None], rows),
            "is_new": random.random(rows) < 0.5,
            "day": pd.Timestamp("2020") + pd.to_timedelta(random.integers(300, size=rows), "D"),
            "note": [
                f"{word} {random.choice(['fine', 'angry'])} {other}"
                for word, other in zip(
                    *np.reshape(words(random, 2 * rows, "klmopq", 4, 7), (2, -1)), strict=True
                )
            ],
            "noise": random.standard_normal(rows),
        }
    )
    effects = [
        np.where(frame.age.isna(), 1, np.cos(frame.age / 12)),
        frame.plan.map({"Basic": -1, "Café": 1, "Größe": 0.3}).fillna(-0.3),
        1.5 * (frame.day.dt.day_of_week >= 5) - 0.4,
        frame.note.str.contains("angry") - 0.5,
    ]
    return frame, np.sum(effects, axis=0, dtype=float)


def as_records(frame):
    """Return a dict for each row, of values that JSON can hold."""
    return json.loads(frame.to_json(orient="records", date_format="iso", double_precision=15))
