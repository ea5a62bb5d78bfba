"""From a user's rows to scaled columns, and on to the learned space."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dbl import _core
from dbl._inputs.matrices import csr_arrays
from dbl._types import Floats, Integers, Points, Singles


def padded(matrix: NDArray[Any]) -> Singles:
    """Return a float32 copy whose rows are whole SIMD vectors."""
    rows, columns = matrix.shape
    result = np.zeros((rows, columns + -columns % _core.row_padding), np.float32)
    result[:, :columns] = matrix
    return result


class Features(NamedTuple):
    """Scaled rows, as the core reads them."""

    rows: Any
    positions: Integers
    n_columns: int
    centres: Floats
    scales: Floats

    def embed(self, chosen: Integers, factor: Singles | None, rank: int, threads: int) -> Singles:
        return _core.embed(self, chosen, factor, rank, threads)

    def matrix(self, chosen: Integers, threads: int) -> Points:
        if len(self.scales):
            return self.embed(chosen, None, self.n_columns, threads)
        offsets, columns, values = self.rows
        shape = (len(offsets) - 1, self.n_columns)
        return sparse.csr_array((values, columns, offsets), shape)[chosen]

    def variances(self, chosen: Integers, threads: int) -> Singles:
        rows = self.matrix(chosen, threads).astype(np.float64)
        variances: Floats = (rows * rows).mean(axis=0) - rows.mean(axis=0) ** 2
        return variances.astype(np.float32).clip(min=0)


@dataclass(frozen=True)
class Scaling:
    """The centre and the scale of each column: the first step of a learned metric."""

    centres: Floats
    scales: Floats
    columns: Integers | None = None
    """For sparse rows, those that are kept. Only the first few have centres."""

    def least_width(self) -> int:
        """Return the fewest columns that a row must have."""
        return len(self.scales) if self.columns is None else int(self.columns.max()) + 1

    def features(self, points: Points, rows: Integers) -> Features:
        encoded = csr_arrays(points) if sparse.issparse(points) else points
        if self.columns is None:
            return Features(encoded, rows, points.shape[1], self.centres, self.scales)
        scaled = _core.scale_sparse(
            encoded, rows, points.shape[1], self.columns, self.centres, self.scales
        )
        return Features(scaled, np.arange(len(rows)), len(self.columns), np.empty(0), np.empty(0))

    def embed(self, points: Points, factor: Singles | None, rank: int, threads: int) -> Singles:
        rows = np.arange(points.shape[0])
        return self.features(points, rows).embed(rows, factor, rank, threads)


@dataclass(frozen=True)
class Embedding:
    """The learned metric: after this, distances are Euclidean."""

    scaling: Scaling
    factor: Singles | None
    """A padded row for each scaled column. None leaves them as they are."""
    rank: int
    variances: Singles
    """Of the scaled columns."""

    def apply(self, points: Points, threads: int) -> Singles:
        return self.scaling.embed(points, self.factor, self.rank, threads)

    def record(self) -> dict[str, Any]:
        factor = None if self.factor is None else self.factor[:, : self.rank]
        return {**vars(self.scaling), "factor": factor, "variances": self.variances}

    def components(self, width: int) -> Any:
        """Return the map from columns in the user's units. It is sparse if most of it is zeros."""
        scales = self.scaling.scales
        if self.factor is None:
            return sparse.diags_array(scales, format="csr")
        rows = scales[:, None] * self.factor[:, : self.rank]
        if self.scaling.columns is None:
            return rows.T
        places = np.broadcast_arrays(np.arange(self.rank), self.scaling.columns[:, None])
        return sparse.csr_array((rows.ravel(), tuple(map(np.ravel, places))), (self.rank, width))

    def centre(self, width: int) -> Floats:
        return self._spread(self.scaling.centres, width)

    def importances(self, width: int) -> Floats:
        squares = 1 if self.factor is None else np.sum(self.factor**2, axis=1, dtype=np.float64)
        parts = self.variances.astype(np.float64) * squares
        return self._spread(parts / (parts.sum() or 1), width)

    def _spread(self, values: Floats, width: int) -> Floats:
        """Put the values of the first scaled columns in the user's order."""
        columns = np.arange(width) if self.scaling.columns is None else self.scaling.columns
        spread = np.zeros(width)
        spread[columns[: len(values)]] = values
        return spread
