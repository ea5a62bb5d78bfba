"""The training rows, numbered from 0, and the resources of one fit."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dbl._types import Floats, Integers, Points
from dbl.models._learning.tasks import Task


class Sizes(NamedTuple):
    """The range of p in which trials may choose, and where they start."""

    least: int
    usual: int
    most: int
    floor: int = 1
    """The size below which not even a budget may go."""

    def within(self, size: float) -> "Sizes":
        return Sizes(*(int(min(each, max(size, self.floor))) for each in self))


@dataclass(frozen=True)
class Examples:
    """The rows that the learner trains on, with their task and the resources of the fit.

    Example i is ``points[rows[i]]``, and no other row may be read. The weights are positive and at
    most 1. ``advance`` reports that a further share of the fit is done.
    """

    points: Points
    rows: Integers
    weights: Floats
    groups: Integers | None
    task: Task
    random: np.random.Generator
    threads: int
    advance: Callable[[float], object]
    rival_errors: Floats | None = None
    """Of another kind of model in its trials, with NaN for the examples that those did not check.
    A learner that cannot do better gives up."""
    most_entries: float = math.inf
    """About how many numbers the model may hold; under a named metric, how many points."""
    n_others: int = 0
    """The training rows besides these, from which the model learns at another time."""

    def __len__(self) -> int:
        return len(self.rows)

    def draw(self, chosen: Integers, count: int) -> Integers:
        """Shuffle the chosen examples, each repeated in proportion to its weight."""
        return chosen[draw_evenly(self.weights[chosen], count, self.random)]


def draw_evenly(weights: Floats, count: int, random: np.random.Generator) -> Integers:
    """Return shuffled places, each about as often as its weight says."""
    ends = np.cumsum(weights)
    marks = (np.arange(count) + random.random()) * (ends[-1] / count)
    return random.permutation(np.searchsorted(ends[:-1], marks, side="right"))


def tempered(weights: Floats) -> Floats:
    """Scale down the few rows, if any, whose weight would leave the others unheard.

    They stay far heavier than the others, and the heaviest of them keep their ratios.
    """
    limit, reach = 1.0, 2 * np.sqrt(len(weights))
    while (lower := reach * float(np.minimum(weights, limit).mean())) < 0.99 * limit:
        limit = lower
    if limit > 0.25:
        return weights
    return np.maximum(np.minimum(weights, limit) / (4 * limit), weights)
