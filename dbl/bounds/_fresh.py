"""Certificates for any fitted model, from rows that it has never seen."""

from copy import deepcopy
from dataclasses import replace
from typing import Any, NamedTuple, Self

import joblib
import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from dbl._identity import identify
from dbl._inputs.fingerprint import Sighting, watching
from dbl._inputs.frames import holds_records
from dbl._inputs.hashes import Hashes, row_hashes, sorted_distinct
from dbl._inputs.labels import class_places, read_labels
from dbl._inputs.matrices import require_rows
from dbl._inputs.sequences import refuse_oversize
from dbl._inputs.strings import holds_strings
from dbl._inputs.targets import lengths, read_targets
from dbl._types import Floats
from dbl.bounds._certificate import Certificate
from dbl.bounds._held_out import ClassLosses, Holdout, TargetLosses, measure_losses
from dbl.bounds._outcomes import ClassResults, Outcomes, TargetResults
from dbl.bounds._repeats import HeldRepeats
from dbl.bounds._requests import read_target_request
from dbl.bounds._row_wise import DEPENDS_ON_BATCH, is_row_wise
from dbl.bounds._split import read_groups, require_groups


def holdout(
    model: Any,
    X: Any,
    y: Any,
    delta: float = 0.05,
    loss: str = "auto",
    *,
    groups: Any = None,
    floor: float | None = None,
    tolerance: float | None = None,
    radius: float | None = None,
    allow_repeats: bool = False,
) -> Certificate:
    """Bound the true risk of a fitted classifier or regressor, from fresh rows.

    A dbl model, even one inside a Pipeline or a search, recognises the rows that it was fitted on,
    and they are refused. For any other model, freshness is your word.

    Parameters
    ----------
    model : estimator
    X, y : array-like
        Rows that had no part in fitting or in choosing the model.
    delta, loss, floor, tolerance, radius
        As in the ``certify`` of :class:`dbl.KNRClassifier` or :class:`dbl.KNRRegressor`. "auto" is
        the error rate, or the squared loss.
    groups : array-like, default=None
        For rows that depend on each other. No group may have a row among the training rows.
    allow_repeats : bool, default=False
        Your word that rows which equal each other, training rows or points of a given parliament
        are new draws all the same.

    Examples
    --------
    >>> import dbl
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.svm import SVC
    >>> X, y = load_digits(return_X_y=True)
    >>> dbl.bounds.holdout(SVC().fit(X[::2], y[::2]), X[1::2], y[1::2]).bound < 0.05
    True
    """
    fresh = measure_fresh_rows(model, X, y, groups, allow_repeats, loss not in ("auto", "zero_one"))
    certificate = certify(fresh.losses, delta, loss, floor, tolerance, radius, allow_repeats)
    return replace(certificate, model=identify(model))


class MeasuredRows(NamedTuple):
    """Rows that had no influence on a model, and how it did on them."""

    holdout: Holdout
    predicted: NDArray[Any]
    results: ClassResults | TargetResults
    losses: ClassLosses | TargetLosses

    @classmethod
    def of(cls, holdout: Holdout, predicted: Any, results: ClassResults | TargetResults) -> Self:
        return cls(holdout, predicted, results, measure_losses(results, holdout))


