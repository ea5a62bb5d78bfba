"""Rows of numbers, dense or sparse."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils import check_array

from dbl._inputs.columns import column_names
from dbl._inputs.containers import for_numpy, gaps_as_nan
from dbl._inputs.memory_maps import converted_on_disk, is_large_map
from dbl._inputs.sequences import refuse_any, refuse_masked, refuse_oversize, shown
from dbl._inputs.strings import holds_strings
from dbl._inputs.tables import Table
from dbl._types import CsrArrays, Points

_FINITE = "values must be finite"
FINITE_OR_MISSING = "values must be finite or missing"


def is_plain_array(data: Any) -> bool:
    """Whether these are rows of numbers in NumPy's own array, which need no conversion."""
    return (
        type(data) in (np.ndarray, np.memmap)
        and data.ndim == 2
        and data.shape[1] > 0
        and data.dtype.kind in "biuf"
    )


def read_matrix(data: Any, name: str, check_finite: bool = True) -> Points:
    """Return finite rows: a C-ordered float array that may be the caller's, or a new CSR array."""
    refuse_oversize(data, name)
    if is_plain_array(data):  # check_array takes longer than the search of one query
        return _read_dense(data, name, check_finite)
    if sparse.issparse(data):
        return _read_sparse(data, name)
    values = for_numpy(data)
    if holds_strings(values):
        raise ValueError(f"{name} holds strings, not rows of numbers; use metric='levenshtein'")
    if getattr(values, "ndim", 2) == 3:
        raise ValueError(
            f"{name} must be rows of numbers, but has the shape {values.shape}. Flatten images "
            f"with {name}.reshape(len({name}), -1), or for time series use metric='dtw'"
        )
    refuse_masked(data, name)
    try:
        rows = check_array(
            _unnested(values),
            accept_sparse=True,
            ensure_all_finite=False,
            ensure_min_samples=0,
            input_name=name,
        )
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        advice = " For time series of unequal lengths, use metric='dtw'." * (
            "inhomogeneous" in str(error)
        )
        raise kind(
            f"{name} must be rows of numbers{_other_columns(data)}: {error}{advice}"
        ) from error
    return (
        _read_sparse(rows, name) if sparse.issparse(rows) else _read_dense(rows, name, check_finite)
    )


def read_matrix_with_gaps(data: Any, name: str) -> Points:
    """As ``read_matrix``, but dense rows may have missing values, which become NaN."""
    rows = read_matrix(data if is_plain_array(data) else gaps_as_nan(data), name, False)
    if isinstance(rows, np.ndarray) and not all_finite(rows):
        refuse_any(np.isinf(rows), rows, name, FINITE_OR_MISSING)
    return rows


def require_rows(points: Points) -> None:
    if points.shape[0] == 0:
        raise ValueError("X has 0 samples; at least one row is needed")


def _unnested(data: Any) -> Any:
    """Open a column whose cells are vectors, which is how frames hold embeddings."""
    shape = getattr(data, "shape", ())
    if len(shape) == 0 or shape[1:] not in [(), (1,)]:
        return np.asarray(data) if isinstance(data, np.matrix) else data
    cells = np.asarray(data)
    if cells.dtype.kind == "O" and cells.size and np.ndim(cells.flat[0]) == 1:
        return np.stack(list(cells.flat))
    return cells


def _other_columns(data: Any) -> str:
    names = column_names(data) or []
    other = [name for name in names if np.asarray(data[name]).dtype.kind not in "biuf"]
    return f", which its columns {other} are not" if other else ""


def read_dense_matrix(data: Any, name: str) -> NDArray[Any]:
    return as_dense(read_matrix(data, name))


def stacked(parts: list[Points]) -> Points:
    """Return the points of all the parts: sparse if any is, unless another has text or gaps."""
    is_sparse = [sparse.issparse(part) for part in parts]
    if any(isinstance(part, Table) for part in parts):
        return Table.stacked(list(map(as_dense, parts)))
    if any(is_sparse) and all(sparse.issparse(part) or all_finite(part) for part in parts):
        rows = sparse.vstack(list(map(sparse.csr_array, parts)), format="csr")
        return rows if all(is_sparse) else rows.astype(np.float64)
    return np.concatenate(list(map(as_dense, parts)))


