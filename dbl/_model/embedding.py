"""From a user's rows to features, and on to the learned space."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dbl import _core
from dbl._inputs.fingerprint import SAVED_WITHOUT_EVIDENCE
from dbl._inputs.matrices import csr_arrays
from dbl._inputs.tables import Table
from dbl._model.encoder import Encoder, for_encoder
from dbl._types import Floats, Integers, Points, Singles
from dbl.metrics import Metric
from dbl.metrics._learned import RawRows, RawStrings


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
    limits: Singles | None = None

    @classmethod
    def of(cls, matrix: Points) -> "Features":
        """Take rows that need no scaling."""
        everyone, width = np.arange(matrix.shape[0]), matrix.shape[1]
        if sparse.issparse(matrix):
            return cls(csr_arrays(matrix), everyone, width, np.empty(0), np.empty(0))
        return cls(np.ascontiguousarray(matrix), everyone, width, np.zeros(width), np.ones(width))

    def embed(self, chosen: Integers, factor: Singles | None, rank: int, threads: int) -> Singles:
        return _core.embed(self, chosen, factor, rank, threads)

    def matrix(self, chosen: Integers, threads: int) -> Points:
        if len(self.scales):
            return self.embed(chosen, None, self.n_columns, threads)
        offsets, columns, values = self.rows
        shape = (len(offsets) - 1, self.n_columns)
        return sparse.csr_array((values, columns, offsets), shape)[self.positions[chosen]]

    def variances(self, chosen: Integers, threads: int) -> Singles:
        rows = self.matrix(chosen, threads).astype(np.float64)
        variances: Floats = (rows * rows).mean(axis=0) - rows.mean(axis=0) ** 2
        return variances.astype(np.float32).clip(min=0)


@dataclass(frozen=True)
class Scaling:
    """The centre and the scale of each column: a step of a learned metric. A gap becomes 0."""

    centres: Floats
    scales: Floats
    columns: Integers | None = None
    """For sparse rows, those that are kept. Only the first few have centres."""
    limits: Singles | None = None
    """For dense rows, the lowest and then the highest that each scaled column may be."""

    def least_width(self) -> int:
        """Return the fewest columns that a row must have."""
        return len(self.scales) if self.columns is None else int(self.columns.max()) + 1

    def features(self, points: Points, rows: Integers) -> Features:
        encoded = csr_arrays(points) if sparse.issparse(points) else points
        if self.columns is None:
            return Features(encoded, rows, points.shape[1], self.centres, self.scales, self.limits)
        scaled = _core.scale_sparse(
            encoded, rows, points.shape[1], self.columns, self.centres, self.scales
        )
        return Features(scaled, np.arange(len(rows)), len(self.columns), np.empty(0), np.empty(0))

    def embed(self, points: Points, factor: Singles | None, rank: int, threads: int) -> Singles:
        rows = np.arange(points.shape[0])
        return self.features(points, rows).embed(rows, factor, rank, threads)


@dataclass(frozen=True)
class Embedding:
    """The learned metric: after this, distances are Euclidean. It may skip any of its steps."""

    encoder: Encoder | None
    scaling: Scaling | None
    factor: Singles | None
    """A padded row for each feature."""
    rank: int
    importances: Floats | None
    """Of the features, in any units. A file without evidence has none."""

    @property
    def reader(self) -> Metric:
        """The metric that validates the points for this."""
        return RawRows() if self.least_width() else RawStrings()

    def least_width(self) -> int | None:
        """Return the fewest columns that a row must have, or None for strings."""
        if self.encoder is not None:
            return self.encoder.n_columns or None
        return None if self.scaling is None else self.scaling.least_width()

    def for_core(self, points: Points) -> Any:
        return for_encoder(points) if self.encoder else for_encoder(_numbers(points))

    def features(self, points: Points) -> Features:
        """Return what the map reads of the points."""
        rows = self.encoder.apply(points) if self.encoder else _numbers(points)
        if self.scaling is None:
            return Features.of(rows)
        return self.scaling.features(rows, np.arange(rows.shape[0]))

    def apply(self, points: Points, threads: int) -> Singles:
        everyone = np.arange(points.shape[0])
        return self.features(points).embed(everyone, self.factor, self.rank, threads)

    def record(self) -> dict[str, Any]:
        return {
            "encoder": self.encoder and self.encoder.record(),
            "scaling": self.scaling and dict(vars(self.scaling)),
            "factor": None if self.factor is None else self.factor[:, : self.rank],
            "importances": self.importances,
        }

    def components(self, width: int, rank: int) -> Any:
        """Return the map from columns in the user's units. It is sparse if most of it is zeros."""
        scales = np.ones(self._n_features(width)) if self.scaling is None else self.scaling.scales
        columns = self._kept_features
        if self.factor is None:
            components = sparse.diags_array(scales, format="csr")
        elif columns is None:
            components = (scales[:, None] * self.factor[:, :rank]).T
        else:
            rows, places = (
                scales[:, None] * self.factor[:, :rank],
                (np.arange(rank), columns[:, None]),
            )
            entries = (rows.ravel(), tuple(map(np.ravel, np.broadcast_arrays(*places))))
            components = sparse.csr_array(entries, (rank, self._n_features(width)))
        return components @ self.encoder.slopes()[0].T if self.encoder else components

    def centre(self, width: int) -> Floats:
        if self.encoder is not None:
            return self.encoder.slopes()[1]
        assert self.scaling is not None
        return self._spread(self.scaling.centres, width)

    def column_importances(self, width: int) -> Floats:
        if self.importances is None:
            raise AttributeError(f"{SAVED_WITHOUT_EVIDENCE}, which leaves out the importances")
        shares = self._spread(self.importances / (self.importances.sum() or 1), width)
        if self.encoder is None:
            return shares
        sources = np.repeat(self.encoder.columns, np.diff(self.encoder.offsets))
        return np.bincount(sources, shares, width).astype(np.float64)

    @property
    def _kept_features(self) -> Integers | None:
        return None if self.scaling is None else self.scaling.columns

    def _n_features(self, width: int) -> int:
        return width if self.encoder is None else len(self.encoder.marks)

    def _spread(self, values: Floats, width: int) -> Floats:
        """Put the values of the first scaled features in the order that they had before."""
        spread, columns = np.zeros(self._n_features(width)), self._kept_features
        spread[slice(len(values)) if columns is None else columns[: len(values)]] = values
        return spread


def distance_shares(variances: Singles, factor: Singles | None) -> Floats:
    """Return what each feature would add to a squared distance if they were uncorrelated."""
    squares = 1 if factor is None else np.sum(factor**2, axis=1, dtype=np.float64)
    return variances.astype(np.float64) * squares


def _numbers(points: Points) -> Points:
    return points.numbers() if isinstance(points, Table) else points
