"""Numeric targets: one number for each row, or several."""

from typing import Any

import numpy as np
from scipy import sparse

from dbl._inputs.matrices import read_dense_matrix
from dbl._inputs.sequences import as_numbers, read_column, read_sequence, refuse_any
from dbl._types import Floats


def read_targets(y: Any, rows: int) -> Floats:
    if y is None:
        raise ValueError("the regressor requires y to be passed, but the target y is None")
    values = y if sparse.issparse(y) else read_sequence(y, "y")
    if values.ndim == 1 and not (len(values) and np.ndim(values[0])):
        targets = as_numbers(read_column(values, "y", rows), "y").astype(np.float64)
        is_column = np.ndim(y if hasattr(y, "shape") else np.array(y, dtype=object)) == 2
        targets = targets[:, None] if is_column else targets
    else:
        targets = read_dense_matrix(values, "y").astype(np.float64, copy=False)
    if len(targets) != rows:
        raise ValueError(f"y has {len(targets)} rows, but X has {rows}")
    refuse_any(np.abs(targets) > 1e300, targets, "y", "targets must lie within 1e300 of zero")
    return targets


def lengths(rows: Floats) -> Any:
    """Return the Euclidean length of each row, without squares, which could overflow."""
    return np.hypot.reduce(rows, axis=-1, initial=0)
