"""Training and test rows, in the form that benchmarks/datasets.py reads."""

from typing import Any

import numpy as np

Arrays = dict[str, Any]


def split_rows(count: int, n_train: int | None) -> dict[str, Any]:
    """Return the rows of each part, shuffled.

    An official split trains on the first ``n_train`` rows. Without one, a random fifth is the test.
    """
    order = np.random.default_rng(0).permutation(count)
    is_train = np.arange(count) < round(0.8 * count) if n_train is None else order < n_train
    return {"train": order[is_train], "test": order[~is_train]}


def split(X: Any, y: Any, n_train: int | None = None, **others: Any) -> Arrays:
    """Labels that are not floats are numbered. ``others`` hold a further value for each row."""
    y = np.asarray(y)
    columns = {"X": X, "y": y if y.dtype.kind == "f" else np.unique(y, return_inverse=True)[1]}
    return {
        f"{key}_{part}": np.asarray(values)[rows]
        for part, rows in split_rows(len(y), n_train).items()
        for key, values in (columns | others).items()
    }
