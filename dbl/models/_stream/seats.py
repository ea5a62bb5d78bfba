"""Further representatives, at rows of a stream."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from dbl._batches import ranks_within
from dbl._inputs.matrices import as_dense, csr_arrays, stacked
from dbl._model.committee import ClassLink, CommitteeModel
from dbl._model.labels import ClassLabels
from dbl._model.model import AnyModel, Model
from dbl._types import Integers
from dbl.models._descent.committee import LARGEST_CHAMBER, CommitteeStudent
from dbl.models._parliament import Parliament
from dbl.models._stream.rows import StreamRows

LEAD = 2
"""A new representative scores its own class so far above any other."""


class Seating(NamedTuple):
    """A model with other representatives."""

    model: AnyModel
    origins: Integers
    """For each representative, its earlier number, or -1."""
    rows: Integers
    """For each new one, the number of the row that it started at."""


def seat(model: AnyModel, rows: StreamRows, most: int, threads: int) -> Seating | None:
    """Add one at each row. A single parliament makes room for them, to stay within ``most``."""
    if isinstance(model, CommitteeModel):
        is_full = np.diff(model.committee.offsets).max() + len(rows) > 2 * LARGEST_CHAMBER
        return None if is_full else _seat_in_chambers(model, rows, threads)
    # If they are too many, each class gets some.
    rows = rows.take(
        np.argsort(ranks_within(rows.classes(), rows.priorities), stable=True)[: most // 2]
    )
    if len(rows) == 0:
        return None
    kept, search = _most_needed(model, most - len(rows), threads), model.unlabelled.search
    images = model.unlabelled.embedded(rows.points, threads)
    images = as_dense(images) if isinstance(search.points, np.ndarray) else images
    points = stacked([search.points[kept], images])
    search = Parliament(model.metric, points, np.arange(points.shape[0])).search(threads)
    origins = np.append(kept, np.full(len(rows), -1))
    labels = _with_labels(model.labels, kept, rows.truth.values)
    return Seating(Model(replace(model.unlabelled, search=search), labels), origins, rows.numbers)


def _with_labels(labels: Any, kept: Integers, truth: Any) -> Any:
    if not isinstance(labels, ClassLabels):
        return labels._replace(rows=np.vstack([labels.rows[kept], truth, labels.rows[-1:]]))
    matrix = labels.matrix()
    top = np.median(matrix[:-1].max(axis=1).toarray()) + LEAD if labels.holds_scores else 1
    rows = sparse.vstack([matrix[kept], top * truth, matrix[-1:]], format="csr")
    return labels._replace(rows=csr_arrays(rows))


def _most_needed(model: Model, count: int, threads: int) -> Integers:
    """Return so many representatives. Those go first whose nearest other has the same answer."""
    if count >= len(model):
        return np.arange(len(model))
    search, answers = model.unlabelled.search, model.label_matrix()
    others = search.nearest_others(search.points, 1, threads)[1][:, 0]
    needs = np.abs(answers / 2 - answers[others] / 2).max(axis=1)
    needs += needs.max() * (others > np.arange(len(model)))  # so that one of two twins stays
    if isinstance(model.labels, ClassLabels):
        needs[ranks_within(answers.argmax(axis=1), -needs) == 0] = np.inf
    return np.sort(np.argsort(-needs, kind="stable")[:count])


def _seat_in_chambers(model: CommitteeModel, rows: StreamRows, threads: int) -> Seating:
    student, link = CommitteeStudent(model), model.labels
    lesson = rows.lesson(student, 1, threads)
    seated, ends = student.with_seats(lesson, threads).model, model.committee.offsets[1:]
    origins = np.insert(np.arange(len(model)), ends.repeat(len(rows)), -1)
    if isinstance(link, ClassLink):
        labels = seated.committee.labels.copy()
        scores = link.spread(labels[origins < 0].astype(np.float64))
        classes = np.tile(rows.classes(), len(ends))
        scores[np.arange(len(scores)), classes] = scores.max(axis=1) + LEAD
        scores = scores[:, link.classes]
        labels[origins < 0] = scores if labels.shape[1] > 1 else scores[:, 1:] - scores[:, :1]
        seated = seated.with_committee(labels=labels)
    return Seating(seated, origins, np.tile(rows.numbers, len(ends)))
