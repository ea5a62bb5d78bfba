"""The recipes for a chamber, and the choice among them."""

import math
from dataclasses import replace

from dbl._types import Floats
from dbl.models._learning.chamber_inputs import ChamberInputs
from dbl.models._learning.trials import MARGIN
from dbl.models._learning.workshop import Recipe, Workshop

USUAL = Recipe()
LARGE = Recipe(size=192, epochs=30, shrinkage=0.003)
LARGE_AND_BRIEF = Recipe(size=192, epochs=16)
SELECTIVE = Recipe(shrinkage=0.1)
MOSTLY_LINEAR = Recipe(32, 16, shrinkage=0, curviness=0.3, linear_gain=3, dropout=0.4)
FEW_EXAMPLES = 5000
"""With more, the curves and interactions of a table do no harm where they are not needed."""
TIED_ERRORS = 2
"""A recipe whose loss is within so many standard errors of the best one trains chambers too."""


def choose_recipes(workshop: Workshop, inputs: ChamberInputs) -> list[Recipe]:
    """Return the best and any that may be as good, since unlike chambers err in unlike ways.

    A strong lasso must win clearly: averaging the chambers removes much of the same noise.
    """
    losses = workshop.losses(_candidates(inputs))
    ranked = sorted(losses, key=lambda recipe: losses[recipe].sum())
    if ranked[0] == SELECTIVE and not _may_match(losses[ranked[1]], losses[SELECTIVE]):
        return [_strongest_lasso(workshop, SELECTIVE)]
    best, *others = (recipe for recipe in ranked if recipe != SELECTIVE)
    return [best, *(recipe for recipe in others if _may_match(losses[recipe], losses[best]))]


def _candidates(inputs: ChamberInputs) -> list[Recipe]:
    if inputs.full_features is not None:  # principal components leave a lasso nothing to select
        return [MOSTLY_LINEAR, LARGE_AND_BRIEF]
    if not inputs.is_table:
        is_dense = len(inputs.features.scales) > 0
        return [MOSTLY_LINEAR] + [LARGE] * (inputs.encoder is None) + [SELECTIVE] * is_dense
    may_be_linear = len(inputs.order) < FEW_EXAMPLES or inputs.has_text
    return [LARGE, USUAL, SELECTIVE] + [MOSTLY_LINEAR] * may_be_linear


def _may_match(losses: Floats, best: Floats) -> bool:
    excess = losses - best
    return bool(excess.mean() <= TIED_ERRORS * excess.std() / math.sqrt(len(excess)))


def _strongest_lasso(workshop: Workshop, recipe: Recipe) -> Recipe:
    stronger = replace(recipe, shrinkage=3 * recipe.shrinkage)
    losses = workshop.losses([recipe, stronger])
    helps = losses[stronger].sum() < (1 - MARGIN) * losses[recipe].sum()
    return _strongest_lasso(workshop, stronger) if helps else recipe
