"""The talk's experiment: given representatives, uniform weights and the absolute loss."""

import numpy as np
from benchmarks.datasets import checkerboard
from timing import print_header, print_row

import dbl


def checkerboard_error(k: int, size: int, seed: int) -> float:
    random = np.random.default_rng(seed)
    parliament, _ = checkerboard(size, random)
    model = dbl.KNRClassifier(
        size, k, parliament=parliament, weights="uniform", loss="absolute", holdout=0
    )
    return 1 - model.fit(*checkerboard(10_000, random)).score(*checkerboard(10_000, random))


def report() -> None:
    print_header("k", "p", "Test error")
    for k, size in [(1, 1000), (2, 2000), (5, 5000), (10, 10_000)]:
        error = np.mean([checkerboard_error(k, size, seed) for seed in range(5)])
        print_row(k, f"{size:,}", f"{error:.3f}")
