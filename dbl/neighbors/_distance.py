"""From scikit-learn's ``metric``, ``p`` and ``metric_params`` to a search."""

import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.exceptions import DataConversionWarning
from sklearn.metrics import DistanceMetric
from sklearn.metrics.pairwise import nan_euclidean_distances

from dbl._inputs.matrices import read_dense_matrix, read_matrix, require_rows
from dbl._inputs.sequences import as_numbers, read_column, refuse_any
from dbl._search import Search
from dbl._types import Floats, Points
from dbl.metrics import Custom, Mahalanobis, Metric, Minkowski, Scaled
from dbl.metrics._resolve import BY_NAME, has_trait
from dbl.neighbors._searches import BlockSearch, PrecomputedSearch, read_dense_rows, read_distances

_ON_BOOLEANS = ("dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
_ON_NUMBERS = ("canberra", "correlation", "cosine", "hamming", "jensenshannon", "sqeuclidean")
_BOOLEAN_NAMES = (*_ON_BOOLEANS, "sokalmichener", "tanimoto")

_IN_BLOCKS: dict[str, Callable[..., Any]] = {
    **{name: partial(cdist, metric=name) for name in _ON_BOOLEANS + _ON_NUMBERS},
    # SciPy's differs from scikit-learn's on negative values, and between two rows of zeros.
    "braycurtis": DistanceMetric.get_metric("braycurtis").pairwise,
    "nan_euclidean": nan_euclidean_distances,
    "sokalmichener": partial(cdist, metric="rogerstanimoto"),  # the same formula
}
"""What serves a name that the core lacks, or has but without the given ``metric_params``."""

_BLOCK_PARAMS = {
    "braycurtis": (),
    "jensenshannon": (),
    "nan_euclidean": ("missing_values", "squared"),
}
"""The parameters of those names. Every other takes the columns' weights, ``w``."""

_DENSE_NAMES = {*_IN_BLOCKS.keys() - BY_NAME.keys(), "nan_euclidean"}


@dataclass(frozen=True)
class Distance:
    """A metric as scikit-learn reports it, computed by either ``metric`` or ``pairwise``."""

    name: Any
    """What ``effective_metric_`` holds: a string, or the object that the user passed."""
    params: dict[str, Any]
    metric: Metric | None = None
    pairwise: Callable[[Any, Any], Any] | None = None
    """It returns all the distances between two arrays of rows."""

    def prepared(self, X: Any) -> Any:
        """Return X, as booleans if the metric compares sets."""
        return _as_booleans(X, self.name) if self.name in _BOOLEAN_NAMES else X

    def search(self, X: Any, algorithm: str, threads: int) -> tuple[Points, Search]:
        """Return the validated points, and a search among them."""
        X = self.prepared(X)
        if self.metric is None:
            assert self.pairwise is not None
            has_gaps = has_trait(self.name, "_allows_gaps")
            require_rows(points := read_dense_rows(X, "X", has_gaps))
            return points, BlockSearch(self.pairwise, points, has_gaps, threads)
        if self.metric._points_are_columns:
            require_rows(points := read_distances(X, "X"))
            return points, PrecomputedSearch(points, threads)
        require_rows(points := self.metric._read(X, "X"))
        return points, Search(self.metric, points, np.arange(points.shape[0]), algorithm, threads)

    def is_same_as(self, other: "Distance") -> bool:
        if self.metric is not None and self.metric == other.metric:
            return True
        if self.name != other.name or self.params.keys() != other.params.keys():
            return False
        return all(np.array_equal(value, other.params[key]) for key, value in self.params.items())


def allows_sparse(metric: Any) -> bool:
    return not (isinstance(metric, str) and metric in _DENSE_NAMES)


def resolve_distance(metric: Any, p: Any, metric_params: Any, X: Any) -> Distance:
    if not isinstance(metric_params, Mapping | None):
        raise TypeError(f"metric_params must be a dict or None, got {metric_params!r}")
    params = dict(metric_params or {})
    if isinstance(metric, str):
        return _named(metric, p, params)
    if isinstance(metric, Metric):
        _refuse_other_params(metric, params)
        return Distance(metric, params, metric)
    if isinstance(metric, DistanceMetric):
        _refuse_other_params(metric, params)
        return Distance(metric, params, pairwise=metric.pairwise)
    if callable(metric) and not isinstance(metric, type):
        return Distance(metric, params, _function_metric(metric, params, X))
    raise _unknown_metric(metric)


def _named(name: str, p: Any, params: dict[str, Any]) -> Distance:
    if name == "minkowski":
        if "p" in params and p is not None:
            message = f"metric_params sets p to {params['p']!r}, which overrides p={p!r}"
            warnings.warn(message, SyntaxWarning, stacklevel=5)
        return _minkowski({"p": p, "w": None, **params})
    if name in _TRANSLATED:
        return _TRANSLATED[name](params)
    if name in BY_NAME and not (params and name in _IN_BLOCKS):
        _refuse_other_params(name, params)
        return Distance(name, params, BY_NAME[name])
    if name in _IN_BLOCKS:
        _refuse_other_params(name, params, *_BLOCK_PARAMS.get(name, ("w",)))
        return Distance(name, params, pairwise=partial(_IN_BLOCKS[name], **params))
    raise _unknown_metric(name)


def _minkowski(params: dict[str, Any]) -> Distance:
    _refuse_other_params("minkowski", params, "p", "w")
    plain = Minkowski(params["p"])
    if params["w"] is None:
        name = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}.get(plain.p)
        return Distance(name, {}, plain) if name else Distance("minkowski", params, plain)
    weights = _read_factors(params["w"], "w")
    refuse_any(weights < 0, weights, "w", "a weight cannot be negative")
    scales = np.where(weights > 0, weights ** (1 / plain.p), 0)
    return Distance("minkowski", params, Scaled(scales, plain.p))


