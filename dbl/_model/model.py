"""A model: from points to their membership, and on to predictions."""

from dataclasses import dataclass
from typing import Any

from dbl import _core
from dbl._caching import cached_property
from dbl._model.encoder import Embedding
from dbl._model.labels import ClassLabels, TargetLabels
from dbl._model.membership import DEFAULT_SHARPNESS, Membership
from dbl._search import Search
from dbl._types import Floats, Integers, Points


@dataclass(frozen=True)
class UnlabelledModel:
    """The first half of a model, which gives the membership P."""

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


@dataclass(frozen=True)
class Model:
    """A whole model, h(x) = P(x) L."""

    unlabelled: UnlabelledModel
    labels: ClassLabels | TargetLabels

    def classify(self, points: Points, threads: int) -> Integers:
        """Return the number of each point's most probable class."""
        return self._core_model.classify(self.unlabelled.search.metric._encode(points), threads)

    def values(self, points: Points, threads: int) -> Floats:
        """Return a row for each point: the class probabilities, or the predicted outputs."""
        return self._core_model.values(self.unlabelled.search.metric._encode(points), threads)

    def record(self, n_columns: int | None) -> dict[str, Any]:
        """Return the record of the core's model, except for the metric and the points."""
        first_half = self.unlabelled
        return {
            "n_columns": n_columns,
            "n_neighbors": int(first_half.k),
            "weights": first_half.weighting.name,
            "sharpness": float(first_half.sharpness),
            "embedding": first_half.embedding and first_half.embedding.record(),
            "labels": self.labels.record(),
        }

    @cached_property
    def _core_model(self) -> _core.Model:
        """It shares the search's index, and borrows the arrays of the labels."""
        search, embedding = self.unlabelled.search, self.unlabelled.embedding
        n_columns = search.n_columns if embedding is None else embedding.scaling.least_width()
        return _core.Model(self.record(n_columns), search.index)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.unlabelled, self.labels)
