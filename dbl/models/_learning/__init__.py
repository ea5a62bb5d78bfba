"""Learning the representatives, the labels and the metric, from the training rows."""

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
from dbl.models._learning.encoding import fit_string_encoder, fit_table_encoder
from dbl.models._learning.examples import Examples, Sizes
from dbl.models._learning.real_points import learn_points
from dbl.models._learning.run import Learned
from dbl.models._learning.scaling import choose_scaling, is_sparse
from dbl.models._learning.vectors import learn_directions, learn_metric, learn_positions

MOST_CURVED_COLUMNS = 128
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
    order, scaling, inputs = examples.random.permutation(len(examples)), None, None
    is_strings = not isinstance(metric, RawRows)
    examples, is_clean = (examples, False) if is_strings else _as_numbers(examples)
    if not _suits_chambers(examples, is_clean):
        pass
    elif is_strings:
        encoder = fit_string_encoder(examples, order)
        inputs = encoder and ChamberInputs.encoded(examples, order, encoder)
    elif is_clean and (
        examples.points.shape[1] > MOST_CURVED_COLUMNS or is_sparse(examples, order)
    ):
        inputs = ChamberInputs.scaled(examples, order, scaling := choose_scaling(examples, order))
    else:
        inputs = ChamberInputs.encoded(examples, order, fit_table_encoder(examples, order, True))
    committee = inputs and learn_committee(examples, inputs)
    if inputs and committee:
        # One parliament is tried where detail pays, where a lasso must find a few among many
        # columns, and where edit distance is a metric of quite another kind.
        if not (committee.needs_detail or is_strings or scaling):
            return committee.model
        examples, inputs = replace(examples, rival_errors=committee.errors), None
    if is_strings:
        single = learn_points(examples, order, metric, sizes, None)
    else:
        single = _learn_with_metric(examples, is_clean, order, scaling, sizes, None)
    if single is not None:
        return single
    assert committee is not None
    return committee.model


def _suits_chambers(examples: Examples, is_clean: bool) -> bool:
    objective, width = examples.task.objective, examples.task.truth.shape[1]
    # In a line or a plane there is no space to learn, and representatives are real places.
    if not isinstance(examples.points, Table) and examples.points.shape[1:] in [(1,), (2,)]:
        return False
    if objective is _core.Objective.cross_entropy:
        return bool(2 <= width <= (MOST_CLASSES if is_clean else MOST_CLASSES_OF_TEXT))
    return objective is _core.Objective.squared and width <= MOST_OUTPUTS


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
