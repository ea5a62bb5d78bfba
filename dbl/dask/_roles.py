"""Which rows are held out, drawn as representatives, and sampled. Only their number is known."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dbl._inputs.settings import is_auto, is_integer
from dbl._types import Integers
from dbl.bounds._split import draw_holdout
from dbl.models._drafts import Settings
from dbl.models._parliament import read_size

SAMPLE_ROWS, SAMPLE_VALUES = 200_000, 2**26
MOST_HELD = 100_000
"""Under holdout="auto". So many put a bound within 0.3% of the measured error."""


@dataclass(frozen=True)
class Roles:
    held: Integers
    drawn: Integers
    """A random parliament, in its own order."""
    sampled: Integers
    """These include the drawn rows."""
    samples_all_voters: bool

    @classmethod
    def draw(
        cls, model: Any, rows: int, width: int, sample_size: int | None, random: np.random.Generator
    ) -> Self:
        """The holdout and the parliament are the draws of a fit in memory."""
        settings, held = (
            Settings.read(model),
            draw_holdout(_holdout(model, rows), rows, None, random)[0],
        )
        n_voters, voters_before = rows - len(held), held - np.arange(len(held))

        def draw_voters(count: int, stream: np.random.Generator) -> Integers:
            ranks = stream.choice(n_voters, count, replace=False)
            voters: Integers = ranks + np.searchsorted(voters_before, ranks, side="right")
            return voters

        drawn = np.empty(0, np.int64)
        if settings.kind == "random":
            drawn = draw_voters(read_size(settings.size, n_voters, len(held), 1), random)
        seats = settings.size if is_integer(settings.size) else 0
        count = sample_size or max(min(SAMPLE_ROWS, SAMPLE_VALUES // width), 10_000, 10 * seats)
        sampled = np.union1d(draw_voters(min(count, n_voters), random.spawn(1)[0]), drawn)
        return cls(held, drawn, sampled, len(sampled) == n_voters)

    def drawn_in_sample(self) -> Integers:
        return np.searchsorted(self.sampled, self.drawn)


def _holdout(model: Any, rows: int) -> Any:
    if not is_auto(model.holdout):
        return model.holdout
    if model.selection == "bound":
        return 0
    return MOST_HELD if rows > 10 * MOST_HELD else "auto"
