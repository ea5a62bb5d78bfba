"""Benchmark data: real sets from the folder that DBL_DATA names, and synthetic ones."""

import gzip
import json
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import dbl


@dataclass(frozen=True)
class Dataset:
    """Training and test rows. Labels that are floats make it a regression."""

    X_train: Any
    y_train: Any
    X_test: Any
    y_test: Any
    adjacency: Any = None
    given_metric: Any = "auto"

    @property
    def metric(self) -> Any:
        if self.adjacency is None:
            return self.given_metric
        return dbl.metrics.ShortestPath(self.adjacency)

    @property
    def is_regression(self) -> bool:
        return self.y_train.dtype.kind == "f"

    def model(self, seed: int) -> Any:
        """Return the default estimator."""
        kind = dbl.KNRRegressor if self.is_regression else dbl.KNRClassifier
        return kind(metric=self.metric, random_state=seed)

    def error(self, predicted: Any) -> float:
        """Return the share of wrong classes, or the mean squared error of an output."""
        misses = (predicted - self.y_test) ** 2 if self.is_regression else predicted != self.y_test
        return float(np.mean(misses))


def load(name: str) -> Dataset:
    """Raise NotImplementedError if the set is absent, which makes asv skip the benchmark."""
    if name == "digits":
        X_train, X_test, y_train, y_test = train_test_split(
            *load_digits(return_X_y=True), random_state=0
        )
        return Dataset(X_train.astype(np.float32), y_train, X_test.astype(np.float32), y_test)
    path = _find(f"{name}.npz")
    with np.load(path, allow_pickle=False) as file:
        adjacency = None
        if "edges" in file:
            shape = (int(file["n_nodes"]),) * 2
            adjacency = sparse.csr_array((file["weights"], tuple(file["edges"].T)), shape)
        train, test = file["X_train"], file["X_test"]
        if train.ndim == 2:  # peers are slow on the small integer types that the files use
            train, test = train.astype(np.float32), test.astype(np.float32)
        return Dataset(train, file["y_train"], test, file["y_test"], adjacency)


def load_bits(name: str) -> Dataset:
    """Return fingerprints with a column of 0 or 1 for each bit."""
    data = load(name)
    train, test = (np.unpackbits(X.astype(np.uint8), axis=1) for X in (data.X_train, data.X_test))
    return replace(data, X_train=train, X_test=test)


def load_sentences(name: str) -> Dataset:
    """Return the sentences from which a set of embeddings was made."""
    with np.load(_find(f"{name}.npz"), allow_pickle=False) as file:
        return Dataset(file["text_train"], file["y_train"], file["text_test"], file["y_test"])


def load_out_of_scope(name: str, as_text: bool) -> Any:
    """Return the further queries of a set of intents, which belong to none of them."""
    with np.load(_find(f"{name}.npz"), allow_pickle=False) as file:
        return file["text_out"] if as_text else file["X_out"].astype(np.float32)


def load_table(name: str, is_regression: bool) -> Dataset:
    """Return pandas frames with their gaps, and with text columns as categories."""
    import pandas as pd

    # Only an empty cell is a gap: "None" can be a category.
    frame = pd.read_csv(_find(f"{name}.csv.gz"), keep_default_na=False, na_values=[""])
    is_train, target = (frame.pop("split") == "train").to_numpy(), frame.pop("target")
    y = target.to_numpy(float) if is_regression else pd.factorize(target, sort=True)[0]
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude=["number", "bool"]), "category"))
    return Dataset(frame[is_train], y[is_train], frame[~is_train], y[~is_train])


def load_texts(name: str) -> Dataset:
    """Return each row as its list of features: words, or for spelling the words around the gap."""
    with gzip.open(_find(f"{name}.jsonl.gz"), "rt", encoding="utf-8") as file:
        records = [json.loads(line) for line in file]
    parts = []
    for split in ("train", "test"):
        own = [record for record in records if record["split"] == split]
        parts += [
            [_features(record) for record in own],
            np.array([record["label"] for record in own]),
        ]
    return Dataset(*parts)


def _features(record: dict[str, str]) -> list[str]:
    if "text" in record:
        return record["text"].split()
    left, right = (record[side].lower().split() for side in ("left", "right"))
    words = [*["<s>", "<s>", *left][-2:], *[*right, "</s>", "</s>"][:2]]
    spans = [(0, 1), (1, 2), (2, 3), (3, 4), (0, 2), (1, 3), (2, 4), (1, 4)]
    return [f"{first}:{' '.join(words[first:end])}" for first, end in spans]


def _find(name: str) -> Path:
    path = Path(os.environ.get("DBL_DATA", ""), name)
    if "DBL_DATA" not in os.environ or not path.exists():
        raise NotImplementedError(f"set DBL_DATA to a folder that holds {name}")
    return path


def checkerboard(rows: int, random: np.random.Generator) -> tuple[Any, Any]:
    """Standard normal points in the plane, coloured by their unit square."""
    X = random.standard_normal((rows, 2))
    return X, np.floor(X).sum(axis=1).astype(int) % 2


def curved_classes(rows: int, random: np.random.Generator) -> tuple[Any, Any]:
    """Four classes that depend on 4 of 16 standard normal columns."""
    X = random.standard_normal((rows, 16), np.float32)
    return X, (np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] > 0) + 2 * (X[:, 3] > 0)


def rippled_classes(rows: int, random: np.random.Generator) -> tuple[Any, Any]:
    """Two classes with a fine boundary in 4 of 12 standard normal columns."""
    X = random.standard_normal((rows, 12), np.float32)
    return X, np.sin(3 * X[:, 0] * X[:, 1]) + X[:, 2] * X[:, 3] > 0
