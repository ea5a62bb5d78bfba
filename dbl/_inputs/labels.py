"""Class labels, hard or soft, as sparse rows of probabilities."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from dbl._inputs.columns import column_names
from dbl._inputs.matrices import read_matrix, refuse_any_entry
from dbl._inputs.sequences import read_categories, read_column, read_sequence, refuse_any
from dbl._types import Floats, Integers


@dataclass(frozen=True)
class Labels:
    """The classes of some rows. Unless they are soft, each row is a single 1."""

    classes: NDArray[Any]
    rows: Any
    """A CSR array with a column for each class."""
    soft: bool

    def over(self, classes: NDArray[Any]) -> "Labels":
        """Return the same labels, with a column for each of these classes, which include theirs."""
        places = class_places(self.classes, classes)
        return Labels(classes, moved_columns(self.rows, places, len(classes)), self.soft)


def class_places(names: NDArray[Any], classes: NDArray[Any]) -> Integers:
    """Return each name's place among the classes, or -1."""
    place_of = {name: place for place, name in enumerate(classes)}
    return np.array([place_of.get(name, -1) for name in names], np.int64)


def plain_label(name: Any) -> Any:
    """Return a class as Python's own number or string, which prints without NumPy's type."""
    return name.item() if isinstance(name, np.number | np.bool_ | np.str_) else name


def moved_columns(rows: Any, places: Integers, width: int) -> Any:
    moved = sparse.csr_array((rows.data, places[rows.indices], rows.indptr), (rows.shape[0], width))
    return moved.sorted_indices()


def joined_classes(known: NDArray[Any], others: NDArray[Any]) -> NDArray[Any]:
    """Return the known classes if there is no other, and otherwise all of them, sorted."""
    new = others[class_places(others, known) < 0]
    if len(new) == 0:
        return known
    is_alike = known.dtype.kind == new.dtype.kind
    both = np.concatenate([known, new], dtype=None if is_alike else object)
    return np.unique(read_categories(both, "the list of old and new classes"))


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


def heaviest_first(matrix: Any, count: int) -> tuple[Integers, Integers, Floats, Integers]:
    """Return the rows, columns, values and ranks of each row's ``count`` largest entries."""
    order = np.lexsort((-matrix.data, matrix.row))
    rows = matrix.row[order]
    places = np.arange(len(rows)) - np.searchsorted(rows, rows)
    kept = order[places < count]
    return matrix.row[kept], matrix.col[kept], matrix.data[kept], places[places < count]


def read_class_weights(given: Mapping[Any, Any], classes: NDArray[Any], may_grow: bool) -> Floats:
    """``may_grow`` says that further classes may yet arrive."""
    for name, factor in given.items():
        if not isinstance(factor, Real) or not 0 <= float(factor) < np.inf:
            raise ValueError(
                f"class_weight[{name!r}] is {factor!r}; it must be finite and not negative"
            )
    # A fold of cross-validation may lack a class, so an unknown name alone is no mistake.
    known = set(classes)
    unknown = [name for name in given if name not in known]
    if unknown and not (may_grow or known <= set(given)):
        raise ValueError(f"class_weight names {unknown}, but the classes are {classes}")
    return np.array([given.get(name, 1) for name in classes], np.float64)
