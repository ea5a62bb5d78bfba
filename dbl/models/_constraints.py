"""The label matrices that the settings allow, or ask to have compared."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from dbl._inputs.settings import is_auto, is_integer, is_list, read_length, read_share
from dbl.bounds._constraints import LabelConstraint
from dbl.models._truth import Truth

RANKS = (*range(1, 13), 14, 16, 20, 24, 32, 40, 48, 64, 96, 128)
ALPHAS = (0, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75)


@dataclass(frozen=True)
class ConstraintGrid:
    """Every combination of a rank, an alpha and a trace norm that a fit may choose."""

    constraints: tuple[LabelConstraint, ...]
    """Fixed by the settings and the number of columns, so that a certificate can pay for it."""
    is_ladder: bool
    """Whether the ranks are those of "auto", of which the higher ones need not be tried."""
    is_choice: bool

    @classmethod
    def read(cls, rank: Any, alpha: Any, trace_norm: Any, truth: Truth) -> Self:
        width, noun = truth.values.shape[1], truth.noun

        def read_rank(value: Any, name: str) -> int | None:
            if value is not None and not (is_integer(value) and 1 <= value <= width):
                raise ValueError(
                    f"{name} must be None, 'auto', an integer from 1 to the number of {noun}, "
                    f"{width}, or a list of ranks; got {value!r}"
                )
            return value and int(value)

        ladder = [None, *(rung for rung in RANKS if rung < width)]
        ranks = _read_grid(ladder if is_auto(rank) else rank, "rank", read_rank)
        alphas = _read_grid(ALPHAS if is_auto(alpha) else alpha, "alpha", read_share)
        norms = _read_grid(trace_norm, "trace_norm", _read_trace_norm)
        if rank is not None and trace_norm is not None:
            raise ValueError("rank and trace_norm are two ways to limit the labels; give only one")
        grid = (
            LabelConstraint(trace_norm=norm)
            if limit is None or share == 1
            else LabelConstraint(limit, share)
            for limit in ranks
            for share in alphas
            for norm in norms
        )
        is_choice = any(is_auto(given) or is_list(given) for given in (rank, alpha, trace_norm))
        return cls(tuple(dict.fromkeys(grid)), is_auto(rank), is_choice)


def _read_grid(value: Any, name: str, read: Callable[[Any, str], Any]) -> list[Any]:
    values = list(value) if is_list(value) else [value]
    if not values:
        raise ValueError(f"{name} is an empty list; it needs at least one value to choose")
    return [read(each, name) for each in values]


def _read_trace_norm(value: Any, name: str) -> float | None:
    return None if value is None else read_length(value, name)
