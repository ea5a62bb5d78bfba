"""The membership P, in the form that the core reads."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from dbl import _core
from dbl._types import Floats, Integers

DEFAULT_SHARPNESS = 4.0


class Membership(NamedTuple):
    """Each row's k nearest representatives, and the rule that weighs them."""

    distances: Floats
    representatives: Integers
    weights: _core.Weights = _core.Weights.softmax
    sharpness: float = DEFAULT_SHARPNESS

    @classmethod
    def of_labels(cls, count: int) -> "Membership":
        """Return that of a point for each row of L, the last of which reaches no representative."""
        distances = np.zeros((count, 1))
        distances[-1] = np.inf
        return cls(distances, np.arange(count)[:, None])

    def take(self, rows: Integers) -> "Membership":
        return self._replace(
            distances=self.distances[rows], representatives=self.representatives[rows]
        )

    def matrix(self, n_labels: int) -> Any:
        """Return P as a CSR array. A row that reaches no representative has the last label."""
        offsets, columns, values = _core.shares(self)
        shape = (len(offsets) - 1, n_labels)
        matrix = sparse.csr_array((values, columns, offsets), shape)
        lost = np.flatnonzero(np.diff(offsets) == 0)
        places = (lost, np.full(len(lost), n_labels - 1))
        return (
            matrix + sparse.csr_array((np.ones(len(lost)), places), shape) if len(lost) else matrix
        )
