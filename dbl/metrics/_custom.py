import copy
import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from narwhals.stable.v2.dependencies import is_pandas_dataframe
from scipy import sparse

from dbl._inputs.columns import column_names
from dbl._inputs.containers import GAP_TYPES, for_numpy, gaps_as_nan, unmasked
from dbl._inputs.matrices import FINITE_OR_MISSING, read_matrix_with_gaps
from dbl._inputs.sequences import read_sequence, refuse_any, refuse_rounded, shown
from dbl._types import Floats, Integers, Points
from dbl.metrics._base import Metric

_PASS_OBJECTS = "pass such points as objects, such as named tuples"


class Custom(Metric):
    """A distance function written in Python. It runs on one thread.

    Parameters
    ----------
    function : callable
        ``function(query, point)`` returns a non-negative number, or ``inf`` for unreachable.
        Rows of numbers arrive as float64 arrays, and any other objects as they are. Each call
        gets its own copies of arrays, and may write to them. Series may differ in length. A
        missing value in a dense row arrives as NaN.
    is_metric : bool, default=False
        Your word that the function is symmetric and obeys the triangle inequality, to a relative
        1e-6. It allows the cover tree, which gives wrong neighbours if that word is wrong.

    Examples
    --------
    >>> import dbl
    >>> metric = dbl.metrics.Custom(lambda a, b: len(a ^ b), is_metric=True)
    >>> dbl.Index([{1, 2}, {2, 3, 4}], metric).query([{3, 4}], k=1)
    (array([[1.]]), array([[1]]))
    """

    _allows_gaps = True
    _can_be_infinite = True
    _averages_rows = True

    def __init__(self, function: Callable[[Any, Any], float], is_metric: bool = False) -> None:
        if not callable(function):
            raise TypeError(f"function must be callable, got {function!r}")
        if not isinstance(is_metric, bool | np.bool_):
            raise TypeError(f"is_metric must be True or False, got {is_metric!r}")
        self._function = function
        self._is_metric = bool(is_metric)

    def __repr__(self) -> str:
        return f"Custom({self._function!r}, is_metric={self._is_metric})"

    @property
    def is_metric(self) -> bool:
        return self._is_metric

    def _read(self, data: Any, name: str) -> Points:
        return read_objects(data, name)

    def _read_queries(self, data: Any, name: str, kept: Points) -> Points:
        queries = self._read(data, name)
        if kept.ndim == 1 or queries.shape[1:] == kept.shape[1:]:
            return queries
        if not _are_series_of_other_lengths(data, queries, kept):
            return _read_rows(data, name)  # and their width is checked later
        return queries if queries.ndim == 1 else np.fromiter(queries, object)

    def _keep(self, points: Points, rows: Integers) -> Points:
        return copy.deepcopy(points[rows])

    def _encode(self, points: Points) -> Any:
        if sparse.issparse(points):
            return _DenseRowsOf(points)
        return [np.asarray(point, np.float64) if _is_row(point) else point for point in points]

    def _record(self) -> dict[str, Any]:
        return {"function": self._distance, "is_metric": self._is_metric}

    def _distance(self, queries: Any, query: int, points: Any, point: int) -> float:
        result = self._function(_copied(queries[query]), _copied(points[point]))
        if isinstance(result, np.ndarray) and result.size == 1:
            result = result.item()
        is_number = hasattr(result, "__float__") and not isinstance(result, str | np.ndarray)
        if not (is_number and result >= 0):
            raise ValueError(
                f"the metric returned {shown(result)} for row {query} and indexed point {point}; "
                "a distance must be a non-negative number"
            )
        return float(result)


def read_objects(data: Any, name: str) -> Points:
    """Return rows of numbers if the points are such, and otherwise an array of objects."""
    if sparse.issparse(data):
        return _read_rows(data, name)
    data = for_numpy(unmasked(data))
    items = data if isinstance(data, list | tuple) else read_sequence(data, name)
    is_array = hasattr(data, "shape")
    is_table = len(data.shape) == 2 and _is_numeric(items) if is_array else _is_table(items)
    # NumPy makes objects of pandas's nullable numbers if one is missing.
    is_table |= is_pandas_dataframe(data) and all(kind.kind in "biuf" for kind in data.dtypes)
    return _read_rows(data, name) if is_table else _read_items(items, name)


class _DenseRowsOf:
    """A sparse matrix as a sequence of rows, each made dense only when it is read."""

    def __init__(self, rows: Points) -> None:
        self._rows = rows

    def __len__(self) -> int:
        return int(self._rows.shape[0])

    def __getitem__(self, i: int) -> Floats:
        stored = slice(*self._rows.indptr[i : i + 2])
        row = np.zeros(self._rows.shape[1])
        row[self._rows.indices[stored]] = self._rows.data[stored]
        return row


def _is_numeric(values: Any) -> bool:
    if isinstance(values, np.ndarray) and values.dtype.kind != "O":
        return values.dtype.kind in "biuf"
    kinds = set(map(type, getattr(values, "flat", values)))
    return all(issubclass(kind, Real | np.bool_) or kind.__name__ in GAP_TYPES for kind in kinds)


def _is_row(point: Any) -> bool:
    """Named tuples are records, not rows."""
    return (type(point) in (list, tuple) or isinstance(point, np.ndarray)) and _is_numeric(point)


def _copied(point: Any) -> Any:
    """Compiled functions often demand writable arrays, and must not get the model's or X's."""
    return point.copy() if isinstance(point, np.ndarray) else point


def _are_series_of_other_lengths(data: Any, queries: Points, table: Points) -> bool:
    """Tell series that do not have a table's width from rows that have a mistaken one.

    Sparse rows and named columns are no series. Nor is a lone value, on either side, since it would
    broadcast in most functions and give silent nonsense.
    """
    if sparse.issparse(queries) or sparse.issparse(table):
        return False
    if queries.ndim == 2 and any(isinstance(name, str) for name in column_names(data) or ()):
        return False
    lengths = {len(query) if _is_row(query) and query.ndim == 1 else 1 for query in queries}
    return not lengths <= {table.shape[1]} and 1 not in {table.shape[1], *lengths}


def _is_table(items: Any) -> bool:
    shapes = {np.shape(item) if _is_row(item) else () for item in items}
    return len(shapes) == 1 and all(len(shape) == 1 and shape != (0,) for shape in shapes)


def _read_rows(data: Any, name: str) -> Points:
    rows = read_matrix_with_gaps(data, name)
    refuse_rounded(data, rows, name, _PASS_OBJECTS)
    return rows


def _read_items(data: Any, name: str) -> Points:
    items = np.empty(len(data), dtype=object)
    for i, item in enumerate(data):
        place = f"{name}[{i}]"
        if _is_row(item):
            items[i] = np.asarray(gaps_as_nan(item), np.float64)
            refuse_any(np.isinf(items[i]), items[i], place, FINITE_OR_MISSING)
            refuse_rounded(item, items[i], place, _PASS_OBJECTS)
            continue
        # Python's numbers, unlike NumPy's, do not wrap around.
        items[i] = item.item() if isinstance(item, np.number | np.bool_) else item
        for value in item.flat if isinstance(item, np.ndarray) else [items[i]]:
            if isinstance(value, float) and math.isinf(value):
                raise ValueError(f"{place} is or holds {shown(value)}; {FINITE_OR_MISSING}")
    return items
