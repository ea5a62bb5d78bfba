"""The methods that guarantee single predictions, for the k-NR models and for ``Certified``."""

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from copy import copy, deepcopy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.metaestimators import available_if

from dbl import _core
from dbl._identity import identify
from dbl._inputs.labels import class_places, plain_label
from dbl._inputs.settings import read_probability
from dbl._model.details import greatest_of_rows
from dbl._random import private_generator
from dbl._types import Floats
from dbl.bounds._calibration import USUAL_THRESHOLDS, Calibration, Draw, ScoredRows
from dbl.bounds._certificate import WAYS_OUT, ScoreCertificate
from dbl.bounds._fresh import MeasuredRows, measure_fresh_rows
from dbl.bounds._held_out import Losses, Units
from dbl.bounds._outcomes import ClassResults
from dbl.bounds._scores import certify_score

_if_classifier, _if_regressor = available_if(is_classifier), available_if(is_regressor)


class Guarantees(ABC):
    """A subclass supplies the held-out rows' scores, and those of new rows."""

    classes_: Any
    random_state: Any
    _has_groups: bool

    @abstractmethod
    def _guaranteed(self) -> tuple[Calibration, Units]:
        """Return the held-out rows' scores, or say why the model cannot vouch for them."""

    @abstractmethod
    def _measured_losses(self) -> Any:
        """Return those of the held-out rows, whether or not they are still valid."""

    @abstractmethod
    def _chances(self, X: Any) -> Any:
        """Return a score from 0 to 1 for each row and class, or None if the model has none."""

    @abstractmethod
    def _predictions_and_scales(self, X: Any) -> tuple[Floats, Floats | None]:
        """Return a row of outputs for each point, and its local scale if there are any."""

    @abstractmethod
    def _with_fresh_rows(self, X: Any, fresh: MeasuredRows) -> None:
        """Put these rows in the place of the holdout, by replacing attributes."""

    def _top_chances(self, X: Any) -> Floats:
        return greatest_of_rows(self._chances(X))

    def calibrate(self, X: Any, y: Any, groups: Any = None, *, allow_repeats: bool = False) -> Self:
        """Replace the holdout by fresh rows, for ``certify`` and every other guarantee.

        No prediction changes. The arguments are as in :func:`dbl.bounds.holdout`, and
        ``allow_repeats`` holds for all later calls.
        """
        X = list(X) if isinstance(X, Iterator) else X
        fresh = measure_fresh_rows(self, X, y, groups, allow_repeats, with_probabilities=True)
        changed = copy(self)  # so that a failure loses nothing
        changed._with_fresh_rows(X, fresh)
        changed._has_groups = groups is not None
        self.__dict__ = changed.__dict__
        return self

    def _calibration_of(
        self, held: MeasuredRows, X: Any, thresholds: Any, novelty: Floats | None = None
    ) -> Calibration | None:
        """Score the rows ``X``, by the very methods that will answer for new ones."""
        holdout, results, random = held.holdout, held.results, private_generator(self.random_state)
        n_classes = len(self.classes_) if isinstance(results, ClassResults) else 0
        draw = Draw.of(len(held.predicted), holdout.unit_of_row, n_classes, random.spawn(1)[0])
        X = deepcopy(X)  # a step such as StandardScaler(copy=False) overwrites its input
        if not isinstance(results, ClassResults):
            rows = ScoredRows.of_targets(results, self._predictions_and_scales(X)[1])
            return Calibration.measure(replace(rows, novelty=novelty), holdout, draw, None)
        if results.is_soft:
            return None
        places = class_places(results.classes, self.classes_) % (n_classes + 1)
        classes = places[results.outcomes.labels.indices]
        predicted, chances = class_places(held.predicted.ravel(), self.classes_), self._chances(X)
        if (predicted < 0).any():
            raise ValueError("the model predicts a class that is not among its classes_")
        scored = np.zeros((len(classes), n_classes)) if chances is None else chances
        rows = ScoredRows.of_classes(scored, classes, predicted, draw.ranked)
        thresholds = USUAL_THRESHOLDS if thresholds is None else thresholds
        calibration = Calibration.measure(replace(rows, novelty=novelty), holdout, draw, thresholds)
        return replace(calibration, aucs=None) if chances is None else calibration

    @_if_classifier  # type: ignore[untyped-decorator]
    def predict_set(
        self,
        X: Any,
        coverage: float = 0.9,
        delta: float | None = 0.05,
        by_class: bool = False,
        *,
        allow_repeats: bool = False,
    ) -> NDArray[np.bool_]:
        """Mark for each row the classes that it may have, as rows x ``classes_``.

        With probability ``1 - delta``, this model's sets hold the true class of at least
        ``coverage`` of new rows. If the holdout cannot support that, the sets hold every class and
        a warning says how many rows it needs.

        Parameters
        ----------
        X : array-like
        coverage : float, default=0.9
        delta : float or None, default=0.05
            None gives the usual conformal sets, whose coverage holds on average over holdouts.
            Only those can be empty.
        by_class : bool, default=False
            Cover that share of the rows of each true class, all at once.
        allow_repeats : bool, default=False
            As in ``certify``.
        """
        calibration, units = self._guaranteed()
        _require_chances(calibration)
        cutoffs = read_cutoffs(calibration, coverage, delta, by_class, allow_repeats)
        sets = cutoffs.mark_sets(self._chances(X))
        if (by_class or 0 <= max(cutoffs.scores) < math.inf) and (
            unknown := self._unknown_classes()
        ):
            warnings.warn(
                f"the coverage may not be met: held-out rows have the classes {unknown!r:.200}, "
                "which the model does not know and so no set holds; fit it on rows of those too",
                stacklevel=2,
            )
        if max(cutoffs.scores) >= 0:
            warnings.warn(self._why_full(calibration, units, cutoffs, by_class), stacklevel=2)
        return sets

    def _unknown_classes(self) -> list[Any]:
        """Return those of the held-out rows that the model cannot predict."""
        losses, calibration = self._measured_losses(), self._guaranteed()[0]
        if not calibration.has_unknown_classes:
            return []
        seen = [name for name, (_, count) in losses.sums.by_class.items() if count]
        places = class_places(np.fromiter(seen, object, len(seen)), self.classes_)
        return [plain_label(name) for name, place in zip(seen, places, strict=True) if place < 0]

    def _why_full(
        self, calibration: Calibration, units: Units, cutoffs: _core.Cutoffs, by_class: bool
    ) -> str:
        assert calibration.classes is not None
        full = np.flatnonzero(np.array(cutoffs.scores) >= 0)
        worst = int(full[np.argmin(np.array(cutoffs.rows)[full])])
        outcome, n_held, noun = "every set holds every class", len(calibration), units.unit
        if by_class:
            names = [plain_label(name) for name in self.classes_[full]]
            outcome = f"every set holds the classes {names!r:.200}"
            n_held = int(np.count_nonzero(calibration.classes == worst))
            noun += f" of the class {plain_label(self.classes_[worst])!r}"
        if cutoffs.scores[worst] < math.inf:
            return f"{outcome}, as too many held-out rows had no probability for their true class"
        return f"{outcome}: {shortfall(cutoffs.rows_needed, cutoffs.rows[worst], n_held, noun)}"

    @_if_regressor  # type: ignore[untyped-decorator]
    def predict_interval(
        self,
        X: Any,
        coverage: float = 0.9,
        delta: float | None = 0.05,
        *,
        allow_repeats: bool = False,
    ) -> Floats:
        """Return each row's lower and upper end: rows x 2, or rows x outputs x 2 for several.

        With probability ``1 - delta``, this model's intervals hold all the outputs of at least
        ``coverage`` of new rows. A k-NR model's are wider where it errs more. If the holdout cannot
        support that, they are infinite and a warning says how many rows it needs. The parameters
        are as in :meth:`KNRClassifier.predict_set`.
        """
        calibration, units = self._guaranteed()
        cutoffs = read_cutoffs(calibration, coverage, delta, False, allow_repeats)
        (cutoff,), (n_rows,) = cutoffs.scores, cutoffs.rows
        predictions, scales = self._predictions_and_scales(X)
        if cutoff == math.inf:
            cause = shortfall(cutoffs.rows_needed, n_rows, len(calibration), units.unit)
            warnings.warn(f"every interval is infinite: {cause}", stacklevel=2)
        ends = np.empty((*predictions.shape, 2))
        with np.errstate(over="ignore"):
            reaches = cutoff if scales is None else cutoff * scales[:, None]
            ends[..., 0], ends[..., 1] = predictions - reaches, predictions + reaches
        return ends[:, 0] if predictions.shape[1] == 1 else ends

    @_if_classifier  # type: ignore[untyped-decorator]
    def is_confident(
        self, X: Any, max_error: float = 0.01, delta: float = 0.05, *, allow_repeats: bool = False
    ) -> NDArray[np.bool_]:
        """Mark the rows for which ``predict`` may be trusted.

        With probability ``1 - delta``, at most ``max_error`` of the new rows that this marks are
        predicted wrongly. If the holdout proves that of no rows, none is marked and a warning says
        why. ``allow_repeats`` is as in ``certify``.
        """
        calibration, units = self._guaranteed()
        _require_chances(calibration)
        request = (read_probability(max_error, "max_error"), read_probability(delta, "delta"))
        rule = calibration.confidence(*request, bool(allow_repeats))
        is_answered: NDArray[np.bool_] = self._top_chances(X) >= rule.threshold
        if rule.threshold == math.inf:
            cause = shortfall(rule.rows_needed, rule.rows, len(calibration), units.unit)
            if rule.rows >= rule.rows_needed:
                cause = (
                    f"the surest of the {rule.rows:,} held-out {units.unit} that count do not "
                    f"prove an error of at most {max_error!r}, which takes {rule.rows_needed:,} "
                    "answers without a mistake, or more with some; raise max_error or holdout"
                )
            warnings.warn(f"no row is answered: {cause}", stacklevel=2)
        return is_answered

    @_if_classifier  # type: ignore[untyped-decorator]
    def certify_score(
        self,
        score: str,
        positive: Any = None,
        delta: float = 0.05,
        *,
        average: str | None = None,
        allow_repeats: bool = False,
    ) -> ScoreCertificate:
        """Bound a true score from below, with probability ``1 - delta``.

        Parameters
        ----------
        score : {"precision", "recall", "f1", "balanced_accuracy", "roc_auc"}
        positive : class, default=None
            The class that is scored against the rest. By default that is 1 or True, if the other
            class is 0, -1 or False; of more than two classes, the mean over them is bounded.
        delta : float, default=0.05
        average : "macro" or None, default=None
            Bound the mean over the classes, however many they are.
        allow_repeats : bool, default=False
            As in ``certify``.
        """
        calibration, units = self._guaranteed()
        if score == "roc_auc":
            _require_chances(calibration)
        request = (len(self._unknown_classes()), score, positive, average, delta, allow_repeats)
        certificate = certify_score(calibration, units, self.classes_, *request)
        return replace(certificate, model=identify(self))


