"""Learning the representatives, the labels and the metric, from the training rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from dbl import _core
from dbl._batches import chunks
from dbl._core import CellKind
from dbl._inputs.matrices import all_finite
from dbl._inputs.tables import Table
from dbl._model.committee import CommitteeModel
from dbl._model.embedding import Scaling
from dbl._types import Integers
from dbl.metrics import Metric
from dbl.metrics._raw_rows import RawRows
from dbl.models._learning.chamber_inputs import ChamberInputs
from dbl.models._learning.chambers import learn_committee
from dbl.models._learning.encoding import fit_string_encoders, fit_table_encoder
from dbl.models._learning.examples import Examples, Sizes
from dbl.models._learning.real_points import learn_points
from dbl.models._learning.run import Learned
from dbl.models._learning.scaling import MANY_COLUMNS, choose_scaling, is_sparse
from dbl.models._learning.vectors import learn_directions, learn_metric, learn_positions

MOST_OUTPUTS, MOST_CLASSES, MOST_CLASSES_OF_TEXT = 16, 64, 256
"""A chamber's time grows with its scores, as that of a single parliament hardly does."""


def learn_parliament(
    examples: Examples, metric: Metric, sizes: Sizes, k: int | None
) -> Learned | None:
    """Learn a single parliament, unless it loses to a rival. A k of None is learned too."""
    order = examples.random.permutation(len(examples))
    if isinstance(metric, RawRows):
        return _learn_with_metric(*_as_numbers(examples), order, None, sizes, k)
    # Free positions among sparse rows would be dense.
    if metric._is_euclidean and not is_sparse(examples, order):
        return learn_positions(examples, order, sizes, k)
    if metric._ignores_lengths and not is_sparse(examples, order):
        return learn_directions(examples, order, metric, sizes, k)
    return learn_points(examples, order, metric, sizes, k)


def learn_freely(examples: Examples, metric: Metric, sizes: Sizes) -> Learned | CommitteeModel:
    """Learn a committee or a single parliament, whichever does better, on rows or on strings."""
    order, is_strings = examples.random.permutation(len(examples)), not isinstance(metric, RawRows)
    examples, is_clean = (examples, False) if is_strings else _as_numbers(examples)
    committee, scaling = None, None
    for inputs in _chamber_inputs(examples, order, is_strings, is_clean):
        found, scaling = learn_committee(examples, inputs), inputs.scaling
        if committee is None or (found and np.nansum(found.errors) < np.nansum(committee.errors)):
            committee = found
    if committee is not None:
        if not (is_strings or committee.invites_a_rival):
            return committee.model
        examples = replace(examples, rival_errors=committee.errors)
    if is_strings:
        single = learn_points(examples, order, metric, sizes, None)
    else:
        single = _learn_with_metric(examples, is_clean, order, scaling, sizes, None)
    if single is not None:
        return single
    assert committee is not None
    return committee.model


def _chamber_inputs(
    examples: Examples, order: Integers, is_strings: bool, is_clean: bool
) -> Iterator[ChamberInputs]:
    """Give each set of features that a committee should be tried on."""
    points, objective, width = (
        examples.points,
        examples.task.objective,
        examples.task.truth.shape[1],
    )
    is_wide = is_clean and (points.shape[1] > MANY_COLUMNS or is_sparse(examples, order))
    if objective is _core.Objective.cross_entropy:
        # A chamber leaves examples out, and so could not learn the classes of a gallery.
        if np.median(np.bincount(examples.task.strata)) < 3:
            return
        is_affordable = (
            2 <= width <= (MOST_CLASSES if is_clean and not is_wide else MOST_CLASSES_OF_TEXT)
        )
    else:
        is_affordable = objective is _core.Objective.squared and width <= MOST_OUTPUTS
    # In a line or a plane there is no space to learn, and representatives are real places.
    if not is_affordable or (not isinstance(points, Table) and points.shape[1:] in [(1,), (2,)]):
        return
    if is_strings:
        for encoder in fit_string_encoders(examples, order):
            yield ChamberInputs.encoded(examples, order, encoder)
    elif is_wide:
        yield ChamberInputs.scaled(examples, order, choose_scaling(examples, order))
    else:
        yield ChamberInputs.encoded(examples, order, fit_table_encoder(examples, order, True))


def _as_numbers(examples: Examples) -> tuple[Examples, bool]:
    """Drop a table's other kinds of cell if no example has one. Tell whether all are numbers.

    What the held-out rows hold must not decide how the model is learned.
    """
    points = examples.points
    if isinstance(points, Table):
        if points.kinds[examples.rows].max() > CellKind.number:
            return examples, False
        examples = replace(examples, points=(points := points.numbers()))
    if sparse.issparse(points) or all_finite(points):
        return examples, True
    blocks = chunks(len(examples), 1 + 2**18 // points.shape[1])
    return examples, all(all_finite(points[examples.rows[some]]) for some in blocks)


def _learn_with_metric(
    examples: Examples,
    is_clean: bool,
    order: Integers,
    scaling: Scaling | None,
    sizes: Sizes,
    k: int | None,
) -> Learned | None:
    encoder = None if is_clean else fit_table_encoder(examples, order, False)
    if encoder is not None:
        features = encoder.apply(examples.points[examples.rows])
        examples = replace(examples, points=features, rows=np.arange(len(examples)))
    learned = learn_metric(examples, order, scaling or choose_scaling(examples, order), sizes, k)
    if learned is None or learned.embedding is None:
        return learned
    return replace(learned, embedding=replace(learned.embedding, encoder=encoder))
