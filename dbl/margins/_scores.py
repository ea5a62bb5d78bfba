"""Products of rows with weights, and the rows' norms."""

from typing import Any

import numpy as np
from scipy import sparse

from dbl import _core
from dbl._batches import chunks
from dbl._blas import one_thread
from dbl._inputs.matrices import read_matrix
from dbl._inputs.sequences import refuse_any
from dbl._inputs.targets import lengths
from dbl._types import Floats, Points
from dbl.margins import _kernels

ENTRIES_AT_ONCE = 2**25
"""One call of the kernel handles about this many entries, so that Ctrl-C gets through."""


def read_rows(X: Any) -> Points:
    """Read X. A CSR matrix of floats is not copied, as the kernel checks its entries as it goes."""
    is_csr = sparse.issparse(X) and X.format == "csr" and X.ndim == 2
    return X if is_csr and X.dtype in (np.float32, np.float64) else read_matrix(X, "X")


def score_rows(rows: Points, weights: Floats, threads: int) -> tuple[Floats, Floats]:
    """Return ``rows @ weights`` and the norms. No column of the weights is longer than about 1."""
    if rows.shape[1] != len(weights):
        raise ValueError(f"X has {rows.shape[1]} columns, but the model has {len(weights)}")
    scores, norms = np.zeros((rows.shape[0], weights.shape[1])), np.zeros(rows.shape[0])
    if sparse.issparse(rows):
        _score_sparse(rows, np.ascontiguousarray(weights), scores, norms, threads)
    else:
        _score_dense(rows, weights, scores, norms)
    if len(norms) and not 0 <= norms.min() <= norms.max() <= 1e300:
        read_matrix(rows, "X")  # names the bad entry
        refuse_any(~((norms >= 0) & (norms <= 1e300)), norms, "the norm of X", "the limit is 1e300")
    return scores, norms


def _score_sparse(
    rows: Points, weights: Floats, scores: Floats, norms: Floats, threads: int
) -> None:
    offsets = np.ascontiguousarray(rows.indptr, np.int64)
    columns, values = np.ascontiguousarray(rows.indices), np.ascontiguousarray(rows.data)
    is_sound = offsets.shape == (len(norms) + 1,) and offsets[0] == 0
    is_sound = is_sound and offsets[-1] <= min(len(columns), len(values))
    if not is_sound or (offsets[1:] < offsets[:-1]).any():
        raise ValueError("X is a malformed sparse matrix: its indptr does not fit its entries")
    if offsets[-1] == 0:
        return
    step = 1 + ENTRIES_AT_ONCE * len(norms) // (int(offsets[-1]) * weights.shape[1])
    for some in chunks(len(norms), step):
        out = (scores[some], norms[some], _core.thread_count(threads))
        _kernels.score_rows(offsets[some.start :], columns, values, weights, *out)


def _score_dense(rows: Points, weights: Floats, scores: Floats, norms: Floats) -> None:
    with np.errstate(over="ignore", invalid="ignore"):
        for some in chunks(len(norms), 1 + 2**18 // rows.shape[1]):
            block = rows[some].astype(np.float64, copy=False)
            with one_thread():
                scores[some] = block @ weights
            block_norms = np.sqrt(np.einsum("ij,ij->i", block, block))
            is_extreme = (block_norms < 1e-140) | (block_norms == np.inf)
            block_norms[is_extreme] = lengths(block[is_extreme])
            norms[some] = block_norms
