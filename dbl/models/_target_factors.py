"""Numeric labels of low rank, or of small trace norm, around the centre of the targets."""

from typing import Any

import numpy as np

from dbl._blas import one_thread
from dbl._inputs.targets import lengths
from dbl._model.labels import TargetLabels
from dbl._types import Floats
from dbl.bounds._constraints import LabelConstraint
from dbl.models._low_rank import leading_vectors, nearest_of_trace_norm

MOST_VALUES = 2**24
"""The subspace comes from a sample of the predictions that has at most so many numbers."""
FEW_DIRECTIONS = 16


class TargetFactors:
    """A maker of numeric labels under any limit on the rank or the trace norm, from ``full`` ones.

    ``shares`` is the voters' P. Labels stay within ``reach`` of zero, if the centre does. With the
    voters' ``targets``, each direction is stretched to fit them best.
    """

    def __init__(
        self,
        full: TargetLabels,
        shares: Any,
        weights: Floats,
        reach: float,
        targets: Floats | None = None,
    ) -> None:
        self._centre, self._reach = full.rows[-1], reach
        self._offsets = full.rows - self._centre
        self._unit = float(np.abs(self._offsets).max()) or 1.0  # squares could overflow
        self._shares, self._weights, self._targets = shares, weights, targets
        self._by_count: dict[int, tuple[Floats, Floats]] = {}

    def labels(self, shape: LabelConstraint) -> TargetLabels:
        if shape.rank is None:
            assert shape.trace_norm is not None
            return self._limit_trace_norm(shape.trace_norm)
        # Subspaces are nested, so one serves several ranks.
        count = shape.rank + -shape.rank % FEW_DIRECTIONS
        if count not in self._by_count:
            directions = self._subspace(count)
            self._by_count[count] = directions, self._gains(directions)
        basis, gains = (part[: shape.rank] for part in self._by_count[count])
        return self._labels(gains * _along(self._offsets, basis), basis, shape.alpha)

    def _subspace(self, rank: int) -> Floats:
        """Return the directions in which the predictions on the voters vary most."""
        most = max(MOST_VALUES // self._offsets.shape[1], 4 * rank)
        rows = np.random.default_rng(0).permutation(len(self._weights))[:most]
        predictions = self._shares[rows] @ (self._offsets / self._unit)
        predictions *= np.sqrt(self._weights[rows, None])
        return leading_vectors(predictions, min(rank, *predictions.shape))

    def _gains(self, basis: Floats) -> Floats:
        if self._targets is None:
            return np.ones(len(basis))
        fitted = self._shares @ _along(self._offsets / self._unit, basis)
        wanted = _along((self._targets - self._centre) / self._unit, basis)
        weighted = self._weights[:, None] * fitted
        products, squares = np.sum(weighted * wanted, axis=0), np.sum(weighted * fitted, axis=0)
        gains: Floats = products / (squares + 1e-300)
        return gains

    def _limit_trace_norm(self, limit: float) -> TargetLabels:
        masses = self._shares.T @ self._weights
        scaled = self._offsets / self._unit
        scaled = nearest_of_trace_norm(scaled, masses, limit / self._unit, False)
        with one_thread():
            _, values, basis = np.linalg.svd(scaled, full_matrices=False)
        basis = basis[values > 1e-9 * values[0]]
        return self._labels(_along(scaled, basis) * self._unit, basis, 0)

    def _labels(self, coefficients: Floats, basis: Floats, alpha: float) -> TargetLabels:
        factored = (1 - alpha) * self._within_reach(coefficients, basis)
        parts = [np.ones((len(coefficients), 1)), factored]
        rows = np.hstack([*parts, alpha * self._offsets] if alpha else parts)
        endless = np.full(len(self._centre), np.inf)
        return TargetLabels(rows, -endless, endless, np.vstack([self._centre, basis]))

    def _within_reach(self, coefficients: Floats, basis: Floats) -> Floats:
        """Move labels towards the centre, since a projection about it can lengthen them."""
        if not 0 < self._reach < np.inf:
            return coefficients
        scaled, centre = coefficients / self._reach, self._centre / self._reach
        squares = lengths(scaled) ** 2
        products = _along(scaled, _along(centre[None], basis))[:, 0]
        room = max(1 - float(lengths(centre)) ** 2, 0)
        # The segment from the centre to a label leaves the ball at this share of its length.
        ends = (np.sqrt(products**2 + squares * room) - products) / (squares + 1e-300)
        shortened: Floats = coefficients * ends.clip(0, 1)[:, None]
        return shortened


def _along(rows: Floats, basis: Floats) -> Floats:
    with one_thread():
        return rows @ basis.T
