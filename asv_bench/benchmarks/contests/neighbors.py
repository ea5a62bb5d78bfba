"""dbl.neighbors against the scikit-learn classes that it replaces."""

from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier

import dbl

from ..datasets import load
from .contest import CHECKED, Contest


def classifier(name: str, k: int = 5) -> Contest:
    """Fit and predict. The oracle breaks ties in distance by index, as dbl does."""
    data = load(name)

    def run(kind: Any) -> Any:
        return kind(k).fit(data.X_train, data.y_train).predict(data.X_test)

    def check(predicted: Any) -> None:
        rows = np.unique(np.linspace(0, len(predicted) - 1, CHECKED).astype(int))
        nearest = np.argsort(cdist(data.X_test[rows], data.X_train), axis=1, kind="stable")[:, :k]
        classes, codes = np.unique(data.y_train, return_inverse=True)
        winners = [np.bincount(votes).argmax() for votes in codes[nearest]]
        np.testing.assert_array_equal(predicted[rows], classes[winners])

    return Contest(
        lambda: run(dbl.neighbors.KNeighborsClassifier), lambda: run(KNeighborsClassifier), check
    )
