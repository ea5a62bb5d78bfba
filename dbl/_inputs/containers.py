"""Containers that NumPy would misread: it drops masks, and turns some gaps into numbers."""

from typing import Any

import numpy as np
from narwhals.stable.v2.dependencies import get_pandas, is_pandas_dataframe, is_polars_dataframe
from numpy.typing import NDArray

from dbl._inputs.arrow import arrow_as_numpy

GAP_TYPES = ("NoneType", "NAType", "NaTType")
"""The names of the types that stand for NaN in a column of objects."""


def for_numpy(data: Any) -> Any:
    """Return the data in a form that ``np.asarray`` reads faithfully, but for a mask."""
    if is_pandas_dataframe(data):
        # Beside whole numbers, pandas casts the gap among whole categories to an integer.
        places = [place for place, kind in enumerate(data.dtypes) if kind.name == "category"]
        return data.astype(object) if any(data.iloc[:, place].hasnans for place in places) else data
    return arrow_as_numpy(data)


def first_masked(data: Any) -> str | None:
    """Return the place of the first masked value, in an array or in a list of rows."""
    if isinstance(data, np.ma.MaskedArray) and np.ma.is_masked(data):
        return ", ".join(map(str, np.argwhere(np.ma.getmaskarray(data))[0]))
    for row, item in enumerate(data if _lists_masked_rows(data) else ()):
        if isinstance(item, np.ma.MaskedArray) and np.ma.is_masked(item):
            return f"{row}, {first_masked(item)}".rstrip(", ")
    return None


def unmasked(data: Any) -> Any:
    """Return the data with NaN for each masked value."""
    if isinstance(data, np.ma.MaskedArray):
        values = data.data if data.dtype.kind in "biuf" else data.data.astype(object)
        return np.where(data.mask, np.nan, values) if np.ma.is_masked(data) else data.data
    return list(map(unmasked, data)) if _lists_masked_rows(data) else data


def gaps_as_nan(data: Any) -> Any:
    """Return a table with NaN for each masked number, and for pandas.NA among objects."""
    data, pandas = unmasked(data), get_pandas()  # None unless the user has imported it
    if is_pandas_dataframe(data):
        holds_objects = any(kind == np.dtype(object) for kind in data.dtypes)
    else:
        holds_objects = isinstance(data, list | tuple) or getattr(data, "dtype", None) == np.dtype(
            object
        )
    if pandas is None or not holds_objects:
        return data
    cells = np.array(data, dtype=object)
    is_gap = pandas.isna(cells)
    return np.where(is_gap, np.nan, cells) if is_gap.any() else data


def exact_cells(data: Any) -> NDArray[np.object_]:
    """Return a table's values as objects. An integer does not pass through a float on the way."""
    if is_polars_dataframe(data):
        data = data.rows()
    cells = np.array(data.astype(object) if is_pandas_dataframe(data) else data, dtype=object)
    if cells.size and np.ndim(cells.flat[0]) > 0:  # a column of vectors
        return np.array([list(cell) for cell in cells.flat], dtype=object)
    return cells


def _lists_masked_rows(data: Any) -> bool:
    is_column = getattr(data, "ndim", 0) == 1 and data.dtype == np.dtype(object)
    kinds = set(map(type, data)) if is_column or isinstance(data, list | tuple) else ()
    return any(issubclass(kind, np.ma.MaskedArray) for kind in kinds)
