"""Rows of zeros and ones, as booleans and as bits."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dbl._inputs.matrices import read_matrix
from dbl._inputs.sequences import refuse_oversize
from dbl._types import Points


class Bits(NamedTuple):
    """Rows as the core reads them: column j is bit j % 32 of word j // 32."""

    words: NDArray[np.uint32]
    n_columns: int

    @classmethod
    def of(cls, rows: Points) -> "Bits":
        """Pack booleans, or a CSR array of zeros and ones."""
        n_rows, n_columns = rows.shape
        words = np.zeros((n_rows, -(-n_columns // 32)), "<u4")
        if sparse.issparse(rows):
            row_numbers, columns = rows.nonzero()
            np.add.at(words, (row_numbers, columns // 32), (1 << columns % 32).astype(np.uint32))
        else:
            words.view(np.uint8)[:, : -(-n_columns // 8)] = np.packbits(rows, 1, "little")
        return cls(words, int(n_columns))

    def unpacked(self) -> NDArray[np.bool_]:
        return np.unpackbits(self.words.view(np.uint8), 1, self.n_columns, "little").view(bool)


def read_flags(data: Any, name: str) -> Points:
    """Return what ``read_matrix`` does, except that dense zeros and ones come as booleans."""
    refuse_oversize(data, name)
    is_table = type(data) is np.ndarray and data.ndim == 2 and data.size > 0
    # Booleans and integers are not widened to floats first.
    rows = data if is_table and data.dtype.kind in "biu" else read_matrix(data, name)
    if sparse.issparse(rows):
        return rows
    return rows.astype(bool, copy=False) if are_flags(rows) else read_matrix(rows, name)


def are_flags(rows: Points) -> bool:
    values = rows.data if sparse.issparse(rows) else rows
    if values.dtype.kind == "f":
        return bool(((values == 0) | (values == 1)).all())
    return values.dtype.kind == "b" or bool(values.min() >= 0 and values.max() <= 1)
