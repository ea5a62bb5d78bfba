"""Rows as users hold them: data frames of any library, tables of objects, and dicts."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import count
from numbers import Real
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dbl import _core
from dbl._core import CellKind
from dbl._inputs.arrow import is_arrow_column, is_arrow_table
from dbl._inputs.columns import column_names
from dbl._inputs.containers import GAP_TYPES, for_numpy, unmasked
from dbl._inputs.matrices import FINITE_OR_MISSING, is_plain_array, read_matrix_with_gaps
from dbl._inputs.sequences import refuse_oversize
from dbl._inputs.series import is_sequence_type
from dbl._inputs.strings import holds_strings, pack_strings
from dbl._inputs.tables import Table
from dbl._types import Points

FEW_COLUMNS, FEW_CELLS = 256, 4096
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_GAP, _NUMBER, _, _TEXT = map(int, CellKind)
"""NumPy takes these far sooner than the members of an enum."""


class _Column(NamedTuple):
    """One column of a Table. ``kinds`` may be one kind for all the cells that are not NaN."""

    values: NDArray[Any]
    kinds: Any


class _Coded(NamedTuple):
    """A column as the places of its cells among some values, with -1 for a gap."""

    places: NDArray[Any]
    values: NDArray[Any]


def read_raw_rows(data: Any, name: str) -> Points:
    """Return rows of numbers with NaN for a gap, or a Table if any cell is a time or text."""
    if isinstance(data, Table):
        return data
    if is_plain_array(data):
        return read_matrix_with_gaps(data, name)
    with suppress(ValueError, OverflowError):  # the columns may hold what no Python object can
        if (cells := _cells_of_few_rows(data)) is not None:
            return _read_objects(cells, data.columns, name)
    refuse_oversize(data, name)
    if holds_records(data):
        raise TypeError(
            f"{name} holds dicts, which only a model that was fitted on a data frame takes"
        )
    columns = _mixed_columns(data)
    if columns is None and holds_strings(data):
        raise ValueError(
            f"{name} is a single column with strings, but the model takes rows; pass one row as a "
            "dict, such as row.to_dict(), or as a frame"
        )
    return read_matrix_with_gaps(data, name) if columns is None else _read_columns(columns, name)


def holds_records(data: Any) -> bool:
    is_list = isinstance(data, list | tuple) and len(data) > 0
    first = data[0] if is_list else data
    return type(first) is dict or (isinstance(first, Mapping) and not sparse.issparse(first))


def _cells_of_few_rows(data: Any) -> NDArray[np.object_] | None:
    """Reading a small frame by its columns would take far longer than predicting it."""
    if nw.dependencies.is_pandas_dataframe(data) and _has_few_cells(*data.shape):
        first = data.iloc[0]
        if len(data) > 1:  # numbers alone are read as one matrix
            return data.to_numpy(object) if first.dtype == object else None
        # A common type of its own may be too narrow for some column.
        is_faithful = isinstance(first.dtype, np.dtype) or first.dtype.kind == "O"
        return np.fromiter(first.tolist(), object)[None] if is_faithful else None
    if nw.dependencies.is_polars_dataframe(data) and len(data) == 1 and _has_few_cells(*data.shape):
        row = data.row(0)  # which rounds a duration towards zero
        return None if timedelta in map(type, row) else np.fromiter(row, object)[None]
    return None


def _has_few_cells(n_rows: int, n_columns: int) -> bool:
    return 1 < n_columns <= FEW_COLUMNS and 0 < n_rows * n_columns <= FEW_CELLS


def read_records(data: Any, names: list[Any], name: str) -> Points:
    """Read a dict for one row, a list of those, or a dict of columns. Other keys are ignored."""
    records = _checked_records(data, names, name)
    if isinstance(data, Mapping) and all(is_sequence_type(type(data[key])) for key in names):
        if len({len(data[key]) for key in names}) > 1:
            raise ValueError(f"the columns of {name} differ in length")
        return _read_columns({key: _as_array(data[key]) for key in names}, name)
    cells = np.fromiter((record[key] for record in records for key in names), object)
    return _read_objects(cells.reshape(len(records), len(names)), names, name)


def lone_column(data: Any, key: Any, name: str) -> Any:
    """Return the points that dicts hold under one key, such as strings or vectors."""
    cells = [record[key] for record in _checked_records(data, [key], name)]
    return (
        cells[0]
        if isinstance(data, Mapping)
        and holds_strings(cells[0])
        and not isinstance(cells[0], str | bytes)
        else cells
    )


def _checked_records(data: Any, names: list[Any], name: str) -> Any:
    records = [data] if isinstance(data, Mapping) else data
    for row, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise TypeError(f"{name}[{row}] is not a dict, as {name}[0] is")
        if absent := [key for key in names if key not in record]:
            place = name if record is data else f"{name}[{row}]"
            raise ValueError(f"{place} has no column {absent[0]!r}; give None for a gap")
    return records


def _as_array(column: Any) -> NDArray[Any]:
    column = for_numpy(unmasked(column))
    return np.asarray(column) if hasattr(column, "__array__") else np.fromiter(column, object)


def _mixed_columns(data: Any) -> dict[Any, Any] | None:
    """Return the columns by their names, or None if the data is no table or has only numbers."""
    if (names := column_names(data)) is not None:
        return _frame_columns(data, names)
    is_list = isinstance(data, list | tuple) and len(data) and isinstance(data[0], list | tuple)
    cells = np.array(data, dtype=object) if is_list else unmasked(data)
    if not isinstance(cells, np.ndarray) or cells.ndim != 2 or cells.dtype.kind not in "OUSTMm":
        return None
    if cells.size == 0 or (cells.shape[1] == 1 and is_sequence_type(type(cells[0, 0]))):
        return None
    if is_list and set(map(type, cells.flat)) <= {int, float, bool}:
        return None
    return dict(enumerate(np.asarray(cells).T))


def _frame_columns(data: Any, names: list[Any]) -> dict[Any, Any] | None:
    if nw.dependencies.is_pandas_dataframe(data) and all(k.kind in "biuf" for k in data.dtypes):
        return None  # which may repeat a name, as Narwhals would not allow
    native = nw.dependencies.get_pyarrow().table(data) if is_arrow_table(data) else data
    frame = nw.from_native(native, eager_only=True)
    arrays = list(map(_series_values, frame.iter_columns()))
    lone: Any = arrays[0] if len(arrays) == 1 and isinstance(arrays[0], np.ndarray) else []
    if len(lone) and is_sequence_type(type(lone[0])):
        return None  # its cells are the rows
    return dict(zip(names, arrays, strict=True)) or None


def _series_values(series: Any) -> NDArray[Any] | _Coded:
    """Making an object of each of pandas's categories or strings would outlast the prediction."""
    native = series.to_native()
    if is_arrow_column(native):
        return _as_array(native)
    kind = native.dtype.name if nw.dependencies.is_pandas_series(native) else None
    if kind == "category":
        return _Coded(native.array.codes, np.asarray(native.array.categories))
    if kind in ("str", "string"):
        places, values = native.array.factorize()
        return _Coded(places, np.asarray(values))
    if kind is None and series.dtype in (nw.Int128, nw.UInt128):  # which NumPy lacks
        series = series.cast(nw.Float64)
    array: NDArray[Any] = series.to_numpy()
    return array


