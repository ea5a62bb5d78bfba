"""The choice among metrics and shapes of the label matrix, on the training rows alone."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dbl.bounds._shapes import Shape
from dbl.models._counted import NO_ROWS
from dbl.models._evidence import Tally
from dbl.models._job import Job
from dbl.models._learning.trials import Fold, make_folds
from dbl.models._shapes import Shapes

PATIENCE = 3
"""rank="auto" stops after so many ranks in a row that did no better than a lower one."""

Judge = Callable[[Shape], float]
Advance = Callable[[float], object]


class Choice(NamedTuple):
    scores: list[dict[Shape, float]]
    """For each metric. The least wins, and the first of equals."""

    @property
    def metric_scores(self) -> Any:
        return np.array([min(own.values()) for own in self.scores])

    @property
    def place(self) -> int:
        return int(self.metric_scores.argmin())

    @property
    def shape(self) -> Shape:
        scores = self.scores[self.place]
        return min(scores, key=scores.__getitem__)


def choose(job: Job, shapes: Shapes, by_bound: bool, advance: Advance) -> Choice:
    """``advance`` takes shares of the work on one metric."""
    folds, seed = ([] if by_bound else _make_folds(job)), int(job.side_random.integers(2**63))
    width, scores = job.space.width_seen(job.voters), []
    for place in range(len(job.metrics)):
        judge = _by_bound(job, shapes, place) if by_bound else _by_folds(job, place, folds, seed)
        scores.append(_scan(shapes, width, judge))
        advance(1)
    return Choice(scores)


def _scan(shapes: Shapes, width: int, judge: Judge) -> dict[Shape, float]:
    scores, best, tried_since = dict[Shape, float](), math.inf, set[int]()
    for shape in shapes.grid:
        if shapes.is_ladder and shape.rank is not None:
            tried_since.add(shape.rank)
            if shape.rank >= width or len(tried_since) > PATIENCE + 1:
                break
        scores[shape] = judge(shape)
        if shape.rank is not None and scores[shape] < best:
            best, tried_since = scores[shape], {shape.rank}
    return scores


def _make_folds(job: Job) -> list[Fold]:
    """Rows that fitted a metric would flatter it. Too few rows judge themselves."""
    order = job.side_random.permutation(len(job.voters))
    is_fresh = ~np.isin(job.voters.rows, job.fitted_rows)
    folds = [
        Fold(np.sort(fit), check[is_fresh[check]])
        for fit, check in make_folds(job.voters.groups, order, job.side_random)
    ]
    return [fold for fold in folds if len(fold.check)] or [Fold(np.sort(order), order)]


def _by_folds(job: Job, place: int, folds: list[Fold], seed: int) -> Judge:
    trials = []
    for fit, check in folds:
        # The same seed for every metric, so that luck cancels.
        draft = job.draft(place, job.voters.take(fit), np.random.default_rng(seed))
        rows = job.voters.rows[check]
        trials.append((job.space.election(draft), draft.near(rows), rows))
    weights = np.concatenate([job.voters.weights[fold.check] for fold in folds])

    def judge(shape: Shape) -> float:
        errors = [job.space.errors(near, elect(shape), rows) for elect, near, rows in trials]
        return float(np.sum(np.concatenate(errors) * (weights / weights.sum())))

    return judge


def _by_bound(job: Job, shapes: Shapes, place: int) -> Judge:
    draft = job.draft(place, job.voters, job.side_random)
    elect, tally = job.space.election(draft), Tally.of(job, draft, len(shapes.grid))
    if tally is None:
        raise ValueError(f"selection='bound' has no row to count: {NO_ROWS}")
    return lambda shape: float(tally.summarise(elect(shape), shape, 0).objective())