def count_values(points: Points) -> int:
    """Return the numbers or symbols that some points hold. Any other object counts as one."""
    if isinstance(points, Table):
        return points.values.size + sum(map(len, points.texts))
    if points.ndim == 1 and points.dtype == object:
        sizes = (
            len(each) if isinstance(each, str | bytes) else getattr(each, "size", 1)
            for each in points
        )
        return sum(size if isinstance(size, int) else 1 for size in sizes)
    return int(points.size)  # SciPy's size counts the stored entries


def unit_rows(rows: Points) -> Points:
    """Return float64 rows of length 1, or 0. The first step keeps the squares from overflowing."""
    rows = rows.astype(np.float64)
    if sparse.issparse(rows):
        return normalize(normalize(rows, "max", copy=False), copy=False)
    largest = np.abs(rows).max(axis=1, keepdims=True)
    return normalize(np.divide(rows, largest, out=rows, where=largest > 0), copy=False)


def as_dense(rows: Points) -> NDArray[Any]:
    dense: NDArray[Any] = rows.toarray() if sparse.issparse(rows) else rows
    return dense


def _read_dense(rows: NDArray[Any], name: str, check_finite: bool) -> NDArray[Any]:
    if rows.dtype.kind not in "biufO":
        raise TypeError(f"{name} must hold numbers, not {rows.dtype}")
    # Float32 is used only where it holds every value exactly.
    dtype = (
        np.float32 if rows.dtype.itemsize <= (4 if rows.dtype.kind == "f" else 2) else np.float64
    )
    check_finite &= rows.dtype.kind not in "biu"
    if is_large_map(rows) and not (
        rows.dtype == dtype and rows.flags.c_contiguous and rows.flags.aligned
    ):
        rows = converted_on_disk(rows, dtype)
    rows = np.ascontiguousarray(rows, dtype)
    rows = rows if rows.flags.aligned else rows.copy()
    if check_finite and not all_finite(rows):
        refuse_any(~np.isfinite(rows), rows, name, _FINITE)
    return rows


def all_finite(values: NDArray[Any]) -> bool:
    """Of many values only the extremes are tested, which needs no temporary array."""
    if values.size < 2**14:
        return bool(np.count_nonzero(np.isfinite(values)) == values.size)
    return math.isfinite(values.min()) and math.isfinite(values.max())


def _read_sparse(matrix: Any, name: str) -> Points:
    if matrix.ndim != 2 or matrix.shape[1] == 0:
        raise ValueError(f"{name} must be 2-D with at least one column, got shape {matrix.shape}")
    if matrix.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {matrix.dtype}")
    try:
        # Conversions follow the indices, so those are checked first.
        copied = _with_checked_indices(matrix.copy())
        if copied.dtype.kind in "iu" and copied.format in ("coo", "csr", "csc", "bsr"):
            copied.data = copied.data.astype(np.float64)  # or repeated entries could wrap around
        rows = _with_checked_indices(sparse.csr_array(copied))
    except ValueError as error:
        raise ValueError(f"{name} is a malformed sparse matrix: {error}") from error
    rows = sparse.csr_array(
        (rows.data, rows.indices, rows.indptr), rows.shape
    )  # without stale flags
    if not rows.has_sorted_indices and rows.shape[1] <= rows.nnz:
        rows = rows.tocsc().tocsr()  # two counting sorts are faster than sorting each row
    rows.sum_duplicates()
    rows = rows.astype(np.float64, copy=False)
    refuse_any_entry(~np.isfinite(rows.data), rows, name, _FINITE)
    return rows


def _with_checked_indices(matrix: Any) -> Any:
    if hasattr(matrix, "indptr"):
        matrix.check_format(full_check=True)
        if (matrix.indptr[1:] < matrix.indptr[:-1]).any():  # SciPy skips this when nnz is 0
            raise ValueError("indptr must be a non-decreasing sequence")
    return matrix


def refuse_any_entry(faulty: NDArray[np.bool_], rows: Points, name: str, rule: str) -> None:
    """Raise for the first faulty stored entry of a CSR array."""
    if faulty.any():
        entry = faulty.argmax()
        row = np.searchsorted(rows.indptr, entry, side="right") - 1
        place = f"{name}[{row}, {rows.indices[entry]}]"
        raise ValueError(f"{place} is {shown(rows.data[entry])}; {rule}")


def csr_arrays(rows: Points) -> CsrArrays:
    return (
        np.ascontiguousarray(rows.indptr, np.int64),
        np.ascontiguousarray(rows.indices, np.int64),
        np.ascontiguousarray(rows.data, np.float64),
    )
