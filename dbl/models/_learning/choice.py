"""Which learner takes which points, and whether a committee or a single parliament wins."""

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
from dbl.metrics._learned import RawRows, RawStrings
from dbl.models._learning.chamber_inputs import ChamberInputs
from dbl.models._learning.chambers import LearnedCommittee, learn_committee
from dbl.models._learning.edit_distance import choose_edit_distance
from dbl.models._learning.encoding import fit_string_encoders, fit_table_encoder
from dbl.models._learning.examples import Examples, Sizes
from dbl.models._learning.real_points import learn_points
from dbl.models._learning.run import Learned
from dbl.models._learning.scaling import MANY_COLUMNS, choose_scaling, is_sparse
from dbl.models._learning.vectors import learn_directions, learn_metric, learn_positions

MOST_OUTPUTS, MOST_CLASSES, MOST_CLASSES_IF_WIDE = 16, 64, 256
"""A chamber's time grows with its scores, as that of a single parliament hardly does."""


def learn_parliament(
    examples: Examples, metric: Metric, sizes: Sizes, k: int | None
) -> Learned | None:
    """Learn a single parliament, unless it loses to a rival. A k of None is learned too."""
    order = examples.random.permutation(len(examples))
    if isinstance(metric, RawRows):
        return _learn_with_metric(*_as_numbers(examples), order, None, sizes, k)
    if isinstance(metric, RawStrings):
        return learn_points(examples, order, choose_edit_distance(examples, order), sizes, k)
    # Free positions among sparse rows would be dense.
    if metric._is_euclidean and not is_sparse(examples, order):
        return learn_positions(examples, order, sizes, k)
    if metric._ignores_lengths and not is_sparse(examples, order):
        return learn_directions(examples, order, metric, sizes, k)
    return learn_points(examples, order, metric, sizes, k)


def learn_freely(examples: Examples, metric: Metric, sizes: Sizes) -> Learned | CommitteeModel:
    """Learn a committee or a single parliament, whichever does better, on rows or on strings."""
    order = examples.random.permutation(len(examples))
    if isinstance(metric, RawRows):
        committee, single = _learn_rows(*_as_numbers(examples), order, sizes)
    else:
        committee = _learn_ngrams(examples, order)
        # Strings that mostly recur are categories, which n-grams tell apart at less cost.
        strings = examples.points[examples.rows].tolist()
        if committee is not None and 10 * len(set(strings)) < len(strings):
            return committee.model
        edit_distance = choose_edit_distance(examples, order)
        single = learn_points(_against(examples, committee), order, edit_distance, sizes, None)
    if single is not None:
        return single
    assert committee is not None
    return committee.model


def learn_only_a_committee(examples: Examples, metric: Metric) -> CommitteeModel | None:
    order = examples.random.permutation(len(examples))
    if isinstance(metric, RawRows):
        examples, is_clean = _as_numbers(examples)
        scaling = choose_scaling(examples, order)[0] if is_clean else None
        committee = _committee_of_rows(examples, order, scaling)
    else:
        committee = _learn_ngrams(examples, order)
    return None if committee is None else committee.model


def _learn_ngrams(examples: Examples, order: Integers) -> LearnedCommittee | None:
    if not _suits_chambers(examples, MOST_CLASSES_IF_WIDE):
        return None
    encoders = fit_string_encoders(examples, order)
    inputs = (ChamberInputs.encoded(examples, order, encoder) for encoder in encoders)
    committees = filter(None, (learn_committee(examples, each) for each in inputs))
    return min(committees, key=lambda committee: np.nanmean(committee.errors), default=None)


def _learn_rows(
    examples: Examples, is_clean: bool, order: Integers, sizes: Sizes
) -> tuple[LearnedCommittee | None, Learned | None]:
    """A single parliament takes longer to try, so that is done only if there is a sign for it."""
    scaling, neighbour_errors = choose_scaling(examples, order) if is_clean else (None, np.empty(0))
    committee = _committee_of_rows(examples, order, scaling)
    if committee is not None and committee.is_selective and scaling is not None:
        # In the few columns that the lasso kept, a large parliament draws a sharper boundary.
        importances = committee.model.embedding.column_importances(len(scaling.scales))
        scaling = replace(scaling, scales=scaling.scales * (importances > importances.max() / 1000))
    elif committee is not None and not committee.needs_detail:
        margins = committee.errors[order[: len(neighbour_errors)]] - neighbour_errors
        if np.nansum(margins) <= 0:  # plain neighbours do no better
            return committee, None
    examples = _against(examples, committee)
    return committee, _learn_with_metric(examples, is_clean, order, scaling, sizes, None)


def _committee_of_rows(
    examples: Examples, order: Integers, scaling: Scaling | None
) -> LearnedCommittee | None:
    """There is a ``scaling`` if the rows are clean numbers."""
    width = examples.points.shape[1]
    # In a line or a plane there is no space to learn, and representatives are real places.
    if width <= 2 and not isinstance(examples.points, Table):
        return None
    if scaling is not None and (width > MANY_COLUMNS or scaling.columns is not None):
        if not _suits_chambers(examples, MOST_CLASSES_IF_WIDE):
            return None
        return learn_committee(examples, ChamberInputs.scaled(examples, order, scaling))
    if not _suits_chambers(examples, MOST_CLASSES if scaling else MOST_CLASSES_IF_WIDE):
        return None
    encoder = fit_table_encoder(examples, order, is_curved=True)
    return learn_committee(examples, ChamberInputs.encoded(examples, order, encoder))


def _suits_chambers(examples: Examples, most_classes: int) -> bool:
    objective, width = examples.task.objective, examples.task.truth.shape[1]
    if objective is not _core.Objective.cross_entropy:
        do_all_vary = examples.task.truth.any(axis=0).all()  # or a score would have no unit
        return bool(objective is _core.Objective.squared and width <= MOST_OUTPUTS and do_all_vary)
    # A chamber stops by the examples that it left out, and a gallery has none to spare.
    return bool(2 <= width <= most_classes and np.median(np.bincount(examples.task.strata)) >= 3)


def _against(examples: Examples, rival: LearnedCommittee | None) -> Examples:
    return examples if rival is None else replace(examples, rival_errors=rival.errors)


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
    encoder = None if is_clean else fit_table_encoder(examples, order, is_curved=False)
    if encoder is not None:
        features = encoder.apply(examples.points[examples.rows])
        examples = replace(examples, points=features, rows=np.arange(len(examples)))
    learned = learn_metric(examples, order, scaling or choose_scaling(examples, order)[0], sizes, k)
    if learned is None or learned.embedding is None:
        return learned
    return replace(learned, embedding=replace(learned.embedding, encoder=encoder))
