"""The map that training starts from."""

import numpy as np
from scipy import sparse

from dbl._model.embedding import Features, Scaling, padded
from dbl._types import Floats, Integers, Singles
from dbl.models._learning.examples import Examples
from dbl.models._learning.scaling import sample_size


def first_factor(examples: Examples, features: Features, order: Integers, rank: int) -> Singles:
    """Return a basis of about the leading principal components, by subspace iteration.

    BLAS is avoided, because its sums depend on the number of threads.
    """
    if rank == features.n_columns:
        return padded(np.eye(rank))
    sample = order[: sample_size(features.n_columns, len(features.scales) == 0)]
    rows = features.matrix(sample, examples.threads)
    columns = rows.T.tocsr() if sparse.issparse(rows) else np.ascontiguousarray(rows.T)
    plain = Scaling(np.zeros(len(sample)), np.ones(len(sample)))
    basis = examples.random.standard_normal((features.n_columns, rank))
    for _ in range(4):
        images = features.embed(sample, padded(basis), rank, examples.threads)
        images -= images.mean(axis=0)
        if sparse.issparse(columns):
            product = columns @ images
        else:
            product = plain.embed(columns, padded(images), rank, examples.threads)
        # A trace of the old basis keeps the rank full.
        basis = _orthonormal(product + 1e-6 * (np.abs(product).max() or 1) * basis)
    return padded(basis)


def _orthonormal(matrix: Floats) -> Floats:
    """Make the columns orthonormal, by the modified Gram-Schmidt process."""
    vectors = np.array(matrix.T, np.float64, order="C")
    for i, vector in enumerate(vectors):
        vector /= np.sqrt(np.sum(vector**2)) or 1
        vectors[i + 1 :] -= np.einsum("jd,d->j", vectors[i + 1 :], vector)[:, None] * vector
    return vectors.T
