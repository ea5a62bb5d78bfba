"""Descent on rows that are spread over many chunks, in rounds.

In a round, several lanes start from one model. Each passes it along some chunks, whose workers take
gradient steps on their own rows. The weighted mean of the lanes' results, carried on by momentum,
is the next model. All of this follows from the chunks and the seed, so no scheduler and no number
of workers can change it.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dbl._batches import added
from dbl._types import Floats, Integers
from dbl.models._descent.ballast import Ballast
from dbl.models._descent.lessons import Lesson, Pace
from dbl.models._descent.plan import Leg, plan_rounds
from dbl.models._descent.reader import Checks, Reader
from dbl.models._descent.referee import Referee
from dbl.models._descent.strata import Strata
from dbl.models._descent.student import Parameters, Student
from dbl.models._learning.examples import tempered
from dbl.models._rows import BATCH_ROWS, Batch, RowSource
from dbl.models._split import RowSplit


class Progress(NamedTuple):
    """The result of some lanes. Each parameter is multiplied by the weight of their rows."""

    sums: tuple[Any, ...]
    weight: float
    ballast: Ballast | None

    def mean(self) -> tuple[Any, ...]:
        return tuple(total / self.weight for total in self.sums)

    def __add__(self, other: Any) -> "Progress":
        return Progress(*added(tuple(self), tuple(other)))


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
        drawn = Ballast.drawn(own, strata[wanted], quotas // 2, student.needs(own, threads), random)
        return replace(drawn, quotas=quotas)


class Momentum:
    """Nesterov's, between rounds. A mean of many lanes is less noisy, and so can go further."""

    def __init__(self) -> None:
        self._last: Parameters = ()
        self._velocity: Parameters | None = None

    def beyond(self, mean: Parameters, n_lanes: int) -> Parameters:
        if self._last:
            share = np.float64(1 - n_lanes**-0.5)
            steps = tuple(new - old for new, old in zip(mean, self._last, strict=True))
            self._velocity = tuple(share * each for each in added(self._velocity, steps))
            mean = added(mean, self._velocity)
        self._last = mean
        return mean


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
    momentum = Momentum()
    for lanes in plan_rounds(n_rows, source.n_chunks, source.n_passes, random):
        result = source.relay(Round(student, reader, shares, ballast, n_rows), lanes)
        if result is not None:
            student = student.with_parameters(
                parameters := momentum.beyond(result.mean(), len(lanes))
            )
            ballast = added(ballast, result.ballast)
            referee.watch(student, parameters)
        if referee.has_given_up:
            break
    return referee.best
