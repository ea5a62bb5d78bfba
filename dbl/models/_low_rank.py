"""The linear algebra of labels of low rank or small trace norm."""

import math
from typing import Any

import numpy as np
from scipy import linalg
from sklearn.utils.extmath import randomized_svd

from dbl import _core
from dbl._blas import one_thread
from dbl._inputs.matrices import as_dense
from dbl._types import Floats

MOST_TRACE_NORM_WORK = 10**9
"""Rows x columns x the lesser of them: what one singular value decomposition takes."""
MOST_STEPS, TOLERANCE = 300, 1e-4


def leading_vectors(matrix: Any, count: int) -> Floats:
    """Return the leading right singular vectors, as rows."""
    spare = min(100, min(matrix.shape) - count)
    with one_thread():
        vectors: Floats = randomized_svd(
            matrix, count, n_oversamples=max(spare, 1), n_iter=4, random_state=0
        )[2]
    return vectors


def nearest_of_trace_norm(labels: Any, masses: Floats, limit: float, on_simplex: bool) -> Floats:
    """Minimise the squared distance to the labels, with these weights on their rows, by ADMM.

    The result is within the limit, however far the iteration got.
    """
    (size, width), start = labels.shape, 1 / labels.shape[1] if on_simplex else 0.0
    if size * width * min(size, width) > MOST_TRACE_NORM_WORK:
        raise ValueError(
            f"trace_norm needs dense labels, and {size - 1:,} representatives by {width:,} columns "
            "are too many: their product, times the lesser, may be 1e9. Use rank= instead"
        )
    target = as_dense(labels)
    pulls = (masses / masses.mean())[:, None] + 1e-3
    near, dual = target, np.zeros(target.shape)
    with one_thread():
        for _ in range(MOST_STEPS):
            low, last = _cut_singular_values(near + dual, limit), near
            dual += near - low
            near = (pulls * target + low - dual) / (pulls + 1)
            near = _core.onto_simplex(near, 1) if on_simplex else near
            residual = max(linalg.norm(near - low), linalg.norm(near - last))
            if residual <= TOLERANCE * linalg.norm(low):
                break
        result: Floats = near if on_simplex else low
        norm = float(linalg.svdvals(result).sum()) * (1 + 1e-12)
    if norm <= limit:
        return result
    # The norm is convex, so a step towards the least matrix of all restores the limit.
    least = start * math.sqrt(size * width)
    kept: float = max(limit - least, 0) / max(norm - least, 1e-300)
    return np.add(start, kept * (result - start))


def _cut_singular_values(matrix: Floats, limit: float) -> Floats:
    left, values, right = linalg.svd(matrix, full_matrices=False)
    if values.sum() <= limit:
        return matrix
    cut: Floats = left * _core.onto_simplex(values[None], limit) @ right
    return cut
