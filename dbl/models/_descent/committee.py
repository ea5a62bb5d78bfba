"""Further descent for a committee. Each chamber learns on its own, as it did at first."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from dbl import _core
from dbl._core import Reading
from dbl._inputs.matrices import csr_arrays
from dbl._model.committee import ClassLink, CommitteeModel
from dbl._model.embedding import Features, padded
from dbl._types import Floats, Points, Singles
from dbl.models._descent.lessons import Lesson, Pace
from dbl.models._descent.student import Parameters, Student, embed
from dbl.models._learning.examples import draw_evenly
from dbl.models._learning.feature_parts import FeatureParts
from dbl.models._learning.recipes import LARGE, MOSTLY_LINEAR
from dbl.models._learning.scaling import MANY_COLUMNS
from dbl.models._learning.workshop import Recipe

LARGEST_CHAMBER = 384


@dataclass(frozen=True)
class CommitteeStudent(Student):
    """Its parameters are the map, the positions and the labels."""

    model: CommitteeModel

    def images(self, features: Points, threads: int) -> Singles:
        return embed(features, self.model.embedding.factor, self.model.embedding.rank, threads)

    def values(self, features: Points, threads: int) -> Floats:
        scores = self.model.committee.scores(self.images(features, threads), threads)
        return self.model.labels.apply(scores.astype(np.float64))

    def descend(self, lesson: Lesson, pace: Pace, threads: int) -> Parameters:
        committee, factor, rank = self.model.committee, self._factor, self._rank
        drawn = draw_evenly(lesson.weights, pace.n_draws, pace.random)
        linear_term, jobs = factor[:, committee.n_coordinates :], []
        for chamber, seats in enumerate(self._chambers):
            rates = self._recipe(seats.stop - seats.start).rates(
                not committee.has_slopes, pace.n_rows, pace.random
            )
            rates.batch_size = min(rates.batch_size, max(len(drawn) // 32, 16))
            rates.steps = -(-len(drawn) // rates.batch_size)
            own_map = np.hstack([factor[:, chamber * rank : (chamber + 1) * rank], linear_term])
            jobs.append((own_map, committee.positions[seats], committee.labels[seats], rates))
        speeds = (pace.first_speed, pace.last_speed)
        results = _core.continue_chambers(self._data(lesson), jobs, drawn, *speeds, threads)
        maps, positions, labels, *_ = zip(*results, strict=True)
        stack = np.reshape(maps, (len(maps), len(factor), -1))
        return (
            np.hstack([*stack[:, :, :rank], stack[:, :, rank:].mean(axis=0)]),
            np.concatenate(positions).reshape(committee.positions.shape),
            np.concatenate(labels).reshape(committee.labels.shape),
        )

    def with_parameters(self, parameters: Parameters) -> Self:
        factor, positions, labels = (each.astype(np.float32) for each in parameters)
        model = self.model.with_embedding(replace(self.model.embedding, factor=padded(factor)))
        return replace(self, model=model.with_committee(positions=positions, labels=labels))

    def with_seats(self, lesson: Lesson, threads: int) -> Self:
        """Every chamber gets them all."""
        committee, images = self.model.committee, self.images(lesson.features, threads)
        rank, positions, labels = self._rank, [], []
        for chamber, seats in enumerate(self._chambers):
            old, new = committee.positions[seats], images[:, chamber * rank : (chamber + 1) * rank]
            nearest = cdist(new, old).argmin(axis=1)
            positions += [old, new]
            labels += [committee.labels[seats], committee.labels[seats][nearest]]
        offsets = committee.offsets + len(lesson) * np.arange(len(committee.offsets))
        arrays = {
            "offsets": offsets,
            "positions": np.vstack(positions),
            "labels": np.vstack(labels),
        }
        return replace(self, model=self.model.with_committee(**arrays))

    def room(self, growth: float) -> int:
        size = int(np.diff(self.model.committee.offsets).max())
        if self._recipe(size) is MOSTLY_LINEAR:
            return 0
        return min(int(size * growth**0.25), LARGEST_CHAMBER) - size

    @property
    def _factor(self) -> Singles:
        embedding = self.model.embedding
        assert embedding.factor is not None
        return embedding.factor[:, : embedding.rank]

    @property
    def _rank(self) -> int:
        return int(self.model.committee.positions.shape[1])

    @property
    def _chambers(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self.model.committee.offsets.tolist())]

    def _recipe(self, size: int) -> Recipe:
        """A model keeps no recipes. A small chamber on text or on wide rows was mostly linear."""
        encoder = self.model.embedding.encoder
        is_wide = (
            len(self._factor) > MANY_COLUMNS
            if encoder is None
            else (encoder.readings >= Reading.ngrams).any()
        )
        return MOSTLY_LINEAR if is_wide and 2 * size < LARGE.size else LARGE

    def _data(self, lesson: Lesson) -> tuple[Any, ...]:
        """Return what the core's ``ChamberData`` is made from."""
        encoder, link, features = self.model.embedding.encoder, self.model.labels, lesson.features
        if encoder is None:
            parts = FeatureParts.of_columns(features.shape[1], not sparse.issparse(features))
        else:
            parts = FeatureParts.of_encoder(
                encoder, features.T @ (lesson.weights / lesson.weights.max())
            )
        if isinstance(link, ClassLink):
            classes = csr_arrays(lesson.truth.values[:, link.classes])
            truth: Any = (_core.Objective.cross_entropy, classes, len(link.classes), np.empty(0))
        else:
            with np.errstate(over="ignore"):
                targets = (
                    lesson.truth.values.clip(link.lowest, link.highest) - link.centres
                ) / link.units
            scaled = np.ascontiguousarray(targets.clip(-1e9, 1e9), np.float32)
            truth = (_core.Objective.squared, scaled, len(link.units), link.bends)
        return Features.of(features), *parts.for_core(), *truth, np.ones(len(lesson), np.float32)