def _read_columns(arrays: dict[Any, Any], name: str) -> Points:
    first, texts = next(iter(arrays.values())), list[str]()
    n_rows = len(first.places if isinstance(first, _Coded) else first)
    is_single = all(
        isinstance(array, np.ndarray) and np.can_cast(array.dtype, np.float32)
        for array in arrays.values()
    )
    values = np.empty((len(arrays), n_rows), np.float32 if is_single else np.float64)
    kinds = np.empty(values.shape, np.uint8)
    for place, (key, array) in enumerate(arrays.items()):
        try:
            values[place], kinds[place] = _read_column(array, texts)
        except TypeError as error:
            raise TypeError(f"column {key!r} of {name} cannot be read: {error}") from None
    return _finished(values.T.copy(), kinds.T.copy(), texts, list(arrays), name)


def _read_objects(cells: NDArray[np.object_], names: list[Any], name: str) -> Points:
    """Read all the columns at once, which is quicker for a few rows."""
    texts = list[str]()
    try:
        values, kinds = _read_column(cells.ravel(), texts)
    except TypeError:  # this names the column
        return _read_columns(dict(zip(names, cells.T, strict=True)), name)
    return _finished(values.reshape(cells.shape), kinds.reshape(cells.shape), texts, names, name)


def _finished(values: Any, kinds: Any, texts: list[str], names: list[Any], name: str) -> Points:
    if not (is_finite := np.isfinite(values)).all():
        if (is_infinite := np.isinf(values)).any():
            row, column = divmod(int(is_infinite.argmax()), len(names))
            raise ValueError(
                f"column {names[column]!r} of {name} has {values[row, column]} in row {row}; "
                f"{FINITE_OR_MISSING}"
            )
        kinds *= is_finite
    if kinds.max(initial=0) <= _NUMBER:
        return values
    return Table(values, kinds, np.fromiter(texts, object, len(texts)), names)


