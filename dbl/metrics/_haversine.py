from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from dbl._inputs.matrices import as_dense, read_matrix
from dbl._inputs.sequences import refuse_any
from dbl._types import Points
from dbl.metrics._base import Metric

_LIMITS = np.array([np.pi / 2, 2 * np.pi]) * (1 + 1e-6)
"""Of a latitude and a longitude. The slack admits a pole that was rounded to float32."""


@dataclass(frozen=True)
class Haversine(Metric, built_in=True):
    """The angle between two places on a sphere. Multiply it by 6,371 for kilometres on Earth.

    A place is a row of its latitude and its longitude, in radians. A latitude beyond a pole or a
    longitude beyond a full turn is refused, since it must be in degrees or in the wrong column.

    Examples
    --------
    >>> import dbl
    >>> import numpy as np
    >>> paris, london = np.radians([[48.86, 2.35], [51.51, -0.13]])
    >>> (6371 * dbl.Index([paris], "haversine").query([london], k=1)[0]).round()
    array([[343.]])
    """

    _aliases: ClassVar = {"haversine": ()}
    is_metric = True

    def _read(self, data: Any, name: str) -> Points:
        rows = read_matrix(data, name)
        if rows.shape[1] != 2:
            raise ValueError(
                f"{name} has {rows.shape[1]} columns, but a place has 2: latitude and longitude"
            )
        places = as_dense(rows).astype(np.float64, copy=False)
        rule = (
            "a place is a latitude and then a longitude, in radians; use numpy.radians on degrees"
        )
        refuse_any(np.abs(places) > _LIMITS, places, name, rule)
        return places

    def _canonical(self, points: Points) -> Points:
        """Bring the longitude within half a turn, and round away what that changed."""
        turns = np.rint(points / (2 * np.pi))  # 0 for a latitude
        return np.rint((points - 2 * np.pi * turns) * 2**40) / 2**40
