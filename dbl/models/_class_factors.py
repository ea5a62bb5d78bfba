"""Class labels of low rank, or of small trace norm."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse

from dbl import _core
from dbl._inputs.matrices import csr_arrays
from dbl._types import Floats
from dbl.models._election import ClassLabels
from dbl.models._low_rank import leading_vectors, nearest_of_trace_norm, one_thread

IMAGINED_PER_REPRESENTATIVE, IMAGINED_PER_CLASS = 1.0, 0.1
MOST_STEPS, LEAST_GAIN = 200, 1e-4
"""The gain of a step in mean log loss."""


class Votes:
    def __init__(self, shares: Any, truth: Any, weights: Floats) -> None:
        """``shares`` is P, with a last column for rows that reach no representative."""
        # Uneven weights tell as much as fewer rows would.
        relative = weights / weights.max()
        counts = sparse.diags_array(relative * (relative.sum() / np.sum(relative**2))) @ truth
        # A class of held-out rows alone must leave no trace.
        self._classes = np.flatnonzero(counts.sum(axis=0))
        self._width = truth.shape[1]
        self._shares, self._counts = shares, counts[:, self._classes]

    @cached_property
    def _votes(self) -> Any:
        return sparse.csr_array(self._shares.T @ self._counts)

    def factorize(self, rank: int) -> tuple[Floats, Floats]:
        """Return U and W. Their rank is lower if there are fewer classes or labels."""
        rank = min(rank, *self._votes.shape)
        groups = self._first_groups(rank)
        memberships = np.full((self._votes.shape[0], rank), 1 / rank)
        rows, total = (csr_arrays(self._shares), csr_arrays(self._counts)), self._counts.sum()
        prior, last = (IMAGINED_PER_REPRESENTATIVE, IMAGINED_PER_CLASS), math.inf
        for _ in range(MOST_STEPS):
            loss = _core.factor_step(*rows, memberships, groups, *prior) / total
            if last - loss < LEAST_GAIN:
                break
            last = loss
        return memberships, self._widened(groups.T)

    def _first_groups(self, rank: int) -> Floats:
        """Cluster the classes by who votes for them, by the pivots of Damle, Minden and Ying."""
        by_label, by_class = self._votes.sum(axis=1), self._votes.sum(axis=0)
        # The means keep a lone vote from making a singular vector of its own.
        left, right = ((own + own.mean()) ** -0.5 for own in (by_label, by_class))
        vectors = leading_vectors(self._votes * left[:, None] * right, rank)
        with one_thread():
            pivots = linalg.qr(vectors, pivoting=True, mode="r")[1][:rank]
            loads = np.abs(vectors.T @ linalg.polar(vectors[:, pivots])[0])
        affinities = (loads / (loads.max(axis=1, keepdims=True) + 1e-300)) ** 4 + 0.01
        groups = affinities / affinities.sum(axis=1, keepdims=True) * (by_class[:, None] + 1e-9)
        return np.ascontiguousarray(groups / groups.sum(axis=0))

    def limit_trace_norm(self, full: ClassLabels, limit: float, is_trial: bool) -> ClassLabels:
        """A trial may lack a class, and then gets as near to the limit as it can."""
        size, classes = full.n_rows, len(self._classes)
        if limit < math.sqrt(size / classes) and not is_trial:
            raise ValueError(
                f"trace_norm is {limit!r}, but labels for {size - 1} representatives and "
                f"{classes} classes have one of at least {math.sqrt(size / classes):.6g}"
            )
        labels = nearest_of_trace_norm(
            full.matrix()[:, self._classes], self._votes.sum(axis=1), limit, on_simplex=True
        )
        matrix = sparse.csr_array(labels)
        return ClassLabels(
            (*csr_arrays(matrix)[:1], self._classes[matrix.indices], matrix.data), self._width
        )

    def _widened(self, rows: Floats) -> Floats:
        wide = np.zeros((len(rows), self._width))
        wide[:, self._classes] = rows
        return wide


def mix(factors: tuple[Floats, Floats], full: ClassLabels | None, alpha: float) -> ClassLabels:
    memberships, groups = factors
    shape = (len(memberships), groups.shape[1])
    direct = sparse.csr_array(shape) if full is None else alpha * full.matrix()
    rows = sparse.hstack([direct, sparse.csr_array((1 - alpha) * memberships)], format="csr")
    return ClassLabels(csr_arrays(rows), shape[1], False, groups)
