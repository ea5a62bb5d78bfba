"""The features that chambers learn from, and what their trainer must know of them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from dbl._core import Reading
from dbl._inputs.matrices import csr_arrays
from dbl._model.embedding import Features, Scaling
from dbl._model.encoder import Encoder
from dbl._types import Floats, Integers
from dbl.models._learning.encoding import least_count
from dbl.models._learning.examples import Examples
from dbl.models._learning.principal import first_factor
from dbl.models._learning.scaling import sample_size

MOST_ENTRIES = 2**24
"""Only so many encoded values are held, so very large data trains on a part of its rows."""
LARGEST_SHRUNK_PART = 512
"""The lasso spares a larger part, which a step could not afford to visit whole."""
COMPONENTS, ENOUGH_VARIANCE = 128, 0.85
"""Large, wide data trains on so many principal components, if they hold this share of it."""
RANK, RANK_OF_COMPONENTS = 15, 31
"""With the constant that the core adds, these ranks fill whole SIMD vectors."""
FIRST_SPREADS = {
    Reading.category: 0.6,
    Reading.exact: 0,
    Reading.ngrams: 0.2,
    Reading.positions: 0.2,
}
"""Of the random rows that the map starts from, beside 1 for the slope of a curve."""


@dataclass(frozen=True)
class ChamberInputs:
    """The core's ``FeatureParts`` says what the offsets, penalties, heights and tails are."""

    encoder: Encoder | None
    scaling: Scaling | None
    features: Features
    order: Integers
    """The examples that have features, shuffled."""
    offsets: Integers
    penalties: Floats
    heights: Floats
    tails: Floats
    spreads: Floats
    """Of each feature's row in the first map."""
    n_sources: int
    """About how many independent numbers of variance 1 the features amount to."""
    expansion: Any = None
    """A matrix that turns a trained map into that of the model, if they differ."""
    full_features: Features | None = None
    """Those that the model reads, if ``features`` are only their principal components."""

    @classmethod
    def encoded(cls, examples: Examples, order: Integers, encoder: Encoder) -> Self:
        some = encoder.apply(examples.points[examples.rows[order[:256]]])
        order = order[: MOST_ENTRIES * some.shape[0] // (1 + some.nnz)]
        matrix, positions = (
            encoder.apply(examples.points[examples.rows[order]]),
            np.zeros(len(examples), np.int64),
        )
        positions[order] = np.arange(len(order))
        totals = matrix.sum(axis=0)
        heights, tails, spreads = np.zeros((3, len(totals)))
        penalties, fills = [], sparse.eye_array(len(totals), format="lil")
        for _, reading, span in encoder.spans():
            shares, size = (
                (totals[span] + 1e-9) / np.sum(totals[span] + 1e-9),
                span.stop - span.start,
            )
            if reading < Reading.category:
                heights[span] = _heights(encoder.marks[span], shares)
                tails[span], spreads[span.start] = np.cumsum(shares[::-1])[::-1], 1
            else:
                spreads[span] = FIRST_SPREADS[reading]
            # A gap that the examples did not teach gets the mean row of its part.
            if reading is Reading.category and totals[span.start] < least_count(len(order)):
                fills[[span.start], span] = shares
            penalty = max(size / 2, 1) ** 0.5 if reading is Reading.category else 1
            penalties.append(penalty * (size <= LARGEST_SHRUNK_PART))
        features = Features(csr_arrays(matrix), positions, len(totals), np.empty(0), np.empty(0))
        parts = (encoder.offsets, np.array(penalties), heights, tails, spreads)
        n_sources = len(np.unique(encoder.columns))
        return cls(encoder, None, features, order, *parts, n_sources, fills.tocsr())

    @classmethod
    def scaled(cls, examples: Examples, order: Integers, scaling: Scaling) -> Self:
        """Dense rows get the total variance of 16 columns, and sparse ones that of one text."""
        is_dense, width = scaling.columns is None, len(scaling.scales)
        rows = examples.rows[order[: sample_size(width, not is_dense)]]
        variances = scaling.features(examples.points, rows).variances(
            np.arange(len(rows)), examples.threads
        )
        n_sources = 16 if is_dense else 1
        factor = (n_sources / (float(variances.sum()) or 1)) ** 0.5
        limits = None if scaling.limits is None else (factor * scaling.limits).clip(-1e9, 1e9)
        scaling = replace(scaling, scales=(factor * scaling.scales).clip(max=1e305), limits=limits)
        features, basis, full_features = (
            scaling.features(examples.points, examples.rows),
            None,
            None,
        )
        if is_dense and width > 2 * COMPONENTS and width * len(order) > MOST_ENTRIES:
            leading = first_factor(examples, features, order, COMPONENTS)
            kept = features.embed(order[: len(rows)], leading, COMPONENTS, examples.threads)
            if kept.var(axis=0, dtype=np.float64).sum() > ENOUGH_VARIANCE * n_sources:
                basis, full_features, width, everyone = (
                    leading,
                    features,
                    COMPONENTS,
                    np.arange(len(examples)),
                )
                images = features.embed(everyone, basis, width, examples.threads)
                features = Scaling(np.zeros(width), np.ones(width)).features(images, everyone)
        offsets = np.arange(width + 1) if is_dense else np.array([0, width])
        penalties = np.full(len(offsets) - 1, float(is_dense))
        parts = (
            offsets,
            penalties,
            np.zeros(width),
            np.zeros(width),
            np.full(width, 1 if is_dense else 0.2),
        )
        return cls(None, scaling, features, order, *parts, n_sources, basis, full_features)

    @property
    def n_features(self) -> int:
        """Of the finished model."""
        return (self.full_features or self.features).n_columns

    @property
    def rank(self) -> int:
        """The number of a chamber's coordinates."""
        if self.full_features is not None:
            return RANK_OF_COMPONENTS
        return min(RANK, 2 * len(self.penalties)) if self.is_table and not self.has_text else RANK

    @property
    def is_table(self) -> bool:
        """Whether the features are of unlike columns, and not many of one kind, such as pixels."""
        return self.encoder is not None and self.encoder.n_columns > 0

    @property
    def has_text(self) -> bool:
        return self.encoder is not None and bool((self.encoder.readings >= Reading.ngrams).any())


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
