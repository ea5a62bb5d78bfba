"""The estimators in a model file: their parameters, and their fitted attributes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dbl import _core
from dbl._files import codecs as c
from dbl._files import evidence as e
from dbl._files.geometry import GEOMETRY, make_geometry
from dbl._files.labels import CLASS_LABELS, TARGET_LABELS, TURNOUT
from dbl._files.values import VALUE
from dbl.bounds._held_out import ClassLosses
from dbl.margins import Winnow
from dbl.models.certified import Certified
from dbl.models.classifier import KNRClassifier
from dbl.models.knn import KNNClassifier
from dbl.models.regressor import KNRRegressor
from dbl.projection import MAX_COMPONENTS, RandomProjection

_CLASSES = (KNRClassifier, KNRRegressor, KNNClassifier, Winnow, RandomProjection, Certified)


def _name_of(model: Any) -> str:
    if type(model) not in _CLASSES:
        raise ValueError(
            f"{type(model).__name__} is not one of dbl's estimators, and a model file holds no "
            "code; pickle the model instead"
        )
    return type(model).__name__


def _write_parameters(model: Any, arrays: c.Arrays, name: str) -> dict[str, Any]:
    codecs = {"estimator": _UNFITTED}
    own = model.get_params(deep=False).items()
    return {key: codecs.get(key, VALUE).write(value, arrays, f"{name}.{key}") for key, value in own}


def _read_parameters(node: Any, arrays: c.Arrays) -> dict[str, Any]:
    codecs = {"estimator": _UNFITTED}
    return {key: codecs.get(key, VALUE).read(value, arrays) for key, value in node.items()}


def _estimator(kind: type, finish: Callable[[Any], None], **attributes: c.Codec) -> c.Codec:
    """The file's keys have no outer underscores. A public attribute that is null is absent."""

    def make(parameters: dict[str, Any], output: str | None, *values: Any) -> Any:
        model = kind(**parameters)
        if output is not None:
            model.set_output(transform=output)
        for name, value in zip(attributes, values, strict=True):
            if value is not None or name.startswith("_"):
                setattr(model, name, value)
        finish(model)
        return model

    return c.record(
        make,
        lambda model: (model, _output_of(model), *map(vars(model).get, attributes)),
        parameters=c.Codec(_write_parameters, _read_parameters),
        output=c.optional(c.TEXT),
        **{name.strip("_"): codec for name, codec in attributes.items()},
    )


def _output_of(model: Any) -> Any:
    """Return what ``set_output`` chose. scikit-learn has no public way to ask."""
    return getattr(model, "_sklearn_output_config", {}).get("transform")


def _finish_columns(model: Any) -> None:
    names = getattr(model, "feature_names_in_", None)
    c.require(names is None or len(names) == model.n_features_in_, "a column has no name")


def _finish_metric_model(model: Any, n_labels: int) -> int:
    """Return the number of representatives."""
    _finish_columns(model)
    model._geometry = make_geometry(getattr(model, "n_features_in_", None), *model._geometry)
    c.require(n_labels == len(model._geometry.search) + 1, "the labels do not fit the parliament")
    return n_labels - 1


def _finish_classes(model: Any) -> int:
    c.require(len(model.classes_) == model._labels.n_classes, "the labels do not fit the classes")
    return _finish_metric_model(model, model._labels.n_rows)


def _finish_knr(model: Any, size: int, is_factored: bool) -> None:
    counted, shape = model._evidence.counted, model.shape_
    c.require(len(model._turnout.masses) == size + 1, "the masses do not fit the parliament")
    c.require(is_factored or shape.rank is None, "the labels have no factors")
    if counted is not None:
        least = size + model.metric_._can_be_infinite
        fits = least <= counted.n_labels == model._evidence.summary.sample.n_labels <= size + 1
        c.require(fits, "the counts do not fit the parliament")


def _finish_classifier(model: Any) -> None:
    size, classes = _finish_classes(model), len(model.classes_)
    _finish_knr(model, size, len(model._labels.groups) > 0)
    votes, summary = model._turnout.votes, model._evidence.summary
    fits = votes is None or (
        (votes.representatives < size).all() and (votes.classes < classes).all()
    )
    c.require(fits, "a vote is out of range")
    fits = summary is None or summary.votes.shape == (summary.sample.n_labels, max(2, classes))
    c.require(fits, "the counts do not fit the classes")


def _finish_regressor(model: Any) -> None:
    _finish_knr(
        model, _finish_metric_model(model, len(model._labels.rows)), len(model._labels.basis) > 0
    )
    c.require(model._turnout.votes is None, "a regressor has no votes for classes")
    c.require(len(model._labels.lowest) == 1 or not model._is_flat, "flat targets have one output")


