"""What is learned, classes or numeric targets: all that differs between the two estimators."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dbl import _core
from dbl._caching import cached_property
from dbl._inputs.labels import heaviest_first
from dbl._inputs.matrices import csr_arrays
from dbl._inputs.targets import lengths
from dbl._model.committee import ClassLink, TargetLink
from dbl._model.embedding import padded
from dbl._model.labels import ClassLabels, TargetLabels
from dbl._model.membership import Membership
from dbl._types import Floats, Integers, Singles
from dbl.models._election import class_frequencies, target_centre

SCORED_CLASSES = 32
"""A representative scores at most this many classes, so that many classes cost no more."""


class Scores(NamedTuple):
    """The labels under training, and the length ``rate`` of their steps."""

    values: Singles
    classes: NDArray[np.int32] | None
    """This names the class of each value, or -1. It is None if every row has every output."""
    rate: float


class Task(Protocol):
    """What the learner must predict. ``truth`` has a row for each example, dense or CSR."""

    objective: _core.Objective
    truth: Any
    strata: Integers

    def first_scores(self, voters: Integers, near: Membership, seat_strata: Integers) -> Scores:
        """Label each representative by the examples that are near it."""

    def labels(self, scores: Scores, confidence: float) -> ClassLabels | TargetLabels: ...

    def scores_of(self, labels: Any, first_scores: Callable[[], Scores]) -> Scores:
        """Undo ``labels``. Any room for further classes goes to those of the first scores."""

    def link(self) -> ClassLink | TargetLink:
        """Return how a committee's scores become predictions."""

    def score_gain(self) -> float:
        """Return the unit of ``truth`` in which a committee's scores vary as much as it does."""

    def doubted(self, scores: Scores, confidence: float) -> Singles:
        """Return the values moved towards the prediction that ignores the points."""

    def constant_scores(self) -> Floats:
        """Return a committee's best scores if it could not see the points."""


class ClassTask:
    """The task of predicting classes, by a softmax of the neighbours' pooled class scores."""

    objective = _core.Objective.cross_entropy
    RATE = 1.5

    def __init__(self, labels: Any, weights: Floats) -> None:
        self._weights = weights
        self._frequencies = class_frequencies(labels, weights)
        # A class of held-out rows alone must leave no trace.
        self._classes = np.flatnonzero(self._frequencies)
        self.truth = labels[:, self._classes]
        self.strata = heaviest_first(self.truth.tocoo(), 1)[1]

    def first_scores(self, voters: Integers, near: Membership, seat_strata: Integers) -> Scores:
        size, classes = len(seat_strata), len(self._classes)
        distances, nearest = near.distances[:, :16], near.representatives[:, :16]
        votes = (distances < np.inf) / np.arange(1, nearest.shape[1] + 1) ** 2
        votes *= self._weights[voters, None]
        votes /= np.bincount(nearest.ravel(), votes.ravel(), size)[nearest] + 1e-300
        ends = (nearest.ravel(), np.repeat(voters, nearest.shape[1]))
        ballots = sparse.csr_array((votes.ravel(), ends), (size, len(self._weights)))
        seats = sparse.csr_array((np.ones(size), (np.arange(size), seat_strata)), (size, classes))
        shares = (ballots @ self.truth + seats).tocoo()
        shares.data = np.log1p(10 * classes * shares.data)
        return self._as_scores(shares)

    def scores_of(self, labels: ClassLabels, first_scores: Callable[[], Scores]) -> Scores:
        matrix = labels.matrix()[:-1][:, self._classes]
        if len(self._classes) > SCORED_CLASSES:
            matrix += 1e-6 * self.labels(first_scores(), 1).matrix()[:-1][:, self._classes]
        return self._as_scores(matrix.tocoo())

    def _as_scores(self, matrix: Any) -> Scores:
        if matrix.shape[1] <= SCORED_CLASSES:
            return Scores(padded(matrix.toarray()), None, self.RATE)
        rows, columns, values, places = heaviest_first(matrix, SCORED_CLASSES)
        names = np.full((matrix.shape[0], SCORED_CLASSES), -1, np.int32)
        scores = np.zeros(names.shape, np.float32)
        names[rows, places], scores[rows, places] = columns, values
        return Scores(scores, names, self.RATE)

    def labels(self, scores: Scores, confidence: float) -> ClassLabels:
        values, names = self.doubted(scores, confidence).astype(np.float64), scores.classes
        if names is None:
            values = values[:, : len(self._classes)]
            values -= values.min(axis=1, keepdims=True)  # which the softmax does not notice
            names = np.broadcast_to(np.arange(values.shape[1], dtype=np.int32), values.shape)
        values[:, 0] = np.maximum(values[:, 0], 1e-6)  # no row may be empty
        rows, places = np.nonzero(values)
        entries = (values[rows, places], (rows, self._classes[names[rows, places]]))
        matrix = sparse.csr_array(entries, (len(values), len(self._frequencies)))
        whole = sparse.vstack([matrix, sparse.csr_array(self._frequencies[None])], format="csr")
        return ClassLabels(csr_arrays(whole), whole.shape[1], True)

    def link(self) -> ClassLink:
        return ClassLink(self._classes, len(self._frequencies))

    def score_gain(self) -> float:
        return 1

    def doubted(self, scores: Scores, confidence: float) -> Singles:
        odds = np.log(self._frequencies[self._classes] * len(self._classes)).clip(min=-20)
        if scores.classes is None:
            prior = padded(odds[None])
        else:  # a class that is not scored has the score 0, and so has the padding
            prior = np.append(odds.clip(min=0), 0).astype(np.float32)[scores.classes]
        return np.float32(confidence) * scores.values + np.float32(1 - confidence) * prior

    def constant_scores(self) -> Floats:
        scores: Floats = np.log(self._frequencies[self._classes]).clip(min=-20)
        return scores[1:] - scores[:1] if len(scores) == 2 else scores - float(scores.mean())


