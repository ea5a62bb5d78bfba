"""What a label is: all that differs between the classifier's fit and the regressor's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from dbl._types import Floats, Integers
from dbl.bounds._held_out import Holdout
from dbl.bounds._shapes import Shape
from dbl.models._learning.tasks import Task
from dbl.models._membership import Membership

if TYPE_CHECKING:
    from dbl.models._counted import Tally
    from dbl.models._drafts import Draft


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

    def reweigh(self, rows: Integers, weights: Floats) -> Floats: ...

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

    def summarise(self, tally: "Tally", labels: Any, shape: Shape) -> Any:
        """Return what it needs of the counted rows."""
