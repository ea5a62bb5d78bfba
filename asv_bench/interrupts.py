"""Print the longest that Ctrl-C would have to wait, during each of several long jobs."""

import signal
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from benchmarks.datasets import curved_classes
from scipy import sparse
from timing import print_header, print_row

import dbl


def longest_wait(job: Callable[[], Any]) -> tuple[float, float]:
    """Python runs a handler exactly when it would raise KeyboardInterrupt."""
    times = [time.perf_counter()]
    signal.signal(signal.SIGALRM, lambda *_: times.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    job()
    signal.setitimer(signal.ITIMER_REAL, 0)
    times.append(time.perf_counter())
    return times[-1] - times[0], float(np.diff(times).max())


def main() -> None:
    random = np.random.default_rng(0)
    (X, y), plane = curved_classes(1_000_000, random), random.random((20_000_000, 2), np.float32)
    outputs, nodes = random.random((20_000, 1000)), np.arange(1_000_000)
    graph = sparse.eye_array(len(nodes), k=1) + sparse.eye_array(len(nodes), k=1000)
    words = [f"{number:x}" for number in random.integers(2**60, size=50_000)]
    drawn = {"parliament": "random", "random_state": 0}
    jobs = {
        "Learned parliament, a million rows": lambda: dbl.KNRClassifier(1000).fit(X, y),
        "Brier election, a million rows": lambda: dbl.KNRClassifier(1000, **drawn).fit(X, y),
        "Groups, a million rows": lambda: dbl.KNRClassifier(1000, rank=3, **drawn).fit(X, y),
        "A subspace of 1,000 outputs": lambda: dbl.KNRRegressor(rank=9, **drawn).fit(
            X[:20_000], outputs
        ),
        "A trace norm, 1,000 outputs": lambda: dbl.KNRRegressor(900, trace_norm=9, **drawn).fit(
            X[:20_000], outputs
        ),
        "Learned parliament, 50,000 strings": lambda: dbl.KNRClassifier(1000).fit(
            words, y[:50_000]
        ),
        "A graph of a million nodes": lambda: dbl.KNRClassifier(
            metric=dbl.metrics.ShortestPath(graph), **drawn
        ).fit(nodes, y),
        "Search of 20 million points": lambda: dbl.Index(plane).query(plane[:200_000], 5),
    }
    print_header("Job", "Time, s", "Longest wait, s")
    for name, job in jobs.items():
        print_row(name, *(f"{seconds:.2f}" for seconds in longest_wait(job)))


if __name__ == "__main__":
    main()
