"""Adding to a model's encoder the categories that have become frequent since it was fitted."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from dbl._core import CellKind, Reading
from dbl._inputs.strings import folding_for
from dbl._inputs.tables import Table
from dbl._model.embedding import Embedding, Scaling
from dbl._model.encoder import LATE_KEY, Encoder, Part
from dbl._types import Floats, Integers, Points
from dbl.models._learning.vocabulary import MOST_KEYS, KeyCounter

LEAST_COUNT = 5
"""So many rows must have a category, as in a fit."""
NEW_SCALE = 2.0
"""That of a new feature, in a model that scales them. An even flag then has a variance of 1."""


class Widening(NamedTuple):
    """An embedding with further features, which answers as before until those have learned."""

    embedding: Embedding
    places: Integers
    """Where each earlier feature now is, among those that the map reads."""

    @property
    def added(self) -> Integers:
        assert self.embedding.factor is not None
        return np.delete(np.arange(len(self.embedding.factor)), self.places)

    def moved(self, features: Points) -> Points:
        """Return rows of the earlier features as rows of the present ones."""
        assert self.embedding.factor is not None
        entries = (np.ones(len(self.places), "f4"), (np.arange(len(self.places)), self.places))
        return features @ sparse.csr_array(entries, (len(self.places), len(self.embedding.factor)))


def widen(embedding: Embedding | None, points: Points) -> Widening | None:
    """Return None unless these rows have a frequent category that the encoder lacks."""
    if embedding is None or embedding.factor is None or not isinstance(points, Table):
        return None
    if (old := embedding.encoder) is None:
        return None
    folding = np.unique(np.vstack([old.folding, folding_for(points.texts, is_whole=True)]), axis=0)
    parts, packed = old.parts(), points.packed()
    of_free_text = old.columns[old.readings >= Reading.ngrams]
    for column in np.setdiff1d(np.flatnonzero(points.is_text.any(axis=0)), of_free_text).tolist():
        counter = KeyCounter(packed, column, None, LEAST_COUNT, folding, MOST_KEYS)
        parts = _with_keys(parts, column, counter.frequent(Reading.category)[0])
    new = Encoder.of(parts, old.n_columns, folding)
    return _for_encoder(embedding, old, new) if len(new.marks) > len(old.marks) else None


def _with_keys(parts: list[Part], column: int, keys: Floats) -> list[Part]:
    """A column whose cells were all alike gets a part, at the end, once it has two values."""
    keys = keys[keys > max(CellKind)]  # those of texts
    for place, part in enumerate(parts):
        if part[:2] == (column, Reading.category):
            late = np.setdiff1d(keys, part.marks)[: max(MOST_KEYS - len(part.marks), 0)]
            marks = np.append(part.marks, late)
            weights, order = np.append(part.weights, np.full(len(late), LATE_KEY)), marks.argsort()
            widened = Part(column, Reading.category, marks[order], weights[order])
            return [*parts[:place], widened, *parts[place + 1 :]]
    added = Part(column, Reading.category, np.append(CellKind.gap, keys), LATE_KEY)
    return parts + [added] * (len(keys) > 0)


def _for_encoder(embedding: Embedding, old: Encoder, new: Encoder) -> Widening:
    """A new key starts from the row of its part's gap, which is what it was read as."""
    sources = np.full(len(new.marks), -1)
    is_old = np.zeros(len(new.marks), bool)
    for (_, _, before), (_, _, after) in zip(old.spans(), new.spans(), strict=False):
        is_old[after] = np.isin(new.marks[after], old.marks[before])
        sources[after] = before.start + np.searchsorted(
            old.marks[before], new.marks[after] * is_old[after]
        )
    scaling = embedding.scaling
    if scaling is not None and scaling.columns is not None:
        # Only some features are read: first those with centres, and then the others, ascending.
        row_of = np.full(len(old.marks) + 1, -1)
        row_of[scaling.columns] = np.arange(len(scaling.columns))
        columns = np.append(np.flatnonzero(is_old)[scaling.columns], np.flatnonzero(~is_old))
        columns[len(scaling.centres) :].sort()
        scaling = replace(scaling, columns=columns)
        sources, is_old = row_of[sources[columns]], is_old[columns]
    factor, importances = _rows_at(embedding.factor, sources), embedding.importances
    if scaling is not None:
        gains = np.where(is_old, 1, _rows_at(scaling.scales, sources) / NEW_SCALE)
        factor, scaling = factor * gains[:, None].astype("f4"), _widened(scaling, sources, is_old)
    importances = None if importances is None else _rows_at(importances, sources) * is_old
    widened = Embedding(new, scaling, factor, embedding.rank, importances)
    return Widening(widened, np.flatnonzero(is_old))


def _widened(scaling: Scaling, sources: Integers, is_old: Any) -> Scaling:
    scales = np.where(is_old, scaling.scales[sources], NEW_SCALE)
    if scaling.columns is not None:
        return replace(scaling, scales=scales)
    limits = scaling.limits
    if limits is not None:
        limits = np.where(is_old, limits[:, sources], np.array([[0], [NEW_SCALE]], np.float32))
    return Scaling(scaling.centres[sources] * is_old, scales, None, limits)


def _rows_at(rows: Any, sources: Integers) -> Any:
    """The source -1 gives zeros."""
    return np.concatenate([rows, np.zeros_like(rows[:1])])[sources]
