"""X and y as aligned chunks, and passes over them."""

import math
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing

from dbl._batches import chunks
from dbl._inputs.fingerprint import row_hashes
from dbl._inputs.sequences import count_rows
from dbl._types import Integers
from dbl.models._turnout import added

CHUNK_VALUES = 2**22
"""An array that is not Dask's is cut into chunks of about so many."""
FAN_IN = 8


@dataclass(frozen=True)
class Place:
    """Where a chunk lies in X."""

    first: int
    end: int
    signature: int | None = None
    held: Any = None
    drawn: Any = None
    sampled: Any = None
    """These three are rows, numbered from ``first``."""

    def within(self, rows: Integers) -> Any:
        return rows[slice(*np.searchsorted(rows, [self.first, self.end]))] - self.first


def places_between(cuts: Integers) -> list[Place]:
    """None is empty."""
    return [Place(first, end) for first, end in pairwise(np.unique(cuts).tolist())]


class Chunks:
    """Every pass adds its results in the same order, whatever the scheduler does."""

    def __init__(self, X: Any, y: Any) -> None:
        if y is None:
            raise ValueError("dbl.dask.fit requires y to be passed, but the target y is None")
        # Optimised apart, X and y would each shuffle their common source in a way of its own.
        inputs, targets = Parts(X, optimize=False), Parts(y, optimize=False)
        _require_common_shuffles(inputs, targets)
        self.n_rows = inputs.n_rows
        if targets.n_rows != self.n_rows:
            raise ValueError(f"y has {targets.n_rows} rows, but X has {self.n_rows}")
        if self.n_rows == 0:
            raise ValueError("X has 0 samples; at least one row is needed")
        self.places = places_between(np.append(inputs.cuts, targets.cuts if targets.is_lazy else 0))
        self._pairs = [(inputs.cut(own), targets.cut(own)) for own in self.places]
        self.empty_inputs = X._meta if inputs.is_lazy else _rows(inputs.whole, 0, 0)
        # Another process would be sent a copy of a memory map.
        self._scheduler = None if inputs.is_lazy else "threads"

    def sign(self, work: Callable[[Any, Any, Place], Any]) -> Any:
        """Run the first pass. Later ones check that they see the same rows."""
        signatures, result = self.add_up(partial(_signed, work))
        pairs = zip(self.places, signatures, strict=True)
        self.places = [replace(place, signature=own) for place, own in pairs]
        return result

    def assign(self, **rows: Integers) -> None:
        """Give each place its part of these ascending rows."""
        self.places = [
            replace(place, **{name: place.within(own) for name, own in rows.items()})
            for place in self.places
        ]

    def add_up(self, work: Callable[[Any, Any, Place], Any]) -> Any:
        shared = dask.delayed([work], traverse=False)  # so that the graph holds it once
        results = [
            dask.delayed(partial(_visit, place))(shared, *pair)
            for place, pair in zip(self.places, self._pairs, strict=True)
        ]
        while len(results) > 1:
            results = [dask.delayed(_add)(*results[some]) for some in chunks(len(results), FAN_IN)]
        return results[0].compute(scheduler=self._scheduler)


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

    def shuffles(self) -> set[Any]:
        keys = self._parts[0].dask if self.is_lazy else ()
        names = {key[0] if isinstance(key, tuple) else key for key in keys}
        return {name for name in names if re.search("shuffle|join", str(name))}

    def cut(self, place: Place) -> Any:
        if not self.is_lazy:
            return dask.delayed(_rows(self.whole, place.first, place.end), traverse=False)
        part = int(np.searchsorted(self.cuts, place.first, side="right")) - 1
        start, stop = self.cuts[part : part + 2].tolist()
        if (start, stop) == (place.first, place.end):
            return self._parts[part]
        return dask.delayed(_rows)(self._parts[part], place.first - start, place.end - start)


def _require_common_shuffles(inputs: Parts, targets: Parts) -> None:
    ours, theirs = inputs.shuffles(), targets.shuffles()
    if ours and theirs and ours.isdisjoint(theirs):
        raise ValueError(
            "X and y are each sorted, merged or shuffled on their own, so their rows may not "
            "match; pass columns of one data frame, or persist that frame first"
        )


def _whole_rows(array: Any) -> Any:
    return array if array.ndim == 1 or array.numblocks[1] == 1 else array.rechunk({1: -1})


def _rows(data: Any, first: int, end: int) -> Any:
    return _safe_indexing(data, slice(first, end))


def _visit(place: Place, shared: list[Callable[[Any, Any, Place], Any]], X: Any, y: Any) -> Any:
    is_whole = count_rows(X) == count_rows(y) == place.end - place.first
    if not is_whole or (place.signature is not None and place.signature != _signature(X, y)):
        raise ValueError(
            f"rows {place.first:,} to {place.end - 1:,} changed between two passes, so the holdout "
            "would not be the same rows; persist X and y, or make them deterministic"
        )
    try:
        return shared[0](X, y, place)
    except ValueError as error:
        raise ValueError(f"in the chunk that starts at row {place.first:,}: {error}") from error


def _signed(work: Callable[[Any, Any, Place], Any], X: Any, y: Any, place: Place) -> Any:
    result = work(X, y, place)
    return [_signature(X, y)], result


def _signature(X: Any, y: Any) -> int:
    return zlib.crc32(row_hashes(y).data, zlib.crc32(row_hashes(X).data))


def _add(*results: Any) -> Any:
    return reduce(added, results)
