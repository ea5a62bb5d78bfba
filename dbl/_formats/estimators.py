"""The estimators in a model file: their parameters, and their fitted attributes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dbl import _core
from dbl._files import codecs as c
from dbl._files.model import PREDICTOR
from dbl._files.saveable import FORMATS, any_estimator, name_of
from dbl._files.values import VALUE
from dbl._formats import evidence as e
from dbl._formats import guarantees as g
from dbl._inputs.columns import has_named_columns
from dbl.bounds._constraints import FULL
from dbl.bounds._held_out import ClassLosses
from dbl.margins import Winnow
from dbl.models._snapshot import Snapshot
from dbl.models.certified import Certified
from dbl.models.classifier import KNRClassifier
from dbl.models.knn import KNNClassifier, LeftOutErrors
from dbl.models.regressor import KNRRegressor
from dbl.projection import MAX_COMPONENTS, RandomProjection

Section = tuple[str, c.Codec]
"""An attribute of an estimator, and its codec."""


def _write_parameters(model: Any, arrays: c.Arrays, name: str) -> dict[str, Any]:
    codecs = {"estimator": _UNFITTED}
    given = model.get_params(deep=False).items()
    return {
        key: codecs.get(key, VALUE).write(value, arrays, f"{name}.{key}") for key, value in given
    }


def _read_parameters(node: Any, arrays: c.Arrays) -> dict[str, Any]:
    codecs = {"estimator": _UNFITTED}
    return {key: codecs.get(key, VALUE).read(value, arrays) for key, value in node.items()}


def _estimator(kind: type, finish: Callable[[Any], None], /, **sections: Section) -> c.Codec:
    """The keywords are the file's keys. A public attribute that is null is absent."""
    attributes = [attribute for attribute, _ in sections.values()]

    def make(parameters: dict[str, Any], output: str | None, *values: Any) -> Any:
        model = kind(**parameters)
        if output is not None:
            model.set_output(transform=output)
        for name, value in zip(attributes, values, strict=True):
            if value is not None or name.startswith("_"):
                vars(model)[name] = value
        finish(model)
        return model

    return c.record(
        make,
        lambda model: (
            model,
            _output_of(model),
            *(getattr(model, name, None) for name in attributes),
        ),
        parameters=c.Codec(_write_parameters, _read_parameters),
        output=c.optional(c.TEXT),
        **{key: codec for key, (_, codec) in sections.items()},
    )


def _output_of(model: Any) -> Any:
    """Return what ``set_output`` chose. scikit-learn has no public way to ask."""
    return getattr(model, "_sklearn_output_config", {}).get("transform")


def _finish_columns(model: Any) -> None:
    names = getattr(model, "feature_names_in_", None)
    c.require(names is None or len(names) == model.n_features_in_, "a column has no name")


def _finish_metric_model(model: Any) -> int:
    """Return the number of representatives."""
    _finish_columns(model)
    width, predictor = vars(model).pop("_predictor")
    c.require(width == getattr(model, "n_features_in_", None), "the columns do not fit the model")
    kinds = model._column_kinds
    c.require(kinds is None or len(kinds) == width, "a column has no kind")
    model._model = predictor
    return len(predictor)


def _finish_classes(model: Any) -> int:
    size = _finish_metric_model(model)
    c.require(len(model.classes_) == model._labels.n_classes, "the labels do not fit the classes")
    return size


def _finish_knr(model: Any, size: int) -> None:
    g.require_fitting_reference(model, size)
    counted, shape, totals = model._evidence.counted_rows, model.shape_, model._vote_totals
    has_totals = shape == FULL and not model._fingerprint.is_omitted
    c.require((totals is not None) == has_totals, "only labels of full rank have vote totals")
    c.require(not totals or len(totals.masses) == size + 1, "the masses do not fit the parliament")
    c.require(model._model.is_factored or shape.rank is None, "the labels have no factors")
    if counted is not None:
        least = size + model.metric_._can_be_infinite
        fits = least <= counted.n_labels == model._evidence.summary.sample.n_labels <= size + 1
        c.require(fits, "the counts do not fit the parliament")


