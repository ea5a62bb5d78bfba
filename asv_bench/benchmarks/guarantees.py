"""The guarantees and the explanations of default models: how useful they are, and their cost."""

import warnings
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from .datasets import load, load_out_of_scope, load_sentences, load_table

SEEDS = range(3)


def fitted(name: str) -> tuple[Any, list[Any]]:
    data = load(name)
    return data, [data.model(seed).fit(data.X_train, data.y_train) for seed in SEEDS]


class Letter:
    """Means over three seeds, on the test rows."""

    timeout = 120

    def setup(self) -> None:
        data, self.models = fitted("letter")
        self.X, self.y, self.y_train = data.X_test, data.y_test, data.y_train

    def track_answered_at_one_percent(self) -> float:
        return float(np.mean([model.is_confident(self.X, 0.01) for model in self.models]))

    def track_error_among_the_answers(self) -> float:
        wrong = [(m.predict(self.X) != self.y)[m.is_confident(self.X, 0.01)] for m in self.models]
        return float(np.concatenate(wrong).mean())

    def track_classes_in_a_99_percent_set(self) -> float:
        return float(np.mean([model.predict_set(self.X, 0.99).sum(1) for model in self.models]))

    def track_first_row_has_the_predicted_class(self) -> float:
        found = [model.explain(self.X) for model in self.models]
        return float(np.mean([self.y_train[e.rows[:, 0]] == e.predictions for e in found]))


class Protein:
    """90% intervals. The hardest fifth is that of the widest."""

    timeout = 120

    def setup(self) -> None:
        data, models = fitted("protein_casp")
        lower, upper = np.array([model.predict_interval(data.X_test) for model in models]).T
        self.widths = upper - lower
        self.is_covered = (lower <= data.y_test[:, None]) & (data.y_test[:, None] <= upper)

    def track_width(self) -> float:
        return float(self.widths.mean())

    def track_coverage(self) -> float:
        return float(self.is_covered.mean())

    def track_coverage_of_the_hardest_fifth(self) -> float:
        return float(self.is_covered[self.widths > np.quantile(self.widths, 0.8, axis=0)].mean())


class OutOfScope:
    """The queries of clinc150 that belong to no intent, beside its test queries."""

    param_names = ["points"]
    params = [["embeddings", "sentences"]]
    timeout = 180

    def setup(self, points: str) -> None:
        is_text = points == "sentences"
        self.data = (load_sentences if is_text else load)("clinc150")
        self.strangers = load_out_of_scope("clinc150", is_text)

    def track_auc_of_novelty(self, points: str) -> float:
        data, rows = self.data, np.concatenate([self.data.X_test, self.strangers])
        models = (data.model(seed).fit(data.X_train, data.y_train) for seed in SEEDS)
        is_ordinary = np.arange(len(rows)) < len(data.X_test)
        return float(np.mean([roc_auc_score(is_ordinary, model.novelty(rows)) for model in models]))


class Cost:
    """Each method beside the plain answer: ``predict_proba``, or a regressor's ``predict``."""

    param_names = ["data", "rows", "method"]
    params = [
        ["letter", "adult", "diamonds", "place_names", "clinc150", "protein_casp", "cora"],
        [1, 100, "all"],
        ["plain", "predict_set", "is_confident", "predict_interval", "novelty", "explain"],
    ]

    def setup(self, name: str, rows: Any, method: str) -> None:
        data = load_table(name, name == "diamonds") if name in ("adult", "diamonds") else load(name)
        self.model = data.model(0).fit(data.X_train, data.y_train)
        self.X = data.X_test[: None if rows == "all" else rows]
        if self.method(method) is None:
            raise NotImplementedError
        warnings.simplefilter("ignore")  # a small holdout cannot prove the default error

    def method(self, name: str) -> Any:
        plain = getattr(self.model, "predict_proba", self.model.predict)
        return plain if name == "plain" else getattr(self.model, name, None)

    def time_answers(self, name: str, rows: Any, method: str) -> None:
        self.method(method)(self.X)
