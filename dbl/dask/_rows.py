"""Dask collections as a source of rows for a fit."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from dbl._batches import added
from dbl._inputs.columns import column_names, require_same_columns
from dbl._inputs.hashes import Hashes
from dbl._inputs.matrices import stacked
from dbl._inputs.settings import is_integer, read_threads
from dbl._types import Integers, Points
from dbl.dask._chunks import Chunks, RowRange
from dbl.models._base import KNRModel, read_batch
from dbl.models._candidates import first_reader, read_candidates
from dbl.models._rows import Batch
from dbl.models._settings import Settings

SAMPLE_ROWS, SAMPLE_VALUES = 200_000, 2**26
BATCH_ROWS = 2**15
"""A worker takes so many of a chunk's rows at a time, which bounds its memory."""


class DaskRows:
    """A ``RowSource`` whose passes run on Dask's workers. Only sums and a sample come back."""

    groups: Integers | None = None
    most_held = 100_000
    """So many put a bound within 0.3% of the measured error."""

    def __init__(
        self, model: KNRModel, X: Any, y: Any, sample_size: int | None, n_passes: int
    ) -> None:
        self._chunks = Chunks(X, y)
        survey = self._chunks.sign(partial(Survey.of, ChunkReader(model)))
        self._reader, self.first_point = ChunkReader(model, survey.truth), survey.first_point
        self.n_rows, self.empty_inputs = self._chunks.n_rows, self._chunks.empty_inputs
        require_same_columns(survey.names, self.empty_inputs, "X")
        affordable = min(SAMPLE_ROWS, SAMPLE_VALUES // _count_values(survey.first_point))
        size: Any = model.n_representatives if is_integer(model.n_representatives) else 0
        self.sample_size = sample_size or max(affordable, 10_000, 10 * size)
        self.max_passes: int | None = n_passes

    def unused_rows(self, held: Integers) -> Integers:
        return held

    def is_gallery(self, held: Integers) -> bool:
        return False  # a parliament has far fewer seats than a collection has rows

    def sample(self, sampled: Integers, held: Integers) -> tuple[Batch, Hashes]:
        truth = self._reader.truth
        is_balanced = getattr(truth, "class_weight", None) == "balanced"
        parts, hashes, totals = self.reduce(partial(_gather, sampled, held, is_balanced))
        if is_balanced:  # only all the chunks together know these weights, which later passes use
            factors = np.divide(1, totals, out=np.zeros(len(totals)), where=totals > 0)
            weights = dict(zip(truth.labels.classes, factors.tolist(), strict=True))
            truth = replace(truth, class_weight=weights)
            self._reader = replace(self._reader, truth=truth)
        points = stacked([part.points for part in parts])
        truth, threads = truth.joined([part.truth for part in parts]), self._reader.model.n_jobs
        rows = (points, points, parts[0].metric, truth, np.ones(len(sampled)), None, sampled)
        return Batch(*rows, read_threads(threads)), np.concatenate(hashes)

    def reduce(self, work: Callable[[Batch], Any], start: Any = None) -> Any:
        return self._chunks.add_up(partial(self._reader.reduce, work), start)


@dataclass(frozen=True)
class ChunkReader:
    """Validates chunks as ``fit`` would. It travels to the workers."""

    model: KNRModel
    truth: Any = None
    """Of no rows. Once it is known, it gives every chunk the same classes."""

    def read(self, X: Any, y: Any, span: RowRange) -> Batch:
        is_learned = Settings.read(self.model).kind == "learned"
        candidate = first_reader(read_candidates(self.model.metric, X, is_learned))
        # Dask runs the chunks side by side, so by default each takes one thread.
        threads = read_threads(self.model.n_jobs or 1)
        batch = read_batch(candidate, threads, X, partial(self.model._read_truth, y))
        truth = batch.truth if self.truth is None else self.truth.joined([batch.truth])
        return replace(batch, truth=truth, numbers=batch.numbers + span.first)

    def reduce(self, work: Callable[[Batch], Any], X: Any, y: Any, span: RowRange) -> Any:
        chunk = self.read(X, y, span)
        return _by_halves(work, chunk, 0, len(chunk.numbers))


def _by_halves(work: Callable[[Batch], Any], chunk: Batch, first: int, end: int) -> Any:
    """Some results grow with the rows, so a running total would be copied again and again."""
    if end - first <= BATCH_ROWS:
        return work(chunk.take(slice(first, end)))
    middle = (first + end) // 2
    return added(_by_halves(work, chunk, first, middle), _by_halves(work, chunk, middle, end))


@dataclass(frozen=True)
class Survey:
    """What must be known of all the chunks before any is used."""

    first_point: Points
    names: list[Any] | None
    """Of the columns of X."""
    layout: tuple[Any, ...]
    """All that the chunks must agree in."""
    truth: Any
    """Of no rows, but with every class."""

    @classmethod
    def of(cls, reader: ChunkReader, X: Any, y: Any, span: RowRange) -> Self:
        chunk = reader.read(X, y, span)
        first, names = chunk.points[:1].copy(), column_names(X)
        has_bytes = first.ndim == 1 and isinstance(first[0], bytes)
        of_points = (first.shape, has_bytes, chunk.metric and chunk.metric._layout(first))
        layout = (of_points, getattr(y, "shape", ())[1:], names, column_names(y))
        return cls(first, names, layout, chunk.truth.take(np.empty(0, np.int64)))

    def __add__(self, other: Self) -> Self:
        if self.layout != other.layout:
            raise ValueError(
                "the chunks of X, or those of y, do not all have the same columns and type"
            )
        return replace(self, truth=self.truth.joined([other.truth]))


def _count_values(point: Points) -> int:
    """Return the size of a set of one point: its columns, or all the numbers of a series."""
    is_series = point.ndim == 1 and isinstance(point[0], np.ndarray)
    return max(math.prod(point[0].shape if is_series else point.shape[1:]), 1)


def _gather(sampled: Integers, held: Integers, counts_classes: bool, batch: Batch) -> Any:
    """Return the batch's part of the sample, its held-out hashes, and any totals of its classes."""
    totals = batch.truth.values[batch.places_without(held)].sum(axis=0) if counts_classes else None
    return [batch.take(batch.places(sampled))], [batch.hashes[batch.places(held)]], totals
