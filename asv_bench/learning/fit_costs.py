"""The time and memory of a fit: as the rows grow, and beside one exact search by faiss."""

import multiprocessing
from functools import partial
from typing import Any

import numpy as np
from benchmarks.contests import THREADS
from benchmarks.datasets import curved_classes, load
from threadpoolctl import threadpool_limits
from timing import (
    median_seconds,
    milliseconds,
    print_blas_kernels,
    print_header,
    print_row,
    time_and_added_megabytes,
)

import dbl

from .measures import SEEDS


def cost_of_fit(rows: int | None, size: Any = "auto") -> tuple[float, float]:
    """On fashion_mnist, or on this many synthetic rows."""
    if rows is None:
        data = load("fashion_mnist")
        X, y = data.X_train, data.y_train
    else:
        X, y = curved_classes(rows, np.random.default_rng(0))
    with threadpool_limits(THREADS):
        return time_and_added_megabytes(partial(dbl.KNRClassifier(size, random_state=0).fit, X, y))


def cost_in_new_process(rows: int | None, size: Any = "auto") -> tuple[float, float]:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(cost_of_fit, (rows, size))


def report_beside_faiss() -> None:
    import faiss

    try:
        data = load("fashion_mnist")
    except NotImplementedError as reason:
        print(f"\nSkipped: {reason}")
        return
    faiss.omp_set_num_threads(THREADS)
    index = faiss.IndexFlatL2(data.X_train.shape[1])
    index.add(data.X_train)
    print_header("Seed", "faiss, s", "Fit, s", "Fit / faiss", "Predict, ms", "faiss / predict")
    for seed in SEEDS:
        model = data.model(seed)
        jobs = {
            "search": partial(index.search, data.X_test, 5),
            "fit": partial(model.fit, data.X_train, data.y_train),
            "predict": partial(model.predict, data.X_test),
        }
        search, fit, predict = median_seconds(jobs).values()
        times = (f"{search:.1f}", f"{fit:.1f}", f"{fit / search:.2f}", milliseconds(predict))
        print_row(seed, *times, f"{search / predict:.0f}")
    added = cost_in_new_process(None)[1]
    print(f"\nThe fit adds {added:.0f} MB to the {data.X_train.nbytes / 1e6:.0f} MB of the data.")
    print_blas_kernels()


def report_growth() -> None:
    print_header("Rows", "p", "Fit, s", "Added peak MB")
    for rows, size in [(100_000, 1000), (1_000_000, 1000), (1_000_000, "auto")]:
        seconds, added = cost_in_new_process(rows, size)
        print_row(f"{rows:,}", size, f"{seconds:.1f}", f"{added:.0f}")
