"""Work in pieces, which bound memory and let Ctrl-C through."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray


def chunks(count: int, size: int) -> Iterator[slice]:
    """Cover ``range(count)``."""
    return (slice(first, first + size) for first in range(0, count, size))


def added(first: Any, second: Any) -> Any:
    """Add the results of two pieces. Plain tuples are added part by part, and None is nothing."""
    if first is None or second is None:
        return second if first is None else first
    return tuple(map(added, first, second)) if type(first) is tuple else first + second


def ranks_within(keys: NDArray[Any], order: NDArray[Any]) -> NDArray[np.int64]:
    """Number the items of each key from 0, by ascending ``order``. A quota keeps the first few."""
    places = np.lexsort((order, keys))
    ranks, ordered = np.empty(len(keys), np.int64), keys[places]
    ranks[places] = np.arange(len(keys)) - np.searchsorted(ordered, ordered)
    return ranks
