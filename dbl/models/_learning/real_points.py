"""Learning under any metric: choose training points by their effect on the loss.

Candidates are added where the model errs, up to twice the parliament's size. Then those that the
loss misses least are dropped. Each example is measured against each candidate once, so p
representatives for m examples take about 2 p m distances.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from dbl._batches import chunks
from dbl._model.membership import Membership
from dbl._types import Floats, Integers
from dbl.metrics import Metric
from dbl.models._kmeans import draw_by_weight, draw_seats
from dbl.models._learning.examples import Examples, Sizes
from dbl.models._learning.run import ROUND, Hyperparameters, Learned, Run
from dbl.models._learning.shortlists import Shortlists
from dbl.models._learning.trials import LONG_EPOCHS, Fold, Options, Trials, make_folds
from dbl.models._parliament import Parliament

FEW_NEIGHBOURS, MANY_NEIGHBOURS = 16, 64
ADDITIONS, CUTS = 2, 4
TRIAL_EPOCHS = 4
TRIAL_SHARE = 0.06


def learn_points(
    examples: Examples, order: Integers, metric: Metric, sizes: Sizes, k: int | None
) -> Learned | None:
    """Return None if the trials lose to the rival."""
    size = sizes.usual
    counts = (k or FEW_NEIGHBOURS, k or MANY_NEIGHBOURS)
    options = [Hyperparameters(size, min(count, size)) for count in counts]
    judges = order[: max(12 * size, 32_768)]
    # Three times as deep as needed, so that few lists run out when candidates are dropped.
    lists = Shortlists(examples, metric, judges, min(3 * options[-1].k, 2 * size))
    lists.add(draw_seats(examples.weights, examples.task.strata, size, examples.random))
    if (chosen := _choose_option(lists, options)) is None:
        return None
    option, confidence = chosen
    _choose_points(lists, replace(option, epochs=min(option.epochs, TRIAL_EPOCHS)))
    return PointRun(lists.completed(option.k), order, option).train(0.4).learned(confidence)


def _choose_option(lists: Shortlists, options: Options) -> tuple[Hyperparameters, float] | None:
    """Return the best option and its confidence, by trials with the first, random candidates."""
    folds = [
        Fold(fit, others)
        for fit, check in make_folds(lists.examples.groups, lists.judges)
        if len(others := np.setdiff1d(check, lists.candidates))
    ]
    if not folds:
        return replace(options[0], epochs=LONG_EPOCHS), 1
    trials = Trials(lists.examples, folds, partial(PointRun, lists), TRIAL_SHARE)
    if trials.loses(options[0], 1.3):
        return None
    option = trials.best_length(trials.best(*options))
    if trials.loses(option, 1.1):  # choosing the points will gain about so much
        return None
    return option, trials.outcome(option).confidence


def _choose_points(lists: Shortlists, option: Hyperparameters) -> None:
    examples, size, judges = lists.examples, option.size, lists.judges
    strata = examples.task.strata

    def trial() -> PointRun:
        return PointRun(lists, judges, option).train(TRIAL_SHARE)

    for _ in range(ADDITIONS):
        others = np.setdiff1d(judges, lists.candidates)
        if len(others) == 0:
            break
        needs = trial().needs(others, 1)
        lists.add(others[draw_by_weight(needs, -(-size // ADDITIONS), examples.random)])
    for count in np.geomspace(len(lists.candidates), size, CUTS + 1)[1:].round().astype(int):
        if count < len(lists.candidates):
            order = np.argsort(-trial().merits(), kind="stable")
            # The best of each class stays, so that rare classes keep a voice.
            is_spare = np.ones(len(order), bool)
            is_spare[np.unique(strata[lists.candidates[order]], return_index=True)[1]] = False
            lists.keep(np.sort(order[np.argsort(is_spare, kind="stable")[:count]]))


class PointRun(Run):
    """A run whose representatives are fixed examples, so that only labels and sharpness move."""

    def __init__(
        self, lists: Shortlists, chosen: Integers, hyperparameters: Hyperparameters
    ) -> None:
        self._lists, examples = lists, lists.examples
        super().__init__(examples, chosen, examples.task.strata[lists.candidates], hyperparameters)

    def neighbours(self, chosen: Integers) -> Membership:
        return self._lists.neighbours(chosen, self.k)

    def parliament(self) -> Parliament:
        return self._lists.parliament(self._lists.candidates)

    def merits(self) -> Floats:
        """Return how much the loss would rise without each candidate."""
        merits = np.zeros(len(self._lists.candidates))
        for some in chunks(len(self._lists.judges), ROUND):
            chosen = self._lists.judges[some]
            near = self.neighbours(chosen)
            rises = self._trainer.evaluate(chosen, near, 1, True, self.examples.threads)[2]
            weighted = rises * self.examples.weights[chosen, None]
            merits += np.bincount(near.representatives.ravel(), weighted.ravel(), len(merits))
        return merits
