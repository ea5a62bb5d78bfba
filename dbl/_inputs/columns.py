"""New rows must have the columns of the old ones, by number and by name."""

from typing import Any

from sklearn.utils.validation import validate_data

from dbl._types import Points


def column_names(data: Any) -> list[Any] | None:
    return list(data.columns) if hasattr(data, "columns") else None


def require_same_columns(names: list[Any] | None, data: Any, name: str) -> None:
    """Catch a frame whose columns are reordered or renamed, whatever the type of the names."""
    found = column_names(data)
    if names is None or found is None:
        return
    for place, (expected, actual) in enumerate(zip(names, found, strict=False)):
        if expected != actual:
            raise ValueError(
                f"column {place} of {name} is {actual!r}, but {expected!r} is expected there; "
                "the columns must have the same names in the same order"
            )


def record_columns(estimator: Any, X: Any, points: Points) -> None:
    """Set scikit-learn's ``n_features_in_`` and ``feature_names_in_``, if the points are rows."""
    if points.ndim == 2:
        validate_data(estimator, _table(X, points), skip_check_array=True)
    estimator._columns = column_names(X)


def require_recorded_columns(estimator: Any, X: Any, points: Points) -> None:
    if points.ndim == 2 and hasattr(estimator, "n_features_in_"):
        validate_data(estimator, _table(X, points), skip_check_array=True, reset=False)
    require_same_columns(estimator._columns, X, "X")


def _table(X: Any, points: Points) -> Any:
    """X carries the names, unless it is a column of vectors."""
    return X if getattr(X, "shape", None) == points.shape else points
