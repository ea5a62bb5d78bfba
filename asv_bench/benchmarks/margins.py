"""Margin bounds on real data, Winnow beside the perceptron, and the cost of a certificate."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Perceptron
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import dbl

from .datasets import Dataset, load, load_texts
from .measurement import SEEDS, Column, Figures, Measurement, mean_figures, sized
from .synthetic import sparse_linear_classes
from .timing import seconds_and_added_megabytes, warm_seconds


def on_tokens(classifier: Any) -> Any:
    return make_pipeline(CountVectorizer(analyzer=list, binary=True), classifier)


def texts(name: str, rows: int | None = None) -> tuple[Any, Dataset]:
    data = load_texts(name)
    some = Dataset(data.X_train[:rows], data.y_train[:rows], data.X_test, data.y_test)
    return on_tokens(LogisticRegression(C=0.1)), some


def footwear() -> tuple[Any, Dataset]:
    data, is_footwear = load("fashion_mnist"), partial(np.isin, test_elements=[5, 7, 9])
    train = data.X_train[:5000] / 255, is_footwear(data.y_train[:5000])
    return SVC(C=0.1, gamma=0.01), Dataset(*train, data.X_test / 255, is_footwear(data.y_test))


def zeros() -> tuple[Any, Dataset]:
    data = load("digits")
    return SVC(gamma=0.001), Dataset(data.X_train, data.y_train == 0, data.X_test, data.y_test == 0)


class MarginBounds(Measurement):
    """The bound with a prior is a mean over the seeds."""

    cases = {
        "digits, zero or not, RBF": zeros,
        "fashion_mnist, footwear or not, RBF": footwear,
        "spelling_their_there, 1,000 rows": partial(texts, "spelling_their_there", 1000),
        "spelling_their_there, 2,000 rows": partial(texts, "spelling_their_there", 2000),
        "spelling_their_there": partial(texts, "spelling_their_there"),
        "spelling_then_than": partial(texts, "spelling_then_than"),
        "movie_reviews": partial(texts, "movie_reviews"),
    }
    param_names = ["Data"]
    params = [list(cases)]
    columns = {
        "error": Column("Test error", ".3f"),
        "margin": Column("`margin`", ".3f"),
        "with_prior": Column("With a prior", ".3f"),
        "projection": Column("`projection`", ".3f"),
        "published": Column("The slides", ".3f"),
    }

    def measure(self, name: str) -> Figures:
        estimator, data = self.cases[name]()
        rows = data.X_train, data.y_train
        splits = [
            dbl.MarginProfile.with_learned_prior(estimator, *rows, random_state=seed)
            for seed in SEEDS
        ]
        profile = dbl.MarginProfile.from_model(splits[0].model, *rows)
        return {
            "error": data.error(splits[0].model.predict(data.X_test)),
            "margin": profile.certify().bound,
            "with_prior": np.mean([split.certify().bound for split in splits]),
            "projection": profile.certify(method="projection").bound,
            "published": dbl.bounds.published.projection_profile(profile.margins),
        }


class WinnowPuzzle(Measurement):
    """Does Winnow win with worse margins? Each figure is a mean of 10 seeds."""

    learners = {"Perceptron": Perceptron, "Winnow": dbl.Winnow}
    param_names = ["Data", "Learner"]
    params = [["spelling_their_there", "spelling_then_than"], list(learners)]
    columns = {
        "median": Column("Median margin", ".3f"),
        "low": Column("Lowest tenth", ".3f"),
        "bound": Column("Bound", ".3f"),
        "error": Column("Test error", ".3f"),
    }

    def measure(self, name: str, learner: str) -> Figures:
        data, kind = load_texts(name), self.learners[learner]
        return mean_figures(self._run(on_tokens(kind(random_state=s)), data) for s in range(10))

    def _run(self, model: Any, data: Dataset) -> Figures:
        model.fit(data.X_train, data.y_train)
        profile = dbl.MarginProfile.from_model(model, data.X_train, data.y_train)
        return {
            "median": np.median(profile.margins),
            "low": np.quantile(profile.margins, 0.1),
            "bound": profile.certify().bound,
            "error": data.error(model.predict(data.X_test)),
        }


class CertificateCost(Measurement):
    """On a million sparse rows. ``speed.Peers`` has the time of their margins."""

    columns = {
        "time": Column("`certify`, ms", ".0f"),
        "memory": Column("Added peak MB, with `from_model`", ".0f"),
    }

    def measure(self) -> Figures:
        X, y, weights = sparse_linear_classes(sized(1_000_000), is_sorted=True)
        profile = partial(dbl.MarginProfile.from_model, weights, X, y, intercept=0.1)
        memory = seconds_and_added_megabytes(lambda: profile().certify())[1]
        return {"time": 1000 * warm_seconds(profile().certify), "memory": memory}
