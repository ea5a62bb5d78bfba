"""Learning for rows of numbers: the representatives move, and so may the metric."""

import math
from copy import copy
from dataclasses import replace

import numpy as np

from dbl import _core
from dbl._inputs.matrices import as_dense, unit_rows
from dbl._model.embedding import Embedding, Features, Scaling, distance_shares
from dbl._types import Integers
from dbl.metrics import Metric
from dbl.models._learning.examples import Examples, Sizes
from dbl.models._learning.limits import parliament_shape
from dbl.models._learning.principal import first_factor
from dbl.models._learning.run import Hyperparameters, Learned
from dbl.models._learning.scaling import even_scaling, neighbour_errors, sample_size
from dbl.models._learning.trials import LONG_EPOCHS, MARGIN, Fold, Options, Trials, make_folds
from dbl.models._learning.vector_run import Space, VectorRun

NEIGHBOURS = 16
PILOT_EXAMPLES = 12_000
"""The metric's hyperparameters are chosen on so many examples, or on a dozen for each class."""
LARGE_TRIAL_EPOCHS, LARGE_EPOCHS = 3, 12
"""With more examples than that, a classifier gains too little from a trial of the length."""
SHRINKAGE = 0.1
"""This is the strength of the group lasso, where a trial chooses it."""
TRIAL_SHARE = 0.06
WEAK_SHARE = 0.25
"""A column is weak below this share of the mean importance."""
FEW_SEATS, GROWTH_MARGIN = 1000, 0.1
"""A parliament below this size may grow, if that saves this share of the error."""
HOPELESS, TO_WIN = 1.4, 0.97
"""A parliament's error over that of a rival's chamber, in its first trial and in its last. The
chambers err less together than alone."""
UNFINISHED = 1.2
"""A large classifier errs about so much more in its short trial than in the end."""


def learn_metric(
    examples: Examples, order: Integers, scaling: Scaling, sizes: Sizes, k: int | None
) -> Learned | None:
    """Learn the parliament and a low-rank Mahalanobis metric, unless the trials lose."""
    features = scaling.features(examples.points, examples.rows)
    rank = min(features.n_columns, 32 if examples.task.truth.shape[1] <= 32 else 64)
    rank, most_size = parliament_shape(examples, features.n_columns, rank)
    space, sizes = (
        Space(features, first_factor(examples, features, order, rank), rank),
        sizes.within(most_size),
    )
    usual = Hyperparameters(sizes.usual, k or NEIGHBOURS)
    options = [usual, replace(usual, map_rate=0), replace(usual, map_shrinkage=SHRINKAGE)]
    if examples.most_entries == math.inf and _rank_loses_neighbours(examples, space, order):
        options.append(replace(usual, has_map=False))
    if (trained := _train(examples, order, space, options, sizes)) is None:
        return None
    run, confidence = trained
    features = run.space.features
    if scaling.columns is None:
        scaling = replace(scaling, scales=features.scales)
    sample = order[: sample_size(features.n_columns, len(features.scales) == 0)]
    shares = distance_shares(features.variances(sample, examples.threads), run.space.factor)
    embedding = Embedding(None, scaling, run.space.factor, run.space.rank, shares)
    return replace(run.learned(confidence), embedding=embedding)


def learn_positions(examples: Examples, order: Integers, sizes: Sizes, k: int | None) -> Learned:
    """Learn the parliament under the Euclidean metric, in the user's own units."""
    scaling = even_scaling(examples, order)
    features = scaling.features(examples.points, examples.rows)
    space, usual = (
        Space(features, None, features.n_columns),
        Hyperparameters(sizes.usual, k or NEIGHBOURS),
    )
    learned = _learn_in(space, examples, order, usual, sizes)
    positions = scaling.centres + learned.parliament.source / scaling.scales
    return replace(learned, parliament=replace(learned.parliament, source=positions))


def learn_directions(
    examples: Examples, order: Integers, metric: Metric, sizes: Sizes, k: int | None
) -> Learned:
    """Learn the parliament on the unit sphere, where Euclidean neighbours are those by angle."""
    units = unit_rows(as_dense(examples.points[examples.rows])).astype(np.float32)
    examples, columns = replace(examples, points=units, rows=np.arange(len(units))), units.shape[1]
    features = Features.of(units)
    space, usual = (
        Space(features, None, columns, True),
        Hyperparameters(sizes.usual, k or NEIGHBOURS),
    )
    learned = _learn_in(space, examples, order, usual, sizes)
    # The metric's distance is a squared chord, so its own square varies twice as fast.
    parliament = replace(learned.parliament, metric=metric)
    return replace(learned, parliament=parliament, sharpness=learned.sharpness / 2)


def _learn_in(
    space: Space, examples: Examples, order: Integers, option: Hyperparameters, sizes: Sizes
) -> Learned:
    trained = _train(examples, order, space, [option], sizes)
    assert trained is not None  # a metric that the user named has no rival
    return trained[0].learned(trained[1])


def _rank_loses_neighbours(examples: Examples, space: Space, order: Integers) -> bool:
    """Tell whether neighbours in all the columns predict well enough to deserve a slow trial."""
    features = space.features
    sample = order[: sample_size(features.n_columns, False)]
    if space.rank == features.n_columns or len(features.scales) == 0:
        return False
    mapped = neighbour_errors(examples, space.embed(sample, examples.threads), sample)
    whole = neighbour_errors(examples, features.matrix(sample, examples.threads), sample)
    return bool(whole.mean() < 0.9 * mapped.mean())


