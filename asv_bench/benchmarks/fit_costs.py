"""The time and the memory of a fit, as the rows and the classes grow."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import dbl

from .datasets import load
from .measurement import Column, Figures, Measurement, sized
from .synthetic import curved_classes
from .timing import Job, seconds_and_added_megabytes


def many_rows(rows: int, size: Any) -> Job:
    data = curved_classes(sized(rows), np.random.default_rng(0))
    return partial(dbl.KNRClassifier(size, random_state=0).fit, *data)


def many_classes(rank: int | None) -> Job:
    random = np.random.default_rng(0)
    y = random.integers(10_000, size=200_000)
    X = random.standard_normal((10_000, 64), np.float32)[y]
    X += random.standard_normal(X.shape, np.float32)
    return lambda: dbl.KNRClassifier(rank=rank, random_state=0).fit(X, y).predict(X)


class FitCosts(Measurement):
    jobs: dict[str, Callable[[], Job]] = {
        "100,000 rows, p = 1,000": partial(many_rows, 100_000, 1000),
        "1,000,000 rows, p = 1,000": partial(many_rows, 1_000_000, 1000),
        "1,000,000 rows": partial(many_rows, 1_000_000, "auto"),
        "fashion_mnist, whose rows take 188 MB": lambda: partial(load("fashion_mnist").fitted, 0),
        "10,000 classes": partial(many_classes, None),
        "10,000 classes, rank 16": partial(many_classes, 16),
    }
    param_names = ["Fit"]
    params = [list(jobs)]
    columns = {"time": Column("Time, s", ".1f"), "memory": Column("Added peak MB", ".0f")}

    def measure(self, name: str) -> Figures:
        return dict(zip(self.columns, seconds_and_added_megabytes(self.jobs[name]()), strict=True))
