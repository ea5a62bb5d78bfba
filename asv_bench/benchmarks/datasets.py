"""Benchmark data: real sets from the folder that DBL_DATA names, and synthetic ones."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import dbl


@dataclass(frozen=True)
class Dataset:
    X_train: Any
    y_train: Any
    X_test: Any
    y_test: Any
    adjacency: Any = None

    @property
    def metric(self) -> Any:
        return "auto" if self.adjacency is None else dbl.metrics.ShortestPath(self.adjacency)


def load(name: str) -> Dataset:
    """Raise NotImplementedError if the set is absent, which makes asv skip the benchmark."""
    path = Path(os.environ.get("DBL_DATA", ""), f"{name}.npz")
    if "DBL_DATA" not in os.environ or not path.exists():
        raise NotImplementedError(f"set DBL_DATA to a folder that holds {name}.npz")
    with np.load(path, allow_pickle=False) as file:
        adjacency = None
        if "edges" in file:
            shape = (int(file["n_nodes"]),) * 2
            adjacency = sparse.csr_array((file["weights"], tuple(file["edges"].T)), shape)
        train, test = file["X_train"], file["X_test"]
        if train.ndim == 2:  # peers are slow on the small integer types that the files use
            train, test = train.astype(np.float32), test.astype(np.float32)
        return Dataset(train, file["y_train"], test, file["y_test"], adjacency)


def checkerboard(rows: int, random: np.random.Generator) -> tuple[Any, Any]:
    """Standard normal points in the plane, coloured by their unit square."""
    X = random.standard_normal((rows, 2))
    return X, np.floor(X).sum(axis=1).astype(int) % 2
