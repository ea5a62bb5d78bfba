"""How the features divide into parts, which a chamber's trainer treats as wholes."""

from typing import Any, NamedTuple, Self

import numpy as np

from dbl._core import Reading
from dbl._model.encoder import Encoder
from dbl._types import Floats, Integers

LARGEST_SHRUNK_PART = 512
"""The lasso spares a larger part, which a step could not afford to visit whole."""
FIRST_SPREADS = {
    Reading.category: 0.6,
    Reading.exact: 0,
    Reading.ngrams: 0.2,
    Reading.positions: 0.2,
}
"""Of the random rows that the map starts from, beside 1 for the slope of a curve."""


class FeatureParts(NamedTuple):
    """The core's ``FeatureParts`` says what the offsets, penalties, heights and tails are."""

    offsets: Integers
    penalties: Floats
    heights: Floats
    tails: Floats
    spreads: Floats
    """Of each feature's row in the first map."""

    @classmethod
    def of_encoder(cls, encoder: Encoder, totals: Floats) -> Self:
        """``totals`` are the sums of the features over the examples."""
        heights, tails, spreads = np.zeros((3, len(totals)))
        penalties = []
        for _, reading, span in encoder.spans():
            shares, size = shares_within(totals[span]), span.stop - span.start
            if reading < Reading.category:
                heights[span] = _heights(encoder.marks[span], shares)
                tails[span], spreads[span.start] = np.cumsum(shares[::-1])[::-1], 1
            else:
                spreads[span] = FIRST_SPREADS[reading]
            penalty = max(size / 2, 1) ** 0.5 if reading is Reading.category else 1
            penalties.append(penalty * (size <= LARGEST_SHRUNK_PART))
        return cls(encoder.offsets, np.array(penalties), heights, tails, spreads)

    @classmethod
    def of_columns(cls, width: int, is_dense: bool) -> Self:
        """Each dense column is a part, and sparse ones are one part together."""
        offsets = np.arange(width + 1) if is_dense else np.array([0, width])
        penalties = np.full(len(offsets) - 1, float(is_dense))
        spreads = np.full(width, 1 if is_dense else 0.2)
        return cls(offsets, penalties, np.zeros(width), np.zeros(width), spreads)

    def for_core(self) -> tuple[Any, ...]:
        arrays = (self.penalties, self.heights, self.tails)
        return self.offsets, *(array.astype(np.float32) for array in arrays)


def shares_within(totals: Floats) -> Floats:
    shares: Floats = (totals + 1e-9) / np.sum(totals + 1e-9)
    return shares


def _heights(knots: Floats, shares: Floats) -> Floats:
    """Standardise a column's knots, and draw the far ones in to 3 deviations."""
    if len(knots) == 2:  # a rare flag is no outlier
        return np.array([-2 * shares[1], 2 * shares[0]])
    offsets = knots / 2 - _median(knots, shares) / 2
    with np.errstate(over="ignore"):
        offsets = (offsets / _median(np.abs(offsets), shares * (offsets != 0))).clip(-1e6, 1e6)
    deviation = np.sqrt(np.sum(shares * (offsets - np.sum(shares * offsets)) ** 2))
    scores = offsets / min(deviation, 3)
    heights: Floats = scores / np.sqrt(1 + (scores / 3) ** 2)
    return heights - float(np.sum(shares * heights))


def _median(values: Floats, weights: Floats) -> float:
    return float(np.quantile(values, 0.5, method="inverted_cdf", weights=weights))
