"""Which rows of a stream get a representative."""

import numpy as np

from dbl._batches import ranks_within
from dbl._inputs.settings import is_auto
from dbl._types import Integers
from dbl.models._parliament import MOST_SEATS
from dbl.models._settings import Settings
from dbl.models._stream.classes import known_classes
from dbl.models._stream.rows import StreamRows
from dbl.models._stream.seats import seat
from dbl.models._stream.votes import Fitted

ROWS_FOR_A_SEAT = 4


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
    fitted: Fitted, new: StreamRows, growth: float, settings: Settings, random: np.random.Generator
) -> Fitted:
    """Keep the size in step with rows that have grown by this factor, unless it was named."""
    student, threads = fitted.student, settings.threads
    if student is None or not is_auto(settings.size):
        return fitted
    if (room := min(student.room(growth), len(new) // ROWS_FOR_A_SEAT)) <= 0:
        return fitted
    places = student.neediest(
        new.lesson(student, fitted.totals.unit, threads), room, random, threads
    )
    return _seated(fitted, new.take(places), settings)


def _seated(fitted: Fitted, rows: StreamRows, settings: Settings) -> Fitted:
    if len(rows) == 0:
        return fitted
    most = max(MOST_SEATS if is_auto(settings.size) else settings.size, len(fitted.model))
    if (seating := seat(fitted.model, rows, most, settings.threads)) is None:
        return fitted
    reference = fitted.reference and fitted.reference.reseated(seating.origins, seating.rows)
    return Fitted(seating.model, fitted.totals.reseated(seating.origins), reference)
