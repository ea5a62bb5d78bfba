"""Print the tables of docs/margin-bounds.md. Data comes from the folder that DBL_DATA names."""

from typing import Any

import numpy as np
from benchmarks.datasets import load, load_texts
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from timing import print_header, print_row

import dbl


def report(name: str, estimator: Any, X: Any, y: Any, test: tuple[Any, Any]) -> None:
    """The learned prior is a mean of 3 seeds."""
    splits = [
        dbl.MarginProfile.with_learned_prior(estimator, X, y, random_state=s) for s in range(3)
    ]
    model = splits[0].model
    profile = dbl.MarginProfile.from_model(model, X, y)
    figures = [
        1 - model.score(*test),
        profile.certify().bound,
        np.mean([split.certify().bound for split in splits]),
        profile.certify(method="projection").bound,
        dbl.bounds.published.projection_profile(profile.margins),
    ]
    columns = f"{model[-1].n_features_in_:,}" if hasattr(model, "steps") else "infinite"
    print_row(name, f"{len(y):,}", columns, *(f"{figure:.3f}" for figure in figures))


def report_bounds() -> None:
    print_header(
        "Data",
        "Rows",
        "Features",
        "Test error",
        "`margin`",
        "With a prior",
        "`projection`",
        "The slides",
    )
    logistic = make_pipeline(CountVectorizer(analyzer=list, binary=True), LogisticRegression(C=0.1))
    for name, sizes in [
        ("spelling_their_there", [1000, 2000, 3000, None]),
        ("spelling_then_than", [None]),
        ("movie_reviews", [None]),
    ]:
        data = load_texts(name)
        for size in sizes:
            train = (data.X_train[:size], data.y_train[:size])
            report(f"`{name}`", logistic, *train, (data.X_test, data.y_test))
    data, footwear = load("fashion_mnist"), [5, 7, 9]
    train = (data.X_train[:5000] / 255, np.isin(data.y_train[:5000], footwear))
    test = (data.X_test / 255, np.isin(data.y_test, footwear))
    report("`fashion_mnist`, RBF", SVC(C=0.1, gamma=0.01), *train, test)


if __name__ == "__main__":
    report_bounds()
