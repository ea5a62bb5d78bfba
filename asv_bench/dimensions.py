"""Print the table "Many columns and many labels" of docs/accuracy.md."""

import multiprocessing
from collections.abc import Callable
from typing import Any

import numpy as np
from benchmarks import planted
from benchmarks.datasets import load
from sklearn.metrics import adjusted_rand_score
from timing import print_header, print_row, time_and_added_megabytes

import dbl

SEEDS = range(3)
GROUPS, GROUP_SIZE = 4, 10


def report(case: str, measure: Callable[[int], list[float]], form: str, target: str) -> None:
    print_row(case, form.format(*np.mean([measure(seed) for seed in SEEDS], axis=0)), target)


def among_noise(rule: Callable[[Any], Any], seed: int) -> list[float]:
    X = np.random.default_rng(seed).standard_normal((15_000, 202))
    y, train, test = rule(X), slice(10_000), slice(10_000, None)
    models = [dbl.KNRClassifier(random_state=seed), dbl.KNNClassifier()]
    errors = [1 - model.fit(X[train], y[train]).score(X[test], y[test]) for model in models]
    return [*errors, models[0].feature_importances_[:2].sum()]


def many_outputs(seed: int) -> list[float]:
    random = np.random.default_rng(seed)
    signal, X, tests = planted.smooth_signal(500, 5, random), *random.random((2, 4000, 2))
    Y = signal(X) + 3 * random.standard_normal((4000, 500))
    models = (dbl.KNRRegressor(200, 1, rank=rank, random_state=seed) for rank in (None, 5, "auto"))
    full, low, auto = (
        np.mean((own.fit(X, Y).predict(tests) - signal(tests)) ** 2) for own in models
    )
    return [full, low, low / full, auto / low]


def grouped(rows: int, seed: int) -> tuple[Any, Any, Callable[[Any], Any]]:
    random = np.random.default_rng(seed)
    chances, X = planted.grouped_classes(GROUPS, GROUP_SIZE, random), random.random((rows, 2))
    return X, planted.draw_classes(chances(X), random), chances


def many_classes(rows: int, seed: int) -> list[float]:
    X, y, chances = grouped(rows, seed)
    tests = np.random.default_rng([seed, 1]).random((4000, 2))
    truth, excess = chances(tests), []
    for rank in (None, "auto", GROUPS):
        model = dbl.KNRClassifier(rank=rank, random_state=seed).fit(X, y)
        excess.append(np.sum(truth * np.log(truth / model.predict_proba(tests))) / len(tests))
    found = model.label_factors_[1].argmax(axis=0)
    return [*excess, adjusted_rand_score(model.classes_ // GROUP_SIZE, found)]


def counting_slacks(seed: int) -> list[float]:
    random = np.random.default_rng(seed)
    X = random.random((100_000, 2))
    y = planted.draw_classes(planted.grouped_classes(2, 3, random)(X), random)
    settings = {"parliament": "random", "holdout": 0, "random_state": seed}
    models = (dbl.KNRClassifier(200, 1, rank=rank, **settings).fit(X, y) for rank in (2, None))
    certificates = [model.certify(loss="absolute", method="counting") for model in models]
    return [own.bound for own in certificates] + [own.bound - own.empirical for own in certificates]


def near_metrics(seed: int) -> list[float]:
    X = np.random.default_rng(seed).standard_normal((2000, 2))
    metrics = dbl.metrics.minkowski_grid(np.linspace(1.99, 2.01, 200))
    model = dbl.KNRClassifier(
        10, 1, metric=metrics, parliament="random", holdout=0, random_state=seed
    )
    model.fit(X, planted.linear_rule(X))
    return [model.certify(method=method).bound for method in ("metric_cover", "counting")]


def omniglot(seed: int) -> list[float]:
    data = load("omniglot")
    return [data.error(data.model(seed).fit(data.X_train, data.y_train).predict(data.X_test))]


def cost_of_many_classes(rank: int | None) -> tuple[float, float]:
    random = np.random.default_rng(0)
    y = random.integers(10_000, size=200_000)
    X = random.standard_normal((10_000, 64), np.float32)[y]
    X += random.standard_normal(X.shape, np.float32)
    model = dbl.KNRClassifier(rank=rank, random_state=0)
    return time_and_added_megabytes(lambda: model.fit(X, y).predict(X))


def main() -> None:
    print_header("Case", "Measured", "Aim")
    errors = "error {:.3f}; 5-NN {:.2f}; the two columns' importance {:.2f}"
    for name, rule in [("XOR", planted.xor_rule), ("A linear rule", planted.linear_rule)]:
        report(
            f"{name} among 200 noise columns",
            lambda seed, rule=rule: among_noise(rule, seed),
            errors,
            "0.05",
        )
    report(
        "200 orders of Lp near 2", near_metrics, "`metric_cover` {:.3f}; `counting` {:.3f}", "lower"
    )
    form = 'full rank {:.3f}; rank 5 {:.3f}, or {:.3f} of that; "auto" {:.2f} times rank 5'
    report("500 noisy outputs", many_outputs, form, "0.2; 1.2")
    form = 'full rank {:.3f}; "auto" {:.3f}; rank 4 {:.3f}, with a Rand index of {:.2f}'
    for rows, aim in [(2000, "lower"), (100_000, "no higher")]:
        report(
            f"Groups of classes, {rows:,} rows",
            lambda seed, rows=rows: many_classes(rows, seed),
            form,
            aim,
        )
    form = "rank 2 {:.3f}; full rank {:.3f}; less the training loss, {:.3f} and {:.3f}"
    report("The `counting` bound, for 2 groups of 3", counting_slacks, form, "lower")
    try:
        report("`omniglot`, 1,623 classes", omniglot, "error {:.3f}", "0.75")
    except NotImplementedError as reason:
        print_row("`omniglot`", f"skipped: {reason}", "")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for rank in (None, 16):
            seconds, added = pool.apply(cost_of_many_classes, (rank,))
            print_row(
                f"10,000 classes, `rank={rank}`",
                f"{added:.0f} MB added, in {seconds:.0f} s",
                "2 GB",
            )


if __name__ == "__main__":
    main()
