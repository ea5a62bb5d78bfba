"""Class labels, hard or soft, as sparse rows of probabilities."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from dbl._inputs.columns import column_names
from dbl._inputs.matrices import read_matrix, refuse_any_entry
from dbl._inputs.sequences import read_categories, read_column, read_sequence, refuse_any


@dataclass(frozen=True)
class Labels:
    classes: NDArray[Any]
    rows: Any
    """A CSR array with a column for each class."""
    soft: bool


def read_labels(y: Any, rows: int) -> Labels:
    if y is None:
        raise ValueError("the classifier requires y to be passed, but the target y is None")
    values = y if sparse.issparse(y) else read_sequence(y, "y")
    if values.ndim == 2:
        return _read_soft(y, rows)
    if np.ndim(y if hasattr(y, "shape") else np.array(y, dtype=object)) == 2:
        message = "A column-vector y was passed when a 1d array was expected; it is read as labels"
        warnings.warn(message, DataConversionWarning, stacklevel=3)
    values = read_categories(read_column(values, "y", rows), "y")
    if values.dtype.kind == "f":
        refuse_any(values % 1 != 0, values, "y", "Unknown label type: continuous, not a class")
    classes, codes = np.unique(values, return_inverse=True)
    one_hot = sparse.csr_array((np.ones(rows), codes, np.arange(rows + 1)), (rows, len(classes)))
    return Labels(classes, one_hot, soft=False)


def _read_soft(y: Any, rows: int) -> Labels:
    matrix = sparse.csr_array(read_matrix(y, "y"), dtype=np.float64)
    if matrix.shape[0] != rows:
        raise ValueError(f"y has {matrix.shape[0]} rows, but X has {rows}")
    refuse_any_entry(matrix.data < 0, matrix, "y", "a probability cannot be negative")
    totals = matrix.sum(axis=1)
    rule = "a 2-D y holds class probabilities, and each row must add up to 1"
    refuse_any(np.abs(totals - 1) > 1e-3, totals, "the sum of y", rule)
    matrix.data /= np.repeat(totals, np.diff(matrix.indptr))
    names = column_names(y)
    return Labels(np.arange(matrix.shape[1]) if names is None else np.array(names), matrix, True)
