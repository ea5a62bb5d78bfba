"""The encoder: from rows of numbers, times, text and gaps, or from strings, to sparse features."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dbl import _core
from dbl._core import Reading
from dbl._inputs.hashes import as_table
from dbl._inputs.matrices import csr_arrays
from dbl._inputs.strings import pack_texts
from dbl._inputs.tables import Table
from dbl._types import Floats, Integers, Points, Singles

LATE_KEY = 0.5
"""This weight marks a category that ``partial_fit`` added. A lone key's weight has no effect."""


class Part(NamedTuple):
    """One way to read one column. It has a feature for each mark, which is a knot or a key."""

    column: int
    reading: Reading
    marks: Floats
    weights: Any = 1
    """Of the keys, where a cell can have several."""


@dataclass(frozen=True)
class Encoder:
    """The parts, laid end to end. The core's ``Encoder`` says what they mean."""

    n_columns: int
    """0 for strings."""
    columns: Integers
    readings: Integers
    offsets: Integers
    marks: Floats
    weights: Singles
    folding: NDArray[np.uint32]

    @classmethod
    def of(cls, parts: list[Part], n_columns: int, folding: NDArray[np.uint32]) -> Self:
        return cls(
            n_columns,
            np.array([part.column for part in parts], np.int64),
            np.array([part.reading for part in parts], np.int64),
            np.cumsum([0] + [len(part.marks) for part in parts], dtype=np.int64),
            np.concatenate([part.marks for part in parts], dtype=np.float64),
            np.concatenate([np.full(len(part.marks), part.weights, np.float32) for part in parts]),
            folding,
        )

    def spans(self) -> Iterator[tuple[int, Reading, slice]]:
        """Give each part's column, its reading and its features."""
        features = map(slice, self.offsets.tolist(), self.offsets[1:].tolist())
        return zip(
            self.columns.tolist(), map(Reading, self.readings.tolist()), features, strict=True
        )

    def parts(self) -> list[Part]:
        return [
            Part(column, reading, self.marks[span], self.weights[span])
            for column, reading, span in self.spans()
        ]

    def record(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "n_columns"}

    def apply(self, points: Points) -> Any:
        """Return the features as a CSR array."""
        offsets, columns, values = _core.encode(self.record(), self.n_columns, for_encoder(points))
        return sparse.csr_array((values, columns, offsets), (len(offsets) - 1, len(self.marks)))

    @property
    def merges_rows(self) -> bool:
        """Whether ``canonical`` can make different rows of a table equal."""
        ignores_a_column = len(np.unique(self.columns)) < self.n_columns
        return ignores_a_column or Reading.category in self.readings

    @property
    def has_late_keys(self) -> bool:
        return LATE_KEY in self.weights

    def canonical(self, points: Points) -> Points:
        """Drop the columns that no part reads, and turn unknown categories into gaps.

        Late keys count as unknown, so that the earlier rows keep the form that they were hashed in.
        """
        is_early = self.weights != LATE_KEY
        if isinstance(points, Table):
            is_text, points = points.is_text, as_table(points)  # in which a text is its key
            of_free_text = self.columns[self.readings >= Reading.ngrams]
            for column, reading, span in self.spans():
                is_read = reading is Reading.category and is_early[span.start]
                if is_read and column not in of_free_text:
                    is_known = np.isin(points[:, column], self.marks[span][is_early[span]])
                    points[is_text[:, column] & ~is_known, column] = np.nan
        return points[:, np.unique(self.columns[is_early[self.offsets[:-1]]])]

    def slopes(self) -> tuple[Any, Floats]:
        """Return how the features change with each column of numbers, and the columns' centres.

        That is the mean change over the middle half of a curve's knots.
        """
        slopes, centres = (
            sparse.lil_array((self.n_columns, len(self.marks))),
            np.zeros(self.n_columns),
        )
        for column, reading, span in self.spans():
            if reading is Reading.number:
                knots = self.marks[span]
                low, high = span.start + len(knots) // 4, span.stop - 1 - len(knots) // 4
                centres[column] = knots[len(knots) // 2]
                slope = 1 if low == high else 0.5 / (self.marks[high] / 2 - self.marks[low] / 2)
                slopes[column, low], slopes[column, high] = -slope, slope
        return slopes.tocsr(), centres


def for_encoder(points: Points) -> Any:
    """Return rows, a table or strings as the core's encoder reads them."""
    if isinstance(points, Table):
        return points.packed()
    if points.ndim == 1:
        return pack_texts(points)
    return csr_arrays(points) if sparse.issparse(points) else points
