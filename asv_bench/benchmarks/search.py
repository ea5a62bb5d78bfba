"""Build an index and query it, in each metric, beside scikit-learn's k-NN on the same data."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial.distance import cdist
from sklearn.neighbors import NearestNeighbors

import dbl

from .measurement import IS_QUICK

K = 10


@dataclass
class Case:
    """Points and queries under one metric, and how scikit-learn is told that metric."""

    points: Any
    queries: Any
    metric: Any
    peer_settings: dict[str, Any] | None = field(default_factory=dict)
    """None if scikit-learn cannot search these points."""
    adjacency: Any = None


def largest_gap(a: Any, b: Any) -> float:
    return float(np.abs(a - b).max())


def make_case(name: str) -> Case:
    random = np.random.default_rng(0)
    points, queries = random.standard_normal((2, 5000, 16), dtype=np.float32)
    match name:
        case "euclidean" | "manhattan" | "chebyshev":
            return Case(points, queries, name, {"metric": name})
        case "minkowski_3":
            return Case(points, queries[:300], dbl.metrics.Minkowski(3), {"p": 3})
        case "plane":
            return Case(*random.random((2, 50_000, 2)), "euclidean")
        case "sparse":
            rows = sparse.random_array((6000, 20_000), density=0.002, format="csr", rng=random)
            return Case(rows[:5000], rows[5000:], "euclidean")
        case "mahalanobis":
            precision = np.linalg.inv(np.cov(random.standard_normal((16, 50))))
            settings = {"metric": "mahalanobis", "metric_params": {"VI": precision}}
            return Case(points, queries[:1000], dbl.metrics.Mahalanobis(precision), settings)
        case "levenshtein":
            words = [
                "".join(random.choice(list("abcdef"), n)) for n in random.integers(4, 20, 4000)
            ]
            return Case(words[:2000], words[2000:], name, None)
        case "shortest_path":
            edges = sparse.random_array((5000, 5000), density=0.001, format="csr", rng=random)
            metric = dbl.metrics.ShortestPath(edges)
            return Case(np.arange(500), np.arange(5000), metric, {"metric": "precomputed"}, edges)
        case "precomputed":
            among = cdist(points[:2000], points[:2000])
            return Case(among, cdist(queries[:2000], points[:2000]), name, {"metric": name})
    metric = dbl.metrics.Custom(largest_gap, is_metric=True)
    return Case(points[:500, :2], queries[:200, :2], metric, {"metric": largest_gap})


def search_with_peer(case: Case) -> None:
    points, queries = case.points, case.queries
    if case.adjacency is not None:
        paths = csgraph.dijkstra(case.adjacency, directed=False, indices=points).T.clip(max=1e300)
        points, queries = paths[points], paths[queries]
    NearestNeighbors(**case.peer_settings, n_jobs=-1).fit(points).kneighbors(queries, K)


class Search:
    """The time and the memory of a build and a batch of queries."""

    param_names = ["metric", "library"]
    params = [
        [
            "euclidean",
            "manhattan",
            "chebyshev",
            "minkowski_3",
            "plane",
            "sparse",
            "mahalanobis",
            "levenshtein",
            "shortest_path",
            "precomputed",
            "function",
        ][: 1 if IS_QUICK else None],
        ["dbl", "scikit-learn"],
    ]

    def setup(self, metric: str, library: str) -> None:
        self.case = make_case(metric)
        if library != "dbl" and self.case.peer_settings is None:
            raise NotImplementedError("scikit-learn cannot search strings")

    def time_search(self, metric: str, library: str) -> None:
        if library == "dbl":
            dbl.Index(self.case.points, self.case.metric).query(self.case.queries, K)
        else:
            search_with_peer(self.case)

    def peakmem_search(self, metric: str, library: str) -> None:
        self.time_search(metric, library)


class Pruning:
    """Exact distances for each query: a measure of pruning that no machine's noise affects."""

    param_names = ["metric", "algorithm"]
    params = [
        ["euclidean", "plane", "sparse", "levenshtein", "function"][: 1 if IS_QUICK else None],
        ["brute", "cover_tree"],
    ]
    unit = "distances"

    def track_distances(self, metric: str, algorithm: str) -> float:
        case = make_case(metric)
        search = dbl.Index(case.points, case.metric, algorithm)._search
        return search.count_distances(case.queries[:200], K) / 200
