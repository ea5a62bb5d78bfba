"""The parts that the format is declared in. Each writes a value, and checks it on reading."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from dbl._inputs.matrices import csr_arrays

MOST_ROWS = 2**40


@dataclass
class Arrays:
    """The arrays of one file, which its header refers to by name."""

    by_name: dict[str, Any] = field(default_factory=dict)
    _names: dict[int, tuple[str, Any]] = field(default_factory=dict)

    def add(self, array: Any, name: str) -> str:
        """An array that is met again, such as a graph's, is stored once."""
        if id(array) not in self._names:
            self._names[id(array)] = (name, array)
            self.by_name[name] = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
        return self._names[id(array)][0]


class Codec(NamedTuple):
    """How one kind of value becomes JSON and arrays, and how it comes back."""

    write: Callable[[Any, Arrays, str], Any]
    """The string is the value's path, which names its arrays."""
    read: Callable[[Any, Arrays], Any]


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def _scalar(convert: Callable[[Any], Any], is_valid: Callable[[Any], bool], kind: str) -> Codec:
    def read(node: Any, arrays: Arrays) -> Any:
        require(is_valid(node), f"{node!r:.40} is not {kind}")
        return node

    return Codec(lambda value, arrays, name: convert(value), read)


def count(least: int = 0, most: int = MOST_ROWS) -> Codec:
    kind = f"an integer from {least} to {most}"
    return _scalar(int, lambda node: type(node) is int and least <= node <= most, kind)


def option(*names: str) -> Codec:
    return _scalar(str, lambda node: node in names, f"one of {names}")


def mapped(codec: Codec, split: Callable[[Any], Any], make: Callable[[Any], Any]) -> Codec:
    return Codec(
        lambda value, arrays, name: codec.write(split(value), arrays, name),
        lambda node, arrays: make(codec.read(node, arrays)),
    )


def number(least: float = 0, most: float = np.finfo(float).max) -> Codec:
    """JSON has no infinity, so that is the string "inf"."""

    def is_valid(node: Any) -> bool:
        return (node == "inf" or type(node) in (int, float)) and least <= float(node) <= most

    written = _scalar(
        lambda value: "inf" if value == math.inf else float(value),
        is_valid,
        f"from {least} to {most}",
    )
    return mapped(written, float, float)


def member(options: Any) -> Codec:
    return mapped(option(*options.__members__), lambda value: value.name, options.__getitem__)


def optional(codec: Codec) -> Codec:
    return Codec(
        lambda value, arrays, name: None if value is None else codec.write(value, arrays, name),
        lambda node, arrays: None if node is None else codec.read(node, arrays),
    )


def sequence(codec: Codec) -> Codec:
    """Read as a tuple."""

    def read(node: Any, arrays: Arrays) -> tuple[Any, ...]:
        require(type(node) is list, "a list is expected")
        return tuple(codec.read(item, arrays) for item in node)

    return Codec(
        lambda values, arrays, name: [
            codec.write(item, arrays, f"{name}.{i}") for i, item in enumerate(values)
        ],
        read,
    )


def record(
    make: Callable[..., Any], split: Callable[[Any], Any] | None = None, /, **fields: Codec
) -> Codec:
    """``make`` takes the fields in order. ``split`` gives them, unless they are attributes."""

    def write(value: Any, arrays: Arrays, name: str) -> dict[str, Any]:
        parts = [getattr(value, key) for key in fields] if split is None else split(value)
        pairs = zip(fields.items(), parts, strict=True)
        return {key: codec.write(part, arrays, f"{name}.{key}") for (key, codec), part in pairs}

    def read(node: Any, arrays: Arrays) -> Any:
        parts = []
        for key, codec in fields.items():
            require(type(node) is dict and key in node, f"{key} is missing")
            try:
                parts.append(codec.read(node[key], arrays))
            except ValueError as error:
                raise ValueError(f"{key}: {error}") from None
        return make(*parts)

    return Codec(write, read)


def fields(**codecs: Codec) -> Codec:
    """A record for a plain tuple."""
    return record(lambda *parts: parts, tuple, **codecs)


def checked(codec: Codec, is_valid: Callable[[Any], Any], fault: str) -> Codec:
    def make(value: Any) -> Any:
        require(is_valid(value), fault)
        return value

    return mapped(codec, lambda value: value, make)


def union(name_of: Callable[[Any], str], **kinds: Codec) -> Codec:
    """Of records, told apart by their key "type"."""

    def write(value: Any, arrays: Arrays, name: str) -> Any:
        kind = name_of(value)
        return {"type": kind, **kinds[kind].write(value, arrays, name)}

    def read(node: Any, arrays: Arrays) -> Any:
        require(type(node) is dict and node.get("type") in kinds, "its type is unknown")
        return kinds[node["type"]].read(node, arrays)

    return Codec(write, read)


def _read_any_array(node: Any, arrays: Arrays) -> Any:
    require(type(node) is str and node in arrays.by_name, f"the array {node!r:.60} is missing")
    return arrays.by_name[node]


ANY_ARRAY = Codec(lambda value, arrays, name: arrays.add(value, name), _read_any_array)


def array(dtypes: Collection[str], ndim: int, least: float, most: float) -> Codec:
    def is_valid(values: Any) -> bool:
        is_typed = values.dtype.str[1:] in dtypes and values.dtype.isnative and values.ndim == ndim
        return is_typed and (
            values.size == 0 or least <= float(values.min()) <= float(values.max()) <= most
        )

    fault = f"it must be {ndim}-D, of type {' or '.join(dtypes)}, and from {least} to {most}"
    return checked(ANY_ARRAY, is_valid, fault)


def floats(
    ndim: int = 1, least: float = -np.finfo(float).max, most: float = np.finfo(float).max
) -> Codec:
    return array(["f8"], ndim, least, most)


def make_csr(offsets: Any, columns: Any, values: Any, width: int) -> Any:
    spans_entries = len(offsets) > 0 and offsets[0] == 0 and offsets[-1] == len(values)
    fits = spans_entries and (np.diff(offsets) >= 0).all() and len(columns) == len(values)
    require(fits, "the offsets do not fit the entries")
    require((columns < width).all(), "a column is out of range")
    matrix = sparse.csr_array((values, columns, offsets), (len(offsets) - 1, width))
    require(matrix.has_canonical_format, "the columns of a row do not ascend")
    return matrix


def csr(least: float = -np.finfo(float).max, most: float = np.finfo(float).max) -> Codec:
    return record(
        make_csr,
        lambda matrix: (*csr_arrays(matrix), matrix.shape[1]),
        offsets=INDICES,
        columns=INDICES,
        values=floats(1, least, most),
        n_columns=count(1, 2**62),
    )


FLAG = _scalar(bool, lambda node: type(node) is bool, "true or false")
TEXT = _scalar(str, lambda node: type(node) is str, "a string")
INDICES = array(["i8"], 1, 0, 2**62)
