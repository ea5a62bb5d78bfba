"""Fit a model, and measure its error, size and times."""

import pickle
import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np
from benchmarks.datasets import Dataset
from benchmarks.sizes import saved_bytes

SEEDS = range(3)
LEAST_CHANCE = 1e-15
"""It keeps the log loss finite where a model rules out the true class."""


@dataclass(frozen=True)
class Figures:
    """What one model scored on one data set. None marks a figure that the model does not have."""

    error: float
    """The share of wrong classes, or the mean squared error of an output."""
    n_bytes: float
    fit_seconds: float
    predict_seconds: float
    log_loss: float | None = None
    certificate: float | None = None
    n_points: float | None = None


def mean_figures(runs: Iterable[Figures]) -> Figures:
    columns = zip(*map(astuple, runs), strict=True)
    return Figures(*(None if None in column else statistics.fmean(column) for column in columns))


def timed(job: Callable[[], Any]) -> tuple[Any, float]:
    """Return the job's result and its seconds."""
    start = time.perf_counter()
    return job(), time.perf_counter() - start


def timed_warm(job: Callable[[], Any]) -> tuple[Any, float]:
    """As ``timed``, but a short job runs three times, and the median counts."""
    result, seconds = timed(job)
    if seconds < 0.1:
        seconds = statistics.median([seconds, timed(job)[1], timed(job)[1]])
    return result, seconds


def pickled_bytes(model: Any) -> int:
    return len(pickle.dumps(model))


def log_loss(model: Any, data: Dataset) -> float | None:
    if data.is_regression or not hasattr(model, "predict_proba"):
        return None
    is_true = model.classes_ == data.y_test[:, None]
    chances = (model.predict_proba(data.X_test) * is_true).sum(axis=1, dtype=float)
    return float(-np.log(chances.clip(LEAST_CHANCE)).mean())


def measure(model: Any, data: Dataset, size: Callable[[Any], int] = pickled_bytes) -> Figures:
    """The model is left fitted."""
    _, fit_seconds = timed(lambda: model.fit(data.X_train, data.y_train))
    predicted, predict_seconds = timed_warm(lambda: model.predict(data.X_test))
    error = data.error(predicted.reshape(data.y_test.shape))
    return Figures(error, size(model), fit_seconds, predict_seconds, log_loss(model, data))


def measure_dbl(model: Any, data: Dataset, tolerance: float | None = None) -> Figures:
    """Add the points and the certificate. A regressor has one only for a given tolerance."""
    figures = replace(measure(model, data, saved_bytes), n_points=len(model.representatives_))
    if not data.is_regression:
        return replace(figures, certificate=model.certify().bound)
    if tolerance is not None:
        return replace(figures, certificate=model.certify(tolerance=tolerance).bound)
    return figures
