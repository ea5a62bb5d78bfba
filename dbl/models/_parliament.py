"""Where the representatives come from, and how many there are."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from dbl._blas import one_thread
from dbl._inputs.matrices import all_finite, read_matrix, unit_rows
from dbl._inputs.sequences import read_ids
from dbl._inputs.settings import is_auto, read_count
from dbl._search import Search
from dbl._types import Floats, Integers, Points
from dbl.metrics import Metric
from dbl.models._kmeans import cluster

MOST_SEATS = 10_000
"""Of a parliament whose size is left to the fit."""


@dataclass(frozen=True)
class Parliament:
    """The representatives are ``source[rows]``."""

    metric: Metric
    source: Points
    rows: Integers

    @classmethod
    def of(cls, search: Search) -> "Parliament":
        return cls(search.metric, search.points, np.arange(len(search)))

    def __len__(self) -> int:
        return len(self.rows)

    def search(self, threads: int, algorithm: str = "auto") -> Search:
        return Search(self.metric, self.source, self.rows, algorithm, threads)

    def slack(self, threads: int) -> Floats:
        """Return how far from each representative a rounded copy of it may lie.

        That is a thousandth of its distance to its 8th distinct neighbour, or of the median of
        those distances if that is more.
        """
        points = self.source[self.rows]
        distinct = np.unique(self.search(threads).nearest(points, 1, threads)[1])
        search = replace(self, rows=self.rows[distinct]).search(threads)
        around, _ = search.nearest(points, min(8, len(distinct)), threads)
        reaches = np.where(around < np.inf, around, 0).max(axis=1)
        spacings: Floats = np.maximum(reaches, np.median(reaches))
        return spacings / 1000

    def nearest_among(self, eligible: Any, threads: int) -> Integers:
        """Map each representative to itself if it is eligible, else to the nearest one that is.

        One that reaches none maps to -1.
        """
        chosen = np.flatnonzero(eligible)
        nearest = np.where(eligible, np.arange(len(self)), -1)
        if 0 < len(chosen) < len(self):
            search = replace(self, rows=self.rows[chosen]).search(threads)
            distances, indices = search.nearest(self.source[self.rows[~eligible]], 1, threads)
            nearest[~eligible] = np.where(distances[:, 0] < np.inf, chosen[indices[:, 0]], -1)
        return nearest


def read_size(size: Any, n_training: int, n_held: int, n_classes: int) -> int:
    """``n_held`` counts rows or groups, whichever the holdout was drawn in."""
    if is_auto(size):
        rows = n_training + n_held
        usual = min(rows // 10, 16 * math.isqrt(rows), MOST_SEATS)
        return min(max(usual, 32, n_classes), n_training)
    if read_count(size, "n_representatives") > n_training:
        raise ValueError(
            f"n_representatives is {size}, but only n_samples={n_training} rows can be used: "
            "those of positive weight outside the holdout"
        )
    return int(size)


def cluster_parliament(
    metric: Metric,
    points: Points,
    rows: Integers,
    weights: Floats,
    strata: Integers,
    size: int,
    random: np.random.Generator,
    threads: int,
) -> Parliament:
    if points.ndim != 2 or not metric._averages_rows:
        raise ValueError(
            f"parliament='kmeans' averages rows of numbers, which the points of {metric!r} are "
            "not; use parliament='learned'"
        )
    if metric._allows_gaps and not sparse.issparse(points) and not all_finite(points):
        raise ValueError(
            "parliament='kmeans' cannot average rows with missing values; use parliament='learned'"
        )
    if metric._ignores_lengths:
        points, rows = unit_rows(points[rows]), np.arange(len(rows))
    with one_thread():
        maps = metric._linear_map()
    if maps is not None:
        points, rows = _mapped(points[rows], maps[0]), np.arange(len(rows))
    centres, _ = cluster(points, rows, weights, strata, size, 10, random, threads)
    centres = centres if maps is None else _mapped(centres, maps[1])
    return Parliament(metric, centres, np.arange(size))


def _mapped(points: Points, matrix: Any) -> Points:
    with one_thread():
        return read_matrix(points @ matrix, "X under the metric")


def read_parliament(given: Any, metric: Metric, points: Points, size: Any) -> Parliament:
    if metric._points_are_columns:
        parliament = Parliament(
            metric, points, read_ids(given, "parliament", points.shape[0], "row number")
        )
    else:
        source = metric._read(given, "parliament")
        parliament = Parliament(metric, source, np.arange(source.shape[0]))
    if len(parliament) == 0:
        raise ValueError("parliament is empty; it needs at least one point")
    if not is_auto(size) and read_count(size, "n_representatives") != len(parliament):
        raise ValueError(
            f"n_representatives is {size}, but parliament has {len(parliament)} points"
        )
    return parliament
