"""A classifier as weight vectors in a feature space, explicit or behind a kernel."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import linalg, sparse
from sklearn.metrics import pairwise_kernels

from dbl._batches import chunks
from dbl._blas import one_thread
from dbl._inputs.matrices import read_dense_matrix, read_matrix
from dbl._types import Floats, Points
from dbl.margins._scores import score_rows


@dataclass(frozen=True)
class Linear:
    """A linear classifier's weights and intercepts, scaled so that the weights have norm 1 or 0."""

    weights: Floats
    """There is one column for two classes, and otherwise a column for each class."""
    intercepts: Floats

    @classmethod
    def of(cls, coef: Any, intercept: Any) -> Self:
        weights = read_dense_matrix(coef, "the weights").astype(np.float64, copy=False).T
        offsets = read_dense_matrix(np.reshape(intercept, (1, -1)), "the intercept")[0]
        if len(offsets) not in (1, weights.shape[1]):
            raise ValueError(f"there are {len(offsets)} intercepts for {weights.shape[1]} classes")
        intercepts = np.broadcast_to(offsets, weights.shape[1]).astype(np.float64)
        if weights.shape[1] > 1:  # this changes no prediction, and shortens the weights
            weights = weights - weights.mean(axis=1, keepdims=True)
            intercepts -= intercepts.mean()
        length = linalg.norm(weights.ravel("K"), check_finite=False)
        length = length or np.abs(intercepts).max() or 1
        return cls(weights / length, intercepts / length)

    def product(self, other: Self) -> float:
        return float(np.einsum("ij,ij->", self.weights, other.weights))

    def measure(self, rows: Points, threads: int) -> tuple[Floats, Floats]:
        """Return the scores without the intercepts, and the norms in the feature space."""
        return score_rows(rows, self.weights, threads)


@dataclass(frozen=True)
class Kernel:
    """A binary kernel classifier, whose weights are a combination of its support vectors."""

    support: Points
    coefficients: Floats
    intercepts: Floats
    name: str
    settings: dict[str, float]

    def product(self, other: Self) -> float:
        product = float(other.coefficients @ self._scores(other.support))
        if other is not self:
            return product
        # Cancellation must not shorten the weights.
        most = np.abs(self.coefficients) @ self._norms(self.support)
        return max(product, 0) + 1e-13 * float(most) ** 2

    def measure(self, rows: Points, threads: int) -> tuple[Floats, Floats]:
        rows, width = read_matrix(rows, "X"), self.support.shape[1]
        if rows.shape[1] != width:
            raise ValueError(f"X has {rows.shape[1]} columns, but the model {width}")
        return self._scores(rows)[:, None], self._norms(rows)

    def _scores(self, rows: Points) -> Floats:
        support, centre, is_rbf = self.support, None, self.name == "rbf"
        if is_rbf and not sparse.issparse(support) and not sparse.issparse(rows):
            centre = np.median(support, axis=0)  # distances by products cancel far from zero
            support = support - centre
        if is_rbf and self.settings["gamma"] ** 0.5 * _euclidean_norms(support).max() > 1e4:
            raise ValueError(
                "the rows are so many kernel widths apart that rounding would spoil the margins; "
                "divide the large columns by constants that are fixed beforehand"
            )
        scores = np.empty(rows.shape[0])
        for some in chunks(len(scores), 1 + 2**20 // max(support.shape[0], 256)):
            block = rows[some].astype(np.float64)
            block = block if centre is None else block - centre
            with one_thread():
                kernel = pairwise_kernels(block, support, self.name, **self.settings)
                scores[some] = kernel @ self.coefficients
        return scores

    def _norms(self, rows: Points) -> Floats:
        if self.name == "rbf":
            return np.ones(rows.shape[0])
        gamma, offset, degree = (self.settings[name] for name in ("gamma", "coef0", "degree"))
        return (gamma * _euclidean_norms(rows) ** 2 + offset) ** (degree / 2)


def _euclidean_norms(rows: Points) -> Floats:
    return score_rows(rows, np.zeros((rows.shape[1], 1)), 1)[1]
