"""Which rows are held out. The draw sees only their number and their groups, never X or y."""

from numbers import Real
from typing import Any

import numpy as np

from dbl._inputs.sequences import read_categories, read_column
from dbl._inputs.settings import is_auto, is_integer
from dbl._types import Integers


def read_groups(groups: Any, rows: int) -> Integers | None:
    if groups is None:
        return None
    return np.unique(read_group_names(groups, rows), return_inverse=True)[1]


def read_group_names(groups: Any, rows: int) -> Any:
    return read_categories(read_column(groups, "groups", rows), "groups")


def draw_holdout(
    holdout: Any, rows: int, groups: Integers | None, random: np.random.Generator
) -> tuple[Integers, int]:
    """Return the held-out rows, ascending, and the number of rows or groups that were drawn."""
    drawn = draw_units(holdout, rows, None if groups is None else int(groups.max()) + 1, random)
    return drawn if groups is None else np.flatnonzero(np.isin(groups, drawn)), len(drawn)


def draw_units(
    holdout: Any, rows: int, n_groups: int | None, random: np.random.Generator
) -> Integers:
    """Return the held-out groups, or else rows, ascending."""
    units = n_groups or rows
    count = _count_held_units(holdout, rows, units)
    if count == 0:
        return np.empty(0, np.int64)
    if count >= units:
        noun = "rows" if n_groups is None else "groups"
        raise ValueError(f"holdout={holdout!r} leaves none of the {units} {noun} to train on")
    return np.sort(random.choice(units, count, replace=False))


def _count_held_units(holdout: Any, rows: int, units: int) -> int:
    """Return how many units to hold out. A count of rows would depend on the groups' sizes."""
    if is_auto(holdout):
        return max(1, round(units / 10)) if rows >= 100 and units > 1 else 0
    if is_integer(holdout) and holdout >= 0:
        return int(holdout)
    if isinstance(holdout, Real) and not isinstance(holdout, bool) and 0 <= float(holdout) < 1:
        return max(1, round(float(holdout) * units)) if holdout else 0
    raise ValueError(
        f"holdout must be 'auto', a share in [0, 1) or a number of rows, got {holdout!r}"
    )


def require_groups(had_groups: bool, groups: Any) -> None:
    """Further rows are likely to depend on each other as a model's own did."""
    if had_groups and groups is None:
        raise ValueError(
            "the model's rows came in groups, so these need groups= too; if each is independent "
            "of the others, pass groups=np.arange(n_rows)"
        )
