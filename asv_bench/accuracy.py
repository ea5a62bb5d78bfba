"""Print the tables of docs/accuracy.md. Real data comes from the folder that DBL_DATA names."""

import time

import numpy as np
from benchmarks.classifier import REAL_SETS
from benchmarks.datasets import checkerboard, load

import dbl

SEEDS = range(5)


def checkerboard_error(k: int, size: int, seed: int) -> float:
    random = np.random.default_rng(seed)
    parliament, _ = checkerboard(size, random)
    model = dbl.KNRClassifier(
        size, k, parliament=parliament, weights="uniform", loss="absolute", holdout=0
    )
    return 1 - model.fit(*checkerboard(10_000, random)).score(*checkerboard(10_000, random))


def real_data_row(name: str) -> str:
    data = load(name)
    runs = []
    for seed in SEEDS:
        model = dbl.KNRClassifier(metric=data.metric, parliament="random", random_state=seed)
        start = time.perf_counter()
        model.fit(data.X_train, data.y_train)
        fitted = time.perf_counter()
        predicted = model.predict(data.X_test)
        times = [fitted - start, time.perf_counter() - fitted]
        runs.append([np.mean(predicted != data.y_test), model.certify().bound, *times])
    error, bound = np.mean(runs, axis=0)[:2]
    fit, predict = 1000 * np.median(runs, axis=0)[2:]
    return (
        f"| `{name}` | {len(data.y_train):,} | {len(model.representatives_):,} | {error:.1%} "
        f"| {bound:.1%} | {fit:,.0f} ms | {predict:,.1f} ms |"
    )


def main() -> None:
    print("| k | p | Test error |\n|---|---|---|")
    for k, size in [(1, 1000), (2, 2000), (5, 5000), (10, 10_000)]:
        error = np.mean([checkerboard_error(k, size, seed) for seed in SEEDS])
        print(f"| {k} | {size:,} | {error:.3f} |")
    print("\n| Data | Rows | p | Test error | Certificate | Fit | Predict |\n" + "|---" * 7 + "|")
    for name in REAL_SETS:
        print(real_data_row(name))


if __name__ == "__main__":
    main()
