"""Which scikit-learn models the proofs cover, and their hyperplanes."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import Binarizer, Normalizer, PolynomialFeatures
from sklearn.svm import SVC, NuSVC
from sklearn.utils.validation import check_is_fitted

from dbl._inputs.columns import require_same_columns
from dbl._inputs.matrices import read_matrix
from dbl._inputs.rows import take_rows
from dbl._types import Floats, Points
from dbl.bounds._row_wise import is_from_library
from dbl.margins._hyperplanes import Kernel, Linear
from dbl.margins._scores import read_rows
from dbl.projection import RandomProjection

FIXED_STEPS = (
    HashingVectorizer,
    FeatureHasher,
    Normalizer,
    Binarizer,
    PolynomialFeatures,
    RandomProjection,
)
"""Fitting one of these steps learns at most the number of columns."""
INSTEAD = "or certify the whole model on a holdout with dbl.Certified"


@dataclass(frozen=True)
class Reading:
    """A classifier read as a ``Linear`` or ``Kernel`` plane, with the rows that the plane scores.

    ``dimension`` is that of the feature space, if it is finite and fixed. ``rounding`` is the error
    of a score, as a share of the largest possible one. ``tokens`` maps text's tokens to columns.
    """

    plane: Any
    rows: Points
    classes: NDArray[Any] | None
    has_intercept: bool
    dimension: int | None
    rounding: float = 1e-12
    tokens: dict[str, int] | None = None


def read_weights(weights: Any, intercept: Any, X: Any) -> Reading:
    coef = weights if sparse.issparse(weights) else np.atleast_2d(weights)
    plane = Linear.of(coef, 0 if intercept is None else intercept)
    return Reading(plane, read_rows(X), None, intercept is not None, len(plane.weights))


def split_pipeline(model: Any) -> tuple[list[Any], Any]:
    """Return the steps and the classifier, or refuse them. They need not be fitted."""
    *steps, final = _flattened(model) or [model]
    is_kernel = isinstance(final, SVC | NuSVC) and final.kernel != "linear"
    for step in steps:
        counts_tokens = type(step) is CountVectorizer and step is steps[-1] and not is_kernel
        if type(step) not in FIXED_STEPS and not counts_tokens:
            raise ValueError(
                f"the margin bounds need features that were fixed before the rows were seen, and "
                f"{type(step).__name__} may learn from them. Use HashingVectorizer, or a "
                "CountVectorizer just before a linear classifier; or fit the step on other rows "
                f"and pass its output; {INSTEAD}"
            )
    is_wrapper = isinstance(final, FrozenEstimator) or hasattr(final, "estimator")
    if is_wrapper or not is_classifier(final):
        raise TypeError(
            f"{type(final).__name__} is not a plain linear classifier or SVC. For a search, pass "
            f"best_estimator_ and count the kernels or features tried in n_candidates; {INSTEAD}"
        )
    if is_kernel:
        _require_fixed_kernel(final)
    return steps, final


def _flattened(model: Any) -> list[Any]:
    if isinstance(model, Pipeline):
        return [step for _, part in model.steps for step in _flattened(part)]
    return [] if model in (None, "passthrough") else [model]


def _require_fixed_kernel(model: Any) -> None:
    if model.kernel != "rbf" and not (model.kernel == "poly" and model.coef0 >= 0):
        raise ValueError(
            f"this {model.kernel!r} kernel is not known to be positive semidefinite. Use 'linear', "
            f"'rbf' or 'poly' with coef0 >= 0; or pass margins to MarginProfile; {INSTEAD}"
        )
    if model.gamma == "scale":
        raise ValueError(
            "gamma='scale' fits the kernel's width to the rows, which the proof does not cover. "
            f"Pass a number that was fixed beforehand, such as gamma=0.01; {INSTEAD}"
        )


def read_model(model: Any, X: Any, twin: Reading | None = None) -> Reading:
    """Read a fitted model. A ``twin``, of another fit on this X, saves counting tokens again."""
    steps, final = split_pipeline(model)
    check_is_fitted(final)
    counter = steps.pop() if steps and type(steps[-1]) is CountVectorizer else None
    X = deepcopy(X) if steps else X  # a step may overwrite its input
    for step in steps:
        X = step.transform(X)
    if hasattr(final, "feature_names_in_"):
        require_same_columns(list(final.feature_names_in_), X, "X")
    if isinstance(final, SVC | NuSVC):
        if len(final.classes_) > 2:
            raise ValueError(
                f"SVC's votes between pairs of classes are not covered. Use LinearSVC; {INSTEAD}"
            )
        if final.kernel != "linear":
            return Reading(_kernel_of(final), read_rows(X), final.classes_, True, None)
    if not hasattr(final, "coef_"):
        raise TypeError(f"{type(final).__name__} has no coef_. Use a linear classifier; {INSTEAD}")
    coef = final.coef_ if sparse.issparse(final.coef_) else np.atleast_2d(final.coef_)
    plane, dimension, tokens = Linear.of(coef, final.intercept_), coef.shape[1], None
    if counter is not None:
        X, tokens = (twin.rows, twin.tokens) if twin and twin.tokens else _count_tokens(counter, X)
        weights = np.zeros((len(tokens), plane.weights.shape[1]))
        weights[[tokens[token] for token in counter.get_feature_names_out()]] = plane.weights
        plane, dimension = Linear(weights, plane.intercepts), None
    has_intercept = bool(getattr(final, "fit_intercept", True) or plane.intercepts.any())
    rounding = 1e-6 if coef.dtype == np.float32 else Reading.rounding
    return Reading(plane, read_rows(X), final.classes_, has_intercept, dimension, rounding, tokens)


def _kernel_of(model: Any) -> Kernel:
    settings = {"gamma": model._gamma}  # as it was at the fit
    if model._gamma != (1 / model.n_features_in_ if model.gamma == "auto" else model.gamma):
        raise ValueError("gamma has changed since the model was fitted; fit it again")
    if model.kernel == "poly":
        settings |= {"coef0": model.coef0, "degree": model.degree}
    coefficients = sparse.csr_array(model.dual_coef_).toarray()[0]
    support = read_matrix(model.support_vectors_, "the support vectors")
    return Kernel(support, coefficients, model.intercept_, model.kernel, settings)


def _count_tokens(counter: Any, texts: Any) -> tuple[Points, dict[str, int]]:
    """Count every token, since one outside the vocabulary still adds to its row's norm."""
    whole = clone(counter).set_params(min_df=1, max_df=1.0, max_features=None, vocabulary=None)
    rows = whole.fit_transform(texts)
    # Tokens that these rows lack get empty columns, as they still count in the weights' norm.
    places = whole.vocabulary_ | {
        token: rows.shape[1] + i
        for i, token in enumerate(sorted(counter.vocabulary_.keys() - whole.vocabulary_.keys()))
    }
    rows.resize((rows.shape[0], len(places)))
    return rows, places


def require_same_predictions(
    model: Any, X: Any, scores: Floats, scales: Floats, reading: Reading
) -> None:
    """Refuse a model that does not predict its best score. Library models are only spot-checked."""
    is_known = is_from_library(split_pipeline(model)[1])
    rows = np.arange(0, len(scores), 1 + is_known * len(scores) // 128)
    some = scores[rows]
    by_class = np.hstack([np.zeros_like(some), some]) if some.shape[1] == 1 else some
    is_clear = np.diff(np.sort(by_class)[:, -2:])[:, 0] > 1e-5 * scales[rows]
    rows, by_class = rows[is_clear], by_class[is_clear]
    if len(rows) == 0 or reading.classes is None:
        return
    predicted = model.predict(take_rows(X, rows))
    if not np.array_equal(predicted, reading.classes[by_class.argmax(axis=1)]):
        raise ValueError(
            f"the model does not predict the class that scores best. Use one that does; {INSTEAD}"
        )
