"""Fit and predict with the defaults, beside scikit-learn's k-NN where that can read the data."""

import numpy as np
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import dbl

from .datasets import Dataset, checkerboard, curved_classes, load, load_table


class Models:
    """Arrays, strings and graphs, which need no encoding by the user."""

    param_names = ["data", "model"]
    params = [
        ["checkerboard", "letter", "fashion_mnist", "digit_contours", "pubmed", "protein_casp"],
        ["k-NR", "scikit-learn k-NN"],
    ]
    timeout = 300

    def setup(self, data: str, model: str) -> None:
        random = np.random.default_rng(0)
        if data == "checkerboard":
            self.data = Dataset(*checkerboard(50_000, random), *checkerboard(50_000, random))
        else:
            self.data = load(data)
        if model == "k-NR":
            self.model = self.data.model(0)
        elif self.data.X_train.ndim == 2:
            kind = KNeighborsRegressor if self.data.is_regression else KNeighborsClassifier
            self.model = kind(n_jobs=-1)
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
        return self.data.error(self.model.predict(self.data.X_test))

    track_test_error.unit = "share of rows, or mean squared error"


class RawFrames:
    """pandas frames with text columns, of which california_housing also has gaps."""

    param_names = ["data"]
    params = [["adult", "california_housing"]]
    timeout = 300

    def setup(self, data: str) -> None:
        self.data = load_table(data, is_regression=data == "california_housing")
        self.model = self.data.model(0)
        self.time_fit(data)

    def time_fit(self, data: str) -> None:
        self.model.fit(self.data.X_train, self.data.y_train)

    def time_predict(self, data: str) -> None:
        self.model.predict(self.data.X_test)


class FitByRows:
    """How the time of a fit grows with the rows, for a fixed number of representatives."""

    param_names = ["rows"]
    params = [[100_000, 1_000_000]]
    timeout = 600

    def setup(self, rows: int) -> None:
        self.data = curved_classes(rows, np.random.default_rng(0))

    def time_fit(self, rows: int) -> None:
        dbl.KNRClassifier(1000, random_state=0).fit(*self.data)
