"""Searches by edit distance that dbl and rapidfuzz both do."""

from functools import partial
from typing import Any

import numpy as np

import dbl

from ..datasets import load
from ..measurement import THREADS
from .contest import Contest, search_contest


def strings(
    name: str,
    n_points: int,
    n_queries: int,
    k: int = 10,
    normalized: bool = False,
    transpositions: bool = False,
) -> Contest:
    """The peer's own search, and beside it the bare matrix, which is sometimes faster."""
    from rapidfuzz import process
    from rapidfuzz.distance import OSA, Levenshtein

    data = load(name)
    points, queries = data.X_test[:n_points].astype(object), data.X_train[:n_queries].astype(object)
    family = OSA if transpositions else Levenshtein
    scorer = family.normalized_distance if normalized else family.distance

    def peer() -> Any:
        return process.Matcher(points, scorer).topk(queries, k, workers=THREADS)

    matrix = partial(process.cdist, choices=points, scorer=scorer, workers=THREADS)
    metric = dbl.metrics.Levenshtein(normalized, transpositions)
    contest = search_contest(points, queries, metric, k, partial(matrix, dtype=np.float64), peer)
    contest.second_peer = partial(matrix, queries)
    return contest