def _read_column(array: NDArray[Any] | _Coded, texts: list[str]) -> _Column:
    """Any text is added to ``texts``."""
    if isinstance(array, _Coded):
        values, kinds = _read_column(array.values, texts)
        places = array.places.astype(np.intp)
        kinds = np.append(np.broadcast_to(kinds, len(values)), CellKind.gap).astype(np.uint8)
        return _Column(np.append(values, np.nan)[places], kinds[places])
    if array.ndim != 1 or array.dtype.kind in "cV":
        raise TypeError("a cell must be one string, real number or date")
    if array.dtype.kind in "biuf":
        return _Column(array, CellKind.number)
    if array.dtype.kind in "Mm":
        microseconds = array.astype(f"{array.dtype.kind}8[us]").astype(np.int64)
        kind = CellKind.time if array.dtype.kind == "M" else CellKind.number
        return _Column(np.where(np.isnat(array), np.nan, microseconds / 1e6), kind)
    cells, place_of = array.tolist(), defaultdict[Any, int](count().__next__)
    try:
        places = np.fromiter(map(place_of.__getitem__, cells), np.intp, len(cells))
    except TypeError:
        raise _unreadable(
            next(cell for cell in cells if cell.__hash__ is None or type(cell) is tuple)
        ) from None
    distinct = _read_distinct(list(place_of), texts)
    return _Column(distinct.values[places], distinct.kinds[places])


def _read_distinct(cells: list[Any], texts: list[str]) -> _Column:
    values, kinds = np.empty(len(cells)), np.empty(len(cells), np.uint8)
    places, strings = [], []
    for place, cell in enumerate(cells):
        if type(cell) is float or (type(cell) is int and abs(cell) < 2**53):
            values[place], kinds[place] = cell, _NUMBER
        elif isinstance(cell, str) or isinstance(cell := _read_object(cell), str):
            places.append(place)
            strings.append(cell)
        else:
            values[place], kinds[place] = cell
    if strings:
        found, numbers = _core.read_cells(pack_strings(np.fromiter(strings, object, len(strings))))
        numbers[found == _GAP] = np.nan
        is_text = found == _TEXT
        numbers[is_text] = len(texts) + is_text.nonzero()[0]
        values[places], kinds[places] = numbers, found
        texts += strings
    return _Column(values, kinds)


def _read_object(cell: Any) -> str | tuple[float, int]:
    """Return a value and its kind, or the text that stands for the object."""
    if type(cell).__name__ in GAP_TYPES or cell is np.ma.masked:
        return np.nan, CellKind.gap
    if isinstance(cell, np.datetime64 | np.timedelta64):
        values, kind = _read_column(np.array([cell]), [])
        return values[0], kind
    if isinstance(cell, Real | Decimal | np.bool_):
        return float(Decimal(cell) if isinstance(cell, int) else cell), CellKind.number
    if isinstance(cell, timedelta):
        return cell // _MICROSECOND / 1e6, CellKind.number
    if isinstance(cell := getattr(cell, "start_time", cell), datetime):  # of a pandas.Period
        since_epoch = cell.replace(tzinfo=cell.tzinfo or UTC) - _EPOCH
        return since_epoch // _MICROSECOND / 1e6, CellKind.time
    if isinstance(cell, date | time):
        return cell.isoformat()
    if isinstance(cell, bytes):
        return cell.decode(errors="surrogateescape")
    if isinstance(cell, Collection | complex) or str(cell) == object.__repr__(cell):
        raise _unreadable(cell)
    return str(cell)


def _unreadable(cell: Any) -> TypeError:
    return TypeError(
        "each cell of this argument must be a string, a real number, a date or missing, "
        f"not {type(cell).__name__}"
    )
