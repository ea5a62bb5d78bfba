"""New rows must have the columns of the old ones, by number and by name."""

from typing import Any

from narwhals.stable.v2 import dependencies as frames
from sklearn.utils.validation import validate_data

from dbl._inputs.arrow import is_arrow_table
from dbl._types import Points


def column_names(data: Any) -> list[Any] | None:
    """Return the names of a known kind of frame. In others, ``columns`` may be the data itself."""
    if not hasattr(data, "columns"):
        return None
    if is_arrow_table(data):
        return list(data.column_names)
    if frames.is_pandas_dataframe(data):
        return list(data.columns.tolist())
    # Wrapping the frame in Narwhals would refuse a repeated name, and warn about Dask.
    is_frame = frames.is_into_dataframe(data) or frames.is_dask_dataframe(data)
    return list(data.columns) if is_frame else None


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


def has_named_columns(estimator: Any) -> bool:
    """Tell whether each column of its rows has a name, as those of one column of vectors do not."""
    return len(estimator._columns or ()) == getattr(estimator, "n_features_in_", None)


def require_recorded_columns(estimator: Any, X: Any, points: Points) -> None:
    width = getattr(estimator, "n_features_in_", None)
    if points.shape[1:] == (width,) and column_names(X) == estimator._columns:
        return  # scikit-learn's check takes longer than predicting a row
    if points.ndim == 2 and width is not None:
        validate_data(estimator, _table(X, points), skip_check_array=True, reset=False)
    require_same_columns(estimator._columns, X, "X")


def _table(X: Any, points: Points) -> Any:
    """Return what scikit-learn should read the columns from: X, unless its cells are vectors."""
    if getattr(X, "shape", ())[1:] != points.shape[1:]:
        return points
    # scikit-learn finds the names of a table, but not those of a record batch.
    return frames.get_pyarrow().table(X) if is_arrow_table(X) else X