def _finish_knn(model: Any) -> None:
    size = _finish_classes(model)
    model.n_neighbors_ = model._geometry.k
    c.require((np.diff(model._labels.rows[0])[:size] == 1).all(), "a row has several classes")


def _finish_winnow(model: Any) -> None:
    _finish_columns(model)
    rows = 1 if len(model.classes_) == 2 else len(model.classes_)
    fits = model.coef_.shape == (rows, model.n_features_in_) and len(model.intercept_) == rows
    c.require(fits, "the weights do not fit the classes and the columns")


def _finish_projection(model: Any) -> None:
    _finish_columns(model)
    model._n_features_out = model.n_components_


def _with_class_names(codec: c.Codec) -> c.Codec:
    """Add the classes as plain text, for programs in other languages."""

    def write(model: Any, arrays: c.Arrays, name: str) -> Any:
        names = (
            own if isinstance(own, bytes) else str(own).encode(errors="replace")
            for own in model.classes_
        )
        texts = [own.decode(errors="replace") for own in names]
        return {**codec.write(model, arrays, name), "class_names": texts}

    return c.Codec(write, codec.read)


_NAMES = c.checked(
    VALUE,
    lambda own: isinstance(own, np.ndarray) and own.ndim == 1,
    "an array of names is expected",
)
_WIDTH = c.count(1, 2**62)
_COLUMNS = {
    "n_features_in_": _WIDTH,
    "feature_names_in_": c.optional(_NAMES),
    "_columns": c.checked(
        VALUE, lambda own: own is None or type(own) is list, "a list is expected"
    ),
}
_METRIC_MODEL = {
    **_COLUMNS,
    "n_features_in_": c.optional(_WIDTH),
    "_fingerprint": e.FINGERPRINT,
    "_geometry": GEOMETRY,
}
_SCORE = c.number(-np.inf, np.inf)
_KNR = {
    **_METRIC_MODEL,
    "shape_": e.SHAPE,
    "_turnout": TURNOUT,
    "metric_index_": c.optional(c.count()),
    "metric_scores_": c.optional(c.floats(1, -np.inf, np.inf)),
    "shape_scores_": c.optional(
        c.mapped(c.sequence(c.fields(shape=e.SHAPE, score=_SCORE)), dict.items, dict)
    ),
}
_LOSSES = c.union(
    lambda own: "classes" if isinstance(own, ClassLosses) else "targets",
    classes=e.CLASS_LOSSES,
    targets=e.TARGET_LOSSES,
)

_UNFITTED = c.union(
    _name_of, **{kind.__name__: _estimator(kind, lambda model: None) for kind in _CLASSES}
)
MODEL: c.Codec = c.union(
    _name_of,
    KNRClassifier=_with_class_names(
        _estimator(
            KNRClassifier,
            _finish_classifier,
            **_KNR,
            classes_=_NAMES,
            _loss=c.member(_core.Loss),
            _labels=CLASS_LABELS,
            _evidence=e.evidence(e.CLASS_LOSSES, e.CLASS_SUMMARY),
        )
    ),
    KNRRegressor=_estimator(
        KNRRegressor,
        _finish_regressor,
        **_KNR,
        _is_flat=c.FLAG,
        _loss=c.member(_core.TargetLoss),
        _labels=TARGET_LABELS,
        _evidence=e.evidence(e.TARGET_LOSSES, e.TARGET_SUMMARY),
    ),
    KNNClassifier=_with_class_names(
        _estimator(
            KNNClassifier,
            _finish_knn,
            **_METRIC_MODEL,
            classes_=_NAMES,
            _labels=CLASS_LABELS,
            _errors=c.optional(c.count()),
        )
    ),
    Winnow=_estimator(
        Winnow,
        _finish_winnow,
        **_COLUMNS,
        classes_=_NAMES,
        coef_=c.floats(2),
        intercept_=c.floats(),
        n_iter_=c.count(),
    ),
    RandomProjection=_estimator(
        RandomProjection,
        _finish_projection,
        **_COLUMNS,
        _kind=c.member(_core.ProjectionKind),
        seed_=c.count(0, 2**64 - 1),
        n_components_=c.count(1, MAX_COMPONENTS),
    ),
    Certified=_estimator(
        Certified,
        lambda model: None,
        estimator_=c.Codec(lambda *own: MODEL.write(*own), lambda *own: MODEL.read(*own)),
        holdout_indices_=e.ROWS,
        _losses=c.optional(_LOSSES),
        _columns=c.optional(e.ROWS),
        _fingerprint=e.FINGERPRINT,
    ),
)
