"""One stretch of descent in a stream: on the newest rows, the kept ones and any anchors."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from dbl._types import Floats, Integers
from dbl.models._descent.ballast import Ballast, Census
from dbl.models._descent.lessons import Lesson, Pace
from dbl.models._descent.referee import Referee
from dbl.models._descent.strata import Strata
from dbl.models._descent.student import Student
from dbl.models._learning.examples import tempered
from dbl.models._learning.tasks import without_wild_values
from dbl.models._stream.rows import Reservoir, StreamRows

MOST_DRAWS_A_ROW, FEWEST_DRAWS_A_ROW = 16, 2
"""For each new row. They fall as the reservoir comes to hold less of the stream."""
DRAWS_FOR_NEWS, FEWEST_REPLAYED = 2**16, 2**13
SPEED = 0.5
SHARE_OF_NEWS = 0.1
"""The rows of new classes and categories are at first shown at least this often."""
CHECKED_SHARE, MOST_CHECKED, STAGES = 0.2, 2000, 3


@dataclass(frozen=True)
class Practice:
    """What a student practises on. The reservoir has had its share of the new rows already."""

    new: StreamRows
    reservoir: Reservoir
    anchors: Lesson | None
    unit: float
    n_rows: int
    random: np.random.Generator
    threads: int

    def on_news(self, student: Student, classes: Integers, features: Integers) -> Student:
        """Learn these classes and features: first at all, and then at their true share."""
        n_draws = max(self._n_draws, min(DRAWS_FOR_NEWS, MOST_DRAWS_A_ROW * self.n_rows)) // 2
        lesson = self._mixed(student)
        student = student.after(
            _stressed(lesson, classes, features), self._pace(n_draws, 1, self._speed), self.threads
        )
        return student.after(lesson, self._pace(n_draws, self._speed, 0), self.threads)

    def on_more_rows(self, student: Student, allowance: float) -> Student:
        """Some new rows are left out, to stop a descent that only learns the others by heart."""
        count = min(int(CHECKED_SHARE * len(self.new)), MOST_CHECKED)
        checked = self.new.take(np.sort(self.random.permutation(len(self.new))[:count]))
        reservoir = replace(self.reservoir, rows=self.reservoir.rows.without(checked.numbers))
        others = replace(self, new=self.new.without(checked.numbers), reservoir=reservoir)
        lesson = others._mixed(student)
        checks = checked.lesson(student, self.unit, self.threads) if count else None
        referee = Referee(student, checks, self.threads, allowance)
        for speeds in pairwise(np.linspace(self._speed, 0, STAGES + 1)):
            pace = self._pace(self._n_draws // STAGES, *speeds)
            parameters = student.descend(lesson, pace, self.threads)
            student = student.with_parameters(parameters)
            referee.watch(student, parameters)
        return referee.best

    @property
    def _n_draws(self) -> int:
        each = max(MOST_DRAWS_A_ROW * self.reservoir.threshold**0.5, FEWEST_DRAWS_A_ROW)
        return int(len(self.new) * each)

    @property
    def _speed(self) -> float:
        """It falls in a long stream, so that the noise of the steps does too."""
        return float(SPEED * self.reservoir.threshold**0.25)

    def _pace(self, n_draws: int, first_speed: float, last_speed: float) -> Pace:
        return Pace(max(n_draws, 64), first_speed, last_speed, self.n_rows, self.random)

    def _mixed(self, student: Student) -> Lesson:
        """Return rows that stand for the whole stream. New ones do so where they are alike."""
        replayed = self.reservoir.within(max(self._n_draws, FEWEST_REPLAYED)).weighted()
        lesson = replayed.lesson(student, self.unit, self.threads)
        lesson = lesson if self.anchors is None else lesson.joined(self.anchors)
        lesson, kept_share = lesson.scaled(1 / lesson.weights.sum()), self.reservoir.threshold
        if not self.reservoir.is_complete:
            newest = self._balanced(student, lesson).scaled(1 - kept_share)
            lesson = lesson.scaled(kept_share).joined(newest)
        truth: Any = lesson.truth
        if truth.main_classes() is None:
            truth = truth.with_values(without_wild_values(truth.values))
        return replace(lesson, truth=truth, weights=tempered(lesson.weights / lesson.weights.max()))

    def _balanced(self, student: Student, replay: Lesson) -> Lesson:
        """Return the new rows, with replayed ones of the kinds that they lack."""
        replay, threads = replay.take(self.random.permutation(len(replay))), self.threads
        strata = Strata.of_sample(student, replay, threads)
        new = self.new.lesson(student, self.unit, threads)
        of_replay = strata.of(replay, threads)
        shares = Census.of(of_replay, replay.weights, len(strata)).shares(strata.n_labels)
        ballast = Ballast(replay, of_replay, np.empty(0, np.int64))
        return ballast.balanced(new, strata.of(new, threads), shares)[0]


def _stressed(lesson: Lesson, classes: Integers, features: Integers) -> Lesson:
    is_news = abs(lesson.features[:, features]).sum(axis=1) > 0
    if (main_classes := lesson.truth.main_classes()) is not None:
        is_news |= np.isin(main_classes, classes)
    share = lesson.weights[is_news].sum() / lesson.weights.sum()
    factors: Floats = np.where(is_news, max(SHARE_OF_NEWS / max(share, 1e-100), 1), 1)
    return lesson.scaled(factors)
