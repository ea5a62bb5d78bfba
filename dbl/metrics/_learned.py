"""What stands for a metric that is learned. These only read the points, and never measure them."""

from dataclasses import dataclass
from typing import Any

from dbl._inputs.frames import read_raw_rows
from dbl._inputs.strings import read_strings, text_keys
from dbl._types import Points
from dbl.metrics._base import Metric


@dataclass(frozen=True)
class RawRows(Metric):
    """Reads rows of numbers, times, text and gaps."""

    _allows_gaps = True
    _averages_rows = True
    is_metric = True

    def _read(self, data: Any, name: str) -> Points:
        return read_raw_rows(data, name)


@dataclass(frozen=True)
class RawStrings(Metric):
    """Reads strings, whose n-grams have no letter case."""

    is_metric = True

    def _read(self, data: Any, name: str) -> Points:
        return read_strings(data, name)

    def _canonical(self, points: Points) -> Points:
        return text_keys(points)[:, None]
