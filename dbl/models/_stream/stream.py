"""What a model with a learned parliament does with each further batch.

It is fitted afresh as the rows grow, if that forgets nothing. In between it descends on the new
rows: once enough of them wait, or at once for a new class or category. Until then they only vote.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from dbl._inputs.matrices import count_values
from dbl._types import Integers
from dbl.models._descent.lessons import Lesson
from dbl.models._election import VoteTotals
from dbl.models._settings import Settings
from dbl.models._stream.anchors import make_anchors
from dbl.models._stream.categories import widen
from dbl.models._stream.classes import are_beyond_range, known_classes, with_room_for
from dbl.models._stream.growth import seat_classes, seat_misses
from dbl.models._stream.practice import Practice
from dbl.models._stream.refit import refitted, would_forget
from dbl.models._stream.rows import Reservoir, StreamRows
from dbl.models._stream.votes import Fitted, with_votes

MOST_KEPT_ROWS, MOST_KEPT_VALUES, FEWEST_KEPT_ROWS = 2**17, 2**23, 2**10
REFIT_GROWTH, RIVAL_GROWTH = 1.4, 2
"""The rows grow by the first between fits while none is dropped, and then by the second."""
WAITING_SHARE, FIRST_WAITING_SHARE, FEWEST_WAITING = 0.1, 0.03, 50
"""Rows wait until they are this share of all so far, or a quarter of what the reservoir holds."""
SURGE = 0.5
"""A class is news if its waiting rows are this share of its earlier ones, as in sorted rows."""


class Request(NamedTuple):
    """What one call of ``partial_fit`` is to go by."""

    settings: Settings
    metric: Any
    """The estimator's parameter."""
    random: np.random.Generator


