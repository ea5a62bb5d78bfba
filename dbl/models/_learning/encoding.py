"""Fitting the encoder, to the training rows alone."""

import math
from typing import Any

import numpy as np

from dbl._core import CellKind, Reading
from dbl._inputs.matrices import as_dense
from dbl._inputs.strings import folding_for
from dbl._inputs.tables import Table
from dbl._model.encoder import Encoder, Part, for_encoder
from dbl._types import Integers
from dbl.models._learning.examples import Examples
from dbl.models._learning.knots import calendar_parts, curve_knots, is_rough
from dbl.models._learning.limits import most_bins, most_features
from dbl.models._learning.vocabulary import (
    MOST_KEYS,
    KeyCounter,
    refuse_other_spellings,
)

MOST_BINS, ALL_BINS = 32, 2048
"""Of one curve, and of all the curves together."""
SAMPLED_CELLS, SAMPLED_SYMBOLS = 2**22, 2**20


def least_count(n_examples: int) -> int:
    """Return how many examples must have a value for the model to keep it."""
    return min(max(n_examples // 20, 2), 5)


def fit_string_encoders(examples: Examples, order: Integers) -> list[Encoder]:
    """Return one of n-grams and any positions, and then one of the positions alone."""
    strings = examples.points[examples.rows[order[:SAMPLED_SYMBOLS]]]
    sample = order[: _affordable(np.fromiter(map(len, strings), np.int64, len(strings)))]
    offsets, symbols = packed = for_encoder(strings[: len(sample)])
    folding = folding_for(map(chr, np.unique(symbols).tolist()))
    groups = None if examples.groups is None else examples.groups[sample]
    limits = (least_count(len(sample)), folding, most_features(examples, MOST_KEYS))
    parts = KeyCounter(packed, 0, groups, *limits).text_parts(np.diff(offsets))
    return [Encoder.of(parts[first:], 0, folding) for first in range(len(parts))]


def fit_table_encoder(examples: Examples, order: Integers, is_curved: bool) -> Encoder:
    """Without curves a number stays one feature."""
    width = examples.points.shape[1]
    sample = order[: max(SAMPLED_CELLS // width, 1000)]
    rows = examples.points[examples.rows[sample]]
    table = rows.copy() if isinstance(rows, Table) else Table.of(as_dense(rows))
    bins = min(MOST_BINS, math.isqrt(len(sample)), ALL_BINS // width, most_bins(examples, width))
    bins = int(max(bins, 2)) * is_curved
    reader = _ColumnReader(table, examples, sample)
    parts = [part for column in range(width) for part in reader.parts(column, bins)]
    # An encoder needs a part, even if every column is constant.
    parts = parts or [Part(0, Reading.category, np.zeros(1))]
    finest = max(part.reading for part in parts)
    texts = table.texts[: None if finest >= Reading.category else 0]
    return Encoder.of(parts, width, folding_for(texts, is_whole=finest < Reading.ngrams))


def _affordable(lengths: Integers) -> int:
    """Return how many of these texts are read for their n-grams."""
    return max(int(np.searchsorted(np.cumsum(lengths), SAMPLED_SYMBOLS)), min(len(lengths), 200))


class _ColumnReader:
    """Chooses the parts of each column by the cells that it has, whatever their type was."""

    def __init__(self, table: Table, examples: Examples, sample: Integers) -> None:
        self._table, self._truth = table, examples.task.truth[sample]
        self._groups = None if examples.groups is None else examples.groups[sample]
        self._least, self._packed = least_count(len(sample)), table.packed()
        self._folding, self._most_keys = (
            folding_for(table.texts),
            most_features(examples, MOST_KEYS),
        )

    def parts(self, column: int, bins: int) -> list[Part]:
        kinds, values = self._table.kinds[:, column].copy(), self._table.values[:, column].copy()
        parts, counter = [], self._counter(column, len(kinds))
        for kind, reading in [(CellKind.number, Reading.number), (CellKind.time, Reading.time)]:
            rows = np.flatnonzero(kinds == kind)
            if len(rows) < min(self._least, len(kinds)):
                continue
            knots = curve_knots(values[rows], bins, self._least)
            parts += [Part(column, reading, knots)] * (len(knots) > (bins > 0))
            if kind is CellKind.time:
                parts += calendar_parts(column, values[rows], bins > 0)
            elif len(knots) > bins // 2 > 0 and is_rough(
                values[rows], self._truth[rows], self._least
            ):
                keys = counter.frequent(Reading.exact)[0]
                parts += [Part(column, Reading.exact, keys)] * (len(keys) > 0)
        if (kinds == kinds[0]).all() and kinds[0] != CellKind.text:
            return parts
        categories, is_rare = counter.category_part()
        parts += [categories] if categories else []
        return parts + self._free_text_parts(column, kinds == CellKind.text, is_rare)

    def _free_text_parts(self, column: int, is_text: Any, is_rare: Any) -> list[Part]:
        places = self._table.values[is_text, column].astype(np.int64)
        texts = self._table.texts[places[np.sort(np.unique(places, return_index=True)[1])]]
        has_numbers = CellKind.number in self._table.kinds[:, column]
        refuse_other_spellings(texts, self._table.names[column], has_numbers)
        if 2 * np.count_nonzero(is_rare & is_text) <= max(len(places), 2 * self._least):
            return []
        lengths = np.zeros(len(is_text), np.int64)
        lengths[is_text] = np.diff(self._packed[2])[places]
        count = _affordable(lengths)
        return self._counter(column, count).text_parts(lengths[is_text], self._truth[:count])

    def _counter(self, column: int, count: int) -> KeyCounter:
        """Of the first ``count`` examples."""
        values, kinds, *texts = self._packed
        groups = None if self._groups is None else self._groups[:count]
        packed = (values[:count], kinds[:count], *texts)
        return KeyCounter(packed, column, groups, self._least, self._folding, self._most_keys)
