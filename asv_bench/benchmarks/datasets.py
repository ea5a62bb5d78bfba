"""Real data, from the folder that `make data` fills, or that DBL_DATA names."""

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

FOLDER = Path(os.environ.get("DBL_DATA", Path(__file__).parents[1] / "data"))

REGRESSION_TABLES = ["ames_housing", "california_housing", "diamonds", "bike_sharing", "abalone"]
TABLES = ["adult", "bank_marketing", "credit_scoring", *REGRESSION_TABLES]

WINDOWS = {
    "ucr_SwedishLeaf": 0.02,
    "ucr_FaceAll": 0.03,
    "ucr_FiftyWords": 0.06,
    "ucr_CricketX": 0.1,
    "ucr_MedicalImages": 0.2,
}
"""The warping windows that the UCR archive publishes, as shares of the length."""


@dataclass(frozen=True)
class Dataset:
    """Training and test rows. Labels that are floats make it a regression."""

    X_train: Any
    y_train: Any
    X_test: Any
    y_test: Any
    adjacency: Any = None
    metric: Any = "auto"

    @property
    def is_regression(self) -> bool:
        return self.y_train.dtype.kind == "f"

    def model(self, seed: int) -> Any:
        """Return the default estimator."""
        kind = dbl.KNRRegressor if self.is_regression else dbl.KNRClassifier
        return kind(metric=self.metric, random_state=seed)

    def fitted(self, seed: int, **settings: Any) -> Any:
        return self.model(seed).set_params(**settings).fit(self.X_train, self.y_train)

    def error(self, predicted: Any) -> float:
        """Return the share of wrong classes, or the mean squared error of an output."""
        misses = (predicted - self.y_test) ** 2 if self.is_regression else predicted != self.y_test
        return float(np.mean(misses))

    def resplit(self, seed: int) -> "Dataset":
        """Pool all the rows, and draw a fifth of them at random for the test."""
        import pandas as pd

        join = pd.concat if isinstance(self.X_train, pd.DataFrame) else np.concatenate
        X, y = join([self.X_train, self.X_test]), np.concatenate([self.y_train, self.y_test])
        X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, random_state=seed)
        return replace(self, X_train=X_train, y_train=y_train, X_test=X_test, y_test=y_test)


def load(name: str) -> Dataset:
    """Raise NotImplementedError if the set is absent, which makes asv skip the benchmark.

    ``NAME_sentences`` gives the sentences from which the embeddings ``NAME`` were made.
    """
    if name == "digits":
        X_train, X_test, y_train, y_test = train_test_split(
            *load_digits(return_X_y=True), random_state=0
        )
        return Dataset(X_train.astype(np.float32), y_train, X_test.astype(np.float32), y_test)
    if name in TABLES:
        return _load_table(name)
    with np.load(_find(f"{name.removesuffix('_sentences')}.npz")) as file:
        key = "text" if name.endswith("_sentences") else "X"
        train, test = (_as_points(name, file[f"{key}_{part}"]) for part in ("train", "test"))
        data = Dataset(train, file["y_train"], test, file["y_test"])
        if "edges" in file:
            shape = (int(file["n_nodes"]),) * 2
            edges = sparse.csr_array((file["weights"], tuple(file["edges"].T)), shape)
            return replace(data, adjacency=edges, metric=dbl.metrics.ShortestPath(edges))
    return replace(data, metric=dbl.metrics.DTW(WINDOWS[name])) if name in WINDOWS else data


def _as_points(name: str, stored: Any) -> Any:
    if name.startswith("mol_"):
        return np.unpackbits(stored, axis=1)
    # Peers are slow on the small integer types that the files use.
    return stored.astype(np.float32) if stored.ndim == 2 else stored


def load_out_of_scope(name: str, as_text: bool) -> Any:
    """Return the further queries of a set of intents, which belong to none of them."""
    with np.load(_find(f"{name}.npz")) as file:
        return file["text_out"] if as_text else file["X_out"].astype(np.float32)


def _load_table(name: str) -> Dataset:
    """Return pandas frames with their gaps, and with text columns as categories."""
    import pandas as pd

    # Only an empty cell is a gap: "None" can be a category.
    frame = pd.read_csv(_find(f"{name}.csv.gz"), keep_default_na=False, na_values=[""])
    is_train, target = (frame.pop("split") == "train").to_numpy(), frame.pop("target")
    y = target.to_numpy(float) if name in REGRESSION_TABLES else pd.factorize(target, sort=True)[0]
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
    if not (FOLDER / name).exists():
        raise NotImplementedError(f"{FOLDER} has no {name}; run make data")
    return FOLDER / name
