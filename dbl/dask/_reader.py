"""Reading chunks as ``fit`` reads its arguments, and what all the chunks must agree in."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from dbl._batches import added
from dbl._inputs.columns import column_names
from dbl._inputs.hashes import row_hashes
from dbl._inputs.sequences import read_some_weights
from dbl._inputs.settings import read_threads
from dbl._types import Points
from dbl.bounds._split import read_group_names
from dbl.dask._chunks import Chunk, RowRange
from dbl.models._base import KNRModel, read_batch
from dbl.models._candidates import Candidate, first_reader, read_candidates
from dbl.models._rows import BATCH_ROWS, Batch
from dbl.models._settings import Settings


@dataclass(frozen=True)
class ChunkReader:
    """Validates chunks. It travels to the workers."""

    model: KNRModel
    truth: Any = None
    """Of no rows. Once it is known, it gives every chunk the same classes."""
    group_names: Any = None
    """All of them, ascending, if the groups are to be numbered."""

    def candidates(self, chunk: Chunk) -> list[Candidate]:
        is_learned = Settings.read(self.model).kind == "learned"
        return read_candidates(self.model.metric, chunk.X, is_learned)

    def read(self, chunk: Chunk, span: RowRange) -> Batch:
        candidate = first_reader(self.candidates(chunk))
        # Dask runs the chunks side by side, so by default each takes one thread.
        threads = read_threads(self.model.n_jobs or 1)
        batch = read_batch(candidate, threads, chunk.X, partial(self.model._read_truth, chunk.y))
        rows, groups = len(batch.numbers), None
        if self.group_names is not None:
            names, places = np.unique(read_group_names(chunk.groups, rows), return_inverse=True)
            groups = np.searchsorted(self.group_names, names)[places]
        return replace(
            batch,
            truth=batch.truth if self.truth is None else self.truth.joined([batch.truth]),
            weights=read_some_weights(chunk.sample_weight, rows),
            groups=groups,
            numbers=batch.numbers + span.first,
        )

    def reduce(self, work: Callable[[Batch], Any], chunk: Chunk, span: RowRange) -> Any:
        batch = self.read(chunk, span)
        return _by_halves(work, batch, 0, len(batch.numbers))

    def relay(
        self, work: Callable[..., Any], argument: Any, before: Any, chunk: Chunk, span: RowRange
    ) -> Any:
        return work(argument, before, self.read(chunk, span))


def _by_halves(work: Callable[[Batch], Any], chunk: Batch, first: int, end: int) -> Any:
    """Some results grow with the rows, so a running total would be copied again and again."""
    if end - first <= BATCH_ROWS:
        return work(chunk.take(slice(first, end)))
    middle = (first + end) // 2
    return added(_by_halves(work, chunk, first, middle), _by_halves(work, chunk, middle, end))


def _require_one_form(candidates: list[Candidate], batch: Batch) -> None:
    """The workers pass on only the points that one metric has read, and the others read those."""
    of_each_type = {type(each.metric): each for each in candidates}
    del of_each_type[type(first_reader(candidates).metric)]
    for other in of_each_type.values():
        expected = row_hashes(other.read(batch.given))
        with suppress(TypeError, ValueError):
            if np.array_equal(row_hashes(other.read(batch.points)), expected):
                continue
        raise ValueError(
            "dask.fit cannot choose among these metrics, as they read X in different forms. "
            "Compare them with fit on other rows, and pass the best one"
        )


@dataclass(frozen=True)
class Contents:
    """What must be known of all the chunks before any is used."""

    first_point: Points
    names: list[Any] | None
    """Of the columns of X."""
    layout: tuple[Any, ...]
    """All that the chunks must agree in."""
    truth: Any
    """Of no rows, but with every class."""
    group_names: Any

    @classmethod
    def of(cls, reader: ChunkReader, chunk: Chunk, span: RowRange) -> Self:
        batch, y = reader.read(chunk, span), chunk.y
        _require_one_form(reader.candidates(chunk), batch)
        first, names = batch.points[:1].copy(), column_names(chunk.X)
        has_bytes = first.ndim == 1 and isinstance(first[0], bytes)
        of_points = (first.shape, has_bytes, batch.metric and batch.metric._layout(first))
        groups, has_numbers = None, False
        if chunk.groups is not None:
            groups = np.unique(read_group_names(chunk.groups, len(batch.numbers)))
            has_numbers = groups.dtype.kind in "biuf"
        layout = (of_points, getattr(y, "shape", ())[1:], names, column_names(y), has_numbers)
        return cls(first, names, layout, batch.truth.take(np.empty(0, np.int64)), groups)

    def __add__(self, other: Self) -> Self:
        if self.layout != other.layout:
            raise ValueError(
                "the chunks of X, of y or of groups do not all have the same columns and type"
            )
        groups = self.group_names
        groups = None if groups is None else np.union1d(groups, other.group_names)
        return replace(self, truth=self.truth.joined([other.truth]), group_names=groups)
