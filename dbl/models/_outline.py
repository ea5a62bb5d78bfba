"""Fitting the novelty score to a sample of the training rows."""

import math

import numpy as np

from dbl._grids import to_bits, to_grid
from dbl._inputs.matrices import as_dense
from dbl._inputs.tables import Table
from dbl._model.embedding import Scaling
from dbl._model.model import AnyModel
from dbl._model.novelty import Outline, Surprise
from dbl._search import Search
from dbl._types import Floats, Points
from dbl.metrics import Minkowski
from dbl.models._kmeans import cluster

MOST_CENTRES, MOST_CENTRE_VALUES = 256, 2**15
ROWS_PER_CENTRE, FEWEST_MEMBERS = 24, 3
"""A centre of fewer members is dropped, as it would disclose a row and excuse an outlier."""
CENTRE_BITS = 4
"""Those of a typical offset from the middle, in a centre's coordinates."""
ALIKE_COLUMNS = 32
"""More columns than this are of one kind, as pixels are, if their ranges are alike."""


def fit_outline(
    model: AnyModel, points: Points, random: np.random.Generator, threads: int
) -> Outline | None:
    """Return None unless the model learned a map of dense rows. The points are in random order."""
    embedding = model.embedding
    if embedding is None or points.ndim == 1:
        return None
    if embedding.encoder is None and embedding.scaling and embedding.scaling.columns is not None:
        return None
    width = points.shape[1]
    size = min(MOST_CENTRES, 1 + MOST_CENTRE_VALUES // width, 1 + points.shape[0] // 8)
    some = points[: ROWS_PER_CENTRE * max(size, min(40, 2**18 // width))]
    numbers = np.asarray(some.numbers() if isinstance(some, Table) else as_dense(some), np.float64)
    scaling, n_rows = _scaling_by_range(numbers), len(numbers)
    scaled, everyone = scaling.embed(numbers, None, width, threads), np.arange(n_rows)
    members = (everyone, np.ones(n_rows), np.zeros(n_rows, np.int64))
    centres = cluster(scaled, *members, size, 4, random, threads)[0].astype(np.float32)
    spread = np.median(np.abs(scaled - np.median(scaled, axis=0)).mean(axis=1)) or 1
    centres = to_grid(centres, np.frexp(spread)[1] - CENTRE_BITS)
    search = Search(Minkowski(2), centres, np.arange(size), "brute", threads)
    counts = np.bincount(search.nearest(scaled, 1, threads)[1][:, 0], minlength=size)
    gap_rarities = 1 - np.log1p(np.isnan(numbers).sum(axis=0)) / math.log1p(n_rows)
    kept = centres[counts >= min(FEWEST_MEMBERS, counts.max())]
    return Outline(scaling, kept, to_grid(gap_rarities.clip(0, 1), -8))


def _scaling_by_range(numbers: Floats) -> Scaling:
    """Scale by each column's range less its wildest values. A constant one changes by its size."""
    ordered, last = np.sort(numbers, axis=0), (~np.isnan(numbers)).sum(axis=0) - 1
    shares = np.array([0, 0.005, 0.25, 0.5, 0.75, 0.995, 1])[:, None]
    places = np.rint(shares * last.clip(min=0)).astype(np.int64)
    least, low, *middle, high, most = np.nan_to_num(np.take_along_axis(ordered, places, 0)) / 4
    centres = np.sum(middle, axis=0) / 3
    reaches = np.where(high > low, high - low, most - least)
    varies = reaches > np.maximum(1e-12 * np.abs(centres), 1e-300)
    if varies.sum() > ALIKE_COLUMNS and reaches.max() / 4 < np.median(reaches[varies] / 2) * 2:
        reaches[:] = reaches.max()
    else:
        reaches[~varies] = np.maximum(np.abs(centres[~varies]), 0.25)
    scales = to_bits(0.25 / reaches, 6)
    return Scaling(to_grid(4 * centres, -np.frexp(scales)[1] - 8), scales)


def surprise_curve(sign: Floats, weight: float) -> Surprise:
    """Follow the sign's upper tail, and rise steeply beyond the training rows."""
    values, surprises = _upper_tail(sign)
    span, beyond = max(values[-1] - values[0], 1e-6 * values[-1]) or 1, np.array([1, 10, 1e3, 1e9])
    surprises = np.append(surprises, surprises[-1] + 8 + 4 * np.log(beyond))
    return Surprise(np.append(values, values[-1] + span * beyond), weight * surprises)


def doubt_curve(doubts: Floats) -> Surprise:
    """This one rises gently, since a model doubts ordinary new rows more than its training rows."""
    values, surprises = _upper_tail(doubts)
    return Surprise(np.append(values, 1), np.append(surprises, surprises[-1] + 4))


def _upper_tail(sign: Floats) -> Surprise:
    ordered = np.sort(sign[sign < 1e290]) if (sign < 1e290).any() else np.zeros(1)
    n_rows = len(ordered)
    tails = 0.5 ** np.arange(0, max(math.log2(n_rows / 4), 1), 0.5)
    values = np.unique(ordered[(n_rows * (1 - tails)).astype(np.int64)])
    return Surprise(values, np.log(n_rows / (n_rows - np.searchsorted(ordered, values))))
