"""Descent on rows that are spread over many chunks, in rounds.

In a round, several lanes start from one model. Each passes it along some chunks, whose workers take
gradient steps on their own rows. The next model is the weighted mean of the lanes' results. All of
this follows from the chunks and the seed, so no scheduler and no number of workers can change it.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dbl._batches import added
from dbl._inputs.hashes import row_hashes
from dbl._types import Floats, Integers
from dbl.models._descent.ballast import Ballast, Census
from dbl.models._descent.lessons import Lesson, Pace
from dbl.models._descent.referee import Referee
from dbl.models._descent.strata import Strata
from dbl.models._descent.student import Student
from dbl.models._learning.examples import tempered
from dbl.models._rows import BATCH_ROWS, Batch, RowSource, relative_weights
from dbl.models._split import RowSplit

MOST_PASSES, ROWS_FOR_MOST_PASSES = 24, 125_000
"""Beyond these rows, the passes fall with the root of their number, down to one."""
LANE_ROWS = 3_000_000
"""Further lanes are opened only while each still meets so many rows in all the rounds."""
FEWEST_ROUNDS, MOST_ROUNDS = 16, 32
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


class Progress(NamedTuple):
    """The result of some lanes. Each parameter is multiplied by the weight of their rows."""

    sums: tuple[Any, ...]
    weight: float
    ballast: Ballast | None

    def mean(self) -> tuple[Any, ...]:
        return tuple(total / self.weight for total in self.sums)

    def __add__(self, other: Any) -> "Progress":
        return Progress(*added(tuple(self), tuple(other)))


class Leg(NamedTuple):
    """One chunk's turn in a lane."""

    first_speed: float
    last_speed: float
    seed: int


@dataclass(frozen=True)
class Round:
    """What all the legs of one round share. It travels to the workers."""

    student: Student
    reader: Reader
    shares: Floats
    ballast: Ballast
    n_rows: int

    def __call__(self, leg: Leg, before: Progress | None, chunk: Batch) -> Progress | None:
        random, threads = np.random.default_rng(leg.seed), chunk.threads
        places = random.permutation(self.reader.places(chunk))
        if len(places) == 0:
            return before
        student = self.student if before is None else self.student.with_parameters(before.mean())
        pieces = np.array_split(places, math.ceil(len(places) / BATCH_ROWS))
        speeds = np.linspace(leg.first_speed, leg.last_speed, len(pieces) + 1)
        weight, fresh = (0.0, None) if before is None else before[1:]
        for number, piece in enumerate(pieces):
            own, strata = self.reader.read(chunk.take(np.sort(piece)))
            weight += own.weights.sum()
            if number == 0:
                fresh = added(fresh, self._handful(student, own, strata, random, threads))
            lesson, own_share = self.ballast.balanced(own, strata, self.shares)
            lesson = replace(lesson, weights=tempered(lesson.weights / lesson.weights.max()))
            n_draws = int(len(own) / max(own_share, 0.5))
            pace = Pace(n_draws, speeds[number], speeds[number + 1], self.n_rows, random)
            parameters = student.descend(lesson, pace, threads)
            student = student.with_parameters(parameters)
        return Progress(tuple(np.float64(weight) * each for each in parameters), weight, fresh)

    def _handful(
        self,
        student: Student,
        own: Lesson,
        strata: Integers,
        random: np.random.Generator,
        threads: int,
    ) -> Ballast | None:
        """Renew up to half of the ballast, so that no row of it is learned by heart."""
        quotas = self.ballast.quotas
        if len(wanted := np.flatnonzero(quotas[strata])) == 0:
            return None
        own = own.take(wanted)
        needs = student.needs(own, threads)
        return replace(
            Ballast.drawn(own, strata[wanted], quotas // 2, needs, random), quotas=quotas
        )


def learn_from_chunks(
    first: Student,
    student: Student,
    source: RowSource,
    split: RowSplit,
    sample: Lesson,
    unit: float,
    random: np.random.Generator,
    threads: int,
) -> Student:
    """Return the best that the student becomes, or the ``first`` model if that stays better."""
    strata, n_rows = Strata.of_sample(first, sample, threads), split.n_training
    reader = Reader(strata, split.held, unit)
    census, parts, numbers = source.reduce(partial(reader.survey, Checks.of(source, split)))
    checked = parts[0].joined(*parts[1:])
    referee = Referee(first, checked if len(checked) else None, threads)
    reader = reader._replace(skipped=np.sort(np.concatenate([split.held, *numbers])))
    shares, needs = census.shares(strata.n_labels), first.needs(sample, threads)
    quotas = census.quotas(shares, sample)
    ballast = Ballast.drawn(sample, strata.of(sample, threads), quotas, needs, random)
    for lanes in plan_rounds(n_rows, source.n_chunks, source.n_passes, random):
        result = source.relay(Round(student, reader, shares, ballast, n_rows), lanes)
        if result is not None:
            student, ballast = (
                student.with_parameters(result.mean()),
                added(ballast, result.ballast),
            )
            referee.watch(student, result.mean())
        if referee.has_given_up:
            break
    return referee.best


def plan_rounds(
    n_rows: int, n_chunks: int, n_passes: int | None, random: np.random.Generator
) -> list[list[list[tuple[int, Leg]]]]:
    """Return for each round its lanes, and for each lane its chunks with their legs."""
    usual = math.ceil(MOST_PASSES * min(ROWS_FOR_MOST_PASSES / n_rows, 1) ** 0.5)
    n_passes = n_passes or usual
    order = np.concatenate([random.permutation(n_chunks) for _ in range(n_passes)])
    wanted = min(n_rows * n_passes // LANE_ROWS, len(order) // FEWEST_ROUNDS)
    n_lanes = min(max(wanted - wanted % 2, 2), n_chunks)
    turns = [order[first : first + n_lanes] for first in range(0, len(order), n_lanes)]
    speeds, rounds = np.linspace(1, 0, len(turns) + 1).tolist(), []
    for numbers in np.array_split(np.arange(len(turns)), min(len(turns), MOST_ROUNDS)):
        lanes: list[list[tuple[int, Leg]]] = [[] for _ in turns[numbers[0]]]
        for turn in numbers:
            for lane, chunk in zip(lanes, turns[turn].tolist(), strict=False):
                lane.append(
                    (chunk, Leg(speeds[turn], speeds[turn + 1], int(random.integers(2**63))))
                )
        rounds.append(lanes)
    return rounds
