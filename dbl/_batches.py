"""Work in pieces, which bound memory and let Ctrl-C through."""

from collections.abc import Iterator


def chunks(count: int, size: int) -> Iterator[slice]:
    """Cover ``range(count)``."""
    return (slice(first, first + size) for first in range(0, count, size))
