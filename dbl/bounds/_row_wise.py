"""A check that a model answers each row as it would alone.

A step that scales by the statistics of its batch passes any holdout, then fails on single rows.
"""

from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from dbl._inputs.arrow import arrow_as_numpy
from dbl._inputs.hashes import cells_as_numbers
from dbl._inputs.matrices import as_dense
from dbl._inputs.rows import take_rows
from dbl._inputs.sequences import count_rows
from dbl._parts import estimators_in, is_estimator
from dbl._types import Integers

SINGLE_ROWS, PROBED_ROWS = 64, 2000
TIED_SHARE = 0.02
"""This share of the answers, and one more, may change because rounding breaks ties anew."""
DEPENDS_ON_BATCH = (
    "its answer for a row depends on the other rows of the call, as with a FunctionTransformer "
    "that scales or ranks its input. Use a step that learns in fit, such as StandardScaler"
)


def is_row_wise(model: Any, X: Any) -> bool:
    """Probe the parts that run a user's code, each on its own as far as they can be reached.

    Library estimators are trusted: they are row-wise but for ties, which a probe would mistake.
    """
    if not _runs_foreign_code(model):
        return True
    X = take_rows(X, _spread(count_rows(X), PROBED_ROWS))
    if hasattr(model, "_narrowed"):  # the model is a dbl.Certified
        return is_row_wise(model.estimator_, model._narrowed(X))
    if is_from_library(model) and hasattr(model, "best_estimator_"):
        return is_row_wise(model.best_estimator_, X)
    if not isinstance(model, Pipeline):
        scores = ("decision_function", "predict_proba") if is_classifier(model) else ()
        names = ["predict", *[name for name in scores if hasattr(model, name)]]
        return all(_is_row_wise_call(getattr(model, name), X) for name in names)
    for _, step in model.steps[:-1]:
        if hasattr(step, "transform"):  # "passthrough" and resamplers have none
            if _runs_foreign_code(step) and not _is_row_wise_call(step.transform, X):
                return False
            X = step.transform(deepcopy(X))
            X = list(X) if isinstance(X, Iterator) else X
    return is_row_wise(model[-1], X)


def is_from_library(estimator: Any) -> bool:
    return type(estimator).__module__.startswith(("sklearn.", "dbl."))


def _runs_foreign_code(model: Any) -> bool:
    return any(
        not is_from_library(part) or any(map(_is_function, part.get_params(deep=False).values()))
        for part in estimators_in(model)
    )


def _is_function(value: Any) -> bool:
    return callable(value) and not isinstance(value, type) and not is_estimator(value)


def _is_row_wise_call(call: Callable[[Any], Any], X: Any) -> bool:
    """Ask again about the rows with the lowest and the highest answers, and about single rows."""
    n_rows, answers = count_rows(X), _as_numbers(call(deepcopy(X)))
    columns: Any = slice(None)
    if sparse.issparse(answers):  # only the columns that are most in use are compared
        used, counts = np.unique(np.append(answers.indices, 0), return_counts=True)
        columns = used[np.argsort(-counts)[:PROBED_ROWS]]
    width, answers = answers.shape[1], as_dense(answers[:, columns])
    finite = np.nan_to_num(answers, posinf=0, neginf=0)
    # Each column has its own rounding, and a column of zeros may come back as noise.
    rounding = 1e-4 * np.abs(finite).mean(axis=0) + 1e-12

    def count_changes(rows: Integers) -> int:
        try:
            with np.errstate(all="ignore"):
                found = _as_numbers(call(take_rows(X, rows)))
        except Exception:  # for example, dividing by the deviation of one row gives NaN
            return len(rows)
        if found.shape != (len(rows), width):
            return len(rows)
        is_same = np.isclose(as_dense(found[:, columns]), answers[rows], 1e-5, rounding, True)
        return int(np.count_nonzero(~is_same.all(axis=1)))

    first_outputs = answers[:, 0]
    order = np.argsort(first_outputs)
    halves = [half for half in np.array_split(order, 2) if len(half)]
    if sum(map(count_changes, halves)) > 1 + TIED_SHARE * n_rows:
        return False
    # Some rows are chosen by their distinct answers, so that a rare class is asked about too.
    starts = np.unique(first_outputs[order], return_index=True)[1]
    for count in (SINGLE_ROWS, 4 * SINGLE_ROWS):
        singles = order[np.union1d(starts[_spread(len(starts), 8)], _spread(n_rows, count))]
        changes = sum(count_changes(row[None]) for row in singles)
        if changes == 0:
            break
    return changes <= 1 + TIED_SHARE * len(singles)


def _spread(total: int, most: int) -> Integers:
    return np.linspace(0, total - 1, min(most, total)).round().astype(np.int64)


def _as_numbers(output: Any) -> Any:
    """Return a table of floats, in which a row does not depend on the other rows."""
    if sparse.issparse(output):
        return sparse.csr_array(output, dtype=np.float64)
    output = arrow_as_numpy(output)
    cells = np.asarray(output) if hasattr(output, "__array__") else np.fromiter(output, object)
    cells = cells.reshape(len(cells), -1)
    if cells.dtype.kind in "biuf":
        return cells.astype(np.float64)
    return np.column_stack([cells_as_numbers(column.tolist()) for column in cells.T])
