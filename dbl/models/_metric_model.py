"""What every estimator that searches points shares: reading them, and fitting atomically."""

from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from dbl._files.model import predictor_record
from dbl._files.saveable import Saveable
from dbl._inputs.columns import has_named_columns, require_recorded_columns
from dbl._inputs.fingerprint import Fingerprint, is_watching, unwatched
from dbl._inputs.frames import holds_records, lone_column, read_records
from dbl._inputs.labels import plain_label
from dbl._inputs.memory_maps import blocks_of, is_large_map
from dbl._inputs.settings import is_list, read_threads
from dbl._inputs.tables import require_known_kinds
from dbl._model.model import AnyModel, Model
from dbl._types import Floats, Integers, Points
from dbl.metrics._base import BUILT_IN
from dbl.metrics._resolve import has_trait
from dbl.models._candidates import is_precomputed
from dbl.models._rows import canonical, merging_encoder
from dbl.models._wrappers import find_wrapper


class MetricModel(Saveable, BaseEstimator):
    """An estimator that predicts from the nearest of some stored points."""

    metric: Any
    n_jobs: int | None
    _model: AnyModel
    _columns: list[Any] | None
    _column_kinds: Integers | None
    """As ``column_kinds`` gives them. They decide what is refused, and change no answer."""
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

    def _require_fitted(self) -> None:
        """scikit-learn's own check builds the tags, which takes longer than predicting a row."""
        if "_model" not in vars(self):
            check_is_fitted(self)

    def _read_new_points(self, X: Any) -> Points:
        self._require_fitted()
        model = self._model
        names = self._columns or []
        if holds_records(X) and len(names) == 1 and not has_named_columns(self):
            X = lone_column(X, names[0], "X")
        if holds_records(X) and has_named_columns(self):
            points = read_records(X, names, "X")
            require_known_kinds(points, self._column_kinds, self._columns)
            points = points if model.embedding else model.reader._read(points, "X")
        elif isinstance(model, Model) and model.embedding is None:
            points = model.unlabelled.search.read(X, "X")
            require_recorded_columns(self, X, points)
            model.unlabelled.search.require_comparable(points, "X", "the model")
        else:
            points = model.reader._read(X, "X")
            require_recorded_columns(self, X, points)
            require_known_kinds(points, self._column_kinds, self._columns)
        if is_watching():
            given = points if holds_records(X) or isinstance(X, Iterator) else X
            self._fingerprint.notice(
                self._canonical_points(points),
                given=given,
                in_parliament=self._is_in_parliament(points),
                has_groups=getattr(self, "_has_groups", False),
                is_blurred=(encoder := merging_encoder(model)) is not None
                and encoder.has_late_keys,
            )
        return points

    def _is_in_parliament(self, points: Points) -> Any:
        """Mark the points that a given parliament may be copied from, if there is one."""
        return None

    def _canonical(self, X: Any) -> Points:
        """Return the points in the form whose hashes show which of them are copies."""
        with unwatched():
            return self._canonical_points(self._read_new_points(X))

    def _canonical_points(self, points: Points) -> Points:
        return canonical(points, self._model.reader, merging_encoder(self._model))

    @property
    def _labels(self) -> Any:
        return self._model.labels

    @property
    def _predictor(self) -> tuple[int | None, AnyModel]:
        return getattr(self, "n_features_in_", None), self._model

    def _identity_record(self) -> dict[str, Any] | None:
        """Return all that the answers depend on, or None if that includes a user's code."""
        if type(self._model.metric) not in BUILT_IN.values():
            return None
        classes = [str(plain_label(name)) for name in getattr(self, "classes_", ())]
        columns = list(map(str, self._columns or ()))
        record = predictor_record(self._predictor)
        if record["embedding"] is not None:  # a file without evidence is of the same model
            del record["embedding"]["importances"]
        return {"predictor": record, "names": [classes, columns]}

    def _classify(self, X: Any) -> Integers:
        winners: Integers = self._answer("classify", X)
        return winners

    def _values(self, X: Any) -> Floats:
        values: Floats = self._answer("values", X)
        return values

    def _answer(self, method: str, X: Any, may_divide: bool = True) -> Any:
        """Call the model's method. A watcher must see all the rows at once, even those of a map."""
        if not (may_divide and is_large_map(X)) or is_watching():
            points = self._read_new_points(X)
            return getattr(self._model, method)(points, read_threads(self.n_jobs))
        self._require_fitted()
        answers = []
        for first, block in blocks_of(X):
            try:
                answers.append(self._answer(method, block, may_divide=False))
            except ValueError as error:
                raise ValueError(f"in the block that starts at row {first:,}: {error}") from error
        return np.concatenate(answers)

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
