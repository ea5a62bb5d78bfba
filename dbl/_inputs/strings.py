"""Strings, as str or as bytes."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dbl import _core
from dbl._inputs.arrow import arrow_as_numpy, is_arrow_column
from dbl._inputs.sequences import read_column, require_instances
from dbl._types import Floats, Integers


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
    kind = bytes if len(strings) and isinstance(strings[0], bytes) else str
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
    if len(strings) and isinstance(strings[0], bytes):
        strings = np.array([item.decode(errors="surrogateescape") for item in strings], object)
    return pack_strings(strings)


@cache
def case_folding() -> NDArray[np.uint32]:
    """Return the core's table of the letters beyond ASCII, and of what they are in lower case."""
    letters = (letter for letter in map(chr, range(0x80, 0x1F000)) if letter.casefold() != letter)
    rows = [(letter + letter.casefold()).ljust(4, "\0") for letter in letters]
    return np.array([list(map(ord, row)) for row in rows], np.uint32)


def text_keys(strings: NDArray[np.object_]) -> Floats:
    """Return a hash of each string as an encoder sees it, without its letter case and blanks."""
    return _core.find_keys(pack_texts(strings), 0, _core.Reading.category, case_folding())[1]
