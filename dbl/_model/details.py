"""What a model can tell of each row besides its prediction."""

from typing import NamedTuple

import numpy as np

from dbl._types import Floats, Integers, Singles


class LocalScale(NamedTuple):
    """How far off a regressor is likely to be at each point, as in the core's ``LocalScale``."""

    misses: Floats
    spread_gain: float = 0


NO_SCALE = LocalScale(np.empty(0))


class Details(NamedTuple):
    """Each field has a row for every point. The core's ``Details`` says what they mean."""

    values: Floats
    """The class probabilities, or the predicted outputs."""
    scales: Floats | None
    representatives: Integers
    distances: Floats
    shares: Floats
    unknown: Floats
    images: Singles


def greatest_of_rows(matrix: Floats) -> Floats:
    """NumPy reduces short rows ten times as slowly as it compares columns."""
    greatest: Floats = (
        matrix.max(axis=1)
        if matrix.shape[1] > 32 or len(matrix) < 8
        else np.ascontiguousarray(matrix.T).max(axis=0)
    )
    return greatest
