"""Arrays as small integers, which deflate well. No bit is lost.

The core's ``Packing`` defines the form, and undoes it.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dbl import _core
from dbl._files.codecs import require
from dbl._types import Integers

MOST_ENTRIES = _core.most_packed_entries
MOST_WIDE_ENTRIES, NARROW_BYTES = 2**17, 3
"""A larger array is packed only if its codes are narrow, or deflating would gain little."""
JUDGED_ENTRIES = 2**14
WIDE_ROW, ROWS_PER_BLOCK = 8, 16
"""Narrower rows share an exponent, as one for each would cost more than it saves."""
_NO_EXPONENT = 2**20


class Coding(NamedTuple):
    """One way to write a matrix as integers."""

    codes: Integers
    shift: int
    exponents: NDArray[np.uint8] | None = None
    """Of the columns and then of the rows, if the codes are multiples of powers of two."""
    is_difference: bool = False

    def planes(self, n_rows: int | None = None) -> NDArray[np.uint8]:
        """Return a row for each byte of the codes of so many rows."""
        codes = self.codes[:n_rows]
        if self.is_difference:
            codes = np.concatenate([codes[:1], codes[1:] - codes[:-1]])
        folded = ((codes << 1) ^ (codes >> 63)).ravel().view(np.uint64)
        width = math.ceil(int(folded.max(initial=1)).bit_length() / 8)
        return folded.view(np.uint8).reshape(-1, 8)[:, :width].T

    def cost(self) -> float:
        """Estimate the bits of the first rows."""
        n_columns = self.codes.shape[1]
        n_rows = 1 + JUDGED_ENTRIES // n_columns
        exponents = [] if self.exponents is None else [self.exponents[: n_columns + n_rows]]
        return sum(map(_entropy, [*self.planes(n_rows), *exponents]))


def pack(arrays: dict[str, Any]) -> tuple[list[Any], bytes]:
    """Return a list that describes the arrays worth packing, and their bytes end to end."""
    listing, pieces, room = [], [], MOST_ENTRIES
    for name, array in sorted(arrays.items(), key=lambda item: item[1].size):
        if not _is_packable(array) or (matrix := _as_matrix(array)).size > room:
            continue
        is_large = matrix.size > MOST_WIDE_ENTRIES
        if is_large and len(_best_coding(matrix[: len(matrix) // 64 + 1]).planes()) > NARROW_BYTES:
            continue
        coding, room = _best_coding(matrix), room - matrix.size
        planes, is_scaled = coding.planes(), coding.exponents is not None
        form = [len(planes), int(coding.is_difference), int(is_scaled), coding.shift]
        listing.append([name, array.dtype.str, list(array.shape), *form])
        pieces += [
            b"" if coding.exponents is None else coding.exponents.tobytes(),
            planes.tobytes(),
        ]
    return listing, b"".join(pieces)


def unpack(listing: list[Any], packed: bytes) -> dict[str, Any]:
    arrays, start, room = {}, 0, MOST_ENTRIES
    for name, kind, shape, *form in listing:
        require(all(type(each) is int for each in [*shape, *form]), "a packing is not of integers")
        dtype = np.dtype(kind) if type(kind) is str else None
        if dtype is None or dtype.kind not in "biufmMSU" or min(shape, default=-1) < 0:
            raise ValueError("a packed array is not a plain one")
        unit = 1 if dtype.kind in "SU" else dtype.itemsize
        n_columns = math.prod(shape[1:]) * (dtype.itemsize // unit)
        room -= shape[0] * n_columns
        require(room >= 0 and max(shape) <= MOST_ENTRIES, "the packed arrays claim too much")
        content, size = _core.unpack((shape[0], n_columns, unit, *form), packed, start)
        arrays[name], start = content.view(dtype).reshape(shape), start + size
    require(start == len(packed), "bytes follow the packed arrays")
    return arrays


def _is_packable(array: Any) -> bool:
    kind, size = array.dtype.kind, array.dtype.itemsize
    is_plain = (kind in "SU" and size > 0) or (kind in "biufmM" and size <= 8)
    return bool(
        is_plain and array.dtype.isnative and array.ndim and max(array.shape) < MOST_ENTRIES
    )


def _as_matrix(array: Any) -> Any:
    matrix = np.ascontiguousarray(array).reshape(len(array), math.prod(array.shape[1:]))
    return matrix.view(np.uint8) if array.dtype.kind in "SU" else matrix


def _best_coding(matrix: Any) -> Coding:
    bits = matrix.view(f"i{matrix.itemsize}")
    union = int(np.bitwise_or.reduce(bits, axis=None))
    shift = max((union & -union).bit_length() - 1, 0)
    codings = [Coding(bits.astype(np.int64) >> shift, shift)]
    if matrix.size < 4:
        return codings[0]
    if matrix.dtype.kind == "f" and matrix.itemsize >= 4:
        codings += _as_multiples(matrix)
    differences = [coding._replace(is_difference=True) for coding in codings]
    return min(codings + differences, key=Coding.cost)


def _as_multiples(matrix: Any) -> Iterator[Coding]:
    """Give the entries as multiples of a power of two for each column, then for each row too."""
    if not np.isfinite(matrix).all() or np.signbit(matrix[matrix == 0]).any():
        return
    values = matrix.astype(np.float64)
    fractions, exponents = np.frexp(values)
    whole = np.ldexp(fractions, 53).astype(np.int64)
    lowest_bits = exponents + np.bitwise_count((whole & -whole) - 1) - 53
    lowest_bits[whole == 0] = _NO_EXPONENT
    of_columns = lowest_bits.min(axis=0)
    shift = int(of_columns.min()) * bool(whole.any())
    of_columns = np.where(of_columns == _NO_EXPONENT, 0, of_columns - shift).clip(max=255)
    of_rows = (lowest_bits - of_columns - shift).min(axis=1)
    if matrix.shape[1] < WIDE_ROW:
        starts = np.arange(0, len(of_rows), ROWS_PER_BLOCK)
        of_rows = np.minimum.reduceat(of_rows, starts).repeat(ROWS_PER_BLOCK)[: len(of_rows)]
    of_rows = np.where(of_rows > _NO_EXPONENT // 2, 0, of_rows.clip(max=255))
    for rows in [np.zeros_like(of_rows), of_rows][: 1 + bool(of_rows.any())]:
        scales = shift + of_columns + rows[:, None]
        if ((exponents - scales) * (whole != 0)).max() <= 53:
            codes = np.ldexp(values, -scales).astype(np.int64)
            yield Coding(codes, shift, np.append(of_columns, rows).astype(np.uint8))


def _entropy(plane: NDArray[np.uint8]) -> float:
    """In bits, with some for listing the bytes that occur."""
    counts = np.bincount(plane)
    counts = counts[counts > 0]
    return float(np.sum(counts * np.log2(len(plane) / counts))) + 3 * len(counts)
