"""Training and trials with representatives that are fixed examples."""

import numpy as np

from dbl._batches import chunks
from dbl._model.membership import Membership
from dbl._types import Floats, Integers
from dbl.models._learning.run import ROUND, Hyperparameters, Run
from dbl.models._learning.shortlists import Shortlists
from dbl.models._learning.trials import Fold, Trials
from dbl.models._parliament import Parliament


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
            rises = self._trainer.evaluate(chosen, near, True, self.examples.threads)[2]
            weighted = rises * self.examples.weights[chosen, None]
            merits += np.bincount(near.representatives.ravel(), weighted.ravel(), len(merits))
        return merits


def point_trials(lists: Shortlists, folds: list[Fold], k: int, share: float) -> Trials[PointRun]:
    """Return trials of the present candidates, which later changes to the lists do not affect.

    A fold does without the candidates that it checks, and those of their groups. They would bring
    their own labels at distance 0, so that more candidates would always look better.
    """
    groups, fold_lists = lists.examples.groups, {}
    for fit, check in folds:
        barred = check if groups is None else np.flatnonzero(np.isin(groups, groups[check]))
        fold_lists[fit.tobytes()] = lists.without(barred, k)

    def prepare(fit: Integers, option: Hyperparameters) -> PointRun:
        return PointRun(fold_lists[fit.tobytes()], fit, option)

    return Trials(lists.examples, folds, prepare, share)