def _finish_classifier(model: Any) -> None:
    size, classes = _finish_classes(model), len(model.classes_)
    _finish_knr(model, size)
    votes, summary = model._vote_totals and model._vote_totals.votes, model._evidence.summary
    fits = votes is None or (
        (votes.representatives < size).all() and (votes.classes < classes).all()
    )
    c.require(fits, "a vote is out of range")
    fits = summary is None or summary.votes.shape == (summary.sample.n_labels, max(2, classes))
    c.require(fits, "the counts do not fit the classes")


def _finish_regressor(model: Any) -> None:
    _finish_knr(model, _finish_metric_model(model))
    votes = model._vote_totals and model._vote_totals.votes
    c.require(votes is None, "a regressor has no votes for classes")
    c.require(len(model._labels.lowest) == 1 or not model._is_flat, "flat targets have one output")


def _finish_knn(model: Any) -> None:
    size = _finish_classes(model)
    model.n_neighbors_ = model._model.unlabelled.k
    c.require((np.diff(model._labels.rows[0])[:size] == 1).all(), "a row has several classes")


def _finish_winnow(model: Any) -> None:
    _finish_columns(model)
    rows = 1 if len(model.classes_) == 2 else len(model.classes_)
    fits = model.coef_.shape == (rows, model.n_features_in_) and len(model.intercept_) == rows
    c.require(fits, "the weights do not fit the classes and the columns")


def _finish_projection(model: Any) -> None:
    _finish_columns(model)
    model._n_features_out = model.n_components_


def _finish_certified(model: Any) -> None:
    model._snapshot = Snapshot(model.estimator_, vars(model).pop("_is_changed"))
    model._inner_identity = None
    g.require_fitting_calibration(model, model._losses)


def _with_plain_names(codec: c.Codec) -> c.Codec:
    """Add the columns and any classes as plain text, for programs in other languages."""

    def as_text(name: Any) -> str:
        encoded = name if isinstance(name, bytes) else str(name).encode(errors="replace")
        return encoded.decode(errors="replace")

    def write(model: Any, arrays: c.Arrays, name: str) -> Any:
        columns = model._columns if has_named_columns(model) else ()
        return codec.write(model, arrays, name) | {
            "column_names": list(map(as_text, columns)),
            "class_names": list(map(as_text, getattr(model, "classes_", ()))),
        }

    return c.Codec(write, codec.read)


_NAMES = c.checked(
    VALUE,
    lambda names: isinstance(names, np.ndarray) and names.ndim == 1,
    "an array of names is expected",
)
_LIST = c.checked(VALUE, lambda names: names is None or type(names) is list, "a list is expected")
_WIDTH, _SCORE = c.count(1, 2**62), c.number(-np.inf, np.inf)
_KINDS = c.mapped(c.sequence(c.count(1, 15)), list, lambda kinds: np.array(kinds, np.int64))
_SCORES = c.mapped(c.sequence(c.fields(shape=e.CONSTRAINT, score=_SCORE)), dict.items, dict)
_LOSSES = c.union(
    lambda losses: "classes" if isinstance(losses, ClassLosses) else "targets",
    classes=e.CLASS_LOSSES,
    targets=e.TARGET_LOSSES,
)
_ERRORS = c.record(
    LeftOutErrors, n_errors=c.count(), n_distinct=c.count(1), distinct_error_rate=c.number(0, 1)
)
ESTIMATOR = c.Codec(
    lambda *arguments: any_estimator().write(*arguments),
    lambda *arguments: any_estimator().read(*arguments),
)

