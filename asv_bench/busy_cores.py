"""Print how long each job takes beside a second copy of itself, by default and on one thread.

Run it on two cores, for example under ``taskset -c 0,1``. Arguments select the rows whose names
contain any of them.
"""

import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from multiprocessing.queues import SimpleQueue
from multiprocessing.synchronize import Barrier
from typing import Any

import numpy as np
from benchmarks.contests import normal_rows, subspace_rows
from benchmarks.datasets import curved_classes, load
from scipy import sparse
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits
from timing import print_header, print_row

import dbl

ROUNDS = 3
SECONDS = 0.4
"""How long a job is repeated for in each round."""

Job = Callable[[], Any]


def fit(name: str, **settings: Any) -> Job:
    data = load(name)
    return partial(data.model(0).set_params(**settings).fit, data.X_train, data.y_train)


def predict(n_rows: int) -> Job:
    X, y = curved_classes(n_rows + 3000, np.random.default_rng(0))
    return partial(dbl.KNRClassifier(random_state=0).fit(X[:3000], y[:3000]).predict, X[3000:])


def search(rows: list[Any], algorithm: str = "auto") -> Job:
    return lambda: dbl.Index(rows[0], algorithm=algorithm).query(rows[1], 10)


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


def winnow_predict() -> Job:
    data = load("digits")
    return partial(dbl.Winnow(random_state=0).fit(data.X_train, data.y_train).predict, data.X_train)


JOBS: dict[str, Callable[[], Job]] = {
    "Fit, `digits`": lambda: fit("digits"),
    "Fit, `letter`": lambda: fit("letter"),
    "Fit, `digits`, `rank=2`": lambda: fit("digits", rank=2),
    "Fit, `digits`, k-means, whitened": lambda: fit(
        "digits", parliament="kmeans", metric=dbl.metrics.whitened()
    ),
    "Predict, 10 rows": lambda: predict(10),
    "Predict, 1,000 rows": lambda: predict(1000),
    "Predict, 100,000 rows": lambda: predict(100_000),
    "Query, d = 16, 10,000 x 10": lambda: query(10),
    "Query, d = 16, 10,000 x 500": lambda: query(500),
    "Search, d = 128, 10,000 x 20,000": lambda: search(normal_rows(10_000, 20_000, 128)),
    "Search, cover tree, 100,000 x 2,000": lambda: search(
        subspace_rows(100_000, 2000, 32, 4), "cover_tree"
    ),
    "Margins, 2,000 CSR rows": lambda: margins(*sparse_rows(2000)),
    "Margins, 200,000 CSR rows": lambda: margins(*sparse_rows(200_000)),
    "Margins, 20,000 x 200": lambda: margins(normal_rows(20_000, 0, 200)[0], np.arange(20_000) % 4),
    "Margins, `SVC` of `digits`": kernel_margins,
    "Winnow, fit, 2,000 CSR rows": lambda: partial(
        dbl.Winnow(random_state=0).fit, *sparse_rows(2000)
    ),
    "Winnow, predict, `digits`": winnow_predict,
}


def seconds_per_call(job: Job, barrier: Barrier) -> float:
    """Both copies start together, and repeat the job for equally long."""
    barrier.wait()
    start, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < SECONDS:
        job()
        calls += 1
    return elapsed / calls


def run_copy(names: list[str], barrier: Barrier, results: SimpleQueue) -> None:
    """Put the median times of each job, on one thread and by default."""
    os.setsid()  # Linux shares the cores out by session, as between two terminals.
    for name in names:
        job, times = JOBS[name](), {1: [], None: []}
        for limit in [*times] * ROUNDS:
            with threadpool_limits(limit):
                times[limit].append(seconds_per_call(job, barrier))
        results.put([statistics.median(values) for values in times.values()])


def main() -> None:
    names = [
        name for name in JOBS if not sys.argv[1:] or any(word in name for word in sys.argv[1:])
    ]
    context = multiprocessing.get_context("spawn")
    barrier, results = context.Barrier(2), context.SimpleQueue()
    for _ in range(2):
        context.Process(target=run_copy, args=(names, barrier, results), daemon=True).start()
    print_header("Work", "1 thread, ms", "Default, ms", "Ratio")
    for name in names:
        one, default = np.mean([results.get(), results.get()], axis=0)
        print_row(name, f"{1000 * one:,.2f}", f"{1000 * default:,.2f}", f"{default / one:.2f}")


if __name__ == "__main__":
    main()
