"""The layout of the arrays that the trainer works on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbl import _core
from dbl._types import Singles


def padded(matrix: NDArray[Any]) -> Singles:
    """Return a float32 copy whose rows are whole SIMD vectors."""
    rows, columns = matrix.shape
    result = np.zeros((rows, columns + -columns % _core.row_padding), np.float32)
    result[:, :columns] = matrix
    return result