def _standardized(params: dict[str, Any]) -> Distance:
    _refuse_other_params("seuclidean", params, "V")
    if "V" not in params:
        raise ValueError("'seuclidean' needs the columns' variances: metric_params={'V': ...}")
    variances = _read_factors(params["V"], "V")
    refuse_any(variances <= 0, variances, "V", "a variance must be positive")
    return Distance("seuclidean", params, Scaled(variances**-0.5))


def _mahalanobis(params: dict[str, Any]) -> Distance:
    _refuse_other_params("mahalanobis", params, "V", "VI")
    key = "V" if params.get("VI") is None else "VI"
    if params.get(key) is None:
        raise ValueError(
            "'mahalanobis' needs a covariance, metric_params={'V': ...}, or its inverse as 'VI'"
        )
    matrix = read_dense_matrix(params[key], key)
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{key} must be square, got shape {matrix.shape}")
    try:
        precision = matrix if key == "VI" else np.linalg.inv(matrix.astype(np.float64))
    except np.linalg.LinAlgError as error:
        raise ValueError("the covariance V is singular; pass its pseudo-inverse as VI") from error
    precision = (precision + precision.T) / 2  # the distance depends only on the symmetric part
    try:
        return Distance("mahalanobis", params, Mahalanobis(precision))
    except ValueError:
        return Distance("mahalanobis", params, pairwise=partial(_indefinite_distances, precision))


def _indefinite_distances(precision: Floats, queries: Floats, points: Floats) -> Any:
    """The core cannot factor such a matrix, but it serves as long as no square is negative."""
    if len(precision) != points.shape[1]:
        raise ValueError(f"X has {points.shape[1]} columns, but V or VI has {len(precision)}")
    distances = cdist(queries, points, "mahalanobis", VI=precision)
    if np.isnan(distances).any():
        raise ValueError("a squared distance is negative; V or VI must be positive semidefinite")
    return distances


def _p_norm(params: dict[str, Any]) -> Distance:
    return Distance("p", params, _minkowski({"p": 2, "w": None, **params}).metric)


def _infinity_norm(params: dict[str, Any]) -> Distance:
    _refuse_other_params("infinity", params)
    return Distance("infinity", params, Minkowski(math.inf))


_TRANSLATED = {
    "infinity": _infinity_norm,
    "mahalanobis": _mahalanobis,
    "p": _p_norm,
    "seuclidean": _standardized,
}
"""scikit-learn's names for metrics that the core has under others."""


def _function_metric(function: Callable[..., Any], params: dict[str, Any], X: Any) -> Metric:
    container = sparse.csr_matrix if sparse.isspmatrix(X) else sparse.csr_array
    return Custom(partial(_call, function, params, container if sparse.issparse(X) else None))


def _call(function: Any, params: dict[str, Any], container: Any, query: Any, point: Any) -> Any:
    """Call a user's function as scikit-learn does, with sparse rows if it was fitted on such."""
    if container is not None:
        query, point = container(query[None]), container(point[None])
    result = function(query, point, **params)
    # A formula such as 1 - cosine can round to just below zero.
    return 0.0 if isinstance(result, float) and -1e-9 <= result < 0 else result


def _as_booleans(X: Any, name: str) -> Any:
    if getattr(X, "dtype", None) == np.bool_:
        return X
    rows = read_matrix(X, "X")
    values = rows.data if sparse.issparse(rows) else rows
    if ((values != 0) & (values != 1)).any():
        message = f"the metric {name!r} compares booleans, so every value of X but 0 is read as 1"
        warnings.warn(message, DataConversionWarning, stacklevel=6)
    return rows.astype(bool)


def _read_factors(values: Any, name: str) -> Floats:
    return as_numbers(read_column(values, name), name).astype(np.float64)


def _refuse_other_params(metric: Any, params: dict[str, Any], *known: str) -> None:
    if others := [key for key in params if key not in known]:
        taken = " and ".join(map(repr, known)) or "none"
        raise ValueError(f"metric_params holds {others}, but the metric {metric!r} takes {taken}")


def _unknown_metric(metric: Any) -> ValueError:
    names = ", ".join(map(repr, sorted({*BY_NAME, *_IN_BLOCKS, *_TRANSLATED})))
    return ValueError(
        f"metric must be an instance from dbl.metrics, a function, or one of {names}; "
        f"got {metric!r}"
    )
