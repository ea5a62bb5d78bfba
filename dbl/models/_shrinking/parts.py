"""The arrays of a model that may be rounded, each to a grid of its own."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from dbl._core import Reading
from dbl._grids import to_bits, to_grid
from dbl._inputs.tables import Table
from dbl._model.committee import CommitteeModel
from dbl._model.embedding import Embedding
from dbl._model.labels import ClassLabels
from dbl._model.model import AnyModel, Model
from dbl._types import Floats, Points
from dbl.models._parliament import Parliament
from dbl.models._shrinking.judge import Judge

IMPORTANCE_BITS = 18
FLOOR_POWER = 0.25
"""A feature gains this share of the median power, as a gap that no row had may yet matter."""


class Part(ABC):
    """Some entries of a model. At a given level, each has a step of about 2 ** (level + offset)."""

    def __init__(self, offsets: Any = 0) -> None:
        self._offsets = offsets

    @abstractmethod
    def values(self, model: Any) -> Any: ...

    @abstractmethod
    def with_values(self, model: Any, values: Any) -> AnyModel: ...

    def level(self, model: AnyModel) -> float:
        """Return the level whose step is as large as the values vary."""
        values = np.ldexp(self.values(model), -np.floor(self._offsets).astype(int), dtype=float)
        spread = (values - values.mean(axis=0) * (values.ndim == 2)).std()
        return float(np.log2(spread or np.abs(values).max() or 1))

    def rounded(self, model: AnyModel, level: float) -> AnyModel:
        """The columns pass from one power of two to the next in turn, so sizes change smoothly."""
        values = self.values(model)
        width = values.shape[1] if values.ndim == 2 else 1
        exponents = np.floor(level + self._offsets + (np.arange(width) + 0.5) / width).astype(int)
        return self.with_values(model, to_grid(values, exponents).astype(values.dtype))


class MapColumns(Part):
    """Some columns of the learned map. A feature that is seldom large needs few bits."""

    def __init__(self, columns: slice, powers: Floats) -> None:
        super().__init__(np.rint(-0.5 * np.log2(powers / powers.max()))[:, None])
        self._columns = columns

    def values(self, model: Any) -> Any:
        return model.embedding.factor[:, self._columns]

    def with_values(self, model: Any, values: Any) -> Any:
        factor, importances = model.embedding.factor.copy(), model.embedding.importances
        before = np.sum(factor**2, axis=1, dtype=float)
        factor[:, self._columns] = values
        if isinstance(model, Model):  # whose importances are in proportion to these squares
            ratios = np.sum(factor**2, axis=1, dtype=float) / before.clip(min=1e-300)
            importances = to_bits(importances * ratios, IMPORTANCE_BITS)
        return model.with_embedding(
            replace(model.embedding, factor=factor, importances=importances)
        )


class Positions(Part):
    """The representatives, in a learned space."""

    def values(self, model: Any) -> Any:
        return positions_of(model)

    def with_values(self, model: Any, values: Any) -> AnyModel:
        return with_positions(model, values)


class CommitteeLabels(Part):
    """The values of a committee's labels, or their slopes."""

    def __init__(self, columns: Any) -> None:
        super().__init__()
        self._columns = columns

    def values(self, model: Any) -> Any:
        return model.committee.labels[:, self._columns]

    def with_values(self, model: Any, values: Any) -> Any:
        labels = model.committee.labels.copy()
        labels[:, self._columns] = values
        return model.with_committee(labels=labels)


class ClassScores(Part):
    """The learned labels of a single parliament of classes."""

    def values(self, model: Any) -> Any:
        offsets, _, scores = model.labels.rows
        return scores[: offsets[-2]]

    def with_values(self, model: Any, values: Any) -> AnyModel:
        return Model(model.unlabelled, with_scores(model.labels, values))


class Targets(Part):
    """The learned labels of a single parliament of targets."""

    def values(self, model: Any) -> Any:
        """No point is out of reach in a learned space, so there the last row may move too."""
        return model.labels.rows[: len(model) + (model.embedding is not None)]

    def with_values(self, model: Any, values: Any) -> AnyModel:
        rows = np.vstack([values, model.labels.rows[len(values) :]])
        return Model(model.unlabelled, model.labels._replace(rows=rows))


def find_parts(model: AnyModel, has_free_labels: bool, judge: Judge) -> list[Part]:
    """The points of a named metric stay exact, and so do elected and factored labels."""
    embedding, parts = model.embedding, list[Part]()
    if embedding is not None:
        parts.append(Positions())
    if embedding is not None and embedding.factor is not None:
        powers, width = _feature_powers(embedding, judge), model.n_coordinates or 0
        spans = [slice(width), slice(width, embedding.rank)][: 1 + (width < embedding.rank)]
        parts += [MapColumns(span, powers) for span in spans]
    if isinstance(model, CommitteeModel):
        is_value = np.zeros(model.committee.labels.shape[1], bool)
        is_value[model.committee.value_columns] = True
        return parts + [CommitteeLabels(mask) for mask in (is_value, ~is_value) if mask.any()]
    if not has_free_labels:
        return parts
    is_classes = isinstance(model.labels, ClassLabels)
    return [*parts, ClassScores() if is_classes else Targets(judge.yardstick.levels)]


def positions_of(model: AnyModel) -> Points:
    return model.committee.positions if isinstance(model, CommitteeModel) else model.representatives


def with_positions(model: AnyModel, positions: Points) -> AnyModel:
    if isinstance(model, CommitteeModel):
        return model.with_committee(positions=positions)
    search = Parliament(model.metric, positions, np.arange(len(positions))).search(1)
    return Model(replace(model.unlabelled, search=search), model.labels)


def with_scores(labels: ClassLabels, scores: Floats) -> ClassLabels:
    """Replace the representatives' entries and leave out the zeros, but let no row be empty."""
    offsets, columns, old = labels.rows
    scores, starts = np.append(scores, old[len(scores) :]), offsets[:-1]
    is_empty = np.add.reduceat(scores, starts) == 0
    scores[starts[is_empty]] = 2.0**-10
    is_kept = scores > 0
    offsets = np.append(0, np.cumsum(is_kept))[offsets]
    return labels._replace(rows=(offsets, columns[is_kept], scores[is_kept]))


def _feature_powers(embedding: Embedding, judge: Judge) -> Floats:
    """Return each feature's mean square. The knots of a curve share theirs, to stay smooth."""
    encoder, scaling, rows = embedding.encoder, embedding.scaling, judge.pool
    step = 1 + rows.shape[0] * (1 if encoder or sparse.issparse(rows) else rows.shape[1]) // 2**20
    rows, weights = rows[np.arange(0, rows.shape[0], step)], judge.pool_weights[::step]
    rows = encoder.apply(rows) if encoder else rows.numbers() if isinstance(rows, Table) else rows
    if scaling is not None:
        everyone = np.arange(rows.shape[0])
        rows = scaling.features(rows, everyone).matrix(everyone, judge.threads)
    squares = rows * rows
    powers: Floats = (
        squares.T @ weights if sparse.issparse(rows) else np.einsum("ij,i->j", squares, weights)
    )
    if encoder is not None and scaling is None:
        for _, reading, span in encoder.spans():
            if reading < Reading.category:
                powers[span] = powers[span].mean()
    return powers + float(FLOOR_POWER * np.median(powers) + powers.mean() / 64 + 1e-300)
