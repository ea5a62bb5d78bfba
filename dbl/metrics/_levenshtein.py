from dataclasses import dataclass
from string import whitespace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from dbl._inputs.strings import decoded, holds_bytes, pack_strings, read_strings, text_keys
from dbl._types import Points
from dbl.metrics._base import Metric


@dataclass(frozen=True)
class Levenshtein(Metric, built_in=True):
    """The fewest insertions, deletions and substitutions that turn one string into another.

    The points are all ``str``, compared by code point with no Unicode normalisation, or all
    ``bytes``. Each may have up to 2,147,483,647 symbols.

    Parameters
    ----------
    normalized : bool, default=False
        Divide by the length of the longer string, for a distance from 0 to 1. Two empty strings
        are at 0.
    transpositions : bool, default=False
        Count a swap of two adjacent symbols as one edit, after which neither is edited again and
        nothing comes between them. This is the optimal string alignment distance.

    Notes
    -----
    With either option the triangle inequality fails, which rules out the cover tree.

    Examples
    --------
    >>> import dbl
    >>> dbl.Index(["kitten", "mitten"], "levenshtein").query(["sitting"], k=1)
    (array([[3.]]), array([[0]]))
    >>> typos = dbl.metrics.Levenshtein(normalized=True, transpositions=True)
    >>> dbl.Index(["from", "farms"], typos).query(["form"], k=2)
    (array([[0.25, 0.4 ]]), array([[0, 1]]))
    """

    normalized: bool = False
    transpositions: bool = False
    _aliases: ClassVar = {"levenshtein": ()}

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not isinstance(value, bool | np.bool_):
                raise TypeError(f"{name} must be True or False, got {value!r}")

    @property
    def is_metric(self) -> bool:
        return not (self.normalized or self.transpositions)

    def _parameters(self) -> dict[str, Any]:
        return {"normalized": bool(self.normalized), "transpositions": bool(self.transpositions)}

    def _read(self, data: Any, name: str) -> Points:
        return read_strings(data, name)

    def _encode(self, points: Points) -> Any:
        return pack_strings(points)

    def _layout(self, points: Points) -> str | None:
        if len(points) == 0:
            return None
        return "bytes values" if isinstance(points[0], bytes) else "str values"


class FoldedLevenshtein(Levenshtein, built_in=True):
    """The edit distance of a default model, which reads strings as its n-grams do.

    Letter case, surrounding blanks and the difference between NFC and NFD do not count. ``folding``
    holds the rows of the core's table that lead to a letter of the training strings; any other
    letter stays as it is. Files keep those rows, so that no later Unicode changes a distance.
    """

    _aliases: ClassVar = {}
    _folding: NDArray[np.uint32]

    def __init__(self, folding: NDArray[np.uint32]) -> None:
        object.__setattr__(self, "_folding", np.array(folding))

    def __repr__(self) -> str:
        return "FoldedLevenshtein(<ignores letter case>)"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and np.array_equal(self._folding, other._folding)

    def __hash__(self) -> int:
        return hash(self._folding.tobytes())

    def _parameters(self) -> dict[str, Any]:
        return {"folding": self._folding}

    def _canonical(self, points: Points) -> Points:
        if holds_bytes(points):  # the core trims Latin-1's blanks too
            blanks = whitespace + "\udc85\udca0"
            points = np.array([own.strip(blanks) for own in decoded(points)], object)
        return text_keys(points)[:, None]


class TrimmedLevenshtein(Levenshtein, built_in=True):
    """The edit distance of a default model that must keep letter case, or bytes beyond ASCII.

    Only the ASCII blanks around a string do not count, since any other may be a byte of a letter.
    """

    _aliases: ClassVar = {}

    def __init__(self) -> None:
        super().__init__()

    def __repr__(self) -> str:
        return "TrimmedLevenshtein(<ignores surrounding blanks>)"

    def _parameters(self) -> dict[str, Any]:
        return {}

    def _canonical(self, points: Points) -> Points:
        inner = (own.strip() if isinstance(own, bytes) else own.strip(whitespace) for own in points)
        return np.fromiter(inner, object, len(points))
