"""Fitting a stream's model afresh, to the rows that it has kept."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from dbl._inputs.settings import is_auto, is_integer
from dbl._inputs.tables import Table
from dbl._model.model import Model
from dbl._types import Points
from dbl.models._candidates import read_candidates
from dbl.models._fit import fit
from dbl.models._learning.trials import best_of
from dbl.models._rows import MemoryRows
from dbl.models._settings import Settings
from dbl.models._stream.classes import known_classes
from dbl.models._stream.rows import Reservoir, StreamRows
from dbl.models._stream.votes import Fitted

MOST_LOST, MOST_FORGOTTEN = 0.5, 0.03
"""Shares of the weight: of the rows that are gone, and of those among them unlike any kept row."""
CHECKED_SHARE, PROBED_ROWS = 0.1, 2**14


def within_rows(settings: Settings, n_rows: int) -> Settings:
    """A learned parliament reaches a named size only when its stream has so many rows."""
    if settings.kind != "learned" or not is_integer(settings.size) or settings.size <= n_rows:
        return settings
    return replace(settings, size=n_rows, k=settings.k and min(settings.k, n_rows))


def refitted(
    present: Fitted,
    reservoir: Reservoir,
    settings: Settings,
    metric: Any,
    random: np.random.Generator,
) -> Fitted | None:
    """Return a new fit, unless the present model knows more from rows that were not kept."""
    rows, model = reservoir.weighted(), present.model
    metric = "auto" if is_auto(metric) or model.embedding is not None else model.metric
    if reservoir.is_complete:
        return _fit(rows, settings, metric)
    is_checked = random.random(len(rows)) < CHECKED_SHARE
    is_checked[np.unique(rows.classes(), return_index=True)[1]] = False
    if not is_checked.any():
        return None
    rival = _fit(rows.take(np.flatnonzero(~is_checked)), settings, metric)
    # The present model has met the checked rows, so a rival that wins is clearly better.
    checked = rows.take(np.flatnonzero(is_checked))
    losses = [checked.losses(own.model, model.labels, settings.threads) for own in (present, rival)]
    return rival if best_of(losses, checked.relative_weights(checked.weights.max())) else None


def _fit(rows: StreamRows, settings: Settings, metric: Any) -> Fitted:
    (candidate,) = read_candidates(metric, rows.points, True)
    # The first fit has made any choice of metric, and chose labels of full rank.
    chosen: Any = {"lists_metrics": False, "constraints": (None, 0, None)}
    settings = replace(within_rows(settings, len(rows)), holdout=0, **chosen)
    source = MemoryRows(rows.batch(candidate.metric, settings.threads))
    result = fit(source, settings, [candidate], lambda share: None, None)
    assert result.vote_totals is not None
    return Fitted(result.model, result.vote_totals, result.reference.renumbered(rows.numbers))


def would_forget(present: Fitted, reservoir: Reservoir, lost_share: float, threads: int) -> bool:
    """Tell whether a fit to the kept rows would lose much that only the lost ones taught."""
    if lost_share == 0:
        return False
    has_every_class = np.isin(known_classes(present.model), reservoir.rows.classes()).all()
    if lost_share > MOST_LOST or not has_every_class:
        return True
    points = reservoir.within(PROBED_ROWS).rows.points
    return lost_share * max(_unreached_shares(present, points, threads)) > MOST_FORGOTTEN


def _unreached_shares(present: Fitted, points: Points, threads: int) -> list[float]:
    """Return how much of the model these rows leave out: of its features, and of its regions."""
    model, shares = present.model, []
    outline = None if present.novelty is None else present.novelty.outline
    if model.embedding is not None:
        features = model.embedding.features(points).matrix(np.arange(points.shape[0]), threads)
        if sparse.issparse(features):
            shares.append(_share_without(features.indices, features.shape[1]))
    if outline is not None:
        numbers = points.numbers() if isinstance(points, Table) else points
        shares.append(_share_without(outline.nearest(numbers, threads)[1], len(outline.centres)))
    elif isinstance(model, Model):
        nearest = model.unlabelled.membership(points, threads).representatives[:, :2]
        shares.append(_share_without(nearest, len(model)))
    return shares or [1]


def _share_without(found: Any, count: int) -> float:
    return 1 - len(np.unique(found)) / count
