"""Lazy predictions, chunk by chunk."""

from copy import copy
from typing import Any

import dask
import dask.array as da
import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from dbl.dask._chunks import Parts, places_between
from dbl.models._metric_model import MetricModel


def predict(model: Any, X: Any) -> Any:
    """Return the predictions as a lazy Dask array, in the order of the rows.

    ``model`` is any fitted k-NR or k-NN model, and ``X`` is as in :func:`fit`.
    """
    _require_model(model)
    if is_classifier(model):
        return _map(model, "predict", X, (), model.classes_.dtype)
    outputs = () if model._is_flat else (len(model._labels.lowest),)
    return _map(model, "predict", X, outputs, np.float64)


def predict_proba(model: Any, X: Any) -> Any:
    """Return a classifier's probabilities as a lazy Dask array."""
    _require_model(model)
    if not is_classifier(model):
        raise TypeError("a regressor has no probabilities")
    return _map(model, "predict_proba", X, (len(model.classes_),), np.float64)


def _require_model(model: Any) -> None:
    if not isinstance(model, MetricModel):
        raise TypeError(f"a k-NR or k-NN model of dbl is needed, got {model!r}")
    check_is_fitted(model)


def _map(model: Any, method: str, X: Any, columns: tuple[int, ...], dtype: Any) -> Any:
    # A copy, so that fitting the model again does not change what is yet to be computed.
    own = copy(model).set_params(n_jobs=model.n_jobs or 1)
    shared, parts = dask.delayed(own, traverse=False), Parts(X, optimize=True)
    blocks = [
        da.from_delayed(
            dask.delayed(_call)(shared, method, parts.cut(place)),
            (place.end - place.first, *columns),
            dtype,
        )
        for place in places_between(parts.cuts)
    ]
    return da.concatenate(blocks) if blocks else da.empty((0, *columns), dtype=dtype)


def _call(model: Any, method: str, X: Any) -> Any:
    return getattr(model, method)(X)
