"""Choosing rows of a user's data, which stays in its own kind of container."""

from collections.abc import Sequence
from typing import Any

from scipy import sparse

from dbl._inputs.arrow import is_arrow_column, is_arrow_table, take_arrow_rows
from dbl._types import Integers


def take_rows(data: Any, rows: Integers | slice) -> Any:
    """Return these rows of a list, an array, a sparse matrix, a data frame or a series.

    Narwhals would serve only some of these: it knows no Arrow array, record batch or pandas index.
    """
    if sparse.issparse(data):
        return data.tocsr()[rows]
    if hasattr(data, "iloc"):
        return data.iloc[rows]
    if isinstance(rows, slice):
        return data[rows]
    if is_arrow_table(data) or is_arrow_column(data):
        return take_arrow_rows(data, rows)
    if isinstance(data, Sequence):
        return [data[row] for row in rows]
    return data[rows]
