"""Numeric labels of low rank, or of small trace norm, around the centre of the targets."""

import numpy as np

from dbl._inputs.targets import lengths
from dbl._types import Floats
from dbl.models._election import TargetLabels
from dbl.models._low_rank import leading_vectors, nearest_of_trace_norm, one_thread
from dbl.models._membership import Membership

MOST_VALUES = 2**24
"""The subspace comes from a sample of the predictions that has at most so many numbers."""


class Offsets:
    """A full label matrix, less its last row, which is the centre."""

    def __init__(self, full: TargetLabels, near: Membership, weights: Floats, reach: float) -> None:
        """No factored label will be longer than ``reach``, unless the centre is."""
        self._centre, self._reach = full.rows[-1], reach
        self._offsets = full.rows - self._centre
        self._unit = float(np.abs(self._offsets).max()) or 1.0  # squares could overflow
        self._shares, self._weights = near.matrix(len(full.rows)), weights

    def subspace(self, rank: int) -> Floats:
        """Return the directions in which the predictions on the voters vary most."""
        count, width = len(self._weights), self._offsets.shape[1]
        most = max(MOST_VALUES // width, 4 * rank)
        rows = np.random.default_rng(0).permutation(count)[:most]
        predictions = self._shares[rows] @ (self._offsets / self._unit)
        return leading_vectors(
            np.sqrt(self._weights[rows, None]) * predictions, min(rank, len(rows))
        )

    def gains(self, basis: Floats, targets: Floats) -> Floats:
        """Return the factor on each direction that fits the voters' targets best."""
        fitted = self._shares @ _along(self._offsets / self._unit, basis)
        wanted = _along((targets - self._centre) / self._unit, basis)
        weighted = self._weights[:, None] * fitted
        gains: Floats = np.sum(weighted * wanted, axis=0) / (
            np.sum(weighted * fitted, axis=0) + 1e-300
        )
        return gains

    def project(self, basis: Floats, gains: Floats, alpha: float) -> TargetLabels:
        return self._labels(gains * _along(self._offsets, basis), basis, alpha)

    def limit_trace_norm(self, limit: float) -> TargetLabels:
        masses = self._shares.T @ self._weights
        own = nearest_of_trace_norm(self._offsets / self._unit, masses, limit / self._unit, False)
        with one_thread():
            _, values, basis = np.linalg.svd(own, full_matrices=False)
        basis = basis[values > 1e-9 * values[0]]
        return self._labels(_along(own, basis) * self._unit, basis, 0)

    def _labels(self, coefficients: Floats, basis: Floats, alpha: float) -> TargetLabels:
        parts = [
            np.ones((len(coefficients), 1)),
            (1 - alpha) * self._within_reach(coefficients, basis),
        ]
        rows = np.hstack([*parts, alpha * self._offsets] if alpha else parts)
        endless = np.full(len(self._centre), np.inf)
        return TargetLabels(rows, -endless, endless, np.vstack([self._centre, basis]))

    def _within_reach(self, coefficients: Floats, basis: Floats) -> Floats:
        """Move labels towards the centre, since a projection about it can lengthen them."""
        if not 0 < self._reach < np.inf:
            return coefficients
        own, centre = coefficients / self._reach, self._centre / self._reach
        squares = lengths(own) ** 2
        products = _along(own, _along(centre[None], basis))[:, 0]
        room = max(1 - float(lengths(centre)) ** 2, 0)
        # Where the segment from the centre to a label leaves the ball.
        ends = (np.sqrt(products**2 + squares * room) - products) / (squares + 1e-300)
        shortened: Floats = coefficients * ends.clip(0, 1)[:, None]
        return shortened


def _along(rows: Floats, basis: Floats) -> Floats:
    with one_thread():
        return rows @ basis.T
