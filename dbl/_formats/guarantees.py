"""What the guarantees for single predictions and the explanations need, in a model file."""

from typing import Any

import numpy as np

from dbl import _core
from dbl._files import codecs as c
from dbl._files.values import RECORD
from dbl._model.details import LocalScale
from dbl._model.embedding import Scaling
from dbl._model.novelty import NoveltyScore, Outline, Surprise
from dbl._model.reference import Exemplars, Reference
from dbl.bounds._calibration import PERCENTILES, Calibration


def _make_calibration(record: dict[str, Any]) -> Calibration:
    _core.Calibration(record)  # which checks all that it reads itself
    calibration, arrays = Calibration(**record), c.Arrays(record)
    has_classes = calibration.classes is not None
    c.require(has_classes or calibration.n_classes == 0, "the classes are missing")
    if calibration.novelty is not None:
        novelty = c.floats(1, 0).read("novelty", arrays)
        c.require(len(novelty) == len(calibration), "a row has no novelty")
    if calibration.aucs is not None:
        aucs, n_weightings = c.floats(2, 0, c.MOST_ROWS).read("aucs", arrays), 1
        n_weightings += calibration.weights is not None
        fits = aucs.shape == (2 * n_weightings, calibration.n_classes) and (aucs[::2] <= 1).all()
        c.require(fits, "the AUCs do not fit the classes")
    return calibration


CALIBRATION = c.mapped(RECORD, Calibration.record, _make_calibration)
_EXEMPLARS = c.checked(
    c.record(
        Exemplars,
        rows=c.array(["i8"], 1, -1, c.MOST_ROWS),
        by_class=c.array(["i8"], 2, 0, c.MOST_ROWS),
    ),
    lambda found: len(found.by_class) == 3 and (found.by_class[0] < len(found.rows)).all(),
    "an exemplar has no representative",
)
_OUTLINE = c.checked(
    c.record(
        Outline,
        scaling=c.record(Scaling, centres=c.floats(), scales=c.floats(1, 0)),
        centres=c.array(["f4"], 2, -2e9, 2e9),
        gap_rarities=c.floats(1, 0, 1),
    ),
    lambda found: (
        found.centres.size
        and {len(found.scaling.centres), len(found.scaling.scales), len(found.gap_rarities)}
        == {found.centres.shape[1]}
    ),
    "the centres do not fit the columns",
)
_SURPRISE = c.checked(
    c.record(Surprise, values=c.floats(), surprises=c.floats(1, 0, 1000)),
    lambda curve: (
        0 < len(curve.values) == len(curve.surprises)
        and (curve.values[1:] >= curve.values[:-1]).all()
    ),
    "the values of a curve must ascend",
)
REFERENCE = c.record(
    Reference,
    exemplars=_EXEMPLARS,
    novelty=c.record(NoveltyScore, outline=c.optional(_OUTLINE), curves=c.sequence(_SURPRISE)),
    thresholds=c.optional(
        c.checked(
            c.floats(1, 0, 2),
            lambda found: len(found) >= PERCENTILES and found[-1] == 0 >= np.diff(found).max(),
            "the thresholds must descend to 0",
        )
    ),
    scale=c.optional(c.record(LocalScale, misses=c.floats(1, 1e-12, 1e12), spread_gain=c.number())),
)


def require_fitting_calibration(model: Any, losses: Any) -> None:
    calibration = model._calibration
    if calibration is not None:
        fits = losses is not None and calibration.n_classes == len(getattr(model, "classes_", ()))
        c.require(fits, "the calibration does not fit the model")


def require_fitting_reference(model: Any, size: int) -> None:
    require_fitting_calibration(model, model._evidence.losses)
    reference, n_classes = model._reference, len(getattr(model, "classes_", ()))
    if model._calibration is not None:
        has_novelty = model._calibration.novelty is not None
        c.require(has_novelty == (reference is not None), "the novelty does not fit the reference")
    if reference is None:
        return
    exemplars, novelty, scale = reference.exemplars, reference.novelty, reference.scale
    width = None if novelty.outline is None else novelty.outline.centres.shape[1]
    fits = (
        len(exemplars.rows) == size
        and (exemplars.by_class[1] < n_classes).all()
        and len(novelty.curves) == 2 + (n_classes > 0)
        and width in (None, model._model.embedding and getattr(model, "n_features_in_", None))
        and (reference.thresholds is None) == (n_classes == 0)
        and (scale is None if n_classes else scale is not None and len(scale.misses) == size + 1)
    )
    c.require(fits, "the reference does not fit the model")
