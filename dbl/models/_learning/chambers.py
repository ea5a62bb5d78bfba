"""Learning a committee: trials choose how to train a chamber, and then become chambers themselves.

Each chamber leaves out another block of the examples, and stops by its loss on that block. So the
chambers differ, their errors partly cancel, and nothing is trained twice.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from dbl import _core
from dbl._blas import one_thread
from dbl._model.committee import ClassLink, Committee, CommitteeModel
from dbl._model.embedding import Embedding, padded
from dbl._types import Floats, Integers
from dbl.models._learning.chamber_inputs import ChamberInputs
from dbl.models._learning.examples import Examples
from dbl.models._learning.importance import feature_importances
from dbl.models._learning.limits import committee_shape
from dbl.models._learning.recipes import LARGE, SELECTIVE, choose_recipes
from dbl.models._learning.trials import MOST_CHECKS, Fold, first_folds
from dbl.models._learning.workshop import TrainedChamber, Workshop

CHAMBERS = 6
MOST_MAP_ENTRIES = 2**20
"""With very many features there are fewer chambers, down to two."""
RARE, MOST_REPEATS = 4, 12
"""A class of fewer examples is repeated, at most so often and to a twentieth of an epoch."""


class LearnedCommittee(NamedTuple):
    """A committee, and what its trials showed."""

    model: CommitteeModel
    errors: Floats
    """Of each example under a chamber that left it out, or NaN."""
    needs_detail: bool
    """Whether more representatives clearly helped."""
    is_selective: bool
    """Whether a strong lasso clearly helped."""


def learn_committee(examples: Examples, inputs: ChamberInputs) -> LearnedCommittee | None:
    """Return None if the examples are too few to leave some out."""
    order = inputs.order
    folds = first_folds(examples.groups, order, max(CHAMBERS, len(order) // MOST_CHECKS), CHAMBERS)
    folds = _with_rare_classes(examples, order, folds)
    if not folds:
        return None
    shape = committee_shape(examples, inputs.n_features, inputs.rank, LARGE.size)
    workshop = Workshop(examples, inputs, folds, shape)
    chosen = choose_recipes(workshop, inputs)
    count = min(max(MOST_MAP_ENTRIES // (inputs.rank * inputs.features.n_columns), 2), CHAMBERS)
    count = int(min(count, max(shape.n_chambers + 0.3, 1)))
    jobs = list(dict.fromkeys((chosen[i % len(chosen)], i % len(folds)) for i in range(count)))
    chambers, errors = workshop.train(jobs), np.full(len(examples), np.nan)
    for (_, fold), chamber in zip(jobs, chambers, strict=True):
        errors[folds[fold].check] = chamber.errors
    if np.ptp(examples.weights) > 0 and sparse.issparse(examples.task.truth):
        chambers = _rebalanced(examples, inputs, chambers, [folds[fold] for _, fold in jobs])
    is_selective = chosen[0].shrinkage >= SELECTIVE.shrinkage
    model = _assemble(examples, inputs, chambers)
    return LearnedCommittee(model, errors, chosen == [LARGE], is_selective)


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
