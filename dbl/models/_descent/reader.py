"""Which rows of a batch descent learns from, and which it leaves to the referee."""

from typing import Any, NamedTuple

from dbl._inputs.hashes import row_hashes
from dbl._types import Integers
from dbl.models._descent.ballast import Census
from dbl.models._descent.lessons import Lesson
from dbl.models._descent.strata import Strata
from dbl.models._rows import Batch, RowSource, relative_weights
from dbl.models._split import RowSplit

FEWEST_CHECKED, MOST_CHECKED, MOST_CHECKED_SHARE, FEWEST_CHECKED_GROUPS = 4000, 2**15, 0.1, 20


class Reader(NamedTuple):
    """Turns the training rows of a batch into a lesson. It travels to the workers."""

    strata: Strata
    skipped: Integers
    """The numbers of the rows that nothing may be learned from, ascending."""
    unit: float

    def places(self, batch: Batch) -> Integers:
        places = batch.places_without(self.skipped)
        return places[relative_weights(batch, self.unit)[places] > 1e-100]

    def read(self, batch: Batch) -> tuple[Lesson, Integers]:
        """All these rows are training rows. Their strata come second."""
        student, threads = self.strata.student, batch.threads
        features = student.features(batch.points_under(student.model.reader), threads)
        lesson = Lesson(features, batch.truth, relative_weights(batch, self.unit))
        return lesson, self.strata.of(lesson, threads)

    def survey(self, checks: "Checks", batch: Batch) -> Any:
        """Return the census of the batch, and its checked rows with their numbers."""
        if len(places := self.places(batch)) == 0:
            return None
        batch = batch.take(places)
        (lesson, strata), checked = self.read(batch), checks.places(batch)
        census = Census.of(strata, lesson.weights, len(self.strata))
        return census, [lesson.take(checked)], [batch.numbers[checked]]


class Checks(NamedTuple):
    """Picks the rows for the referee: a share of those outside the sample, in whole groups."""

    sampled: Integers
    share: float
    by_groups: bool

    @classmethod
    def of(cls, source: RowSource, split: RowSplit) -> "Checks":
        count = min(max(len(split.sampled), FEWEST_CHECKED), MOST_CHECKED)
        share = min(count / split.n_training, MOST_CHECKED_SHARE)
        return cls(split.sampled, share, share * (source.n_groups or 0) >= FEWEST_CHECKED_GROUPS)

    def places(self, batch: Batch) -> Integers:
        units: Any = batch.groups if self.by_groups else batch.numbers
        places = batch.places_without(self.sampled)
        return places[row_hashes(~units[places, None]) < self.share * 2.0**64]
