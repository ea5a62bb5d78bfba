"""The choice among metrics and constraints on the labels, on the training rows alone."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dbl.bounds._constraints import LabelConstraint
from dbl.models._constraints import ConstraintGrid
from dbl.models._counting import NO_ROWS, RowCounter
from dbl.models._labelling import SampleLabeller
from dbl.models._learning.trials import Fold, make_folds
from dbl.models._shaping import Advance, Shaper

PATIENCE = 3
"""rank="auto" stops after so many ranks in a row that did no better than a lower one."""

Score = Callable[[LabelConstraint], float]


class Choice(NamedTuple):
    """The winning metric and constraint, and the scores if there was anything to compare."""

    metric_index: int
    constraint: LabelConstraint
    metric_scores: Any = None
    constraint_scores: dict[LabelConstraint, float] | None = None
    """Under the winning metric."""


def choose(
    shaper: Shaper, grid: ConstraintGrid, random: np.random.Generator, advance: Advance
) -> Choice:
    """The least score wins, and the first of equals. Each metric advances the work by 1."""
    settings, training = shaper.settings, shaper.training
    obstacle = (
        "it holds rows out; use holdout=0" if len(shaper.split.held) else shaper.split.obstacle
    )
    if settings.selects_by_bound and obstacle:
        raise ValueError(
            f"selection='bound' needs a model that counts its training rows, but {obstacle}"
        )
    if not (settings.lists_metrics or grid.is_choice):
        return Choice(0, grid.constraints[0])
    folds = [] if settings.selects_by_bound else _make_folds(shaper, random)
    seed, scores = int(random.integers(2**63)), []
    width = shaper.sample.truth.take(training.places).width_seen(training.weights)
    for index in range(len(shaper.metrics)):
        # The same seed for every metric, so that luck cancels.
        score = _by_folds(shaper, index, folds, seed) if folds else _by_bound(shaper, index, grid)
        scores.append(_scan(grid, width, score))
        advance(1)
    metric_scores = np.array([min(by_constraint.values()) for by_constraint in scores])
    winner = int(metric_scores.argmin())
    best = min(scores[winner], key=scores[winner].__getitem__)
    return Choice(winner, best, metric_scores, scores[winner])


def _scan(grid: ConstraintGrid, width: int, score: Score) -> dict[LabelConstraint, float]:
    scores, best, tried_since = dict[LabelConstraint, float](), math.inf, set[int]()
    for constraint in grid.constraints:
        rank = constraint.rank
        if grid.is_ladder and rank is not None:
            tried_since.add(rank)
            if rank >= width or len(tried_since) > PATIENCE + 1:
                break
        scores[constraint] = score(constraint)
        if rank is not None and scores[constraint] < best:
            best, tried_since = scores[constraint], {rank}
    return scores


def _make_folds(shaper: Shaper, random: np.random.Generator) -> list[Fold]:
    """Rows that fitted a metric would flatter it, so they score only if no others are left."""
    training = shaper.training
    order = random.permutation(len(training))
    is_fresh = ~np.isin(shaper.sample.numbers[training.places], shaper.split.for_metrics)
    folds = [
        Fold(np.sort(fit), check[is_fresh[check]])
        for fit, check in make_folds(training.groups, order)
    ]
    return [fold for fold in folds if len(fold.check)] or [Fold(np.sort(order), order)]


def _by_folds(shaper: Shaper, metric_index: int, folds: list[Fold], seed: int) -> Score:
    sample, training, trials = shaper.sample, shaper.training, []
    for fit, check in folds:
        shaped = shaper.shape(metric_index, training.take(fit), np.random.default_rng(seed))
        places = training.places[check]
        near = sample.membership(shaped.unlabelled, places)
        trials.append((SampleLabeller(shaper, shaped), near, sample.truth.take(places)))
    weights = np.concatenate([training.weights[fold.check] for fold in folds])

    def score(constraint: LabelConstraint) -> float:
        errors = [
            truth.errors(near, labeller.labels(constraint), sample.threads)
            for labeller, near, truth in trials
        ]
        return float(np.sum(np.concatenate(errors) * (weights / weights.sum())))

    return score


def _by_bound(shaper: Shaper, metric_index: int, grid: ConstraintGrid) -> Score:
    # A random or a given parliament, as this needs, draws nothing further.
    shaped = shaper.shape(metric_index, shaper.training, np.random.default_rng(0))
    labeller, counter = SampleLabeller(shaper, shaped), RowCounter.of(shaper, shaped, shaper.sample)

    def score(constraint: LabelConstraint) -> float:
        labels = labeller.labels(constraint)
        sums = counter.sums(shaper.sample, labels)
        if (summary := sums.summarise(shaper, shaped, labels, constraint, grid, 0)) is None:
            raise ValueError(f"selection='bound' has no row to count: {NO_ROWS}")
        return float(summary.objective())

    return score