_CLASSES, _FINGERPRINT = ("classes_", _NAMES), ("_fingerprint", e.FINGERPRINT)
_CALIBRATION = ("_calibration", c.optional(g.CALIBRATION))
_FITTED_BY = ("_fitted_by", c.optional(c.TEXT))
_COLUMNS = {
    "n_features_in": ("n_features_in_", _WIDTH),
    "feature_names_in": ("feature_names_in_", c.optional(_NAMES)),
    "columns": ("_columns", _LIST),
}
_METRIC_MODEL = {
    **_COLUMNS,
    "n_features_in": ("n_features_in_", c.optional(_WIDTH)),
    "column_kinds": ("_column_kinds", c.optional(_KINDS)),
    "fingerprint": _FINGERPRINT,
    "fitted_by": _FITTED_BY,
    "predictor": ("_predictor", PREDICTOR),
}
_KNR = {
    **_METRIC_MODEL,
    "reference": ("_reference", c.optional(g.REFERENCE)),
    "calibration": _CALIBRATION,
    "has_groups": ("_has_groups", c.FLAG),
    "has_given_points": ("_has_given_points", c.FLAG),
    "constraint": ("shape_", e.CONSTRAINT),
    "vote_totals": ("_vote_totals", c.optional(e.VOTE_TOTALS)),
    "metric_index": ("metric_index_", c.optional(c.count())),
    "metric_scores": ("metric_scores_", c.optional(c.floats(1, -np.inf, np.inf))),
    "constraint_scores": ("shape_scores_", c.optional(_SCORES)),
}

FORMATS[KNRClassifier] = _with_plain_names(
    _estimator(
        KNRClassifier,
        _finish_classifier,
        **_KNR,
        classes=_CLASSES,
        loss=("_loss", c.member(_core.Loss)),
        evidence=("_evidence", e.evidence(e.CLASS_LOSSES, e.CLASS_SUMMARY)),
    )
)
FORMATS[KNRRegressor] = _with_plain_names(
    _estimator(
        KNRRegressor,
        _finish_regressor,
        **_KNR,
        is_flat=("_is_flat", c.FLAG),
        loss=("_loss", c.member(_core.TargetLoss)),
        evidence=("_evidence", e.evidence(e.TARGET_LOSSES, e.TARGET_SUMMARY)),
    )
)
FORMATS[KNNClassifier] = _with_plain_names(
    _estimator(
        KNNClassifier,
        _finish_knn,
        **_METRIC_MODEL,
        classes=_CLASSES,
        errors=("_errors", c.optional(_ERRORS)),
    )
)
FORMATS[Winnow] = _estimator(
    Winnow,
    _finish_winnow,
    **_COLUMNS,
    classes=_CLASSES,
    coef=("coef_", c.floats(2)),
    intercept=("intercept_", c.floats()),
    n_iter=("n_iter_", c.count()),
    fingerprint=_FINGERPRINT,
)
FORMATS[RandomProjection] = _estimator(
    RandomProjection,
    _finish_projection,
    **_COLUMNS,
    kind=("_kind", c.member(_core.ProjectionKind)),
    seed=("seed_", c.count(0, 2**64 - 1)),
    n_components=("n_components_", c.count(1, MAX_COMPONENTS)),
)
FORMATS[Certified] = _estimator(
    Certified,
    _finish_certified,
    estimator=("estimator_", ESTIMATOR),
    holdout_indices=("holdout_indices_", c.optional(e.ROWS)),
    losses=("_losses", c.optional(_LOSSES)),
    calibration=_CALIBRATION,
    obstacle=("_obstacle", c.optional(c.TEXT)),
    columns=("_columns", c.optional(e.ROWS)),
    radius=("_radius", c.optional(c.number(1e-301))),
    longest_target=("_longest_target", e.LENGTH),
    has_groups=("_has_groups", c.FLAG),
    is_changed=("_is_changed", c.FLAG),
    changed_before_calibration=("_changed_before_calibration", c.FLAG),
    fitted_by=_FITTED_BY,
    fingerprint=_FINGERPRINT,
)
_UNFITTED = c.union(
    name_of, **{kind.__name__: _estimator(kind, lambda model: None) for kind in FORMATS}
)
