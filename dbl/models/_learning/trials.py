"""Choices by cross-validation within the training rows."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from dbl._types import Floats, Integers
from dbl.models._learning.examples import Examples
from dbl.models._learning.run import Plan, Run

CONFIDENCES = (1, 0.85, 0.7, 0.55, 0.4, 0.25, 0.1)
"""Factors on the labels: on class scores, or on a target's offset from the centre."""
LONG_EPOCHS, BRIEF_EPOCHS = 20, 2
MARGIN = 0.03
"""The share of the error that a later option must save."""
FOLDS = 4
ENOUGH_CHECKS, MOST_CHECKS = 500, 4000

RunType = TypeVar("RunType", bound=Run)


class Fold(NamedTuple):
    fit: Integers
    check: Integers


def make_folds(groups: Integers | None, order: Integers, random: np.random.Generator) -> list[Fold]:
    """Divide examples that are in random order, and keep that. Too few give no fold."""
    units = np.arange(len(order))
    if groups is not None:
        names, numbers = np.unique(groups[order], return_inverse=True)
        units = random.permutation(len(names))[numbers]
    count = max(FOLDS, len(order) // MOST_CHECKS)
    wanted = range(min(count, math.ceil(ENOUGH_CHECKS * count / max(len(order), 1))))
    folds = [Fold(order[units % count != i], order[units % count == i]) for i in wanted]
    return [fold for fold in folds if len(fold.fit) >= 24 and len(fold.check) > 0]


class Outcome(NamedTuple, Generic[RunType]):
    run: RunType
    """That of the first fold."""
    confidence: float
    errors: Floats


class Trials(Generic[RunType]):
    """Trains each plan once on every fold, of which there is at least one."""

    def __init__(
        self,
        examples: Examples,
        folds: list[Fold],
        prepare: Callable[[Integers, Plan], RunType],
        share: float,
    ) -> None:
        """Each plan counts as ``share`` of the whole fit."""
        self._folds, self._prepare, self._share = folds, prepare, share
        self._weights = np.concatenate([examples.weights[fold.check] for fold in folds])
        self._outcomes: dict[Plan, Outcome[RunType]] = {}

    def best(self, *plans: Plan, margin: float = MARGIN) -> Plan:
        errors = [self.outcome(plan).errors for plan in plans]
        return plans[best_of(errors, self._weights, margin)]

    def best_length(self, plan: Plan) -> Plan:
        return self.best(
            replace(plan, epochs=LONG_EPOCHS), plan, replace(plan, epochs=BRIEF_EPOCHS)
        )

    def outcome(self, plan: Plan) -> Outcome[RunType]:
        if plan not in self._outcomes:
            share = self._share / len(self._folds)
            runs = [self._prepare(fold.fit, plan).train(share) for fold in self._folds]
            pairs = zip(runs, self._folds, strict=True)
            verdicts = np.concatenate([run.judge(own.check, CONFIDENCES) for run, own in pairs], 2)
            best = np.sum(verdicts[:, 0] * self._weights, axis=1).argmin()
            self._outcomes[plan] = Outcome(runs[0], CONFIDENCES[best], verdicts[best, 1])
        return self._outcomes[plan]


def best_of(errors: list[Floats], weights: Floats, margin: float = MARGIN) -> int:
    """Return the first candidate, unless a later one wins by the margin and a standard error."""
    shares, best = weights / weights.sum(), 0
    for candidate, own in enumerate(errors):
        gains = errors[best] - own
        mean = np.sum(shares * gains)
        standard_error = np.sqrt(np.sum((shares * (gains - mean)) ** 2))
        if mean > max(standard_error, margin * np.sum(shares * errors[best])):
            best = candidate
    return best
