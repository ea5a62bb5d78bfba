"""What every estimator that searches points shares: reading them, and fitting atomically."""

from collections.abc import Callable
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from dbl._files.saveable import Saveable
from dbl._inputs.columns import require_recorded_columns
from dbl._inputs.fingerprint import Fingerprint, is_watching
from dbl._inputs.matrices import read_matrix
from dbl._inputs.settings import is_list, read_threads
from dbl._model.model import Model
from dbl._types import Floats, Integers, Points
from dbl.metrics._resolve import has_trait
from dbl.models._candidates import is_precomputed
from dbl.models._wrappers import find_wrapper


class MetricModel(Saveable, BaseEstimator):
    """An estimator that predicts from the nearest of some stored points."""

    metric: Any
    n_jobs: int | None
    _model: Model
    _columns: list[Any] | None
    _fingerprint: Fingerprint
    _fitted_by: str | None
    """The name of the estimator that called ``fit``, if one did."""

    def _replaced(self, fit: Callable[[Self], None]) -> Self:
        """Nothing that can fail touches self: one assignment makes the new model current."""
        model = object.__new__(type(self))
        model.__dict__ = {key: value for key, value in vars(self).items() if key[-1] != "_"}
        model._fitted_by = find_wrapper(self)
        fit(model)
        self.__dict__ = model.__dict__
        return self

    def _read_new_points(self, X: Any) -> Points:
        check_is_fitted(self)
        unlabelled = self._model.unlabelled
        search, is_embedded = unlabelled.search, unlabelled.embedding is not None
        points = read_matrix(X, "X") if is_embedded else search.read(X, "X")
        require_recorded_columns(self, X, points)
        if not is_embedded:
            search.require_comparable(points, "X", "the model")
        if is_watching():
            self._fingerprint.notice(search.metric._canonical(points))
        return points

    @property
    def _labels(self) -> Any:
        return self._model.labels

    @property
    def _predictor(self) -> tuple[int | None, Model]:
        return getattr(self, "n_features_in_", None), self._model

    def _classify(self, X: Any) -> Integers:
        points = self._read_new_points(X)
        return self._model.classify(points, read_threads(self.n_jobs))

    def _values(self, X: Any) -> Floats:
        points = self._read_new_points(X)
        return self._model.values(points, read_threads(self.n_jobs))

    def __sklearn_tags__(self) -> Any:
        tags, is_pairwise = super().__sklearn_tags__(), is_precomputed(self.metric)
        metrics = self.metric if is_list(self.metric) else [self.metric]
        refuses_sparse = any(has_trait(metric, "_refuses_sparse_rows") for metric in metrics)
        tags.input_tags.sparse = not (is_pairwise or refuses_sparse)
        tags.input_tags.pairwise = tags.input_tags.positive_only = is_pairwise
        tags.input_tags.allow_nan = all(has_trait(metric, "_allows_gaps") for metric in metrics)
        return tags


def require_fitted_model(model: Any) -> None:
    if not isinstance(model, MetricModel):
        raise TypeError(f"a k-NR or k-NN model of dbl is needed, got {model!r}")
    check_is_fitted(model)
