"""The guarantees and the explanations of default models: how useful they are, and their cost."""

import timeit
import warnings
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from .datasets import Dataset, load, load_out_of_scope
from .measurement import SEEDS, Column, Figures, Measurement, mean_figures
from .timing import ROUNDS


class Classes(Measurement):
    """Means over the seeds, each with a random split of its own."""

    param_names = ["Data"]
    params = [["digits", "letter", "banking77"]]
    columns = {
        "answered": Column("Rows answered at `max_error=0.03`", ".1%"),
        "wrong": Column("Error among them", ".2%"),
        "set_size": Column("Classes in a 97% set", ".2f"),
        "coverage": Column("Its coverage", ".1%"),
        "agreement": Column("First explaining row has the predicted class", ".1%"),
    }

    def measure(self, name: str) -> Figures:
        warnings.simplefilter("ignore")  # a small holdout may prove no threshold
        return mean_figures(self._run(load(name).resplit(seed), seed) for seed in SEEDS)

    def _run(self, data: Dataset, seed: int) -> Figures:
        model, X, y = data.fitted(seed), data.X_test, data.y_test
        is_answered, sets, why = (
            model.is_confident(X, 0.03),
            model.predict_set(X, 0.97),
            model.explain(X),
        )
        return {
            "answered": is_answered.mean(),
            "wrong": np.sum(is_answered & (why.predictions != y)) / max(is_answered.sum(), 1),
            "set_size": sets.sum(axis=1).mean(),
            "coverage": (sets & (model.classes_ == y[:, None])).any(axis=1).mean(),
            "agreement": np.mean(data.y_train[why.rows[:, 0]] == why.predictions),
        }


class Intervals(Measurement):
    """Means over the seeds, each with a random split of its own."""

    param_names = ["Data"]
    params = [["protein_casp", "diamonds"]]
    columns = {
        "width": Column("Width of a 90% interval", ",.2f"),
        "coverage": Column("Its coverage", ".1%"),
        "hardest": Column("In the fifth with the widest intervals", ".1%"),
    }

    def measure(self, name: str) -> Figures:
        return mean_figures(self._run(load(name).resplit(seed), seed) for seed in SEEDS)

    def _run(self, data: Dataset, seed: int) -> Figures:
        lower, upper = data.fitted(seed).predict_interval(data.X_test).T
        widths, is_covered = upper - lower, (lower <= data.y_test) & (data.y_test <= upper)
        return {
            "width": widths.mean(),
            "coverage": is_covered.mean(),
            "hardest": is_covered[widths > np.quantile(widths, 0.8)].mean(),
        }


class OutOfScope(Measurement):
    """The queries of clinc150 that belong to no intent, beside its test queries."""

    param_names = ["Data"]
    params = [["clinc150", "clinc150_sentences"]]
    columns = {"auc": Column("AUC of `novelty` for queries out of scope", ".3f")}

    def measure(self, name: str) -> Figures:
        data, strangers = load(name), load_out_of_scope("clinc150", name.endswith("sentences"))
        rows = np.concatenate([data.X_test, strangers])
        is_ordinary = np.arange(len(rows)) < len(data.X_test)
        novelties = (data.fitted(seed).novelty(rows) for seed in SEEDS)
        return {"auc": fmean(roc_auc_score(is_ordinary, values) for values in novelties)}


class Cost(Measurement):
    """Each method's time over that of ``predict_proba``, or of a regressor's ``predict``."""

    methods = ["predict_set", "is_confident", "predict_interval", "novelty", "explain"]
    param_names = ["Data", "Rows"]
    params = [
        ["digits", "letter", "adult", "diamonds", "place_names", "clinc150", "cora"],
        [1, 400],
    ]
    columns = {method: Column(f"`{method}`", ".1f") for method in methods}

    def measure(self, name: str, rows: int) -> Figures:
        warnings.simplefilter("ignore")  # a small holdout cannot prove the default error
        data = load(name)
        model, X = data.fitted(0), data.X_test[:rows]
        calls: dict[str, Any] = {"plain": getattr(model, "predict_proba", model.predict)}
        calls |= {own: getattr(model, own) for own in self.methods if hasattr(model, own)}
        rounds = [
            [timeit.timeit(partial(call, X), number=20) for call in calls.values()]
            for _ in range(ROUNDS)
        ]
        times = dict(zip(calls, np.min(rounds, axis=0), strict=True))
        plain = times.pop("plain")
        return {method: time / plain for method, time in times.items()}
