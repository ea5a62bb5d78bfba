"""Contests under the metrics over rows that are not Lp distances, and of search by radius."""

from functools import partial
from typing import Any

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import cosine_distances, haversine_distances, nan_euclidean_distances
from sklearn.neighbors import BallTree, NearestNeighbors

import dbl

from ..datasets import load, load_texts
from ..measurement import THREADS
from ..synthetic import normal_rows
from .contest import CHECKED, Contest, rounded_contest, search_contest


def against_scikit_learn(points: Any, queries: Any, metric: str, k: int, oracle: Any) -> Contest:
    peer = NearestNeighbors(n_neighbors=k, metric=metric, algorithm="brute", n_jobs=THREADS)
    return rounded_contest(
        points, queries, metric, k, oracle, lambda: peer.fit(points).kneighbors(queries)
    )


def cosine(name: str, k: int = 10) -> Contest:
    import faiss

    data = load(name)
    points, queries = data.X_train, data.X_test

    def peer() -> Any:
        unit_points, unit_queries = points.copy(), queries.copy()
        faiss.normalize_L2(unit_points)
        faiss.normalize_L2(unit_queries)
        index = faiss.IndexFlatIP(points.shape[1])
        index.add(unit_points)
        return index.search(unit_queries, k)

    oracle = partial(cdist, XB=points, metric="cosine")
    return rounded_contest(points, queries, "cosine", k, oracle, peer)


def sparse_cosine(name: str, k: int = 10) -> Contest:
    data, weigh = load_texts(name), TfidfVectorizer(analyzer=list)
    points, queries = weigh.fit_transform(data.X_train), weigh.transform(data.X_test)
    return against_scikit_learn(points, queries, "cosine", k, partial(cosine_distances, Y=points))


def haversine(name: str, k: int = 10) -> Contest:
    data = load(name)
    points, queries = (np.radians(rows, dtype=float) for rows in (data.X_train, data.X_test))

    def peer() -> Any:
        return BallTree(points, metric="haversine").query(queries, k)

    oracle = partial(haversine_distances, Y=points)
    contest = rounded_contest(points, queries, "haversine", k, oracle, peer)
    threaded = NearestNeighbors(n_neighbors=k, metric="haversine", n_jobs=THREADS)
    contest.second_peer = peer
    contest.peer = lambda: (
        threaded.set_params(algorithm="ball_tree").fit(points).kneighbors(queries)
    )
    return contest


def hamming(n_points: int, n_queries: int, bits: int, k: int = 10) -> Contest:
    """faiss is given packed bytes, and dbl booleans."""
    import faiss

    points, queries = (rows > 0 for rows in normal_rows(n_points, n_queries, bits))
    packed_points, packed_queries = np.packbits(points, axis=1), np.packbits(queries, axis=1)

    def peer() -> Any:
        index = faiss.IndexBinaryFlat(bits)
        index.add(packed_points)
        return index.search(packed_queries, k)

    def oracle(some: Any) -> Any:
        packed = np.packbits(some, axis=1)
        return np.array([np.bitwise_count(row ^ packed_points).sum(1) for row in packed]) / bits

    return search_contest(points, queries, "hamming", k, oracle, peer)


def coded_hamming(n_points: int, n_queries: int, columns: int, k: int = 10) -> Contest:
    points, queries = (rows.round() for rows in normal_rows(n_points, n_queries, columns))
    oracle = partial(cdist, XB=points, metric="hamming")
    return against_scikit_learn(points, queries, "hamming", k, oracle)


def jaccard(name: str, k: int = 10) -> Contest:
    """The peers are given fingerprints in their own forms, and dbl booleans."""
    from rdkit import DataStructs
    from usearch.index import MetricKind, search

    data = load(name)
    points, queries = data.X_train.view(bool), data.X_test.view(bool)
    packed = [np.packbits(rows, axis=1) for rows in (points, queries)]
    vectors = [[DataStructs.CreateFromBinaryText(bytes(row)) for row in rows] for rows in packed]

    def rdkit() -> Any:
        similar = [DataStructs.BulkTanimotoSimilarity(row, vectors[0]) for row in vectors[1]]
        return np.argpartition(similar, -k)[:, -k:]

    peer = partial(search, *packed, k, MetricKind.Tanimoto, exact=True, threads=THREADS)
    oracle = partial(cdist, XB=points, metric="jaccard")
    contest = rounded_contest(points, queries, "jaccard", k, oracle, peer)
    contest.second_peer = rdkit
    return contest


def gaps(n_points: int, n_queries: int, columns: int, k: int = 10) -> Contest:
    """A tenth of the values are missing."""
    points, queries = normal_rows(n_points, n_queries, columns, "f8")
    for rows in (points, queries):
        rows[np.random.default_rng(len(rows)).random(rows.shape) < 0.1] = np.nan
    oracle = partial(nan_euclidean_distances, Y=points)
    return against_scikit_learn(points, queries, "nan_euclidean", k, oracle)


def radius(n_points: int, n_queries: int, columns: int, mean_count: int = 20) -> Contest:
    """The peer is cKDTree in a few columns, and otherwise faiss."""
    import faiss

    points, queries = normal_rows(n_points, n_queries, columns)
    distances = cdist(queries[:CHECKED], points)
    reach = float(np.quantile(distances, mean_count / n_points))

    def by_tree() -> Any:
        return cKDTree(points).query_ball_point(queries, reach, workers=THREADS)

    def by_scan() -> Any:
        index = faiss.IndexFlatL2(columns)
        index.add(points)
        return index.range_search(queries, reach**2)

    def check(found: Any) -> None:
        for indices, row in zip(found[1], distances, strict=False):
            np.testing.assert_array_equal(np.sort(indices), np.flatnonzero(row <= reach))

    peer = by_tree if columns <= 8 else by_scan
    return Contest(lambda: dbl.Index(points).query_radius(queries, reach), peer, check)
