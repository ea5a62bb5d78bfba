"""The size of a fitted model, and the time of its answers."""

import io
import itertools
import pickle
from collections.abc import Callable
from typing import Any

from ..measurement import Figures
from ..timing import warm_seconds

SINGLE_ROWS = 50


def saved_kilobytes(model: Any, evidence: bool = True) -> float:
    file = io.BytesIO()
    model.save(file, evidence=evidence)
    return file.tell() / 1000


def pickled_kilobytes(model: Any) -> float:
    return len(pickle.dumps(model)) / 1000


def prediction_times(predict: Callable[[Any], Any], X: Any) -> Figures:
    """Return the milliseconds for all the rows, and the microseconds for a call with one."""
    singles = itertools.cycle([X[row : row + 1] for row in range(min(len(X), SINGLE_ROWS))])
    return {
        "predict": 1e3 * warm_seconds(lambda: predict(X)),
        "latency": 1e6 * warm_seconds(lambda: predict(next(singles)), SINGLE_ROWS),
    }
