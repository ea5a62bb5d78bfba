from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from dbl._inputs.series import PackedSeries, read_series, refuse_channels_first
from dbl._inputs.settings import is_integer
from dbl._types import Integers, Points
from dbl.metrics._base import Metric


@dataclass(frozen=True)
class DTW(Metric, built_in=True):
    """Dynamic time warping: the root of the summed squared differences along the best alignment.

    The points are time series of any lengths: the rows of a table, an array of series x steps x
    channels, or a list or column of sequences. Channels warp together, and NaN may pad the end of
    a series. It breaks the triangle inequality, so no tree can search it.

    An array with 20 channels or more, and at most half as many steps, is refused as one whose
    channels come first. Pass it as a list if it is meant so.

    Parameters
    ----------
    window : int, float or None, default=None
        How far an alignment may stray from the diagonal. An integer is a number of steps. A float
        from 0 to 1 is a share of the longer series' length, rounded up, so ``1`` is one step and
        ``1.0`` is no limit, as None is. For unequal lengths the band widens by their difference.

    Examples
    --------
    >>> import dbl
    >>> index = dbl.Index([[0, 1, 2, 2], [2, 1, 0]], dbl.metrics.DTW(window=1))
    >>> index.query([[0, 0, 1, 2, 5]], k=1)
    (array([[3.]]), array([[0]]))
    """

    window: int | float | None = None
    _is_share: bool = field(init=False, repr=False)
    """It keeps DTW(1) from being equal to DTW(1.0)."""

    _aliases: ClassVar = {"dtw": ()}
    _refuses_sparse_rows = True
    is_metric = False

    def __post_init__(self) -> None:
        window: Any = self.window
        if is_integer(window) and 0 <= window < 2**63:
            window = int(window)
        elif isinstance(window, float | np.floating) and 0 <= window <= 1:
            window = float(str(window))  # float() alone would make a float32 0.1 more than a tenth
        elif window is not None:
            raise ValueError(
                "window must be None, an integer number of steps that is not negative, or a float "
                f"from 0 to 1 for a share of the length; got {window!r}"
            )
        object.__setattr__(self, "window", window)
        object.__setattr__(self, "_is_share", isinstance(window, float))

    def _parameters(self) -> dict[str, Any]:
        return {"window": self.window}

    def _read(self, data: Any, name: str) -> Points:
        refuse_channels_first(data, name)
        return read_series(data, name)

    def _read_queries(self, data: Any, name: str, kept: Points) -> Points:
        """They need the channels of the points, so a mistaken layout cannot pass."""
        return read_series(data, name)

    def _keep(self, points: Points, rows: Integers) -> Any:
        return PackedSeries.of(points[rows])

    def _points_of(self, kept: Any) -> Points:
        return kept.split()

    def _encode(self, points: Points) -> Any:
        return points if isinstance(points, PackedSeries) else PackedSeries.of(points)

    def _canonical(self, points: Points) -> Points:
        """Drop the steps that repeat the last one, as they pad a series at no cost."""
        if len(points) == 0:
            return points
        offsets, steps = PackedSeries.of(points)
        is_new = np.append(True, (steps[1:] != steps[:-1]).any(axis=1))
        is_new[offsets[:-1]] = True
        ends = np.maximum.reduceat(is_new * np.arange(1, len(steps) + 1), offsets[:-1])
        return np.fromiter(map(steps.__getitem__, map(slice, offsets, ends)), object)

    def _layout(self, points: Points) -> str | None:
        if len(points) == 0:
            return None
        channels: int = points[0].shape[1]
        return f"series of {channels} channel" + "s" * (channels > 1)
