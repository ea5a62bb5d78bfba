"""How well streams and Dask learn, beside one fit in memory."""

import io
from typing import Any

import dask.array as da
import numpy as np

import dbl

from .datasets import load
from .measurement import Column, Figures, Measurement, sized
from .synthetic import rippled_classes


def _on_dask(model: Any, X: Any, y: Any, chunk_rows: int, sample_size: int) -> Any:
    chunked = da.from_array(X, (chunk_rows, -1)), da.from_array(y, chunk_rows)
    return dbl.dask.fit(model, *chunked, sample_size=sample_size)


class Stream(Measurement):
    """Test errors."""

    param_names = ["Data"]
    params = [["letter"]]
    columns = {
        "one_fit": Column("One fit", ".2%"),
        "shuffled": Column("Shuffled, in batches of 100", ".2%"),
        "sorted": Column("Sorted by class, in batches of 1,000", ".2%"),
    }

    def measure(self, name: str) -> Figures:
        data = load(name)

        def streamed(order: Any, size: int) -> float:
            model = data.model(0)
            for some in np.split(order, range(size, len(order), size)):
                model.partial_fit(data.X_train[some], data.y_train[some])
            return data.error(model.predict(data.X_test))

        return {
            "one_fit": data.error(data.fitted(0).predict(data.X_test)),
            "shuffled": streamed(np.random.default_rng(0).permutation(len(data.y_train)), 100),
            "sorted": streamed(np.argsort(data.y_train, stable=True), 1000),
        }


class NewClass(Measurement):
    """A saved model that lacks one class gets its rows. Each class has its turn."""

    param_names = ["Data"]
    params = [["letter", "fashion_mnist"]]
    columns = {
        "recall": Column("Recall of the new class", ".2f"),
        "least_recall": Column("At worst", ".2f"),
        "rise": Column("Rise in the others' error", ".1%"),
        "greatest_rise": Column("At worst", ".1%"),
        "rise_of_one_fit": Column("The rise under one fit on all rows", ".1%"),
    }

    def measure(self, name: str) -> Figures:
        data, runs = load(name), []
        whole = data.fitted(0)
        for label in np.unique(data.y_train):
            is_new, is_asked = data.y_train == label, data.y_test == label
            model = data.model(0).fit(data.X_train[~is_new], data.y_train[~is_new])
            model.save(file := io.BytesIO())
            changed = dbl.load(io.BytesIO(file.getvalue()))
            changed.partial_fit(data.X_train[is_new], data.y_train[is_new])
            others = data.X_test[~is_asked], data.y_test[~is_asked]
            rises = [model.score(*others) - own.score(*others) for own in (changed, whole)]
            runs.append([changed.score(data.X_test[is_asked], data.y_test[is_asked]), *rises])
        recalls, rises, rises_of_one_fit = np.transpose(runs)
        return {
            "recall": recalls.mean(),
            "least_recall": recalls.min(),
            "rise": rises.mean(),
            "greatest_rise": rises.max(),
            "rise_of_one_fit": rises_of_one_fit.mean(),
        }


class Chunks(Measurement):
    """Test errors, from 500,000 rows in ten chunks and a sample of 10,000."""

    param_names = ["n_representatives"]
    params = [[1000, "auto"]]
    columns = {
        "one_fit": Column("In memory", ".2%"),
        "shuffled": Column("On Dask, shuffled", ".2%"),
        "by_class": Column("Sorted by class", ".2%"),
        "by_column": Column("Sorted by the first column", ".2%"),
    }

    def measure(self, size: Any) -> Figures:
        random, model = np.random.default_rng(0), dbl.KNRClassifier(size, random_state=0)
        (X, y), tests = (rippled_classes(sized(n), random) for n in (500_000, 200_000))

        def in_order(order: Any) -> float:
            return 1 - _on_dask(model, X[order], y[order], len(y) // 10, 10_000).score(*tests)

        return {
            "one_fit": 1 - model.fit(X, y).score(*tests),
            "shuffled": in_order(slice(None)),
            "by_class": in_order(np.argsort(y, stable=True)),
            "by_column": in_order(np.argsort(X[:, 0])),
        }


class RareClasses(Measurement):
    """40,000 rows of two classes, and then 20 distant classes of 20 rows. The sample has 2,000."""

    columns = {"least_recall": Column("Least recall of 20 rare classes", ".2f")}

    def measure(self) -> Figures:
        random = np.random.default_rng(0)
        X, y = rippled_classes(sized(40_000), random)
        centres, rare = 5 * random.standard_normal((20, 12)), np.arange(400) % 20
        rows, tests = centres[rare] + 0.5 * random.standard_normal((2, 400, 12))
        model = dbl.KNRClassifier(random_state=0)
        _on_dask(model, np.vstack([X, rows]), np.append(y, 2 + rare), 5000, 2000)
        return {"least_recall": np.bincount(rare, model.predict(tests) == 2 + rare).min() / 20}
