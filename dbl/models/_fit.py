"""The one recipe for fitting a k-NR model, over any source of rows."""

from typing import NamedTuple

from dbl._inputs.fingerprint import Fingerprint
from dbl._model.model import AnyModel
from dbl._model.reference import Reference
from dbl._random import private_generator
from dbl.bounds._calibration import Calibration
from dbl.models._candidates import Candidate
from dbl.models._constraints import ConstraintGrid
from dbl.models._election import VoteTotals
from dbl.models._evidence import Evidence, measure
from dbl.models._labelling import finish_model
from dbl.models._reference import describe_training_rows
from dbl.models._rows import Batch, RowSource
from dbl.models._selection import Choice, choose
from dbl.models._settings import Settings
from dbl.models._shaping import Advance, Shaper
from dbl.models._shrinking.budget import shrink
from dbl.models._shrinking.weighing import Scales
from dbl.models._split import RowSplit


class FitResult(NamedTuple):
    """All that a fit leaves behind, for the estimator to keep."""

    model: AnyModel
    reference: Reference
    choice: Choice
    vote_totals: VoteTotals | None
    evidence: Evidence
    calibration: Calibration | None
    fingerprint: Fingerprint
    sample: Batch
    """It shows what the columns and the classes are."""


def fit(
    source: RowSource,
    settings: Settings,
    candidates: list[Candidate],
    advance: Advance,
    scales: Scales | None,
) -> FitResult:
    """Split, choose, shape, label, shrink, describe and measure. Nothing precedes the split.

    The scales are needed under a budget.
    """
    random = private_generator(settings.random_state)
    # Choices draw from a stream of their own, so the winner is what naming it would give.
    random_for_choices = random.spawn(1)[0]

    # 1. Hold out some rows, and bring a sample of the others into memory.
    split = RowSplit.draw(source, settings, candidates, random)
    sample, held_hashes = source.sample(split.sampled, split.held)

    # 2. Choose among any metrics and constraints on the labels, on that sample.
    grid = ConstraintGrid.read(*settings.constraints, sample.truth)
    shaper = Shaper(settings, candidates, source, split, sample)
    step = 1 / (1 + len(candidates) * (settings.lists_metrics or grid.is_choice))
    choice = choose(shaper, grid, random_for_choices, lambda share: advance(share * step))

    # 3. Learn or draw the representatives, and with them perhaps the metric and the labels.
    shaped = shaper.shape_freely(choice.metric_index, random, lambda share: advance(share * step))

    # 4. Elect the labels from all the training rows, unless they were learned from them.
    labelled = finish_model(source, shaper, shaped, choice.constraint)

    # 5. Round the model, or find the best one that fits a budget.
    for_reference, for_size = random_for_choices.spawn(2)
    shaped, model, vote_totals = shrink(source, shaper, choice, labelled, scales, for_size)

    # 6. Note what the training rows are like, to explain new answers and to judge them by.
    reference = describe_training_rows(shaper, shaped, model, for_reference)

    # 7. Measure the finished model, on the held-out rows and on any that a bound may count.
    evidence, calibration, fingerprint = measure(
        source, shaper, shaped, model, reference, choice.constraint, grid, held_hashes, random
    )
    return FitResult(
        model, reference, choice, vote_totals, evidence, calibration, fingerprint, sample
    )
