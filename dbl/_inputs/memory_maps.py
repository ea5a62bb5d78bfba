"""Memory maps, which may be larger than the memory and so are converted a block at a time."""

import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbl._batches import chunks

BLOCK_VALUES = 2**20


def is_large_map(data: Any) -> bool:
    """Tell whether these are more than a block of rows, in a memory map or in a view of one."""
    if not isinstance(data, np.ndarray) or data.size <= BLOCK_VALUES or data.ndim != 2:
        return False
    while isinstance(data, np.ndarray) and not isinstance(data, np.memmap):
        data = data.base
    return isinstance(data, np.memmap) and data.filename is not None


def blocks_of(rows: NDArray[Any]) -> Iterator[tuple[int, NDArray[Any]]]:
    """Give the first row of each block, and the block."""
    for some in chunks(len(rows), max(BLOCK_VALUES // rows.shape[1], 1)):
        yield some.start, np.asarray(rows[some])


def converted_on_disk(rows: NDArray[Any], dtype: Any) -> NDArray[Any]:
    """Return a map of the rows in C order. Its file has no name, and ends when the array does."""
    with tempfile.TemporaryFile() as file:
        for _, block in blocks_of(rows):
            file.write(np.ascontiguousarray(block, dtype).data)
        file.flush()
        return np.asarray(np.memmap(file, dtype, "r", shape=rows.shape))
