"""A certificate for any scikit-learn estimator."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_regressor
from sklearn.metrics import r2_score
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags, indexable
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from dbl._files.saveable import Saveable
from dbl._identity import identify
from dbl._inputs.fingerprint import Fingerprint
from dbl._inputs.hashes import pairwise_hashes, row_hashes
from dbl._inputs.rows import take_rows
from dbl._inputs.sequences import count_rows, refuse_oversize
from dbl._inputs.settings import is_auto, read_length, read_option
from dbl._inputs.targets import lengths, read_targets
from dbl._parts import estimators_in, is_fitted
from dbl._random import private_generator
from dbl._types import Floats, Integers
from dbl.bounds import Certificate, ClassCertificates, _fresh
from dbl.bounds._calibration import Calibration, confidence_thresholds
from dbl.bounds._fresh import MeasuredRows
from dbl.bounds._held_out import LEFT_OUT, NO_HOLDOUT, ClassLosses, Holdout, TargetLosses, Units
from dbl.bounds._repeats import HeldRepeats
from dbl.bounds._requests import require_within
from dbl.bounds._row_wise import DEPENDS_ON_BATCH, is_row_wise
from dbl.bounds._split import draw_holdout, read_groups
from dbl.models._base import KNRModel
from dbl.models._guarantees import Guarantees, require_calibration
from dbl.models._snapshot import Snapshot
from dbl.models._wrappers import find_wrapper, require_outermost

THRESHOLD_ROWS = 2000
"""So many training rows show how sure the estimator usually is."""


def _offers(name: str) -> Any:
    return available_if(lambda self: hasattr(getattr(self, "estimator_", self.estimator), name))


class Certified(MetaEstimatorMixin, Guarantees, Saveable, BaseEstimator):
    """Hold out rows before anything is fitted, and certify the estimator on them.

    Put every step that looks at data inside it: scalers, resamplers, feature selection and
    searches. It must be the outermost estimator.

    Parameters
    ----------
    estimator : classifier, regressor, Pipeline or search
        It is cloned, and fitted once on the other rows. A dbl model in it holds out no further
        rows, unless its ``holdout`` is a number.
    holdout : float, int or "auto", default="auto"
        As in :class:`KNRClassifier`.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the holdout.
    radius : float, default=None
        For a regressor: your word that no target is ever farther than this from zero. ``predict``
        scales any longer prediction back to it, which lets ``certify`` bound the mean loss.
    allow_fitted : bool, default=False
        Your word that the parts which are already fitted, such as a ``FrozenEstimator``, were
        trained on other rows.

    Attributes
    ----------
    estimator_ : estimator
        The fitted clone. If it is changed, ``certify`` refuses.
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

    __metadata_request__fit = {"groups": True}  # noqa: RUF012

    estimator_: Any
    _columns: Integers | None
    """Of a precomputed kernel or distance, the estimator knows only the training rows' columns."""
    _radius: float | None
    _longest_target: float
    _losses: ClassLosses | TargetLosses | None
    _calibration: Calibration | None
    _obstacle: str | None
    """Why there is no certificate, if there are no losses."""
    _fitted_by: str | None
    _packed_attributes = ("_losses", "_calibration", "_fingerprint", "holdout_indices_")
    _fingerprint: Fingerprint
    _snapshot: Snapshot
    _changed_before_calibration: bool
    _inner_identity: str | None
    """As it was when the rows were measured, since predicting can change a pickle."""

    def __init__(
        self,
        estimator: Any,
        holdout: float | str = "auto",
        random_state: Any = None,
        *,
        radius: float | None = None,
        allow_fitted: bool = False,
    ) -> None:
        self.estimator = estimator
        self.holdout = holdout
        self.random_state = random_state
        self.radius = radius
        self.allow_fitted = allow_fitted

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **params: Any
    ) -> Self:
        """Fit a clone on the rows that are not held out. If it fails, the earlier model stays.

        ``sample_weight`` and ``params`` go to the estimator, less the held-out rows of any that
        has one value for each row. So does ``groups``, if the estimator or its ``cv`` uses them.
        """
        estimator = self._prepared_clone()
        if y is None:
            raise ValueError("Certified requires y to be passed, but the target y is None")
        refuse_oversize(X, "X")
        if groups is None:  # groups that are meant for a step hold for the holdout too
            groups = next((params[name] for name in params if name.endswith("__groups")), None)
        X, y, sample_weight, groups = indexable(X, y, sample_weight, groups)
        if sample_weight is not None:
            params["sample_weight"] = sample_weight
        if groups is not None and (name := _name_for_groups(estimator)):
            params.setdefault(name, groups)
        model = object.__new__(type(self))
        model.__dict__ = {**vars(self), "_fitted_by": find_wrapper(self)}
        model._fit(estimator, X, y, groups, params)
        self.__dict__ = model.__dict__
        return self

    def _prepared_clone(self) -> Any:
        _fresh.require_predictor(self.estimator)
        estimator = clone(self.estimator)
        shared = {id(part) for part in estimators_in(self.estimator)}
        for part in estimators_in(estimator):
            if is_fitted(part) and not self.allow_fitted:
                raise ValueError(
                    f"the estimator holds a {type(part).__name__} that is already fitted, perhaps "
                    "on the rows that would be held out. Pass it unfitted; or, if it was trained "
                    "on other rows, pass allow_fitted=True"
                )
            holds_out = isinstance(part, KNRModel | Certified) and is_auto(part.holdout)
            if holds_out and id(part) not in shared:
                part.set_params(holdout=0)
        return estimator

    def _fit(self, estimator: Any, X: Any, y: Any, groups: Any, params: dict[str, Any]) -> None:
        n_rows = count_rows(X)
        group_of_row, random = read_groups(groups, n_rows), private_generator(self.random_state)
        held, _ = draw_holdout(self.holdout, n_rows, group_of_row, random)
        kept, is_pairwise = np.delete(np.arange(n_rows), held), get_tags(self).input_tags.pairwise
        self._read_radius(y, n_rows)
        params = {
            name: take_rows(value, kept) if _is_column(value, n_rows) else value
            for name, value in params.items()
        }
        self._columns = kept if is_pairwise and len(held) else None
        inputs = take_rows(self._narrowed(X), kept)
        self.estimator_ = estimator.fit(inputs, take_rows(y, kept), **params)
        blank = Fingerprint.blank(X, n_rows)
        keys = blank.keys(X)
        self.holdout_indices_, self._fingerprint = held, blank + keys
        self._losses, self._calibration, self._obstacle = None, None, NO_HOLDOUT
        self._inner_identity, self._has_groups = None, groups is not None
        if len(held):
            rows = _fresh.as_the_model_reads(self, X)
            hashes = keys.exact if rows is X else row_hashes(rows)
            hashes = pairwise_hashes(X) if is_pairwise else hashes
            repeats = HeldRepeats.find(rows, hashes, held, group_of_row)
            held_groups = None if group_of_row is None else group_of_row[held]
            self._measure(X, y, Holdout.of(held_groups, repeats, self._assumption()), kept)
        self._snapshot, self._changed_before_calibration = Snapshot(self.estimator_), False

    def _read_radius(self, y: Any, n_rows: int) -> None:
        self._radius = None if self.radius is None else read_length(self.radius, "radius")
        self._longest_target = 0.0
        if self._radius is not None:
            if not is_regressor(self):
                raise ValueError("radius is for regressors, and this is a classifier")
            self._longest_target = float(lengths(read_targets(y, n_rows).reshape(n_rows, -1)).max())
            require_within(self._radius, self._longest_target, 2 * self._radius, "absolute")

    def _assumption(self) -> str:
        return (
            "The held-out rows had no part in any choice made outside this fit, such as the "
            "estimator, its settings, the seed or an earlier change to the features."
        ) + " Any part that was already fitted was trained on other rows." * bool(self.allow_fitted)

    def _measure(self, X: Any, y: Any, holdout: Holdout, kept: Integers) -> None:
        rows = take_rows(X, self.holdout_indices_)
        predicted, sightings = _fresh.predict_watched(self, rows)
        holdout = _fresh.with_parliaments(holdout, sightings, allow_repeats=False)
        is_held = np.isin(np.arange(count_rows(X)), self.holdout_indices_)
        results = _fresh.assess(self, rows, predicted, y, is_held, with_probabilities=True)
        if not is_row_wise(self, rows):
            self._obstacle = DEPENDS_ON_BATCH
            return
        thresholds = None
        if not is_regressor(self):
            chances = self._chances(take_rows(X, kept[:: 1 + len(kept) // THRESHOLD_ROWS]))
            thresholds = None if chances is None else confidence_thresholds(chances.max(axis=1))
        self._keep(MeasuredRows.of(holdout, predicted, results), rows, thresholds)

    def _keep(self, held: MeasuredRows, X: Any, thresholds: Floats | None) -> None:
        self._losses, self._obstacle = held.losses, None
        self._calibration = self._calibration_of(held, X, thresholds)
        self._inner_identity = identify(self.estimator_)

    def _with_fresh_rows(self, X: Any, fresh: MeasuredRows) -> None:
        self._keep(fresh, X, None if self._calibration is None else self._calibration.thresholds)
        self._changed_before_calibration = self._was_ever_changed
        self._snapshot, self._fitted_by = Snapshot(self.estimator_), None

    def _guaranteed(self) -> tuple[Calibration, Units]:
        losses = self._held_out_losses()
        return require_calibration(self._calibration, losses), losses.units

    def _measured_losses(self) -> Any:
        check_is_fitted(self)
        return self._losses

    def _chances(self, X: Any) -> Floats | None:
        """A decision function is squeezed into the range of probabilities, keeping its order."""
        if hasattr(self, "predict_proba"):
            return np.ascontiguousarray(self.predict_proba(X), np.float64)
        if not hasattr(self, "decision_function"):
            return None
        scores = np.asarray(self.decision_function(X), np.float64)
        scores = np.column_stack([-scores, scores]) if scores.size == len(scores) else scores
        is_by_pair = any(
            getattr(part, "decision_function_shape", None) == "ovo"
            for part in estimators_in(self.estimator_)
        )
        if scores.shape[1] != len(self.classes_) or (is_by_pair and scores.shape[1] > 2):
            return None
        return np.ascontiguousarray(0.5 + np.arctan(scores) / np.pi)

    def _predictions_and_scales(self, X: Any) -> tuple[Floats, Floats | None]:
        if isinstance(self.estimator_, KNRModel):
            predicted, scales = self._call("_predictions_and_scales", X)
        else:
            predicted, scales = np.asarray(self._call("predict", X), np.float64), None
        predicted = predicted if self._radius is None else _within(predicted, self._radius)
        return predicted if predicted.ndim == 2 else predicted[:, None], scales

    def certify(
        self,
        delta: float = 0.05,
        loss: str = "auto",
        method: str = "auto",
        *,
        floor: float | None = None,
        tolerance: float | None = None,
        radius: float | None = None,
        allow_repeats: bool = False,
    ) -> Certificate:
        """Bound the true risk. The arguments are as in :func:`dbl.bounds.holdout`.

        Without a ``tolerance``, the default ``radius`` is the constructor's.
        """
        read_option(method, "method", ("auto", "holdout"))
        losses = self._held_out_losses()
        radius = self._radius if radius is None and tolerance is None else radius
        certificate = _fresh.certify(losses, delta, loss, floor, tolerance, radius, allow_repeats)
        return replace(certificate, model=identify(self))

    def certify_classes(
        self, delta: float = 0.05, *, allow_repeats: bool = False
    ) -> ClassCertificates:
        """As in :class:`KNRClassifier`."""
        losses = self._held_out_losses()
        if not isinstance(losses, ClassLosses):
            raise ValueError("a regressor has no classes")
        return losses.certify_classes(delta, self.classes_, allow_repeats)._of_model(identify(self))

    def _held_out_losses(self) -> ClassLosses | TargetLosses:
        check_is_fitted(self)
        require_outermost(self._fitted_by)
        if self._losses is None:
            raise ValueError(f"this model has no certificate: {self._obstacle}")
        if self._is_changed:
            raise ValueError(
                "this model has no certificate: its estimator_ has changed since the fit. Fit it "
                "again, or pass fresh rows to its calibrate or to dbl.bounds.holdout"
            )
        return self._losses

    @property
    def _is_changed(self) -> bool:
        return not self._snapshot.matches(self.estimator_)

    @property
    def _was_ever_changed(self) -> bool:
        return self._changed_before_calibration or self._is_changed

    def _without_evidence(self) -> Self:
        if self._columns is not None:
            raise ValueError(
                "a model of precomputed distances must know which rows were held out, so it "
                "cannot be saved with evidence=False"
            )
        bare = super()._without_evidence()
        if isinstance(self.estimator_, Saveable):  # the format refuses any other
            bare.estimator_ = self.estimator_._without_evidence()
            bare.estimator = clone(bare.estimator_)
        bare._forget("holdout_indices_")
        bare._losses, bare._calibration, bare._obstacle = None, None, LEFT_OUT
        bare._snapshot, bare._longest_target = Snapshot(bare.estimator_), 0.0
        return bare

    def _most_bytes(self) -> int | None:
        return self.estimator_._most_bytes() if isinstance(self.estimator_, Saveable) else None

    def _identity_record(self) -> dict[str, Any]:
        is_current = self._inner_identity is not None and not self._is_changed
        inner = self._inner_identity if is_current else identify(self.estimator_)
        # Only the rows tell apart two estimators that have no digest.
        rows = None if ":" in str(inner) else self._fingerprint.whole
        return {"estimator": inner, "rows": rows, "radius": self._radius}

    @property
    def _lengths(self) -> tuple[float, float | None]:
        """As ``known_lengths`` returns them."""
        if self._radius is None:
            return _fresh.known_lengths(self.estimator_)
        return self._longest_target, self._radius

    def _narrowed(self, X: Any) -> Any:
        if self._columns is None:
            return X
        return (X.tocsr() if sparse.issparse(X) else np.asarray(X))[:, self._columns]

    def _call(self, name: str, X: Any, *arguments: Any, **options: Any) -> Any:
        check_is_fitted(self)
        names = getattr(self, "feature_names_in_", None)
        self._fingerprint.notice(X, names, has_groups=self._has_groups)
        return getattr(self.estimator_, name)(self._narrowed(X), *arguments, **options)

    def predict(self, X: Any) -> Any:
        """Return the estimator's predictions, scaled back to the ``radius`` if there is one."""
        predicted = self._call("predict", X)
        return predicted if self._radius is None else _within(predicted, self._radius)

    @_offers("predict_proba")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        return self._call("predict_proba", X)

    @_offers("decision_function")  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        return self._call("decision_function", X)

    def score(self, X: Any, y: Any, **params: Any) -> Any:
        """Return the estimator's score, or with a ``radius`` the R² of ``predict``."""
        check_is_fitted(self)
        if self._radius is None:
            return self._call("score", X, y, **params)
        return r2_score(y, self.predict(X), **params)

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


def _is_column(value: Any, n_rows: int) -> bool:
    """Whether a parameter of fit has one value for each row."""
    is_array = hasattr(value, "shape") or hasattr(value, "__array__")
    return (is_array or isinstance(value, list | tuple | range)) and count_rows(value) == n_rows


def _within(predicted: Any, radius: float) -> Any:
    values = np.asarray(predicted, np.float64).clip(-1e300, 1e300)
    rows = values if values.ndim == 2 else values[:, None]
    divisors = np.maximum(lengths(rows) / radius, 1)[:, None]
    return (rows / divisors).clip(-radius, radius).reshape(values.shape)


def _name_for_groups(estimator: Any) -> str | None:
    """Return the parameter of its fit that takes the groups, if it has a use for them."""
    if get_config()["enable_metadata_routing"]:
        return "groups" if get_routing_for_object(estimator).consumes("fit", ["groups"]) else None
    if isinstance(estimator, Pipeline):
        name = _name_for_groups(estimator[-1])
        return name and f"{estimator.steps[-1][0]}__{name}"
    splitter = get_routing_for_object(getattr(estimator, "cv", None))
    uses_groups = splitter.consumes("split", ["groups"]) or has_fit_parameter(estimator, "groups")
    return "groups" if uses_groups else None
