"""What a label is: all that differs between the classifier's fit and the regressor's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from dbl._types import Floats, Integers
from dbl.bounds._held_out import Holdout
from dbl.bounds._in_sample import Sample
from dbl.bounds._shapes import Shape
from dbl.models._learning.tasks import Task
from dbl.models._membership import Membership
from dbl.models._turnout import Batch, Turnout

if TYPE_CHECKING:
    from dbl.models._drafts import Draft
    from dbl.models._updates import Update


@dataclass(frozen=True)
class Voters:
    """Training rows that have any weight."""

    rows: Integers
    weights: Floats
    """At most 1."""
    groups: Integers | None

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, chosen: Integers) -> "Voters":
        groups = None if self.groups is None else self.groups[chosen]
        return Voters(self.rows[chosen], self.weights[chosen], groups)


class LabelSpace(Protocol):
    """Holds ``y``, validated. Its methods take row numbers."""

    noun: str
    """What the columns of the label matrix are."""
    width: int
    keeps_learned_labels: bool
    is_hard: bool
    """Whether the winner takes all."""
    adds_up: bool
    """Whether the labels can be elected from sums over batches."""

    def reweigh(self, rows: Integers, weights: Floats) -> Floats:
        """Apply any class weights, and keep the weights at most 1."""

    def factors(self, rows: Integers) -> Floats:
        """Return the class weights that the user named."""

    def batch(self, near: Membership, rows: Integers, weights: Floats) -> Batch: ...

    def shown(self, rows: Integers) -> Any:
        """Return a copy of these rows of ``y``, for a user's function."""

    def width_seen(self, voters: Voters) -> int:
        """Return how many columns the voters have."""

    def task(self, voters: Voters) -> Task: ...

    def election(self, draft: "Draft") -> Callable[[Shape], Any]:
        """Return a function that gives the labels of each shape."""

    def errors(self, near: Membership, labels: Any, rows: Integers) -> Floats:
        """Return the loss of each row, by which candidates are compared."""

    def measure(self, near: Membership, labels: Any, rows: Integers, holdout: Holdout) -> Any:
        """Return what ``certify`` needs of the held-out rows."""

    def count(self, near: Membership, shares: Any, labels: Any, rows: Integers, first: int) -> Any:
        """Return sums over counted rows, which add up across batches. Row 0 is ``first`` in X."""

    def summarise(
        self, counts: Any, sample: Sample, labels: Any, shape: Shape, drawn: Integers, seed: int
    ) -> Any:
        """Return what ``certify`` needs of them. A random parliament is the ``drawn`` rows."""

    def update(self, update: "Update", labels: Any, k: int) -> tuple[Any, Turnout]:
        """Add votes to labels of full rank."""

    def restart(self, labels: Any, turnout: Turnout) -> tuple[Any, Turnout]:
        """Return labels of full rank to update. Only learned ones keep their voters."""

    def factored(self, full: Any, turnout: Turnout, shape: Shape) -> Any:
        """Factor the labels, as if each were what its voters all said."""
