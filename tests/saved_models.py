"""Small models of every kind, with queries for each.

`python tests/saved_models.py FOLDER` saves them beside their answers. A released format's folder
under tests/files is never written again.
"""

import contextlib
import json
import sys
import warnings
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from samples import blobs, customers, documents, rows_for, words
from scipy import sparse
from sklearn.base import is_classifier, is_regressor

import dbl
from dbl import metrics
from dbl.bounds._scores import SCORES

BARE = ("budget", "table_regressor", "learned", "knn", "certified")
TALK = {"parliament": "random", "weights": "uniform", "loss": "absolute", "holdout": 0}


def cases():
    """Return an unfitted model, X and y for each name."""
    random, (X, y) = np.random.default_rng(0), blobs(120)
    frame, names = pd.DataFrame(X, columns=["a", "<b>", "$c$", "é"]), np.array(["x", "<y>", "ü"])[y]
    texts, nodes = words(random, 120, "ab\0😀"), np.arange(120)
    lengths = np.array([len(text) for text in texts])
    edges = sparse.diags_array(0.1 * (1 + nodes[1:] % 3) * (nodes[1:] < 110), offsets=1).toarray()
    Y, (terms, topics) = np.c_[X[:, :2] + 5, X[:, 0] - X[:, 1]], documents(120, random, 900)
    classify, regress, drawn = dbl.KNRClassifier, dbl.KNRRegressor, {"parliament": "random"}
    family = [metrics.standardized(), "manhattan", metrics.Scaled([1, 2, 0, 1], np.inf)]
    series = [X[row : row + 1 + row % 5, :2] for row in nodes]
    table, scores = customers(120)
    marked = [text[:3] + "xyz"[label] + text[3:] for text, label in zip(texts, y, strict=True)]
    return {
        "table": (classify(), table, scores > 0),
        "table_regressor": (regress(), table, np.c_[np.exp(scores) / 4, scores]),
        "table_parliament": (classify(12, 12), table, scores > 0),
        "budget": (classify(max_bytes=3000), table, scores > 0),
        "ngrams": (classify(), marked, y),
        "wide": (classify(), terms, topics),
        "learned": (classify(12, 12, class_weight={"x": 2}), frame, names),
        "learned_sparse": (classify(6, 6), terms, topics),
        "talk": (classify(12, 1, **TALK), X, y),
        "chosen": (classify(12, metric=family, rank=[2], alpha=[0.25], holdout=0, **drawn), X, y),
        "scaled": (classify(12, metric=family[2], trace_norm=3, **drawn), X, np.eye(3)[y]),
        "mahalanobis": (
            classify(metric=metrics.Mahalanobis(np.eye(4) + 1), parliament=X[:9]),
            X,
            y > 0,
        ),
        "sparse": (classify(6, metric="manhattan", **drawn), terms, topics),
        "strings": (classify(12, 12), texts, lengths // 5),
        "trimmed": (classify(12, 12), [f"à{text} ".encode() for text in texts], lengths // 5),
        "typos": (classify(12, 12, metric=metrics.Levenshtein(True, True)), texts, lengths // 5),
        "bytes": (regress(12, **drawn), [text.encode() for text in texts], lengths),
        "series": (classify(12, 12, metric=metrics.DTW(0.3)), series, y),
        "graph": (classify(12, 12, metric=metrics.ShortestPath(edges)), nodes, nodes // 40),
        "directed": (
            regress(12, metric=metrics.ShortestPath(edges, True), **drawn),
            nodes,
            nodes / 9,
        ),
        "precomputed": (classify(9, metric="precomputed", **drawn), abs(X[:, :1] - X[:, 0]), y),
        "cosine": (classify(12, metric="cosine", **drawn), X, y),
        "sparse_cosine": (classify(6, metric="cosine", **drawn), terms, topics),
        "haversine": (classify(12, metric="haversine", **drawn), *rows_for("haversine", 120)),
        "hamming": (classify(12, metric="hamming", **drawn), X.round(), y),
        "jaccard": (classify(12, metric="jaccard", **drawn), *rows_for("jaccard", 120)),
        "gaps": (dbl.KNNClassifier(3, "nan_euclidean"), *rows_for("nan_euclidean", 120)),
        "regressor": (regress(12, 12), X, Y),
        "subspace": (regress(12, rank=2, alpha=0.5, metric="euclidean", **drawn), X, Y),
        "knn": (dbl.KNNClassifier(3), X, y),
        "winnow": (dbl.Winnow(), X, y),
        "certified": (dbl.Certified(dbl.Winnow(random_state=0)), frame, names),
        "projection": (dbl.RandomProjection(3), X, y),
    }


def fitted(name):
    model, X, y = cases()[name]
    return model.set_params(random_state=0).fit(X, y), X


def released_file(name, version):
    return Path(__file__).parent / "files" / f"version_{version}" / f"{name}.npz"


def with_versions(names):
    """Pair each name with "current", and with each released format that has its file.

    Some are also paired with "bare", which is the current format without evidence.
    """
    released = [(name, 1) for name in names if released_file(name, 1).exists()]
    return (
        released
        + [(name, "current") for name in names]
        + [(name, "bare") for name in BARE if name in names]
    )


def file_of(name, version, folder):
    """Return the released file, or else one that is saved in the folder."""
    if version not in ("current", "bare"):
        return released_file(name, version)
    fitted(name)[0].save(folder / f"{name}.npz", evidence=version == "current")
    return folder / f"{name}.npz"


def answers(model, X):
    """Return all that a user can ask of a model, as plain values."""
    methods = ("predict", "predict_proba", "decision_function", "transform")
    results = {name: getattr(model, name)(X) for name in methods if hasattr(model, name)}
    if not isinstance(model, dbl.RandomProjection) and not hasattr(model, "components_"):
        results.pop("transform", None)
    for name in ("classes_", "feature_names_in_", "holdout_indices_", "metric_scores_"):
        if hasattr(model, name):
            results[name] = getattr(model, name)
    results = {name: own.tolist() for name, own in results.items()}
    if hasattr(model, "certify_all"):
        request = {"radius": 20} if is_regressor(model) else {"loss": "absolute"}
        results["certificates"] = {
            name: without_identity(own) for name, own in model.certify_all(**request).items()
        }
    if hasattr(model, "certify") and is_classifier(model):
        results["certificate"] = without_identity(model.certify())
    return json.loads(json.dumps(results))


def without_identity(certificate):
    return {name: value for name, value in asdict(certificate).items() if name != "model"}


def further_answers(model, X):
    """Return the guarantees and explanations that the model gives, which version 1 had not."""
    requests = {
        "predict_set": lambda call: call(X, 0.6, 0.3, True),
        "predict_interval": lambda call: call(X, 0.6, 0.3),
        "is_confident": lambda call: call(X, 0.4, 0.3),
        "certify_score": lambda call: [call(score, average="macro").to_dict() for score in SCORES],
        "novelty": lambda call: call(X),
        "explain": lambda call: [call(X).rows.tolist(), str(call(X))],
    }
    results = {}
    for name, ask in requests.items():
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(ValueError):
            results[name] = ask(getattr(model, name)) if hasattr(model, name) else None
    return json.loads(json.dumps(results, default=np.ndarray.tolist))


def main(folder):
    for name in cases():
        model, X = fitted(name)
        model.save(Path(folder, f"{name}.npz"))
        Path(folder, f"{name}.json").write_text(json.dumps(answers(model, X[::12])) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
