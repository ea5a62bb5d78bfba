"""Synthetic data, whose structure is known."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats = NDArray[np.float64]


def normal_rows(n_points: int, n_queries: int, columns: int, dtype: str = "f4") -> list[Any]:
    rows = np.random.default_rng(0).standard_normal((n_points + n_queries, columns), dtype)
    return np.split(rows, [n_points])


def subspace_rows(n_points: int, n_queries: int, columns: int, rank: int) -> list[Any]:
    basis = np.linalg.qr(np.random.default_rng(1).standard_normal((columns, rank)))[0]
    return [(rows @ basis.T).astype("f4") for rows in normal_rows(n_points, n_queries, rank)]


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


def sparse_linear_classes(rows: int, is_sorted: bool) -> tuple[Any, Any, Floats]:
    """Return a square CSR matrix with 100 entries a row, its classes, and their true weights."""
    random = np.random.default_rng(0)
    strips = np.arange(100, dtype=np.int32) * (rows // 100)
    indices = random.integers(rows // 100, size=(rows, 100), dtype=np.int32)
    indices += strips if is_sorted else random.permutation(strips)
    offsets = np.arange(rows + 1, dtype=np.int32) * 100
    X = sparse.csr_array((random.random(indices.size), indices.ravel(), offsets), (rows, rows))
    weights = random.standard_normal(rows)
    return X, X @ weights > 0, weights


def xor_rule(X: Floats) -> NDArray[np.bool_]:
    return X[:, 0] * X[:, 1] > 0


def linear_rule(X: Floats) -> NDArray[np.bool_]:
    return X[:, 0] + X[:, 1] > 0


def smooth_signal(
    outputs: int, rank: int, random: np.random.Generator
) -> Callable[[Floats], Floats]:
    """Waves on the unit square, mixed so that the outputs have a mean variance of 1."""
    waves = np.pi * random.standard_normal((2, rank))
    phases, basis = 2 * np.pi * random.random(rank), random.standard_normal((rank, outputs))

    def raw(X: Floats) -> Floats:
        return np.sin(X @ waves + phases) @ basis

    unit = np.sqrt(raw(random.random((2000, 2))).var(axis=0).mean())
    return lambda X: raw(X) / unit


def grouped_classes(
    groups: int, size: int, random: np.random.Generator
) -> Callable[[Floats], Floats]:
    """A point of the unit square sets the chance of each group, and a group that of its classes.

    Class y is in group y // size.
    """
    centres, within = random.random((groups, 2)), random.dirichlet(np.full(size, 5), groups)

    def chances(X: Floats) -> Floats:
        affinities = np.exp(-12 * ((X[:, None] - centres) ** 2).sum(axis=2))
        shares = affinities / affinities.sum(axis=1, keepdims=True)
        return (shares[:, :, None] * within).reshape(len(X), -1)

    return chances


def draw_classes(chances: Floats, random: np.random.Generator) -> NDArray[np.int64]:
    return (random.random((len(chances), 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