class TargetTask:
    """The task of predicting numeric targets, which are centred and scaled for training."""

    RATE = 0.1

    def __init__(self, targets: Floats, weights: Floats, loss: _core.TargetLoss) -> None:
        self.objective = _core.Objective[loss.name]
        self.strata = np.zeros(len(targets), np.int64)
        self._weights, self._loss = weights, loss
        targets = without_wild_values(targets) if loss is _core.TargetLoss.squared else targets
        self._range = (targets.min(axis=0), targets.max(axis=0))
        self._centre = target_centre(targets, weights, loss)
        offsets = targets - self._centre
        if loss is _core.TargetLoss.squared:
            # A mean is the same in any units, so no output need drown the others.
            units = lengths(offsets.T) * (offsets.shape[1] / len(offsets)) ** 0.5
        else:
            sizes = lengths(offsets)
            units = np.median(sizes[sizes > 0]) if sizes.any() else 0
        self._units = np.maximum(units, 5e-324)
        with np.errstate(over="ignore"):
            self.truth = np.ascontiguousarray((offsets / self._units).clip(-1e9, 1e9), np.float32)

    def first_scores(self, voters: Integers, near: Membership, seat_strata: Integers) -> Scores:
        targets, weights = self.truth[voters].astype(np.float64), self._weights[voters]
        elected = _core.elect_targets(near, len(seat_strata), targets, weights, self._loss, 1)
        return self._as_scores(np.nan_to_num(elected))

    def scores_of(self, labels: TargetLabels, first_scores: Callable[[], Scores]) -> Scores:
        with np.errstate(over="ignore"):
            return self._as_scores(
                ((labels.rows[:-1] - self._centre) / self._units).clip(-1e9, 1e9)
            )

    def _as_scores(self, values: Floats) -> Scores:
        # Skewed targets have medians that lie many units apart.
        spread = max(1, float(np.linalg.norm(values, axis=1).mean()))
        return Scores(padded(values), None, self.RATE * spread)

    def labels(self, scores: Scores, confidence: float) -> TargetLabels:
        values = self.doubted(scores, confidence)[:, : len(self._centre)]
        offsets = self._units * values.astype(np.float64)
        return TargetLabels(np.vstack([self._centre + offsets, self._centre]), *self._range)

    def doubted(self, scores: Scores, confidence: float) -> Singles:
        return np.float32(confidence) * scores.values

    def link(self) -> TargetLink:
        gain, count = self.score_gain(), len(self._centre)
        units = np.maximum(np.full(count, self._units * gain), 5e-324)
        return TargetLink(self._centre, units, self._bends * gain, *self._range)

    def score_gain(self) -> float:
        bends, truth = self._bends, self.truth.astype(np.float64)
        scores = np.divide(np.log1p(bends * truth), bends, out=truth.copy(), where=bends != 0)
        return float(np.sqrt((scores.var(axis=0).sum() + 1e-9) / (truth.var(axis=0).sum() + 1e-9)))

    @cached_property
    def _bends(self) -> Floats:
        """A skewed output is bent, so that it nears a limit a little beyond its short tail."""
        truth = self.truth.astype(np.float64)
        cubes, least = np.mean(truth**3, axis=0), 0.5 * np.mean(truth**2, axis=0) ** 1.5
        ends = np.where(cubes > 0, truth.min(axis=0), truth.max(axis=0))
        is_skewed = (np.abs(cubes) > least) & (ends * cubes < 0)
        margins = (1 - np.median(truth, axis=0) / np.where(is_skewed, ends, 1)).clip(0.02, 0.4)
        bends: Floats = np.divide(
            -1, ends * (1 + margins), out=np.zeros(len(ends)), where=is_skewed
        )
        return bends

    def constant_scores(self) -> Floats:
        return np.zeros(len(self._centre))


def without_wild_values(targets: Floats) -> Floats:
    """Draw in up to three targets that lie farther from all the others than those are wide.

    Under the squared loss, one such value would outweigh every other row. More may be a real group.
    """
    few = 3
    if len(targets) < 20 * few:
        return targets
    low, high = np.partition(targets, [few, -few - 1], axis=0)[[few, -few - 1]]
    with np.errstate(over="ignore"):
        margins = np.where(low < high, high - low, np.inf)
        return targets.clip(low - margins, high + margins)
