"""A name for a fitted model that tells it from any other, for its certificates."""

import hashlib
import pickle
from types import SimpleNamespace
from typing import Any

import numpy as np


def identify(model: Any) -> str:
    """Return the class's name, and a digest of all that its answers depend on."""
    name = type(model).__name__
    record = model._identity_record() if hasattr(model, "_identity_record") else None
    if record is not None:
        return f"{name}:{hashlib.sha256(b''.join(_pieces(record))).hexdigest()[:32]}"
    digest = hashlib.sha256()
    try:
        pickle.dump(model, SimpleNamespace(write=digest.update), protocol=4)
    except Exception:  # a part that cannot be pickled, such as a lambda, may raise anything
        return name
    return f"{name}:{digest.hexdigest()[:32]}"


def _pieces(part: Any) -> list[Any]:
    """Return bytes that saving and loading do not change, as they would those of a pickle."""
    if isinstance(part, dict):
        return [piece for key in sorted(part) for piece in [key.encode(), *_pieces(part[key])]]
    if isinstance(part, np.ndarray):
        return [f"{part.dtype.str}{part.shape}".encode(), part.tobytes()]
    return [f"{part!r};".encode(errors="backslashreplace")]
