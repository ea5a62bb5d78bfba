"""How well streams and Dask learn, beside one fit in memory."""

import io
from typing import Any

import dask.array as da
import numpy as np

import dbl

from .datasets import load, rippled_classes


def _error(model: Any, X: Any, y: Any) -> float:
    return float(1 - model.score(X, y))


def _on_dask(model: Any, X: Any, y: Any, chunk_rows: int, sample_size: int) -> Any:
    chunked = da.from_array(X, (chunk_rows, -1)), da.from_array(y, chunk_rows)
    return dbl.dask.fit(model, *chunked, sample_size=sample_size)


class LetterStream:
    """Test errors."""

    timeout = 300

    def setup(self) -> None:
        self.data = load("letter")

    def _streamed(self, order: Any, size: int) -> float:
        data, model = self.data, dbl.KNRClassifier(random_state=0)
        for first in range(0, len(order), size):
            some = order[first : first + size]
            model.partial_fit(data.X_train[some], data.y_train[some])
        return _error(model, data.X_test, data.y_test)

    def track_one_fit(self) -> float:
        model = dbl.KNRClassifier(random_state=0).fit(self.data.X_train, self.data.y_train)
        return _error(model, self.data.X_test, self.data.y_test)

    def track_shuffled_in_batches_of_100(self) -> float:
        return self._streamed(np.random.default_rng(0).permutation(len(self.data.y_train)), 100)

    def track_sorted_in_batches_of_1000(self) -> float:
        return self._streamed(np.argsort(self.data.y_train, stable=True), 1000)


class NewClass:
    """A saved model that lacks one class gets its rows. Each class has its turn."""

    param_names = ["data"]
    params = [["letter", "fashion_mnist"]]
    timeout = 600

    def setup(self, name: str) -> None:
        data, self.recalls, self.rises = load(name), [], []
        for label in np.unique(data.y_train):
            is_new, is_asked = data.y_train == label, data.y_test == label
            model = dbl.KNRClassifier(random_state=0)
            model.fit(data.X_train[~is_new], data.y_train[~is_new]).save(file := io.BytesIO())
            others = data.X_test[~is_asked], data.y_test[~is_asked]
            changed = dbl.load(io.BytesIO(file.getvalue()))
            changed.partial_fit(data.X_train[is_new], data.y_train[is_new])
            self.recalls.append(changed.score(data.X_test[is_asked], data.y_test[is_asked]))
            self.rises.append(_error(changed, *others) - _error(model, *others))

    def track_mean_recall(self, name: str) -> float:
        return float(np.mean(self.recalls))

    def track_least_recall(self, name: str) -> float:
        return float(np.min(self.recalls))

    def track_mean_rise_in_the_others_error(self, name: str) -> float:
        return float(np.mean(self.rises))

    def track_greatest_rise_in_the_others_error(self, name: str) -> float:
        return float(np.max(self.rises))


class Ripples:
    """Test errors, from 500,000 rows in ten chunks and a sample of 10,000."""

    param_names = ["size"]
    params = [[1000, "auto"]]
    timeout = 300

    def setup(self, size: Any) -> None:
        random, self.model = np.random.default_rng(0), dbl.KNRClassifier(size, random_state=0)
        (self.X, self.y), self.tests = (rippled_classes(n, random) for n in (500_000, 200_000))

    def _in_order(self, order: Any) -> float:
        return _error(
            _on_dask(self.model, self.X[order], self.y[order], 50_000, 10_000), *self.tests
        )

    def track_one_fit(self, size: Any) -> float:
        return _error(self.model.fit(self.X, self.y), *self.tests)

    def track_shuffled(self, size: Any) -> float:
        return self._in_order(slice(None))

    def track_sorted_by_class(self, size: Any) -> float:
        return self._in_order(np.argsort(self.y, stable=True))

    def track_sorted_by_a_column(self, size: Any) -> float:
        return self._in_order(np.argsort(self.X[:, 0]))


class RareClasses:
    """40,000 rows of two classes, and then 20 distant classes of 20 rows. The sample has 2,000."""

    def setup(self) -> None:
        random = np.random.default_rng(0)
        (X, y), centres = rippled_classes(40_000, random), 5 * random.standard_normal((20, 12))
        rare = np.arange(400) % 20
        rows, tests = centres[rare] + 0.5 * random.standard_normal((2, 400, 12))
        model = dbl.KNRClassifier(random_state=0)
        _on_dask(model, np.vstack([X, rows]), np.append(y, 2 + rare), 5000, 2000)
        self.recalls = np.bincount(rare, model.predict(tests) == 2 + rare) / 20

    def track_least_recall(self) -> float:
        return float(self.recalls.min())
