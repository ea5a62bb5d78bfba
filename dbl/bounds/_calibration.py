"""The scores of the held-out rows, from which the guarantees for single predictions come.

The core's ``Calibration`` turns them into cutoffs, for Python and for the C++ server alike.
"""

from dataclasses import dataclass, fields, replace
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from dbl import _core
from dbl._caching import cached_property
from dbl._grids import to_bits
from dbl._types import Floats, Integers
from dbl.bounds._held_out import Holdout
from dbl.bounds._outcomes import TargetResults
from dbl.bounds._weighting import Weighting, weigh_new_values

MOST_RANKED_ENTRIES = 2**23
"""An AUC needs every class's probability, so with very many classes it takes fewer rows."""
KEPT_BITS, NOVELTY_BITS = 24, 10
"""Of a score, which is rounded up to them."""
SINGLE_NOISE = 2.0**-19
"""An answer may change by this share if a row comes in another dtype, or in another batch."""
PERCENTILES, LOWER_THRESHOLDS = 100, 20


class Draw(NamedTuple):
    """One row of each held-out unit, in random order, by its place among the held-out rows."""

    places: Integers
    n_ranked: int
    """The first so many count towards the AUCs."""

    @classmethod
    def of(
        cls, n_held: int, groups: Integers | None, n_classes: int, random: np.random.Generator
    ) -> Self:
        places = random.permutation(n_held)
        if groups is not None:
            places = random.permutation(places[np.unique(groups[places], return_index=True)[1]])
        return cls(places, min(len(places), MOST_RANKED_ENTRIES // max(n_classes, 1)))

    @property
    def ranked(self) -> Integers:
        return np.sort(self.places[: self.n_ranked])


@dataclass(frozen=True)
class ScoredRows:
    """How a model did on each held-out row. Those of several batches can be joined."""

    scores: Floats
    """Minus the probability of the true class, or the miss over the local scale."""
    novelty: Floats | None = None
    levels: Floats | None = None
    """For a regressor, as in ``TargetResults``."""
    classes: Integers | None = None
    """A class that the model does not list has the number after its last."""
    predicted: Integers | None = None
    tops: Floats | None = None
    """The greatest probability of each row."""
    ranked_chances: Floats | None = None
    """All the probabilities, of the rows that count towards the AUCs."""
    scales: Floats | None = None
    """For a regressor: what its misses were divided by."""

    @classmethod
    def of_classes(
        cls, chances: Floats, classes: Integers, predicted: Integers, ranked: Any
    ) -> Self:
        is_listed, rows = classes < chances.shape[1], np.arange(len(chances))
        scores = -chances[rows, classes * is_listed] * is_listed
        return cls(scores, None, None, classes, predicted, chances.max(axis=1), chances[ranked])

    @classmethod
    def of_targets(cls, results: TargetResults, scales: Floats | None) -> Self:
        scales = np.ones(len(results.misses)) if scales is None else scales
        with np.errstate(over="ignore"):
            return cls(results.misses / scales, None, results.levels, scales=scales)

    @classmethod
    def joined(cls, batches: list[Self]) -> Self:
        columns = zip(*(vars(batch).values() for batch in batches), strict=True)
        joined: list[Any] = [None if each[0] is None else np.concatenate(each) for each in columns]
        return cls(*joined)


def confidence_thresholds(training_tops: Floats) -> Floats:
    """Return the top probability that each percent of the training rows reaches, and then less.

    A model that is surer of its training rows than of new ones needs the lower thresholds.
    """
    reached = np.quantile(training_tops, np.linspace(0.99, 0, PERCENTILES), method="lower")
    lower = np.linspace(reached[-1], 0, LOWER_THRESHOLDS + 1)[1:]
    return -_rounded_up((SINGLE_NOISE - 1) * np.append(reached, lower)) + 0.0


@dataclass(frozen=True)
class Calibration:
    """One row of each held-out unit, by descending score. A regressor's have no classes."""

    scores: Floats
    novelty: Floats | None
    weights: Floats | None
    missing: Floats | None
    """Those two are the ``Weighting`` of the new values, if any row repeats."""
    n_classes: int = 0
    classes: Integers | None = None
    predicted: Integers | None = None
    thresholds: Floats | None = None
    levels: Integers | None = None
    """The first of the thresholds that a row's top probability reaches."""
    aucs: Floats | None = None
    """For each class, its AUC and the rows that count towards it; then the same of new values."""

    @classmethod
    def measure(
        cls, rows: ScoredRows, holdout: Holdout, draw: Draw, thresholds: Floats | None
    ) -> Self:
        n_classes = 0 if rows.ranked_chances is None else rows.ranked_chances.shape[1]
        scores = _rounded_up(_with_room_for_ties(rows))
        # Ties stay in random order, so that nothing links a score to its row's number.
        order = draw.places[np.argsort(-scores[draw.places], kind="stable")]
        answers = (rows.classes, rows.predicted, rows.levels)
        guard = weigh_new_values(holdout.repeats, draw.places, n_classes, *answers)
        weights, missing = (None, None) if guard is None else (guard[0].take(order, 1), guard[1])
        novelty = (
            None if rows.novelty is None else to_bits(rows.novelty[order], NOVELTY_BITS, np.ceil)
        )
        result = cls(scores[order], novelty, weights, missing)
        if thresholds is None:
            return result
        assert rows.classes is not None
        assert rows.predicted is not None
        assert rows.tops is not None
        ranked = (rows.ranked_chances, rows.classes[draw.ranked])
        aucs = [_aucs(*ranked, np.ones((2, draw.n_ranked)), np.zeros((2, n_classes + 1)))]
        if guard is not None:
            share = draw.n_ranked / len(order)
            aucs.append(_aucs(*ranked, guard.weights[:, draw.ranked], share * guard.missing))
        return replace(
            result,
            n_classes=n_classes,
            classes=rows.classes[order].astype(np.int64),
            predicted=rows.predicted[order].astype(np.int64),
            thresholds=thresholds,
            levels=np.searchsorted(-thresholds, -rows.tops[order]).astype(np.int64),
            aucs=np.vstack(aucs),
        )

    def record(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __len__(self) -> int:
        return len(self.scores)

    def weightings(self, allow_repeats: bool) -> list[Weighting]:
        """Return those under which a statement must hold."""
        plain = Weighting(np.ones((2, len(self))), np.zeros((2, self.n_classes + 1)))
        if allow_repeats or self.weights is None or self.missing is None:
            return [plain]
        return [plain, Weighting(self.weights, self.missing)]

    @cached_property
    def has_unknown_classes(self) -> bool:
        return bool(np.any(self.classes == self.n_classes))

    @cached_property
    def cutoffs(self) -> Any:
        """The core's method. It remembers, since single rows come with the same request."""
        return lru_cache(16)(_core.Calibration(self.record()).cutoffs)

    @cached_property
    def confidence(self) -> Any:
        return lru_cache(16)(_core.Calibration(self.record()).confidence)

    @cached_property
    def of_novelty(self) -> "Calibration":
        """The same rows, with their novelty as the score."""
        assert self.novelty is not None
        order = np.argsort(-self.novelty, kind="stable")
        if self.weights is None or self.missing is None:
            return Calibration(self.novelty[order], None, None, None)
        missing = self.missing[:1].sum(keepdims=True)
        return Calibration(self.novelty[order], None, self.weights[:1].take(order, 1), missing)

    def p_values(self, scores: Floats, allow_repeats: bool) -> Floats:
        """Return the chance that an ordinary new row scores at least as high as each of these."""
        tails = self._tails[0 if allow_repeats else -1]
        p_values: Floats = tails[self._negated.searchsorted(-scores, "right")]
        return p_values

    def least_p_value(self, allow_repeats: bool) -> float:
        return float(self._tails[0 if allow_repeats else -1, 0])

    @cached_property
    def _negated(self) -> Floats:
        return -self.scores

    @cached_property
    def _tails(self) -> Floats:
        """The p-value for each number of rows above; then the greater of that and the guard's."""
        tails = []
        for (weights, *_), (missing, *_) in self.weightings(False):
            above, count = np.append(0, np.cumsum(weights)) + missing.sum(), effective_rows(weights)
            tails.append((1 + above * count / above[-1]) / (count + 1))
        return np.maximum.accumulate(tails).clip(max=1)

    def __reduce__(self) -> tuple[Any, ...]:
        return Calibration, tuple(self.record().values())


def effective_rows(weights: Floats) -> int:
    """Uneven weights tell at least as much as so many rows of the heaviest weight would."""
    return int(weights.sum() / max(weights.max(initial=0), 1e-300) + 1e-6)


def _rounded_up(scores: Floats) -> Floats:
    """A score rises strictly unless it is 0, so that a tie survives a change in its last bits."""
    with np.errstate(over="ignore"):
        rounded: Floats = to_bits(scores * (1 + np.sign(scores) * 2.0**-40), KEPT_BITS, np.ceil)
    return rounded


def _with_room_for_ties(rows: ScoredRows) -> Floats:
    """Raise tied scores by the noise of float32, which could otherwise lift a whole tie over them.

    A miss is as noisy as its prediction is large, and a tiny one may be nothing but noise.
    """
    margins, order = np.abs(rows.scores) * SINGLE_NOISE, np.argsort(rows.scores)
    is_tied = np.zeros(len(margins), bool)
    with np.errstate(over="ignore", invalid="ignore"):
        if rows.levels is not None and rows.scales is not None:
            noises = SINGLE_NOISE * np.abs(rows.levels) / rows.scales
            tiny = np.ptp(np.quantile(rows.levels / 4096, [0.1, 0.9], method="lower")) / rows.scales
            margins += np.maximum(np.minimum(noises, rows.scores / 128), tiny - rows.scores)
        is_near = np.diff(rows.scores[order]) <= margins[order[1:]] / 4
        is_tied[order[1:][is_near]] = is_tied[order[:-1][is_near]] = True
        return np.where(is_tied, rows.scores + margins, rows.scores)


USUAL_THRESHOLDS = confidence_thresholds(1 - np.geomspace(1e-4, 0.7, 1000))
"""For a model of whose training rows nothing is known."""


def _aucs(chances: Any, classes: Integers, weights: Floats, missing: Floats) -> Floats:
    """Return two rows: each class's AUC against the rest, and the count of the smaller side.

    A tie counts as a half, and a pair with a missing row as misordered.
    """
    result, unseen = np.zeros((2, chances.shape[1])), missing[0].sum() - missing[0]
    for label in np.unique(classes[(classes < chances.shape[1]) & (weights[1] > 0)]):
        is_positive, column = classes == label, chances[:, label]
        order = np.argsort(column[is_positive])
        positives, negatives = weights[1, is_positive][order], weights[0, ~is_positive]
        above = np.append(np.cumsum(positives[::-1])[::-1], 0)
        ordered, others = column[is_positive][order], column[~is_positive]
        wins = sum(above[np.searchsorted(ordered, others, side)] for side in ("left", "right"))
        n_pairs = (above[0] + missing[1, label]) * (negatives.sum() + unseen[label])
        auc = np.sum(negatives * wins) / 2 / max(n_pairs, 1e-300)
        result[:, label] = min(auc, 1), min(effective_rows(positives), effective_rows(negatives))
    return result
