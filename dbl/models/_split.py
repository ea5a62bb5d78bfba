"""Which rows play which part in a fit. The draws go by position, and look at no held-out value."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dbl._inputs.settings import is_auto
from dbl._types import Integers
from dbl.bounds._split import draw_holdout
from dbl.models._candidates import Candidate
from dbl.models._parliament import read_size
from dbl.models._rows import RowSource
from dbl.models._settings import Settings


@dataclass(frozen=True)
class RowSplit:
    """The numbers of the rows in each part."""

    n_rows: int
    n_training: int
    n_held_units: int
    """Rows, or groups if there are any."""
    held: Integers
    sampled: Integers
    """The training rows that come into memory, ascending."""
    drawn: Integers
    """Those of them that are a random parliament, in its order."""
    for_metrics: Integers
    """Those of them that ``Fitted`` metrics get, from the first."""
    obstacle: str | None
    """Why no bound can count the training rows, if so."""

    @classmethod
    def draw(
        cls,
        source: RowSource,
        settings: Settings,
        candidates: list[Candidate],
        random: np.random.Generator,
    ) -> Self:
        is_capped = is_auto(settings.holdout) and source.n_rows > 10 * source.most_held
        holdout = source.most_held if is_capped else settings.holdout
        held, n_held_units = draw_holdout(holdout, source.n_rows, source.groups, random)
        # Under another kind of parliament the labels would then choose between two certificates.
        may_give_way = is_auto(settings.holdout) and settings.kind in ("learned", "kmeans")
        if may_give_way and len(held) and source.is_gallery(held):
            held, n_held_units = held[:0], 0
        unused = source.unused_rows(held)
        n_training, training_before = source.n_rows - len(unused), unused - np.arange(len(unused))

        def training_rows(ranks: Integers) -> Integers:
            """Dask's rows are too many to list, so a row is drawn by its rank among the others."""
            return np.add(ranks, np.searchsorted(training_before, ranks, side="right"))

        drawn = np.empty(0, np.int64)
        if settings.kind == "random":  # in random order, so that sorted rows do not bias ties
            size = read_size(settings.size, n_training, n_held_units, 1)
            settings.require_neighbours(size)
            drawn = training_rows(random.choice(n_training, size, replace=False))
        if source.sample_size >= n_training:
            sampled = training_rows(np.arange(n_training))
        else:
            ranks = random.spawn(1)[0].choice(n_training, source.sample_size, replace=False)
            sampled = np.union1d(training_rows(ranks), drawn)
        # The representatives come first, since no bound counts them anyway.
        needed = max(candidate.rows_needed(len(sampled)) for candidate in candidates)
        for_metrics = drawn[:needed]
        if needed > len(drawn):
            others = random.spawn(1)[0].permutation(np.setdiff1d(sampled, drawn, True))
            for_metrics = np.append(drawn, others)[:needed]
        obstacle = _find_obstacle(settings.kind, source, len(unused) > len(held), needed > 0)
        counts = (source.n_rows, n_training, n_held_units)
        return cls(*counts, held, sampled, drawn, for_metrics, obstacle)

    @property
    def samples_everything(self) -> bool:
        return len(self.sampled) == self.n_training


def _find_obstacle(kind: str, source: RowSource, has_zeros: bool, fits_metric: bool) -> str | None:
    if kind in ("learned", "kmeans"):
        return f"with parliament={kind!r} every training row shapes the model, unlike 'random'"
    if source.groups is not None:
        return "the training rows come in groups, so they are not independent"
    if has_zeros and (kind == "random" or fits_metric):
        shaped = "parliament" if kind == "random" else "metric"
        return f"rows of weight 0 could not be drawn, so the weights shaped the {shaped}"
    return None
