"""BLAS on one thread.

Its sums depend on its threads, and a model must not. Its threads also spin while they wait for each
other, which is slow on busy cores, and a fork in the middle of their work can hang.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)
_turn = threading.RLock()

# A fork takes a turn too. Otherwise the child would inherit the lock, the limit and BLAS's own
# locks from a thread that it does not have, and nothing would release them.
os.register_at_fork(
    before=_turn.acquire, after_in_parent=_turn.release, after_in_child=_turn.release
)


@contextmanager
def one_thread() -> Iterator[None]:
    """The limit is the whole process's, so Python threads take turns, or one might not lift it."""
    with _turn, _controller().limit(limits=1, user_api="blas"):
        yield
