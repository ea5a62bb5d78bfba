"""How a learner divides the numbers that a budget allows among the parts of its model."""

from typing import NamedTuple

from dbl import _core
from dbl.models._learning.examples import Examples

MAP_SHARE = 0.5
KNOT_ENTRIES, KEY_ENTRIES, LABEL_ENTRIES = 4, 14, 6
"""What these weigh in a file, counted in rounded numbers."""
FEWEST_FEATURES = 16
RANKS = (15, 11, 7, 5, 3, 2)


def most_bins(examples: Examples, n_columns: int) -> float:
    """Leave room for the curves of two chambers."""
    return MAP_SHARE * examples.most_entries / n_columns / (2 * RANKS[0] + KNOT_ENTRIES)


def most_features(examples: Examples, most: int) -> int:
    """Of the keys of one part, or of sparse columns."""
    each = KEY_ENTRIES + RANKS[2] + min(examples.task.truth.shape[1], RANKS[0])
    return int(min(max(0.8 * examples.most_entries / each, FEWEST_FEATURES), most))


def parliament_shape(examples: Examples, n_features: int, rank: int) -> tuple[int, float]:
    """Return the rank, at most the given one, and the most representatives."""
    entries = examples.most_entries
    rank = int(min(rank, max(min(MAP_SHARE * entries / n_features, entries**0.5 / 4), 2)))
    labels = min(examples.task.truth.shape[1], LABEL_ENTRIES)
    return rank, (entries - n_features * rank) / (rank + labels)


class CommitteeShape(NamedTuple):
    """The coordinates of a chamber, and limits on its representatives and on the chambers."""

    rank: int
    size: float
    n_chambers: float


def committee_shape(examples: Examples, n_features: int, rank: int, size: float) -> CommitteeShape:
    """Start from the usual rank and size, and make room for two chambers."""
    width, has_slopes = (
        examples.task.truth.shape[1],
        examples.task.objective is not _core.Objective.cross_entropy,
    )
    scores = 1 if width == 2 and not has_slopes else width
    entries = max(examples.most_entries - n_features * (scores + KNOT_ENTRIES), 1)
    options = [rank, *(each for each in RANKS if each < rank)]
    rank = next(
        (each for each in options if 2 * each * n_features <= MAP_SHARE * entries), options[-1]
    )
    seat = rank + scores * (1 + rank * has_slopes)
    size = min(size, max((entries / 2 - rank * n_features) / seat, 8))
    return CommitteeShape(rank, size, entries / (rank * n_features + size * seat))
