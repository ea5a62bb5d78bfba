"""The model of Cousins and Upfal's talk: its error, and the size and the cost of its bounds."""

from functools import partial
from statistics import fmean
from typing import Any

import numpy as np

import dbl

from .datasets import load
from .measurement import Column, Figures, Measurement, mean_figures, sized
from .synthetic import checkerboard
from .timing import seconds

METHODS = [
    *("occam", "pac_bayes", "monte_carlo", "covering", "projection_size", "variance", "counting")
]


def talks_model(size: int, k: int, **settings: Any) -> dbl.KNRClassifier:
    defaults = {"parliament": "random", "weights": "uniform", "loss": "absolute", "holdout": 0}
    return dbl.KNRClassifier(size, k, **defaults | settings)


class Checkerboard(Measurement):
    """The parliament is p further points. The mean of 5 seeds."""

    param_names = ["k, with p = 1,000 k"]
    params = [[1, 2, 5, 10]]
    columns = {"error": Column("Test error", ".1%")}

    def measure(self, k: int) -> Figures:
        errors = []
        for random in map(np.random.default_rng, range(5)):
            model = talks_model(1000 * k, k, parliament=checkerboard(1000 * k, random)[0])
            model.fit(*checkerboard(10_000, random))
            errors.append(1 - model.score(*checkerboard(10_000, random)))
        return {"error": fmean(errors)}


class Tightness(Measurement):
    """Bounds on the error rate for k = 1, as means of 10 seeds."""

    param_names = ["Data"]
    params = [["checkerboard", "shuttle"]]
    columns = {method: Column(f"`{method}`", ".3f") for method in ["holdout", *METHODS]}

    def measure(self, name: str) -> Figures:
        return mean_figures(self._bounds(name, seed) for seed in range(10))

    def _bounds(self, name: str, seed: int) -> Figures:
        if name == "checkerboard":
            size, rows = 1000, checkerboard(10_000, np.random.default_rng(seed))
        else:
            data = load(name)
            size, rows = 200, (data.X_train, data.y_train)
        whole, split = (
            talks_model(size, 1, holdout=share, random_state=seed).fit(*rows) for share in (0, 0.2)
        )
        bounds = {method: whole.certify(method=method).bound for method in METHODS}
        return bounds | {"holdout": split.certify().bound}


class BoundSpeed(Measurement):
    """Each bound's time as a share of the fit's, for a million rows and p = 10,000."""

    param_names = ["k"]
    params = [[1, 5]]
    columns = {
        "closed_form": Column("The slowest closed form", ".1%"),
        "monte_carlo": Column("100 Monte Carlo draws", ".0%"),
    }

    def measure(self, k: int) -> Figures:
        X, y = checkerboard(sized(1_000_000), np.random.default_rng(0))
        model = talks_model(sized(10_000), k, random_state=0)
        fit, certify = seconds(partial(model.fit, X, y)), partial(model.certify, X=X, y=y)
        times = {method: seconds(partial(certify, method=method)) for method in METHODS}
        times["contraction"] = seconds(partial(certify, loss="brier"))
        return {
            "monte_carlo": times.pop("monte_carlo") / fit,
            "closed_form": max(times.values()) / fit,
        }