def _train(
    examples: Examples, order: Integers, space: Space, options: Options, sizes: Sizes
) -> tuple[VectorRun, float] | None:
    """Choose an option, then train on all examples, with more seats where its trial erred."""
    folds = make_folds(examples.groups, order)
    if not folds:
        option = replace(gentle(options[0]), epochs=LONG_EPOCHS)
        return VectorRun(examples, order, examples.weights[order], space, option).train(1), 1
    if (chosen := _choose(examples, folds, space, options, sizes)) is None:
        return None
    option, trial, confidence = chosen
    run = VectorRun(examples, order, trial.needs(order, 0.3), _pruned(trial, folds[0]), option)
    return run.train(0.5), confidence


def _pruned(trial: VectorRun, fold: Fold) -> Space:
    """Switch off the dense columns that a trial hardly used, unless it errs more without them.

    They add noise, and more if they drift later, as a time does.
    """
    space, examples = trial.space, trial.examples
    features, weights = space.features, examples.weights[fold.check]
    if space.factor is None or len(features.scales) == 0:
        return space
    shares = distance_shares(features.variances(fold.check, examples.threads), space.factor)
    is_used = shares >= WEAK_SHARE * shares.mean()
    if is_used.all():
        return space
    pruned = copy(trial)
    pruned.space = replace(space, features=features._replace(scales=features.scales * is_used))
    errors = [np.sum(run.judge(fold.check, [1])[0, 1] * weights) for run in (trial, pruned)]
    return pruned.space if errors[1] <= 1.005 * errors[0] else space


def _choose(
    examples: Examples, folds: list[Fold], space: Space, options: Options, sizes: Sizes
) -> tuple[Hyperparameters, VectorRun, float] | None:
    """Return the best option, a trained run of it, and the confidence that suited it."""
    n_strata = len(np.unique(examples.task.strata))

    def prepare(chosen: Integers, option: Hyperparameters) -> VectorRun:
        fewest = min(option.size, max(32, n_strata), len(chosen))
        size = max(option.size * len(chosen) // len(examples), fewest)
        used = space if option.has_map else Space(space.features, None, space.features.n_columns)
        weights = examples.weights[chosen]
        return VectorRun(examples, chosen, weights, used, replace(option, size=size))

    pilot_size = max(PILOT_EXAMPLES, 12 * n_strata)
    is_large = len(folds[0].fit) > pilot_size
    pilot_folds = [Fold(fold.fit[:pilot_size], fold.check) for fold in folds]
    trials = Trials(examples, pilot_folds, prepare, TRIAL_SHARE)
    unlike = [options[0], *(option for option in options if not option.has_map)]
    if not is_large and all(trials.loses(option, HOPELESS) for option in unlike):
        return None
    best = trials.best(*options)
    if is_large:  # a sample may not resolve a fine pattern that all the examples do
        trials = Trials(examples, folds, prepare, TRIAL_SHARE)
        best = replace(best, epochs=LARGE_TRIAL_EPOCHS)
        if trials.loses(best, HOPELESS):
            return None
    # Very short trials flatter gentle steps, which have less noise to shed.
    standard, best = best, trials.best(best, gentle(best), margin=0.1 if is_large else MARGIN)
    best = trials.best(best, _smaller(standard, sizes.least))
    tried_size = options[0].size
    while best.size < tried_size:
        tried_size, best = best.size, trials.best(best, _smaller(best, sizes.least))
    if not is_large:
        best = trials.best_length(best)
        if sizes.usual < min(sizes.most, FEW_SEATS) and best.size == sizes.usual:
            best = trials.best(best, *_larger(best, sizes.most), margin=GROWTH_MARGIN)
        if space.rank < space.features.n_columns and best.has_map and space.factor is not None:
            # Among very many useless columns, the useful ones take long to stand out.
            patient = replace(options[0], epochs=LONG_EPOCHS, map_shrinkage=SHRINKAGE)
            best = trials.best(best, patient)
    elif examples.task.objective is _core.Objective.cross_entropy:
        trial, confidence, _ = trials.outcome(best)
        is_beaten = trials.loses(best, UNFINISHED * TO_WIN)
        return None if is_beaten else (replace(best, epochs=LARGE_EPOCHS), trial, confidence)
    else:  # free labels can follow noisy targets, so here the length is worth a trial
        best = trials.best(replace(best, epochs=LARGE_EPOCHS), best)
    trial, confidence, _ = trials.outcome(best)
    is_beaten = trials.loses(best, TO_WIN)
    return None if is_beaten else (best, trial, confidence)


def gentle(option: Hyperparameters) -> Hyperparameters:
    """Return a variant with gentler steps, for clean labels, small classes and fine patterns."""
    return replace(option, dropout=0.08, position_rate=0.12, map_decay=0)


def _smaller(option: Hyperparameters, least_size: int) -> Hyperparameters:
    """Return a variant with fewer representatives, which suits noisy labels."""
    return replace(option, size=min(max(option.size // 4, least_size), option.size))


def _larger(option: Hyperparameters, most_size: int) -> Options:
    """Return variants with more representatives, which suit fine patterns in few examples."""
    sizes = (3 * option.size, 9 * option.size)[: 1 + (3 * option.size < FEW_SEATS)]
    return [
        replace(gentle(option), size=min(size, most_size), epochs=LONG_EPOCHS) for size in sizes
    ]
