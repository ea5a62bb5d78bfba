"""Contests of Lp search, of shortest paths and of random projection."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist
from sklearn.random_projection import GaussianRandomProjection

import dbl

from ..datasets import load
from ..measurement import THREADS
from ..synthetic import normal_rows, subspace_rows
from .contest import Contest, search_contest


def flat(n_points: int, n_queries: int, columns: int, k: int = 10, p: int = 2) -> Contest:
    import faiss

    points, queries = normal_rows(n_points, n_queries, columns)

    def peer() -> Any:
        index = faiss.IndexFlatL2(columns) if p == 2 else faiss.IndexFlat(columns, faiss.METRIC_L1)
        index.add(points)
        return index.search(queries, k)

    def product() -> None:
        """In blocks that stay in the cache, as a search would use it."""
        step = max(256, 2**20 // n_points)
        out = np.empty((step, n_points), "f4")
        for first in range(0, n_queries, step):
            block = queries[first : first + step]
            np.matmul(block, points.T, out=out[: len(block)])

    oracle = partial(cdist, XB=points, metric="minkowski", p=p)
    contest = search_contest(points, queries, dbl.metrics.Minkowski(p), k, oracle, peer)
    contest.second_peer = product if p == 2 else None
    return contest


def against_kd_tree(points: Any, queries: Any, k: int, algorithm: str) -> Contest:
    def peer() -> Any:
        return cKDTree(points).query(queries, k, workers=THREADS)

    oracle = partial(cdist, XB=points)
    return search_contest(points, queries, "euclidean", k, oracle, peer, algorithm)


def low_dimension(n_points: int, n_queries: int, columns: int, k: int = 10) -> Contest:
    return against_kd_tree(*normal_rows(n_points, n_queries, columns), k, "auto")


def subspace(n_points: int, n_queries: int, columns: int, rank: int, k: int = 10) -> Contest:
    import mlpack

    points, queries = subspace_rows(n_points, n_queries, columns, rank)
    contest = against_kd_tree(points, queries, k, "cover_tree")
    contest.second_peer = lambda: mlpack.knn(
        reference=points, query=queries, k=k, tree_type="cover", algorithm="single_tree"
    )
    return contest


def graph(name: str, n_points: int, k: int = 10, weighted: bool = False) -> Contest:
    data = load(name)
    edges, points = data.adjacency, data.X_train[:n_points]
    if weighted:
        edges = edges.copy()
        edges.data = np.random.default_rng(0).uniform(0.1, 1, edges.nnz)
    nodes = np.arange(edges.shape[0])
    paths = partial(csgraph.dijkstra, edges, directed=False, indices=points)
    contest = search_contest(points, nodes, None, k, lambda some: paths()[:, some].T, paths)
    contest.ours = lambda: dbl.Index(points, dbl.metrics.ShortestPath(edges)).query(nodes, k)
    return contest


def check_projection(projection: Any, rows: Any, found: Any) -> None:
    """A row's image is the sum of the images of its columns."""
    some = sparse.csr_array(rows[:20], dtype=np.float64)
    used = np.unique(some.indices)
    matrix = projection.transform(sparse.eye_array(rows.shape[1], format="csr")[used])
    np.testing.assert_allclose(found[:20], some[:, used] @ matrix, atol=1e-4)


def dense_projection(n_rows: int, columns: int, components: int, kind: str) -> Contest:
    rows = normal_rows(n_rows, 0, columns)[0]
    ours = dbl.RandomProjection(components, kind, random_state=0).fit(rows)
    peer = GaussianRandomProjection(components, random_state=0).fit(rows)
    check = partial(check_projection, ours, rows)
    return Contest(partial(ours.transform, rows), partial(peer.transform, rows), check)


def sparse_projection(n_rows: int, columns: int, density: float, components: int) -> Contest:
    rows = sparse.random_array((n_rows, columns), density=density, format="csr", rng=0)
    ours = dbl.RandomProjection(components, random_state=0)
    peer = GaussianRandomProjection(components, random_state=0)
    check = partial(check_projection, ours, rows)
    return Contest(partial(ours.fit_transform, rows), partial(peer.fit_transform, rows), check)
