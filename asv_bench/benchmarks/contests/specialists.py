"""Contests with the peer that specialises in one kind of data, and of small calls."""

from functools import partial
from typing import Any

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import pairwise_distances
from sklearn.utils.extmath import row_norms

import dbl

from ..datasets import load, load_texts
from ..measurement import THREADS
from ..synthetic import normal_rows, sparse_linear_classes
from .contest import Contest, rounded_contest, search_contest


def self_join(name: str, metric: str, k: int = 10) -> Contest:
    """Of TF-IDF rows: the trigrams of names, or the words of reviews."""
    from sparse_dot_topn import sp_matmul_topn

    if name == "place_names":
        rows = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3)).fit_transform(
            load(name).X_train
        )
    else:
        data = load_texts(name)
        rows = TfidfVectorizer(analyzer=list).fit_transform(data.X_train + data.X_test)

    def peer() -> Any:
        return sp_matmul_topn(rows, rows.T.tocsr(), k, sort=True, n_threads=THREADS)

    oracle = partial(pairwise_distances, Y=rows, metric=metric)
    return rounded_contest(rows, rows, metric, k, oracle, peer)


def uniform(n_points: int, n_queries: int, columns: int, k: int = 10, dtype: str = "f8") -> Contest:
    from pykdtree.kdtree import KDTree

    rows = np.random.default_rng(0).random((n_points + n_queries, columns), dtype)
    points, queries = np.split(rows, [n_points])

    def check(found: Any) -> None:
        distances, indices = cKDTree(points).query(queries[:2000], list(range(1, k + 1)))
        np.testing.assert_array_equal(found[1][:2000], indices)
        np.testing.assert_allclose(found[0][:2000], distances, rtol=1e-14)

    return Contest(
        lambda: dbl.Index(points).query(queries, k), lambda: KDTree(points).query(queries, k), check
    )


def images(name: str, k: int = 10) -> Contest:
    """Panorama is faiss's exact index that prunes, and needs the principal axes to do so."""
    import faiss

    data = load(name)
    points, queries, width = data.X_train, data.X_test, data.X_train.shape[1]

    def search(index: Any) -> Any:
        index.train(points)
        index.add(points)
        return index.search(queries, k)

    def pruning() -> Any:
        rotation, index = faiss.PCAMatrix(width, width), faiss.IndexFlatL2Panorama(width, 8, 512)
        return search(faiss.IndexPreTransform(rotation, index))

    contest = search_contest(points, queries, "euclidean", k, partial(cdist, XB=points), None)
    contest.peer = lambda: search(faiss.IndexFlatL2(width))
    contest.second_peer = pruning
    return contest


def few_queries(n_points: int, columns: int, n_calls: int, per_call: int, k: int = 10) -> Contest:
    """Calls in a row. The indexes are built beforehand."""
    import faiss

    points, queries = normal_rows(n_points, n_calls * per_call, columns)
    batches, index = np.split(queries, n_calls), dbl.Index(points)
    if columns <= 8:
        ask = cKDTree(points).query
    else:
        (flat := faiss.IndexFlatL2(columns)).add(points)
        ask = flat.search

    def check(found: Any) -> None:
        expected = np.argsort(cdist(batches[-1], points), axis=1, kind="stable")[:, :k]
        np.testing.assert_array_equal(found[-1][1], expected)

    return Contest(
        lambda: [index.query(some, k) for some in batches],
        lambda: [ask(some, k) for some in batches],
        check,
    )


def few_predictions(name: str, form: str, per_call: int, n_calls: int = 200) -> Contest:
    """``form`` is "array", "frame" or "dict". LightGBM takes a frame in the place of a dict."""
    from lightgbm import LGBMClassifier

    data = load(name)
    model = data.fitted(0)
    peer = LGBMClassifier(n_jobs=THREADS, verbose=-1).fit(data.X_train, data.y_train).booster_
    rows = data.X_test[:per_call]
    given = rows.iloc[0].to_dict() if form == "dict" else rows
    return Contest(
        lambda: [model.predict(given) for _ in range(n_calls)],
        lambda: [peer.predict(rows) for _ in range(n_calls)],
        lambda found: np.testing.assert_array_equal(
            found[0], model.predict(data.X_test)[:per_call]
        ),
    )


def model_beside_search(name: str, is_fit: bool) -> Contest:
    """The default model's fit, or its answers, beside one exact search for the same test rows."""
    import faiss

    data = load(name)
    model = data.fitted(0)
    (index := faiss.IndexFlatL2(data.X_train.shape[1])).add(data.X_train)
    fit, predict = (
        partial(model.fit, data.X_train, data.y_train),
        partial(model.predict, data.X_test),
    )

    def check(_: Any) -> None:
        nearest = index.search(data.X_test, 1)[1][:, 0]
        assert data.error(predict()) < data.error(data.y_train[nearest])

    return Contest(fit if is_fit else predict, partial(index.search, data.X_test, 5), check)


def margins(n_rows: int, is_sorted: bool) -> Contest:
    X, y, weights = sparse_linear_classes(n_rows, is_sorted)

    def check(profile: Any) -> None:
        rows, length = X[:200], np.hypot(np.linalg.norm(weights), 0.1)
        scores = (rows @ weights + 0.1) / length / np.hypot(row_norms(rows), 1)
        np.testing.assert_allclose(profile.margins[:200], np.where(y[:200], scores, -scores))

    return Contest(
        partial(dbl.MarginProfile.from_model, weights, X, y, intercept=0.1),
        lambda: (X @ weights, row_norms(X)),
        check,
    )
