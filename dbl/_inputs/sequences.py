"""One value for each row: strings, ids, weights and other columns."""

from collections.abc import Mapping, Set, Sized
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dbl import _core
from dbl._inputs.containers import exact_cells, first_masked, for_numpy
from dbl._types import Floats, Integers


def count_rows(data: Any) -> int:
    """Return the number of rows, or 0 if the data has no length."""
    shape = data.shape if hasattr(data, "shape") else (len(data) if isinstance(data, Sized) else 0,)
    return shape[0] if shape else 0


def refuse_oversize(data: Any, name: str) -> None:
    """Refuse too many rows. Call it before any conversion, which would copy the whole input."""
    if count_rows(data) > _core.max_points:
        raise ValueError(f"{name} has {count_rows(data):,} rows; the limit is {_core.max_points:,}")


def refuse_masked(data: Any, name: str) -> None:
    if (place := first_masked(data)) is not None:
        raise ValueError(f"{name}[{place}] is masked; fill in or drop missing values")


def read_sequence(data: Any, name: str) -> NDArray[Any]:
    """Return an array in which a list's items are unconverted, and a lone column is flat."""
    if isinstance(data, str | bytes):
        raise TypeError(
            f"{name} is a single string; pass a list of them, such as [{data[:20]!r}], or for a "
            "column of a frame its values, and not its name"
        )
    is_collection = hasattr(data, "__iter__") or hasattr(data, "__array__")
    if not is_collection or isinstance(data, Mapping | Set) or sparse.issparse(data):
        raise TypeError(f"{name} must be a sequence or a dense array, got {type(data).__name__}")
    refuse_oversize(data, name)
    refuse_masked(data, name)
    data = for_numpy(data)
    values = np.asarray(data) if hasattr(data, "__array__") else np.array(list(data), dtype=object)
    return values[:, 0] if values.ndim == 2 and values.shape[1] == 1 else values


def read_column(data: Any, name: str, rows: int | None = None) -> NDArray[Any]:
    values = read_sequence(data, name)
    if values.ndim != 1:
        raise ValueError(f"{name} must have one value for each row, but has shape {values.shape}")
    if rows is not None and len(values) != rows:
        raise ValueError(f"{name} has {len(values)} rows, but X has {rows}")
    return values


def refuse_any(faulty: NDArray[np.bool_], values: NDArray[Any], name: str, rule: str) -> None:
    """Raise for the first faulty value."""
    if faulty.any():
        place = np.unravel_index(faulty.argmax(), faulty.shape)
        raise ValueError(f"{name}[{', '.join(map(str, place))}] is {shown(values[place])}; {rule}")


def refuse_rounded(given: Any, converted: Any, name: str, advice: str) -> None:
    """Raise if an integer changed on becoming a float. Ids that differ must not become equal."""
    if sparse.issparse(converted):
        name = f"{name}.data"
        given = given.copy().tocoo().data
        converted = given.astype(np.float64)
    is_faulty = np.abs(converted) >= 2**53
    if is_faulty.any():
        exact = exact_cells(given).reshape(converted.shape)
        cells = [cell.item() if isinstance(cell, np.generic) else cell for cell in exact[is_faulty]]
        is_faulty[is_faulty] = np.array(cells, object) != converted[is_faulty].astype(object)
        refuse_any(is_faulty, exact, name, f"float64 cannot hold it; {advice}")


def shown(value: Any) -> str:
    plain = value.item() if isinstance(value, np.generic) else value
    return "NaN" if isinstance(plain, float) and np.isnan(plain) else repr(plain)[:60]


def require_instances(values: NDArray[Any], kind: Any, name: str, rule: str) -> None:
    if not all(issubclass(found, kind) for found in set(map(type, values))):
        faulty = np.array([not isinstance(value, kind) for value in values])
        refuse_any(faulty, values, name, rule)


def as_numbers(values: NDArray[Any], name: str) -> NDArray[Any]:
    """Return a column as finite numbers, in their own type."""
    if values.dtype.kind not in "biuf":
        require_instances(values, Real | np.bool_, name, "a number is needed")
        items = values.tolist()
        values = np.array(items)
        # NumPy rounds to float64 the integers that no one type holds, which would merge labels.
        if values.dtype.kind == "f" and items and all(isinstance(item, Integral) for item in items):
            values = np.array(items, dtype=object)
    if values.dtype.kind == "f":
        refuse_any(~np.isfinite(values), values, name, "values must be finite")
    return values


def read_categories(values: NDArray[Any], name: str) -> NDArray[Any]:
    """Return a column of labels or group names, all of one type and none missing."""
    if values.dtype.kind in "mM":
        refuse_any(np.isnat(values), values, name, "values must not be missing")
    if values.dtype.kind in "USmM":
        return values
    if values.dtype.kind in "biuf":
        return as_numbers(values, name)
    values = values.astype(object, copy=False)
    present = (value for value in values if _is_known(value))
    first = next(present, 0)
    if isinstance(first, Real | np.bool_):
        return as_numbers(values, name)
    kind = next(kind for kind in (str, bytes, type(first)) if isinstance(first, kind))
    require_instances(values, kind, name, f"the other values are of type {kind.__name__}")
    return values


def _is_known(value: Any) -> bool:
    """Tell whether a value is present, unlike None, NaN, NaT and pandas.NA."""
    return value is not None and isinstance(same := value == value, bool | np.bool_) and bool(same)


def read_ids(data: Any, name: str, count: int, noun: str) -> Integers:
    """Return whole numbers from 0 up to ``count``."""
    values = as_numbers(read_column(data, name), name)
    if values.dtype.kind == "b":
        raise TypeError(f"{name} is a boolean mask; pass {noun}s, such as np.flatnonzero({name})")
    faulty = (values < 0) | (values >= count)
    if values.dtype.kind not in "iu":
        faulty |= values % 1 != 0
    refuse_any(faulty, values, name, f"a {noun} is a whole number from 0 to {count - 1}")
    return values.astype(np.int64, order="C")


def read_weights(data: Any, rows: int) -> Floats:
    weights = read_some_weights(data, rows)
    if not weights.any():
        raise ValueError("every sample_weight is zero; at least one weight must be positive")
    return weights


def read_some_weights(data: Any, rows: int) -> Floats:
    """Read those of a part of the rows, which may all be zero."""
    name = "sample_weight"
    if data is None:
        return np.ones(rows)
    column = read_column(np.full(rows, data) if isinstance(data, Real) else data, name, rows)
    weights = as_numbers(column, name).astype(np.float64)
    refuse_any(weights < 0, weights, name, "weights must not be negative")
    return weights
