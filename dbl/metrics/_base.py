"""What the index and the estimators ask of a metric."""

from abc import ABC, abstractmethod
from typing import Any

from scipy import sparse

from dbl import _core
from dbl._inputs.matrices import csr_arrays, read_matrix
from dbl._planning import FixedPlan, Plan, TreePlan
from dbl._types import Integers, Points


class Metric(ABC):
    """The base of all metrics. A metric is immutable, and copies the arrays that it is given.

    To use a distance of your own, wrap it in :class:`Custom`.
    """

    _N_PROBES = 48
    _can_be_infinite = False
    """Whether a point may be out of another's reach."""

    @property
    @abstractmethod
    def is_metric(self) -> bool:
        """Whether symmetry and the triangle inequality hold, as the cover tree needs."""

    @abstractmethod
    def _read(self, data: Any, name: str) -> Points:
        """Validate a user's points. The result may share their memory."""

    @abstractmethod
    def _build(self, points: Points, tree: bool, threads: int) -> _core.Searcher:
        """Index the result of ``_keep``, by cover tree or by this metric's scan."""

    def _plan(self, points: Points, threads: int) -> Plan:
        """Index the result of ``_keep`` for ``algorithm="auto"``."""
        scan = self._build(points, False, threads)
        if not self.is_metric:
            return FixedPlan(scan)
        return TreePlan(points, scan, self._build_tree, self._encode, self._N_PROBES)

    def _build_tree(self, points: Points, threads: int) -> _core.Searcher:
        return self._build(points, True, threads)

    def _read_queries(self, data: Any, name: str, kept: Points) -> Points:
        """Validate points that will be compared with the result of ``_keep``."""
        return self._read(data, name)

    def _keep(self, points: Points, rows: Integers) -> Points:
        """Return a private copy of some points, in the form that an index stores."""
        return points[rows]

    def _encode(self, points: Points) -> Any:
        """Return points as the core reads them."""
        return points

    def _layout(self, points: Points) -> str | None:
        """Describe what two sets of points must share to be compared. None fits anything."""
        return f"{points.shape[1]} columns" if points.ndim == 2 else None

    def _check_distances(self, distances: Any) -> None:  # noqa: B027
        """Raise if a search gave distances that cannot be trusted."""


class VectorMetric(Metric):
    """A metric over dense or sparse rows of numbers."""

    def _read(self, data: Any, name: str) -> Points:
        return read_matrix(data, name)

    def _linear_map(self) -> tuple[Any, Any] | None:
        """Return the matrix that maps rows before they are compared, and its inverse."""
        return None

    def _encode(self, points: Points) -> Any:
        return csr_arrays(points) if sparse.issparse(points) else points

    def _check_distances(self, distances: Any) -> None:
        # Distances that overflow would all tie, and the lowest index would win.
        overflowed = distances[:, -1] == float("inf")
        if overflowed.any():
            raise ValueError(
                f"the distance from row {overflowed.argmax()} to one of its neighbours is too "
                f"large for float64 under {self!r}; rescale the data"
            )
