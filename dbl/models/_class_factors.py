"""Class labels of low rank, or of small trace norm."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg, sparse

from dbl import _core
from dbl._blas import one_thread
from dbl._caching import cached_property
from dbl._inputs.labels import moved_columns
from dbl._inputs.matrices import csr_arrays
from dbl._model.labels import ClassLabels
from dbl._types import Floats
from dbl.bounds._constraints import LabelConstraint
from dbl.models._low_rank import leading_vectors, nearest_of_trace_norm

IMAGINED_PER_REPRESENTATIVE, IMAGINED_PER_CLASS = 1.0, 0.1
MOST_STEPS, LEAST_GAIN = 200, 1e-4
"""Factoring stops once a step lowers the mean log loss by less than the least gain."""


class ClassFactors:
    """A maker of class labels under any limit on the rank or the trace norm, from one set of votes.

    ``shares`` is P, with a last column for rows that reach no representative, and ``counts`` says
    how often each class was seen at each of its rows. A trial may lack a class, and then gets as
    near to a trace norm as it can.
    """

    def __init__(
        self, shares: Any, counts: Any, full: Callable[[], ClassLabels], is_trial: bool
    ) -> None:
        # A class of held-out rows alone must leave no trace.
        self._classes = np.flatnonzero(counts.sum(axis=0))
        self._width, self._full, self._is_trial = counts.shape[1], full, is_trial
        self._shares, self._counts = shares, counts[:, self._classes]
        self._by_rank: dict[int, tuple[Floats, Floats]] = {}

    def labels(self, shape: LabelConstraint) -> ClassLabels:
        if shape.rank is None:
            assert shape.trace_norm is not None
            return self._limit_trace_norm(shape.trace_norm)
        if shape.rank not in self._by_rank:
            self._by_rank[shape.rank] = self._factorize(shape.rank)
        (memberships, groups), alpha = self._by_rank[shape.rank], shape.alpha
        empty = sparse.csr_array((len(memberships), self._width))
        direct = alpha * self._full().matrix() if alpha else empty
        rows = sparse.hstack([direct, sparse.csr_array((1 - alpha) * memberships)], format="csr")
        return ClassLabels(csr_arrays(rows), self._width, False, groups)

    @cached_property
    def _votes(self) -> Any:
        return sparse.csr_array(self._shares.T @ self._counts)

    def _factorize(self, rank: int) -> tuple[Floats, Floats]:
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
        wide = np.zeros((rank, self._width))
        wide[:, self._classes] = groups.T
        return memberships, wide

    def _first_groups(self, rank: int) -> Floats:
        """Cluster the classes by who votes for them, by the pivots of Damle, Minden and Ying."""
        by_label, by_class = self._votes.sum(axis=1), self._votes.sum(axis=0)
        # The means keep a lone vote from making a singular vector of its totals.
        left, right = ((totals + totals.mean()) ** -0.5 for totals in (by_label, by_class))
        vectors = leading_vectors(self._votes * left[:, None] * right, rank)
        with one_thread():
            pivots = linalg.qr(vectors, pivoting=True, mode="r")[1][:rank]
            loads = np.abs(vectors.T @ linalg.polar(vectors[:, pivots])[0])
        affinities = (loads / (loads.max(axis=1, keepdims=True) + 1e-300)) ** 4 + 0.01
        groups = affinities / affinities.sum(axis=1, keepdims=True) * (by_class[:, None] + 1e-9)
        return np.ascontiguousarray(groups / groups.sum(axis=0))

    def _limit_trace_norm(self, limit: float) -> ClassLabels:
        full = self._full()
        size, classes = full.n_rows, len(self._classes)
        if limit < math.sqrt(size / classes) and not self._is_trial:
            raise ValueError(
                f"trace_norm is {limit!r}, but labels for {size - 1} representatives and "
                f"{classes} classes have one of at least {math.sqrt(size / classes):.6g}"
            )
        labels = nearest_of_trace_norm(
            full.matrix()[:, self._classes], self._votes.sum(axis=1), limit, on_simplex=True
        )
        rows = moved_columns(sparse.csr_array(labels), self._classes, self._width)
        return ClassLabels(csr_arrays(rows), self._width)
