from dataclasses import dataclass
from typing import Any

from dbl._inputs.frames import read_raw_rows
from dbl._types import Points
from dbl.metrics._base import Metric


@dataclass(frozen=True)
class RawRows(Metric):
    """Stands for a metric that is learned. It only reads: numbers, times, text and gaps."""

    _allows_gaps = True
    _averages_rows = True
    is_metric = True

    def _read(self, data: Any, name: str) -> Points:
        return read_raw_rows(data, name)
