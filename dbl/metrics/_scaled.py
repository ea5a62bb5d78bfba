from typing import Any

import numpy as np
from scipy import sparse

from dbl import _core
from dbl._inputs.matrices import all_finite
from dbl._inputs.sequences import as_numbers, read_column, refuse_any
from dbl._types import Points
from dbl.metrics._base import VectorMetric
from dbl.metrics._minkowski import Minkowski


class Scaled(VectorMetric):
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

    def _read(self, data: Any, name: str) -> Points:
        rows = super()._read(data, name)
        if rows.shape[1] != self._n_columns:
            raise ValueError(f"{name} has {rows.shape[1]} columns, but the metric is {self!r}")
        return rows

    def _linear_map(self) -> tuple[Any, Any]:
        places = (np.arange(len(self._columns)), self._columns)
        shape = (len(self._columns), self._n_columns)
        forward, backward = (
            sparse.csr_array((self._scales**power, places), shape) for power in (1, -1)
        )
        return forward.T.tocsr(), backward

    def _encode(self, points: Points) -> Any:
        kept = points[:, self._columns]
        with np.errstate(over="ignore", under="ignore"):
            if sparse.issparse(kept):
                values = kept.data = kept.data * self._scales[kept.indices]
            else:
                values = kept = np.multiply(kept, self._scales, order="C")
        if not all_finite(values):
            raise ValueError(f"a value is too large for float64 under {self!r}; lower the scales")
        return super()._encode(kept)

    def _build(self, points: Points, tree: bool, threads: int) -> _core.Searcher:
        order = float(self._inner.p)
        return _core.minkowski(self._encode(points), len(self._columns), order, tree, threads)
