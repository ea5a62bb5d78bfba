"""What further descent needs of a model, whether a committee or a single parliament."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from dbl._batches import chunks
from dbl._model.embedding import Features
from dbl._model.reference import BLOCK_VALUES
from dbl._types import Floats, Integers, Points, Singles
from dbl.models._descent.lessons import Lesson, Pace

EASY_ROW = 0.1
"""What a row that the model gets right is needed, beside 1 for a row with the mean miss."""

Parameters = tuple[Any, ...]
"""Arrays, dense or sparse. A weighted mean of those of one student's descents is a model again."""


class Student(ABC):
    """An immutable model whose map, representatives and labels can all move."""

    model: Any

    @abstractmethod
    def images(self, features: Points, threads: int) -> Singles:
        """Return the rows in the space of the representatives."""

    @abstractmethod
    def values(self, features: Points, threads: int) -> Floats:
        """Return the class probabilities or the outputs."""

    @abstractmethod
    def descend(self, lesson: Lesson, pace: Pace, threads: int) -> Parameters: ...

    @abstractmethod
    def with_parameters(self, parameters: Parameters) -> Self: ...

    @abstractmethod
    def with_seats(self, lesson: Lesson, threads: int) -> Self:
        """Add a representative at each row, labelled as the nearest one is."""

    @abstractmethod
    def room(self, growth: float) -> int:
        """Return how many rows ``with_seats`` should get, if the rows have grown by this factor."""

    def features(self, points: Points, threads: int) -> Points:
        return self.model.embedding.features(points).matrix(np.arange(points.shape[0]), threads)

    def after(self, lesson: Lesson, pace: Pace, threads: int) -> Self:
        return self.with_parameters(self.descend(lesson, pace, threads))

    def errors(self, lesson: Lesson, threads: int) -> Floats:
        """Return the loss of each row, in a unit that all descents of this student share."""
        blocks = map(lesson.take, chunks(len(lesson), 1 + BLOCK_VALUES // self.model.n_outputs))
        labels = self.model.labels
        return np.concatenate(
            [b.truth.losses(self.values(b.features, threads), labels) for b in blocks]
        )

    def needs(self, lesson: Lesson, threads: int) -> Floats:
        return needs_of(self.errors(lesson, threads), lesson.weights)


def needs_of(losses: Floats, weights: Floats) -> Floats:
    """Return how much there is to learn from each row, whatever its weight."""
    misses = np.sqrt(losses) + 1e-9
    needs: Floats = EASY_ROW + misses / np.average(misses, weights=weights)
    return needs


def embed(features: Points, factor: Singles | None, rank: int, threads: int) -> Singles:
    everyone: Integers = np.arange(features.shape[0])
    return Features.of(features).embed(everyone, factor, rank, threads)
