from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import sparse

from dbl._batches import chunks
from dbl._inputs.matrices import stacked
from dbl._types import Floats, Points
from dbl.metrics._base import VectorMetric


@dataclass(frozen=True)
class Cosine(VectorMetric, built_in=True):
    """One less the cosine of the angle between dense or sparse rows, from 0 to 2.

    A row of zeros is at distance 1 from every row, itself included. Nearly parallel rows keep
    their order, and an exact positive multiple of a row is at distance 0.

    Examples
    --------
    >>> import dbl
    >>> dbl.Index([[0, 0], [0, 2], [3, 0]], "cosine").query([[1, 0]], k=3)
    (array([[0., 1., 1.]]), array([[2, 0, 1]]))
    """

    _aliases: ClassVar = {"cosine": ()}
    _ignores_lengths = True
    is_metric = False

    def _canonical(self, points: Points) -> Points:
        """Divide each row by its largest value, and round away what that division changed."""
        if points.shape[0] == 0:
            return points
        if sparse.issparse(points):
            largest = np.repeat(abs(points).max(axis=1).toarray().ravel(), np.diff(points.indptr))
            values = _rounded_ratios(points.data, largest)
            return sparse.csr_array((values, points.indices, points.indptr), points.shape)
        blocks = (points[some] for some in chunks(len(points), 1 + 2**18 // points.shape[1]))
        return stacked([_rounded_ratios(rows, abs(rows).max(1)[:, None]) for rows in blocks])


def _rounded_ratios(values: Floats, largest: Floats) -> Floats:
    ratios = np.divide(values, np.where(largest > 0, largest, 1), dtype=np.float64)
    mantissas, exponents = np.frexp(ratios)
    rounded: Floats = np.ldexp(np.rint(mantissas * 2**36), exponents - 36)
    return rounded
