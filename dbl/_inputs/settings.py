"""Scalar arguments."""

import math
import os
import sys
from collections.abc import Collection
from functools import cache
from numbers import Integral, Real
from typing import Any

import joblib


def is_integer(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def read_count(value: Any, name: str) -> int:
    if not is_integer(value) or value < 1:
        raise ValueError(f"{name} must be a positive integer, got {value!r}")
    return int(value)


def read_option(value: Any, name: str, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}")
    return value


def read_member(options: Any, value: Any, name: str, auto: str) -> Any:
    """Return the member of an enumeration that ``value`` names."""
    chosen = read_option(value, name, ("auto", *options.__members__))
    return options[auto if chosen == "auto" else chosen]


def read_probability(value: Any, name: str) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} must be a number strictly between 0 and 1, got {value!r}")
    return float(value)


def read_share(value: Any, name: str) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"{name} must be from 0 to 1, got {value!r}")
    return float(value)


def read_length(value: Any, name: str) -> float:
    if not isinstance(value, Real) or isinstance(value, bool) or not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} must be a finite number that is not negative, got {value!r}")
    return float(value)


def read_radius(value: Any) -> float:
    if not isinstance(value, Real) or isinstance(value, bool) or not float(value) >= 0:
        raise ValueError(f"radius must be a number that is not negative, got {value!r}")
    return float(value)


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", None) == 1


def read_threads(n_jobs: Any) -> int:
    """Return the core's thread count, in which 0 means OpenMP's limit at the time of the call."""
    if n_jobs is None:
        return 0
    if not is_integer(n_jobs) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a non-zero integer, got {n_jobs!r}")
    processors = _count_processors(len(os.sched_getaffinity(0)) if sys.platform == "linux" else 0)
    return int(min(n_jobs, processors) if n_jobs > 0 else max(1, processors + 1 + n_jobs))


@cache
def _count_processors(affinity_size: int) -> int:
    """Return how many processors the affinity and the container's quota allow.

    joblib reads files for this, which takes as long as predicting a row. So the count is kept for
    each size of the affinity, which a process may change as it runs.
    """
    return int(joblib.cpu_count())
