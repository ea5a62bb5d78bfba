"""Seeded data that several tests share."""

import numpy as np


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
