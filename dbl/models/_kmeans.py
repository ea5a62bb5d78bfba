"""K-means within each stratum (a class), after the representatives are shared out among strata.

Assignments come from the exact search and sums from SciPy's serial sparse product, so the centres
do not depend on the threads. Those of scikit-learn's k-means do.
"""

import numpy as np
from scipy import sparse

from dbl._inputs.matrices import stacked
from dbl._search import Search
from dbl._types import Floats, Integers, Points
from dbl.metrics import Minkowski


def draw_by_weight(weights: Floats, count: int, random: np.random.Generator) -> Integers:
    """Draw without replacement, in the order of the draws."""
    keys = np.log(np.maximum(weights, 1e-300)) + random.gumbel(size=len(weights))
    return np.argsort(-keys)[:count]


def draw_seats(
    weights: Floats, strata: Integers, size: int, random: np.random.Generator
) -> Integers:
    """Draw rows by weight: one of each stratum, and the rest in proportion to the strata's weights.

    They come in random order, so that ties in distance favour no stratum.
    """
    order = draw_by_weight(weights, len(weights), random)
    order = order[np.argsort(strata[order], kind="stable")]
    row_strata = strata[order]
    place = np.arange(len(order)) - np.searchsorted(row_strata, row_strata)
    claims = np.bincount(strata, weights)[row_strata] / (place + 0.5)  # Sainte-Laguë's rule
    return random.permutation(order[np.lexsort((-claims, place > 0))[:size]])


def cluster(
    points: Points,
    rows: Integers,
    weights: Floats,
    strata: Integers,
    size: int,
    steps: int,
    random: np.random.Generator,
    threads: int,
) -> tuple[Points, Integers]:
    """Return ``size`` centres of ``points[rows]``, and the stratum that each stands for."""
    cells = strata if size >= len(np.unique(strata)) else np.zeros_like(strata)
    seats = draw_seats(weights, cells, size, random)
    seats = seats[np.argsort(cells[seats], kind="stable")]
    parts = []
    for members, cell_seats in zip(_divided(cells), _divided(cells[seats]), strict=True):
        cell, start = points[rows[members]], points[rows[seats[cell_seats]]]
        parts.append(_lloyd(cell, weights[members], start, steps, random, threads))
    centres = stacked(parts)
    order = random.permutation(size)
    return centres[order], strata[seats][order]


def _divided(cells: Integers) -> list[Integers]:
    order = np.argsort(cells, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(cells[order])) + 1)


def _lloyd(
    points: Points,
    weights: Floats,
    centres: Points,
    steps: int,
    random: np.random.Generator,
    threads: int,
) -> Points:
    size, count = centres.shape[0], points.shape[0]
    weights = np.maximum(weights / weights.max(), 1e-300)
    gaps, nearest = np.zeros((count, 1)), np.zeros((count, 1), np.int64)
    for _ in range(steps if size > 1 else 1):
        if size > 1:
            search = Search(Minkowski(2), centres, np.arange(size), "auto", threads)
            gaps, nearest = search.nearest(points, 1, threads)
        owners = nearest[:, 0]
        masses = np.bincount(owners, weights, size)
        # A centre with no members, such as a repeated one, moves to a row that is badly served.
        empty = np.flatnonzero(masses == 0)
        fresh = draw_by_weight(weights * gaps[:, 0], len(empty), random) if len(empty) else empty
        shares = np.append(weights / masses[owners], np.ones(len(empty)))
        places = (np.append(owners, empty), np.append(np.arange(count), fresh))
        centres = sparse.csr_array((shares, places), (size, count)) @ points
        if sparse.issparse(centres):
            centres.sort_indices()
    return centres
