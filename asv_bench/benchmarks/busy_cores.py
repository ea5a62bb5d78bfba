"""How long a job takes beside a second copy of itself. Run it on two cores."""

import multiprocessing
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from threading import Barrier
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import dbl

from .datasets import load
from .measurement import SEEDS, Column, Figures, Measurement, mean_figures
from .speed import search
from .synthetic import curved_classes, normal_rows, subspace_rows
from .timing import Job

SECONDS = 0.4
"""How long a job is repeated for in each round."""


def fit(name: str, **settings: Any) -> Job:
    return partial(load(name).fitted, 0, **settings)


def predict(n_rows: int) -> Job:
    X, y = curved_classes(n_rows + 3000, np.random.default_rng(0))
    return partial(dbl.KNRClassifier(random_state=0).fit(X[:3000], y[:3000]).predict, X[3000:])


def query(n_queries: int) -> Job:
    points, queries = normal_rows(10_000, n_queries, 16)
    return partial(dbl.Index(points).query, queries, 10)


def sparse_rows(n_rows: int) -> tuple[Any, Any]:
    X = sparse.random_array((n_rows, 1000), density=0.02, format="csr", rng=0)
    return X, X[:, :500].argmax(axis=1) % 4


def margins(X: Any, y: Any) -> Job:
    weights = np.random.default_rng(0).standard_normal((4, X.shape[1]))
    return partial(dbl.MarginProfile.from_model, weights, X, y)


def kernel_margins() -> Job:
    data = load("digits")
    X, y = data.X_train, data.y_train % 2
    return partial(dbl.MarginProfile.from_model, SVC(gamma=1e-3).fit(X, y), X, y)


JOBS: dict[str, Callable[[], Job]] = {
    "Query, d = 16, 10,000 x 500": partial(query, 500),
    "Search, d = 128, 10,000 x 20,000": lambda: partial(search, *normal_rows(10_000, 20_000, 128)),
    "Search, cover tree, 100,000 x 2,000": lambda: partial(
        search, *subspace_rows(100_000, 2000, 32, 4), algorithm="cover_tree"
    ),
    "Fit, digits": partial(fit, "digits"),
    "Fit, letter": partial(fit, "letter"),
    "Fit, digits, rank 2": partial(fit, "digits", rank=2),
    "Fit, digits, k-means, whitened": partial(
        fit, "digits", parliament="kmeans", metric=dbl.metrics.whitened()
    ),
    "Predict, 1,000 rows": partial(predict, 1000),
    "Predict, 100,000 rows": partial(predict, 100_000),
    "Margins, 2,000 CSR rows": lambda: margins(*sparse_rows(2000)),
    "Margins, 200,000 CSR rows": lambda: margins(*sparse_rows(200_000)),
    "Margins, SVC of digits": kernel_margins,
    "Winnow, fit, 2,000 CSR rows": lambda: partial(
        dbl.Winnow(random_state=0).fit, *sparse_rows(2000)
    ),
}


def milliseconds_per_call(job: Job, barrier: Barrier) -> float:
    """Both copies start together, and repeat the job for equally long."""
    barrier.wait()
    start, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < SECONDS:
        job()
        calls += 1
    return 1000 * elapsed / calls


def run_copy(work: str, barrier: Barrier) -> Figures:
    os.setsid()  # Linux shares the cores out by session, as between two terminals.
    job, times = JOBS[work](), {"one_thread": [], "default": []}
    for _ in SEEDS:
        for values, limit in zip(times.values(), (1, None), strict=True):
            with threadpool_limits(limit):
                values.append(milliseconds_per_call(job, barrier))
    return {name: statistics.median(values) for name, values in times.items()}


class BusyCores(Measurement):
    param_names = ["Work"]
    params = [list(JOBS)]
    columns = {
        "one_thread": Column("1 thread, ms", ",.2f"),
        "default": Column("Default, ms", ",.2f"),
        "ratio": Column("Ratio", ".2f"),
    }

    def measure(self, work: str) -> Figures:
        context = multiprocessing.get_context("fork")
        with context.Manager() as manager, ProcessPoolExecutor(2, context) as pool:
            times = mean_figures(pool.map(run_copy, [work] * 2, [manager.Barrier(2)] * 2))
        return times | {"ratio": times["default"] / times["one_thread"]}
