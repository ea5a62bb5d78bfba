"""Margins, for any value of the constant column that carries the intercept."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from dbl._inputs.sequences import read_categories, read_column, refuse_any
from dbl._inputs.strings import holds_strings
from dbl._types import Floats, Integers

CONSTANTS = (1 / 16, 1 / 4, 1.0, 4.0)


@dataclass(frozen=True)
class UnscaledMargins:
    """Each row's gaps, before they are divided by its norm and the ``length`` of the weights.

    A gap is the signed score, or with many classes the lead over a rival divided by the root of 2.
    The norms and the length leave out the intercept, whose constant column is chosen later.
    """

    gaps: Floats
    norms: Floats
    length: float
    intercepts: Floats | None

    def constants(self) -> tuple[float, ...]:
        return (1.0,) if self.intercepts is None else CONSTANTS

    def margins(self, constant: float) -> Floats:
        """Return the margins as rows x rivals. A row or a weight vector of zeros gives 0."""
        norms, length = self.norms, self.length
        if self.intercepts is not None:
            is_tame = norms.max() < 1e150  # hypot is several times slower
            norms = np.sqrt(norms * norms + constant**2) if is_tame else np.hypot(norms, constant)
            length = float(np.hypot(length, linalg.norm(self.intercepts) / constant))
        margins: Floats = self.gaps / np.maximum(norms, 5e-324)[:, None]
        margins /= length or 1
        return np.clip(margins, -1, 1, out=margins)


def gaps_of(scores: Floats, codes: Integers) -> Floats:
    if scores.shape[1] == 1:
        signed: Floats = scores * (2 * codes.astype(np.int8) - 1)[:, None]
        return signed
    is_true_class = np.arange(scores.shape[1]) == codes[:, None]
    rivals = scores[~is_true_class].reshape(len(codes), -1)
    leads: Floats = scores[is_true_class][:, None] - rivals
    return leads * math.sqrt(0.5)


def read_codes(y: Any, rows: int, classes: Any, n_vectors: int) -> Integers:
    """Return each row's place among the classes. Plain weights number them from 0."""
    if y is None:
        raise ValueError("y is needed: a margin is signed by the row's class")
    values = read_categories(read_column(y, "y", rows), "y")
    if classes is None:
        is_signed = n_vectors == 1 and values.dtype.kind in "if" and values.min() < 0
        classes = np.array([-1, 1]) if is_signed else np.arange(max(n_vectors, 2))
    rule = f"the model's classes are {classes}"
    if holds_strings(values) != holds_strings(classes):
        refuse_any(np.ones(rows, bool), values, "y", rule)
    if len(classes) != max(n_vectors, 2):
        raise ValueError(f"the model has {n_vectors} weight vectors for {len(classes)} classes")
    if len(classes) == 2:
        is_second = values == classes[1]
        refuse_any(~is_second & (values != classes[0]), values, "y", rule)
        codes: Integers = is_second.astype(np.int64)
        return codes
    codes = np.searchsorted(classes, values).clip(max=len(classes) - 1)
    refuse_any(classes[codes] != values, values, "y", rule)
    return codes
