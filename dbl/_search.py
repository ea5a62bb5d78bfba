"""Search among validated points: what the index and the estimators share."""

from typing import Any

import numpy as np

from dbl._planning import FixedPlan
from dbl._types import Floats, Integers, Points
from dbl.metrics import Metric


class Search:
    """Owns a copy of ``points[rows]`` and the structure that searches it."""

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
        self._algorithm = algorithm
        self._build(threads)

    def _build(self, threads: int) -> None:
        # The core borrows this memory, and users see it as an attribute.
        values = self.points if isinstance(self.points, np.ndarray) else self.points.data
        values.flags.writeable = False
        if self._algorithm == "auto":
            self._plan = self.metric._plan(self.points, threads)
        else:
            tree = self._algorithm == "cover_tree"
            self._plan = FixedPlan(self.metric._build(self.points, tree, threads))

    def __len__(self) -> int:
        return int(self.points.shape[0])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_plan"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._build(0)

    def read(self, queries: Any, name: str) -> Points:
        return self.metric._read_queries(queries, name, self.points)

    def require_comparable(self, queries: Points, name: str, own_name: str) -> None:
        layout = self.metric._layout(queries)
        if None not in (layout, self._layout) and layout != self._layout:
            raise ValueError(f"{name} has {layout}, but {own_name} has {self._layout}")

    def nearest(self, queries: Points, k: int, threads: int) -> tuple[Floats, Integers]:
        distances, indices, _ = self._run(queries, k, threads)
        self.metric._check_distances(distances)
        return distances, indices

    def count_distances(self, queries: Any, k: int) -> int:
        """Return how many exact distances a search computes."""
        return self._run(self.read(queries, "queries"), k, 0)[2]

    def _run(self, queries: Points, k: int, threads: int) -> tuple[Floats, Integers, int]:
        searcher = self._plan.searcher(queries, k, threads)
        return searcher.search(self.metric._encode(queries), k, threads)
