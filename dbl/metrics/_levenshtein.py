from dataclasses import dataclass
from typing import Any, ClassVar

from dbl._inputs.strings import pack_strings, read_strings
from dbl._types import Points
from dbl.metrics._base import Metric


@dataclass(frozen=True)
class Levenshtein(Metric, built_in=True):
    """The fewest insertions, deletions and substitutions that turn one string into another.

    The points are all ``str``, compared by code point with no Unicode normalisation, or all
    ``bytes``. Each may have up to 2,147,483,647 symbols.

    Examples
    --------
    >>> import dbl
    >>> dbl.Index(["kitten", "mitten"], "levenshtein").query(["sitting"], k=1)
    (array([[3.]]), array([[0]]))
    """

    _aliases: ClassVar = {"levenshtein": ()}
    is_metric = True

    def _read(self, data: Any, name: str) -> Points:
        return read_strings(data, name)

    def _encode(self, points: Points) -> Any:
        return pack_strings(points)

    def _layout(self, points: Points) -> str | None:
        if len(points) == 0:
            return None
        return "bytes values" if isinstance(points[0], bytes) else "str values"
