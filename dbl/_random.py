"""From a user's ``random_state`` to a generator."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state


def private_generator(random_state: Any) -> np.random.Generator:
    """Return a stream that shares no draw with the user's own from the same seed.

    Otherwise ``frame.sample(random_state=0)`` would pick the very rows that are held out.
    """
    return np.random.default_rng(check_random_state(random_state).randint(2**31, size=4))
