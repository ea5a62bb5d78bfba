"""The sums of BLAS depend on its threads, and a model must not."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)
_turn = threading.RLock()


@contextmanager
def one_thread() -> Iterator[None]:
    """The limit is the whole process's, so Python threads take turns, or one might not lift it."""
    with _turn, _controller().limit(limits=1, user_api="blas"):
        yield