def measure_fresh_rows(
    model: Any, X: Any, y: Any, groups: Any, allow_repeats: bool, with_probabilities: bool
) -> MeasuredRows:
    """With ``allow_repeats``, no row counts as a repeat."""
    require_predictor(model)
    check_is_fitted(model)
    refuse_oversize(X, "X")
    rows = as_the_model_reads(model, X)
    if rows is X and hasattr(model, "feature_names_in_") and holds_records(X):
        raise TypeError(
            "X holds dicts, among which the training rows could hide; pass a data frame"
        )
    hashes = row_hashes(rows)
    predicted, sightings = predict_watched(model, X)
    require_rows(predicted)
    require_groups(any(sighting.has_groups for sighting in sightings), groups)
    is_known = _known_rows(sightings[: _count_witnesses(model)], hashes, allow_repeats)
    if not is_row_wise(model, X):
        raise ValueError(f"this model has no certificate: {DEPENDS_ON_BATCH}")
    everyone, group_of_row = np.arange(len(predicted)), read_groups(groups, len(predicted))
    repeats = HeldRepeats.find(rows, hashes, everyone, group_of_row)
    repeats = replace(repeats, in_all=repeats.in_all + is_known)
    if allow_repeats:
        repeats = replace(repeats, in_all=np.ones_like(everyone), in_holdout=np.ones_like(everyone))
    assumption = "None of them had any part in fitting or in choosing the model."
    is_held = np.ones(len(predicted), bool)
    results = assess(model, X, predicted, y, is_held, with_probabilities)
    held = with_parliaments(Holdout.of(group_of_row, repeats, assumption), sightings, allow_repeats)
    return MeasuredRows.of(held, predicted, results)


def predict_watched(model: Any, X: Any) -> tuple[NDArray[Any], list[Sighting]]:
    """Return the predictions, and what each dbl model that they reach was asked about."""
    # Other threads and processes could not be watched.
    with watching() as sightings, joblib.parallel_config("sequential"):
        # X is copied, because a step such as StandardScaler(copy=False) overwrites its input.
        return np.asarray(model.predict(deepcopy(X))), sightings


def _known_rows(sightings: list[Sighting], hashes: Hashes, allow_repeats: bool) -> Any:
    """Mark the rows that a dbl model may have been fitted on."""
    n_distinct, found = len(sorted_distinct(hashes)), []
    for sighting in sightings:
        keys, is_whole = sighting.keys, len(sighting.keys.exact) == len(hashes)
        merged_share = max(1 - sighting.n_distinct / n_distinct, 0) * is_whole
        found.append(sighting.fingerprint.find_repeats(keys, allow_repeats, merged_share))
        if sighting.is_blurred and not allow_repeats:
            # Many training rows with one key would be a single hit, which proves nothing.
            _, places, counts = np.unique(keys.exact, return_inverse=True, return_counts=True)
            found.append(counts[places] > 1)
    return _marked_by_any(found, len(hashes))


def _marked_by_any(found: list[NDArray[np.bool_]], n_rows: int) -> NDArray[np.bool_]:
    """A model that saw only some of the rows cannot say which, so a mark of its taints them all."""
    is_marked = np.zeros(n_rows, bool)
    for marks in found:
        is_marked |= marks if marks.shape == is_marked.shape else marks.any()
    return is_marked


def with_parliaments(holdout: Holdout, sightings: list[Sighting], allow_repeats: bool) -> Holdout:
    """Mark the units that a given parliament, anywhere in the model, may be copied from."""
    found = [each.in_parliament for each in sightings if each.in_parliament is not None]
    if not found:
        return holdout
    unit_of_row = holdout.unit_of_row
    is_copied = _marked_by_any([] if allow_repeats else found, len(unit_of_row))
    is_copied = np.bincount(unit_of_row, is_copied)[unit_of_row] > 0
    assumption = (
        "The given parliament was not taken from the measured rows. Rows that equal a point of it "
        "count as repeats, unless allow_repeats=True."
    )
    return replace(
        holdout,
        units=replace(holdout.units, assumptions=(*holdout.units.assumptions, assumption)),
        repeats=replace(holdout.repeats, in_parliament=is_copied),
    )


def as_the_model_reads(model: Any, X: Any) -> Any:
    """Return rows that are equal wherever a dbl model cannot tell the given ones apart."""
    passes_rows_on = hasattr(model, "_narrowed") and model._columns is None  # as a Certified does
    inner = model.estimator_ if passes_rows_on else model
    return inner._canonical(X) if hasattr(inner, "_canonical") else X


def _count_witnesses(model: Any) -> int | None:
    """Return how many of the dbl models that a call reaches are asked, from the outermost.

    If that one is the model itself, it saw the rows as given. A k-NR or k-NN model directly inside
    it also knows them in other spellings. One behind other steps adds only false alarms, unless it
    may have met further rows since.
    """
    if not hasattr(model, "_fingerprint") or getattr(model, "_was_ever_changed", False):
        return None
    return 1 + hasattr(getattr(model, "estimator_", None), "_canonical")


