"""Further votes for a fitted model."""

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from dbl._inputs.fingerprint import Fingerprint
from dbl._inputs.matrices import require_rows
from dbl._inputs.sequences import read_weights
from dbl._inputs.settings import read_threads
from dbl.bounds._shapes import FULL
from dbl.metrics import Precomputed
from dbl.models._evidence import Evidence
from dbl.models._updates import Update

if TYPE_CHECKING:
    from dbl.models._base import KNRModel

STEPS = 20

if_it_takes_votes = available_if(lambda model: not get_tags(model).input_tags.pairwise)
"""Precomputed distances do not say which representative is nearest to one without votes."""


def add_votes(model: "KNRModel", X: Any, y: Any, sample_weight: Any) -> None:
    """Attributes are replaced, never changed in place, so a shallow copy keeps the old model."""
    points = model._read_new_points(X)
    require_rows(points)
    space = model._extend_space(y, points.shape[0])
    for is_faulty, fault in [
        (model.shape_ != FULL, "factored labels"),
        (not space.adds_up, "the medians of loss='absolute'"),
        (isinstance(model.metric_, Precomputed), "a model of precomputed distances"),
        (getattr(model, "class_weight", None) == "balanced", "class_weight='balanced'"),
    ]:
        if is_faulty:
            raise ValueError(f"partial_fit cannot add votes to {fault}; use fit on all the rows")
    weights = read_weights(sample_weight, points.shape[0])
    with np.errstate(over="ignore", under="ignore"):
        weights = weights * space.factors(np.arange(len(weights))) / model._turnout.unit
    if not weights.max() < 1e100:
        raise ValueError("sample_weight is over 1e100 times that of the first rows")
    rows, threads = np.flatnonzero(weights > 1e-100), read_threads(model.n_jobs)
    if len(rows):
        geometry = model._geometry
        batch = space.batch(geometry.membership(points[rows], threads), rows, weights[rows])
        update = Update(
            geometry.parliament(), model._turnout, lambda work: work(batch), STEPS, threads
        )
        model._labels, model._turnout = space.update(update, model._labels, geometry.k)
    model._fingerprint += Fingerprint.of(points)
    model._evidence = Evidence(np.empty(0, np.int64), is_outdated=True)
