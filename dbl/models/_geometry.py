"""The first half of a model: from points to their membership."""

from dataclasses import dataclass

from dbl import _core
from dbl._search import Search
from dbl._types import Points
from dbl.models._learning.features import Embedding
from dbl.models._membership import DEFAULT_SHARPNESS, Membership


@dataclass(frozen=True)
class Geometry:
    search: Search
    """Of the parliament."""
    k: int
    weighting: _core.Weights
    sharpness: float = DEFAULT_SHARPNESS
    embedding: Embedding | None = None
    """The learned metric, if any."""

    def embedded(self, points: Points, threads: int) -> Points:
        return points if self.embedding is None else self.embedding.apply(points, threads)

    def membership(self, points: Points, threads: int) -> Membership:
        nearest = self.search.nearest(self.embedded(points, threads), self.k, threads)
        return Membership(*nearest, self.weighting, self.sharpness)
