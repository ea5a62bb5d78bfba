"""Learning for rows of numbers: the representatives move, and so may the metric."""

from dataclasses import replace

import numpy as np

from dbl import _core
from dbl._inputs.matrices import as_dense, unit_rows
from dbl._model.encoder import Embedding, Scaling
from dbl._types import Integers
from dbl.metrics import Metric
from dbl.models._learning.examples import Examples, Sizes
from dbl.models._learning.principal import first_factor
from dbl.models._learning.run import Hyperparameters, Learned
from dbl.models._learning.scaling import choose_scaling, even_scaling, neighbour_errors, sample_size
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


def learn_metric(examples: Examples, order: Integers, sizes: Sizes, k: int | None) -> Learned:
    """Learn the parliament and a low-rank Mahalanobis metric."""
    scaling = choose_scaling(examples, order)
    features = scaling.features(examples.points, examples.rows)
    rank = min(features.n_columns, 32 if examples.task.truth.shape[1] <= 32 else 64)
    space = Space(features, first_factor(examples, features, order, rank), rank)
    usual = Hyperparameters(sizes.usual, k or NEIGHBOURS)
    options = [usual, replace(usual, map_rate=0), replace(usual, map_shrinkage=SHRINKAGE)]
    if _rank_loses_neighbours(examples, space, order):
        options.append(replace(usual, has_map=False))
    run, confidence = _train(examples, order, space, options, sizes)
    sample = order[: sample_size(features.n_columns, len(features.scales) == 0)]
    variances = features.variances(sample, examples.threads)
    embedding = Embedding(scaling, run.space.factor, run.space.rank, variances)
    return replace(run.learned(confidence), embedding=embedding)


def learn_positions(examples: Examples, order: Integers, sizes: Sizes, k: int | None) -> Learned:
    """Learn the parliament under the Euclidean metric, in the user's own units."""
    scaling = even_scaling(examples, order)
    features = scaling.features(examples.points, examples.rows)
    space, usual = (
        Space(features, None, features.n_columns),
        Hyperparameters(sizes.usual, k or NEIGHBOURS),
    )
    run, confidence = _train(examples, order, space, [usual], sizes)
    learned = run.learned(confidence)
    positions = scaling.centres + learned.parliament.source / scaling.scales
    return replace(learned, parliament=replace(learned.parliament, source=positions))


def learn_directions(
    examples: Examples, order: Integers, metric: Metric, sizes: Sizes, k: int | None
) -> Learned:
    """Learn the parliament on the unit sphere, where Euclidean neighbours are those by angle."""
    units = unit_rows(as_dense(examples.points[examples.rows])).astype(np.float32)
    examples, columns = replace(examples, points=units, rows=np.arange(len(units))), units.shape[1]
    features = Scaling(np.zeros(columns), np.ones(columns)).features(units, examples.rows)
    space, usual = (
        Space(features, None, columns, True),
        Hyperparameters(sizes.usual, k or NEIGHBOURS),
    )
    run, confidence = _train(examples, order, space, [usual], sizes)
    learned = run.learned(confidence)
    # The metric's distance is a squared chord, so its own square varies twice as fast.
    parliament = replace(learned.parliament, metric=metric)
    return replace(learned, parliament=parliament, sharpness=learned.sharpness / 2)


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
) -> tuple[VectorRun, float]:
    """Choose an option, then train on all examples, with more seats where its trial erred."""
    folds = make_folds(examples.groups, order)
    if not folds:
        option = replace(_gentle(options[0]), epochs=LONG_EPOCHS)
        return VectorRun(examples, order, examples.weights[order], space, option).train(1), 1
    option, trial, confidence = _choose(examples, folds, space, options, sizes)
    run = VectorRun(examples, order, trial.needs(order, 0.3), trial.space, option)
    return run.train(0.5), confidence


def _choose(
    examples: Examples, folds: list[Fold], space: Space, options: Options, sizes: Sizes
) -> tuple[Hyperparameters, VectorRun, float]:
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
    best = trials.best(*options)
    if is_large:  # a sample may not resolve a fine pattern that all the examples do
        trials = Trials(examples, folds, prepare, TRIAL_SHARE)
        best = replace(best, epochs=LARGE_TRIAL_EPOCHS)
    # Very short trials flatter gentle steps, which have less noise to shed.
    standard, best = best, trials.best(best, _gentle(best), margin=0.1 if is_large else MARGIN)
    best = trials.best(best, _smaller(standard, sizes.least))
    tried_size = options[0].size
    while best.size < tried_size:
        tried_size, best = best.size, trials.best(best, _smaller(best, sizes.least))
    if not is_large:
        best = trials.best_length(best)
        if space.rank < space.features.n_columns and best.has_map and space.factor is not None:
            # Among very many useless columns, the useful ones take long to stand out.
            patient = replace(options[0], epochs=LONG_EPOCHS, map_shrinkage=SHRINKAGE)
            best = trials.best(best, patient)
    elif examples.task.objective is _core.Objective.cross_entropy:
        trial, confidence, _ = trials.outcome(best)
        return replace(best, epochs=LARGE_EPOCHS), trial, confidence
    else:  # free labels can follow noisy targets, so here the length is worth a trial
        best = trials.best(replace(best, epochs=LARGE_EPOCHS), best)
    trial, confidence, _ = trials.outcome(best)
    return best, trial, confidence


def _gentle(option: Hyperparameters) -> Hyperparameters:
    """Return a variant with gentler steps, for clean labels, small classes and fine patterns."""
    return replace(option, dropout=0.08, position_rate=0.12, map_decay=0)


def _smaller(option: Hyperparameters, least_size: int) -> Hyperparameters:
    """Return a variant with fewer representatives, which suits noisy labels."""
    return replace(option, size=min(max(option.size // 4, least_size), option.size))
