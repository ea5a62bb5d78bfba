"""Awkward cases beside easy ones of the same size, which stand in for the peer."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits

import dbl

from ..synthetic import normal_rows
from .contest import Contest, search_contest


def wild_cell(n_points: int, n_queries: int, columns: int, k: int = 10) -> Contest:
    clean, queries = normal_rows(n_points, n_queries, columns)
    points = clean.copy()
    points[n_points // 3, 5] = 1e30

    def on_clean_rows() -> Any:
        return dbl.Index(clean).query(queries, k)

    return search_contest(points, queries, "euclidean", k, partial(cdist, XB=points), on_clean_rows)


def sentinels(n_points: int, n_queries: int, columns: int, k: int = 10) -> Contest:
    """Gaps that are coded as a number put the rows in many distant clusters."""
    clean, random = normal_rows(n_points, n_queries, columns), np.random.default_rng(1)
    points, queries = (np.where(random.random(rows.shape) < 0.02, -9999, rows) for rows in clean)

    def on_clean_rows() -> Any:
        return dbl.Index(clean[0]).query(clean[1], k)

    return search_contest(points, queries, "euclidean", k, partial(cdist, XB=points), on_clean_rows)


def double_precision(n_points: int, n_queries: int, columns: int, k: int = 10) -> Contest:
    single = normal_rows(n_points, n_queries, columns)
    points, queries = (rows.astype(np.float64) for rows in single)

    def in_float32() -> Any:
        return dbl.Index(single[0]).query(single[1], k)

    return search_contest(points, queries, "euclidean", k, partial(cdist, XB=points), in_float32)


def _fit_labelled_nodes(n_nodes: int, n_labelled: int) -> Any:
    """Nodes in four communities, each with about six edges, of which a tenth lead anywhere."""
    random = np.random.default_rng(0)
    starts = np.arange(n_nodes).repeat(3)
    ends = random.integers(n_nodes // 4, size=len(starts)) * 4
    ends += np.where(
        random.random(len(starts)) < 0.1, random.integers(4, size=len(starts)), starts % 4
    )
    edges = sparse.csr_array((np.ones(len(starts)), (starts, ends)), (n_nodes, n_nodes)).minimum(1)
    nodes = random.permutation(n_nodes)[:n_labelled]
    model = dbl.KNRClassifier(metric=dbl.metrics.ShortestPath(edges), random_state=0)
    return partial(model.fit, nodes, nodes % 4)


def large_graph(n_nodes: int, n_nodes_of_peer: int, n_labelled: int) -> Contest:
    def check(model: Any) -> None:
        assert model.certify().empirical < 0.5

    fits = (_fit_labelled_nodes(size, n_labelled) for size in (n_nodes, n_nodes_of_peer))
    return Contest(*fits, check)


def second_thread() -> Contest:
    X, y = load_digits(return_X_y=True)
    two, one = (partial(dbl.KNRClassifier(random_state=0, n_jobs=n).fit, X, y) for n in (2, 1))

    def check(model: Any) -> None:
        np.testing.assert_array_equal(model.predict_proba(X), one().predict_proba(X))

    return Contest(two, one, check)
