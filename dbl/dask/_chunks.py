"""The arguments of a fit as aligned chunks, and passes over them."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import pairwise
from numbers import Real
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from scipy import sparse

from dbl._batches import added, chunks
from dbl._inputs.hashes import row_hashes
from dbl._inputs.rows import take_rows
from dbl._inputs.sequences import count_rows
from dbl._types import Integers
from dbl.dask._pairing import require_paired_rows
from dbl.models._rows import Lanes

CHUNK_VALUES = 2**22
"""An array that is not Dask's is cut into chunks of about so many."""
FAN_IN = 8


@dataclass(frozen=True)
class RowRange:
    """Where a chunk lies in X."""

    first: int
    end: int
    signature: int | None = None
    """A checksum of its rows, once a pass has seen them."""


def ranges_between(cuts: Integers) -> list[RowRange]:
    """None is empty."""
    return [RowRange(first, end) for first, end in pairwise(np.unique(cuts).tolist())]


class Chunk(NamedTuple):
    """The same rows of each argument of a fit."""

    X: Any
    y: Any
    sample_weight: Any
    groups: Any


Work = Callable[..., Any]
"""It gets any earlier arguments, and then a chunk and its range."""


class Chunks:
    """The arguments of a fit, cut at the same rows. Results add up in order, on any scheduler."""

    def __init__(self, whole: Chunk) -> None:
        if whole.y is None:
            raise ValueError("dbl.dask.fit requires y to be passed, but the target y is None")
        # Optimised apart, each would shuffle their common source in a way of its own.
        given = {name: data for name, data in whole._asdict().items() if _has_rows(data)}
        parts = {name: Parts(data, optimize=False) for name, data in given.items()}
        inputs, cuts = parts["X"], [parts["X"].cuts]
        self.n_rows = inputs.n_rows
        for name, others in list(parts.items())[1:]:
            has_array = isinstance(whole.X, da.Array) or isinstance(given[name], da.Array)
            require_paired_rows(inputs.graph(), others.graph(), has_array, name)
            if others.n_rows != self.n_rows:
                raise ValueError(f"{name} has {others.n_rows} rows, but X has {self.n_rows}")
            cuts += [others.cuts] * others.is_lazy
        if self.n_rows == 0:
            raise ValueError("X has 0 samples; at least one row is needed")
        self.ranges = ranges_between(np.concatenate(cuts))
        self._pieces = [
            whole._replace(**{name: each.cut(span) for name, each in parts.items()})
            for span in self.ranges
        ]
        self.empty_inputs = whole.X._meta if inputs.is_lazy else _rows(inputs.whole, 0, 0)
        # Another process would be sent a copy of a memory map.
        self._scheduler = None if inputs.is_lazy else "threads"

    def sign(self, work: Work) -> Any:
        """Run the first pass. Later ones check that they see the same rows."""
        signatures, result = self.add_up(partial(_signed, work))
        pairs = zip(self.ranges, signatures, strict=True)
        self.ranges = [replace(span, signature=signature) for span, signature in pairs]
        return result

    def add_up(self, work: Work, start: Any = None) -> Any:
        """Add each chunk's result to one running total, which may be larger than any result."""
        shared = dask.delayed([work], traverse=False)  # so that the graph holds it once
        return self._total([self._task(shared, each) for each in range(len(self.ranges))], start)

    def relay(self, work: Work, lanes: Lanes) -> Any:
        """As ``RowSource.relay``. The results move from chunk to chunk, and the rows stay."""
        shared, results = dask.delayed([work], traverse=False), []
        for lane in lanes:
            result = None
            for number, argument in lane:
                result = self._task(shared, number, dask.delayed(argument, traverse=False), result)
            results.append(result)
        return self._total(results, None)

    def _task(self, shared: Any, number: int, *arguments: Any) -> Any:
        visit = dask.delayed(partial(_visit, self.ranges[number]))
        return visit(shared, *self._pieces[number], *arguments)

    def _total(self, results: list[Any], start: Any) -> Any:
        total = dask.delayed(partial(_add, start))()
        for some in chunks(len(results), FAN_IN):
            total = dask.delayed(_add)(total, *results[some])
        return total.compute(scheduler=self._scheduler)


class Parts:
    """A Dask collection, or any other rows, such as a memory map."""

    def __init__(self, data: Any, optimize: bool) -> None:
        self.is_lazy = dask.is_dask_collection(data)
        if not self.is_lazy:
            self.whole = data.tocsr() if sparse.issparse(data) else data
            self.n_rows = count_rows(data)
            step = 1 + CHUNK_VALUES // max(math.prod(getattr(data, "shape", ())[1:]), 1)
            self.cuts = np.append(np.arange(0, self.n_rows, max(step, 1024)), self.n_rows)
            return
        is_array = isinstance(data, da.Array)
        parts = (_whole_rows(data) if is_array else data).to_delayed(optimize_graph=optimize)
        self._parts = list(parts.ravel() if is_array else parts)
        sizes = data.chunks[0] if is_array else (math.nan,)
        if np.isnan(sizes).any():
            sizes = dask.compute(*map(dask.delayed(count_rows), self._parts))
        self.cuts = np.cumsum([0, *sizes])
        self.n_rows = int(self.cuts[-1])

    def graph(self) -> Any:
        """Return the task graph that all the parts share, or None if they are not Dask's."""
        return self._parts[0].dask if self.is_lazy else None

    def cut(self, span: RowRange) -> Any:
        if not self.is_lazy:
            return dask.delayed(_rows(self.whole, span.first, span.end), traverse=False)
        part = int(np.searchsorted(self.cuts, span.first, side="right")) - 1
        start, stop = self.cuts[part : part + 2].tolist()
        if (start, stop) == (span.first, span.end):
            return self._parts[part]
        return dask.delayed(_rows)(self._parts[part], span.first - start, span.end - start)


def _whole_rows(array: Any) -> Any:
    is_whole = math.prod(array.numblocks[1:]) == 1
    return array if is_whole else array.rechunk(dict.fromkeys(range(1, array.ndim), -1))


def _rows(data: Any, first: int, end: int) -> Any:
    return take_rows(data, slice(first, end))


def _has_rows(data: Any) -> bool:
    return not (data is None or isinstance(data, Real))


def _visit(span: RowRange, shared: list[Work], *arguments: Any) -> Any:
    chunk, earlier = Chunk(*arguments[:4]), arguments[4:]
    is_whole = all(count_rows(data) == span.end - span.first for data in filter(_has_rows, chunk))
    if not is_whole or (span.signature is not None and span.signature != _signature(chunk)):
        raise ValueError(
            f"rows {span.first:,} to {span.end - 1:,} changed between two passes, so the holdout "
            "would not be the same rows; persist X and y, or make them deterministic"
        )
    try:
        return shared[0](*earlier, chunk, span)
    except ValueError as error:
        raise ValueError(f"in the chunk that starts at row {span.first:,}: {error}") from error


def _signed(work: Work, chunk: Chunk, span: RowRange) -> Any:
    result = work(chunk, span)
    return [_signature(chunk)], result


def _signature(chunk: Chunk) -> int:
    signature = 0
    for data in filter(_has_rows, chunk):
        signature = zlib.crc32(row_hashes(data).data, signature)
    return signature


def _add(*results: Any) -> Any:
    return reduce(added, results)