def read_cutoffs(
    calibration: Calibration, coverage: Any, delta: Any, by_class: Any, allow_repeats: Any
) -> _core.Cutoffs:
    delta = None if delta is None else read_probability(delta, "delta")
    request = (read_probability(coverage, "coverage"), delta, bool(by_class), bool(allow_repeats))
    cutoffs: _core.Cutoffs = calibration.cutoffs(*request)
    return cutoffs


def shortfall(n_needed: int, n_counted: int, n_held: int, noun: str) -> str:
    """Say why the held-out rows give no cutoff."""
    need = f"this request needs {n_needed:,} held-out {noun}"
    if n_held < n_needed:
        return f"{need}, and there are {n_held:,}; raise holdout, or calibrate with fresh rows"
    if n_counted < n_needed:
        return f"{need}, and of the {n_held:,} only {n_counted:,} count, as rows repeat. {WAYS_OUT}"
    if n_counted < n_held:
        return f"some kind of held-out row has no value but those that repeat. {WAYS_OUT}"
    return "too many held-out rows had no finite answer"


def _require_chances(calibration: Calibration) -> None:
    if calibration.aucs is None:
        raise ValueError(
            "this needs a score for each class, from predict_proba or decision_function, and the "
            "estimator gives none"
        )


def require_calibration(calibration: Calibration | None, losses: Losses) -> Calibration:
    if calibration is not None:
        return calibration
    cause = "its file is of format version 1, which kept no scores of the held-out rows"
    if losses.is_soft:
        cause = "soft labels put a row in no one class"
    elif losses.units.n_uncounted:
        cause = "some held-out rows coincide with points of the given parliament"
    raise ValueError(
        f"this model has no guarantee for single predictions: {cause}. Fit it again otherwise, or "
        "pass fresh rows with their classes or targets to calibrate"
    )
