"""Arrow's tables, record batches and arrays, which dbl reads without importing pyarrow."""

from typing import Any

import numpy as np
from narwhals.stable.v2.dependencies import get_pyarrow
from numpy.typing import NDArray

from dbl._types import Integers


def is_arrow_table(data: Any) -> bool:
    arrow = get_pyarrow()  # None unless the user has imported it
    return arrow is not None and isinstance(data, arrow.Table | arrow.RecordBatch)


def is_arrow_column(data: Any) -> bool:
    arrow = get_pyarrow()
    return arrow is not None and isinstance(data, arrow.Array | arrow.ChunkedArray)


def arrow_as_numpy(data: Any) -> Any:
    """Return Arrow data as the array that pandas would give, and anything else as it is."""
    if is_arrow_column(data):
        return _column_values(data)
    if not is_arrow_table(data):
        return data
    columns = [_column_values(column) for column in data.columns]
    kinds = {column.dtype.kind for column in columns}
    if len(kinds) > 1 and not kinds <= set("biuf"):
        # NumPy would turn times in nanoseconds into integers, which pass for numbers.
        columns = [np.fromiter(column.to_pylist(), object) for column in data.columns]
    return np.stack(columns, axis=1) if columns else np.empty(data.shape)


def take_arrow_rows(data: Any, rows: Integers) -> Any:
    """Return these rows. pyarrow cannot take from string views, so those are cast and cast back."""
    arrow = get_pyarrow()
    if is_arrow_table(data):
        columns = [take_arrow_rows(column, rows) for column in data.columns]
        return type(data).from_arrays(columns, schema=data.schema)
    large = {arrow.string_view(): arrow.large_string(), arrow.binary_view(): arrow.large_binary()}
    if data.type in large:
        return data.cast(large[data.type]).take(rows).cast(data.type)
    return data.take(rows)


def _column_values(column: Any) -> NDArray[Any]:
    # For a null in a chunked dictionary column, pyarrow gives NumPy one of the other values.
    if get_pyarrow().types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    return np.asarray(column)
