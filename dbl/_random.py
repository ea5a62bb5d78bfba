"""From a user's ``random_state`` to a generator."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state


def private_generator(random_state: Any) -> np.random.Generator:
    """Return a stream that shares no draw with the user's own from the same seed.

    Otherwise ``frame.sample(random_state=0)`` would pick the very rows that are held out.
    """
    return np.random.default_rng(draw_seeds(random_state, count=4, bits=31))


def draw_seeds(random_state: Any, count: int, bits: int) -> NDArray[np.uint64]:
    """Draw from None, an int, a RandomState or a Generator. The last two advance."""
    if isinstance(random_state, np.random.Generator):
        return random_state.integers(2**bits, size=count, dtype=np.uint64)
    seeds: NDArray[np.uint64] = check_random_state(random_state).randint(
        2**bits, size=count, dtype=np.uint64
    )
    return seeds
