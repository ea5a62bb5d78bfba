"""A model: from points to their membership, and on to predictions."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dbl import _core
from dbl._caching import cached_property
from dbl._model.committee import CommitteeModel
from dbl._model.details import NO_SCALE, Details, LocalScale
from dbl._model.embedding import Embedding
from dbl._model.labels import ClassLabels, TargetLabels
from dbl._model.membership import DEFAULT_SHARPNESS, Membership
from dbl._search import Search
from dbl._types import Floats, Integers, Points
from dbl.metrics import Metric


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

    @property
    def reader(self) -> Metric:
        """The metric that validates the points for this."""
        return self.search.metric if self.embedding is None else self.embedding.reader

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

    def __len__(self) -> int:
        return len(self.unlabelled.search)

    @property
    def embedding(self) -> Embedding | None:
        return self.unlabelled.embedding

    @property
    def reader(self) -> Metric:
        return self.unlabelled.reader

    @property
    def metric(self) -> Metric:
        return self.unlabelled.search.metric

    @property
    def k(self) -> int:
        return self.unlabelled.k

    @property
    def sharpness(self) -> float:
        return self.unlabelled.sharpness

    @property
    def representatives(self) -> Points:
        return self.unlabelled.search.points

    @property
    def chambers(self) -> Integers:
        return np.zeros(len(self), np.int64)

    @property
    def n_coordinates(self) -> int | None:
        return self.unlabelled.search.n_columns

    @property
    def n_outputs(self) -> int:
        return self._core_model.outputs()

    @property
    def is_factored(self) -> bool:
        labels = self.labels
        return len(labels.groups if isinstance(labels, ClassLabels) else labels.basis) > 0

    def with_embedding(self, embedding: Embedding) -> "Model":
        return Model(replace(self.unlabelled, embedding=embedding), self.labels)

    def label_matrix(self) -> Floats:
        if isinstance(self.labels, TargetLabels):
            return self.labels.whole()[:-1]
        return _core.predict_proba(Membership.of_labels(self.labels.n_rows), self.labels, 1)[:-1]

    def classify(self, points: Points, threads: int) -> Integers:
        """Return the number of each point's most probable class."""
        return self._core_model.classify(self._for_core(points), threads)

    def values(self, points: Points, threads: int) -> Floats:
        """Return a row for each point: the class probabilities, or the predicted outputs."""
        return self._core_model.values(self._for_core(points), threads)

    def details(
        self, points: Points, threads: int, k: int = 0, scale: LocalScale = NO_SCALE, width: int = 0
    ) -> Details:
        """Return the values with the k nearest, any local scales, and images of any width."""
        wanted = (*scale, k, width, threads)
        return Details(*self._core_model.details(self._for_core(points), *wanted))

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

    def _for_core(self, points: Points) -> Any:
        return self.embedding.for_core(points) if self.embedding else self.metric._encode(points)

    @cached_property
    def _core_model(self) -> _core.Model:
        """It shares the search's index, and borrows the arrays of the labels."""
        search, embedding = self.unlabelled.search, self.unlabelled.embedding
        n_columns = search.n_columns if embedding is None else embedding.least_width()
        return _core.Model(self.record(n_columns), search.index)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.unlabelled, self.labels)


AnyModel = Model | CommitteeModel
