"""The first half of a model: from points to their membership."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dbl import _core
from dbl._batches import chunks
from dbl._search import Search
from dbl._types import Points
from dbl.models._learning.features import Embedding
from dbl.models._membership import DEFAULT_SHARPNESS, Membership
from dbl.models._parliament import Parliament

BATCH_NEIGHBOURS = 2**21


@dataclass(frozen=True)
class Geometry:
    search: Search
    """Of the parliament."""
    k: int
    weighting: _core.Weights
    sharpness: float = DEFAULT_SHARPNESS
    embedding: Embedding | None = None
    """The learned metric, if any."""

    def parliament(self) -> Parliament:
        return Parliament(self.search.metric, self.search.points, np.arange(len(self.search)))

    def embedded(self, points: Points, threads: int) -> Points:
        return points if self.embedding is None else self.embedding.apply(points, threads)

    def membership(self, points: Points, threads: int) -> Membership:
        nearest = self.search.nearest(self.embedded(points, threads), self.k, threads)
        return Membership(*nearest, self.weighting, self.sharpness)

    def predict(self, points: Points, threads: int, use: Callable[[Membership], Any]) -> Any:
        """Apply a function to the membership in batches, so that memory follows the results."""
        count, step = points.shape[0], max(BATCH_NEIGHBOURS // self.k, 1024)
        if count <= step:
            return use(self.membership(points, threads))
        results = None
        for some in chunks(count, step):
            own = use(self.membership(points[some], threads))
            results = np.empty((count, *own.shape[1:]), own.dtype) if results is None else results
            results[some] = own
        return results