@dataclass(frozen=True)
class Stream:
    """All that a model keeps between batches, apart from what it saves. It is never changed."""

    capacity: int
    unit: float
    """The user's weight that counts as 1 here."""
    n_rows: int
    n_rows_at_refit: int
    """When a fresh fit was last considered."""
    lost_weight: float = 0
    """That of the rows which the model had learned from before this stream began."""
    reservoir: Reservoir | None = None
    anchors: Lesson | None = None
    waiting: tuple[StreamRows, ...] = ()
    """The latest rows, which have only voted."""
    refit_rows: Reservoir | None = None
    """Those of a fresh fit in the latest call of ``learn``, if it made one."""
    settled_counts: Counter[Any] = field(default_factory=Counter)
    waiting_counts: Counter[Any] = field(default_factory=Counter)
    """The rows of each class, by its name."""

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    @classmethod
    def first(cls, rows: StreamRows, unit: float) -> Self:
        """Begin with the rows that a model was just fitted to."""
        stream = cls(_capacity(rows), unit, len(rows), len(rows))
        reservoir = Reservoir(rows).within(stream.capacity)
        return replace(stream, reservoir=reservoir, settled_counts=rows.class_counts())

    @classmethod
    def resumed(cls, fitted: Fitted, n_rows: int, rows: StreamRows, request: Request) -> Self:
        """Begin with a model whose rows are gone, before it meets these further ones."""
        known, weight = known_classes(fitted.model), float(fitted.totals.masses[-1])
        n_rows = max(n_rows or int(weight), len(known))  # an early file may not have their number
        counts = Counter(dict.fromkeys(rows.class_names(known), n_rows // len(known)))
        anchors, novelty = None, fitted.novelty
        if student := fitted.student:
            anchors = make_anchors(
                student, novelty, rows, weight, request.random, request.settings.threads
            )
        sizes = (_capacity(rows), fitted.totals.unit, n_rows, n_rows, weight)
        return cls(*sizes, anchors=anchors, settled_counts=counts)

    @property
    def has_all_rows(self) -> bool:
        return self.lost_weight == 0 and self.reservoir is not None and self.reservoir.is_complete

    def learn(self, fitted: Fitted, rows: StreamRows, request: Request) -> tuple["Stream", Fitted]:
        """Return the stream and the model after these rows."""
        stream = replace(self, refit_rows=None)
        for first in range(0, len(rows), self.capacity):
            some = rows.take(np.arange(first, min(first + self.capacity, len(rows))))
            stream = replace(
                stream,
                n_rows=stream.n_rows + len(some),
                waiting=_appended(stream.waiting, some),
                waiting_counts=stream.waiting_counts + some.class_counts(),
            )
            if stream._is_due(fitted, some):
                stream, fitted = stream._settle(fitted, some, request)
            else:
                batch = some.batch(fitted.model.reader, request.settings.threads)
                fitted = with_votes(fitted, batch)
        return stream, fitted

    def _is_due(self, fitted: Fitted, latest: StreamRows) -> bool:
        if self._are_enough(self.waiting_counts.total()) or len(self._surging_classes(latest)):
            return True
        are_several = self.waiting_counts.total() >= self.n_rows / 100
        if are_several and are_beyond_range(fitted.model, latest.truth.values):
            return True
        return bool(fitted.student and widen(fitted.model.embedding, latest.points))

    def _are_enough(self, n_waiting: int) -> bool:
        # A model that is loaded for each batch would lose its waiting rows every time.
        share = FIRST_WAITING_SHARE if self.reservoir is None else WAITING_SHARE
        least = min(share * self.n_rows, self.capacity / 4)
        if self.has_all_rows:
            return n_waiting >= max(least, FEWEST_WAITING) or self._is_refit_due
        return n_waiting >= least

    @property
    def _is_refit_due(self) -> bool:
        is_cheap = self.reservoir is None or self.reservoir.is_complete
        return self.n_rows >= (REFIT_GROWTH if is_cheap else RIVAL_GROWTH) * self.n_rows_at_refit

    def _surging_classes(self, rows: StreamRows) -> Integers:
        """Return those among the classes of these rows."""
        if rows.truth.main_classes() is None:
            return np.empty(0, np.int64)
        classes = np.unique(rows.classes())
        waiting, settled = (
            np.array([counts[name] for name in rows.class_names(classes)])
            for counts in (self.waiting_counts, self.settled_counts)
        )
        # What the class would have had by chance, give or take three deviations.
        usual = settled * self.waiting_counts.total() / self.settled_counts.total()
        return classes.compress(waiting > np.maximum(SURGE * settled, usual + 3 * np.sqrt(usual)))

    def _settle(
        self, fitted: Fitted, latest: StreamRows, request: Request
    ) -> tuple["Stream", Fitted]:
        """Learn all that can be learned from the waiting rows. The latest have not voted yet."""
        new, settings = StreamRows.joined(list(self.waiting)), request.settings
        reservoir = Reservoir(new) if self.reservoir is None else self.reservoir.with_rows(new)
        reservoir, surging = reservoir.within(self.capacity), self._surging_classes(new)
        counts = self.settled_counts + self.waiting_counts
        stream = replace(
            self, reservoir=reservoir, waiting=(), settled_counts=counts, waiting_counts=Counter()
        )
        total = self.lost_weight + float(reservoir.weighted().relative_weights(self.unit).sum())
        # A model of one class has learned no metric that a second could use.
        is_blank = len(surging) > 0 and len(known_classes(fitted.model)) == 1
        if stream._is_refit_due or is_blank:
            stream = replace(stream, n_rows_at_refit=self.n_rows)
            lost_share = self.lost_weight / total
            is_safe = not would_forget(fitted, reservoir, lost_share, settings.threads)
            if is_safe and (fresh := refitted(fitted, reservoir, *request)):
                stream = replace(stream, lost_weight=0, anchors=None, refit_rows=reservoir)
                return stream, fresh
        if fitted.student is None:
            fitted = stream._seated(fitted, new, surging, request)
            return stream, with_votes(fitted, latest.batch(fitted.model.reader, settings.threads))
        shares = new.relative_weights(self.unit) / total
        model = with_room_for(fitted.model, new.truth.values, shares)
        fitted = stream._seated(fitted._replace(model=model), new, surging, request)
        stream, fitted = stream._descend(fitted, new, surging, request)
        totals = VoteTotals.of_learning(total, len(fitted.model), self.unit)
        return stream, fitted._replace(totals=totals)

    def _seated(
        self, fitted: Fitted, new: StreamRows, surging: Integers, request: Request
    ) -> Fitted:
        """Add representatives for surging classes; or else for more rows, unless a fit will."""
        if len(surging) or self.has_all_rows:
            return seat_classes(fitted, new, surging, request.settings)
        return seat_misses(fitted, new, self.n_rows, request.settings, request.random)

    def _descend(
        self, fitted: Fitted, new: StreamRows, surging: Integers, request: Request
    ) -> tuple["Stream", Fitted]:
        assert self.reservoir is not None
        anchors, new_features, (settings, _, random) = self.anchors, np.empty(0, np.int64), request
        if widening := widen(fitted.model.embedding, self.reservoir.with_rows(new).rows.points):
            fitted = fitted._replace(model=fitted.model.with_embedding(widening.embedding))
            anchors = anchors and replace(anchors, features=widening.moved(anchors.features))
            new_features = widening.added
        practice = Practice(
            new, self.reservoir, anchors, self.unit, self.n_rows, random, settings.threads
        )
        # In a long stream rare categories turn frequent all the time, and that is no news.
        has_news = len(surging) or (len(new_features) and not self._are_enough(len(new)))
        student: Any = fitted.student
        if has_news:
            student = practice.on_news(student, surging, new_features)
        else:
            # Where a fresh fit will follow, descent serves only rows that are unlike the earlier.
            student = practice.on_more_rows(student, -1 if self.has_all_rows else 1)
        return replace(self, anchors=anchors), fitted._replace(model=student.model)


def _appended(parts: tuple[StreamRows, ...], rows: StreamRows) -> tuple[StreamRows, ...]:
    """Join parts of like size, so that single rows make neither many parts nor much copying."""
    while parts and len(parts[-1]) <= len(rows):
        parts, rows = parts[:-1], StreamRows.joined([parts[-1], rows])
    return (*parts, rows)


def _capacity(rows: StreamRows) -> int:
    affordable = MOST_KEPT_VALUES * len(rows) // (1 + count_values(rows.points))
    return min(max(affordable, FEWEST_KEPT_ROWS), MOST_KEPT_ROWS)
