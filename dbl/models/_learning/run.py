"""One run of gradient descent: its hyperparameters, its epochs and its falling rate."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse

from dbl import _core
from dbl._batches import chunks
from dbl._inputs.matrices import csr_arrays
from dbl._model.embedding import Embedding, padded
from dbl._model.labels import ClassLabels, TargetLabels
from dbl._model.membership import DEFAULT_SHARPNESS, Membership
from dbl._types import Floats, Integers
from dbl.models._learning.examples import Examples
from dbl.models._learning.tasks import Scores
from dbl.models._parliament import Parliament

ROUND = 8192
"""Neighbours are searched for at most this many examples at once."""


@dataclass(frozen=True)
class Hyperparameters:
    """The settings of a run that trials choose. Those after ``dropout`` concern vectors alone."""

    size: int
    k: int
    epochs: int = 6
    dropout: float = 0.25
    position_rate: float = 0.25
    map_rate: float = 0.06
    map_decay: float = 0.01
    """The decay and the shrinkage are multiplied by the map's rate."""
    map_shrinkage: float = 0
    has_map: bool = True


@dataclass(frozen=True)
class Learned:
    """The result of learning. If it has an ``embedding``, the parliament lies in that space."""

    parliament: Parliament
    labels: ClassLabels | TargetLabels
    n_neighbors: int
    sharpness: float
    embedding: Embedding | None = None


class Run(ABC):
    """One run of gradient descent on the ``chosen`` examples, which are in random order.

    It starts from the ``earlier`` result, or else from the votes of the examples.
    """

    def __init__(
        self,
        examples: Examples,
        chosen: Integers,
        seat_strata: Integers,
        hyperparameters: Hyperparameters,
        space: Any = None,
        earlier: Learned | None = None,
    ) -> None:
        self.examples, self.hyperparameters, self._chosen = examples, hyperparameters, chosen
        self.k = min(hyperparameters.k, len(seat_strata))
        task, voters = examples.task, chosen[: max(32 * len(seat_strata), ROUND)]

        def first_scores() -> Scores:
            return task.first_scores(voters, self.neighbours(voters), seat_strata)

        self._scores = task.scores_of(earlier.labels, first_scores) if earlier else first_scores()
        self._log_sharpness = padded(
            np.log([[earlier.sharpness if earlier else DEFAULT_SHARPNESS]])
        )
        self._batch_size = min(max(len(chosen) // 32, 16), 256)
        truth = csr_arrays(task.truth) if sparse.issparse(task.truth) else task.truth
        self._trainer = _core.Trainer(
            self._scores.values,
            self._scores.classes,
            self._log_sharpness,
            task.objective,
            truth,
            task.truth.shape[1],
            space,
            self.k,
            self._batch_size,
        )

    @abstractmethod
    def neighbours(self, chosen: Integers) -> Membership:
        """Return the k nearest representatives of some examples."""

    @abstractmethod
    def parliament(self) -> Parliament: ...

    def train(self, share: float) -> Self:
        """Run all the epochs while the rate falls to 0. This is ``share`` of the whole fit."""
        epochs = self.hyperparameters.epochs
        # Few examples are repeated, or a run would take too few steps.
        count = max(len(self._chosen), min(4 * len(self._chosen), 1024), 128)
        for left in range(epochs, 0, -1):
            self.train_on(
                self.examples.draw(self._chosen, count), left / epochs, (left - 1) / epochs
            )
            self.examples.advance(share / epochs)
        return self

    def learned(self, confidence: float) -> Learned:
        labels = self.examples.task.labels(self._scores, confidence)
        return Learned(self.parliament(), labels, self.k, math.exp(self._log_sharpness[0, 0]))

    def judge(self, chosen: Integers, confidences: Sequence[float]) -> Floats:
        """Return the losses and the errors, as confidences x 2 x examples."""
        verdicts, threads = np.empty((len(confidences), 2, len(chosen))), self.examples.threads
        scores = self._scores._replace(values=self._scores.values.copy())
        for some in chunks(len(chosen), ROUND):
            near = self.neighbours(chosen[some])
            for verdict, confidence in zip(verdicts, confidences, strict=True):
                self._scores.values[:] = self.examples.task.doubted(scores, confidence)
                verdict[:, some] = self._trainer.evaluate(chosen[some], near, False, threads)[:2]
        self._scores.values[:] = scores.values  # which the trainer views
        return verdicts

    def needs(self, chosen: Integers, floor: float) -> Floats:
        """Return the weights, times ``floor`` plus each example's miss over the mean miss."""
        weights = self.examples.weights[chosen]
        misses = np.sqrt(self.judge(chosen, [1])[0, 1]) + 1e-9
        needs: Floats = weights * (floor + misses / np.average(misses, weights=weights))
        return needs

    def train_on(self, order: Integers, start: float, end: float) -> None:
        """Pass over these examples, while the rate goes from one share of its most to another."""
        rounds = np.array_split(order, math.ceil(len(order) / min(64 * self._batch_size, ROUND)))
        speeds = np.linspace(start, end, len(rounds) + 1)
        for some, (first, last) in zip(rounds, pairwise(speeds), strict=True):
            self._train_round(some, first, last)

    def _train_round(self, chosen: Integers, start: float, end: float) -> None:
        near = self.neighbours(chosen)
        self._trainer.train(chosen, near, self._step_rates(), start, end, self.examples.threads)

    def _step_rates(self) -> _core.StepRates:
        rates = _core.StepRates()
        rates.label_rate = self._scores.rate
        rates.sharpness_rate = 0.05
        rates.dropout = self.hyperparameters.dropout
        # As Laplace's rule does, this keeps separable classes from becoming certain.
        rates.smoothing = min(0.1, 5 / (len(self.examples) + self.examples.n_others))
        rates.seed = int(self.examples.random.integers(2**63))
        return rates
