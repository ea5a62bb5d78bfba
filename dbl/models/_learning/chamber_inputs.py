"""The features that chambers learn from, and what their trainer must know of them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from dbl._core import Reading
from dbl._inputs.matrices import csr_arrays
from dbl._model.embedding import Features, Scaling
from dbl._model.encoder import Encoder
from dbl._types import Integers
from dbl.models._learning.encoding import least_count
from dbl.models._learning.examples import Examples
from dbl.models._learning.feature_parts import FeatureParts, shares_within
from dbl.models._learning.principal import first_factor
from dbl.models._learning.scaling import sample_size

MOST_ENTRIES = 2**24
"""Only so many encoded values are held, so very large data trains on a part of its rows."""
COMPONENTS, ENOUGH_VARIANCE = 128, 0.85
"""Large, wide data trains on so many principal components, if they hold this share of it."""
RANK, RANK_OF_COMPONENTS = 15, 31
"""With the constant that the core adds, these ranks fill whole SIMD vectors."""


@dataclass(frozen=True)
class ChamberInputs:
    """The examples' features, with the steps that gave them."""

    encoder: Encoder | None
    scaling: Scaling | None
    features: Features
    order: Integers
    """The examples that have features, shuffled."""
    parts: FeatureParts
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
        fills = sparse.eye_array(len(totals), format="lil")
        for _, reading, span in encoder.spans():
            # A gap that the examples did not teach gets the mean row of its part.
            if reading is Reading.category and totals[span.start] < least_count(len(order)):
                fills[[span.start], span] = shares_within(totals[span])
        features = Features(csr_arrays(matrix), positions, len(totals), np.empty(0), np.empty(0))
        parts = FeatureParts.of_encoder(encoder, totals)
        n_sources = len(np.unique(encoder.columns))
        return cls(encoder, None, features, order, parts, n_sources, fills.tocsr())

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
                features = Features.of(images)
        parts = FeatureParts.of_columns(width, is_dense)
        return cls(None, scaling, features, order, parts, n_sources, basis, full_features)

    @property
    def n_features(self) -> int:
        """Of the finished model."""
        return (self.full_features or self.features).n_columns

    @property
    def rank(self) -> int:
        """The number of a chamber's coordinates."""
        if self.full_features is not None:
            return RANK_OF_COMPONENTS
        return (
            min(RANK, 2 * len(self.parts.penalties))
            if self.is_table and not self.has_text
            else RANK
        )

    @property
    def is_table(self) -> bool:
        """Whether the features are of unlike columns, and not many of one kind, such as pixels."""
        return self.encoder is not None and self.encoder.n_columns > 0

    @property
    def has_text(self) -> bool:
        return self.encoder is not None and bool((self.encoder.readings >= Reading.ngrams).any())
