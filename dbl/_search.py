"""Search among validated points: what the index and the estimators share."""

from typing import Any

import numpy as np

from dbl import _core
from dbl._types import Floats, Integers, Points
from dbl.metrics import Metric


class Search:
    """A private copy of ``points[rows]``, with the core's index of it."""

    def __init__(
        self, metric: Metric, points: Points, rows: Integers, algorithm: str, threads: int
    ) -> None:
        if algorithm == "cover_tree" and not metric.is_metric:
            raise ValueError(
                f"the cover tree needs symmetry and the triangle inequality, which {metric!r} "
                "does not promise. Use algorithm='brute', or declare a function that has both "
                "with dbl.metrics.Custom(function, is_metric=True)"
            )
        self.metric = metric
        self.points = metric._keep(points, rows)
        self._layout = metric._layout(points)
        self.n_columns: int | None = points.shape[1] if points.ndim == 2 else None
        self._algorithm = algorithm
        self._build(threads)

    def _build(self, threads: int) -> None:
        # The core borrows this memory, and users see it as an attribute.
        values = self.points if isinstance(self.points, np.ndarray) else self.points.data
        values.flags.writeable = False
        metric, points = self.metric._record(), self.metric._encode(self.points)
        self.index = _core.Index(metric, points, self.n_columns or 0, self._algorithm, threads)

    def __len__(self) -> int:
        return int(self.points.shape[0])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "index"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._build(0)

    def read(self, queries: Any, name: str) -> Points:
        return self.metric._read_queries(queries, name, self.points)

    def require_comparable(self, queries: Points, name: str, holder: str) -> None:
        layout = self.metric._layout(queries)
        if None not in (layout, self._layout) and layout != self._layout:
            raise ValueError(f"{name} has {layout}, but {holder} has {self._layout}")

    def nearest(self, queries: Points, k: int, threads: int) -> tuple[Floats, Integers]:
        return self.index.search(self.metric._encode(queries), k, threads)[:2]

    def count_distances(self, queries: Any, k: int) -> int:
        """Return how many exact distances a search computes."""
        return self.index.search(self.metric._encode(self.read(queries, "queries")), k, 0)[2]
