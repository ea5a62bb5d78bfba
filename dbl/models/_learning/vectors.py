"""Learning for rows of numbers: the representatives move, and so may the metric."""

from dataclasses import replace

import numpy as np

from dbl import _core
from dbl._types import Integers
from dbl.models._learning.examples import Examples
from dbl.models._learning.features import Embedding
from dbl.models._learning.principal import first_factor
from dbl.models._learning.run import Learned, Plan
from dbl.models._learning.scaling import choose_scaling, even_scaling, neighbour_errors, sample_size
from dbl.models._learning.trials import LONG_EPOCHS, MARGIN, Fold, Trials, make_folds
from dbl.models._learning.vector_run import Space, VectorRun

NEIGHBOURS = 16
PILOT_EXAMPLES = 12_000
"""The metric's plan is chosen on so many, or on a dozen for each class."""
LARGE_TRIAL_EPOCHS, LARGE_EPOCHS = 3, 12
"""With more examples than that, a classifier gains too little from a trial of the length."""
SHRINKAGE = 0.1
"""The strength of the group lasso."""
TRIAL_SHARE = 0.06


def learn_metric(
    examples: Examples, order: Integers, size: int, least_size: int, k: int | None
) -> Learned:
    """Learn the parliament and a low-rank Mahalanobis metric."""
    scaling = choose_scaling(examples, order)
    features = scaling.features(examples.points, examples.rows)
    rank = min(features.n_columns, 32 if examples.task.truth.shape[1] <= 32 else 64)
    space = Space(features, first_factor(examples, features, order, rank), rank)
    plan = Plan(size, k or NEIGHBOURS)
    rivals = [replace(plan, map_rate=0), replace(plan, map_shrinkage=SHRINKAGE)]
    if _rank_loses_neighbours(examples, space, order):
        rivals.append(replace(plan, has_map=False))
    run, confidence = _train(examples, order, space, [plan, *rivals], least_size)
    sample = order[: sample_size(features.n_columns, len(features.scales) == 0)]
    variances = features.variances(sample, examples.threads)
    embedding = Embedding(scaling, run.space.factor, run.space.rank, variances)
    return replace(run.learned(confidence), embedding=embedding)


def learn_positions(
    examples: Examples, order: Integers, size: int, least_size: int, k: int | None
) -> Learned:
    """Learn the parliament under the Euclidean metric, in the user's own units."""
    scaling = even_scaling(examples, order)
    features = scaling.features(examples.points, examples.rows)
    space = Space(features, None, features.n_columns)
    run, confidence = _train(examples, order, space, [Plan(size, k or NEIGHBOURS)], least_size)
    learned = run.learned(confidence)
    positions = scaling.centres + learned.parliament.source / scaling.scales
    return replace(learned, parliament=replace(learned.parliament, source=positions))


def _rank_loses_neighbours(examples: Examples, space: Space, order: Integers) -> bool:
    """Whether all the columns deserve a trial, which takes as long as they are many."""
    features = space.features
    sample = order[: sample_size(features.n_columns, False)]
    if space.rank == features.n_columns or len(features.scales) == 0:
        return False
    mapped = neighbour_errors(examples, space.embed(sample, examples.threads), sample)
    whole = neighbour_errors(examples, features.matrix(sample, examples.threads), sample)
    return bool(whole.mean() < 0.9 * mapped.mean())


def _train(
    examples: Examples, order: Integers, space: Space, plans: list[Plan], least_size: int
) -> tuple[VectorRun, float]:
    """Choose a plan, then train on all examples, with more seats where its trial erred."""
    folds = make_folds(examples.groups, order, examples.random)
    if not folds:
        plan = replace(_gentle(plans[0]), epochs=LONG_EPOCHS)
        return VectorRun(examples, order, examples.weights[order], space, plan).train(1), 1
    plan, trial, confidence = _choose(examples, folds, space, plans, least_size)
    run = VectorRun(examples, order, trial.needs(order, 0.3), trial.space, plan)
    return run.train(0.5), confidence


def _choose(
    examples: Examples, folds: list[Fold], space: Space, plans: list[Plan], least_size: int
) -> tuple[Plan, VectorRun, float]:
    """Return the plan, a trained run of it, and the confidence that suited it."""
    n_strata = len(np.unique(examples.task.strata))

    def prepare(chosen: Integers, plan: Plan) -> VectorRun:
        fewest = min(plan.size, max(32, n_strata), len(chosen))
        size = max(plan.size * len(chosen) // len(examples), fewest)
        own = space if plan.has_map else Space(space.features, None, space.features.n_columns)
        return VectorRun(examples, chosen, examples.weights[chosen], own, replace(plan, size=size))

    pilot_size = max(PILOT_EXAMPLES, 12 * n_strata)
    is_large = len(folds[0].fit) > pilot_size
    pilot_folds = [Fold(fold.fit[:pilot_size], fold.check) for fold in folds]
    trials = Trials(examples, pilot_folds, prepare, TRIAL_SHARE)
    plan = trials.best(*plans)
    if is_large:  # a sample may not resolve a fine pattern that all the examples do
        trials, plan = (
            Trials(examples, folds, prepare, TRIAL_SHARE),
            replace(plan, epochs=LARGE_TRIAL_EPOCHS),
        )
    # Very short trials flatter gentle steps, which have less noise to shed.
    standard, plan = plan, trials.best(plan, _gentle(plan), margin=0.1 if is_large else MARGIN)
    plan = trials.best(plan, _smaller(standard, least_size))
    tried_size = plans[0].size
    while plan.size < tried_size:
        tried_size, plan = plan.size, trials.best(plan, _smaller(plan, least_size))
    if not is_large:
        plan = trials.best_length(plan)
        if space.rank < space.features.n_columns and plan.has_map and space.factor is not None:
            # Among very many useless columns, the useful ones take long to stand out.
            patient = replace(plans[0], epochs=LONG_EPOCHS, map_shrinkage=SHRINKAGE)
            plan = trials.best(plan, patient)
    elif examples.task.objective is _core.Objective.cross_entropy:
        trial, confidence, _ = trials.outcome(plan)
        return replace(plan, epochs=LARGE_EPOCHS), trial, confidence
    else:  # free labels can follow noisy targets, so here the length is worth a trial
        plan = trials.best(replace(plan, epochs=LARGE_EPOCHS), plan)
    trial, confidence, _ = trials.outcome(plan)
    return plan, trial, confidence


def _gentle(plan: Plan) -> Plan:
    """For clean labels, small classes and fine patterns."""
    return replace(plan, dropout=0.08, position_rate=0.12, map_decay=0)


def _smaller(plan: Plan, least_size: int) -> Plan:
    """For noisy labels."""
    return replace(plan, size=min(max(plan.size // 4, least_size), plan.size))
