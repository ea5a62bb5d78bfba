"""The default model beside the usual ones for each kind of data: error, size and time."""

from .datasets import TABLES, WINDOWS, load
from .measurement import IS_QUICK, Column, Figures, Measurement, mean_figures
from .models import MODELS, losses
from .small_datasets import SUITES, folds

COLUMNS = {
    "error": Column("Error", ".3g"),
    "log_loss": Column("Log loss", ".4g"),
    "rmse": Column("RMSE", ".4g"),
    "kilobytes": Column("Size, kB", ",.0f"),
    "fit": Column("Fit, s", ".2f"),
    "predict": Column("Predict, ms", ",.1f"),
    "latency": Column("One row, µs", ",.0f"),
}
"""The error is the share of wrong classes, or the mean squared error of an output."""


class _Comparison(Measurement):
    columns = COLUMNS
    param_names = ["Data", "Model"]

    def measure(self, name: str, model: str) -> Figures:
        return MODELS[model](load(name))


class Tables(_Comparison):
    """Frames with text columns and gaps."""

    params = [TABLES, ["dbl", "LightGBM", "CatBoost"]]


class SmallTables(_Comparison):
    """Means over the folds of a cross-validation."""

    params = [[name for suite in SUITES.values() for name in suite], ["dbl", "LightGBM", "SVM"]]

    def measure(self, name: str, model: str) -> Figures:
        return mean_figures(map(MODELS[model], folds(name)))


class Strings(_Comparison):
    params = [
        ["place_names", "dna_splice", "banking77_sentences", "digit_contours", "rrna16s"],
        ["dbl", "Linear, n-grams", "Linear, positions", "k-NN"],
    ]


class Embeddings(_Comparison):
    params = [["clinc150", "banking77"], ["dbl", "Linear", "k-NN"]]


class Molecules(_Comparison):
    params = [["mol_bbbp", "mol_bace", "mol_lipophilicity"], ["dbl", "LightGBM", "k-NN"]]


class Series(_Comparison):
    params = [list(WINDOWS), ["dbl", "1-NN"]]


class Vectors(_Comparison):
    params = [
        [
            *("digits", "letter", "fashion_mnist", "shuttle", "city_country", "omniglot"),
            *("sarcos_small", "protein_casp"),
        ],
        ["dbl", "LightGBM", "k-NN"],
    ]


class Graphs(_Comparison):
    params = [["pubmed", "cora"], ["dbl", "k-NN"]]


STRONGEST_PEERS = {
    "digits": ("1,797 small images", "k-NN"),
    "adult": ("a raw table", "LightGBM"),
    "letter": ("rows of numbers", "LightGBM"),
    "banking77": ("sentence embeddings", "Linear"),
    "place_names": ("short strings", "Linear, n-grams"),
    "mol_bbbp": ("molecules", "LightGBM"),
    "ucr_SwedishLeaf": ("series", "1-NN"),
    "cora": ("a graph", "k-NN"),
}
"""What a data set of each kind holds, and the peer that errs least in the benchmarks above."""


class FreshSplits(Measurement):
    """Means over random splits of all the rows, so the test rows meet a certificate's terms."""

    param_names = ["Data"]
    params = [list(STRONGEST_PEERS)]
    columns = {
        "peer_error": Column("Its error", ".1%"),
        "error": Column("dbl's error", ".1%"),
        "certificate": Column("Certified at most", ".1%"),
    }
    splits = range(1 if IS_QUICK else 10)

    def measure(self, name: str) -> Figures:
        return mean_figures(self._measure_split(name, seed) for seed in self.splits)

    def _measure_split(self, name: str, seed: int) -> Figures:
        data = load(name).resplit(seed)
        model = data.fitted(seed)
        return {
            "error": losses(model, data)["error"],
            "certificate": model.certify().bound,
            "peer_error": MODELS[STRONGEST_PEERS[name][1]](data)["error"],
        }
