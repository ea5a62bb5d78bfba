"""The longest that Ctrl-C would have to wait, during each of several long jobs."""

import signal
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

import dbl

from .measurement import Column, Figures, Measurement, sized
from .synthetic import curved_classes
from .timing import Job


def fit_rows(**settings: Any) -> Job:
    data = curved_classes(sized(1_000_000), np.random.default_rng(0))
    return partial(dbl.KNRClassifier(1000, random_state=0, **settings).fit, *data)


def fit_outputs(**settings: Any) -> Job:
    random = np.random.default_rng(0)
    model = dbl.KNRRegressor(parliament="random", random_state=0, **settings)
    return partial(model.fit, curved_classes(20_000, random)[0], random.random((20_000, 1000)))


def fit_strings() -> Job:
    random = np.random.default_rng(0)
    words = [f"{number:x}" for number in random.integers(2**60, size=50_000)]
    return partial(dbl.KNRClassifier(1000).fit, words, random.integers(4, size=len(words)))


def fit_graph() -> Job:
    nodes = np.arange(1_000_000)
    graph = sparse.eye_array(len(nodes), k=1) + sparse.eye_array(len(nodes), k=1000)
    model = dbl.KNRClassifier(metric=dbl.metrics.ShortestPath(graph), parliament="random")
    return partial(model.fit, nodes, nodes % 4)


def search() -> Job:
    plane = np.random.default_rng(0).random((20_000_000, 2), np.float32)
    return lambda: dbl.Index(plane).query(plane[:200_000], 5)


class Interrupts(Measurement):
    jobs: dict[str, Callable[[], Job]] = {
        "Brier election, a million rows": partial(fit_rows, parliament="random"),
        "Learned parliament, a million rows": fit_rows,
        "Groups of classes, a million rows": partial(fit_rows, parliament="random", rank=3),
        "A subspace of 1,000 outputs": partial(fit_outputs, rank=9),
        "A trace norm, 1,000 outputs": partial(fit_outputs, n_representatives=900, trace_norm=9),
        "Learned parliament, 50,000 strings": fit_strings,
        "A graph of a million nodes": fit_graph,
        "Search of 20 million points": search,
    }
    param_names = ["Job"]
    params = [list(jobs)]
    columns = {"time": Column("Time, s", ".1f"), "wait": Column("Longest wait, s", ".2f")}

    def measure(self, name: str) -> Figures:
        """Python runs a signal's handler exactly when it would raise KeyboardInterrupt."""
        job = self.jobs[name]()
        times = [time.perf_counter()]
        signal.signal(signal.SIGALRM, lambda *_: times.append(time.perf_counter()))
        signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
        job()
        signal.setitimer(signal.ITIMER_REAL, 0)
        times.append(time.perf_counter())
        return {"time": times[-1] - times[0], "wait": np.diff(times).max()}
