"""The parts of an encoder for categories and for free text."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dbl import _core
from dbl._core import CellKind, Reading
from dbl._grids import to_bits
from dbl._inputs.matrices import as_dense
from dbl._model.encoder import Part
from dbl._types import Floats, Integers

MOST_KEYS = 2**14
"""A part keeps its most frequent keys, since the map has a row for each."""
WEIGHT_BITS = 5

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY = r"\d\d?(st|nd|rd|th)?"
_DATES = (
    r"\d\d?[-/]\d\d?[-/]\d\d(\d\d)?",
    r"\d\d?\.\d\d?\.\d{4}",
    r"\d{4}[-./]\d\d?[-./]\d\d?",
    rf"{_DAY}[- ]?{_MONTH}\.?,?[- ]?\d\d(\d\d)?",
    rf"{_MONTH}\.? {_DAY},? \d{{4}}",
)
_OTHER_DATE = re.compile(rf"\s*([a-z]+,? )?({'|'.join(_DATES)})([ ,t].{{0,24}})?", re.IGNORECASE)
_OTHER_NUMBER = re.compile(
    r"\s*-?[$€£¥]? ?-?(\d{1,3}([, ]\d{3})+(\.\d+)?|\d{1,3}(\.\d{3})+,\d+|\d+([.,]\d+)?) ?[%€]?\s*"
)


@dataclass(frozen=True)
class KeyCounter:
    """Finds the keys that are frequent in one column of some examples."""

    packed: Any
    column: int
    groups: Integers | None
    least_count: int
    folding: NDArray[np.uint32]
    most_keys: int

    def frequent(self, reading: Reading) -> tuple[Floats, Any]:
        """Return ascending keys, and a CSR array of which examples have each.

        A key of a single group is left out however often it occurs, as it identifies that group.
        """
        offsets, found = _core.find_keys(self.packed, self.column, reading, self.folding)
        keys, places, counts = np.unique(found, return_inverse=True, return_counts=True)
        if self.groups is not None:
            owners, some_owner = np.repeat(self.groups, np.diff(offsets)), np.empty(len(keys), int)
            some_owner[places] = owners
            counts *= np.bincount(places, owners != some_owner[places], len(keys)) > 0
        kept = np.argsort(-counts, kind="stable")[: self.most_keys]
        kept = np.sort(kept[counts[kept] >= self.least_count])
        shape = (len(offsets) - 1, len(keys))
        return keys[kept], sparse.csr_array((np.ones(len(found)), places, offsets), shape)[:, kept]

    def category_part(self) -> tuple[Part | None, Any]:
        """Return it unless all cells would be alike, and mark the examples whose key is rare."""
        keys, members = self.frequent(Reading.category)
        is_rare = np.diff(members.indptr) == 0
        has_gaps = CellKind.gap in keys or is_rare.sum() >= self.least_count
        keys = np.union1d(keys, [CellKind.gap])
        return Part(self.column, Reading.category, keys) if len(
            keys
        ) + has_gaps > 2 else None, is_rare

    def text_parts(self, lengths: Integers, truth: Any = None) -> list[Part]:
        """Return n-grams, and positions if most texts are equally long, as those of codes are.

        Given the ``truth``, a part must predict it. That leaves out a column of identifiers.
        """
        is_aligned = np.unique(lengths, return_counts=True)[1].max() > 0.8 * len(lengths)
        parts = []
        for reading in (Reading.ngrams, Reading.positions)[: 1 + is_aligned]:
            keys, members = self.frequent(reading)
            weights = 1 + np.log(members.shape[0] / members.sum(axis=0))  # rare keys say more
            if len(keys) > 1 and (
                truth is None or _predicts(members * weights, truth, self.groups)
            ):
                parts.append(Part(self.column, reading, keys, to_bits(weights, WEIGHT_BITS)))
        return parts


def _predicts(features: Any, truth: Any, groups: Integers | None) -> bool:
    """Test whether the features' covariances with the truth in one half foretell the other half."""
    units = (
        np.arange(truth.shape[0]) if groups is None else np.unique(groups, return_inverse=True)[1]
    )
    features, is_first = sparse.csr_array(features), units % 2 == 0
    if is_first.all():
        return False
    columns = np.argsort(-(truth * truth).sum(axis=0), kind="stable")[:32]
    first, second = (as_dense(truth[half][:, columns]) for half in (is_first, ~is_first))
    foretold = features[~is_first] @ (features[is_first].T @ (first - first.mean(axis=0)))
    gains = np.sum((foretold - foretold.mean(axis=0)) * (second - second.mean(axis=0)), axis=1)
    gains = np.bincount(units[~is_first], gains)  # the rows of a group are one witness
    return bool(gains.sum() > 3 * np.sqrt(np.sum(gains**2)))


def refuse_other_spellings(texts: Any, name: Any, has_numbers: bool) -> None:
    """Refuse dates and amounts that would otherwise pass for categories, and lose their order.

    Runs of digits that are too long to be read as numbers are codes, if all are equally long and
    no other cell of the column is a number.
    """
    sample = texts[:200]
    if not has_numbers and len(set(map(len, sample))) == 1 and all(map(str.isdigit, sample)):
        return
    for pattern, least, noun, advice in [
        (_OTHER_DATE, 3, "dates", "a date type, or write them as year-month-day"),
        (_OTHER_NUMBER, 20, "numbers", "a numeric type"),
    ]:
        matches = list(filter(pattern.fullmatch, sample))
        if len(matches) >= max(least, 0.9 * len(sample)):
            raise ValueError(
                f"column {name!r} of X holds {noun} such as {matches[0]!r}, whose spelling depends "
                f"on the country; convert them to {advice}"
            )
