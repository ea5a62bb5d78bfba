"""From votes to a label for every representative."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from dbl import _core
from dbl._inputs.matrices import csr_arrays
from dbl._types import Floats, Integers
from dbl.models._parliament import Parliament


class Membership(NamedTuple):
    """The membership P, as each row's k nearest representatives and the rule that weighs them."""

    distances: Floats
    representatives: Integers
    weights: _core.Weights

    def take(self, rows: Integers) -> "Membership":
        return Membership(self.distances[rows], self.representatives[rows], self.weights)


def elect(
    parliament: Parliament,
    membership: Membership,
    labels: Any,
    weights: Floats,
    loss: _core.Loss,
    threads: int,
) -> Any:
    """Return a CSR array: a label for each representative, then one for rows that reach none."""
    size, classes = len(parliament), labels.shape[1]
    (offsets, columns, values), gap = _core.elect(
        membership, size, csr_arrays(labels), classes, weights, loss, threads
    )
    if not gap <= _core.election_tolerance:
        message = f"the {loss.name} election stopped up to {gap:.1g} above its minimum"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    elected = sparse.csr_array((values, columns, offsets), (size, classes))

    counts = labels.T @ (weights / weights.max())
    # Summed without the zeros, since a class of held-out rows alone must not change one bit.
    frequencies = counts / counts[counts > 0].sum()
    majority = np.arange(classes) == frequencies.argmax()
    isolated = majority if loss is _core.Loss.absolute else frequencies
    spare = sparse.csr_array(np.array([isolated, frequencies]))

    donors = parliament.nearest_among(np.diff(offsets) > 0, threads)
    rows = np.append(np.where(donors < 0, size, donors), size + 1)
    return sparse.vstack([elected, spare], format="csr")[rows]
