from dataclasses import dataclass
from typing import Any, ClassVar

from scipy import sparse

from dbl._inputs.matrices import read_matrix_with_gaps
from dbl._types import Points
from dbl.metrics._base import Metric


@dataclass(frozen=True)
class NanEuclidean(Metric, built_in=True):
    """The Euclidean distance between dense rows with gaps, over the columns that both have.

    The squares are scaled up by the number of all columns over the number of those. Rows with no
    column in common are at ``inf``. A gap is NaN, None, a frame's missing value or a masked one.

    Examples
    --------
    >>> import dbl
    >>> dbl.Index([[0, 0, 0, 0]], "nan_euclidean").query([[3, None, None, None]], k=1)[0]
    array([[6.]])
    """

    _aliases: ClassVar = {"nan_euclidean": ()}
    _allows_gaps = True
    _can_be_infinite = True
    _refuses_sparse_rows = True
    is_metric = False

    def _read(self, data: Any, name: str) -> Points:
        rows = read_matrix_with_gaps(data, name)
        if sparse.issparse(rows):
            raise TypeError(
                f"{name} is sparse, but rows with gaps must be dense: an absent entry could mean "
                "zero or unknown"
            )
        return rows
