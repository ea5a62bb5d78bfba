"""Fit and predict, beside scikit-learn's k-NN where that can read the data."""

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

import dbl

from .datasets import Dataset, checkerboard, load

REAL_SETS = ["letter", "fashion_mnist", "digit_contours", "pubmed", "cora"]


class Classifier:
    param_names = ["data", "model"]
    params = [["checkerboard", *REAL_SETS], ["k-NR", "scikit-learn k-NN"]]
    timeout = 300

    def setup(self, data: str, model: str) -> None:
        random = np.random.default_rng(0)
        if data == "checkerboard":
            self.data = Dataset(*checkerboard(50_000, random), *checkerboard(50_000, random))
        else:
            self.data = load(data)
        if model == "k-NR":
            self.model = dbl.KNRClassifier(metric=self.data.metric, random_state=0)
        elif self.data.X_train.ndim == 2:
            self.model = KNeighborsClassifier(n_jobs=-1)
        else:
            raise NotImplementedError("scikit-learn cannot read strings or graphs")
        self.time_fit(data, model)

    def time_fit(self, data: str, model: str) -> None:
        self.model.fit(self.data.X_train, self.data.y_train)

    def time_predict(self, data: str, model: str) -> None:
        self.model.predict(self.data.X_test)

    def peakmem_fit_and_predict(self, data: str, model: str) -> None:
        self.time_predict(data, model)

    def track_test_error(self, data: str, model: str) -> float:
        return 1 - self.model.score(self.data.X_test, self.data.y_test)

    track_test_error.unit = "share of rows"
