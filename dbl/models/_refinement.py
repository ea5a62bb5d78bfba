"""Further rows for labels that gradient descent learned, which no election could reproduce.

The earlier rows hold each label near where it was, in proportion to their weight.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from dbl import _core
from dbl._inputs.labels import heaviest_first
from dbl._inputs.matrices import csr_arrays
from dbl._model.labels import ClassLabels, TargetLabels
from dbl._types import Floats
from dbl.models._election import (
    Election,
    ElectionRows,
    VoteTotals,
    count_class_votes,
    count_target_votes,
    shares_of,
)
from dbl.models._learning.tasks import SCORED_CLASSES


def refine_scores(election: Election) -> tuple[ClassLabels, VoteTotals]:
    """By iterative scaling, with a Gaussian prior around the earlier scores."""
    labels, before = election.labels, election.totals
    if (sums := election.poll(partial(count_class_votes, is_ranked=False))) is None:
        return labels, before
    (votes, masses, class_weights), earlier = sums, labels.matrix()[:-1]
    class_weights = class_weights + before.masses[-1] * labels.matrix()[[-1]].toarray()[0]
    frequencies = sparse.csr_array(shares_of(class_weights)[None])
    amounts = sparse.csr_array(
        (votes.amounts, (votes.representatives, votes.classes)), earlier.shape
    )
    rows, columns, _, _ = heaviest_first(amounts.tocoo(), SCORED_CLASSES)
    start = earlier + sparse.csr_array((np.full(len(rows), 1e-6), (rows, columns)), earlier.shape)
    start.sum_duplicates()
    rows, columns = start.tocoo().coords
    # A row's log loss has a curvature of at most 1/4 in each score.
    wanted, stiffness = amounts[rows, columns], before.masses[rows] / 4 + 0.5

    def labelled(values: Floats) -> Any:
        whole = sparse.vstack([_with_values(start, values), frequencies], format="csr")
        return labels._replace(rows=csr_arrays(whole))

    values = start.data
    for _ in range(election.max_passes or 0):
        expected = election.poll(partial(_expected_votes, labels=labelled(values)))
        lead = values - start.data
        ratios = (wanted + stiffness * (1 - lead.clip(max=0))) / (
            expected + stiffness * (1 + lead.clip(min=0))
        )
        values = np.maximum(values + np.log(ratios), 1e-6)
    return labelled(values), replace(before, masses=before.masses + masses)


def _expected_votes(rows: ElectionRows, labels: ClassLabels) -> Floats:
    """Return the votes at the stored scores, if each row voted as the model predicts."""
    shares, scores = rows.shares(), labels.matrix()
    scored = shares @ scores
    chances = _core.assess(rows.near, labels, csr_arrays(scored), rows.threads)[2]
    weighted = _with_values(scored, chances * np.repeat(rows.weights, np.diff(scored.indptr)))
    votes: Floats = sparse.csr_array(shares.T @ weighted)[scores[:-1].tocoo().coords]
    return votes


def _with_values(matrix: Any, values: Floats) -> Any:
    return sparse.csr_array((values, matrix.indices.copy(), matrix.indptr.copy()), matrix.shape)


def refine_targets(election: Election) -> tuple[TargetLabels, VoteTotals]:
    """By gradient steps on the squared loss, with Nesterov's momentum."""
    start, before = election.labels.rows, election.totals.masses[:, None]
    votes = count_target_votes(election, _core.TargetLoss.squared)
    steps, last, ahead = 1 / votes.masses.clip(min=1e-300)[:, None], start, start
    has_new_votes = votes.masses[-1] > before[-1]
    for done in range((election.max_passes or 0) if has_new_votes else 0):
        misses = election.poll(partial(_pooled_misses, labels=ahead))
        moved = ahead + steps * (misses - before * (ahead - start))
        last, ahead = moved, moved + (done + 1) / (done + 4) * (moved - last)
    labels = TargetLabels(np.vstack([last[:-1], votes.centres[-1]]), votes.lowest, votes.highest)
    return labels, replace(election.totals, masses=votes.masses)


def _pooled_misses(rows: ElectionRows, labels: Floats) -> Floats:
    shares = rows.shares()
    misses: Floats = shares.T @ (rows.weights[:, None] * (rows.truth - shares @ labels))
    return misses
