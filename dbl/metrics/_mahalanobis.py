from typing import Any, Self

import numpy as np
from scipy import linalg

from dbl._blas import one_thread
from dbl._inputs.matrices import read_dense_matrix
from dbl._types import Floats
from dbl.metrics._base import VectorMetric


class Mahalanobis(VectorMetric, built_in=True):
    """The distance ``sqrt((a - b) @ precision @ (a - b))`` between dense or sparse rows.

    Parameters
    ----------
    precision : array-like of shape (d, d)
        Symmetric and positive semidefinite, up to rounding: the inverse or the pseudo-inverse of
        a covariance. If it is singular, distinct points can be at distance zero.

    Examples
    --------
    >>> import dbl
    >>> metric = dbl.metrics.Mahalanobis([[4, 0], [0, 1]])
    >>> dbl.Index([[2, 0], [0, 3]], metric).query([[0, 0]], k=2)
    (array([[3., 4.]]), array([[1, 0]]))
    """

    _precision: Floats | None

    def __init__(self, precision: Any) -> None:
        matrix = read_dense_matrix(precision, "precision")
        if matrix.shape[0] != matrix.shape[1]:
            raise ValueError(f"precision must be square, got shape {matrix.shape}")
        tolerance = 1e-4 if np.asarray(precision).dtype == np.float32 else 1e-6
        self._precision = matrix.astype(np.float64)
        self._factor, self._mismatch = _factorize(self._precision, tolerance)
        self._n_columns = len(matrix)

    @classmethod
    def from_factor(cls, factor: Any) -> Self:
        """Make the distance ``norm((a - b) @ factor)``, for a factor of shape (d, r)."""
        matrix = read_dense_matrix(factor, "factor").astype(np.float64)
        return cls._from_parameters(factor=matrix, precision=None, mismatch=np.zeros(len(matrix)))

    @classmethod
    def _from_parameters(cls, **parameters: Any) -> Self:
        metric = cls.__new__(cls)
        metric._factor, metric._precision = parameters["factor"], parameters["precision"]
        metric._mismatch, metric._n_columns = parameters["mismatch"], len(metric._factor)
        return metric

    def __repr__(self) -> str:
        return f"Mahalanobis(<{self._factor.shape[0]} columns, rank {self._factor.shape[1]}>)"

    @property
    def is_metric(self) -> bool:
        return True

    def _linear_map(self) -> tuple[Any, Any]:
        # Unit rows first, or columns in small units would be lost in the inverse.
        units = np.abs(self._factor).max(axis=1).clip(min=1e-300)
        return self._factor, linalg.pinv(self._factor / units[:, None]) / units

    def _parameters(self) -> dict[str, Any]:
        return {"factor": self._factor, "precision": self._precision, "mismatch": self._mismatch}


@one_thread()
def _factorize(precision: Floats, tolerance: float) -> tuple[Floats, Floats]:
    """Return M and t such that ``abs(precision - M @ M.T) <= outer(t, t)``."""
    diagonal = np.abs(np.diag(precision))
    largest = np.abs(precision).max() or 1.0
    # A unit diagonal makes the columns' units irrelevant. But a pseudo-inverse leaves noise in
    # the row of a constant column, which only the second floor keeps from being magnified.
    for floor in (largest * 1e-300, largest * 1e-14 / tolerance):
        scales = np.sqrt(np.maximum(diagonal, max(floor, 1e-307)))
        scaled = precision / scales / scales[:, None]
        values, vectors = linalg.eigh((scaled + scaled.T) / 2)
        asymmetry = np.abs(scaled - scaled.T)
        allowed = tolerance * max(values[-1], 1)
        if values[0] >= -allowed and asymmetry.max() <= allowed:
            kept = values >= min(values[-1] * 1e-15, values[-1])
            factor = vectors[:, kept] * np.sqrt(np.maximum(values[kept], 0))
            residual = np.abs(scaled - factor @ factor.T).max() + 4 * len(values) * 2.0**-52
            return np.ascontiguousarray(factor * scales[:, None]), np.sqrt(residual) * scales
    if asymmetry.max() > allowed:
        i, j = np.unravel_index(asymmetry.argmax(), asymmetry.shape)
        raise ValueError(
            f"precision must be symmetric, but [{i}, {j}] is {precision[i, j]} and [{j}, {i}] is "
            f"{precision[j, i]}; for a linear map use Mahalanobis.from_factor"
        )
    raise ValueError(
        "precision must be positive semidefinite, but it has the negative eigenvalue "
        f"{linalg.eigvalsh(precision)[0]:.3g}"
    )
