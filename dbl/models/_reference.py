"""Step 6 of a fit: what the training rows are like under the finished model."""

import numpy as np

from dbl._model.committee import CommitteeModel
from dbl._model.details import greatest_of_rows
from dbl._model.model import AnyModel
from dbl._model.novelty import NoveltyScore, signs_of_novelty
from dbl._model.reference import Exemplars, Reference, in_blocks
from dbl._types import Integers
from dbl.bounds._calibration import confidence_thresholds
from dbl.models._exemplars import find_exemplars
from dbl.models._local_scale import fit_scale
from dbl.models._outline import doubt_curve, fit_outline, surprise_curve
from dbl.models._shaping import ShapedModel, Shaper

USUAL_ROWS, ROWS_PER_REPRESENTATIVE, MOST_VALUES = 2**13, 12, 2**24
MINOR_SIGN = 0.25
"""The weight of a sign of novelty that adds little to a classifier's doubt."""


def describe_training_rows(
    shaper: Shaper,
    shaped: ShapedModel | CommitteeModel,
    model: AnyModel,
    random: np.random.Generator,
) -> Reference:
    sample, threads = shaper.sample, shaper.settings.threads
    all_points = sample.points_under(model.reader)
    own_places = shaped.own_places(all_points) if isinstance(shaped, ShapedModel) else None
    places = _draw_rows(shaper, model, own_places is None, random)
    points, truth = all_points[places], sample.truth.take(places)
    classes = truth.main_classes()
    outline, has_classes = fit_outline(model, points, random, threads), classes is not None
    blocks = []
    for some, block in in_blocks(model, points):
        details = model.details(block, threads, int(outline is None))
        signs = signs_of_novelty(outline, block, details, has_classes, threads)
        misses, tops = truth.take(some).misses(details.values), greatest_of_rows(details.values)
        blocks.append((misses, tops, *signs))
    misses, tops, *signs = map(np.concatenate, zip(*blocks, strict=True))
    # A distance in a space that was learned for the labels says less than one between the rows.
    is_minor = has_classes and model.embedding is not None and outline is None
    # A representative that is a training row is at distance 0 from it, as it is from no new row.
    distances, unknown, *doubts = signs[0][signs[0] > 0], *signs[1:]
    curves = [surprise_curve(sign, MINOR_SIGN if is_minor else 1) for sign in (distances, unknown)]
    novelty = NoveltyScore(outline, (*curves, *map(doubt_curve, doubts)))
    if own_places is None:
        exemplars = find_exemplars(model, points, sample.numbers[places], classes, misses, threads)
    else:
        exemplars = Exemplars(sample.numbers[own_places], np.empty((3, 0), np.int64))
    if has_classes:
        return Reference(exemplars, novelty, confidence_thresholds(tops), None)
    is_learned = isinstance(shaped, ShapedModel) and shaped.learned_labels is not None
    return Reference(
        exemplars, novelty, None, fit_scale(model, points, misses, is_learned, threads)
    )


def _draw_rows(
    shaper: Shaper, model: AnyModel, needs_exemplars: bool, random: np.random.Generator
) -> Integers:
    """Return the places of some training rows, in random order, with every class for exemplars."""
    places, points = shaper.training.places, shaper.sample.points_under(model.reader)
    size = max(USUAL_ROWS, ROWS_PER_REPRESENTATIVE * len(model))
    if isinstance(points, np.ndarray) and points.ndim == 2:
        size = min(size, max(MOST_VALUES // points.shape[1], 256))
    places, classes = random.permutation(places), shaper.sample.truth.main_classes()
    if classes is not None and not needs_exemplars:  # a few give quantiles, under a costly metric
        return places[: min(max(len(places) // 8, 100), USUAL_ROWS // 4)]
    if classes is None or len(places) <= size:
        return places[:size]
    firsts = np.unique(classes[places], return_index=True)[1]
    return places[np.union1d(np.arange(size), firsts)]
