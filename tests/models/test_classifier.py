import pickle

import numpy as np
import pandas as pd
import pytest
from oracles import minkowski
from samples import blobs, checkerboard, words
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import dbl

X, y = blobs()
TALK = {"metric": "euclidean", "weights": "uniform", "loss": "absolute", "holdout": 0}


def excuses(estimator):
    reason = "a repeated row changes the random holdout and parliament"
    known = {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ["dense", "sparse"]
    }
    if estimator.parliament == "random":
        known["check_class_weight_classifiers"] = "an election hears only the rows nearby"
    return known


@parametrize_with_checks(
    [
        dbl.KNRClassifier(),
        dbl.KNRClassifier(parliament="random", loss="log"),
        dbl.KNRClassifier(parliament="random", metric="precomputed"),
        dbl.KNRRegressor(),
    ],
    expected_failed_checks=excuses,
)
@pytest.mark.filterwarnings("ignore:Can't check dok sparse matrix")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("k", "size", "most"), [(1, 1000, 0.10), (2, 2000, 0.10), (5, 5000, 0.06), (10, 10_000, 0.06)]
)
def test_the_checkerboard_of_the_talk(k, size, most):
    errors = []
    for seed in range(5):
        random = np.random.default_rng(seed)
        model = dbl.KNRClassifier(size, k, parliament=checkerboard(size, random)[0], **TALK)
        errors.append(
            1 - model.fit(*checkerboard(10_000, random)).score(*checkerboard(10_000, random))
        )
    assert np.mean(errors) <= most


@pytest.mark.parametrize("kind", [dbl.KNRClassifier, dbl.KNRRegressor])
def test_a_small_first_argument_is_taken_for_the_k_of_k_nn(kind):
    for size in (1, 5, np.int64(15)):
        for fit in (kind.fit, kind.partial_fit, dbl.dask.fit):
            with pytest.raises(ValueError, match=f"write n_neighbors={size}"):
                fit(kind(size), X[:200], y[:200])
    for model, size in [(kind(5, 3), 5), (kind(16), 16), (kind(5, parliament="random"), 5)]:
        assert len(model.fit(X[:200], y[:200]).representatives_) == size


def test_pipelines_and_searches():
    pipeline = make_pipeline(StandardScaler(), dbl.KNRClassifier(n_neighbors=1, random_state=0))
    search = GridSearchCV(pipeline, {"knrclassifier__n_representatives": [1, 40]}, cv=3)
    search.fit(pd.DataFrame(X, columns=list("abcd")), y)
    assert search.best_params_ == {"knrclassifier__n_representatives": 40}
    assert search.best_score_ > 0.85


def test_cross_validation_of_strings_and_graphs(random):
    labels = np.repeat([0, 1], 100)
    strings = words(random, 100, "abc", 5) + words(random, 100, "cde", 5)
    assert cross_val_score(dbl.KNRClassifier(random_state=0), strings, labels).mean() > 0.9
    halves = sparse.block_diag([sparse.random_array((100, 100), density=0.1, rng=random)] * 2)
    model = dbl.KNRClassifier(metric=dbl.metrics.ShortestPath(halves), random_state=0)
    assert cross_val_score(model, np.arange(200), labels).mean() == 1
    model.fit(np.arange(200), labels)
    assert (
        pickle.loads(pickle.dumps(model)).certify()
        == clone(model).fit(range(200), labels).certify()
    )


@pytest.mark.parametrize("kind", ["learned", "random", "given"])
def test_every_route_to_one_distance_gives_one_model(kind):
    def fit(metric, data, parliament):
        model = dbl.KNRClassifier(
            metric=metric, parliament=parliament if kind == "given" else kind, random_state=0
        )
        return model.fit(data, y).predict_proba(data)

    expected = fit("chebyshev", X, X[:20])
    np.testing.assert_array_equal(
        fit("precomputed", minkowski(X, X, np.inf), np.arange(20)), expected
    )
    np.testing.assert_array_equal(fit(lambda a, b: abs(a - b).max(), X, X[:20]), expected)


@pytest.mark.parametrize("loss", ["absolute", "brier", "log"])
def test_the_model_does_not_depend_on_the_threads(loss):
    rows, labels = blobs(12_000)
    one, two = (
        dbl.KNRClassifier(parliament="random", loss=loss, random_state=0, n_jobs=n).fit(
            rows, labels
        )
        for n in (1, 2)
    )
    np.testing.assert_array_equal(one.label_matrix_, two.label_matrix_)
    assert one.certify(loss="brier") == two.certify(loss="brier")


