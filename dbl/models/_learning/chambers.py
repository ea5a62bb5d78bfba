"""Learning a committee: trials choose how to train a chamber, and then become chambers themselves.

Each chamber leaves out another block of the examples, and stops by its loss on that block. So the
chambers differ, their errors partly cancel, and nothing is trained twice.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from dbl import _core
from dbl._blas import one_thread
from dbl._inputs.matrices import csr_arrays
from dbl._model.committee import ClassLink, Committee, CommitteeModel
from dbl._model.embedding import Embedding, padded
from dbl._types import Floats, Integers, Singles
from dbl.models._learning.chamber_inputs import ChamberInputs
from dbl.models._learning.examples import Examples
from dbl.models._learning.importance import feature_importances
from dbl.models._learning.trials import MOST_CHECKS, Fold, first_folds

CHAMBERS, RANK, RANK_OF_COMPONENTS = 6, 15, 31
"""With the constant that the core adds, these ranks fill whole SIMD vectors."""
MOST_MAP_ENTRIES = 2**20
"""With very many features there are fewer chambers, down to two."""
ENOUGH_CHECKS, MOST_TRIAL_FOLDS = 1000, 3
FEWEST_STEPS, MOST_EXAMPLES_SEEN = 600, 4_000_000
TIED_ERRORS = 2
"""A recipe whose loss is within so many standard errors of the best one trains chambers too."""
RARE, MOST_REPEATS = 4, 12
SHARE_OF_FIT = 0.5


@dataclass(frozen=True)
class Recipe:
    """The hyperparameters of a chamber that trials choose."""

    size: int = 64
    epochs: int = 20
    shrinkage: float = 0.015
    curviness: float = 1
    linear_gain: float = 0.3
    dropout: float = 0


USUAL = Recipe()
LARGE = Recipe(size=192, epochs=30, shrinkage=0.003)
LARGE_AND_BRIEF = Recipe(size=192, epochs=16)
SELECTIVE = Recipe(shrinkage=0.1)
MOSTLY_LINEAR = Recipe(32, 16, shrinkage=0, curviness=0.3, linear_gain=3, dropout=0.4)


class TrainedChamber(NamedTuple):
    """The result of one run, with its losses and errors on the examples that it left out."""

    map: Singles
    positions: Singles
    labels: Singles
    losses: Singles
    errors: Singles


class LearnedCommittee(NamedTuple):
    """A committee, and what its trials showed."""

    model: CommitteeModel
    errors: Floats
    """Of each example under a chamber that left it out, or NaN."""
    needs_detail: bool
    """Whether more representatives clearly helped."""


def learn_committee(examples: Examples, inputs: ChamberInputs) -> LearnedCommittee | None:
    """Return None if the examples are too few to leave some out."""
    order = inputs.order
    folds = first_folds(examples.groups, order, max(CHAMBERS, len(order) // MOST_CHECKS), CHAMBERS)
    folds = _with_rare_classes(examples, order, folds)
    if not folds:
        return None
    workshop, recipes = _Workshop(examples, inputs, folds), _recipes(inputs)
    n_tried = min(math.ceil(ENOUGH_CHECKS / len(folds[0].check)), MOST_TRIAL_FOLDS, len(folds))
    workshop.train([(recipe, fold) for recipe in recipes for fold in range(n_tried)])
    chosen = _best_recipes({recipe: workshop.losses(recipe, n_tried) for recipe in recipes})
    while chosen[0].shrinkage >= SELECTIVE.shrinkage:  # a stronger lasso, while that helps
        pair = [chosen[0], replace(chosen[0], shrinkage=3 * chosen[0].shrinkage)]
        workshop.train([(pair[1], fold) for fold in range(n_tried)])
        if (
            workshop.losses(pair[1], n_tried).sum()
            >= 0.97 * workshop.losses(pair[0], n_tried).sum()
        ):
            break
        chosen = pair[1:]
    count = min(max(MOST_MAP_ENTRIES // (RANK * inputs.features.n_columns), 2), CHAMBERS)
    jobs = list(dict.fromkeys((chosen[i % len(chosen)], i % len(folds)) for i in range(count)))
    chambers, errors = workshop.train(jobs), np.full(len(examples), np.nan)
    for (_, fold), chamber in zip(jobs, chambers, strict=True):
        errors[folds[fold].check] = chamber.errors
    if np.ptp(examples.weights) > 0 and sparse.issparse(examples.task.truth):
        chambers = _rebalanced(examples, inputs, chambers, [folds[fold] for _, fold in jobs])
    return LearnedCommittee(_assemble(examples, inputs, chambers), errors, chosen == [LARGE])


def _with_rare_classes(examples: Examples, order: Integers, folds: list[Fold]) -> list[Fold]:
    """Let every chamber fit the examples of a rare class, several times an epoch.

    Those of one or two examples would otherwise be left out, or be seen too seldom to count.
    """
    strata = examples.task.strata[order]
    rare = order[np.bincount(strata)[strata] < RARE]
    repeated = np.tile(rare, min(max(len(order) // (20 * len(rare) + 1), 1), MOST_REPEATS))
    folds = [
        Fold(np.append(fit[~np.isin(fit, rare)], repeated), check[~np.isin(check, rare)])
        for fit, check in folds
    ]
    return [fold for fold in folds if len(fold.check)]


def _recipes(inputs: ChamberInputs) -> list[Recipe]:
    if inputs.full_features is not None:  # principal components leave a lasso nothing to select
        return [MOSTLY_LINEAR, LARGE_AND_BRIEF]
    if not inputs.is_table:
        is_dense = len(inputs.features.scales) > 0
        return [MOSTLY_LINEAR] + [LARGE] * (inputs.encoder is None) + [SELECTIVE] * is_dense
    # With many examples, curves and interactions do no harm where they are not needed.
    return [LARGE, USUAL, SELECTIVE] + [MOSTLY_LINEAR] * (
        len(inputs.order) < 5000 or inputs.has_text
    )


def _best_recipes(losses: dict[Recipe, Floats]) -> list[Recipe]:
    """Return the best and any that may be as good, since unlike chambers err in unlike ways.

    A strong lasso must win clearly: averaging the chambers removes much of the same noise.
    """

    def may_match(recipe: Recipe, other: Recipe) -> bool:
        excess = losses[recipe] - losses[other]
        return bool(excess.mean() <= TIED_ERRORS * excess.std() / math.sqrt(len(excess)))

    ranked = sorted(losses, key=lambda recipe: losses[recipe].sum())
    if ranked[0] == SELECTIVE and not may_match(ranked[1], SELECTIVE):
        return [SELECTIVE]
    best, *others = (recipe for recipe in ranked if recipe != SELECTIVE)
    return [best, *(recipe for recipe in others if may_match(recipe, best))]


class _Workshop:
    """Trains a chamber for a recipe and a fold, once, and several side by side."""

    def __init__(self, examples: Examples, inputs: ChamberInputs, folds: list[Fold]) -> None:
        self._examples, self._inputs, self._folds = examples, inputs, folds
        self._trained: dict[tuple[Recipe, int], TrainedChamber] = {}
        task = examples.task
        self._gain = task.score_gain()
        arrays = (inputs.penalties, inputs.heights, inputs.tails)
        self._data = (
            inputs.features,
            inputs.offsets,
            *(array.astype(np.float32) for array in arrays),
            task.objective,
            csr_arrays(task.truth)
            if sparse.issparse(task.truth)
            else task.truth / np.float32(self._gain),
            task.truth.shape[1],
            getattr(task.link(), "bends", np.empty(0)),
            examples.weights.astype(np.float32),
            task.constant_scores().astype(np.float32),
        )

    def train(self, jobs: list[tuple[Recipe, int]]) -> list[TrainedChamber]:
        # The largest go first, so that the threads finish together.
        new = sorted(
            (job for job in jobs if job not in self._trained), key=lambda job: -job[0].size
        )
        prepared = [self._prepare(recipe, self._folds[fold]) for recipe, fold in new]
        results = _core.train_chambers(self._data, prepared, self._examples.threads)
        for job, (size, *_), arrays in zip(new, prepared, results, strict=True):
            rows, positions, labels, losses, errors = arrays
            self._trained[job] = TrainedChamber(
                rows.reshape(self._inputs.features.n_columns, -1),
                positions.reshape(size, -1),
                labels.reshape(size, -1),
                losses,
                errors * self._gain**2,
            )
        self._examples.advance(SHARE_OF_FIT / 2)
        return [self._trained[job] for job in jobs]

    def losses(self, recipe: Recipe, n_folds: int) -> Floats:
        """Return the weighted loss of each example that the first folds check."""
        checked = np.concatenate([fold.check for fold in self._folds[:n_folds]])
        losses = np.concatenate([self._trained[recipe, i].losses for i in range(n_folds)])
        weighted: Floats = self._examples.weights[checked] * losses
        return weighted

    def _prepare(self, recipe: Recipe, fold: Fold) -> tuple[Any, ...]:
        inputs, random, n_fit = self._inputs, self._examples.random, len(fold.fit)
        rank = (
            RANK if inputs.has_text or not inputs.is_table else min(RANK, 2 * len(inputs.penalties))
        )
        rank = rank if inputs.full_features is None else RANK_OF_COMPONENTS
        first_map = random.standard_normal((len(inputs.spreads), rank), np.float32)
        first_map *= (inputs.spreads * 2.4 / math.sqrt(inputs.n_sources * rank))[:, None]
        is_classes = self._examples.task.objective is _core.Objective.cross_entropy
        rates = _core.ChamberRates()
        rates.map_rate, rates.position_rate, rates.label_rate = (
            0.14,
            0.21,
            0.4 if is_classes else 0.11,
        )
        rates.curve_rate, rates.shrinkage = 8 * recipe.curviness, 0.045 * recipe.shrinkage
        rates.linear_gain, rates.dropout = recipe.linear_gain, recipe.dropout
        rates.smoothing = min(0.1, 5 / n_fit)
        rates.batch_size = 32 * min(max(n_fit // 1024, 1), 8)
        seen = min(recipe.epochs * n_fit, MOST_EXAMPLES_SEEN)
        rates.steps = max(seen // rates.batch_size, min(FEWEST_STEPS, 4 * n_fit))
        rates.seed = int(random.integers(2**63))
        return min(recipe.size, max(n_fit // 2, 16)), first_map, rates, fold.fit, fold.check


def _rebalanced(
    examples: Examples, inputs: ChamberInputs, chambers: list[TrainedChamber], folds: list[Fold]
) -> list[TrainedChamber]:
    """Shift the class scores, so that on left-out examples each class gets its share of weight.

    A chamber fits few heavy examples better than it will know new ones, and so predicts too few.
    """
    parts = []
    for chamber, (_, check) in zip(chambers, folds, strict=True):
        alone = Committee(
            np.array([0, len(chamber.labels)]), chamber.positions, chamber.labels, False
        )
        images = inputs.features.embed(check, padded(chamber.map), chamber.map.shape[1], 1)
        parts.append(alone.scores(images, 1))
    scores, checked = np.vstack(parts), np.concatenate([fold.check for fold in folds])
    weights, n_classes = examples.weights[checked], examples.task.truth.shape[1]
    wanted, doubt = examples.task.truth[checked].T @ weights, 5 * weights.mean()
    link, shifts = ClassLink(np.arange(n_classes), n_classes), np.zeros(n_classes)
    for _ in range(3):
        chances = link.apply(scores.astype(np.float64)) * np.exp(shifts)
        found = np.einsum("i,ij->j", weights / chances.sum(axis=1), chances)
        shifts += np.log((wanted + doubt) / (found + doubt))
    shifts = shifts[1:] - shifts[0] if n_classes == 2 else shifts
    return [
        chamber._replace(labels=chamber.labels + shifts.astype(np.float32)) for chamber in chambers
    ]


def _assemble(
    examples: Examples, inputs: ChamberInputs, chambers: list[TrainedChamber]
) -> CommitteeModel:
    rank = chambers[0].positions.shape[1]
    linear_term = np.mean([chamber.map[:, rank:] for chamber in chambers], axis=0)
    factor = np.hstack([*(chamber.map[:, :rank] for chamber in chambers), linear_term])
    with one_thread():
        factor = factor if inputs.expansion is None else inputs.expansion @ factor
    width, factor = factor.shape[1], padded(factor)
    committee = Committee(
        np.cumsum([0] + [len(chamber.positions) for chamber in chambers], dtype=np.int64),
        np.vstack([chamber.positions for chamber in chambers]),
        np.vstack([chamber.labels for chamber in chambers]),
        has_slopes=examples.task.objective is not _core.Objective.cross_entropy,
    )
    importances = feature_importances(inputs, factor[:, :width], committee, examples.threads)
    embedding = Embedding(inputs.encoder, inputs.scaling, factor, width, importances)
    return CommitteeModel(embedding, committee, examples.task.link())
