"""The distances that count the columns in which two rows differ."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from dbl._inputs.bits import Bits, are_flags, read_flags
from dbl._inputs.matrices import refuse_any_entry
from dbl._inputs.sequences import refuse_any, refuse_rounded
from dbl._types import Integers, Points
from dbl.metrics._base import Metric

LEAST_BIT_DENSITY = 1 / 128
"""Sparse zeros and ones take less memory as bits from here on, at 16 bytes for each entry."""


class _MismatchMetric(Metric):
    """A metric over rows, which keeps zeros and ones as bits."""

    is_metric = True

    def _keep(self, points: Points, rows: Integers) -> Any:
        if points.dtype == bool and 2 * len(rows) > len(points):  # bits are quicker to select
            return Bits(Bits.of(points).words[rows], points.shape[1])
        kept = points[rows]
        if sparse.issparse(kept) and kept.nnz < LEAST_BIT_DENSITY * len(rows) * kept.shape[1]:
            return kept
        if not are_flags(kept):
            return kept
        return Bits.of(kept if sparse.issparse(kept) else kept.astype(bool, copy=False))

    def _points_of(self, kept: Any) -> Points:
        return kept.unpacked() if isinstance(kept, Bits) else kept

    def _encode(self, points: Any) -> Any:
        is_boolean = isinstance(points, np.ndarray) and points.dtype == bool
        return Bits.of(points) if is_boolean else super()._encode(points)


@dataclass(frozen=True)
class Hamming(_MismatchMetric, built_in=True):
    """The share of the columns in which two dense or sparse rows differ.

    The values may be any numbers, such as codes of categories. Zeros and ones are kept as bits.

    Examples
    --------
    >>> import dbl
    >>> dbl.Index([[0, 1, 1, 7]], "hamming").query([[0, 1, 1, 3]], k=1)[0]
    array([[0.25]])
    """

    _aliases: ClassVar = {"hamming": ()}

    def _read(self, data: Any, name: str) -> Points:
        rows = read_flags(data, name)
        if rows.dtype == np.float64:
            refuse_rounded(data, rows, name, "number the values of each column from 0")
        return rows


@dataclass(frozen=True)
class Jaccard(_MismatchMetric, built_in=True):
    """The share of the union of two sets that is not in both: one less Tanimoto's coefficient.

    A set is a dense or sparse row of booleans, or of zeros and ones. Two empty sets are at
    distance 0.

    Examples
    --------
    >>> import dbl
    >>> dbl.Index([[1, 1, 0, 0]], "tanimoto").query([[0, 1, 0, 0]], k=1)[0]
    array([[0.5]])
    """

    _aliases: ClassVar = {"jaccard": (), "tanimoto": ()}

    def _read(self, data: Any, name: str) -> Points:
        rows = read_flags(data, name)
        rule = (
            "a set is a row of zeros and ones; compare counts with 0, "
            "and open packed bits with numpy.unpackbits"
        )
        if sparse.issparse(rows):
            refuse_any_entry((rows.data != 0) & (rows.data != 1), rows, name, rule)
        elif rows.dtype != bool:
            refuse_any((rows != 0) & (rows != 1), rows, name, rule)
        return rows
