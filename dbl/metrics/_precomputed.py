from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from dbl._inputs.matrices import read_matrix
from dbl._inputs.sequences import refuse_any
from dbl._types import Integers, Points
from dbl.metrics._base import Metric


@dataclass(frozen=True)
class Precomputed(Metric, built_in=True):
    """Distances that you computed: what ``metric="precomputed"`` stands for.

    Index or fit the square matrix of distances among the n points. A query is a row of n
    distances, one to each of those points.

    Examples
    --------
    >>> import dbl
    >>> dbl.Index([[0, 4], [4, 0]], "precomputed").query([[3, 1]], k=1)
    (array([[1.]]), array([[1]]))
    """

    _aliases: ClassVar = {"precomputed": ()}
    _points_are_columns = True
    is_metric = False

    def _read(self, data: Any, name: str) -> Points:
        rows = read_matrix(data, name)
        if sparse.issparse(rows):
            raise TypeError(
                f"{name} is sparse, but precomputed distances must be dense: an absent entry "
                "could mean zero or unknown. For a graph use dbl.metrics.ShortestPath"
            )
        if rows.size and rows.min() < 0:
            refuse_any(rows < 0, rows, name, "Negative values in data cannot be distances")
        return rows

    def _keep(self, points: Points, rows: Integers) -> Points:
        if points.shape[0] != points.shape[1]:
            raise ValueError(
                f"precomputed distances among the points must be square, got shape {points.shape}"
            )
        return rows.astype(np.int64)
