"""The models that the accuracy benchmarks compare, each as a function from data to its figures."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..datasets import Dataset
from ..measurement import SEEDS, Figures, mean_figures
from ..timing import seconds
from . import knn, peers
from .costs import pickled_kilobytes, prediction_times, saved_kilobytes

LEAST_CHANCE = 1e-15
"""It keeps the log loss finite where a model rules out the true class."""

LIGHTGBM_CLASSES = 100
LIGHTGBM_CELLS = 10_000_000
"""LightGBM grows trees for each class. With more classes or cells than these it is too slow."""


def losses(model: Any, data: Dataset) -> Figures:
    """Return the test error, and the loss that ranks models on a table: log loss or RMSE."""
    error = data.error(model.predict(data.X_test).reshape(data.y_test.shape))
    if data.is_regression:
        return {"error": error, "rmse": error**0.5}
    if not hasattr(model, "predict_proba"):
        return {"error": error}
    is_true = model.classes_ == data.y_test[:, None]
    chances = (model.predict_proba(data.X_test) * is_true).sum(axis=1, dtype=float)
    return {"error": error, "log_loss": -np.log(chances.clip(LEAST_CHANCE)).mean()}


def measure(model: Any, data: Dataset, size: Callable[[Any], float] = pickled_kilobytes) -> Figures:
    """The model is left fitted."""
    return {
        "fit": seconds(lambda: model.fit(data.X_train, data.y_train)),
        **losses(model, data),
        "kilobytes": size(model),
        **prediction_times(model.predict, data.X_test),
    }


def _dbl(data: Dataset) -> Figures:
    return mean_figures(measure(data.model(seed), data, saved_kilobytes) for seed in SEEDS)


def _lightgbm(data: Dataset) -> Figures:
    has_few_classes = data.is_regression or len(set(data.y_train)) <= LIGHTGBM_CLASSES
    is_feasible = has_few_classes and data.X_train.size <= LIGHTGBM_CELLS
    return measure(peers.lightgbm(data), data) if is_feasible else {}


def _catboost(data: Dataset) -> Figures:
    return measure(peers.catboost(data), peers.without_category_gaps(data))


def _linear_on_positions(data: Dataset) -> Figures:
    is_aligned = len({*map(len, data.X_train), *map(len, data.X_test)}) == 1
    return measure(peers.linear_on_positions(), data) if is_aligned else {}


MODELS: dict[str, Callable[[Dataset], Figures]] = {
    "dbl": _dbl,
    "LightGBM": _lightgbm,
    "CatBoost": _catboost,
    "SVM": lambda data: measure(peers.rbf_svm(), data),
    "Linear": lambda data: measure(peers.linear(), data),
    "Linear, n-grams": lambda data: measure(peers.linear_on_ngrams(), data),
    "Linear, positions": _linear_on_positions,
    "k-NN": knn.best_knn,
    "1-NN": knn.nearest_neighbour,
}
"""A model gives no figures for data that it does not suit."""
