"""Synthetic problems whose structure is known, with many useless columns or many outputs."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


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
