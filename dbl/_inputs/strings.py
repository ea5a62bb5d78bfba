"""Strings, as str or as bytes."""

from collections.abc import Iterable
from functools import cache
from itertools import chain
from typing import Any
from unicodedata import decomposition, normalize

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dbl import _core
from dbl._inputs.arrow import arrow_as_numpy, is_arrow_column
from dbl._inputs.sequences import read_column, require_instances
from dbl._types import Floats, Integers

FOLDING_WIDTH = 5
"""A letter, and the most symbols that it can fold into."""


def holds_strings(data: Any) -> bool:
    """Tell a column with strings in it from anything else, without converting a table."""
    if isinstance(data, str | bytes):
        return True
    if isinstance(data, list | tuple):
        is_column = len(data) > 0 and isinstance(data[0], list | tuple) and len(data[0]) == 1
        return _any_string(np.array(data, dtype=object).flat if is_column else data)
    is_column = data.shape[1:] in [(), (1,)] if hasattr(data, "shape") else is_arrow_column(data)
    if sparse.issparse(data) or not is_column:
        return False
    values = np.asarray(arrow_as_numpy(data))
    return values.dtype.kind in "UST" or (values.dtype.kind == "O" and _any_string(values.flat))


def _any_string(values: Any) -> bool:
    return any(issubclass(kind, str | bytes) for kind in set(map(type, values)))


def read_strings(data: Any, name: str) -> NDArray[np.object_]:
    strings = read_column(data, name).astype(object, copy=False)
    kind = bytes if holds_bytes(strings) else str
    require_instances(strings, kind, name, "the points must be all str or all bytes")
    if max(map(len, strings), default=0) > _core.max_points:
        place = int(np.argmax([len(string) for string in strings]))
        size = len(strings[place])
        raise ValueError(f"{name}[{place}] has {size:,} symbols; the limit is {_core.max_points:,}")
    return strings


def pack_strings(strings: NDArray[np.object_]) -> tuple[Integers, NDArray[np.uint32]]:
    """Return offsets and symbols. NumPy's own string types would drop trailing NULs."""
    items = strings.tolist()
    offsets = np.zeros(len(items) + 1, dtype=np.int64)
    np.add.accumulate(np.fromiter(map(len, items), np.int64, len(items)), out=offsets[1:])
    if items and isinstance(items[0], bytes):
        return offsets, np.frombuffer(b"".join(items), np.uint8).astype(np.uint32)
    encoded = "".join(items).encode("utf-32-le", "surrogatepass")
    return offsets, np.frombuffer(encoded, "<u4").astype(np.uint32, copy=False)


def pack_texts(strings: NDArray[np.object_]) -> tuple[Integers, NDArray[np.uint32]]:
    """Do the same for an encoder, to which bytes are UTF-8."""
    return pack_strings(decoded(strings) if holds_bytes(strings) else strings)


def holds_bytes(strings: NDArray[np.object_]) -> bool:
    return len(strings) > 0 and isinstance(strings[0], bytes)


def decoded(strings: NDArray[np.object_]) -> NDArray[np.object_]:
    """Read bytes as UTF-8. A byte that does not fit becomes a surrogate of its own."""
    return np.array([item.decode(errors="surrogateescape") for item in strings], object)


def fold(text: str) -> str:
    """Return the text in lower case and with its accents split off, as Unicode matches texts."""
    return normalize("NFD", normalize("NFD", text).casefold())


@cache
def folding_table() -> NDArray[np.uint32]:
    """Return the core's table of the letters beyond ASCII that ``fold`` changes.

    Hangul is left out, as the core joins its letters into syllables by arithmetic.
    """
    letters = map(chr, chain(range(0x80, 0xAC00), range(0xD7A4, 0x1F000), range(0x2F800, 0x2FA20)))
    candidates = (own for own in letters if own.casefold() != own or decomposition(own))
    rows = [(own + fold(own)).ljust(FOLDING_WIDTH, "\0") for own in candidates if fold(own) != own]
    return np.frombuffer("".join(rows).encode("utf-32-le"), "<u4").reshape(-1, FOLDING_WIDTH)


def folding_for(texts: Iterable[str], is_whole: bool = False) -> NDArray[np.uint32]:
    """Return the rows of that table which can lead to a piece of these texts, or to a whole one."""
    alphabet = list(map(ord, set(fold("".join(set("".join(texts))))) - {"\0"}))
    table = folding_table() if alphabet else np.empty((0, FOLDING_WIDTH), np.uint32)
    is_known = np.isin(table[:, 1:], alphabet)
    is_kept = (is_known | (table[:, 1:] == 0)).all(axis=1) if is_whole else is_known.any(axis=1)
    rows: NDArray[np.uint32] = table[is_kept]
    return rows


def text_keys(strings: NDArray[np.object_]) -> Floats:
    """Return a hash of each string as an encoder sees it: folded, and without blanks around it."""
    return _core.find_keys(pack_texts(strings), 0, _core.Reading.category, folding_table())[1]
