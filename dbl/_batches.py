"""Work in pieces, which bound memory and let Ctrl-C through."""

from collections.abc import Iterator
from typing import Any


def chunks(count: int, size: int) -> Iterator[slice]:
    """Cover ``range(count)``."""
    return (slice(first, first + size) for first in range(0, count, size))


def added(first: Any, second: Any) -> Any:
    """Add the results of two pieces. Plain tuples are added part by part, and None is nothing."""
    if first is None or second is None:
        return second if first is None else first
    return tuple(map(added, first, second)) if type(first) is tuple else first + second
