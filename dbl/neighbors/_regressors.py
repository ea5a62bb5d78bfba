"""Regression by the k nearest points, or by those within a radius."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from dbl._inputs.targets import read_targets
from dbl._types import Floats
from dbl.neighbors._votes import KVoting, RadiusVoting, Votes, VotingEstimator


class VotingRegressor(RegressorMixin, VotingEstimator):
    """A regressor that averages the targets of the neighbours."""

    _targets: Floats

    def _label_attributes(self, y: Any, n_rows: int) -> dict[str, Any]:
        return {"_targets": read_targets(y, n_rows).copy()}

    def _means(self, votes: Votes) -> Floats:
        means = votes.means(self._targets.reshape(len(self._targets), -1))
        return means if self._targets.ndim == 2 else means[:, 0]


class KNeighborsRegressor(VotingRegressor, KVoting):
    """Predict the mean target of the k nearest training points.

    Parameters
    ----------
    n_neighbors, weights
        As in :class:`KNeighborsClassifier`.
    algorithm, leaf_size, p, metric, metric_params, n_jobs
        As in :class:`NearestNeighbors`.

    Examples
    --------
    >>> from dbl.neighbors import KNeighborsRegressor
    >>> KNeighborsRegressor(2).fit([[0], [1], [9]], [1, 2, 7]).predict([[0]])
    array([1.5])
    """

    def predict(self, X: Any) -> Floats:
        """Return the weighted means. None predicts each fitted point from the others."""
        votes = self._votes(X)
        means = self._means(votes)
        if not votes.totals.all():
            means[votes.totals == 0] = self._targets.mean(axis=0)
        return means


class RadiusNeighborsRegressor(VotingRegressor, RadiusVoting):
    """Predict the mean target of the training points within a radius.

    Parameters
    ----------
    radius, weights
        As in :class:`RadiusNeighborsClassifier`.
    algorithm, leaf_size, p, metric, metric_params, n_jobs
        As in :class:`NearestNeighbors`.

    Examples
    --------
    >>> from dbl.neighbors import RadiusNeighborsRegressor
    >>> RadiusNeighborsRegressor(2).fit([[0], [1], [9]], [1, 2, 7]).predict([[0], [8]])
    array([1.5, 7. ])
    """

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def predict(self, X: Any) -> Floats:
        """Return the weighted means, and NaN with a warning for a query without neighbours.

        None predicts each fitted point from the others.
        """
        votes = self._votes(X)
        means = self._means(votes)
        if not votes.totals.all():
            means[votes.totals == 0] = np.nan
            warnings.warn(
                f"{np.sum(votes.totals == 0)} of {len(means)} rows have no neighbour with a vote "
                f"within the radius of {self.radius}, so their prediction is NaN",
                stacklevel=2,
            )
        return means
