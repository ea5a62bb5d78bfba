"""How a model did on each of some rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dbl._inputs.labels import Labels
from dbl._inputs.targets import lengths
from dbl._types import Floats, Integers


@dataclass(frozen=True)
class Outcomes:
    """A classifier's predictions on some rows, beside the CSR array of their true ``labels``.

    If the model gives probabilities, ``squared_norms`` has the squared norm of each row of them,
    and ``probabilities`` has the predicted one for each stored entry of ``labels``.
    """

    labels: Any
    predicted: Integers
    squared_norms: Floats | None
    probabilities: Floats | None

    @classmethod
    def of_chances(cls, labels: Any, chances: Floats) -> Self:
        """Take a row of probabilities for each row, the first greatest of which was predicted."""
        rows = np.repeat(np.arange(len(chances)), np.diff(labels.indptr))
        squared_norms = np.sum(chances**2, axis=1)
        return cls(labels, chances.argmax(axis=1), squared_norms, chances[rows, labels.indices])

    def masses(self, shares: Floats) -> Floats:
        """Return the weight of each stored entry of ``labels``, given those of the rows."""
        masses: Floats = np.repeat(shares, np.diff(self.labels.indptr)) * self.labels.data
        return masses

    def totals(self, shares: Floats) -> dict[str, float]:
        """Add up each bounded loss, with these weights on the rows."""
        labels, chances, masses = self.labels, self.probabilities, self.masses(shares)
        is_wrong = labels.indices != self.predicted.repeat(np.diff(labels.indptr))
        totals = {"zero_one": float(masses[is_wrong].sum())}
        if chances is None or self.squared_norms is None:
            return totals
        brier = np.sum(shares * self.brier_losses())
        absolute = float(np.sum(masses * (1 - chances)))
        return {**totals, "absolute": absolute, "brier": max(0.0, float(brier))}

    def brier_losses(self) -> Floats:
        labels = self.labels
        assert self.squared_norms is not None
        assert self.probabilities is not None
        terms = labels.data * (labels.data - 2 * self.probabilities)
        losses: Floats = (self.squared_norms + np.add.reduceat(terms, labels.indptr[:-1])) / 2
        return losses


def log_loss(probabilities: Floats, masses: Floats, floor: float) -> float:
    return abs(float(np.sum(masses * np.log(np.maximum(probabilities, floor)))))


def baseline_error(class_totals: Any) -> float:
    """Return the error rate of always answering the commonest class."""
    return float(1 - class_totals.max() / class_totals.sum())


@dataclass(frozen=True)
class ClassResults:
    """A classifier's outcomes on held-out rows, and what is known of the classes of all rows."""

    outcomes: Outcomes
    classes: NDArray[Any]
    is_soft: bool
    class_totals: Floats

    @classmethod
    def of(cls, outcomes: Outcomes, all_labels: Labels) -> Self:
        return cls(outcomes, all_labels.classes, all_labels.soft, all_labels.rows.sum(axis=0))

    @classmethod
    def joined(cls, batches: list[Self]) -> Self:
        """Concatenate the results of several batches, all of which must have probabilities."""
        labels, *columns = zip(*(vars(batch.outcomes).values() for batch in batches), strict=True)
        outcomes = Outcomes(sparse.vstack(labels, format="csr"), *map(np.concatenate, columns))
        class_totals = np.sum([batch.class_totals for batch in batches], axis=0)
        return replace(batches[0], outcomes=outcomes, class_totals=class_totals)


@dataclass(frozen=True)
class TargetResults:
    """A regressor's misses on held-out rows, and how long its targets and predictions can be.

    A miss is the Euclidean distance from a prediction to its target, and a level is the mean of a
    target's outputs. ``longest_target`` covers all known targets, held out or not.
    ``longest_prediction`` limits the length of a prediction at any point, if a limit is known.
    """

    misses: Floats
    levels: Floats
    longest_target: float
    longest_prediction: float | None

    @classmethod
    def of(
        cls,
        predictions: Floats,
        targets: Floats,
        longest_target: float,
        longest_prediction: float | None,
    ) -> Self:
        rounding = np.abs(targets) * 2.0**-53 * (np.abs(targets) >= 2**53)  # huge integers round
        misses = lengths(np.abs(predictions - targets) + rounding)
        misses = np.nan_to_num(misses, nan=np.inf, posinf=np.inf)
        return cls(misses, targets.mean(axis=1), longest_target, longest_prediction)

    @classmethod
    def joined(cls, batches: list[Self]) -> Self:
        misses = np.concatenate([batch.misses for batch in batches])
        levels = np.concatenate([batch.levels for batch in batches])
        longest_target = max(batch.longest_target for batch in batches)
        return cls(misses, levels, longest_target, batches[0].longest_prediction)
