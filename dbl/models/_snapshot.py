"""A record of a fitted estimator's state, by which a later change to it is noticed."""

import zlib
from collections.abc import Mapping
from numbers import Number
from typing import Any

import numpy as np
from scipy import sparse

from dbl._parts import is_estimator

_SCALARS = (Number, str, bytes, np.generic, type(None))
_HARMLESS = ("n_jobs", "verbose")


class Snapshot:
    """Knows arrays by their checksums, scalars by value, and opaque objects by identity.

    A hash of the pickle would not do: predicting changes counters and caches inside some
    estimators, and others cannot be pickled.
    """

    def __init__(self, estimator: Any, is_outdated: bool = False) -> None:
        self._estimator = estimator
        self._state = None if is_outdated else _describe(estimator)

    def matches(self, estimator: Any) -> bool:
        """An attribute that was added since, such as a cache, is no change."""
        return self._state is not None and self._state.items() <= _describe(estimator).items()

    def __reduce__(self) -> tuple[Any, ...]:
        """Identities do not survive a copy, so the copy takes a snapshot of its own."""
        return Snapshot, (self._estimator, not self.matches(self._estimator))


def _describe(estimator: Any) -> dict[tuple[Any, ...], Any]:
    """Return a comparable value for the path to each part."""
    state, seen = dict[tuple[Any, ...], Any](), set[int]()
    pending: list[tuple[tuple[Any, ...], Any]] = [((), estimator)]
    while pending:
        path, part = pending.pop()
        if isinstance(part, _SCALARS):
            state[path] = repr(part)
        elif isinstance(part, np.ndarray) and part.dtype.kind != "O":
            content = np.asarray(part).ravel("K").view(np.uint8)
            state[path] = (part.shape, zlib.crc32(content.data))
        elif id(part) not in seen:
            seen.add(id(part))
            state[path], children = _open(part)
            pending += [((*path, key), child) for key, child in children]
    return state


def _open(part: Any) -> tuple[Any, list[tuple[Any, Any]]]:
    """Return what stands for the part itself, and its children by name or position."""
    if is_estimator(part):
        # Private scalars are counters and caches.
        return type(part), [
            (name, value)
            for name, value in getattr(part, "__dict__", {}).items()
            if name not in _HARMLESS and not (name[0] == "_" and isinstance(value, _SCALARS))
        ]
    if not isinstance(part, Mapping | list | tuple | np.ndarray):
        # Of another object only the arrays count. Holding it keeps its id from being used again.
        attributes = {} if sparse.issparse(part) else getattr(part, "__dict__", {})
        arrays = [(name, value) for name, value in attributes.items() if _holds_arrays(value)]
        return (id(part), part), arrays
    items = list(part.values() if isinstance(part, Mapping) else getattr(part, "flat", part))
    scalars = tuple(item for item in items if isinstance(item, _SCALARS))
    others = [(place, item) for place, item in enumerate(items) if not isinstance(item, _SCALARS)]
    return (len(items), scalars), others


def _holds_arrays(value: Any) -> bool:
    first = value[0] if isinstance(value, list | tuple) and value else value
    return isinstance(first, np.ndarray)
