"""The rows that a stream keeps to learn from again. No file gets them."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dbl._batches import ranks_within
from dbl._inputs.matrices import stacked
from dbl._model.model import AnyModel
from dbl._model.reference import in_blocks
from dbl._types import Floats, Integers, Points
from dbl.models._descent.lessons import Lesson
from dbl.models._descent.student import Student
from dbl.models._rows import Batch, relative_weights
from dbl.models._truth import Truth

RESERVED_SHARE = 0.25
"""The share of a reservoir that the classes divide equally, so that none is lost."""


@dataclass(frozen=True)
class StreamRows:
    """Private copies of some rows of positive weight."""

    points: Points
    truth: Truth
    weights: Floats
    """The user's, without any class weights."""
    numbers: Integers
    """Among all the rows that the model was given, ascending."""
    priorities: Floats
    """Uniform from 0 to 1. The rows with the lowest are kept longest."""

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, places: Integers) -> "StreamRows":
        columns = (self.weights[places], self.numbers[places], self.priorities[places])
        return StreamRows(self.points[places], self.truth.take(places), *columns)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """The last part has all the classes, and the settings that count."""
        truth = parts[-1].truth.take(slice(0)).joined([part.truth for part in parts])
        columns = zip(
            *((part.weights, part.numbers, part.priorities) for part in parts), strict=True
        )
        return cls(stacked([part.points for part in parts]), truth, *map(np.concatenate, columns))

    @classmethod
    def of(cls, batch: Batch, unit: float, first_number: int, random: np.random.Generator) -> Self:
        """Copy the rows that have any weight."""
        places = np.flatnonzero(relative_weights(batch, unit) > 1e-100)
        points = batch.points[places]
        if points.ndim == 1 and len(points) and isinstance(points[0], np.ndarray):
            points = np.fromiter(map(np.copy, points), object)  # a view would keep all its batch
        columns = (batch.weights[places], first_number + places, random.random(len(places)))
        return cls(points, batch.truth.take(places), *columns)

    def batch(self, reader: Any, threads: int) -> Batch:
        """Return them as a fit reads them, numbered from 0."""
        columns = (self.truth, self.weights, None, np.arange(len(self)), threads)
        return Batch(self.points, self.points, reader, *columns)

    def without(self, numbers: Integers) -> "StreamRows":
        return self.take(np.flatnonzero(~np.isin(self.numbers, numbers)))

    def relative_weights(self, unit: float) -> Floats:
        return self.weights / unit * self.truth.weight_factors()

    def lesson(self, student: Student, unit: float, threads: int) -> Lesson:
        return Lesson(
            student.features(self.points, threads), self.truth, self.relative_weights(unit)
        )

    def losses(self, model: AnyModel, labels: Any, threads: int) -> Floats:
        """Return the model's on each row, in the unit that goes with these labels."""
        blocks = in_blocks(model, self.points)
        return np.concatenate(
            [
                self.truth.take(some).losses(model.values(block, threads), labels)
                for some, block in blocks
            ]
        )

    def class_names(self, classes: Integers) -> list[Any]:
        """A class's number changes when others arrive, and its name does not."""
        labels = getattr(self.truth, "labels", None)
        return [None] if labels is None else labels.classes[classes].tolist()

    def class_counts(self) -> Counter[Any]:
        classes, counts = np.unique(self.classes(), return_counts=True)
        return Counter(dict(zip(self.class_names(classes), counts.tolist(), strict=True)))

    def classes(self) -> Integers:
        """Return the class of each row. A regressor's are all of one."""
        classes = self.truth.main_classes()
        return np.zeros(len(self), np.int64) if classes is None else classes


@dataclass(frozen=True)
class Reservoir:
    """A uniform sample of a stream, with further rows of its rare classes."""

    rows: StreamRows
    threshold: float = 1
    """Every row of the stream whose priority is below this is here."""

    @property
    def is_complete(self) -> bool:
        return self.threshold == 1

    def with_rows(self, new: StreamRows) -> "Reservoir":
        """Add the latest rows, once each. It is a uniform sample again after ``within``."""
        old = self.rows.take(np.flatnonzero(self.rows.numbers < new.numbers[0]))
        return replace(self, rows=StreamRows.joined([old, new]))

    def within(self, size: int) -> "Reservoir":
        """Keep about so many rows at most. The size must not grow from one call to the next."""
        if len(self.rows) <= size and self.is_complete:
            return self
        priorities, classes = self.rows.priorities, self.rows.classes()
        n_uniform = min(int((1 - RESERVED_SHARE) * size), len(priorities) - 1)
        threshold = min(self.threshold, float(np.partition(priorities, n_uniform)[n_uniform]))
        quota = 2 + int(RESERVED_SHARE * size) // len(np.unique(classes))
        is_kept = (priorities < threshold) | (ranks_within(classes, priorities) < quota)
        return Reservoir(self.rows.take(np.flatnonzero(is_kept)), threshold)

    def weighted(self) -> StreamRows:
        """Return the rows, each also with the weight of those that it stands for."""
        if self.is_complete:
            return self.rows
        classes = self.rows.classes()
        chances = np.full(classes.max() + 1, self.threshold)
        np.maximum.at(chances, classes, self.rows.priorities)
        return replace(self.rows, weights=self.rows.weights / chances[classes])
