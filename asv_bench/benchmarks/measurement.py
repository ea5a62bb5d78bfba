"""The base of the benchmarks whose one run gives several figures."""

import hashlib
import json
import math
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

THREADS = 2
"""What dbl and every peer may use."""

IS_QUICK = "DBL_QUICK" in os.environ
"""A quick pass shows that each benchmark runs. It takes one case of each, on fewer rows."""

SEEDS = range(1 if IS_QUICK else 3)

Figures = dict[str, float]
"""What one case measured, by name. A figure that does not apply is left out."""


class Column(NamedTuple):
    """How a table shows a figure. The title is also its unit in asv."""

    title: str
    form: str
    """A format specification, such as ``".1%"``."""


def sized(count: int) -> int:
    """Return a number of rows, or a small part of it in a quick pass."""
    return count // 50 if IS_QUICK else count


def mean_figures(runs: Iterable[Figures]) -> Figures:
    runs = list(runs)
    return {name: fmean(run[name] for run in runs) for name in runs[0]}


class Measurement(ABC):
    """A benchmark with a method ``track_NAME`` for each of its ``columns``.

    asv starts a new process for each figure. So the first one calls ``measure``, and leaves the
    results in a file for the others.
    """

    columns: dict[str, Column]
    param_names: list[str] = []
    params: list[list[Any]] = []
    timeout = 1800

    def __init_subclass__(cls) -> None:
        if IS_QUICK and cls.params:
            cls.params = [cls.params[0][:1], *cls.params[1:]]
        for name, column in cls.columns.items():
            setattr(cls, f"track_{name}", _tracker(name, column))

    @abstractmethod
    def measure(self, *case: Any) -> Figures:
        """Raise NotImplementedError to skip the case."""

    def setup_cache(self) -> None:  # noqa: B027
        """Because this exists, asv gives all processes of one run the same working folder."""

    def setup(self, *case: Any) -> None:
        path = Path(hashlib.sha256(repr((type(self), case)).encode()).hexdigest())
        if not path.exists():
            with threadpool_limits(THREADS):
                time.sleep(0 if IS_QUICK else 0.3)  # the threads that BLAS starts spin for a while
                path.write_text(json.dumps(self.measure(*case), default=float))
        self.figures = json.loads(path.read_text())
        assert self.figures.keys() <= self.columns.keys()


def _tracker(name: str, column: Column) -> Callable[..., float]:
    def track(self: Measurement, *case: Any) -> float:
        return self.figures.get(name, math.nan)

    track.unit = column.title
    return track
