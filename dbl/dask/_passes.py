"""What a worker does with one chunk, in each pass."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from dbl._batches import chunks
from dbl._inputs.fingerprint import Fingerprint
from dbl._inputs.labels import Labels, joined_classes, read_labels
from dbl._inputs.settings import read_threads
from dbl._inputs.targets import read_targets
from dbl._types import Floats, Integers
from dbl.bounds._held_out import Holdout, Units
from dbl.dask._chunks import Place
from dbl.models._base import KNRModel
from dbl.models._candidates import read_candidates
from dbl.models._counted import Columns
from dbl.models._label_space import LabelSpace
from dbl.models._membership import Membership
from dbl.models._parliament import are_copies
from dbl.models._turnout import Batch, added

BATCH_ROWS = 2**15


@dataclass(frozen=True)
class Survey:
    """What must be known of all the chunks before any is used."""

    row_shapes: tuple[tuple[int, ...], tuple[int, ...]]
    """Of X, and of numeric targets."""
    classes: Any
    is_soft: bool

    def __add__(self, other: "Survey") -> "Survey":
        if (self.row_shapes, self.is_soft) != (other.row_shapes, other.is_soft):
            raise ValueError("the chunks of X, or those of y, do not all have the same columns")
        if self.classes is None:
            return self
        return replace(self, classes=joined_classes(self.classes, other.classes))

    def read(self, y: Any, rows: int) -> Any:
        if self.classes is None:
            return read_targets(y, rows)
        return read_labels(y, rows).over(self.classes)


def survey(model: KNRModel, X: Any, y: Any, place: Place) -> Survey:
    points = read_candidates(model.metric, X)[0].read(X)
    if not is_classifier(model):
        return Survey((points.shape[1:], read_targets(y, points.shape[0]).shape[1:]), None, False)
    labels = read_labels(y, points.shape[0])
    return Survey((points.shape[1:], ()), labels.classes, labels.soft)


def gather(model: KNRModel, found: Survey, X: Any, y: Any, place: Place) -> Any:
    """Return some rows of X and of y, and the class totals of all the voters."""
    points, rows = read_candidates(model.metric, X)[0].read(X), place.sampled
    truth = found.read(y, points.shape[0])
    if not isinstance(truth, Labels):
        return [points[rows]], [truth[rows]], None
    return [points[rows]], [truth.rows[rows]], truth.rows[_voters(place)].sum(axis=0)


@dataclass(frozen=True)
class Worker:
    """Passes over the rows with a fitted model."""

    model: KNRModel
    found: Survey

    def poll(
        self, work: Callable[[Batch], Any], skips_sample: bool, X: Any, y: Any, place: Place
    ) -> Any:
        (points, space), rows = self._read(X, y), _voters(place)
        rows = np.setdiff1d(rows, place.sampled, assume_unique=True) if skips_sample else rows
        weights = space.factors(rows) / self.model._turnout.unit
        rows, weights = rows[weights > 1e-100], weights[weights > 1e-100]
        batches = (
            space.batch(self._near(points, rows[some]), rows[some], weights[some])
            for some in chunks(len(rows), BATCH_ROWS)
        )
        return reduce(added, map(work, batches), None)

    def judge(
        self, n_labels: int | None, slack: Floats | None, X: Any, y: Any, place: Place
    ) -> Any:
        """Return the hashes, the held-out losses and copies, and with ``n_labels`` the sums."""
        (points, space), labels, held = self._read(X, y), self.model._labels, place.held

        def count_copies(near: Membership) -> int:
            return 0 if slack is None else int(are_copies(near, slack).sum())

        def count(rows: Integers) -> tuple[Columns, Any]:
            assert n_labels is not None
            near = self._near(points, rows)
            shares = near.matrix(n_labels)
            counts = space.count(near, shares, labels, rows, place.first)
            return Columns.of(shares, count_copies(near)), counts

        near = self._near(points, held)
        holdout = Holdout(Units(0, 0, "rows", ()), np.arange(len(held)))
        losses = space.measure(near, labels, held, holdout)
        rows = np.setdiff1d(_voters(place), place.drawn, assume_unique=True)
        # A chunk with no row to count still shows its longest target.
        batches = [] if n_labels is None else chunks(max(len(rows), 1), BATCH_ROWS)
        sums = reduce(added, (count(rows[some]) for some in batches), None)
        return Fingerprint.of(points), losses, count_copies(near), sums

    def _read(self, X: Any, y: Any) -> tuple[Any, LabelSpace]:
        points, model = self.model._read_new_points(X), copy(self.model)
        rows = points.shape[0]
        return points, model._read_space(self.found.read(y, rows), rows)

    def _near(self, points: Any, rows: Integers) -> Membership:
        return self.model._geometry.membership(points[rows], read_threads(self.model.n_jobs))


def _voters(place: Place) -> Integers:
    return np.delete(np.arange(place.end - place.first), place.held)
