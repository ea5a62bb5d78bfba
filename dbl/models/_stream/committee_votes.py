"""Votes for a committee, which move its labels. The chambers and the map stay as they are.

The earlier rows hold each label near where it was, in proportion to their weight.
"""

from dataclasses import replace

import numpy as np

from dbl._batches import chunks
from dbl._blas import one_thread
from dbl._inputs.matrices import as_dense
from dbl._model.committee import ClassLink, CommitteeModel
from dbl._types import Floats
from dbl.models._election import VoteTotals
from dbl.models._rows import Batch, relative_weights
from dbl.models._stream.classes import with_room_for

BLOCK_ROWS = 8192
MOST_MISS = 2
"""Half of the largest miss that counts, in deviations of the target. More is a wild value."""


def add_committee_votes(
    batch: Batch, model: CommitteeModel, totals: VoteTotals, passes: int
) -> tuple[CommitteeModel, VoteTotals]:
    weights, masses = relative_weights(batch, totals.unit), totals.masses
    voters = np.flatnonzero(weights > 1e-100)
    for some in chunks(len(voters), BLOCK_ROWS):
        block = batch.take(voters[some])
        with one_thread():
            model, masses = _add_block(block, weights[voters[some]], model, masses, passes)
    return model, replace(totals, masses=masses)


def _add_block(
    batch: Batch, weights: Floats, model: CommitteeModel, earlier: Floats, passes: int
) -> tuple[CommitteeModel, Floats]:
    """By Newton steps with a diagonal bound on the curvature."""
    truth = batch.truth.values
    model = with_room_for(model, truth, weights / (earlier[-1] + weights.sum()))
    link, start = model.labels, model.committee
    votes = weights[:, None] * start.shares(
        model.embedding.apply(batch.points, batch.threads), batch.threads
    )
    stiffness = (earlier[:-1, None] + 2) / (4 if isinstance(link, ClassLink) else 1)
    change: Floats = np.zeros(start.labels[:, start.value_columns].shape)
    for _ in range(passes):
        predicted = model.values(batch.points, batch.threads)
        if isinstance(link, ClassLink):
            scored = link.classes[-change.shape[1] :]
            misses = as_dense(truth[:, scored]) - predicted[:, scored]
            curvatures = np.full((len(misses), 1), 0.5)
        else:
            misses = ((truth / 2 - predicted / 2) / link.units).clip(-MOST_MISS, MOST_MISS) * 2
            highest = np.maximum(
                link.bends * (truth - link.centres), link.bends * (predicted - link.centres)
            )
            curvatures = np.maximum(1 + highest / link.units, 1)
        change += (votes.T @ misses - stiffness * change) / (votes.T @ curvatures + stiffness)
        labels = start.labels.copy()
        labels[:, start.value_columns] += change
        model = replace(model, committee=start._replace(labels=labels))
    return model, earlier + np.append(votes.sum(axis=0), weights.sum())
