"""How every estimator is saved and pickled."""

import io
from copy import copy, deepcopy
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from dbl._files import codecs as c
from dbl._files.archive import PathOrFile, write_archive
from dbl._files.pickling import PackedState
from dbl._inputs.fingerprint import OMITTED

VERSION = 2

FORMATS: dict[type, c.Codec] = {}
"""The codec of each fitted estimator. ``dbl._formats`` registers them, as it knows the classes."""


def name_of(model: Any) -> str:
    if type(model) not in FORMATS:
        raise ValueError(
            f"{type(model).__name__} is not one of the models that dbl saves, and a model file "
            "holds no code; pickle the model instead"
        )
    return type(model).__name__


def any_estimator() -> c.Codec:
    return c.union(name_of, **{kind.__name__: codec for kind, codec in FORMATS.items()})


class Saveable:
    """An estimator that can write itself to a model file."""

    _packed_attributes: tuple[str, ...] = ()
    """Those that a pickle holds as compactly as a file does."""
    _private_attributes: tuple[str, ...] = ()
    """Those that hold a user's rows, and so are left out of a pickle as they are of a file."""

    def save(self, path: PathOrFile, evidence: bool = True) -> None:
        """Write the fitted model to this very path or binary file object, for :func:`dbl.load`.

        The file is an ``.npz`` of plain arrays and JSON. If saving fails, an earlier file at the
        path stays whole. A file object need not seek, and is left open. A metric that is a Python
        function cannot be saved.

        With ``evidence=False`` the file has only what predicting needs, and no note on any row.
        The loaded model then cannot certify, explain or learn further.
        """
        check_is_fitted(self)
        if not isinstance(evidence, bool | np.bool_):
            raise TypeError(f"evidence must be True or False, got {evidence!r}")
        model = self if evidence else self._without_evidence()
        header, arrays = _contents(model)
        # A file that would not load must not replace a good one.
        any_estimator().read(header["model"], arrays)
        if not evidence and (limit := self._most_bytes()) and (size := file_size(model)) > limit:
            raise ValueError(
                f"the file would take {size:,} bytes, and max_bytes is {limit:,}; the model was "
                "not fitted with its present parameters, or its holdout had unusually many new "
                "classes, so fit it again with another max_bytes"
            )
        write_archive(path, header, arrays.by_name)

    def _most_bytes(self) -> int | None:
        """Return any limit on the file without evidence."""
        return None

    def _without_evidence(self) -> Self:
        """Return a copy with nothing of the rows, and without the large state of a generator."""
        bare = copy(self)
        if isinstance(vars(self).get("random_state"), np.random.RandomState | np.random.Generator):
            vars(bare)["random_state"] = None
        if "_fingerprint" in vars(self):
            vars(bare)["_fingerprint"] = OMITTED
        return bare

    def _forget(self, *names: str) -> None:
        for name in names:
            vars(self).pop(name, None)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A copy stays in this process, so it has the private attributes too."""
        twin = memo[id(self)] = object.__new__(type(self))
        vars(twin).update(deepcopy(vars(self), memo))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        state = {
            name: each for name, each in vars(self).items() if name not in self._private_attributes
        }
        packed = {name: state.pop(name) for name in self._packed_attributes if name in state}
        return state | {"_packed": PackedState.of(packed)} if packed else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_packed" in state:
            vars(self).update(vars(self).pop("_packed").unpacked())


def file_size(model: Saveable) -> int:
    (header, arrays), file = _contents(model), io.BytesIO()
    write_archive(file, header, arrays.by_name)
    return file.tell()


def _contents(model: Saveable) -> tuple[dict[str, Any], c.Arrays]:
    arrays = c.Arrays()
    node = any_estimator().write(model, arrays, "model")
    return {"format": "dbl", "version": VERSION, "model": node}, arrays