def test_one_hot_rows_equal_hard_labels():
    soft = pd.DataFrame(np.eye(3)[y], columns=["c", "a", "b"])
    model = dbl.KNRClassifier(random_state=0).fit(X, soft)
    hard = dbl.KNRClassifier(random_state=0).fit(X, y)
    np.testing.assert_array_equal(model.label_matrix_, hard.label_matrix_)
    np.testing.assert_array_equal(model.predict(X), soft.columns[hard.predict(X)])
    assert (
        model.score(X, soft[["a", "b", "c"]]) == model.score(X, soft.columns[y]) == hard.score(X, y)
    )


@pytest.mark.parametrize("loss", ["auto", "absolute", "brier", "log"])
def test_rows_of_weight_zero_have_no_influence(loss, random):
    kept = random.random(len(y)) < 0.7
    model = dbl.KNRClassifier(loss=loss, holdout=0, random_state=0)
    weighted = clone(model).fit(X, y, sample_weight=kept)
    np.testing.assert_array_equal(
        weighted.predict_proba(X), model.fit(X[kept], y[kept]).predict_proba(X)
    )


def test_a_weight_is_a_repeated_row(random):
    repeats = random.integers(1, 4, len(y))
    model = dbl.KNRClassifier(n_neighbors=1, parliament=X[:15] + 0.1, holdout=0)
    repeated = clone(model).fit(X.repeat(repeats, axis=0), y.repeat(repeats))
    np.testing.assert_allclose(model.fit(X, y, repeats).label_matrix_, repeated.label_matrix_)


def test_sorted_rows_are_as_good_as_shuffled():
    images, digits = load_digits(return_X_y=True)

    def accuracy(order):
        models = (
            dbl.KNRClassifier(random_state=seed).fit(images[order], digits[order])
            for seed in range(3)
        )
        return np.mean([model.score(images[1300:], digits[1300:]) for model in models])

    assert accuracy(np.argsort(digits[:1300])) == pytest.approx(accuracy(np.arange(1300)), abs=0.02)


@pytest.mark.parametrize("labels", [[7], [7, 7, 7], [0, 1], [0, 0, 0, 0, 0, 1]])
def test_auto_settings_work_on_tiny_data(labels):
    rows = X[: len(labels)]
    assert dbl.KNRClassifier().fit(rows, labels).predict(rows).tolist() == labels


def test_many_equal_rows():
    model = dbl.KNRClassifier(random_state=0).fit(np.ones((100_000, 2)), np.arange(100_000) % 4 > 0)
    np.testing.assert_allclose(model.predict_proba([[1, 1], [5, 5]]), [[0.25, 0.75]] * 2, atol=0.01)


def test_the_model_owns_its_memory():
    rows, parliament = X.copy(), X[:20].copy()
    model = dbl.KNRClassifier(parliament=parliament, random_state=0).fit(rows, y)
    np.testing.assert_array_equal(rows, X)
    expected = model.predict_proba(X)
    rows[:] = parliament[:] = 0
    np.testing.assert_array_equal(model.predict_proba(X), expected)
    with pytest.raises(ValueError, match="read-only"):
        model.representatives_[0] = 0


def fails_late(a, b):
    raise ValueError("metric must fail")


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"n_representatives": 271}, "n_representatives is 271, but only n_samples=270 rows"),
        ({"n_representatives": 0}, "n_representatives must be a positive integer"),
        ({"n_representatives": 3, "n_neighbors": 4}, "only 3 representatives"),
        ({"n_representatives": 3, "parliament": X[:2, :2]}, "parliament has 2 points"),
        ({"parliament": X[:5]}, "X has 2 columns, but parliament has 4"),
        ({"parliament": X[:0, :2]}, "parliament is empty"),
        ({"parliament": "elected"}, "parliament must be"),
        ({"weights": "equal"}, "weights must be"),
        ({"loss": "hinge"}, "loss must be"),
        ({"holdout": 1.0}, "holdout must be"),
        ({"holdout": -1}, "holdout must be"),
        ({"holdout": True}, "holdout must be"),
        ({"holdout": 300}, "leaves none of the 300 rows"),
        ({"metric": fails_late}, "metric must fail"),
    ],
)
def test_a_failed_fit_leaves_the_earlier_model(setting, message):
    model = dbl.KNRClassifier(random_state=0).fit(X, y)
    expected, certificate = model.predict_proba(X), model.certify()
    with pytest.raises(ValueError, match=message):
        model.set_params(**setting).fit(pd.DataFrame(X[:, :2], columns=["a", "b"]), y % 2)
    np.testing.assert_array_equal(model.predict_proba(X), expected)
    assert model.certify() == certificate


def test_a_new_fit_forgets_the_old_columns():
    model = (
        dbl.KNRClassifier().fit(pd.DataFrame(X, columns=list("abcd")), y).fit(["a", "b"], [0, 1])
    )
    assert not hasattr(model, "feature_names_in_")
    assert not hasattr(model, "n_features_in_")


def test_an_unfitted_model_has_no_certificate():
    with pytest.raises(NotFittedError):
        dbl.KNRClassifier().certify()
