"""A few hashes by which a model knows its own rows again, in any container."""

import zlib
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, stats

from dbl._batches import chunks

MOST_HASHES = MOST_BATCHES = 1024
_BASE = 0x9E3779B97F4A7C15


@dataclass(frozen=True)
class Fingerprint:
    """Those of batches add up to that of all their rows."""

    n_rows: int
    whole: int
    """A polynomial in the rows' hashes, so it depends on their order."""
    batches: tuple[int, ...]
    """The same for each of the latest batches, unless all its rows are equal."""
    least: NDArray[np.uint64]
    """The least distinct hashes, which are a sample of them."""
    counts: NDArray[np.uint8]
    """How often each occurred, up to 3."""

    @classmethod
    def of(cls, rows: Any) -> Self:
        hashes = row_hashes(rows)
        distinct, counts = np.unique(hashes, return_counts=True)
        distinct, counts = distinct[:MOST_HASHES], counts[:MOST_HASHES]
        whole = _polynomial(hashes)
        return cls(
            len(hashes), whole, (whole,) * (len(distinct) > 1), distinct.copy(), _capped(counts)
        )

    def __add__(self, other: Self) -> "Fingerprint":
        distinct, places = np.unique(np.append(self.least, other.least), return_inverse=True)
        counts = np.bincount(places, np.append(self.counts, other.counts))
        return Fingerprint(
            self.n_rows + other.n_rows,
            (self.whole + pow(_BASE, self.n_rows, 2**64) * other.whole) % 2**64,
            (self.batches + other.batches)[-MOST_BATCHES:],
            distinct[:MOST_HASHES].copy(),
            _capped(counts[:MOST_HASHES]),
        )

    def require_fresh(self, rows: Any, allow_repeats: bool) -> None:
        hashes = row_hashes(rows)
        if _polynomial(hashes) in (*self.batches, *[self.whole] * (len(self.least) > 1)):
            raise ValueError(
                "the model was fitted on these rows, so they say nothing of its error on new "
                "ones; pass fresh rows, or call the model's own certify()"
            )
        repeats = np.isin(self.least[self.counts == 1], hashes).sum()
        # By Good and Turing, those seen once have about the mass of those seen twice.
        chance = min(1, 2 * (2 * np.count_nonzero(self.counts == 2) + 10) / self.n_rows)
        if not allow_repeats and stats.binom.sf(repeats - 1, len(hashes), chance) < 1e-9:
            raise ValueError(
                "the model was fitted on these rows, or on more of them than chance explains. If "
                "they are new draws that happen to repeat, as after removing duplicates from the "
                "training rows, pass allow_repeats=True"
            )


def _polynomial(hashes: NDArray[np.uint64]) -> int:
    powers = np.multiply.accumulate(np.full(len(hashes), _BASE, np.uint64))
    return int(np.sum(powers * (hashes + np.uint64(1))))  # so that a row of zeros counts too


def _capped(counts: NDArray[Any]) -> NDArray[np.uint8]:
    return counts.clip(max=3).astype(np.uint8)


def row_hashes(rows: Any) -> NDArray[np.uint64]:
    if sparse.issparse(rows):
        matrix = sparse.csr_array(rows)
        sums = np.cumsum(_entry_hashes(matrix.data, matrix.indices))
        ends: NDArray[np.uint64] = np.append(np.uint64(0), sums)[matrix.indptr]
        return ends[1:] - ends[:-1]
    values = np.asarray(rows) if hasattr(rows, "shape") else rows
    if getattr(values, "dtype", np.dtype(object)).kind not in "biuf":
        items = values.tolist() if isinstance(values, np.ndarray) else values
        if not _is_table(items):
            texts = map(_as_bytes, items)
            return np.array([zlib.crc32(own) << 32 | zlib.adler32(own) for own in texts], np.uint64)
        values = np.array(items, np.float64)
    if values.size == 0:
        return np.zeros(len(values), np.uint64)
    table = values.reshape(len(values), -1)
    columns, step = np.arange(table.shape[1]), 1 + 2**16 // table.shape[1]
    parts = (table[some] for some in chunks(len(table), step))
    return np.concatenate([_entry_hashes(part, columns).sum(axis=1) for part in parts])


def _is_table(items: Any) -> bool:
    def length(item: Any) -> int:
        row = item.tolist() if isinstance(item, np.ndarray | np.generic) else item
        values = row if isinstance(row, list | tuple) else [row]
        fits = all(isinstance(value, Real) and not abs(value) > 1e308 for value in values)  # type: ignore[operator]
        return -1 if not fits else len(values) + (values is row)

    first = length(items[0]) if len(items) else 1
    return first > 0 and all(length(item) == first for item in items)


def _as_bytes(item: Any) -> bytes:
    if isinstance(item, np.ndarray) and item.dtype.kind != "O":
        return item.tobytes()
    if isinstance(item, str):
        return item.encode(errors="replace")
    text = hex(item) if isinstance(item, int) else repr(item)
    # An address says nothing of an object's value, and Python uses addresses again.
    return b"" if " at 0x" in text else text.encode(errors="replace")


def _entry_hashes(values: NDArray[Any], columns: NDArray[Any]) -> NDArray[np.uint64]:
    """A zero hashes to 0, so that dense and sparse rows agree. So do float32 and float64."""
    bits = np.add(values, 0, dtype=np.float64).view(np.uint64)  # which also turns -0 into 0
    bits += np.uint64(2**28)
    bits >>= np.uint64(29)
    keys = (2 * columns.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits *= (keys ^ keys >> np.uint64(31)) | np.uint64(1)
    hashes: NDArray[np.uint64] = bits ^ bits >> np.uint64(29)
    return hashes
