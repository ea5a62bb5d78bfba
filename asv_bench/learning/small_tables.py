"""dbl beside LightGBM and an RBF SVM, on small clean tables, by cross-validation."""

from statistics import geometric_mean

import numpy as np
from benchmarks.datasets import Dataset
from benchmarks.small_datasets import SUITES, load_small
from timing import print_header, print_row

from . import peers
from .cells import COST_TITLES, bold_if, costs, percent
from .measures import SEEDS, Figures, mean_figures, measure, saved_bytes

SETS = [name for suite in SUITES.values() for name in suite]
WORDS = [*SUITES, *SETS]
PEERS = ("LightGBM", "SVM")
MODELS = ("dbl", *PEERS)
FOLDS = 4
CUSHION = 0.005
"""It is added to both errors of a ratio, so that an error of zero does not decide the mean."""

Results = dict[str, dict[str, Figures]]
"""By data set, then by model."""


def folds(name: str) -> list[Dataset]:
    X, y = load_small(name)
    order = np.random.default_rng(0).permutation(len(y))
    splits = [(np.delete(order, np.s_[fold::FOLDS]), order[fold::FOLDS]) for fold in range(FOLDS)]
    return [Dataset(X[train], y[train], X[test], y[test]) for train, test in splits]


def compare(name: str) -> dict[str, Figures]:
    parts = folds(name)
    ours = (measure(data.model(seed), data, saved_bytes) for data in parts for seed in SEEDS)
    return {
        "dbl": mean_figures(ours),
        "LightGBM": mean_figures(measure(peers.lightgbm(data), data) for data in parts),
        "SVM": mean_figures(measure(peers.rbf_svm(), data) for data in parts),
    }


def print_errors(name: str, suite: str, figures: dict[str, Figures]) -> None:
    errors = [figures[model].error for model in MODELS]
    cells = [bold_if(np.isclose(error, min(errors)), percent(error)) for error in errors]
    print_row(f"`{name}`", suite, *cells)


def print_ratios(results: Results) -> None:
    print_header("Suite", "Sets", "Peer", "dbl's error / peer's", "dbl wins", "Peer wins", "Ties")
    for suite, names in SUITES.items():
        rows = [results[name] for name in names if name in results]
        for peer in PEERS if rows else ():
            ours, theirs = (np.array([row[model].error for row in rows]) for model in ("dbl", peer))
            ratio = geometric_mean((ours + CUSHION) / (theirs + CUSHION))
            tied = np.isclose(ours, theirs)
            tally = [(ours < theirs) & ~tied, (ours > theirs) & ~tied, tied]
            print_row(suite, len(rows), peer, f"{ratio:.3f}", *map(np.count_nonzero, tally))


def print_costs(results: Results) -> None:
    print_header("Mean of a fold", *COST_TITLES)
    for model in MODELS:
        print_row(model, *costs(mean_figures(row[model] for row in results.values())))


def report(words: list[str]) -> None:
    """A word names a data set or a suite."""
    print_header("Data", "Suite", *MODELS)
    results: Results = {}
    for suite, names in SUITES.items():
        for name in names:
            if suite in words or name in words:
                results[name] = compare(name)
                print_errors(name, suite, results[name])
    print_ratios(results)
    print_costs(results)
