import copy
import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from dbl import _core
from dbl._inputs.matrices import read_matrix
from dbl._inputs.sequences import read_sequence, refuse_any, shown
from dbl._types import Floats, Integers, Points
from dbl.metrics._base import Metric


class Custom(Metric):
    """A distance function written in Python. It runs on one thread.

    Parameters
    ----------
    function : callable
        ``function(query, point)`` returns a non-negative number, or ``inf`` for unreachable.
        Rows of numbers arrive as read-only float64 arrays; any other objects arrive as they are.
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
        if sparse.issparse(data):
            return read_matrix(data, name)
        if isinstance(data, list | tuple):
            return _read_items(data, name)
        values = read_sequence(data, name)
        if np.ndim(data) == 2 and _is_numeric(values):
            return read_matrix(data, name)
        return _read_items(values.astype(np.float64) if values.dtype.kind == "f" else values, name)

    def _keep(self, points: Points, rows: Integers) -> Points:
        return copy.deepcopy(points[rows])

    def _encode(self, points: Points) -> Any:
        if sparse.issparse(points):
            return _DenseRowsOf(points)
        return [_read_only(point) if _is_row(point) else point for point in points]

    def _build(self, points: Points, tree: bool, threads: int) -> _core.Searcher:
        return _core.callback(self._encode(points), self._distance, tree)

    def _distance(self, queries: Any, query: int, points: Any, point: int) -> float:
        result = self._function(queries[query], points[point])
        if isinstance(result, np.ndarray) and result.size == 1:
            result = result.item()
        is_number = hasattr(result, "__float__") and not isinstance(result, str | np.ndarray)
        if not (is_number and result >= 0):
            raise ValueError(
                f"the metric returned {shown(result)} for row {query} and indexed point {point}; "
                "a distance must be a non-negative number"
            )
        return float(result)


class _DenseRowsOf:
    """Makes one row of a sparse matrix dense at a time."""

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
    return all(isinstance(value, Real | np.bool_) for value in getattr(values, "flat", values))


def _is_row(point: Any) -> bool:
    """Named tuples are records, not rows."""
    return (type(point) in (list, tuple) or isinstance(point, np.ndarray)) and _is_numeric(point)


def _read_only(row: Any) -> Floats:
    view = np.asarray(row, np.float64).view()
    view.flags.writeable = False
    return view


def _read_items(data: Any, name: str) -> Points:
    items = np.empty(len(data), dtype=object)
    for i, item in enumerate(data):
        if _is_row(item):
            item = np.asarray(item, np.float64)
            refuse_any(~np.isfinite(item), item, f"{name}[{i}]", "values must be finite")
        elif isinstance(item, float) and not math.isfinite(item):
            raise ValueError(f"{name}[{i}] is {shown(item)}; values must be finite")
        # Python's numbers, unlike NumPy's, do not wrap around.
        items[i] = item.item() if isinstance(item, np.number | np.bool_) else item
    return items
