"""The size of saved models, and their errors within a budget."""

import gzip
import io
import warnings
from statistics import fmean
from typing import Any

import numpy as np
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

import dbl

from .datasets import TABLES, Dataset, load
from .measurement import SEEDS, Column, Figures, Measurement
from .models import losses, peers
from .models.costs import saved_kilobytes

BUDGETS = {
    "digits": 4000,
    "letter": 10_000,
    "fashion_mnist": 48_000,
    "shuttle": 8000,
    "city_country": 32_000,
    **dict.fromkeys(TABLES, 16_000),
}


class Budgets(Measurement):
    """A size is the largest over the seeds, and a loss is their mean."""

    param_names = ["Data"]
    params = [list(BUDGETS)]
    columns = {
        "file": Column("Default file, kB", ".0f"),
        "bare_file": Column("Without evidence", ".0f"),
        "small_file": Column("With a budget", ".1f"),
        "error": Column("Default's error", ".2%"),
        "small_error": Column("Error with the budget", ".2%"),
        "loss_ratio": Column("Log loss or RMSE over the default's", ".3f"),
    }

    def measure(self, name: str) -> Figures:
        data = load(name)
        full = [data.fitted(seed) for seed in SEEDS]
        small = [data.fitted(seed, max_bytes=BUDGETS[name]) for seed in SEEDS]

        def mean(loss: str, models: list[Any]) -> float:
            return fmean(losses(model, data)[loss] for model in models)

        loss = "rmse" if data.is_regression else "log_loss"
        figures = {
            "file": max(map(saved_kilobytes, full)),
            "bare_file": max(saved_kilobytes(model, False) for model in full),
            "small_file": max(saved_kilobytes(model, False) for model in small),
            "loss_ratio": mean(loss, small) / mean(loss, full),
        }
        if not data.is_regression:
            figures |= {"error": mean("error", full), "small_error": mean("error", small)}
        return figures


def _small_dbl(data: Dataset, step: int) -> tuple[float, float]:
    model = data.fitted(0, max_bytes=(2500, 4000, 6000, 10_000, 20_000, 40_000, None)[step])
    return saved_kilobytes(model, False), data.error(model.predict(data.X_test))


def _few_neighbours(data: Dataset, step: int) -> tuple[float, float]:
    """A random sample of the rows, at a byte for each value and class. The best k is taken."""
    count = len(data.y_train)
    rows = np.random.default_rng(0).permutation(count)[: count * 2**step // 64]
    X, y = data.X_train[rows], data.y_train[rows]
    models = (dbl.KNNClassifier(k).fit(X, y) for k in (1, 3, 5))
    return (X.size + len(y)) / 1000, min(data.error(own.predict(data.X_test)) for own in models)


def _few_trees(data: Dataset, step: int) -> tuple[float, float]:
    model = peers.lightgbm(data).set_params(n_estimators=(1, 2, 5, 10, 20, 50, 100)[step])
    text = model.fit(data.X_train, data.y_train).booster_.model_to_string().encode()
    return len(gzip.compress(text)) / 1000, data.error(model.predict(data.X_test))


def _small_network(data: Dataset, step: int) -> tuple[float, float]:
    """Two hidden layers, whose weights are rounded to float16."""
    scaler, width = StandardScaler().fit(data.X_train), (16, 24, 32, 48, 64, 128, 256)[step]
    with warnings.catch_warnings(action="ignore"):
        model = MLPClassifier((width, width), random_state=0)
        model.fit(scaler.transform(data.X_train), data.y_train)
    arrays, file = [*model.coefs_, *model.intercepts_], io.BytesIO()
    for array in arrays:
        array[:] = array.astype(np.float16)
    np.savez_compressed(file, np.concatenate([own.ravel() for own in arrays]).astype(np.float16))
    return file.tell() / 1000, data.error(model.predict(scaler.transform(data.X_test)))


class Curves(Measurement):
    """Each kind of model on ``letter``, at seven sizes."""

    models = {
        "dbl, without evidence": _small_dbl,
        "k-NN on fewer rows, a byte a value": _few_neighbours,
        "LightGBM with fewer trees, gzipped": _few_trees,
        "Neural network, float16": _small_network,
    }
    param_names = ["Model", "Step"]
    params = [list(models), list(range(7))]
    columns = {"kilobytes": Column("Saved size, kB", ".1f"), "error": Column("Test error", ".2%")}

    def measure(self, model: str, step: int) -> Figures:
        return dict(zip(self.columns, self.models[model](load("letter"), step), strict=True))
