"""Random projection: fewer columns, and nearly the same Euclidean distances."""

import math
from fractions import Fraction
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from dbl import _core
from dbl._files.saveable import Saveable
from dbl._inputs.columns import record_columns, require_recorded_columns
from dbl._inputs.matrices import all_finite, csr_arrays, read_matrix, require_rows
from dbl._inputs.settings import read_count, read_option, read_probability, read_threads
from dbl._random import draw_seeds
from dbl._types import Points

MAX_COMPONENTS = 2**24


def johnson_lindenstrauss_dimension(n_samples: int, eps: float, delta: float = 0.05) -> int:
    """Return a number of components that keeps all distances among ``n_samples`` points.

    With probability at least ``1 - delta``, a ``"gaussian"`` or ``"sign"`` projection to this many
    components keeps every squared distance within a factor ``1 - eps`` to ``1 + eps``. It is
    ``(4 ln n + 2 ln(1 / delta)) / (eps**2 / 2 - eps**3 / 3)``, rounded up.

    Examples
    --------
    >>> import dbl
    >>> dbl.johnson_lindenstrauss_dimension(1000, 0.5)
    404
    """
    n_samples = read_count(n_samples, "n_samples")
    error = Fraction(read_probability(eps, "eps"))  # exact, so that a tiny eps cannot underflow
    logarithms = 4 * math.log(n_samples) - 2 * math.log(read_probability(delta, "delta"))
    return math.ceil(Fraction(logarithms) / (error**2 / 2 - error**3 / 3))


class RandomProjection(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Saveable, BaseEstimator):
    """Multiply dense or sparse rows by a random matrix that keeps squared lengths on average.

    The matrix is generated from a seed as it is needed and never stored, so the input may have
    any number of columns. It is the same for dense and sparse rows, any batch and any threads,
    and agrees to rounding between instruction sets.

    Parameters
    ----------
    n_components : int
        The number of output columns; see :func:`johnson_lindenstrauss_dimension`.
    kind : {"gaussian", "sign", "hadamard"}, default="gaussian"
        Independent normal entries; independent signs; or a subsampled randomised Hadamard
        transform, which is the fastest on dense rows.
    random_state : int, Generator, RandomState or None, default=None
    n_jobs : int, default=None
        The number of threads; -1 for all. None means OpenMP's limit at the time of each call.

    Attributes
    ----------
    n_components_ : int
    seed_ : int
        With the kind and the shape, it determines the matrix.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> import dbl
    >>> from scipy import sparse
    >>> dbl.RandomProjection(64, random_state=0).fit_transform(sparse.eye_array(3, 10**7)).shape
    (3, 64)
    """

    def __init__(
        self,
        n_components: int,
        kind: str = "gaussian",
        random_state: Any = None,
        *,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.kind = kind
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Draw the seed. Nothing is learned from ``X`` but its columns."""
        size = read_count(self.n_components, "n_components")
        if size > MAX_COMPONENTS:
            raise ValueError(f"n_components is {size:,}; the limit is {MAX_COMPONENTS:,}")
        kinds = _core.ProjectionKind.__members__
        kind = kinds[read_option(self.kind, "kind", kinds)]
        seed = int(draw_seeds(self.random_state, count=1, bits=64)[0])
        read_threads(self.n_jobs)
        rows = read_matrix(X, "X")
        require_rows(rows)
        record_columns(self, X, rows)
        self._kind, self.seed_ = kind, seed
        self.n_components_ = self._n_features_out = size
        return self

    def transform(self, X: Any) -> NDArray[Any]:
        """Return the dense projected rows: float32 if that type holds ``X``, else float64."""
        check_is_fitted(self)
        # Any NaN or infinity reaches the output, which is much smaller to check.
        rows = read_matrix(X, "X", check_finite=False)
        require_recorded_columns(self, X, rows)
        result = self._project(rows, sparse.issparse(X) and np.can_cast(X.dtype, np.float32))
        if not all_finite(result):
            read_matrix(X, "X")
            raise ValueError(f"the projection of X is too large for {result.dtype}; rescale X")
        return result

    def inverse_transform(self, X: Any) -> NDArray[Any]:
        """Return the shortest dense rows whose projections are nearest to the rows of ``X``.

        Each call generates the whole matrix and inverts it, so pass all the rows at once.
        """
        check_is_fitted(self)
        rows = read_matrix(X, "X")
        if rows.shape[1] != self.n_components_:
            raise ValueError(
                f"X has {rows.shape[1]} columns, but the projection has {self.n_components_}"
            )
        restored: NDArray[Any] = (rows @ linalg.pinv(self.matrix())).astype(rows.dtype, copy=False)
        return restored

    def matrix(self) -> NDArray[Any]:
        """Generate the whole matrix M, of shape (n_features, n_components): the map is X @ M."""
        check_is_fitted(self)
        return self._project(sparse.eye_array(self.n_features_in_, format="csr"), single=False)

    def _project(self, rows: Points, single: bool) -> NDArray[Any]:
        encoded = csr_arrays(rows) if sparse.issparse(rows) else rows
        shape = (self.n_features_in_, self.n_components_)
        threads = read_threads(self.n_jobs)
        return _core.project(encoded, *shape, self._kind, self.seed_, single, threads)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
