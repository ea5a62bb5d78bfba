"""Further descent for a single parliament of free points."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from dbl import _core
from dbl._caching import cached_property
from dbl._inputs.matrices import as_dense, csr_arrays, unit_rows
from dbl._model.embedding import Features, Scaling
from dbl._model.labels import ClassLabels
from dbl._model.membership import Membership
from dbl._model.model import Model
from dbl._search import Search, euclidean_nearest
from dbl._types import Floats, Integers, Points, Singles
from dbl.metrics import Minkowski
from dbl.models._descent.lessons import Lesson, Pace
from dbl.models._descent.student import Parameters, Student, embed
from dbl.models._learning.examples import Examples, draw_evenly
from dbl.models._learning.run import Hyperparameters, Learned
from dbl.models._learning.scaling import looks_sparse
from dbl.models._learning.vector_run import Space, VectorRun
from dbl.models._learning.vectors import gentle
from dbl.models._parliament import MOST_SEATS, Parliament

SPEED = 0.5
"""A trained parliament gains nothing from the long steps with which a first training starts."""


def has_free_points(model: Model) -> bool:
    """Tell whether the representatives may move, as training points under most metrics cannot."""
    if model.embedding is not None:
        return True
    is_smooth = model.metric._is_euclidean or model.metric._ignores_lengths
    return is_smooth and not looks_sparse(model.representatives)


def usual_room(model: Model, growth: float) -> int:
    """Return the seats to add when the rows grow by this factor, as the size goes with its root."""
    return min(round(len(model) * math.sqrt(growth)), MOST_SEATS) - len(model)


@dataclass(frozen=True)
class ParliamentStudent(Student):
    """Its parameters are the positions, the labels, the log of the sharpness, and any map."""

    model: Model
    units: Scaling | None
    """From the user's units to those of training, under the Euclidean metric."""

    @classmethod
    def of(cls, model: Model) -> Self:
        if model.embedding is not None or model.metric._ignores_lengths:
            return cls(model, None)
        points = as_dense(model.representatives).astype(np.float64)
        centres = np.quantile(points, 0.5, axis=0, method="lower")
        reaches = np.abs(points / 2 - centres / 2).max(axis=1)
        reach = np.median(reaches) or reaches.max() or 1
        return cls(model, Scaling(centres, np.full(len(centres), 1 / max(reach, 1e-305))))

    def features(self, points: Points, threads: int) -> Points:
        if self.model.embedding is not None:
            return super().features(points, threads)
        if self.units is None:
            return unit_rows(as_dense(points)).astype(np.float32)
        return self.units.embed(points, None, points.shape[1], threads)

    def images(self, features: Points, threads: int) -> Singles:
        return embed(features, self._factor, self.positions.shape[1], threads)

    def values(self, features: Points, threads: int) -> Floats:
        nearest = self._nearest(features, self.model.k, threads)
        near, labels = (
            Membership(*nearest, _core.Weights.softmax, self._sharpness),
            self.model.labels,
        )
        if isinstance(labels, ClassLabels):
            return _core.predict_proba(near, labels, threads)
        return _core.predict_targets(near, labels, threads)

    def descend(self, lesson: Lesson, pace: Pace, threads: int) -> Parameters:
        everyone, size = np.arange(len(lesson)), len(self.model)
        weights = lesson.weights / lesson.weights.max()
        task = lesson.truth.further_task(weights, self.model.labels)
        others = max(pace.n_rows - len(lesson), 0)
        examples = Examples(
            lesson.features,
            everyone,
            weights,
            None,
            task,
            pace.random,
            threads,
            abs,
            n_others=others,
        )
        features, rank = Features.of(lesson.features), self.positions.shape[1]
        space = Space(features, self._factor, rank, self._is_spherical)
        option = gentle(Hyperparameters(size, self.model.k))
        parliament = Parliament(Minkowski(2), self.positions, np.arange(size))
        earlier = Learned(parliament, self.model.labels, self.model.k, self._sharpness)
        drawn = draw_evenly(weights, pace.n_draws, pace.random)
        run = VectorRun(examples, drawn, weights, space, option, earlier)
        run.train_on(drawn, SPEED * pace.first_speed, SPEED * pace.last_speed)
        learned = run.learned(1)
        labels = _label_rows(learned.labels)[:-1]
        return learned.parliament.source, labels, math.log(learned.sharpness), run.factor

    def with_parameters(self, parameters: Parameters) -> Self:
        positions, rows, log_sharpness, factor = parameters
        model, embedding = self._with(positions, rows), self.model.embedding
        if embedding is not None and embedding.factor is not None:
            embedding = replace(embedding, factor=factor.astype(np.float32))
        sharpness = math.exp(log_sharpness) / (2 if self._is_spherical else 1)
        unlabelled = replace(model.unlabelled, sharpness=sharpness, embedding=embedding)
        return replace(self, model=Model(unlabelled, model.labels))

    def with_seats(self, lesson: Lesson, threads: int) -> Self:
        nearest = self._nearest(lesson.features, 1, threads)[1][:, 0]
        positions = np.vstack([self.positions, self.images(lesson.features, threads)])
        rows = _label_rows(self.model.labels)[np.append(np.arange(len(self.model)), nearest)]
        return replace(self, model=self._with(positions, rows))

    def room(self, growth: float) -> int:
        return usual_room(self.model, growth)

    @cached_property
    def positions(self) -> Singles:
        """The representatives in the space of training."""
        points = self.model.representatives
        positions: Singles = points if self.model.embedding else self.features(points, 1)
        return positions

    def _with(self, positions: Any, rows: Any) -> Model:
        """Return the model with these representatives, and these rows of labels for them."""
        points, labels = positions.astype(np.float32), self.model.labels
        if self.units is not None:
            points = self.units.centres + points / self.units.scales
        search = Search(self.model.metric, points, np.arange(len(points)), "auto", 1)
        last = _label_rows(labels)[-1:]
        if isinstance(labels, ClassLabels):
            rows = rows.copy()
            rows.data = rows.data.clip(min=1e-6)  # momentum may carry a score below 0
            whole: Any = csr_arrays(sparse.vstack([rows, last], format="csr").sorted_indices())
        else:
            whole = np.vstack([rows, last])
        return Model(replace(self.model.unlabelled, search=search), labels._replace(rows=whole))

    def _nearest(self, features: Points, k: int, threads: int) -> tuple[Floats, Integers]:
        return euclidean_nearest(self.positions, self.images(features, threads), k, threads)

    @property
    def _factor(self) -> Singles | None:
        return None if self.model.embedding is None else self.model.embedding.factor

    @property
    def _is_spherical(self) -> bool:
        return self.model.embedding is None and self.units is None

    @property
    def _sharpness(self) -> float:
        """In training, which measures a chord where the cosine distance is its square."""
        return self.model.sharpness * (2 if self._is_spherical else 1)


def _label_rows(labels: Any) -> Any:
    return labels.matrix() if isinstance(labels, ClassLabels) else labels.rows
