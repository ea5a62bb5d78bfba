"""Which rows of a stream get a representative."""

import numpy as np

from dbl._batches import ranks_within
from dbl._inputs.settings import is_auto
from dbl._types import Integers
from dbl.models._descent.parliament import usual_room
from dbl.models._descent.student import needs_of
from dbl.models._kmeans import draw_by_weight
from dbl.models._parliament import MOST_SEATS
from dbl.models._settings import Settings
from dbl.models._stream.classes import known_classes
from dbl.models._stream.rows import StreamRows
from dbl.models._stream.seats import seat
from dbl.models._stream.votes import Fitted

ROWS_FOR_A_SEAT, FEWEST_SEATS = 4, 16


def seat_classes(fitted: Fitted, new: StreamRows, classes: Integers, settings: Settings) -> Fitted:
    """Give each of these classes up to as many further seats as a class has on average."""
    model, of_rows = fitted.model, new.classes()
    usual = max(len(model) // len(np.unique(model.chambers)) // len(known_classes(model)), 2)
    quotas = np.minimum(1 + np.bincount(of_rows) // ROWS_FOR_A_SEAT, usual)
    is_seated = np.isin(of_rows, classes) & (
        ranks_within(of_rows, new.priorities) < quotas[of_rows]
    )
    return _seated(fitted, new.take(np.flatnonzero(is_seated)), settings)


def seat_misses(
    fitted: Fitted, new: StreamRows, n_rows: int, settings: Settings, random: np.random.Generator
) -> Fitted:
    """Keep the size in step with the rows, of which these are the last, unless it was named."""
    model, growth = fitted.model, n_rows / max(n_rows - len(new), 1)
    room = fitted.student.room(growth) if fitted.student else usual_room(model, growth)
    room = max(min(room, len(new) // ROWS_FOR_A_SEAT), min(n_rows, FEWEST_SEATS) - len(model))
    if room <= 0 or not is_auto(settings.size):
        return fitted
    weights = new.relative_weights(fitted.totals.unit)
    needs = needs_of(new.losses(model, model.labels, settings.threads), weights)
    return _seated(fitted, new.take(draw_by_weight(needs * weights, room, random)), settings)


def _seated(fitted: Fitted, rows: StreamRows, settings: Settings) -> Fitted:
    if len(rows) == 0:
        return fitted
    most = max(MOST_SEATS if is_auto(settings.size) else settings.size, len(fitted.model))
    if (seating := seat(fitted.model, rows, most, settings.threads)) is None:
        return fitted
    reference = fitted.reference and fitted.reference.reseated(seating.origins, seating.rows)
    return Fitted(seating.model, fitted.totals.reseated(seating.origins), reference)
