from dataclasses import dataclass
from numbers import Real

from scipy import sparse

from dbl import _core
from dbl._planning import Plan, TreePlan
from dbl._types import Points
from dbl.metrics._base import VectorMetric

# Up to here a k-d tree prunes about as well as the cover tree, and its steps cost less.
_KD_TREE_COLUMNS = 16


@dataclass(frozen=True)
class Minkowski(VectorMetric):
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

    def __post_init__(self) -> None:
        if not isinstance(self.p, Real) or not self.p > 0:
            raise ValueError(f"the order p must be a positive number or inf, got {self.p!r}")

    @property
    def is_metric(self) -> bool:
        return bool(self.p >= 1)

    def _build(self, points: Points, tree: bool, threads: int) -> _core.Searcher:
        return _core.minkowski(self._encode(points), points.shape[1], float(self.p), tree, threads)

    def _plan(self, points: Points, threads: int) -> Plan:
        if sparse.issparse(points) or points.shape[1] > _KD_TREE_COLUMNS:
            return super()._plan(points, threads)
        scan = self._build(points, False, threads)
        return TreePlan(points, scan, self._build_kd_tree, self._encode, self._N_PROBES)

    def _build_kd_tree(self, points: Points, threads: int) -> _core.Searcher:
        return _core.kd_tree(points, points.shape[1], float(self.p), threads)
