"""Training chambers: each by one recipe, and on one fold of the examples."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from dbl import _core
from dbl._inputs.matrices import csr_arrays
from dbl._types import Floats, Singles
from dbl.models._learning.chamber_inputs import ChamberInputs
from dbl.models._learning.examples import Examples
from dbl.models._learning.limits import CommitteeShape
from dbl.models._learning.trials import Fold

ENOUGH_CHECKS, MOST_TRIAL_FOLDS = 1000, 3
FEWEST_STEPS, MOST_EXAMPLES_SEEN = 600, 4_000_000
SHARE_OF_FIT = 0.25
"""What the progress bar counts for each round of chambers."""


@dataclass(frozen=True)
class Recipe:
    """The hyperparameters of a chamber that trials choose."""

    size: int = 64
    epochs: int = 20
    shrinkage: float = 0.015
    curviness: float = 1
    linear_gain: float = 0.3
    dropout: float = 0

    def rates(self, is_classes: bool, n_examples: int, random: np.random.Generator) -> Any:
        """Return the core's rates, but for the number of steps."""
        rates = _core.ChamberRates()
        rates.map_rate, rates.position_rate = 0.14, 0.21
        rates.label_rate = 0.4 if is_classes else 0.11
        rates.curve_rate, rates.shrinkage = 8 * self.curviness, 0.045 * self.shrinkage
        rates.linear_gain, rates.dropout = self.linear_gain, self.dropout
        rates.smoothing = min(0.1, 5 / n_examples)
        rates.batch_size = 32 * min(max(n_examples // 1024, 1), 8)
        rates.seed = int(random.integers(2**63))
        return rates


class TrainedChamber(NamedTuple):
    """The result of one run, with its losses and errors on the examples that it left out."""

    map: Singles
    positions: Singles
    labels: Singles
    losses: Singles
    errors: Singles


class Workshop:
    """Trains a chamber for a recipe and a fold, once, and several side by side."""

    def __init__(
        self, examples: Examples, inputs: ChamberInputs, folds: list[Fold], shape: CommitteeShape
    ) -> None:
        self._shape = shape
        self._examples, self._inputs, self._folds = examples, inputs, folds
        self._trained: dict[tuple[Recipe, int], TrainedChamber] = {}
        task, self._gain = examples.task, examples.task.score_gain()
        truth = csr_arrays(task.truth) if sparse.issparse(task.truth) else task.truth / self._gain
        self._data = (
            inputs.features,
            *inputs.parts.for_core(),
            task.objective,
            truth,
            task.truth.shape[1],
            getattr(task.link(), "bends", np.empty(0)),
            examples.weights.astype(np.float32),
        )
        self._first_scores = task.constant_scores().astype(np.float32)

    def train(self, jobs: list[tuple[Recipe, int]]) -> list[TrainedChamber]:
        # The largest go first, so that the threads finish together.
        new = [job for job in jobs if job not in self._trained]
        new.sort(key=lambda job: -job[0].size)
        prepared = [self._prepare(recipe, self._folds[fold]) for recipe, fold in new]
        results = _core.train_chambers(
            self._data, self._first_scores, prepared, self._examples.threads
        )
        for job, (size, *_), arrays in zip(new, prepared, results, strict=True):
            rows, positions, labels, losses, errors = arrays
            self._trained[job] = TrainedChamber(
                rows.reshape(self._inputs.features.n_columns, -1),
                positions.reshape(size, -1),
                labels.reshape(size, -1),
                losses,
                errors * self._gain**2,
            )
        self._examples.advance(SHARE_OF_FIT)
        return [self._trained[job] for job in jobs]

    def losses(self, recipes: list[Recipe]) -> dict[Recipe, Floats]:
        """Try each on the first folds, and return the weighted loss of the examples they check."""
        enough = math.ceil(ENOUGH_CHECKS / len(self._folds[0].check))
        folds = self._folds[: min(enough, MOST_TRIAL_FOLDS)]
        weights = self._examples.weights[np.concatenate([fold.check for fold in folds])]
        jobs = {recipe: [(recipe, i) for i in range(len(folds))] for recipe in recipes}
        self.train([job for some in jobs.values() for job in some])
        return {
            recipe: weights * np.concatenate([self._trained[job].losses for job in some])
            for recipe, some in jobs.items()
        }

    def _prepare(self, recipe: Recipe, fold: Fold) -> tuple[Any, ...]:
        inputs, random, n_fit = self._inputs, self._examples.random, len(fold.fit)
        first_map = random.standard_normal(
            (len(inputs.parts.spreads), self._shape.rank), np.float32
        )
        first_map *= (inputs.parts.spreads * 2.4 / math.sqrt(inputs.n_sources * self._shape.rank))[
            :, None
        ]
        is_classes = self._examples.task.objective is _core.Objective.cross_entropy
        rates = recipe.rates(is_classes, n_fit, random)
        seen = min(recipe.epochs * n_fit, MOST_EXAMPLES_SEEN)
        rates.steps = max(seen // rates.batch_size, min(FEWEST_STEPS, 4 * n_fit))
        size = int(min(recipe.size, self._shape.size, max(n_fit // 2, 16)))
        return size, first_map, rates, fold.fit, fold.check
