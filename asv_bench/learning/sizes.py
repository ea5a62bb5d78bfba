"""The tables of docs/small-models.md, and with a file name as argument its picture.

Run it as `python -m learning.sizes picture.png` from asv_bench.
"""

import gzip
import io
import sys
import warnings
from collections.abc import Iterator
from statistics import fmean, geometric_mean
from typing import Any

import numpy as np
from benchmarks.datasets import Dataset, load, load_table
from benchmarks.sizes import BUDGETS, saved_bytes
from matplotlib.figure import Figure
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from timing import print_header, print_row

import dbl

from . import peers
from .measures import SEEDS
from .raw_tables import REGRESSIONS, SETS

TABLE_BUDGET = 16_000

Curve = Iterator[tuple[int, float]]
"""Bytes and errors."""


def fitted(data: Dataset, seed: int, max_bytes: int | None = None) -> Any:
    return data.model(seed).set_params(max_bytes=max_bytes).fit(data.X_train, data.y_train)


def kilobytes(models: list[Any], evidence: bool) -> str:
    return f"{max(saved_bytes(model, evidence) for model in models) / 1000:.0f}"


def report() -> None:
    titles = ("Data", "Default file, kB", "Without evidence")
    print_header(*titles, "Error", "max_bytes", "Error")
    for name in dict(BUDGETS):
        data = load(name)

        def error(models: list[Any], data: Dataset = data) -> str:
            return f"{fmean(data.error(model.predict(data.X_test)) for model in models):.2%}"

        models = [fitted(data, seed) for seed in SEEDS]
        budgets = [budget for other, budget in BUDGETS if other == name]
        errors = [error([fitted(data, seed, budget) for seed in SEEDS]) for budget in budgets]
        sizes = (kilobytes(models, True), kilobytes(models, False), error(models))
        print_row(f"`{name}`", *sizes, "; ".join(f"{n:,}" for n in budgets), "; ".join(errors))
    print_header(*titles, f"Loss within {TABLE_BUDGET:,} bytes, over the default's")
    ratios = []
    for name in SETS:
        data = load_table(name, name in REGRESSIONS)
        full, small = ([fitted(data, seed, n) for seed in SEEDS] for n in (None, TABLE_BUDGET))
        ratios.append(_mean_loss(small, data) / _mean_loss(full, data))
        print_row(f"`{name}`", kilobytes(full, True), kilobytes(full, False), f"{ratios[-1]:.3f}")
    print_row("Geometric mean", "", "", f"{geometric_mean(ratios):.3f}")


def _mean_loss(models: list[Any], data: Dataset) -> float:
    if data.is_regression:
        return fmean(data.error(model.predict(data.X_test)) ** 0.5 for model in models)
    return fmean(log_loss(data.y_test, model.predict_proba(data.X_test)) for model in models)


def _of_dbl(data: Dataset) -> Curve:
    for budget in (2500, 4000, 6000, 10_000, 20_000, 40_000, None):
        model = fitted(data, 0, budget)
        yield saved_bytes(model, False), data.error(model.predict(data.X_test))


def _of_neighbours(data: Dataset) -> Curve:
    """A random sample of the rows, at a byte for each value and class. The best k is taken."""
    order = np.random.default_rng(0).permutation(len(data.y_train))
    for count in len(order) // 2 ** np.arange(7):
        X, y = data.X_train[order[:count]], data.y_train[order[:count]]
        errors = (
            data.error(dbl.KNNClassifier(k).fit(X, y).predict(data.X_test)) for k in (1, 3, 5)
        )
        yield X.size + len(y), min(errors)


def _of_lightgbm(data: Dataset) -> Curve:
    for rounds in (1, 2, 5, 10, 20, 50, 100):
        model = peers.lightgbm(data).set_params(n_estimators=rounds).fit(data.X_train, data.y_train)
        text = model.booster_.model_to_string().encode()
        yield len(gzip.compress(text)), data.error(model.predict(data.X_test))


def _of_networks(data: Dataset) -> Curve:
    """Two hidden layers, whose weights are rounded to float16."""
    scaler = StandardScaler().fit(data.X_train)
    for width in (16, 32, 64, 128, 256):
        with warnings.catch_warnings(action="ignore"):
            model = MLPClassifier((width, width), random_state=0)
            model.fit(scaler.transform(data.X_train), data.y_train)
        arrays, file = [*model.coefs_, *model.intercepts_], io.BytesIO()
        for array in arrays:
            array[:] = array.astype(np.float16)
        np.savez_compressed(file, np.concatenate([a.ravel() for a in arrays]).astype(np.float16))
        yield file.tell(), data.error(model.predict(scaler.transform(data.X_test)))


def picture(path: str) -> None:
    data, figure = load("letter"), Figure((7, 4.2), layout="constrained")
    ax = figure.subplots()
    for label, curve in [
        ("dbl, without evidence", _of_dbl),
        ("k-NN on fewer rows, a byte a value", _of_neighbours),
        ("LightGBM with fewer trees, gzipped", _of_lightgbm),
        ("Neural network, float16", _of_networks),
    ]:
        sizes, errors = np.array(list(curve(data))).T
        ax.loglog(sizes / 1000, 100 * errors, "o-", label=label)
    ax.set(xlabel="Saved size, kB", ylabel="Test error on letter, %")
    ax.set_yticks([2, 3, 5, 10, 20, 40], minor=False)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter("{x:,.0f}")
        axis.set_minor_formatter("")
    ax.grid(alpha=0.3)
    ax.legend(fontsize="small")
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    picture(sys.argv[1])
