"""dbl beside the usual models for strings, embeddings, molecules, series, vectors and graphs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from statistics import geometric_mean

from benchmarks.datasets import Dataset, load, load_bits, load_sentences
from timing import print_header, print_row

import dbl

from . import knn, peers
from .cells import COST_TITLES, bold_if, costs, count, percent, significant
from .measures import SEEDS, Figures, mean_figures, measure, measure_dbl

WINDOWS = {
    "ucr_SwedishLeaf": 0.02,
    "ucr_FaceAll": 0.03,
    "ucr_FiftyWords": 0.06,
    "ucr_CricketX": 0.1,
    "ucr_MedicalImages": 0.2,
}
"""The warping windows that the UCR archive publishes, as shares of the length."""

TOLERANCES = {"sarcos_small": 10, "protein_casp": 1, "mol_lipophilicity": 1}
"""A regressor's certificate bounds the chance of a miss by more than this."""

LIGHTGBM_CLASSES = 100
LIGHTGBM_CELLS = 10_000_000
"""LightGBM grows trees for each class. With more classes or cells than these it is too slow."""


@dataclass(frozen=True)
class Kind:
    """A kind of data: the loader of each of its sets, and how to measure its peers on one."""

    sets: dict[str, Callable[[], Dataset]]
    measure_peers: Callable[[Dataset], dict[str, Figures]]

    def report(self, names: list[str]) -> None:
        print_header("Data", "Model", "Error", "Log loss", "Certificate", "Points", *COST_TITLES)
        ratios: dict[str, list[float]] = {}
        for name in names:
            try:
                data = self.sets[name]()
            except NotImplementedError as reason:
                print_row(f"`{name}`", f"skipped: {reason}")
                continue
            runs = [measure_dbl(data.model(seed), data, TOLERANCES.get(name)) for seed in SEEDS]
            ours, theirs = mean_figures(runs), self.measure_peers(data)
            print_figures(name, data, {"dbl": ours, **theirs})
            for peer, figures in theirs.items():
                if ours.error > 0 and figures.error > 0:
                    ratios.setdefault(peer, []).append(ours.error / figures.error)
        print_header("Peer", "Sets", "dbl's error / peer's, geometric mean")
        for peer, values in ratios.items():
            print_row(peer, len(values), f"{geometric_mean(values):.3f}")


def print_figures(name: str, data: Dataset, models: dict[str, Figures]) -> None:
    best = min(figures.error for figures in models.values())
    show = significant if data.is_regression else percent
    for model, figures in models.items():
        print_row(
            f"`{name}`" if model == "dbl" else "",
            model,
            bold_if(show(figures.error) == show(best), show(figures.error)),
            significant(figures.log_loss, 2),
            percent(figures.certificate),
            count(figures.n_points),
            *costs(figures),
        )


def string_peers(data: Dataset) -> dict[str, Figures]:
    """N-grams forget where they were, so aligned strings also get a model of positions."""
    figures = {"Linear, n-grams": measure(peers.linear_on_ngrams(), data)}
    if len({*map(len, data.X_train), *map(len, data.X_test)}) == 1:
        figures["Linear, positions"] = measure(peers.linear_on_positions(), data)
    return {**figures, "k-NN": knn.best_knn(data, "levenshtein")}


def embedding_peers(data: Dataset) -> dict[str, Figures]:
    return {"Linear": measure(peers.linear(), data), "k-NN": knn.best_scaled_knn(data)}


def molecule_peers(data: Dataset) -> dict[str, Figures]:
    return {"LightGBM": measure(peers.lightgbm(data), data), "k-NN": knn.best_knn(data, "jaccard")}


def series_peers(data: Dataset) -> dict[str, Figures]:
    return {"1-NN": knn.nearest_neighbour(data, data.metric)}


def vector_peers(data: Dataset) -> dict[str, Figures]:
    has_few_classes = data.is_regression or len(set(data.y_train)) <= LIGHTGBM_CLASSES
    figures = {}
    if has_few_classes and data.X_train.size <= LIGHTGBM_CELLS:
        figures["LightGBM"] = measure(peers.lightgbm(data), data)
    return {**figures, "k-NN": knn.best_scaled_knn(data)}


def graph_peers(data: Dataset) -> dict[str, Figures]:
    return {"k-NN": knn.best_knn(data, data.metric)}


def load_series(name: str) -> Dataset:
    return replace(load(name), given_metric=dbl.metrics.DTW(WINDOWS[name]))


def loaders(loader: Callable[[str], Dataset], *names: str) -> dict[str, Callable[[], Dataset]]:
    return {name: partial(loader, name) for name in names}


STRINGS = {
    **loaders(load, "place_names", "dna_splice"),
    "banking77_sentences": partial(load_sentences, "banking77"),
    **loaders(load, "digit_contours", "rrna16s"),
}
VECTORS = loaders(
    load,
    *("letter", "fashion_mnist", "shuttle", "city_country", "omniglot", "digits"),
    *("sarcos_small", "protein_casp"),
)
KINDS = {
    "strings": Kind(STRINGS, string_peers),
    "embeddings": Kind(loaders(load, "clinc150", "banking77"), embedding_peers),
    "molecules": Kind(
        loaders(load_bits, "mol_bbbp", "mol_bace", "mol_lipophilicity"), molecule_peers
    ),
    "series": Kind(loaders(load_series, *WINDOWS), series_peers),
    "vectors": Kind(VECTORS, vector_peers),
    "graphs": Kind(loaders(load, "pubmed", "cora"), graph_peers),
}
