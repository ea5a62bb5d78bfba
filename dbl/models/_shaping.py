"""Step 3 of a fit: from the sampled rows to a parliament, and with it the membership P."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dbl import _core
from dbl._inputs.settings import is_auto
from dbl._model.committee import CommitteeModel
from dbl._model.model import AnyModel, Model, UnlabelledModel
from dbl._types import Integers, Points
from dbl.metrics import Metric
from dbl.metrics._learned import RawRows
from dbl.models._candidates import Candidate
from dbl.models._descent.choice import student_of
from dbl.models._descent.lessons import Lesson
from dbl.models._descent.rounds import learn_from_chunks
from dbl.models._election import VoteTotals
from dbl.models._kmeans import draw_by_weight
from dbl.models._learning.choice import learn_freely, learn_only_a_committee, learn_parliament
from dbl.models._learning.examples import Examples, Sizes, tempered
from dbl.models._learning.run import Learned
from dbl.models._parliament import Parliament, cluster_parliament, read_parliament, read_size
from dbl.models._rows import Batch, RowSource, TrainingRows
from dbl.models._settings import Settings
from dbl.models._split import RowSplit

MOST_GROWN = 4000
"""Trials may raise p up to this. Beyond it, bytes and time matter more than they gain."""

Advance = Callable[[float], object]
"""Reports that a further share of the work is done."""


@dataclass(frozen=True)
class ShapedModel:
    """A model that has its representatives, and waits for an election unless it learned labels."""

    unlabelled: UnlabelledModel
    parliament: Parliament
    training: TrainingRows
    """The rows that shaped it."""
    learned_labels: Any = None
    has_descended: bool = False
    """Whether it went on to learn from the rows beyond the sample."""

    def own_places(self, points: Points) -> Integers | None:
        """Return the representatives' places among the sample's points, if they are such points."""
        return self.parliament.rows if self.parliament.source is points else None


class Shaper:
    """Makes shaped models from the sample of one fit, under any of the candidate metrics."""

    def __init__(
        self,
        settings: Settings,
        candidates: list[Candidate],
        source: RowSource,
        split: RowSplit,
        sample: Batch,
    ) -> None:
        self.settings, self.split, self.sample = settings, split, sample
        self._candidates, self._source = candidates, source
        self.training = TrainingRows.of(sample, split.held)
        self.drawn_places: Integers = np.searchsorted(sample.numbers, split.drawn)
        places = np.searchsorted(sample.numbers, split.for_metrics)
        self.metrics = [
            candidate.fitted(sample, places[: candidate.rows_needed(len(split.sampled))])
            for candidate in candidates
        ]

    def shape(
        self,
        metric_index: int,
        training: TrainingRows,
        random: np.random.Generator,
        advance: Advance = lambda share: None,
        most_entries: float = math.inf,
    ) -> ShapedModel:
        """``training`` is all the training rows of the sample, or in a trial some of them."""
        settings, metric = self.settings, self.metrics[metric_index]
        points = self.sample.points_under(metric)
        if settings.kind == "random":
            return self._shaped(Parliament(metric, points, self.drawn_places), points, training)
        if settings.kind == "given":
            given = read_parliament(settings.parliament, metric, points, settings.size)
            settings.require_neighbours(len(given))
            return self._shaped(given, points, training)
        examples = self._examples(metric, training, random, advance)
        examples, sizes = replace(examples, most_entries=most_entries), self._sizes(examples)
        if not isinstance(metric, RawRows):
            sizes = sizes.within(most_entries)
        if settings.kind == "kmeans":
            rows = (points, training.places, training.weights, examples.task.strata)
            centres = cluster_parliament(metric, *rows, sizes.usual, random, settings.threads)
            return self._shaped(centres, points, training)
        # With one neighbour, nothing but the labels would have a gradient.
        learned = learn_parliament(examples, metric, sizes, None if settings.k == 1 else settings.k)
        assert learned is not None
        return self._with_learned(learned, examples, training)

    def shape_freely(
        self, metric_index: int, random: np.random.Generator, advance: Advance
    ) -> ShapedModel | CommitteeModel:
        """Use all the training rows of the sample, and allow a committee if the settings do."""
        metric = self.metrics[metric_index]
        if not self.allows_committee(metric_index):
            return self.shape(metric_index, self.training, random, advance)
        examples = self._examples(metric, self.training, random, advance)
        learned = learn_freely(examples, metric, self._sizes(examples))
        if isinstance(learned, CommitteeModel):
            return self._descended(learned, examples) or learned
        return self._with_learned(learned, examples, self.training)

    def allows_committee(self, metric_index: int) -> bool:
        is_free = self.settings.allows_committee and self._candidates[metric_index].is_free
        return is_free and self.sample.truth.keeps_learned_labels

    def shape_committee(
        self, metric_index: int, random: np.random.Generator, most_entries: float
    ) -> CommitteeModel | None:
        """Return None if no committee suits the rows."""
        metric = self.metrics[metric_index]
        examples = self._examples(metric, self.training, random, lambda share: None)
        examples = replace(examples, most_entries=most_entries)
        committee = learn_only_a_committee(examples, metric)
        return committee and (self._descended(committee, examples) or committee)

    def learned_totals(self, size: int, has_descended: bool = True) -> VoteTotals:
        """Return the weight behind learned labels: that of the sample, or of all training rows."""
        weight = float(self.training.weights.sum()) * (self.split.growth if has_descended else 1)
        return VoteTotals.of_learning(weight, size, self.training.unit)

    def _examples(
        self, metric: Metric, training: TrainingRows, random: np.random.Generator, advance: Advance
    ) -> Examples:
        weights = tempered(training.weights)
        task = self.sample.truth.take(training.places).task(weights)
        rows = (self.sample.points_under(metric), training.places, weights, training.groups)
        return Examples(*rows, task, random, self.settings.threads, advance)

    def _sizes(self, examples: Examples) -> Sizes:
        settings, n_strata = self.settings, len(np.unique(examples.task.strata))
        # The holdout counts towards the size only if it came into memory with the sample.
        n_held = min(self.split.n_held_units, len(self.sample.places(self.split.held)))
        size = read_size(settings.size, len(self.training), n_held, n_strata)
        settings.require_neighbours(size)
        size = min(size, len(examples))
        if not is_auto(settings.size):
            return Sizes(size, size, size, size)
        least = min(max(16, 4 * n_strata, settings.k or 1), size)
        floor = min(max(4, n_strata, settings.k or 1), size)
        return Sizes(least, size, max(size, min(len(examples), MOST_GROWN)), floor)

    def _with_learned(
        self, learned: Learned, examples: Examples, training: TrainingRows
    ) -> ShapedModel:
        shaped = self._shaped(learned.parliament, examples.points, training, learned.embedding)
        sharing = (learned.n_neighbors, _core.Weights.softmax, learned.sharpness)
        unlabelled = UnlabelledModel(shaped.unlabelled.search, *sharing, learned.embedding)
        model = Model(unlabelled, learned.labels)
        if training is self.training and (descended := self._descended(model, examples)):
            model, parliament = descended, Parliament.of(descended.unlabelled.search)
            shaped = self._shaped(parliament, examples.points, training, model.embedding)
            shaped = replace(shaped, has_descended=True)
        is_softmax = self.settings.weighting is _core.Weights.softmax
        if self.settings.k == 1 or not is_softmax or not self.sample.truth.keeps_learned_labels:
            return shaped
        return replace(shaped, unlabelled=model.unlabelled, learned_labels=model.labels)

    def _descended(self, model: AnyModel, examples: Examples) -> Any:
        """Return the model after it has learned from the rows beyond the sample, if it can."""
        if self.split.samples_everything or (student := student_of(model)) is None:
            return None
        random, threads = examples.random, examples.threads
        training = self.training.take(random.permutation(len(self.training)))
        features = student.features(examples.points[training.places], threads)
        sample = Lesson(features, self.sample.truth.take(training.places), training.weights)
        may_grow = is_auto(self.settings.size) and examples.most_entries == math.inf
        room, grown = min(student.room(self.split.growth), len(sample) // 4), student
        if may_grow and room > 0:
            needs = student.needs(sample, threads) * sample.weights
            seated = sample.take(draw_by_weight(needs, room, random))
            grown = student.with_seats(seated, threads)
        rows = (self._source, self.split, sample, training.unit)
        return learn_from_chunks(student, grown, *rows, random, threads).model

    def _shaped(
        self, parliament: Parliament, points: Points, training: TrainingRows, embedding: Any = None
    ) -> ShapedModel:
        search = parliament.search(self.settings.threads)
        if embedding is None:
            search.require_comparable(points, "X", "parliament")
        k = min(self.settings.k or 5, len(parliament))
        unlabelled = UnlabelledModel(search, k, self.settings.weighting, embedding=embedding)
        return ShapedModel(unlabelled, parliament, training)
