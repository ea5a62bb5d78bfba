"""Ways to leave out a share of a model: its least used representatives, or its lowest scores."""

from dataclasses import replace

import numpy as np

from dbl._inputs.matrices import csr_arrays
from dbl._model.committee import CommitteeModel
from dbl._model.labels import ClassLabels
from dbl._model.model import AnyModel, Model
from dbl._types import Floats, Integers
from dbl.models._parliament import Parliament
from dbl.models._shrinking.judge import Judge
from dbl.models._shrinking.parts import with_scores

NEAREST = 16


def without_low_scores(model: AnyModel, share: float) -> Model:
    """Treat alike the classes that score under this share of their row's best, at their mean."""
    assert isinstance(model, Model)
    assert isinstance(model.labels, ClassLabels)
    offsets, _, scores = model.labels.rows
    starts, sizes, scores = offsets[:-2], np.diff(offsets[:-1]), scores[: offsets[-2]]
    is_kept = scores >= share * np.maximum.reduceat(scores, starts).repeat(sizes)
    n_seen = offsets[-1] - offsets[-2]  # the last row has the classes of the training rows
    n_others = n_seen - np.add.reduceat(is_kept, starts, dtype=int)
    means = np.add.reduceat(scores * ~is_kept, starts) / n_others.clip(min=1)
    return Model(
        model.unlabelled, with_scores(model.labels, (scores - means.repeat(sizes)) * is_kept)
    )


def usage(model: AnyModel, judge: Judge) -> Floats:
    """Return how much each representative matters: the mean square of its share of a row."""
    details = model.details(judge.pool, judge.threads, min(NEAREST, model.k))
    squares = details.shares**2 * judge.pool_weights[:, None]
    return np.bincount(details.representatives.ravel(), squares.ravel(), len(model)).astype(float)


def with_representatives(model: AnyModel, kept: Integers) -> AnyModel:
    """The numbers ascend, and include one of each chamber."""
    if isinstance(model, CommitteeModel):
        old = model.committee
        offsets = np.searchsorted(kept, old.offsets)
        return model.with_committee(
            offsets=offsets, positions=old.positions[kept], labels=old.labels[kept]
        )
    search = Parliament(model.metric, model.representatives, kept).search(1)
    unlabelled = replace(model.unlabelled, search=search, k=min(model.k, len(kept)))
    labels, rows = model.labels, np.append(kept, len(model))
    if isinstance(labels, ClassLabels):
        return Model(unlabelled, labels._replace(rows=csr_arrays(labels.matrix()[rows])))
    return Model(unlabelled, labels._replace(rows=labels.rows[rows]))
