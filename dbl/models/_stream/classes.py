"""Room in a model for the classes, and for the range of targets, that further rows bring."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from dbl._inputs.matrices import csr_arrays
from dbl._model.committee import ClassLink, CommitteeModel
from dbl._model.embedding import padded
from dbl._model.labels import ClassLabels
from dbl._model.model import AnyModel
from dbl._types import Floats, Integers, Singles
from dbl.models._election import shares_of

NEW_CLASS_LAG = 3
"""A new class starts so far below the mean score of the others."""


def known_classes(model: AnyModel) -> Integers:
    """Return those that the model can predict. A regressor has the one class 0."""
    labels = model.labels
    if isinstance(labels, ClassLink):
        return labels.classes
    if isinstance(labels, ClassLabels):
        return np.flatnonzero(labels.matrix()[-1:].toarray())
    return np.zeros(1, np.int64)


def are_beyond_range(model: Any, truth: Any) -> bool:
    """Tell whether most of these are targets that a regressor cannot predict, as in sorted rows."""
    if sparse.issparse(truth):
        return False
    is_beyond = ((truth < model.labels.lowest) | (truth > model.labels.highest)).any(axis=1)
    return bool(is_beyond.mean() > 0.5)


def with_room_for(model: Any, truth: Any, shares: Floats) -> Any:
    """Return a model that can predict these rows, which have these shares of all the weight."""
    labels = model.labels
    if isinstance(labels, ClassLink):
        return _with_scores(model, labels, np.union1d(labels.classes, truth.indices))
    if isinstance(labels, ClassLabels):
        matrix, added = labels.matrix(), (truth.T @ shares).clip(min=1e-100 * truth.sum(axis=0))
        frequencies = shares_of(max(1 - shares.sum(), 1e-9) * matrix[-1:].toarray()[0] + added)
        rows = sparse.vstack([matrix[:-1], sparse.csr_array(frequencies[None])], format="csr")
        return replace(model, labels=labels._replace(rows=csr_arrays(rows)))
    lowest, highest = (
        np.minimum(labels.lowest, truth.min(0)),
        np.maximum(labels.highest, truth.max(0)),
    )
    return replace(model, labels=labels._replace(lowest=lowest, highest=highest))


def _with_scores(model: CommitteeModel, link: ClassLink, classes: Integers) -> CommitteeModel:
    """Give each of these classes a score, if any is new."""
    if len(classes) == len(link.classes):
        return model
    committee, embedding = model.committee, model.embedding
    assert embedding.factor is not None
    first, places = committee.n_coordinates, np.searchsorted(classes, link.classes)

    def widened(scores: Singles, lag: float) -> Singles:
        whole = np.pad(scores, [(0, 0), (len(places) - scores.shape[1], 0)])
        wide: Singles = np.repeat(whole.mean(axis=1, keepdims=True) - lag, len(classes), axis=1)
        wide[:, places] = whole
        return wide

    factor = np.hstack(
        [embedding.factor[:, :first], widened(embedding.factor[:, first : embedding.rank], 0)]
    )
    return CommitteeModel(
        replace(embedding, factor=padded(factor), rank=factor.shape[1]),
        committee._replace(labels=widened(committee.labels, NEW_CLASS_LAG)),
        link._replace(classes=classes.astype(np.int64)),
    )
