"""The rows of `make compare`: each contest, with its peer and the speed that we aim for."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from .cliffs import double_precision, large_graph, second_thread, sentinels, wild_cell
from .contest import Contest
from .embedded import embedded
from .neighbors import classifier
from .rows import coded_hamming, cosine, gaps, hamming, haversine, jaccard, radius, sparse_cosine
from .series import time_warping
from .specialists import (
    few_predictions,
    few_queries,
    images,
    margins,
    model_beside_search,
    self_join,
    uniform,
)
from .strings import strings
from .vectors import dense_projection, flat, graph, low_dimension, sparse_projection, subspace


@dataclass(frozen=True)
class Row:
    peer: str
    target: float | None
    """The least ratio of the peer's time to ours that we aim for."""
    make: Callable[[], Contest]


def row(peer: str, target: float | None, make: Any, *arguments: Any, **options: Any) -> Row:
    return Row(peer, target, partial(make, *arguments, **options))


ROWS = {
    "L2, d = 16, 1,000 x 200,000": row("faiss", 2.5, flat, 1000, 200_000, 16),
    "L2, d = 16, k = 1, 1,000 x 200,000": row("faiss", 2, flat, 1000, 200_000, 16, k=1),
    "L2, d = 48, 2,000 x 100,000": row("faiss", 2, flat, 2000, 100_000, 48),
    "L2, d = 128, 10,000 x 20,000": row("faiss", 1.5, flat, 10_000, 20_000, 128),
    "L2, d = 784, 2,000 x 10,000": row("faiss", 2, flat, 2000, 10_000, 784),
    "L2, d = 37, k = 100, 5,000 x 20,000": row("faiss", None, flat, 5000, 20_000, 37, k=100),
    "L2, d = 301, k = 50, 3,000 x 10,000": row("faiss", None, flat, 3000, 10_000, 301, k=50),
    "L1, d = 48, 2,000 x 20,000": row("faiss", 2, flat, 2000, 20_000, 48, p=1),
    "L2, fashion_mnist, 60,000 x 10,000": row("faiss", 6, images, "fashion_mnist"),
    "Uniform, d = 2, 10,000 x 200,000": row("pykdtree", 2, uniform, 10_000, 200_000, 2),
    "Uniform, d = 3, k = 1, 2,000,000 x 500,000": row(
        "pykdtree", 2, uniform, 2_000_000, 500_000, 3, 1
    ),
    "Uniform, d = 3, float32, 300,000 x 100,000": row(
        "pykdtree", None, uniform, 300_000, 100_000, 3, dtype="f4"
    ),
    "Uniform, d = 6, k = 5, 100,000 x 30,000": row(
        "pykdtree", None, uniform, 100_000, 30_000, 6, 5
    ),
    "L2, d = 3, k = 100, 100,000 x 20,000": row(
        "cKDTree", None, low_dimension, 100_000, 20_000, 3, k=100
    ),
    "Cover tree, rank 4 in d = 32, 100,000 x 20,000": row(
        "cKDTree", 2, subspace, 100_000, 20_000, 32, 4
    ),
    "Radius, d = 3, 200,000 x 50,000": row("cKDTree", 2, radius, 200_000, 50_000, 3),
    "Radius, d = 64, 200,000 x 50,000": row("faiss", 2, radius, 200_000, 50_000, 64),
    "Cosine, clinc150, 15,000 x 4,500": row("faiss", 3, cosine, "clinc150"),
    "Cosine, sparse, movie_reviews, 1,600 x 400": row(
        "scikit-learn", None, sparse_cosine, "movie_reviews"
    ),
    **{
        f"TF-IDF self-join, {name}, {metric}": row("sparse_dot_topn", 1.5, self_join, name, metric)
        for name in ("place_names", "movie_reviews")
        for metric in ("euclidean", "cosine")
    },
    "Haversine, city_country, 55,145 x 13,787": row("BallTree", 10, haversine, "city_country"),
    "Hamming, 1,024 bits, 50,000 x 4,000": row("faiss", 1.5, hamming, 50_000, 4000, 1024),
    "Hamming, 64 bits, 100,000 x 4,000": row("faiss", None, hamming, 100_000, 4000, 64),
    "Hamming, 30 codes, 10,000 x 2,000": row("scikit-learn", None, coded_hamming, 10_000, 2000, 30),
    "Jaccard, mol_lipophilicity, 3,360 x 840": row("USearch", 2, jaccard, "mol_lipophilicity"),
    "Euclidean with gaps, d = 30, 10,000 x 2,000": row(
        "scikit-learn", None, gaps, 10_000, 2000, 30
    ),
    "Levenshtein, place_names, 2,000 x 20,000": row(
        "rapidfuzz", 2, strings, "place_names", 2000, 20_000
    ),
    "Levenshtein, the same, normalised": row(
        "rapidfuzz", 3, strings, "place_names", 2000, 20_000, normalized=True
    ),
    "Levenshtein, the same, transpositions": row(
        "rapidfuzz", None, strings, "place_names", 2000, 20_000, transpositions=True
    ),
    "Levenshtein, digit_contours, 1,000 x 5,000": row(
        "rapidfuzz", 1.5, strings, "digit_contours", 1000, 5000
    ),
    "Levenshtein, rrna16s, 100 x 100": row("rapidfuzz", 1, strings, "rrna16s", 100, 100),
    "DTW, k = 1, ucr_FiftyWords, 450 x 455": row(
        "dtaidistance", 20, time_warping, "ucr_FiftyWords", 0.06
    ),
    "DTW, k = 1, ucr_ElectricDevices, 8,926 x 60": row(
        "dtaidistance", 20, time_warping, "ucr_ElectricDevices", 0.14, 60
    ),
    "DTW, 12 channels, uea_JapaneseVowels, 270 x 370": row(
        "dtaidistance", None, time_warping, "uea_JapaneseVowels", None, k=10
    ),
    "Shortest path, pubmed, 1,000 x 19,717": row("dijkstra", 30, graph, "pubmed", 1000),
    "Shortest path, the same, random lengths": row(
        "dijkstra", None, graph, "pubmed", 1000, weighted=True
    ),
    "KNeighborsClassifier, letter, 16,000 x 4,000": row("scikit-learn", 10, classifier, "letter"),
    "Projection, gaussian, 10,000 x 4,096 to 512": row(
        "scikit-learn", 0.85, dense_projection, 10_000, 4096, 512, "gaussian"
    ),
    "Projection, hadamard, 10,000 x 4,096 to 512": row(
        "scikit-learn", 4, dense_projection, 10_000, 4096, 512, "hadamard"
    ),
    "Projection, CSR, 20,000 x 200,000 to 512": row(
        "scikit-learn", 4, sparse_projection, 20_000, 200_000, 5e-4, 512
    ),
    "Margins, 10^8 entries": row("SciPy", 2.5, margins, 10**6, True),
    "Margins, the same, unsorted": row("SciPy", 2, margins, 10**6, False),
    "2,000 calls of 1 query, d = 3, 1,000,000": row("cKDTree", 1.5, few_queries, 10**6, 3, 2000, 1),
    "2,000 calls of 1 query, d = 7, 300,000": row(
        "cKDTree", None, few_queries, 300_000, 7, 2000, 1
    ),
    "2,000 calls of 1 query, d = 16, 1,000": row("faiss", None, few_queries, 1000, 16, 2000, 1),
    "500 calls of 1 query, d = 384, 20,000": row("faiss", None, few_queries, 20_000, 384, 500, 1),
    "50 calls of 100 queries, d = 3, 1,000,000": row(
        "cKDTree", None, few_queries, 10**6, 3, 50, 100
    ),
    "50 calls of 100 queries, d = 100, 20,000": row(
        "faiss", None, few_queries, 20_000, 100, 50, 100
    ),
    "C++, d = 96, 20,000 x 10,000": row("faiss", 2, embedded, 20_000, 1, 10_000, 96),
    "C++, d = 96, 20,000 x 50 calls of 100": row("faiss", 2, embedded, 20_000, 50, 100, 96),
    "C++, d = 96, 20,000 x 2,000 calls of 1": row("faiss", 2, embedded, 20_000, 2000, 1, 96),
    "C++, d = 4, 200,000 x 100,000": row("pykdtree", 2, embedded, 200_000, 1, 100_000, 4),
    "C++, d = 4, 200,000 x 500 calls of 100": row("pykdtree", 2, embedded, 200_000, 500, 100, 4),
    "C++, d = 4, 200,000 x 20,000 calls of 1": row("pykdtree", 2, embedded, 200_000, 20_000, 1, 4),
    "200 predictions of 1 NumPy row, letter": row(
        "LightGBM", None, few_predictions, "letter", "array", 1
    ),
    "200 predictions of 1 frame row, adult": row(
        "LightGBM", None, few_predictions, "adult", "frame", 1
    ),
    "200 predictions of 1 dict, adult": row("LightGBM", None, few_predictions, "adult", "dict", 1),
    "200 predictions of 100 frame rows, adult": row(
        "LightGBM", None, few_predictions, "adult", "frame", 100
    ),
    "Fit, fashion_mnist": row("faiss's search", None, model_beside_search, "fashion_mnist", True),
    "Predict, fashion_mnist": row(
        "faiss's search", None, model_beside_search, "fashion_mnist", False
    ),
    "Cliff: float64, d = 128, 10,000 x 20,000": row(
        "float32", None, double_precision, 10_000, 20_000, 128
    ),
    "Cliff: a cell of 1e30, d = 128, 50,000 x 5,000": row(
        "clean rows", 0.67, wild_cell, 50_000, 5000, 128
    ),
    "Cliff: -9999 in 2% of the cells, d = 64, 20,000 x 5,000": row(
        "clean rows", None, sentinels, 20_000, 5000, 64
    ),
    "Cliff: fit 1,000 nodes of 60,000": row("of 2,000", 0.1, large_graph, 60_000, 2000, 1000),
    "Cliff: fit digits on 2 threads": row("1 thread", 1.5, second_thread),
}
