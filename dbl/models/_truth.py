"""The true labels of some rows: all that differs between a classifier's fit and a regressor's."""

from collections.abc import Callable
from typing import Any, Protocol, Self

from dbl._model.details import Details
from dbl._model.membership import Membership
from dbl._types import Floats, Integers
from dbl.bounds._calibration import ScoredRows
from dbl.bounds._constraints import LabelConstraint
from dbl.bounds._in_sample import CountedSample
from dbl.models._election import Election, ElectionRows, VoteTotals
from dbl.models._learning.tasks import Task


class Truth(Protocol):
    """``y`` for a batch of rows, validated, with the settings that say how to fit labels to it."""

    @property
    def noun(self) -> str:
        """What the columns of the label matrix are."""

    @property
    def values(self) -> Any:
        """A row for each point: class probabilities in a CSR array, or dense targets."""

    @property
    def keeps_learned_labels(self) -> bool:
        """Whether labels that were learned with the parliament may stand without an election."""

    @property
    def adds_up(self) -> bool:
        """Whether the labels can be elected from sums over batches, as medians cannot."""

    def take(self, rows: Integers | slice) -> Self: ...

    def joined(self, others: list[Self]) -> Self:
        """Append further batches, which may bring new classes. The settings stay these."""

    def weight_factors(self) -> Floats:
        """Return the class weight that the user named for each row."""

    def reweigh(self, weights: Floats) -> Floats:
        """Apply any class weights to those of the rows, and keep them at most 1."""

    def as_given(self) -> Any:
        """Return a copy of ``y``, for a user's function."""

    def width_seen(self, weights: Floats) -> int:
        """Return how many columns of the label matrix these rows have."""

    def lone_share(self) -> float:
        """Return the share of the rows that are the only one of their class."""

    def task(self, weights: Floats) -> Task:
        """Return what gradient descent is to learn."""

    def further_task(self, weights: Floats, labels: Any) -> Task:
        """Return a task that can hold these labels. It has spare examples after the rows."""

    def with_values(self, values: Floats) -> Self:
        """Return other rows, for which these probabilities or outputs are the truth."""

    def elect(self, election: Election) -> tuple[Any, VoteTotals]:
        """Return labels of full rank, and the votes behind them."""

    def factoring(
        self, rows: ElectionRows, elected: Callable[[], Any], learned: Any, is_trial: bool
    ) -> Callable[[LabelConstraint], Any]:
        """Return a function that fits labels under any constraint to rows in memory."""

    def factored(self, labels: Any, totals: VoteTotals, constraint: LabelConstraint) -> Any:
        """Factor labels without their rows, as if each were what all its voters said."""

    def errors(self, near: Membership, labels: Any, threads: int) -> Floats:
        """Return the loss of each row, by which candidates are compared."""

    def assess(self, near: Membership, labels: Any, held: Integers, threads: int) -> Any:
        """Return the results on the held-out rows. Those of several batches can be joined."""

    def assess_values(self, values: Floats, link: Any, held: Integers) -> Any:
        """Return the same from a committee's probabilities or outputs."""

    def main_classes(self) -> Integers | None:
        """Return the likeliest class of each row, or None for a regressor's."""

    def misses(self, values: Floats) -> Floats:
        """Return how far off these probabilities or outputs are: 0 or 1 for a class."""

    def losses(self, values: Floats, labels: Any) -> Floats:
        """Return the bounded loss of these answers, which a model with these labels gave."""

    def score(self, details: Details, ranked: Integers) -> ScoredRows:
        """Return the scores of these answers. The ``ranked`` rows count towards any AUCs."""

    def count(self, rows: ElectionRows, labels: Any, shares: Any, numbers: Integers) -> Any:
        """Return sums over some of these rows, which have these numbers in X. Sums can be added."""

    def summarise(
        self, sums: Any, sample: CountedSample, labels: Any, constraint: LabelConstraint, seed: int
    ) -> Any:
        """Return what ``certify`` needs of those sums. These rows are a random parliament's."""
