"""Columns that hold one number, rounded in several ways, such as 0.3 and 0.1 + 0.2."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbl._types import Floats

SINGLE_ERROR, DOUBLE_ERROR = 2 * 2.0**-23, 8 * 2.0**-52
"""A short computation moves a float32 and a float64 by at most these shares of the value."""


def are_constant(rows: Floats) -> NDArray[np.bool_]:
    """Mark the columns in which one number lies within the rounding error of every value."""
    lowest, highest = rows.min(axis=0), rows.max(axis=0)
    # This first test only saves time. It halves the values, since a range could overflow.
    is_narrow: NDArray[np.bool_] = highest / 2 - lowest / 2 <= 2 * SINGLE_ERROR * np.abs(highest)
    values = rows[:, is_narrow]
    offsets, errors = values - lowest[is_narrow], _rounding_errors(values)
    is_narrow[is_narrow] = (offsets - errors).max(axis=0) <= (offsets + errors).min(axis=0)
    return is_narrow


def _rounding_errors(values: Floats) -> Any:
    """Bound each value's error. One that fits float32 exactly counts as float32, in any array."""
    sizes = np.abs(values)
    with np.errstate(over="ignore", under="ignore"):
        is_single = values.astype(np.float32) == values
        errors = sizes * np.where(is_single, SINGLE_ERROR, DOUBLE_ERROR)
        steps = np.ldexp(1.0, np.frexp(sizes)[1] - np.where(is_single, 24, 53))
    # Counts, ids and times are whole. They are exact if their type holds every whole number of
    # their size, and otherwise off by one step of that type at most.
    return np.where(values % 1 == 0, np.minimum(errors, np.where(steps > 1, steps, 0.25)), errors)
