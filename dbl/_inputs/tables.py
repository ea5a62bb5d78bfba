"""Validated rows whose cells may be numbers, times, text or gaps."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dbl._core import CellKind
from dbl._inputs.strings import pack_strings
from dbl._types import Floats, Integers

_GAP, _NUMBER, _, _TEXT = (1 << kind for kind in CellKind)
_REFUSED_BITS = np.array(
    [0 if known & _TEXT or known == _GAP else 15 & ~(known | _GAP) for known in range(16)], np.uint8
)
"""The kinds of cell that a column refuses, for each set of kinds that it had."""


@dataclass(frozen=True)
class Table:
    """It is indexed by rows, as an array is."""

    values: Floats
    """A number; a time in seconds since 1970; a text's place in ``texts``; or NaN for a gap."""
    kinds: NDArray[np.uint8]
    texts: NDArray[np.object_]
    names: list[Any]
    """Of the columns, for error messages."""

    ndim = 2

    @classmethod
    def of(cls, rows: Any) -> "Table":
        """Take a table, or dense rows of numbers with NaN for a gap."""
        if isinstance(rows, Table):
            return rows
        kinds = np.where(np.isnan(rows), np.uint8(CellKind.gap), np.uint8(CellKind.number))
        names = list(range(rows.shape[1]))
        return cls(np.ascontiguousarray(rows, np.float64), kinds, np.empty(0, object), names)

    @classmethod
    def stacked(cls, parts: list[Any]) -> "Table":
        tables = [cls.of(part).copy() for part in parts]
        starts = np.cumsum([0] + [len(table.texts) for table in tables])
        moved = zip(tables, starts, strict=False)
        values = np.vstack([table.values + start * table.is_text for table, start in moved])
        kinds, texts = [table.kinds for table in tables], [table.texts for table in tables]
        return cls(values, np.vstack(kinds), np.concatenate(texts), tables[0].names)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def is_text(self) -> Any:
        return self.kinds == CellKind.text

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Integers | slice) -> Self:
        values, kinds = (
            np.ascontiguousarray(self.values[rows]),
            np.ascontiguousarray(self.kinds[rows]),
        )
        some = replace(self, values=values, kinds=kinds)
        # Every use packs the texts for the core, so a few rows must not drag all of them along.
        return some.copy() if len(self.texts) > values.size else some

    def copy(self) -> Self:
        """Keep only the texts that these rows have."""
        values, is_text = self.values.copy(), self.is_text
        used, values[is_text] = np.unique(values[is_text].astype(np.int64), return_inverse=True)
        return replace(self, values=values, kinds=self.kinds.copy(), texts=self.texts[used])

    def numbers(self) -> Floats:
        """Return dense rows, with NaN for every other kind of cell."""
        return np.where(self.kinds == CellKind.number, self.values, np.nan)

    def packed(self) -> tuple[Any, ...]:
        """Return the arrays that the core reads."""
        return self.values, self.kinds, *pack_strings(self.texts)


def column_kinds(points: Any) -> Integers | None:
    """Return for each column a bit for each kind of cell in it. None stands for numbers alone."""
    if isinstance(points, Table):
        bits = np.bitwise_or.reduce(np.uint8(1) << points.kinds, axis=0)
    elif isinstance(points, np.ndarray) and points.ndim == 2 and points.dtype.kind == "f":
        bits = np.full(points.shape[1], _NUMBER)
        for column in np.flatnonzero(np.isnan(points[0])):
            bits[column] = _GAP if np.isnan(points[:, column]).all() else _NUMBER
    else:
        return None
    # Any column takes a gap, so a file need not tell that some row had one.
    kinds = np.where(bits == _GAP, _GAP, bits.astype(np.int64) & ~_GAP)
    return None if (kinds == _NUMBER).all() else kinds


def filled_kinds(known: Integers | None, points: Any) -> Integers | None:
    """Give each column that had only gaps the kinds that it has in these further points."""
    if known is None:
        return None
    found = column_kinds(points)
    return np.where(known == _GAP, _NUMBER if found is None else found, known)


def require_known_kinds(points: Any, known: Integers | None, names: list[Any] | None) -> None:
    """Refuse a cell that does not belong in its column. Reading it as a gap would hide a mistake.

    A column that had text, or only gaps, takes anything. Any column takes a gap.
    """
    if known is None and not isinstance(points, Table):
        return
    known = np.full(points.shape[1], _NUMBER) if known is None else known
    if not isinstance(points, Table) and not (_REFUSED_BITS[known] & _NUMBER).any():
        return
    table = Table.of(points if isinstance(points, Table | np.ndarray) else points[:1].toarray())
    is_faulty = _REFUSED_BITS[known] >> table.kinds & 1
    if is_faulty.any():
        row, column = divmod(int(is_faulty.argmax()), table.shape[1])
        kind, value = CellKind(int(table.kinds[row, column])), table.values[row, column]
        shown = repr(table.texts[int(value)][:60]) if kind is CellKind.text else f"a {kind.name}"
        raise ValueError(
            f"column {(names or table.names)[column]!r} of X has {shown} in row {row}, but the "
            f"model was fitted on {'numbers' if known[column] & _NUMBER else 'dates'} there"
        )
