"""The coverage study of the guard against repeated rows, under default settings.

The labels do not depend on the points, so a model can only learn its rows by heart, and its true
risk follows from how often it predicts each class.
"""

import dask
import numpy as np
from margin_study import MeanDifference

import dbl

REPEAT_WORLDS = [
    "each row twice",
    "bootstrap",
    "a third copied",
    "oversampled 1.5x",
    "oversampled 9x",
    "rare rows twice",
    "honest repeats",
]
ROWS = 600
LEAK = "LEAK: allow_repeats=True on copies"


def draw(world, random):
    """Return the source of each row, the labels of the rows, and the chance of the class 1."""
    everyone, chance = np.arange(ROWS), 0.1 if world in REPEAT_WORLDS[3:6] else 0.5
    labels = (random.random(ROWS) < chance).astype(int)
    if world == "honest repeats":  # a few values are common, and each draw has a label of its own
        return (random.zipf(1.2, ROWS) - 1) % ROWS, labels, chance
    rare = np.flatnonzero(labels)
    source = {
        "each row twice": np.tile(everyone, 2),
        "bootstrap": random.choice(everyone, ROWS),
        "a third copied": np.append(everyone, everyone[: ROWS // 3]),
        "oversampled 1.5x": np.append(everyone, random.choice(rare, len(rare) // 2)),
        "oversampled 9x": np.append(everyone, random.choice(rare, 8 * len(rare))),
        "rare rows twice": np.append(everyone, rare),
    }[world]
    source = random.permutation(source)
    return source, labels[source], chance


def run_repeats(world, seed, delta):
    random = np.random.default_rng([seed, 3])
    (source, y, chance), points = draw(world, random), random.standard_normal((ROWS, 8))
    X, new_points = points[source], random.standard_normal((3000, 8))
    if world == "honest repeats":
        new_points = points[(random.zipf(1.2, 3000) - 1) % ROWS]

    def risk(model):
        share = np.mean(model.predict(new_points) > 0.5)
        return chance * (1 - share) + (1 - chance) * share

    drawn = {"parliament": "random", "random_state": seed}
    memory = {"n_representatives": 3 * len(y) // 5, "n_neighbors": 1, "holdout": 0.3, **drawn}
    with dask.config.set(scheduler="synchronous"):
        by_dask = dbl.dask.fit(dbl.KNRClassifier(**memory), X, y)
    models = {
        "holdout": dbl.KNRClassifier(**memory).fit(X, y),
        "holdout, Dask": by_dask,
        "Certified": dbl.Certified(dbl.KNNClassifier(1), 0.3, seed).fit(X, y),
        "leave_one_out": dbl.KNNClassifier(1).fit(X, y),
        "occam": dbl.KNRClassifier(len(y) // 10, 1, holdout=0, **drawn).fit(X, y),
    }
    claims = [(name, model.certify(delta).bound, risk(model)) for name, model in models.items()]
    model = models["Certified"]
    if world != "honest repeats":
        claims.append((LEAK, model.certify(delta, allow_repeats=True).bound, risk(model)))
    share, each = model.predict(new_points).mean(), model.certify_classes(delta)
    by_class = [(each[0].bound, share), (each[1].bound, 1 - share)]
    claims.append(("every class at once", *min(by_class, key=np.subtract.reduce)))
    regressor = dbl.KNRRegressor(**memory).fit(X, y)
    misses = np.abs(regressor.predict(new_points)[:, None] - [0, 1]) > 0.49
    bound = regressor.certify(delta, tolerance=0.49).bound
    claims.append(("holdout, tolerance", bound, np.mean(misses @ [1 - chance, chance])))
    return [*claims, *fresh_rows(X, y, risk, delta), *margins(X, y, risk, seed, delta)]


def fresh_rows(X, y, risk, delta):
    """The rows are split after they were copied. A refusal claims nothing."""
    model = dbl.KNNClassifier(1).fit(X[200:], y[200:])
    try:
        yield "fresh rows", dbl.bounds.holdout(model, X[:200], y[:200], delta).bound, risk(model)
    except ValueError:
        yield "fresh rows", 1, risk(model)


def margins(X, y, risk, seed, delta):
    signs = 2 * y - 1
    split = dbl.MarginProfile.with_learned_prior(MeanDifference(), X, signs, random_state=seed)
    yield "margin_with_prior", split.certify(delta).bound, risk(split.model)
    profile = dbl.MarginProfile.from_model(split.model, X, signs)
    yield "margin", profile.certify(delta).bound, risk(split.model)
