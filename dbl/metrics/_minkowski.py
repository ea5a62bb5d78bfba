import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

from dbl.metrics._base import VectorMetric


@dataclass(frozen=True)
class Minkowski(VectorMetric, built_in=True):
    """The Lp distance, ``sum(abs(a - b) ** p) ** (1 / p)``, between dense or sparse rows.

    Parameters
    ----------
    p : float, default=2
        Any positive order, or ``numpy.inf``. Below 1 the triangle inequality fails, which rules
        out the cover tree.

    Examples
    --------
    >>> import dbl
    >>> dbl.Index([[0, 0]], dbl.metrics.Minkowski(1)).query([[3, 4]], k=1)[0]
    array([[7.]])
    """

    p: float = 2
    _aliases: ClassVar = {
        **dict.fromkeys(("euclidean", "l2", "minkowski"), (2,)),
        **dict.fromkeys(("manhattan", "l1", "cityblock"), (1,)),
        "chebyshev": (math.inf,),
    }

    def __post_init__(self) -> None:
        if not isinstance(self.p, Real) or not self.p > 0:
            raise ValueError(f"the order p must be a positive number or inf, got {self.p!r}")

    @property
    def is_metric(self) -> bool:
        return bool(self.p >= 1)

    @property
    def _is_euclidean(self) -> bool:
        return bool(self.p == 2)

    def _parameters(self) -> dict[str, Any]:
        return {"p": float(self.p)}
