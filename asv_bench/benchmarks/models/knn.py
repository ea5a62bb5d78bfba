"""k-NN on all training rows. It searches with dbl's exact index, which reads every metric."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import dbl

from ..datasets import Dataset
from ..measurement import Figures
from ..timing import seconds
from .costs import prediction_times

LOSSES = {"error", "rmse", "log_loss"}


def nearest_neighbour(data: Dataset) -> Figures:
    return _search(data, data.metric, 1)[1]


def best_knn(data: Dataset) -> Figures:
    """Every choice is made in its favour, on the test rows."""
    if data.metric != "auto":
        return _best_k(data, data.metric)
    if data.X_train.dtype.kind == "U":
        return _best_k(data, "levenshtein")
    if data.X_train.dtype == np.uint8:
        return _best_k(data, "jaccard")
    unit = data.X_train.std(axis=0) + np.float32(1e-9)
    scaled = replace(data, X_train=data.X_train / unit, X_test=data.X_test / unit)
    raw, standard = (_best_k(rows, "euclidean") for rows in (data, scaled))
    return raw | {name: min(raw[name], standard[name]) for name in LOSSES & {*raw}}


def _best_k(data: Dataset, metric: Any) -> Figures:
    """The better of 1-NN and 5-NN. The time is that of finding 5 neighbours."""
    index, figures = _search(data, metric, 5)
    if data.is_regression:
        return figures
    labels = data.y_train[index.query(data.X_test, 25)[1]]
    return figures | {"log_loss": _best_log_loss(data, labels)}


def _search(data: Dataset, metric: Any, k: int) -> tuple[dbl.Index, Figures]:
    """The error is that of the nearest neighbour or of all k, whichever is lower."""
    index = dbl.Index(data.X_train, metric)
    labels = data.y_train[index.query(data.X_test, k)[1]]
    voted = labels.mean(axis=1) if data.is_regression else _majority(labels)
    graph = () if data.adjacency is None else (data.adjacency.indices, data.adjacency.data)
    error = min(data.error(labels[:, 0]), data.error(voted))
    return index, {
        "error": error,
        **({"rmse": error**0.5} if data.is_regression else {}),
        "kilobytes": sum(map(_raw_bytes, (data.X_train, data.y_train, *graph))) / 1000,
        "fit": seconds(partial(dbl.Index, data.X_train, metric)),
        **prediction_times(lambda X: data.y_train[index.query(X, k)[1]], data.X_test),
    }


def _raw_bytes(values: Any) -> int:
    """Text as UTF-8 with a separator, and numbers in the narrowest type that holds them."""
    if values.dtype.kind == "U":
        return sum(len(text.encode()) + 1 for text in values.tolist())
    if values.min() >= 0 and values.max() <= 1 and np.array_equal(values, values > 0):
        return values.size // 8
    with np.errstate(all="ignore"):
        kinds = map(np.dtype, ("u1", "i2", "f2", "i4", "f4", "f8"))
        return values.size * next(k for k in kinds if (values.astype(k) == values).all()).itemsize


def _majority(labels: Any) -> Any:
    """A tied vote goes to the nearer neighbour."""
    support = (labels[:, :, None] == labels[:, None]).sum(axis=2)
    return labels[np.arange(len(labels)), support.argmax(axis=1)]


def _best_log_loss(data: Dataset, labels: Any) -> float:
    """At the best k and the best smoothing. With none, one empty vote would cost infinity."""
    hits = labels == data.y_test[:, None]
    even = 1 / len(np.unique(data.y_train))
    return min(
        -np.log((1 - share) * hits[:, :k].mean(axis=1) + share * even).mean()
        for k in (1, 5, 25)
        for share in np.geomspace(1e-4, 0.9, 30)
    )
