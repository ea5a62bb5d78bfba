"""The label matrix L, in the form that the core reads."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from dbl import _core
from dbl._inputs.targets import lengths
from dbl._model.membership import Membership
from dbl._types import CsrArrays, Floats


def sparse_record(rows: CsrArrays, n_columns: int) -> dict[str, Any]:
    offsets, columns, values = rows
    return {"offsets": offsets, "columns": columns, "values": values, "n_columns": int(n_columns)}


class ClassLabels(NamedTuple):
    """A classifier's label matrix, which is sparse."""

    rows: CsrArrays
    """One for each representative, then the probabilities for points that reach none."""
    n_classes: int
    holds_scores: bool = False
    """If so, the representatives' rows are pooled first and turned into probabilities after."""
    groups: Floats = np.empty((0, 0))
    """The factor W. The rows then have a further column for each of its rows."""

    @property
    def n_rows(self) -> int:
        return len(self.rows[0]) - 1

    def record(self) -> dict[str, Any]:
        rows = sparse_record(self.rows, self.n_classes + len(self.groups))
        scores = bool(self.holds_scores)
        return {"type": "classes", "rows": rows, "holds_scores": scores, "groups": self.groups}

    def matrix(self) -> Any:
        offsets, columns, values = self.rows
        shape = (self.n_rows, self.n_classes + len(self.groups))
        return sparse.csr_array((values, columns, offsets), shape)


class TargetLabels(NamedTuple):
    """A regressor's label matrix, with the range that its predictions are clipped to."""

    rows: Floats
    """One for each representative, then one for points that reach none."""
    lowest: Floats
    highest: Floats
    basis: Floats = np.empty((0, 0))
    """The centre and the factor W. Each row then starts with a coefficient for each of these."""

    def record(self) -> dict[str, Any]:
        return {"type": "targets", **self._asdict()}

    def whole(self) -> Floats:
        """Return every row as a whole label."""
        endless = np.full(len(self.lowest), np.inf)
        unclipped = self._replace(lowest=-endless, highest=endless)
        return _core.predict_targets(Membership.of_labels(len(self.rows)), unclipped, 1)

    def reach(self) -> float:
        """Bound the length of any prediction: a mean of labels, clipped to a box.

        It is no longer than the box's far corner, and no output is larger than both the mean's and
        that of the box's nearest point.
        """
        corner = lengths(np.maximum(-self.lowest, self.highest))
        nearest = lengths(np.clip(0, self.lowest, self.highest))
        return float(min(corner, np.hypot(lengths(self.whole()).max(), nearest)))
