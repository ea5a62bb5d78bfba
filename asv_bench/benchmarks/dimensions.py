"""Problems with many useless columns, many metrics, many outputs or many classes."""

from abc import abstractmethod
from typing import Any

import numpy as np
from sklearn.metrics import adjusted_rand_score

import dbl

from . import synthetic
from .measurement import SEEDS, Column, Figures, Measurement, mean_figures, sized


class _Seeded(Measurement):
    """The means over the seeds."""

    columns = {}

    def measure(self, *case: Any) -> Figures:
        return mean_figures(self.run(np.random.default_rng(seed), seed, *case) for seed in SEEDS)

    @abstractmethod
    def run(self, random: np.random.Generator, seed: int, *case: Any) -> Figures: ...


class NoiseColumns(_Seeded):
    """Two of 202 standard normal columns decide the class."""

    rules = {"linear": synthetic.linear_rule, "XOR": synthetic.xor_rule}
    param_names = ["Rule"]
    params = [list(rules)]
    columns = {
        "error": Column("Error", ".1%"),
        "knn_error": Column("5-NN's error", ".0%"),
        "importance": Column("Importance of the two columns", ".2f"),
    }

    def run(self, random: np.random.Generator, seed: int, rule: str) -> Figures:
        X, tests = np.split(random.standard_normal((sized(15_000), 202)), [sized(10_000)])
        y, truth = map(self.rules[rule], (X, tests))
        model = dbl.KNRClassifier(random_state=seed).fit(X, y)
        return {
            "error": 1 - model.score(tests, truth),
            "knn_error": 1 - dbl.KNNClassifier().fit(X, y).score(tests, truth),
            "importance": model.feature_importances_[:2].sum(),
        }


class NoisyOutputs(_Seeded):
    """500 outputs hold a smooth signal of rank 5 and variance 1, under noise of variance 9."""

    param_names = ["rank"]
    params = [[None, 5, "auto"]]
    columns = {"error": Column("Squared error against the clean signal", ".3f")}

    def run(self, random: np.random.Generator, seed: int, rank: Any) -> Figures:
        signal, X, tests = synthetic.smooth_signal(500, 5, random), *random.random((2, 4000, 2))
        Y = signal(X) + 3 * random.standard_normal((4000, 500))
        model = dbl.KNRRegressor(200, 1, rank=rank, random_state=seed).fit(X, Y)
        return {"error": np.mean((model.predict(tests) - signal(tests)) ** 2)}


class GroupsOfClasses(_Seeded):
    """There are 4 groups of 10 classes. The figures are log losses beyond the best possible."""

    param_names = ["Rows"]
    params = [[2000, 100_000]]
    columns = {
        "full": Column("Full rank", ".3f"),
        "auto": Column('`rank="auto"`', ".3f"),
        "true": Column("`rank=4`", ".3f"),
        "agreement": Column("Rand index of its groups", ".2f"),
    }

    def run(self, random: np.random.Generator, seed: int, rows: int) -> Figures:
        chances, X = synthetic.grouped_classes(4, 10, random), random.random((rows, 2))
        y, tests = synthetic.draw_classes(chances(X), random), random.random((4000, 2))
        truth, figures = chances(tests), {}
        for name, rank in {"full": None, "auto": "auto", "true": 4}.items():
            model = dbl.KNRClassifier(rank=rank, random_state=seed).fit(X, y)
            figures[name] = np.sum(truth * np.log(truth / model.predict_proba(tests))) / len(tests)
        found = model.label_factors_[1].argmax(axis=0)
        return figures | {"agreement": adjusted_rand_score(model.classes_ // 10, found)}


class CostOfChoices(_Seeded):
    """Bounds without a holdout, where a rank or a cover of the metrics lowers them."""

    columns = {
        "counted_metrics": Column("200 orders of Lp near 2, by `counting`", ".3f"),
        "covered_metrics": Column("The same, by `metric_cover`", ".3f"),
        "full_rank": Column("2 groups of 3 classes at full rank, by `counting`", ".3f"),
        "low_rank": Column("The same, at rank 2", ".3f"),
    }

    def run(self, random: np.random.Generator, seed: int) -> Figures:
        settings = {"n_neighbors": 1, "parliament": "random", "holdout": 0, "random_state": seed}
        X = random.standard_normal((2000, 2))
        metrics = dbl.metrics.minkowski_grid(np.linspace(1.99, 2.01, 200))
        model = dbl.KNRClassifier(10, metric=metrics, **settings).fit(X, synthetic.linear_rule(X))
        bounds = [model.certify(method=method).bound for method in ("counting", "metric_cover")]
        X = random.random((sized(100_000), 2))
        y = synthetic.draw_classes(synthetic.grouped_classes(2, 3, random)(X), random)
        for rank in (None, 2):
            model = dbl.KNRClassifier(200, rank=rank, **settings).fit(X, y)
            bounds.append(model.certify(loss="absolute", method="counting").bound)
        return dict(zip(self.columns, bounds, strict=True))
