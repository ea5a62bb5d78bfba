"""What every estimator that searches points shares: reading them, and fitting atomically."""

from collections.abc import Callable
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from dbl._inputs.columns import record_columns, require_recorded_columns
from dbl._inputs.fingerprint import Fingerprint
from dbl._inputs.matrices import read_matrix
from dbl._inputs.settings import read_threads
from dbl._saveable import Saveable
from dbl._types import Points
from dbl.metrics import Precomputed
from dbl.models._geometry import Geometry
from dbl.models._membership import Membership


class MetricModel(Saveable, BaseEstimator):
    metric: Any
    n_jobs: int | None
    _geometry: Geometry
    _labels: Any
    _columns: list[Any] | None

    def _replaced(self, fit: Callable[[Self], None]) -> Self:
        """Nothing that can fail touches self: one assignment makes the new model current."""
        model = object.__new__(type(self))
        model.__dict__ = {key: value for key, value in vars(self).items() if key[-1] != "_"}
        fit(model)
        self.__dict__ = model.__dict__
        return self

    def _record_training_points(self, X: Any, points: Points) -> None:
        record_columns(self, X, points)
        self._fingerprint = Fingerprint.of(points)

    def _read_new_points(self, X: Any) -> Points:
        check_is_fitted(self)
        search, is_embedded = self._geometry.search, self._geometry.embedding is not None
        points = read_matrix(X, "X") if is_embedded else search.read(X, "X")
        require_recorded_columns(self, X, points)
        if not is_embedded:
            search.require_comparable(points, "X", "the model")
        return points

    def _predict(self, X: Any, predictor: Callable[[Membership, Any, int], Any]) -> Any:
        points, threads = self._read_new_points(X), read_threads(self.n_jobs)
        return self._geometry.predict(
            points, threads, lambda near: predictor(near, self._labels, threads)
        )

    def _require_fresh(self, X: Any, allow_repeats: bool) -> None:
        points = self._read_new_points(X)
        self._fingerprint.require_fresh(points, allow_repeats)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        is_precomputed = isinstance(self.metric, Precomputed) or (
            isinstance(self.metric, str) and self.metric == "precomputed"
        )
        tags.input_tags.sparse = not is_precomputed
        tags.input_tags.pairwise = tags.input_tags.positive_only = is_precomputed
        return tags
