"""From a metric and some voters to a parliament and its geometry, and perhaps learned labels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from dbl import _core
from dbl._inputs.settings import is_auto, read_count, read_member, read_threads
from dbl._types import Integers, Points
from dbl.metrics import Metric
from dbl.models._geometry import Geometry
from dbl.models._label_space import LabelSpace, Voters
from dbl.models._learning import learn
from dbl.models._learning.examples import Examples
from dbl.models._membership import Membership
from dbl.models._parliament import Parliament, cluster_parliament, read_parliament, read_size


@dataclass(frozen=True)
class Settings:
    """An estimator's parameters that concern the membership."""

    kind: str
    """Of the parliament: learned, kmeans, random or given."""
    parliament: Any
    size: Any
    k: int | None
    weighting: _core.Weights
    threads: int

    @classmethod
    def read(cls, model: Any) -> Self:
        threads = read_threads(model.n_jobs)
        kind = model.parliament if isinstance(model.parliament, str) else "given"
        if isinstance(model.parliament, str) and kind not in ("learned", "kmeans", "random"):
            raise ValueError(
                "parliament must be 'learned', 'kmeans', 'random' or an array of points, "
                f"got {kind!r}"
            )
        default = "softmax" if kind == "learned" else "distance"
        weighting = read_member(_core.Weights, model.weights, "weights", auto=default)
        k = None if is_auto(model.n_neighbors) else read_count(model.n_neighbors, "n_neighbors")
        return cls(kind, model.parliament, model.n_representatives, k, weighting, threads)

    def require_seats(self, size: int) -> None:
        if self.k is not None and self.k > size:
            raise ValueError(f"n_neighbors is {self.k}, but there are only {size} representatives")


@dataclass(frozen=True)
class Draft:
    points: Points
    """Every row of X, as the metric reads it."""
    voters: Voters
    parliament: Parliament
    geometry: Geometry
    threads: int
    is_trial: bool
    """Whether some of the voters are left out."""
    learned_labels: Any = None

    @cached_property
    def everyone(self) -> Membership:
        """One search serves the holdout too: a row's neighbours do not depend on other rows."""
        return self.geometry.membership(self.points, self.threads)

    @cached_property
    def copies(self) -> Any:
        """Marks the rows that a given parliament may be copied from."""
        return self.parliament.find_copies(self.everyone, self.threads)

    def near(self, rows: Integers) -> Membership:
        if self.learned_labels is None or 2 * len(rows) > self.points.shape[0]:
            return self.everyone.take(rows)
        return self.geometry.membership(self.points[rows], self.threads)


@dataclass(frozen=True)
class Drafter:
    settings: Settings
    space: LabelSpace
    columns: list[Any] | None
    n_voters: int
    n_held: int
    drawn: Integers
    """The rows of a random parliament."""

    def draft(
        self,
        metric: Metric,
        is_free: bool,
        points: Points,
        voters: Voters,
        random: np.random.Generator,
        advance: Callable[[float], object],
    ) -> Draft:
        settings = self.settings
        if settings.kind == "random":
            return self._unlabelled(Parliament(metric, points, self.drawn), points, voters)
        if settings.kind == "given":
            given = read_parliament(
                settings.parliament, metric, points, self.columns, settings.size
            )
            settings.require_seats(len(given))
            return self._unlabelled(given, points, voters)
        task = self.space.task(voters)
        n_strata = len(np.unique(task.strata))
        size = read_size(settings.size, self.n_voters, self.n_held, n_strata)
        settings.require_seats(size)
        size = min(size, len(voters))  # a trial has fewer
        members = (points, voters.rows, voters.weights)
        if settings.kind == "kmeans":
            centres = cluster_parliament(
                metric, *members, task.strata, size, random, settings.threads
            )
            return self._unlabelled(centres, points, voters)
        examples = Examples(*members, voters.groups, task, random, settings.threads, advance)
        least = max(16, 4 * n_strata, settings.k or 1) if is_auto(settings.size) else size
        return self._learned(examples, None if is_free else metric, voters, size, least)

    def _learned(
        self, examples: Examples, metric: Metric | None, voters: Voters, size: int, least: int
    ) -> Draft:
        k, weighting = self.settings.k, self.settings.weighting
        # With one neighbour, nothing but the labels would have a gradient.
        learned = learn(examples, metric, size, least, None if k == 1 else k)
        draft = self._unlabelled(learned.parliament, examples.points, voters, learned.embedding)
        if k == 1 or weighting is not _core.Weights.softmax or not self.space.keeps_learned_labels:
            return draft
        geometry = replace(draft.geometry, k=learned.n_neighbors, sharpness=learned.sharpness)
        return replace(draft, geometry=geometry, learned_labels=learned.labels)

    def _unlabelled(
        self, parliament: Parliament, points: Points, voters: Voters, embedding: Any = None
    ) -> Draft:
        settings = self.settings
        search = parliament.search(settings.threads)
        if embedding is None:
            search.require_comparable(points, "X", "parliament")
        k = min(settings.k or 5, len(parliament))
        geometry = Geometry(search, k, settings.weighting, embedding=embedding)
        return Draft(
            points, voters, parliament, geometry, settings.threads, len(voters) < self.n_voters
        )
