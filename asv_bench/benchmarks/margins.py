"""Margins of a million sparse rows with a hundred entries each, and their certificate."""

import tracemalloc

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

import dbl

SIZE = 1_000_000


class Margins:
    param_names = ["columns"]
    params = [["sorted", "unsorted"]]
    timeout = 300

    def setup(self, columns: str) -> None:
        random = np.random.default_rng(0)
        strips = np.arange(100, dtype=np.int32) * (SIZE // 100)
        indices = random.integers(SIZE // 100, size=(SIZE, 100), dtype=np.int32)
        indices += strips if columns == "sorted" else random.permutation(strips)
        offsets = np.arange(SIZE + 1, dtype=np.int32) * 100
        self.X = sparse.csr_array(
            (random.random(indices.size), indices.ravel(), offsets), (SIZE, SIZE)
        )
        self.weights = random.standard_normal(SIZE)
        self.y = self.X @ self.weights > 0
        self.time_from_model(columns)

    def time_from_model(self, columns: str) -> None:
        self.profile = dbl.MarginProfile.from_model(self.weights, self.X, self.y, intercept=0.1)

    def time_scipy_and_scikit_learn(self, columns: str) -> None:
        self.X @ self.weights
        row_norms(self.X)

    def time_certify(self, columns: str) -> None:
        self.profile.certify()

    def track_added_megabytes(self, columns: str) -> float:
        tracemalloc.start()
        self.time_from_model(columns)
        self.time_certify(columns)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak / 1e6
