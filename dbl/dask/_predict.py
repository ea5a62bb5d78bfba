"""Lazy predictions, chunk by chunk."""

from copy import copy
from typing import Any

import dask
import dask.array as da
import numpy as np
from sklearn.base import is_classifier

from dbl.dask._chunks import Parts, ranges_between
from dbl.models._metric_model import require_fitted_model


def predict(model: Any, X: Any) -> Any:
    """Return the predictions as a lazy Dask array, in the order of the rows.

    ``model`` is any fitted k-NR or k-NN model, and ``X`` is as in :func:`fit`.
    """
    require_fitted_model(model)
    if is_classifier(model):
        return _map(model, "predict", X, (), model.classes_.dtype)
    outputs = () if model._is_flat else (len(model._labels.lowest),)
    return _map(model, "predict", X, outputs, np.float64)


def predict_proba(model: Any, X: Any) -> Any:
    """Return a classifier's probabilities as a lazy Dask array."""
    require_fitted_model(model)
    if not is_classifier(model):
        raise TypeError("a regressor has no probabilities")
    return _map(model, "predict_proba", X, (len(model.classes_),), np.float64)


def _map(model: Any, method: str, X: Any, columns: tuple[int, ...], dtype: Any) -> Any:
    # A copy, so that fitting the model again does not change what is yet to be computed.
    frozen = copy(model).set_params(n_jobs=model.n_jobs or 1)
    shared, parts = dask.delayed(frozen, traverse=False), Parts(X, optimize=True)
    call = getattr(shared, method)  # a method of a delayed object is lazy too
    blocks = [
        da.from_delayed(call(parts.cut(span)), (span.end - span.first, *columns), dtype)
        for span in ranges_between(parts.cuts)
    ]
    return da.concatenate(blocks) if blocks else da.empty((0, *columns), dtype=dtype)
