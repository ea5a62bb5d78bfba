"""Redraw the figures of both talks:  python examples/figures.py FOLDER"""

import sys
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np
from grid_bounds import CENTRES, five_classes
from matplotlib import pyplot as plt
from matplotlib.figure import Figure
from scipy import stats
from sklearn.datasets import load_digits
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import dbl

ROWS, SQUARE = 10_000, ((-3, 3), (-3, 3))
TALK = {"weights": "uniform", "loss": "absolute", "holdout": 0, "random_state": 0}


def checkerboard(rows: int, seed: int) -> tuple[Any, Any]:
    X = np.random.default_rng(seed).standard_normal((rows, 2))
    return X, np.floor(X).sum(axis=1).astype(int) % 2


def talks_model(k: int, size: int) -> dbl.KNRClassifier:
    return dbl.KNRClassifier(size, k, parliament=checkerboard(size, 1)[0], **TALK)


def panels(rows: int, columns: int, width: float = 3.6) -> tuple[Figure, Any]:
    figure, axes = plt.subplots(
        rows, columns, figsize=(width * columns, 3.6 * rows), layout="constrained"
    )
    return figure, np.ravel(axes)


def draw(name: str, model: Any, ax: Any, **options: Any) -> None:
    model.fit(*checkerboard(ROWS, 0))
    dbl.plot.decision_regions(model, limits=SQUARE, ax=ax, **options)
    ax.set(title=f"{name}: {1 - model.score(*checkerboard(ROWS, 2)):.1%} error", aspect="equal")
    ax.get_legend().remove()


def checkerboards() -> Figure:
    figure, axes = panels(1, 4)
    for k, ax in zip([1, 2, 5, 10], axes, strict=True):
        draw(f"{k}-NR, p = {1000 * k:,}", talks_model(k, 1000 * k), ax)
    return figure


def neighbours_and_representatives() -> Figure:
    figure, axes = panels(2, 2)
    for row, saturated in enumerate([False, True]):
        options = {"saturated": saturated, "parliament": False}
        draw("10-NN" + ", saturated" * saturated, dbl.KNNClassifier(10), axes[2 * row], **options)
        draw(
            "10-NR" + ", saturated" * saturated, talks_model(10, ROWS), axes[2 * row + 1], **options
        )
    return figure


def learned_parliament() -> Figure:
    figure, axes = panels(1, 3)
    draw("k-NN, 10,000 rows", dbl.KNNClassifier(5), axes[0])
    draw("300 random points", talks_model(1, 300), axes[1])
    draw("dbl, 300 learned points", dbl.KNRClassifier(300, random_state=0), axes[2])
    return figure


def votes() -> Figure:
    """The grid of grid_bounds.py, and a regressor."""
    figure, axes = panels(1, 2, 4.6)
    grid = dbl.KNRClassifier(30, 1, parliament=CENTRES, **TALK).fit(*five_classes())
    dbl.plot.decision_regions(grid, *five_classes(), limits=((0, 6), (0, 5)), ax=axes[0])
    X = checkerboard(400, 0)[0]
    wave = np.sin(X[:, 0] * X[:, 1])
    dbl.plot.decision_regions(dbl.KNRRegressor(random_state=0).fit(X, wave), X, wave, ax=axes[1])
    return figure


def certificates() -> Figure:
    figure, axes = panels(1, 2, 4.6)
    data, tests = checkerboard(ROWS, 0), checkerboard(ROWS, 2)
    model = dbl.KNRClassifier(1000, 1, parliament="random", **TALK)
    dbl.plot.certificate_curve(
        model, *data, *tests, n_representatives=[30, 100, 300, 1000, 3000], ax=axes[1]
    )
    dbl.plot.bounds(model.set_params(holdout=0.2).fit(*data).certify_all(), ax=axes[0])
    axes[0].set_title("1-NR, p = 1,000")
    axes[1].set_title("1-NR, no holdout")
    return figure


def margins() -> Figure:
    characters = [chr(code) for code in range(0x3400) if unicodedata.name(chr(code), "")]
    names, is_letter = list(map(unicodedata.name, characters)), list(map(str.isalpha, characters))
    words = make_pipeline(CountVectorizer(binary=True), LogisticRegression(C=0.1)).fit(
        names, is_letter
    )
    images, digits = load_digits(return_X_y=True)
    kernel = SVC(gamma=0.001).fit(images, digits == 0)
    profiles = {
        "Margins from N(0.3, 0.1)": dbl.MarginProfile(
            stats.norm(0.3, 0.1).rvs(ROWS, random_state=0)
        ),
        "Words of Unicode names": dbl.MarginProfile.from_model(words, names, is_letter),
        "Digits, by an RBF kernel": dbl.MarginProfile.from_model(kernel, images, digits == 0),
    }
    figure, axes = panels(2, 3, 4.6)
    for column, (title, profile) in enumerate(profiles.items()):
        dbl.plot.margin_histogram(profile, ax=axes[column]).set_title(title)
        dbl.plot.projection_profile(profile, ax=axes[3 + column])
    return figure


def explanation() -> Figure:
    X, colours = checkerboard(3000, 0)
    model = dbl.KNRClassifier(60, random_state=0).fit(X, np.where(colours, "dark", "light"))
    figure, axes = panels(1, 1, 5.5)
    dbl.plot.explanation(model.explain([[0.8, 0.3]]), ax=axes[0])
    return figure


def main(folder: str) -> None:
    Path(folder).mkdir(parents=True, exist_ok=True)
    for make in (
        checkerboards,
        neighbours_and_representatives,
        learned_parliament,
        votes,
        certificates,
        margins,
        explanation,
    ):
        figure = make()
        figure.savefig(Path(folder, f"{make.__name__}.png"), dpi=80, bbox_inches="tight")
        plt.close(figure)


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "figures")
