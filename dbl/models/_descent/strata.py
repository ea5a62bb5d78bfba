"""Kinds of row: by class or by range of the target, and by region of the model's space."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dbl._search import euclidean_nearest
from dbl._types import Integers, Singles
from dbl.models._descent.lessons import Lesson
from dbl.models._descent.student import Student

USUAL_STRATA, TARGET_RANGES, MOST_REGIONS = 64, 8, 16


@dataclass(frozen=True)
class Strata:
    """Divides rows so that a chunk of sorted data lacks some strata, however it was sorted."""

    student: Student
    """As it was at first, so that a row stays in its stratum."""
    centres: Singles
    cuts: NDArray[Any]
    """Between the classes, or between the ranges of a regressor's first output."""

    @classmethod
    def of_sample(cls, student: Student, sample: Lesson, threads: int) -> Self:
        """The sample is in random order."""
        labels = _labels(sample)
        if labels.dtype.kind == "f":
            labels = np.quantile(labels, np.linspace(0, 1, TARGET_RANGES + 1)[1:], method="lower")
        cuts = np.unique(labels)[:-1]
        n_regions = min(max(USUAL_STRATA // (len(cuts) + 1), 1), MOST_REGIONS)
        return cls(student, student.images(sample.features[:n_regions], threads), cuts)

    @property
    def n_labels(self) -> int:
        return len(self.cuts) + 1

    def __len__(self) -> int:
        return self.n_labels * len(self.centres)

    def of(self, lesson: Lesson, threads: int) -> Integers:
        labels: Integers = np.searchsorted(self.cuts, _labels(lesson))
        if len(self.centres) == 1:
            return labels
        images = self.student.images(lesson.features, threads)
        regions = euclidean_nearest(self.centres, images, 1, threads)[1]
        return labels * len(self.centres) + regions[:, 0]


def _labels(lesson: Lesson) -> Any:
    classes = lesson.truth.main_classes()
    return lesson.truth.values[:, 0] if classes is None else classes