def require_predictor(model: Any) -> None:
    if not hasattr(model, "__sklearn_tags__") or not (is_classifier(model) or is_regressor(model)):
        raise TypeError(f"a scikit-learn classifier or regressor is needed, got {model!r}")


def certify(
    losses: ClassLosses | TargetLosses,
    delta: float,
    loss: str,
    floor: float | None,
    tolerance: float | None,
    radius: float | None,
    allow_repeats: bool,
) -> Certificate:
    if isinstance(losses, ClassLosses):
        if tolerance is not None or radius is not None:
            raise ValueError("tolerance and radius are for regressors, and this is a classifier")
        return losses.certify(delta, "zero_one" if loss == "auto" else loss, floor, allow_repeats)
    if floor is not None:
        raise ValueError("floor is for classifiers, and this is a regressor")
    request = read_target_request(loss, "squared", tolerance, radius)
    return losses.certify(delta, *request, allow_repeats)


def assess(
    model: Any, X: Any, predicted: NDArray[Any], y: Any, is_held: Any, with_probabilities: bool
) -> ClassResults | TargetResults:
    """Judge the predictions for the held-out rows ``X``. ``y`` covers all rows, held out or not."""
    if is_classifier(model):
        is_asked = with_probabilities and hasattr(model, "predict_proba")
        chances = model.predict_proba(deepcopy(X)) if is_asked else None
        return _assess_classes(model.classes_, predicted, chances, y, is_held)
    known = read_targets(y, len(is_held))
    known, predictions = known.reshape(len(known), -1), predicted.reshape(len(predicted), -1)
    if predictions.shape[1] != known.shape[1]:
        raise ValueError(f"y has {known.shape[1]} outputs, but the model {predictions.shape[1]}")
    longest_target, longest_prediction = known_lengths(model)
    longest_target = max(longest_target, float(lengths(known).max()))
    return TargetResults.of(
        predictions.astype(np.float64), known[is_held], longest_target, longest_prediction
    )


def known_lengths(model: Any) -> tuple[float, float | None]:
    """Return the length of some training target, and a limit on that of every prediction."""
    if isinstance(model, Pipeline):
        return known_lengths(model[-1])
    if type(model).__module__.startswith("sklearn.") and hasattr(model, "best_estimator_"):
        return known_lengths(model.best_estimator_)
    return getattr(model, "_lengths", (0.0, None))


def _assess_classes(
    classes: Any, predicted: Any, chances: Floats | None, y: Any, is_held: Any
) -> ClassResults:
    if predicted.size != len(predicted):
        raise ValueError("the model predicts several labels for a row, and only one is covered")
    labels = read_labels(y, len(is_held))
    if holds_strings(labels.classes) != holds_strings(np.asarray(classes)):
        raise ValueError("y and the model's classes must both be strings, or neither")
    if labels.soft and not set(labels.classes) >= set(classes):
        raise ValueError(f"the columns of y must be the model's classes, {classes}")
    truth, winners = labels.rows[is_held], class_places(predicted.ravel(), labels.classes)
    if chances is None:
        return ClassResults.of(Outcomes(truth, winners, None, None), labels)
    chances = np.asarray(chances, np.float64)
    if not (chances.min() >= 0 and np.abs(chances.sum(axis=1) - 1).max() <= 1e-4):
        raise ValueError("the rows of the model's predict_proba are not probabilities")
    chances = chances / chances.sum(axis=1, keepdims=True)
    columns = class_places(labels.classes, classes)[truth.indices]
    rows = np.repeat(np.arange(len(predicted)), np.diff(truth.indptr))
    of_truth = np.where(columns < 0, 0, chances[rows, columns])
    return ClassResults.of(Outcomes(truth, winners, np.sum(chances**2, axis=1), of_truth), labels)
