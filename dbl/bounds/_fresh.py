"""Certificates for any fitted model, from rows that it has never seen."""

from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.validation import check_is_fitted

from dbl._inputs.labels import class_places, read_labels
from dbl._inputs.sequences import refuse_oversize
from dbl._inputs.strings import holds_strings
from dbl._inputs.targets import read_targets
from dbl._types import Floats
from dbl.bounds._certificate import Certificate
from dbl.bounds._held_out import (
    ClassLosses,
    Holdout,
    Outcomes,
    TargetLosses,
    Units,
)
from dbl.bounds._requests import independence, read_target_request
from dbl.bounds._split import read_groups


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

    A dbl model refuses the array that it was fitted on, and one that repeats implausibly many of
    those rows. Beyond that, and for any other model, freshness is your word.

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
        Your word that rows which equal training rows are new draws all the same.

    Examples
    --------
    >>> import dbl
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.svm import SVC
    >>> X, y = load_digits(return_X_y=True)
    >>> dbl.bounds.holdout(SVC().fit(X[::2], y[::2]), X[1::2], y[1::2]).bound < 0.05
    True
    """
    require_predictor(model)
    check_is_fitted(model)
    refuse_oversize(X, "X")
    if hasattr(model, "_require_fresh"):
        model._require_fresh(X, allow_repeats)
    assumption = "None of them had any part in fitting or in choosing the model."
    losses = measure(model, X, y, groups, assumption, loss not in ("auto", "zero_one"))
    return certify(losses, delta, loss, floor, tolerance, radius)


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
) -> Certificate:
    if isinstance(losses, ClassLosses):
        if tolerance is not None or radius is not None:
            raise ValueError("tolerance and radius are for regressors, and this is a classifier")
        return losses.certify(delta, "zero_one" if loss == "auto" else loss, floor)
    if floor is not None:
        raise ValueError("floor is for classifiers, and this is a regressor")
    return losses.certify(delta, *read_target_request(loss, "squared", tolerance, radius))


def measure(
    model: Any, X: Any, y: Any, groups: Any, assumption: str, with_probabilities: bool
) -> ClassLosses | TargetLosses:
    # A step such as StandardScaler(copy=False) overwrites its input.
    predicted = np.asarray(model.predict(deepcopy(X)))
    rows = len(predicted)
    if rows == 0:
        raise ValueError("X has 0 samples; at least one row is needed")
    group_of_row, unit = read_groups(groups, rows), "rows" if groups is None else "groups"
    units = np.arange(rows) if group_of_row is None else group_of_row
    held = Holdout(Units(int(units.max()) + 1, 0, unit, (independence(unit), assumption)), units)
    if is_classifier(model):
        chances = (
            model.predict_proba(deepcopy(X))
            if with_probabilities and hasattr(model, "predict_proba")
            else None
        )
        return _measure_classes(model.classes_, predicted, chances, y, held)
    targets = read_targets(y, rows).reshape(rows, -1)
    predictions = predicted.astype(np.float64).reshape(rows, -1)
    if predictions.shape != targets.shape:
        raise ValueError(f"y has {targets.shape[1]} outputs, but the model {predictions.shape[1]}")
    return TargetLosses.measure(predictions, targets, targets, getattr(model, "_reach", None), held)


def _measure_classes(
    classes: Any, predicted: Any, chances: Floats | None, y: Any, held: Holdout
) -> ClassLosses:
    if predicted.size != len(predicted):
        raise ValueError("the model predicts several labels for a row, and only one is covered")
    labels = read_labels(y, len(predicted))
    if holds_strings(labels.classes) != holds_strings(np.asarray(classes)):
        raise ValueError("y and the model's classes must both be strings, or neither")
    if labels.soft and not set(labels.classes) >= set(classes):
        raise ValueError(f"the columns of y must be the model's classes, {classes}")
    winners = class_places(predicted.ravel(), labels.classes)
    if chances is None:
        return ClassLosses.measure(Outcomes(labels.rows, winners, None, None), labels, held)
    chances = np.asarray(chances, np.float64)
    if not (chances.min() >= 0 and np.abs(chances.sum(axis=1) - 1).max() <= 1e-4):
        raise ValueError("the rows of the model's predict_proba are not probabilities")
    chances = chances / chances.sum(axis=1, keepdims=True)
    columns = class_places(labels.classes, classes)[labels.rows.indices]
    rows = np.repeat(np.arange(len(predicted)), np.diff(labels.rows.indptr))
    of_truth = np.where(columns < 0, 0, chances[rows, columns])
    outcomes = Outcomes(labels.rows, winners, np.sum(chances**2, axis=1), of_truth)
    return ClassLosses.measure(outcomes, labels, held)
