"""What every estimator that searches points shares: reading them, and fitting atomically."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

from sklearn.base import BaseEstimator

from dbl._inputs.columns import record_columns, require_recorded_columns
from dbl._inputs.fingerprint import Fingerprint
from dbl._search import Search
from dbl._types import Points
from dbl.metrics import Precomputed


class MetricModel(BaseEstimator, ABC):
    metric: Any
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

    @abstractmethod
    def _read_new_points(self, X: Any) -> Points: ...

    def _read_comparable(self, search: Search, X: Any) -> Points:
        points = search.read(X, "X")
        require_recorded_columns(self, X, points)
        search.require_comparable(points, "X", "the model")
        return points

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
