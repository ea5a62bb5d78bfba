"""The parts of an encoder for numbers and times."""

from typing import Any

import numpy as np
from scipy import sparse

from dbl._core import Reading
from dbl._grids import to_grid
from dbl._inputs.matrices import as_dense
from dbl._inputs.rounding import are_constant
from dbl._model.encoder import Part
from dbl._types import Floats

DAY = 86_400
ENDS = (0, 0.002, 0.998, 1)
"""Further quantiles with a knot. A wild value then bends only the outermost piece of a curve."""
ROUGHNESS = 6
"""The least ratio of the jumps between neighbouring values to what noise would give."""


def curve_knots(values: Floats, bins: int, least_count: int) -> Floats:
    """Return ascending knots; with no bins only the median; and for a constant column none."""
    if are_constant(values[:, None])[0]:
        return np.empty(0)
    ordered = np.sort(values)
    distinct, counts = np.unique(ordered, return_counts=True)
    places = np.arange(len(distinct))
    if bins == 0 or len(distinct) > bins + bins // 4:
        levels = np.append(np.linspace(0, 1, bins + 1)[1:-1], ENDS if bins else 0.5)
        places = np.searchsorted(
            distinct, ordered[(levels * (len(ordered) - 1)).round().astype(int)]
        )
        # A column that is mostly one value needs knots among the other values too.
        among_distinct = (levels[1 : bins - 1 : 2] * (len(distinct) - 1)).round().astype(int)
        places = np.union1d(places, among_distinct)
    knots = distinct[places]
    # On a grid a knot takes few bits. A rare value may be an identifier, so its knot avoids it.
    steps = (
        np.diff(knots / 2) if len(knots) > 1 else np.abs(distinct[-1:] / 2 - distinct[0] / 2) / 64
    )
    spacings = np.minimum(np.append(steps[:1], steps), np.append(steps, steps[-1:]))[: len(knots)]
    grids = np.ldexp(1.0, (np.frexp(spacings)[1] - 4).clip(min=-1000))
    with np.errstate(over="ignore"):
        moved = (np.floor(knots / grids) + 0.375) * grids
        moved += (moved == knots) * grids / 4
    is_rare = (counts[places] < least_count) & np.isfinite(moved)
    knots = np.where(is_rare, moved, to_grid(knots, np.frexp(grids)[1] - 4))
    apart: Floats = knots[np.append(True, np.diff(knots / 2) > 0)]
    return apart


def calendar_parts(column: int, times: Floats, is_curved: bool) -> list[Part]:
    """Return a part for each cycle that the times cover, and vary in."""
    span = times.max() - times.min()
    cycles = [
        (Reading.hour, np.arange(25.0), span > DAY and np.ptp(times % DAY) > 0),
        (Reading.weekday, np.arange(7.0), span > 14 * DAY and np.ptp(times // DAY % 7) > 0),
        (Reading.season, np.linspace(0, 1, 25), span > 366 * DAY),
    ]
    return [
        Part(column, reading, knots if is_curved else knots[[len(knots) // 2]])
        for reading, knots, is_covered in cycles
        if is_covered
    ]


def is_rough(values: Floats, truth: Any, least_count: int) -> bool:
    """Tell whether the values act as codes: they recur, and the truth jumps between them."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    frequent = np.flatnonzero(counts >= least_count)
    if len(frequent) < 3 or counts[frequent].sum() < 0.8 * len(values):
        return False
    members = sparse.csr_array((1 / counts[places], (places, np.arange(len(values)))))
    means, noises = as_dense(members[frequent] @ truth), 1 / counts[frequent]
    jumps = np.sum((means[1:-1] - (means[2:] + means[:-2]) / 2) ** 2, axis=1)
    variance = np.sum((truth * truth).mean(axis=0) - truth.mean(axis=0) ** 2)
    return bool(
        np.mean(jumps / (noises[1:-1] + (noises[2:] + noises[:-2]) / 4)) > ROUGHNESS * variance
    )
