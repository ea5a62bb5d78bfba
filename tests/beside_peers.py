"""Import and use these libraries in one process, in the order given:  dbl sklearn lightgbm faiss

Each of their wheels carries an OpenMP library of its own. `make test-package` runs this.
"""

import importlib
import sys

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

X = np.random.default_rng(0).standard_normal((4000, 20), np.float32)
y = X[:, 0] * X[:, 1] > 0
NEAREST = np.argsort(((X[:50, None] - X.astype(float)) ** 2).sum(axis=2))[:, :3]


def use_dbl(dbl):
    np.testing.assert_array_equal(dbl.Index(X).query(X, 3)[1][:50], NEAREST)
    assert dbl.KNRClassifier(random_state=0).fit(X, y).certify().bound < 0.15


def use_sklearn(sklearn):
    search = sklearn.neighbors.NearestNeighbors(n_neighbors=3, algorithm="brute").fit(X)
    np.testing.assert_array_equal(search.kneighbors(X)[1][:50], NEAREST)


def use_lightgbm(lightgbm):
    assert lightgbm.LGBMClassifier(verbose=-1).fit(X, y).score(X, y) > 0.9


def use_faiss(faiss):
    np.testing.assert_array_equal(faiss.knn(X, X, 3)[1][:50], NEAREST)


def use_all(names):
    for name in names:
        globals()[f"use_{name}"](importlib.import_module(name))


use_all(sys.argv[1:])
use_all(sys.argv[1:])  # now that all of them are loaded
with threadpool_limits(1):
    use_all(sys.argv[1:])
    bundled = [own for own in threadpool_info() if "dbl.libs" in own["filepath"]]
    assert [own["num_threads"] for own in bundled] == [1]
print("Used together:", *sys.argv[1:])
