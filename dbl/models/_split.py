"""Which rows play which part in a fit. The draws go by position, and look at no held-out value."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dbl._inputs.settings import is_auto
from dbl._types import Integers
from dbl.bounds._split import draw_units
from dbl.models._candidates import Candidate
from dbl.models._parliament import read_size
from dbl.models._rows import RowSource
from dbl.models._settings import Settings

GALLERY_SHARE = 0.25
"""If more of the rows are the only one of their class, a holdout would lose too many classes."""
FEWEST_HELD_GROUPS = 1000
"""A limit on the held-out rows gives way to this, since a certificate counts groups."""


@dataclass(frozen=True)
class RowSplit:
    """The numbers of the rows in each part."""

    n_rows: int
    n_training: int
    n_held_units: int
    """Rows, or groups if there are any."""
    held: Integers
    held_groups: Integers | None
    """The group of each held-out row, if there are groups."""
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
        held, held_groups, n_held_units = _hold_out(source, settings.holdout, random)
        # Under another kind of parliament, the labels must have no say in which rows play a part.
        is_shaped_by_labels = settings.kind in ("learned", "kmeans")
        survey = source.survey(held, is_shaped_by_labels)
        is_gallery = is_shaped_by_labels and survey.lone_share > GALLERY_SHARE
        if is_gallery and is_auto(settings.holdout) and len(held):
            held, held_groups, n_held_units = _hold_out(source, 0, random)
            survey = source.survey(held, True)
        unused = survey.unused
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
            sampled = np.union1d(sampled, survey.rare_rows(sampled))
        # The representatives come first, since no bound counts them anyway.
        needed = max(candidate.rows_needed(len(sampled)) for candidate in candidates)
        for_metrics = drawn[:needed]
        if needed > len(drawn):
            others = random.spawn(1)[0].permutation(np.setdiff1d(sampled, drawn, True))
            for_metrics = np.append(drawn, others)[:needed]
        obstacle = _find_obstacle(settings.kind, source, len(unused) > len(held), needed > 0)
        counts = (source.n_rows, n_training, n_held_units)
        return cls(*counts, held, held_groups, sampled, drawn, for_metrics, obstacle)

    @property
    def samples_everything(self) -> bool:
        return len(self.sampled) == self.n_training

    @property
    def growth(self) -> float:
        """The training rows for each sampled one."""
        return self.n_training / len(self.sampled)


def _hold_out(
    source: RowSource, holdout: Any, random: np.random.Generator
) -> tuple[Integers, Integers | None, int]:
    """Return the held-out rows, their groups if any, and the number of units that were drawn."""
    n_rows, n_groups = source.n_rows, source.n_groups
    if is_auto(holdout) and n_rows > 10 * source.most_held and (n_units := n_groups or n_rows) > 10:
        affordable = n_units * source.most_held // n_rows
        holdout = max(affordable, min(FEWEST_HELD_GROUPS, n_units // 10) if n_groups else 0)
    drawn = draw_units(holdout, n_rows, n_groups, random)
    if n_groups is None:
        return drawn, None, len(drawn)
    return *source.rows_of_groups(drawn), len(drawn)


def _find_obstacle(kind: str, source: RowSource, has_zeros: bool, fits_metric: bool) -> str | None:
    if kind in ("learned", "kmeans"):
        return f"with parliament={kind!r} every training row shapes the model, unlike 'random'"
    if source.n_groups is not None:
        return "the training rows come in groups, so they are not independent"
    if has_zeros and (kind == "random" or fits_metric):
        shaped = "parliament" if kind == "random" else "metric"
        return f"rows of weight 0 could not be drawn, so the weights shaped the {shaped}"
    return None
