"""From votes to a label for every representative."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from dbl import _core
from dbl._inputs.matrices import csr_arrays
from dbl._inputs.targets import lengths
from dbl._types import CsrArrays, Floats, Integers
from dbl.models._membership import Membership
from dbl.models._parliament import Parliament


class ClassLabels(NamedTuple):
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

    def matrix(self) -> Any:
        offsets, columns, values = self.rows
        shape = (self.n_rows, self.n_classes + len(self.groups))
        return sparse.csr_array((values, columns, offsets), shape)


class TargetLabels(NamedTuple):
    rows: Floats
    """One for each representative, then one for points that reach none."""
    lowest: Floats
    highest: Floats
    basis: Floats = np.empty((0, 0))
    """The centre and the factor W. Each row then starts with a coefficient for each of these."""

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


def elect_classes(
    parliament: Parliament,
    membership: Membership,
    labels: Any,
    weights: Floats,
    loss: _core.Loss,
    threads: int,
) -> ClassLabels:
    size, classes = len(parliament), labels.shape[1]
    (offsets, columns, values), gap = _core.elect(
        membership, size, csr_arrays(labels), classes, weights, loss, threads
    )
    if not gap <= _core.election_tolerance:
        message = f"the {loss.name} election stopped up to {gap:.1g} above its minimum"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    elected = sparse.csr_array((values, columns, offsets), (size, classes))
    return complete_classes(parliament, elected, class_frequencies(labels, weights), loss, threads)


def complete_classes(
    parliament: Parliament, elected: Any, frequencies: Floats, loss: _core.Loss, threads: int
) -> ClassLabels:
    """Label the representatives that had no votes, and the points that reach none."""
    size, classes = elected.shape
    majority = np.arange(classes) == frequencies.argmax()
    isolated = majority if loss is _core.Loss.absolute else frequencies
    spare = sparse.csr_array(np.array([isolated, frequencies]))
    rows = np.append(_donors(parliament, np.diff(elected.indptr) > 0, threads), size + 1)
    return ClassLabels(csr_arrays(sparse.vstack([elected, spare], format="csr")[rows]), classes)


def class_frequencies(labels: Any, weights: Floats) -> Floats:
    counts: Floats = labels.T @ (weights / weights.max())
    # Summed without the zeros, since a class of held-out rows alone must not change one bit.
    return counts / float(counts[counts > 0].sum())


def elect_targets(
    parliament: Parliament,
    membership: Membership,
    targets: Floats,
    weights: Floats,
    loss: _core.TargetLoss,
    threads: int,
) -> TargetLabels:
    size = len(parliament)
    elected = _core.elect_targets(membership, size, targets, weights, loss, threads)
    centre, box = target_centre(targets, weights, loss), (targets.min(axis=0), targets.max(axis=0))
    return complete_targets(parliament, elected, centre, *box, threads)


def complete_targets(
    parliament: Parliament,
    elected: Floats,
    centre: Floats,
    lowest: Floats,
    highest: Floats,
    threads: int,
) -> TargetLabels:
    """As ``complete_classes``, for labels that are NaN where there were no votes."""
    rows = np.append(_donors(parliament, ~np.isnan(elected[:, 0]), threads), len(elected))
    labels = np.vstack([elected, centre])[rows]
    return TargetLabels(labels.clip(lowest, highest), lowest, highest)


def target_centre(targets: Floats, weights: Floats, loss: _core.TargetLoss) -> Floats:
    """Return the mean or the geometric median: the label of a parliament of one."""
    everyone = Membership(np.zeros((len(targets), 1)), np.zeros((len(targets), 1), np.int64))
    centre: Floats = _core.elect_targets(everyone, 1, targets, weights, loss, 1)[0]
    return centre


def _donors(parliament: Parliament, has_votes: Any, threads: int) -> Integers:
    """Return whose label each representative takes: p if it reaches none that has votes."""
    nearest = parliament.nearest_among(has_votes, threads)
    return np.where(nearest < 0, len(parliament), nearest)
