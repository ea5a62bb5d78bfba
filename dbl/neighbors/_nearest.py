"""Search without labels."""

from typing import Any, Self

from dbl.neighbors._base import KQueries, RadiusQueries


class NearestNeighbors(KQueries, RadiusQueries):
    """Find the k nearest points, or those within a radius, exactly.

    Parameters
    ----------
    n_neighbors : int, default=5
    radius : float, default=1.0
    algorithm : {"auto", "ball_tree", "kd_tree", "brute", "cover_tree"}, default="auto"
        Affects only the speed. ``"ball_tree"`` and ``"kd_tree"`` mean ``"auto"``.
    leaf_size : int, default=30
        Has no effect.
    metric : str, Metric, DistanceMetric or callable, default="minkowski"
        A name from scikit-learn or SciPy, or anything that :class:`dbl.Index` takes. With
        ``"precomputed"``, X holds distances, and may be a sparse graph.
    p : float, default=2
        The order of ``"minkowski"``.
    metric_params : dict, default=None
        The metric's arguments, such as ``w``, ``V`` or ``VI``.
    n_jobs : int, default=None
        As in :class:`dbl.Index`: None uses every thread that OpenMP allows.

    Attributes
    ----------
    effective_metric_, effective_metric_params_
        The metric in use and its arguments. ``"minkowski"`` with ``p=2`` is ``"euclidean"``.
    n_samples_fit_ : int

    Examples
    --------
    >>> from dbl.neighbors import NearestNeighbors
    >>> NearestNeighbors(n_neighbors=2).fit([[0], [3], [1]]).kneighbors([[4]])
    (array([[1., 3.]]), array([[1, 2]]))
    """

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep a copy of the points. y is ignored."""
        self._fit(X, y)
        return self
