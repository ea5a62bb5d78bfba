"""Pickles whose arrays are packed and deflated, as those of a model file are."""

import io
import pickle
import zlib
from typing import Any, NamedTuple, Self

import numpy as np

from dbl._files.packing import pack, unpack
from dbl.metrics import Metric

_PLAIN_TYPES = (type(None), bool, int, float, str, bytes, tuple, list, dict)


class PackedState(NamedTuple):
    """Some of dbl's own objects. Any others stay outside, for whichever pickler the user chose."""

    deflated: bytes
    others: dict[str, Any]

    @classmethod
    def of(cls, state: Any) -> Self:
        skeleton = io.BytesIO()
        (pickler := _Pickler(skeleton)).dump(state)
        listing, packed = pack(
            {name: part for name, part in pickler.parts.items() if type(part) is np.ndarray}
        )
        names = {entry[0] for entry in listing}
        others = {name: part for name, part in pickler.parts.items() if name not in names}
        return cls(zlib.compress(pickle.dumps((skeleton.getvalue(), listing, packed), 4)), others)

    def unpacked(self) -> Any:
        skeleton, listing, packed = pickle.loads(zlib.decompress(self.deflated))
        return _Unpickler(skeleton, self.others | unpack(listing, packed)).load()


class _Pickler(pickle.Pickler):
    """Sets aside the arrays, and whatever may hold a user's objects."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, 4)
        self.parts: dict[str, Any] = {}
        self._names: dict[int, str] = {}

    def persistent_id(self, part: Any) -> str | None:
        is_own = type(part).__module__.startswith("dbl.") and not isinstance(part, Metric)
        if is_own or type(part) in _PLAIN_TYPES:
            return None
        name = self._names.setdefault(id(part), str(len(self._names)))
        self.parts[name] = part
        return name


class _Unpickler(pickle.Unpickler):
    """Puts those parts back."""

    def __init__(self, skeleton: bytes, parts: dict[str, Any]) -> None:
        super().__init__(io.BytesIO(skeleton))
        self._parts = parts

    def persistent_load(self, name: str) -> Any:
        return self._parts[name]
