from typing import Any

import numpy as np
from scipy import sparse

from dbl._inputs.sequences import as_numbers, read_column, refuse_any
from dbl.metrics._base import VectorMetric
from dbl.metrics._minkowski import Minkowski


class Scaled(VectorMetric, built_in=True):
    """The Lp distance between the float64 rows ``a * scales`` and ``b * scales``.

    Parameters
    ----------
    scales : array-like of shape (d,)
        A factor for each column. 0 leaves the column out, so a mask selects a subset.
    p : float, default=2
        As in :class:`Minkowski`.

    Examples
    --------
    >>> import dbl
    >>> dbl.Index([[3, 40, 7]], dbl.metrics.Scaled([1, 0.1, 0])).query([[0, 0, 0]], k=1)[0]
    array([[5.]])
    """

    _n_columns: int

    def __init__(self, scales: Any, p: float = 2) -> None:
        factors = as_numbers(read_column(scales, "scales"), "scales").astype(np.float64)
        refuse_any(factors < 0, factors, "scales", "a scale cannot be negative")
        if not factors.any():
            raise ValueError("scales must keep at least one column, but none is positive")
        self._inner = Minkowski(p)
        self._n_columns = len(factors)
        self._columns = np.flatnonzero(factors)
        self._scales = factors[self._columns]

    def __repr__(self) -> str:
        kept = np.array2string(self._columns, threshold=8, separator=", ")
        return f"Scaled(<columns {kept} of {self._n_columns}>, p={self._inner.p!r})"

    @property
    def scales(self) -> Any:
        scales = np.zeros(self._n_columns)
        scales[self._columns] = self._scales
        return scales

    @property
    def is_metric(self) -> bool:
        return self._inner.is_metric

    @property
    def _is_euclidean(self) -> bool:
        return self._inner._is_euclidean and bool(np.all(self.scales == 1))

    def _linear_map(self) -> tuple[Any, Any]:
        places = (np.arange(len(self._columns)), self._columns)
        shape = (len(self._columns), self._n_columns)
        forward, backward = (
            sparse.csr_array((self._scales**power, places), shape) for power in (1, -1)
        )
        return forward.T.tocsr(), backward

    def _parameters(self) -> dict[str, Any]:
        return {"scales": self.scales, **self._inner._parameters()}
