"""Contests of search by dynamic time warping."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

import dbl

from ..datasets import load
from .contest import Contest


def time_warping(
    name: str, window: float | None, n_queries: int | None = None, k: int = 1
) -> Contest:
    """Search the training series for the test series, or for ``n_queries`` evenly spread ones."""
    from dtaidistance import dtw, dtw_ndim

    data = load(name)
    rows = np.linspace(0, len(data.X_test) - 1, n_queries or len(data.X_test)).astype(int)
    points, queries = data.X_train, data.X_test[rows]
    series = [_unpadded(steps) for steps in (*queries, *points)]
    # Its window counts the diagonal too.
    width = None if window is None else 1 + math.ceil(Fraction(str(window)) * len(series[0]))
    matrix = (dtw if series[0].ndim == 1 else dtw_ndim).distance_matrix_fast
    block = ((0, len(queries)), (len(queries), len(series)))

    def peer() -> Any:
        distances = matrix(series, window=width, block=block, compact=True, parallel=True)
        return np.reshape(distances, (len(queries), len(points)))

    def check(found: Any) -> None:
        """The peer may round otherwise, so near ties need not be in the same order."""
        distances = peer()
        np.testing.assert_allclose(found[0], np.sort(distances)[:, :k], rtol=1e-12)
        np.testing.assert_allclose(found[0], np.take_along_axis(distances, found[1], 1), rtol=1e-12)

    metric = dbl.metrics.DTW(window)
    return Contest(lambda: dbl.Index(points, metric).query(queries, k), peer, check)


def _unpadded(steps: Any) -> Any:
    return steps[~np.isnan(steps.reshape(len(steps), -1)[:, 0])].astype(np.float64)
