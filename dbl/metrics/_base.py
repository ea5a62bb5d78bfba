"""What the index and the estimators ask of a metric."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

from scipy import sparse

from dbl._inputs.matrices import csr_arrays, read_matrix
from dbl._types import Integers, Points

BUILT_IN: dict[str, type["Metric"]] = {}
"""The classes that the core's table of metrics lists, by their names."""


class Metric(ABC):
    """The base of all metrics. A metric is immutable, and copies the arrays that it is given.

    To use a distance of your own, wrap it in :class:`Custom`.
    """

    _type: ClassVar[str]
    """The metric's name in the core's table."""
    _aliases: ClassVar[dict[str, tuple[Any, ...]]] = {}
    """The strings that a user may pass for this metric, each with its arguments."""
    _can_be_infinite = False
    """Whether a point may be out of another's reach."""
    _nodes_walked = 0
    """How many nodes a query may pass, however few the points are."""
    _allows_gaps = False
    """Whether a row may hold NaN."""
    _refuses_sparse_rows = False
    _points_are_columns = False
    """Whether a query holds its distances to the points, each of which is a column number."""
    _ignores_lengths = False
    """Whether only a row's direction matters, so that representatives belong on the unit sphere."""
    _averages_rows = False
    """Whether k-means may average the points, provided that they were read as a matrix."""

    def __init_subclass__(cls, built_in: bool = False) -> None:
        super().__init_subclass__()
        if built_in:
            cls._type = cls.__name__
            BUILT_IN[cls._type] = cls

    @property
    def _is_euclidean(self) -> bool:
        """Whether this is the plain Euclidean distance in the user's own columns."""
        return False

    def _linear_map(self) -> tuple[Any, Any] | None:
        """Return the matrix that maps rows before they are compared, and its inverse."""
        return None

    @property
    @abstractmethod
    def is_metric(self) -> bool:
        """Whether symmetry and the triangle inequality hold, as the cover tree needs."""

    @abstractmethod
    def _read(self, data: Any, name: str) -> Points:
        """Validate a user's points. The result may share their memory."""

    def _parameters(self) -> dict[str, Any]:
        """Return the numbers and arrays that define the metric, for the core and for files."""
        return dict(vars(self))

    @classmethod
    def _from_parameters(cls, **parameters: Any) -> Self:
        """Undo ``_parameters``. The core has checked them."""
        return cls(**parameters)

    def _record(self) -> dict[str, Any]:
        return {"type": self._type, **self._parameters()}

    def _read_queries(self, data: Any, name: str, kept: Points) -> Points:
        """Validate points that will be compared with the result of ``_keep``."""
        return self._read(data, name)

    def _keep(self, points: Points, rows: Integers) -> Any:
        """Return a private copy of some points, in the form that an index stores."""
        return points[rows]

    def _points_of(self, kept: Any) -> Points:
        """Return the result of ``_keep`` as validated points."""
        return kept

    def _encode(self, points: Points) -> Any:
        """Return validated or kept points as the core reads them."""
        return csr_arrays(points) if sparse.issparse(points) else points

    def _decode(self, points: Points) -> Points:
        """Return points that come from a model file as a user knows them."""
        return points

    def _canonical(self, points: Points) -> Points:
        """Return points that are equal wherever these are two spellings of one point.

        The guards against copies hash them. Different points must stay apart, or they would pass
        for discrete data, among whose repeats a training row goes unnoticed.
        """
        return points

    def _layout(self, points: Points) -> str | None:
        """Describe what two sets of points must share to be compared. None fits anything."""
        return f"{points.shape[1]} columns" if points.ndim == 2 else None


class VectorMetric(Metric):
    """A metric over dense or sparse rows of numbers."""

    _averages_rows = True
    _n_columns: int | None = None
    """The width that the metric's parameters are for, if they are for one."""

    def _read(self, data: Any, name: str) -> Points:
        rows = read_matrix(data, name)
        if self._n_columns not in (None, rows.shape[1]):
            raise ValueError(f"{name} has {rows.shape[1]} columns, but the metric is {self!r}")
        return rows
