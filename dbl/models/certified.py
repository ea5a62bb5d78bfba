"""A certificate for any scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from dbl._inputs.fingerprint import Fingerprint
from dbl._inputs.sequences import refuse_oversize
from dbl._inputs.settings import read_option
from dbl._random import private_generator
from dbl._saveable import Saveable
from dbl._types import Integers
from dbl.bounds import Certificate, _fresh
from dbl.bounds._held_out import NO_HOLDOUT, ClassLosses, TargetLosses
from dbl.bounds._split import draw_holdout, read_groups


def _offers(name: str) -> Any:
    return available_if(lambda self: hasattr(getattr(self, "estimator_", self.estimator), name))


class Certified(MetaEstimatorMixin, Saveable, BaseEstimator):
    """Hold out rows before anything is fitted, and certify the estimator on them.

    Put every step that looks at data inside it: scalers, feature selection and searches.

    Parameters
    ----------
    estimator : classifier, regressor, Pipeline or search
        It is cloned, and fitted once on the other rows.
    holdout : float, int or "auto", default="auto"
        As in :class:`KNRClassifier`.
    random_state : int, RandomState or None, default=None
        Seeds the holdout.

    Attributes
    ----------
    estimator_ : the fitted clone
    holdout_indices_ : ndarray

    Examples
    --------
    >>> import dbl
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from sklearn.svm import SVC
    >>> model = dbl.Certified(make_pipeline(StandardScaler(), SVC()), 0.3, random_state=0)
    >>> model.fit(*load_breast_cancer(return_X_y=True)).certify().bound < 0.1
    True
    """

    estimator_: Any
    _losses: ClassLosses | TargetLosses | None
    _columns: Integers | None
    _fingerprint: Fingerprint

    def __init__(
        self, estimator: Any, holdout: float | str = "auto", random_state: Any = None
    ) -> None:
        self.estimator = estimator
        self.holdout = holdout
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **params: Any
    ) -> Self:
        """Fit a clone on the rows that are not held out. If it fails, the earlier model stays.

        ``sample_weight`` and ``params`` go to the estimator, less the held-out rows of any that
        has one value for each row. So does ``groups``, if the estimator or its ``cv`` uses them.
        """
        _fresh.require_predictor(self.estimator)
        if _is_frozen(self.estimator):
            raise ValueError(
                "a frozen estimator is already fitted, perhaps on the rows that would be held "
                "out; pass it unfitted, or use dbl.bounds.holdout with fresh rows"
            )
        if y is None:
            raise ValueError("Certified requires y to be passed, but the target y is None")
        refuse_oversize(X, "X")
        X, y, sample_weight, groups = indexable(X, y, sample_weight, groups)
        rows = _length(X)
        random = private_generator(self.random_state)
        held, _ = draw_holdout(self.holdout, rows, read_groups(groups, rows), random)
        kept = np.delete(np.arange(rows), held)
        columns = kept if get_tags(self.estimator).input_tags.pairwise and len(held) else None
        if sample_weight is not None:
            params["sample_weight"] = sample_weight
        if groups is not None and _uses_groups(self.estimator):
            params["groups"] = groups
        own = {
            name: _take(value, kept) if _length(value) == rows else value
            for name, value in params.items()
        }
        inputs = _narrowed(X, columns)
        estimator = clone(self.estimator).fit(_take(inputs, kept), _take(y, kept), **own)

        losses = None
        if len(held):
            assumption = (
                "The held-out rows had no part in any choice made outside this fit, such as the "
                "estimator, its settings, the seed or an earlier change to the features."
            )
            held_out = (_take(inputs, held), _take(y, held), _take(groups, held))
            losses = _fresh.measure(estimator, *held_out, assumption, with_probabilities=True)
        fingerprint = Fingerprint.of(X)
        self._losses, self._columns, self._fingerprint = losses, columns, fingerprint
        self.estimator_, self.holdout_indices_ = estimator, held
        return self

    def certify(
        self,
        delta: float = 0.05,
        loss: str = "auto",
        method: str = "auto",
        *,
        floor: float | None = None,
        tolerance: float | None = None,
        radius: float | None = None,
    ) -> Certificate:
        """Bound the true risk. The arguments are as in :func:`dbl.bounds.holdout`."""
        read_option(method, "method", ("auto", "holdout"))
        return _fresh.certify(self._held_out_losses(), delta, loss, floor, tolerance, radius)

    def certify_classes(self, delta: float = 0.05) -> dict[Any, Certificate]:
        """As in :class:`KNRClassifier`."""
        losses = self._held_out_losses()
        if not isinstance(losses, ClassLosses):
            raise ValueError("a regressor has no classes")
        return losses.certify_classes(delta, self.classes_)

    def _held_out_losses(self) -> ClassLosses | TargetLosses:
        check_is_fitted(self)
        if self._losses is None:
            raise ValueError(f"this model has no certificate: {NO_HOLDOUT}")
        return self._losses

    def _require_fresh(self, X: Any, allow_repeats: bool) -> None:
        self._fingerprint.require_fresh(X, allow_repeats)

    def _call(self, name: str, X: Any, *arguments: Any, **options: Any) -> Any:
        check_is_fitted(self)
        return getattr(self.estimator_, name)(_narrowed(X, self._columns), *arguments, **options)

    def predict(self, X: Any) -> Any:
        return self._call("predict", X)

    @_offers("predict_proba")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        return self._call("predict_proba", X)

    @_offers("decision_function")  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        return self._call("decision_function", X)

    def score(self, X: Any, y: Any, **params: Any) -> Any:
        return self._call("score", X, y, **params)

    @property
    def classes_(self) -> Any:
        return self.estimator_.classes_

    @property
    def n_features_in_(self) -> Any:
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        return self.estimator_.feature_names_in_

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.estimator)


def _length(data: Any) -> int:
    """Return the number of rows, or -1 for what has none."""
    if len(getattr(data, "shape", ())):
        return int(data.shape[0])
    return len(data) if isinstance(data, list | tuple | range) else -1


def _take(data: Any, rows: Integers) -> Any:
    return None if data is None else _safe_indexing(data, rows)


def _narrowed(X: Any, columns: Integers | None) -> Any:
    """Of a precomputed kernel or distance, the estimator knows only the training rows' columns."""
    if columns is None:
        return X
    return (X.tocsr() if sparse.issparse(X) else np.asarray(X))[:, columns]


def _is_frozen(estimator: Any) -> bool:
    if isinstance(estimator, Pipeline):
        return _is_frozen(estimator[-1])
    inner = getattr(estimator, "estimator", None)
    return isinstance(estimator, FrozenEstimator) or (inner is not None and _is_frozen(inner))


def _uses_groups(estimator: Any) -> bool:
    splitter: Any = getattr(estimator, "cv", None)
    if hasattr(splitter, "get_metadata_routing"):
        return bool(splitter.get_metadata_routing().consumes("split", ["groups"]))
    return bool(has_fit_parameter(estimator, "groups"))
