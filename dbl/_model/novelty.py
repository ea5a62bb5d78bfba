"""A score of how unlike the training rows a row is."""

from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from dbl._caching import cached_property
from dbl._inputs.tables import Table
from dbl._model.details import Details, greatest_of_rows
from dbl._model.embedding import Scaling
from dbl._search import Search
from dbl._types import Floats, Integers, Points, Singles
from dbl.metrics import Minkowski


@dataclass(frozen=True)
class Outline:
    """Cluster centres of the rows' numbers. Unlike the learned map, it drops and clips nothing."""

    scaling: Scaling
    centres: Singles
    gap_rarities: Floats
    """For each column, from 0 if it always had a gap to 1 if it never had."""

    def nearest(self, numbers: Points, threads: int) -> tuple[Floats, Integers]:
        """Return the distance to the nearest centre, and its number, each as a column."""
        scaled = self.scaling.embed(numbers, None, self.centres.shape[1], threads)
        return self._search.nearest(scaled, 1, threads)

    def rare_gaps(self, numbers: Points) -> Any:
        if sparse.issparse(numbers) or not np.isnan(numbers.min(initial=0)):
            return 0
        return np.einsum("ij,j->i", np.isnan(numbers), self.gap_rarities)

    @cached_property
    def _search(self) -> Search:
        return Search(Minkowski(2), self.centres, np.arange(len(self.centres)), "brute", 1)

    def __reduce__(self) -> tuple[Any, ...]:
        return Outline, (self.scaling, self.centres, self.gap_rarities)


class Surprise(NamedTuple):
    """A rising curve: minus the logarithm of the share of training rows that reach a value."""

    values: Floats
    surprises: Floats


@dataclass(frozen=True)
class NoveltyScore:
    """The sum of the surprises of three signs, so that any one of them can mark a row as strange.

    They are the distance to the outline, or else to the nearest representative; the unknown
    categories, n-grams and gaps; and a classifier's doubt.
    """

    outline: Outline | None
    curves: tuple[Surprise, ...]

    def apply(self, signs: list[Floats]) -> Floats:
        pairs = zip(signs, self.curves, strict=True)
        return reduce(np.add, [np.interp(sign, *curve) for sign, curve in pairs])


def signs_of_novelty(
    outline: Outline | None, points: Points, details: Details, has_classes: bool, threads: int
) -> list[Floats]:
    """Without an outline, the details must list the nearest representative."""
    doubts = [1 - greatest_of_rows(details.values)] if has_classes else []
    if outline is None:
        return [details.distances[:, 0], details.unknown, *doubts]
    numbers = points.numbers() if isinstance(points, Table) else points
    unknown = details.unknown + outline.rare_gaps(numbers)
    return [outline.nearest(numbers, threads)[0][:, 0], unknown, *doubts]
