"""Choices by cross-validation within the training rows."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from dbl._types import Floats, Integers
from dbl.models._learning.examples import Examples
from dbl.models._learning.run import Hyperparameters, Run

CONFIDENCES = (1, 0.85, 0.7, 0.55, 0.4, 0.25, 0.1, 0.01)
"""One of these factors multiplies a label's offset from the frequencies or from the centre."""
LONG_EPOCHS, BRIEF_EPOCHS = 20, 2
MARGIN = 0.03
"""To win, a later option must save this share of the error."""
FOLDS = 4
ENOUGH_CHECKS, MOST_CHECKS = 500, 4000

RunType = TypeVar("RunType", bound=Run)
Options = list[Hyperparameters]


class Fold(NamedTuple):
    """One split of the examples, into those to fit on and those to check the fit with."""

    fit: Integers
    check: Integers


def make_folds(groups: Integers | None, order: Integers) -> list[Fold]:
    """Return as many folds of a quarter as it takes to check enough examples."""
    count = max(FOLDS, len(order) // MOST_CHECKS)
    wanted = min(count, math.ceil(ENOUGH_CHECKS * count / max(len(order), 1)))
    return first_folds(groups, order, count, wanted)


def first_folds(groups: Integers | None, order: Integers, count: int, wanted: int) -> list[Fold]:
    """Cut shuffled examples into ``count`` blocks, and make a fold of each of the first ones.

    So first folds of any size overlap. They keep the order, and too few examples give no fold.
    """
    units = np.arange(len(order))
    if groups is not None:
        _, firsts, numbers = np.unique(groups[order], return_index=True, return_inverse=True)
        units = firsts.argsort().argsort()[numbers]
    blocks = units * count // (units.max(initial=0) + 1)
    folds = [Fold(order[blocks != i], order[blocks == i]) for i in np.unique(blocks)[:wanted]]
    return [fold for fold in folds if len(fold.fit) >= 24]


class TrialResult(NamedTuple, Generic[RunType]):
    """The result of trying one option: its first fold's run, best confidence and errors."""

    run: RunType
    confidence: float
    errors: Floats


class Trials(Generic[RunType]):
    """A cross-validation of options, each trained once a fold for ``share`` of the whole fit."""

    def __init__(
        self,
        examples: Examples,
        folds: list[Fold],
        prepare: Callable[[Integers, Hyperparameters], RunType],
        share: float,
    ) -> None:
        self._folds, self._prepare, self._share = folds, prepare, share
        self._checked = np.concatenate([fold.check for fold in folds])
        self._weights, self._rival = examples.weights[self._checked], examples.rival_errors
        self._outcomes: dict[Hyperparameters, TrialResult[RunType]] = {}

    def best(self, *options: Hyperparameters, margin: float = MARGIN) -> Hyperparameters:
        errors = [self.outcome(option).errors for option in options]
        return options[best_of(errors, self._weights, margin)]

    def best_length(self, option: Hyperparameters) -> Hyperparameters:
        long, brief = replace(option, epochs=LONG_EPOCHS), replace(option, epochs=BRIEF_EPOCHS)
        return self.best(long, option, brief)

    def loses(self, option: Hyperparameters, allowance: float) -> bool:
        """Tell whether the option errs at least ``allowance`` times as much as the rival does."""
        if self._rival is None:
            return False
        errors, rival = self.outcome(option).errors, self._rival[self._checked]
        return bool(np.nansum(self._weights * (errors - allowance * rival)) >= 0)

    def outcome(self, option: Hyperparameters) -> TrialResult[RunType]:
        if option not in self._outcomes:
            share = self._share / len(self._folds)
            runs = [self._prepare(fold.fit, option).train(share) for fold in self._folds]
            pairs = zip(runs, (fold.check for fold in self._folds), strict=True)
            verdicts = np.concatenate([run.judge(check, CONFIDENCES) for run, check in pairs], 2)
            losses = np.sum(verdicts[:, 0] * self._weights, axis=1)
            # The final run has more examples, so a trial's slight doubt does not carry over.
            best = losses.argmin() if losses.min() < 0.99 * losses[0] else 0
            self._outcomes[option] = TrialResult(runs[0], CONFIDENCES[best], verdicts[best, 1])
        return self._outcomes[option]


def best_of(errors: list[Floats], weights: Floats, margin: float = MARGIN) -> int:
    """Return the first candidate, unless a later one wins by the margin and a standard error."""
    shares, best = weights / weights.sum(), 0
    for candidate, candidate_errors in enumerate(errors):
        gains = errors[best] - candidate_errors
        mean = np.sum(shares * gains)
        standard_error = np.sqrt(np.sum((shares * (gains - mean)) ** 2))
        if mean > max(standard_error, margin * np.sum(shares * errors[best])):
            best = candidate
    return best
