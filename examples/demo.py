"""Fit vectors, strings and a graph, and print each model's error, size and certificate."""

import pickle
import unicodedata
from typing import Any

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neighbors import kneighbors_graph

import dbl


def report(title: str, X: Any, y: Any, metric: Any = "auto") -> None:
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    model = dbl.KNRClassifier(metric=metric, holdout=0.2, random_state=0).fit(X_train, y_train)
    print(f"\n== {title}")
    print(f"Test error: {1 - model.score(X_test, y_test):.1%} on {len(y_test):,} rows")
    print(
        f"Model size: {len(model.representatives_):,} representatives for {len(y_train):,} rows, "
        f"{len(pickle.dumps(model)) / 1000:,.0f} kB"
    )
    print(model.certify())


def main() -> None:
    dbl.show_config()

    images, digits = load_digits(return_X_y=True)
    report("Vectors: handwritten digits, by a learned metric", images, digits)

    characters = [chr(code) for code in range(0x3400) if unicodedata.name(chr(code), "")]
    names = [unicodedata.name(character) for character in characters]
    kinds = [unicodedata.category(character)[0] for character in characters]
    report("Strings: letter, mark, symbol and so on from a Unicode name", names, kinds)

    graph = dbl.metrics.ShortestPath(kneighbors_graph(images, 5, mode="distance"))
    report("Graph: digits linked to similar ones, by path", np.arange(len(digits)), digits, graph)


if __name__ == "__main__":
    main()
