"""A training row for each representative that is not one itself."""

from collections.abc import Iterator

import numpy as np

from dbl._model.committee import CommitteeModel
from dbl._model.model import AnyModel
from dbl._model.reference import Exemplars
from dbl._search import Search
from dbl._types import Floats, Integers, Points

CANDIDATES = 8


def find_exemplars(
    model: AnyModel,
    points: Points,
    numbers: Integers,
    classes: Integers | None,
    misses: Floats,
    threads: int,
) -> Exemplars:
    """Take the nearest row that the model gets right, or fairly right, if one is near."""
    is_good = misses <= (np.quantile(misses, 0.5, method="lower") if classes is None else 0)
    everyone, rows, by_class = np.arange(len(numbers)), [], [np.empty((3, 0), np.int64)]
    for first, representatives, images in _spaces(model, points, threads):
        search = Search(model.metric, images, everyone, "auto", threads)
        distances, near = search.nearest(representatives, min(CANDIDATES, len(numbers)), threads)
        chosen = (is_good[near] & (distances < np.inf)).argmax(axis=1)
        nearest = numbers[near[np.arange(len(near)), chosen]]
        rows.append(np.where(distances[:, 0] < np.inf, nearest, -1))
        if classes is not None and isinstance(model, CommitteeModel):
            search = Search(model.metric, representatives, np.arange(len(near)), "brute", threads)
            gaps, owners = (each[:, 0] for each in search.nearest(images, 1, threads))
            order = np.flatnonzero(is_good)[np.argsort(gaps[is_good], kind="stable")]
            best = order[np.unique((classes * len(near) + owners)[order], return_index=True)[1]]
            best = best[numbers[best] != nearest[owners[best]]]
            by_class.append(np.array([first + owners[best], classes[best], numbers[best]]))
    return Exemplars(np.concatenate(rows), np.hstack(by_class))


def _spaces(model: AnyModel, points: Points, threads: int) -> Iterator[tuple[int, Points, Points]]:
    """Give each chamber's first number, its representatives, and the points in its space."""
    if not isinstance(model, CommitteeModel):
        yield 0, model.representatives, model.unlabelled.embedded(points, threads)
        return
    images, (offsets, positions, *_) = model.embedding.apply(points, threads), model.committee
    rank = positions.shape[1]
    for chamber, first in enumerate(offsets[:-1].tolist()):
        inside = np.ascontiguousarray(images[:, chamber * rank : (chamber + 1) * rank])
        yield first, positions[first : offsets[chamber + 1]], inside
