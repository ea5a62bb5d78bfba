"""Time series, of equal or unequal length, with one channel or several."""

from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import pairwise
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dbl._inputs.containers import GAP_TYPES, for_numpy
from dbl._inputs.matrices import all_finite
from dbl._inputs.sequences import refuse_masked, refuse_oversize, shown
from dbl._types import Floats, Integers


class PackedSeries(NamedTuple):
    """Series end to end, as the core reads them: series i is steps[offsets[i] : offsets[i + 1]]."""

    offsets: Integers
    steps: Floats

    @classmethod
    def of(cls, series: Iterable[NDArray[Any]]) -> Self:
        """Copy arrays of steps x channels."""
        arrays = list(series)
        steps = np.concatenate(arrays or [np.empty((0, 1))], dtype=np.float64)
        return cls(np.cumsum([0, *map(len, arrays)], dtype=np.int64), np.ascontiguousarray(steps))

    def split(self) -> NDArray[np.object_]:
        """Return a read-only view of each series, in an array of objects."""
        steps = self.steps.view()
        steps.flags.writeable = False
        views = (steps[first:end] for first, end in pairwise(self.offsets.tolist()))
        return np.fromiter(views, object, len(self.offsets) - 1)


def read_series(data: Any, name: str) -> NDArray[np.object_]:
    """Return an array of objects: for each series, its finite float64 steps x channels."""
    is_collection = hasattr(data, "__iter__") or hasattr(data, "__array__")
    if not is_collection or isinstance(data, str | bytes | Mapping | Set) or sparse.issparse(data):
        raise TypeError(
            f"{name} must be a dense array or a sequence of series, got {type(data).__name__}"
        )
    refuse_oversize(data, name)
    refuse_masked(data, name)
    data = for_numpy(data)
    rows = np.asarray(data) if hasattr(data, "__array__") else np.fromiter(data, object)
    if not 1 <= rows.ndim <= 3:
        raise ValueError(
            f"{name} must be series x steps, or series x steps x channels; got shape {rows.shape}"
        )
    if rows.dtype.kind in "biuf" and rows.ndim > 1 and rows.size:
        steps = rows.astype(np.float64, order="C").reshape(len(rows) * rows.shape[1], -1)
        packed = PackedSeries(np.arange(len(rows) + 1) * rows.shape[1], steps)
    else:
        series = [read_row(rows, place, name) for place in range(len(rows))]
        _require_same_channels(series, name)
        packed = PackedSeries.of(series)
    return (packed if all_finite(packed.steps) else _without_padding(packed, name)).split()


def refuse_channels_first(data: Any, name: str) -> None:
    """Arrays of aeon and sktime are series x channels x steps, which would warp the channels."""
    shape: Any = getattr(data, "shape", ())
    if len(shape) == 3 and shape[2] >= max(2 * shape[1], 20):
        raise ValueError(
            f"{name} has the shape {tuple(shape)}, which is read as series x steps x channels. If "
            f"its channels come first, as in aeon, pass {name}.transpose(0, 2, 1). If there really "
            f"are {shape[2]} channels, pass list({name})"
        )


def is_sequence_type(kind: type) -> bool:
    is_scalar = issubclass(kind, str | bytes | np.generic)
    return not is_scalar and (issubclass(kind, Sequence) or hasattr(kind, "__array__"))


def read_row(rows: NDArray[Any], place: int, name: str) -> NDArray[Any]:
    """Return a row as steps x channels, with any padding.

    In a table whose cells are sequences, each column is a channel, unless there is only one.
    """
    row, name = rows[place], f"{name}[{place}]"
    if not is_sequence_type(type(row)):
        raise ValueError(
            f"{name} is {shown(row)}, not a sequence of numbers; pass one series as [series]"
        )
    if rows.ndim == 2 and len(row) and is_sequence_type(type(row[0])):
        steps = _numbers(row[0], name) if len(row) == 1 else _numbers(row, name).T
    else:
        steps = _numbers(row, name)
    if steps.size == 0:
        raise ValueError(f"{name} is empty; a series needs at least one step")
    if steps.ndim not in (1, 2):
        raise ValueError(f"{name} must be steps, or steps x channels; got shape {steps.shape}")
    return steps.reshape(len(steps), -1)


def _numbers(sequence: Any, name: str, depth: int = 2) -> NDArray[Any]:
    """Convert up to ``depth`` levels of sequences, with NaN for a missing number."""
    refuse_masked(sequence, name)
    first = sequence
    for _ in range(depth):
        first = first[0] if isinstance(first, list | tuple) and first else None
    if isinstance(first, list | tuple):  # NumPy would unfold a tree whose branches are shared
        raise ValueError(f"{name} is nested too deeply; a series is steps, or steps x channels")
    try:
        values = np.asarray(for_numpy(sequence))
    except ValueError:  # its parts differ in length
        values = np.fromiter(sequence, object)
    if values.dtype.kind in "biuf":
        return values
    if values.dtype.kind != "O" or values.ndim == 0:
        raise ValueError(f"{name} must hold real numbers, not {values.dtype}")
    parts = [_part(item, f"{name}[{place}]", depth - 1) for place, item in enumerate(values)]
    shapes = {part.shape for part in parts if part is not None}
    if len(shapes) > 1:
        raise ValueError(f"{name} must have a number for each channel at every step")
    gap = np.full(shapes.pop() if shapes else (), np.nan)
    return np.array([gap if part is None else part for part in parts], np.float64)


def _part(item: Any, name: str, depth: int) -> Any:
    """Return a number or a step as NumPy's, or None if it is missing."""
    if isinstance(item, Real | np.bool_):
        try:
            return np.float64(item)
        except OverflowError:
            raise ValueError(f"{name} is too large for float64") from None
    if type(item).__name__ in GAP_TYPES:
        return None
    if depth == 0 or not is_sequence_type(type(item)):
        raise ValueError(f"{name} is {shown(item)}; a number is needed")
    return _numbers(item, name, depth)


def _require_same_channels(series: list[NDArray[Any]], name: str) -> None:
    for place, steps in enumerate(series):
        if steps.shape[1] != series[0].shape[1]:
            raise ValueError(
                f"{name}[{place}] has {steps.shape[1]} channels, but {name}[0] has "
                f"{series[0].shape[1]}; a series is steps x channels"
            )


def _without_padding(packed: PackedSeries, name: str) -> PackedSeries:
    """Drop the steps of NaN that end a series, and refuse any other value that is not finite."""
    offsets, steps = packed
    ends = np.where(np.isnan(steps).all(axis=1), 0, np.arange(1, len(steps) + 1))
    ends = np.maximum.reduceat(ends, offsets[:-1])
    if not ends.all():
        raise ValueError(f"{name}[{ends.argmin()}] is all NaN; a series needs at least one step")
    is_kept = np.arange(len(steps)) < np.repeat(ends, np.diff(offsets))
    faulty = ~np.isfinite(steps) & is_kept[:, None]
    if faulty.any():
        step, channel = divmod(int(faulty.argmax()), steps.shape[1])
        row = np.searchsorted(offsets, step, side="right") - 1
        place = f"{row}, {step - offsets[row]}" + f", {channel}" * (steps.shape[1] > 1)
        raise ValueError(
            f"{name}[{place}] is {shown(steps[step, channel])}; values must be finite, except "
            "that steps with NaN in every channel may pad the end of a series"
        )
    return PackedSeries(np.append(0, np.cumsum(ends - offsets[:-1])), steps[is_kept])
