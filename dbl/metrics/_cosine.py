from dataclasses import dataclass
from typing import ClassVar

from dbl.metrics._base import VectorMetric


@dataclass(frozen=True)
class Cosine(VectorMetric, built_in=True):
    """One less the cosine of the angle between dense or sparse rows, from 0 to 2.

    A row of zeros is at distance 1 from every row, itself included. Nearly parallel rows keep
    their order, and an exact positive multiple of a row is at distance 0.

    Examples
    --------
    >>> import dbl
    >>> dbl.Index([[0, 0], [0, 2], [3, 0]], "cosine").query([[1, 0]], k=3)
    (array([[0., 1., 1.]]), array([[2, 0, 1]]))
    """

    _aliases: ClassVar = {"cosine": ()}
    _ignores_lengths = True
    is_metric = False
