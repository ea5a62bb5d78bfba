"""One call of ``fit``: which rows play which part, and the drafts that are made from them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dbl._inputs.columns import column_names
from dbl._inputs.sequences import read_weights
from dbl._types import Floats, Integers, Points
from dbl.bounds._split import draw_holdout, read_groups
from dbl.models._candidates import Candidate
from dbl.models._drafts import Draft, Drafter, Settings
from dbl.models._label_space import LabelSpace, Voters
from dbl.models._parliament import read_size
from dbl.models._turnout import Turnout


class Job:
    def __init__(
        self,
        settings: Settings,
        X: Any,
        points: Points,
        candidates: list[Candidate],
        space: LabelSpace,
        sample_weight: Any,
        groups: Any,
        holdout: Any,
        random: np.random.Generator,
    ) -> None:
        """``points`` is X as the first candidate reads it."""
        self.settings, self.candidates, self.space = settings, candidates, space
        self._X, self._first_points = X, points
        self.n_rows, self.random = points.shape[0], random
        weights = read_weights(sample_weight, self.n_rows)
        self.groups = read_groups(groups, self.n_rows)
        self.held, self.n_held = draw_holdout(holdout, self.n_rows, self.groups, random)
        self.voters = self._find_voters(weights)
        heaviest = self.voters.rows[[self.voters.weights.argmax()]]
        self._unit = float(weights[heaviest[0]]) * float(space.factors(heaviest)[0])
        # Choices draw from a stream of their own, so the winner is what naming it would give.
        self.side_random = random.spawn(1)[0]

        self.drawn = self._draw_parliament()
        needs = [own.rows_needed(len(self.voters)) for own in candidates]
        self.fitted_rows = self._draw_shaping_rows(max(needs))
        self.metrics = [
            own.fitted(X, space, self.fitted_rows[:count])
            for own, count in zip(candidates, needs, strict=True)
        ]
        self._drafter = Drafter(
            settings, space, column_names(X), len(self.voters), self.n_held, self.drawn
        )

    def draft(
        self,
        place: int,
        voters: Voters,
        random: np.random.Generator,
        advance: Callable[[float], object] = lambda share: None,
    ) -> Draft:
        """Draft a model under the candidate at this place."""
        metric, candidate = self.metrics[place], self.candidates[place]
        is_read = place == 0 and metric is candidate.metric
        points = self._first_points if is_read else metric._read(self._X, "X")
        return self._drafter.draft(metric, candidate.is_free, points, voters, random, advance)

    def turnout(self, draft: Draft) -> Turnout:
        rows, weights, size = self.voters.rows, self.voters.weights, len(draft.parliament)
        if draft.learned_labels is not None:
            return Turnout.of_learning(float(weights.sum()), size, self._unit)
        batch = self.space.batch(draft.near(rows), rows, weights)
        return Turnout.of(batch, size, self._unit, self.space.is_hard)

    def find_obstacle(self) -> str | None:
        """Return why no training row can be counted, if so."""
        kind = self.settings.kind
        if kind in ("learned", "kmeans"):
            return f"with parliament={kind!r} every training row shapes the model, unlike 'random'"
        if self.groups is not None:
            return "the training rows come in groups, so they are not independent"
        has_zeros = len(self.voters) + len(self.held) < self.n_rows
        if has_zeros and (kind == "random" or len(self.fitted_rows)):
            shaped = "parliament" if kind == "random" else "metric"
            return f"rows of weight 0 could not be drawn, so the weights shaped the {shaped}"
        return None

    def _find_voters(self, weights: Floats) -> Voters:
        rows = np.setdiff1d(np.flatnonzero(weights), self.held, assume_unique=True)
        if len(rows) == 0:
            raise ValueError("every row of positive sample_weight was held out; lower holdout")
        weights = self.space.reweigh(rows, weights[rows] / weights[rows].max())
        groups = None if self.groups is None else self.groups[rows]
        return Voters(rows, weights, groups).take(np.flatnonzero(weights > 1e-100))  # or underflow

    def _draw_parliament(self) -> Integers:
        """By position alone, and in random order, so that sorted rows do not bias ties."""
        if self.settings.kind != "random":
            return np.empty(0, np.int64)
        size = read_size(self.settings.size, len(self.voters), self.n_held, 1)
        self.settings.require_seats(size)
        return self.random.choice(self.voters.rows, size, replace=False)

    def _draw_shaping_rows(self, count: int) -> Integers:
        """The representatives come first, since no bound counts them anyway."""
        if count <= len(self.drawn):
            return self.drawn[:count]
        others = np.setdiff1d(self.voters.rows, self.drawn, assume_unique=True)
        more = self.random.spawn(1)[0].permutation(others)[: count - len(self.drawn)]
        return np.concatenate([self.drawn, more])
