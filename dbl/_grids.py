"""Rounding to binary grids, whose points a model file holds in few bits."""

from collections.abc import Callable
from typing import Any

import numpy as np


def to_grid(values: Any, exponents: Any, rounding: Callable[[Any], Any] = np.rint) -> Any:
    """Round to multiples of 2 to these powers. What would overflow stays as it is."""
    with np.errstate(over="ignore", under="ignore"):
        rounded = np.ldexp(rounding(np.ldexp(values, -exponents)), exponents)
    return np.where(np.isfinite(rounded), rounded, values) + 0.0  # which makes no zero negative


def to_bits(values: Any, bits: int, rounding: Callable[[Any], Any] = np.rint) -> Any:
    """Round to so many significant bits."""
    return to_grid(values, np.frexp(values)[1] - bits, rounding)
