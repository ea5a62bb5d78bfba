"""Dask collections as a source of rows for a fit."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dbl._inputs.columns import require_same_columns
from dbl._inputs.hashes import Hashes
from dbl._inputs.matrices import stacked
from dbl._inputs.settings import is_integer, read_threads
from dbl._types import Integers, Points
from dbl.dask._chunks import Chunk, Chunks
from dbl.dask._rare import RareRows
from dbl.dask._reader import ChunkReader, Contents
from dbl.models._base import KNRModel
from dbl.models._rows import Batch, Lanes, Survey

SAMPLE_ROWS, SAMPLE_VALUES = 200_000, 2**26
ELECTION_PASSES = 4


class DaskRows:
    """A ``RowSource`` whose passes run on Dask's workers. Only sums and a sample come back."""

    most_held = 100_000
    """So many put a bound within 0.3% of the measured error."""

    def __init__(
        self, model: KNRModel, whole: Chunk, sample_size: int | None, n_passes: int | None
    ) -> None:
        self._chunks = Chunks(whole)
        contents = self._chunks.sign(partial(Contents.of, ChunkReader(model)))
        self._reader = ChunkReader(model, contents.truth, contents.group_names)
        self._has_weights = not (
            whole.sample_weight is None and getattr(model, "class_weight", None) is None
        )
        self.first_point, self.empty_inputs = contents.first_point, self._chunks.empty_inputs
        require_same_columns(contents.names, self.empty_inputs, "X")
        self.n_rows, self.n_chunks = self._chunks.n_rows, len(self._chunks.ranges)
        self.n_groups = None if whole.groups is None else len(contents.group_names)
        affordable = min(SAMPLE_ROWS, SAMPLE_VALUES // _count_values(self.first_point))
        size: Any = model.n_representatives if is_integer(model.n_representatives) else 0
        self.sample_size = sample_size or max(affordable, 10_000, 10 * size)
        if isinstance(model.parliament, str) and model.parliament != "random":
            self.sample_size = max(self.sample_size, size)  # each representative starts at a row
        self.n_passes = n_passes
        self.max_passes: int | None = n_passes or ELECTION_PASSES

    def rows_of_groups(self, groups: Integers) -> tuple[Integers, Integers]:
        rows, of_rows = zip(*self.reduce(partial(_rows_of_groups, groups)), strict=True)
        return np.concatenate(rows), np.concatenate(of_rows)

    def survey(self, held: Integers, seeks_rare_rows: bool) -> Survey:
        weightless, rare = [], None
        if seeks_rare_rows or self._has_weights:
            weightless, rare = self.reduce(partial(_survey, held, seeks_rare_rows))
        unused, rare = np.sort(np.concatenate([held, *weightless])), rare or RareRows({})
        if (n_training := self.n_rows - len(unused)) == 0:
            raise ValueError(
                "every row outside the holdout has a sample_weight or class_weight of 0"
            )
        lone_share = rare.n_lone_classes() / n_training
        return Survey(unused, lone_share, partial(rare.beyond, n_training=n_training))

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
        columns = (
            truth.joined([part.truth for part in parts]),
            np.concatenate([part.weights for part in parts]),
            self.n_groups and np.concatenate([part.groups for part in parts]),
        )
        threads = read_threads(self._reader.model.n_jobs)
        sample = Batch(points, points, parts[0].metric, *columns, sampled, threads)  # type: ignore[arg-type]
        return sample, np.concatenate(hashes)

    def reduce(self, work: Callable[[Batch], Any], start: Any = None) -> Any:
        return self._chunks.add_up(partial(self._reader.reduce, work), start)

    def relay(self, work: Callable[[Any, Any, Batch], Any], lanes: Lanes) -> Any:
        reader = replace(self._reader, group_names=None)  # which descent has no use for
        return self._chunks.relay(partial(reader.relay, work), lanes)


def _count_values(point: Points) -> int:
    """Return the size of a set of one point: its columns, or all the numbers of a series."""
    is_series = point.ndim == 1 and isinstance(point[0], np.ndarray)
    return max(math.prod(point[0].shape if is_series else point.shape[1:]), 1)


def _rows_of_groups(groups: Integers, batch: Batch) -> list[tuple[Integers, Integers]]:
    return [batch.rows_of_groups(groups)]


def _survey(held: Integers, seeks_rare_rows: bool, batch: Batch) -> Any:
    """Return the batch's rows of weight 0 outside the holdout, and any rare training rows."""
    places = batch.places_without(held)
    has_weight = ((batch.weights > 0) & (batch.truth.weight_factors() > 0))[places]
    is_asked = seeks_rare_rows and has_weight.any()
    rare = RareRows.of(batch.take(places[has_weight])) if is_asked else None
    return [batch.numbers[places[~has_weight]]], rare


def _gather(sampled: Integers, held: Integers, counts_classes: bool, batch: Batch) -> Any:
    """Return the batch's part of the sample, its held-out hashes, and any totals of its classes."""
    places = batch.places_without(held)
    totals = batch.truth.values[places].T @ batch.weights[places] if counts_classes else None
    return [batch.take(batch.places(sampled))], [batch.hashes[batch.places(held)]], totals
