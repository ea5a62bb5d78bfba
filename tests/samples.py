"""Seeded data and studies that several tests share."""

import numpy as np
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
