"""Choosing the columns' centres and scales: by their values, never by their container."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from dbl._batches import chunks
from dbl._inputs.matrices import as_dense
from dbl._inputs.rounding import are_constant
from dbl._model.embedding import Scaling
from dbl._search import Search
from dbl._types import Floats, Integers, Points
from dbl.metrics import Metric, Minkowski
from dbl.models._learning.examples import Examples
from dbl.models._learning.limits import most_features
from dbl.models._learning.trials import best_of

SPARSE_DENSITY = 0.05
"""Rows with fewer non-zeros than this share are handled as sparse."""
MOST_SPARSE_COLUMNS = 2**16
"""Sparse rows keep their most frequent columns, since the map has a row for each."""
MANY_COLUMNS = 128
"""So many are usually of one kind, as pixels are, and then no scaling is preferred beforehand."""
WILDNESS = 20_000
"""A value is wild if it lies half so many times as far from its median as others typically do."""


def sample_size(n_columns: int, is_sparse: bool) -> int:
    """Return the number of rows from which statistics are taken."""
    return 4000 if is_sparse else min(max(2**22 // n_columns, 256), 4000)


def is_sparse(examples: Examples, sample: Integers) -> bool:
    points = examples.points
    rows = examples.rows[sample[: sample_size(points.shape[1], False)]]
    return looks_sparse(points[rows])


def looks_sparse(rows: Points) -> bool:
    count = np.count_nonzero(rows.data if sparse.issparse(rows) else rows)
    return bool(rows.shape[1] > 64 and 0 < count < SPARSE_DENSITY * rows.shape[0] * rows.shape[1])


def choose_scaling(examples: Examples, order: Integers) -> tuple[Scaling, Floats]:
    """Return the candidate under which neighbours predict each other best, and their errors.

    Those are of the first examples in the order, and there are none if the examples are few.
    """
    sparsely = is_sparse(examples, order)
    sample = order[: sample_size(examples.points.shape[1], sparsely)]
    candidates = (_sparse_scalings if sparsely else _dense_scalings)(examples, sample)
    if len(sample) < 32:
        return candidates[0], np.empty(0)
    everyone, rows = np.arange(len(sample)), examples.rows[sample]
    scaled = (scaling.features(examples.points, rows) for scaling in candidates)
    matrices = (features.matrix(everyone, examples.threads) for features in scaled)
    errors = [neighbour_errors(examples, matrix, sample) for matrix in matrices]
    if not sparsely and examples.points.shape[1] > MANY_COLUMNS:
        best = int(np.argmin([each.mean() for each in errors]))
    else:
        best = best_of(errors, examples.weights[sample[: len(errors[0])]])
    return candidates[best], errors[best]


def even_scaling(examples: Examples, order: Integers) -> Scaling:
    """Scale all columns alike, which keeps the Euclidean metric."""
    some = _dense_sample(examples, order[: sample_size(examples.points.shape[1], False)])
    centres = _medians(some)
    reaches = np.abs(some / 2 - centres / 2).max(axis=1, where=~are_constant(some), initial=0)
    reach = np.quantile(reaches[reaches > 0], 0.5, method="lower") if reaches.any() else 1
    return Scaling(centres, _inverse(np.full(len(centres), reach)))


def _dense_scalings(examples: Examples, sample: Integers) -> list[Scaling]:
    """Return scalings by deviation, by range, by the values' spacing, and in the user's units."""
    some = _dense_sample(examples, sample)
    centres = _medians(some)
    lowest, highest = _dense_extremes(examples, _fences(some, centres))
    some = some.clip(lowest, highest)
    reaches = _reaches(some, lowest, highest)
    deviations = _deviations(examples, some, centres, reaches)
    # Neither outliers nor the space between a few clusters widen the median of these gaps.
    gaps = np.diff(np.quantile(some / 2, np.linspace(0, 1, 33), axis=0, method="lower"), axis=0)
    spacings = _medians(gaps).clip(max=1e306) * 10  # the deviation, if the law were normal
    spreads = [
        reaches * deviations,
        reaches,
        np.where((spacings > 0) & (reaches > 0), spacings, reaches * deviations),
    ]
    candidates = [*map(_inverse, spreads), *_user_units(reaches)]
    # A value far outside the training rows' range, such as a later date, must not drown the rest.
    ends = np.vstack([lowest / 4 - reaches / 16, highest / 4 + reaches / 16]) - centres / 4
    with np.errstate(over="ignore"):
        limits = [(ends * scales * 4).clip(-1e9, 1e9).astype(np.float32) for scales in candidates]
    return [
        Scaling(centres, scales, None, limit)
        for scales, limit in zip(candidates, limits, strict=True)
    ]


def _fences(some: Floats, centres: Floats) -> tuple[Floats, Floats]:
    """Return the limits beyond which a column's values are wild, by its typical offset."""
    offsets = np.sort(np.abs(some / 2 - centres / 2), axis=0)
    n_others = np.count_nonzero(offsets, axis=0)
    typical = offsets[-1 - n_others // 2, np.arange(len(centres))]
    with np.errstate(over="ignore"):
        reaches = np.where(typical > 1e-6 * np.abs(centres), WILDNESS * typical, np.inf)
        return centres - reaches, centres + reaches


def _deviations(examples: Examples, some: Floats, centres: Floats, reaches: Floats) -> Floats:
    """Return the standard deviations of a sample, as shares of the columns' ranges."""
    deviations: Floats = ((some / 2 - centres / 2) * _inverse(reaches)).std(axis=0)
    # One row at either end of the range, in or out of the sample, gives this much.
    return deviations.clip(min=(2 * len(examples)) ** -0.5)


def _reaches(some: Floats, lowest: Floats, highest: Floats) -> Floats:
    """Return half of each column's range, which cannot overflow, or 0 if that is only rounding."""
    return np.where(are_constant(np.vstack([some, lowest, highest])), 0, highest / 2 - lowest / 2)


def _dense_extremes(examples: Examples, fences: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    """Return each column's lowest and highest value within its fences."""
    width = examples.points.shape[1]
    lowest, highest = np.full(width, np.inf), np.full(width, -np.inf)
    for part in chunks(len(examples), 1 + 2**18 // width):
        some = as_dense(examples.points[examples.rows[part]])
        low, high = some.min(axis=0), some.max(axis=0)
        if (low < fences[0]).any() or (high > fences[1]).any():
            is_tame = (some >= fences[0]) & (some <= fences[1])
            low = some.min(axis=0, where=is_tame, initial=np.inf)
            high = some.max(axis=0, where=is_tame, initial=-np.inf)
        lowest, highest = np.minimum(lowest, low), np.maximum(highest, high)
    return lowest, highest


def _dense_sample(examples: Examples, sample: Integers) -> Floats:
    return np.array(as_dense(examples.points[examples.rows[sample]]), np.float64, order="F")


def _medians(rows: Floats) -> Floats:
    medians: Floats = np.quantile(rows, 0.5, axis=0, method="lower")
    return medians


def _sparse_scalings(examples: Examples, sample: Integers) -> list[Scaling]:
    """Return a scaling in the user's units, as suits TF-IDF, and one by each column's spread."""
    points = examples.points
    step = 1 + 2**20 * points.shape[0] // points.size  # SciPy's size counts the stored entries
    seen = _Extents(np.empty(0, np.int64), np.empty(0), np.empty(0), np.empty(0))
    for part in chunks(len(examples), step):
        _, columns, values = sparse.find(points[examples.rows[part]])
        seen = seen.joined(_Extents(columns, np.ones(len(values)), values, values))
    kept = np.sort(
        np.argsort(-seen.counts, kind="stable")[: most_features(examples, MOST_SPARSE_COLUMNS)]
    )
    # A column that is mostly filled, such as a date among words, loses nothing by being centred.
    is_filled = 2 * seen.counts[kept] > len(examples)
    filled = _some_columns(points[examples.rows[sample]], seen.columns[kept[is_filled]])
    centres = _medians(filled)
    kept = np.concatenate([kept[is_filled], kept[~is_filled]])
    has_zeros = seen.counts < len(examples)
    lowest = np.where(has_zeros, seen.lowest.clip(max=0), seen.lowest)
    highest = np.where(has_zeros, seen.highest.clip(min=0), seen.highest)
    reaches = highest[kept] / 2 - lowest[kept] / 2
    centred = kept[: len(centres)]
    reaches[: len(centres)] = _reaches(filled, lowest[centred], highest[centred])
    spreads = reaches.copy()
    spreads[: len(centres)] *= _deviations(examples, filled, centres, reaches[: len(centres)])
    candidates = [*_user_units(reaches), _inverse(spreads)]
    return [Scaling(centres, scales, seen.columns[kept]) for scales in candidates]


class _Extents(NamedTuple):
    """The number and the range of the non-zeros in some columns."""

    columns: Integers
    counts: Floats
    lowest: Floats
    highest: Floats

    def joined(self, other: "_Extents") -> "_Extents":
        columns, counts, lowest, highest = map(np.concatenate, zip(self, other, strict=True))
        order = np.argsort(columns)
        starts = np.flatnonzero(np.diff(columns[order], prepend=-1))
        return _Extents(
            columns[order[starts]].astype(np.int64),
            np.add.reduceat(counts[order], starts),
            np.minimum.reduceat(lowest[order], starts),
            np.maximum.reduceat(highest[order], starts),
        )


def _some_columns(rows: Points, columns: Integers) -> Floats:
    """Return these columns, dense. SciPy's indexing takes memory for every possible column."""
    row_of, column_of, values = sparse.find(rows)
    wanted = np.isin(column_of, columns)
    dense = np.zeros((rows.shape[0], len(columns)))
    dense[row_of[wanted], np.searchsorted(columns, column_of[wanted])] = values[wanted]
    return dense


def _user_units(reaches: Floats) -> list[Floats]:
    """Return one scale for all columns, or no candidate if some would then drown the others."""
    if not reaches.any() or reaches.max() / 100 > np.median(reaches[reaches > 0] / 2) * 2:
        return []
    return [_inverse(np.where(reaches > 0, reaches.max(), 0))]


def _inverse(spreads: Floats) -> Floats:
    """Return the scale for each spread. A constant column gets the scale 0."""
    return np.where(spreads > 0, 1 / np.maximum(spreads, 1e-305), 0)


def neighbour_errors(
    examples: Examples, points: Points, sample: Integers, metric: Metric | None = None
) -> Floats:
    """Return the squared error of 5-NN within a sample, for its first 2,000 examples.

    The metric is Euclidean by default.
    """
    everyone = np.arange(len(sample))
    search = Search(metric or Minkowski(2), points, everyone, "brute", examples.threads)
    _, nearest = search.nearest(points[:2000], 6, examples.threads)
    asked = everyone[: len(nearest), None]
    shares = (nearest != asked) / np.arange(1, 7)
    shares /= shares.sum(axis=1, keepdims=True)
    places = (np.repeat(asked, 7), sample[np.hstack([nearest, asked])].ravel())
    signed = np.hstack([shares, -np.ones(asked.shape)]).ravel()
    misses = sparse.csr_array((signed, places), (len(asked), len(examples))) @ examples.task.truth
    errors: Floats = (misses * misses).sum(axis=1)
    return errors
