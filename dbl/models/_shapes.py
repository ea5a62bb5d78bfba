"""The label matrices that the settings allow, or ask to have compared."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from dbl._inputs.settings import is_auto, is_integer, is_list, read_length, read_share
from dbl.bounds._shapes import Shape

RANKS = (*range(1, 13), 14, 16, 20, 24, 32, 40, 48, 64, 96, 128)
ALPHAS = (0, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75)


@dataclass(frozen=True)
class Shapes:
    grid: tuple[Shape, ...]
    """Fixed by the settings and the number of columns, so that a certificate can pay for it."""
    is_ladder: bool
    """Whether the ranks are those of "auto", of which the higher ones need not be tried."""
    is_choice: bool

    @classmethod
    def read(cls, rank: Any, alpha: Any, trace_norm: Any, width: int, noun: str) -> Self:
        """The label matrix has ``width`` columns, which are called ``noun``."""

        def read_rank(value: Any) -> int | None:
            if value is not None and not (is_integer(value) and 1 <= value <= width):
                raise ValueError(
                    f"rank must be None, 'auto', an integer from 1 to the number of {noun}, "
                    f"{width}, or a list of ranks; got {value!r}"
                )
            return value and int(value)

        ladder = [None, *(own for own in RANKS if own < width)]
        ranks = _read_grid(ladder if is_auto(rank) else rank, "rank", read_rank)
        alphas = _read_grid(ALPHAS if is_auto(alpha) else alpha, "alpha", _read_alpha)
        norms = _read_grid(trace_norm, "trace_norm", _read_trace_norm)
        if rank is not None and trace_norm is not None:
            raise ValueError("rank and trace_norm are two ways to limit the labels; give only one")
        grid = (
            Shape(trace_norm=norm) if own is None or share == 1 else Shape(own, share)
            for own in ranks
            for share in alphas
            for norm in norms
        )
        is_choice = any(is_auto(own) or is_list(own) for own in (rank, alpha, trace_norm))
        return cls(tuple(dict.fromkeys(grid)), is_auto(rank), is_choice)


def _read_grid(value: Any, name: str, read: Callable[[Any], Any]) -> list[Any]:
    values = list(value) if is_list(value) else [value]
    if not values:
        raise ValueError(f"{name} is an empty list; it needs at least one value to choose")
    return [read(own) for own in values]


def _read_alpha(value: Any) -> float:
    return read_share(value, "alpha")


def _read_trace_norm(value: Any) -> float | None:
    return None if value is None else read_length(value, "trace_norm")
