"""Learning under any metric: choose training points by their effect on the loss.

Candidates are added where the model errs, up to twice the parliament's size. If a trial does
clearly better with all of them, the size doubles and more are added. Then those that the loss
misses least are dropped. Each example is measured against each candidate once, so p
representatives for m examples take about 2 p m distances.
"""

from dataclasses import replace

import numpy as np

from dbl._types import Floats, Integers
from dbl.metrics import Metric
from dbl.models._kmeans import draw_by_weight, draw_seats
from dbl.models._learning.examples import Examples, Sizes
from dbl.models._learning.point_run import PointRun, point_trials
from dbl.models._learning.run import Hyperparameters, Learned
from dbl.models._learning.shortlists import Shortlists, distance_table
from dbl.models._learning.trials import LONG_EPOCHS, make_folds

FEW_NEIGHBOURS, MANY_NEIGHBOURS = 16, 64
ADDITIONS, CUTS = 2, 4
TRIAL_EPOCHS = 4
TRIAL_SHARE = 0.04
GROWN_DROPOUT = 0.5
"""In a large parliament many examples are their own nearest representative, as no query will be.
Leaving out more neighbours makes them learn from the others too."""
GROWTH_MARGIN, LEAST_GAIN = 0.05, 0.002
"""A larger size must save this share of the error, and this amount plus a standard error. The
amount keeps a model small that is nearly always right: a guess errs by 0.5 to 1."""
FEW_CANDIDATES = 256
"""A size below this is compared with the next two sizes, not just one. That costs little, trials on
so few examples are noisy, and a fine pattern may show no gain at first."""
GROWTH_EXPONENT = 0.3
"""The error seldom falls faster than this power of the size."""
CURABLE_ERROR = 0.01
"""So much of a trial's error may come from small clusters that do not have a candidate yet."""


def learn_points(
    examples: Examples, order: Integers, metric: Metric, sizes: Sizes, k: int | None
) -> Learned | None:
    """Return None if the trials lose to the rival."""
    judges = order[: max(12 * sizes.usual, 32_768)]
    most_neighbours = min(k or MANY_NEIGHBOURS, sizes.most)
    # Three times as deep as needed, so that few lists run out when candidates are dropped.
    depth = min(3 * most_neighbours, 2 * sizes.most)
    lists = Shortlists(examples, metric, judges, depth, distance_table(examples, metric))
    lists.add(draw_seats(examples.weights, examples.task.strata, sizes.usual, examples.random))
    if (chosen := _choose_option(lists, sizes, k, metric._nodes_walked > 0)) is None:
        return None
    option, confidence = chosen
    _add_points(lists, option, 2 * option.size)
    _drop_points(lists, option)
    return PointRun(lists.completed(option.k), order, option).train(0.4).learned(confidence)


class Contender:
    """The best of some options for the present candidates, with the trials that chose it."""

    def __init__(self, lists: Shortlists, *options: Hyperparameters) -> None:
        folds = make_folds(lists.examples.groups, lists.judges)
        self.trials = point_trials(lists, folds, max(option.k for option in options), TRIAL_SHARE)
        self.option = self.trials.best(*options)
        self._weights = lists.examples.weights[np.concatenate([fold.check for fold in folds])]

    @property
    def errors(self) -> Floats:
        return self.trials.outcome(self.option).errors

    def beats(self, smaller: "Contender") -> bool:
        gain, noise = self._mean_and_standard_error(smaller.errors - self.errors)
        error, _ = self._mean_and_standard_error(smaller.errors)
        return gain > max(GROWTH_MARGIN * error, LEAST_GAIN + noise)

    def loses(self, allowance: float) -> bool:
        """Tell whether the rival is better by the allowance, beyond noise and curable errors.

        Where errors are rare, a few examples would decide it otherwise.
        """
        error, noise = self._mean_and_standard_error(self.errors)
        lasting = error - noise - CURABLE_ERROR
        return lasting > 0 and self.trials.loses(self.option, allowance * error / lasting)

    def is_hopeless(self, most: int) -> bool:
        """Tell whether it would lose even at the size ``most``, with all choices made."""
        return self.loses(1.3 * (most / self.option.size) ** GROWTH_EXPONENT)

    def _mean_and_standard_error(self, values: Floats) -> tuple[float, float]:
        shares = self._weights / self._weights.sum()
        mean = float(np.sum(shares * values))
        return mean, float(np.sqrt(np.sum((shares * (values - mean)) ** 2)))


def _choose_option(
    lists: Shortlists, sizes: Sizes, k: int | None, tries_every_size: bool
) -> tuple[Hyperparameters, float] | None:
    """Return the best option and its confidence. Trials of larger sizes add candidates.

    In a graph each doubling may gain too little to show, while all of them together gain much.
    """
    few, many = k or FEW_NEIGHBOURS, k or MANY_NEIGHBOURS
    options = [Hyperparameters(sizes.usual, min(count, sizes.usual)) for count in (few, many)]
    if not make_folds(lists.examples.groups, lists.judges):
        return replace(options[0], epochs=LONG_EPOCHS), 1
    best = latest = Contender(lists, *options)
    has_second_chance = sizes.usual < FEW_CANDIDATES
    while (size := latest.option.size) < sizes.most:
        if latest.is_hopeless(sizes.most):
            return None
        # A last step of less than a quarter could show no gain, so it joins the one before.
        size = 2 * size if 2.5 * size <= sizes.most else sizes.most
        _add_points(lists, latest.option, size)
        wide = Hyperparameters(size, min(many, size), dropout=GROWN_DROPOUT)
        latest = Contender(lists, wide, Hyperparameters(size, min(few, size)))
        if latest.beats(best):
            best, has_second_chance = latest, size < FEW_CANDIDATES
        elif has_second_chance:
            has_second_chance = False
        elif not tries_every_size:
            break
    best.option = best.trials.best_length(best.option)
    if best.loses(1.1):  # choosing the points will gain about so much
        return None
    return best.option, best.trials.outcome(best.option).confidence


def _brief_run(lists: Shortlists, option: Hyperparameters) -> PointRun:
    brief = replace(option, epochs=min(option.epochs, TRIAL_EPOCHS))
    return PointRun(lists, lists.judges, brief).train(TRIAL_SHARE)


def _add_points(lists: Shortlists, option: Hyperparameters, total: int) -> None:
    """Add candidates where the model errs, until there are ``total`` or no judges are left."""
    for additions_left in range(ADDITIONS, 0, -1):
        others = np.setdiff1d(lists.judges, lists.candidates)
        missing = total - len(lists.candidates)
        if missing <= 0 or len(others) == 0:
            return
        if missing >= len(others):
            # In random order, so that ties in distance favour no class.
            lists.add(lists.examples.random.permutation(others))
            return
        needs = _brief_run(lists, option).needs(others, 1)
        count = -(-missing // additions_left)
        lists.add(others[draw_by_weight(needs, count, lists.examples.random)])


def _drop_points(lists: Shortlists, option: Hyperparameters) -> None:
    """Drop the candidates that the loss misses least, down to the option's size."""
    strata = lists.examples.task.strata
    for count in np.geomspace(len(lists.candidates), option.size, CUTS + 1)[1:].round().astype(int):
        if count < len(lists.candidates):
            order = np.argsort(-_brief_run(lists, option).merits(), kind="stable")
            # The best of each class stays, so that rare classes keep a voice.
            is_spare = np.ones(len(order), bool)
            is_spare[np.unique(strata[lists.candidates[order]], return_index=True)[1]] = False
            lists.keep(np.sort(order[np.argsort(is_spare, kind="stable")[:count]]))
