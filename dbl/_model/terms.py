"""A prediction as a sum: of a term for each representative, and of any linear term."""

from typing import NamedTuple

import numpy as np

from dbl._model.committee import ClassLink, CommitteeModel
from dbl._model.details import Details
from dbl._model.labels import ClassLabels
from dbl._model.model import AnyModel
from dbl._types import Floats


class Terms(NamedTuple):
    """``Explanation`` says what these are."""

    parts: Floats
    linear: Floats
    totals: Floats
    is_softmax: bool


def split_into_terms(model: AnyModel, details: Details) -> Terms:
    """The details must hold a committee's images."""
    if isinstance(model, CommitteeModel):
        return _of_committee(model, details)
    if isinstance(model.labels, ClassLabels) and model.labels.holds_scores:
        return _of_pooled_scores(model.labels, details)
    parts = details.shares[:, :, None] * model.label_matrix()[details.representatives]
    return Terms(parts, np.zeros_like(details.values), details.values, False)


def _of_pooled_scores(labels: ClassLabels, details: Details) -> Terms:
    """The totals come from the probabilities, which forget a constant. The parts give it back."""
    shape = (*details.shares.shape, labels.n_classes)
    scores = labels.matrix()[details.representatives.ravel()].toarray().reshape(shape)
    parts = details.shares[:, :, None] * scores
    with np.errstate(divide="ignore"):
        totals = np.log(details.values)
    is_known = details.values > 0
    gaps = (parts.sum(axis=1) - totals).max(axis=1, keepdims=True, where=is_known, initial=-np.inf)
    return Terms(parts, np.where(is_known, 0, -np.inf), totals + gaps, True)


def _of_committee(model: CommitteeModel, details: Details) -> Terms:
    committee, link, nearest = model.committee, model.labels, details.representatives
    labels, rank = committee.labels[nearest].astype(np.float64), committee.positions.shape[1]
    if committee.has_slopes:
        columns = committee.chambers[nearest][:, :, None] * rank + np.arange(rank)
        points = details.images[np.arange(len(nearest))[:, None, None], columns].clip(-300, 300)
        functions = labels.reshape(*nearest.shape, labels.shape[2] // (rank + 1), rank + 1)
        offsets = points - committee.positions[nearest]
        labels = functions[..., rank] + np.einsum("nkst,nkt->nks", functions[..., :rank], offsets)
    parts = details.shares[:, :, None] * labels
    linear = details.images[:, committee.n_coordinates :].astype(np.float64)
    scores = committee.scores(details.images, 1).astype(np.float64)
    if isinstance(link, ClassLink):
        return Terms(link.spread(parts, 0), link.spread(linear), link.spread(scores), True)
    # The link bends and clips the sum, so each term gets the same share of what comes out.
    moved = details.values - link.centres
    gains = np.divide(
        moved, scores, out=np.zeros_like(moved) + link.units, where=abs(scores) > 1e-6
    )
    return Terms(parts * gains[:, None], link.centres + linear * gains, details.values, False)
