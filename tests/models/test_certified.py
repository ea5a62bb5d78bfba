"""Certificates for any estimator: by the wrapper, and from fresh rows."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import blobs, words
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import dbl
from dbl.bounds import clopper_pearson, holdout, kl_inverse

X, y = blobs(1200)


@parametrize_with_checks([dbl.Certified(LogisticRegression(), 0), dbl.Certified(Ridge(), 0)])
@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("grouped", [False, True])
def test_the_wrapper_and_fresh_rows_give_the_models_own_certificates(grouped):
    groups = np.arange(1200) // 7 if grouped else None
    own = dbl.KNRClassifier(parliament=X[:30] + 0.5, random_state=0).fit(X, y, groups=groups)
    inner = dbl.KNRClassifier(parliament=X[:30] + 0.5, holdout=0)
    wrapped = dbl.Certified(inner, random_state=0).fit(X, y, groups=groups)
    held = wrapped.holdout_indices_
    fresh = {"X": X[held], "y": y[held], "groups": groups[held] if grouped else None}
    for loss, floor in [("zero_one", None), ("absolute", None), ("brier", None), ("log", 0.01)]:
        expected = pytest.approx(own.certify(0.1, loss, floor=floor).bound)
        assert wrapped.certify(0.1, loss, floor=floor).bound == expected
        assert (
            holdout(wrapped.estimator_, delta=0.1, loss=loss, floor=floor, **fresh).bound
            == expected
        )


def test_selection_inside_the_wrapper_does_not_leak(random):
    rows, flips = random.standard_normal((100, 2000)), random.integers(2, size=100)
    model = dbl.Certified(make_pipeline(SelectKBest(k=50), GaussianNB()), 0.4, 0)
    expected = model.fit(rows, flips).predict_proba(rows)
    assert model.certify().bound > 0.5
    other = rows.copy()
    other[model.holdout_indices_] = 9
    np.testing.assert_array_equal(model.fit(other, flips).predict_proba(rows), expected)


def test_searches_get_groups_and_fit_parameters(random):
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    search = GridSearchCV(pipeline, {"logisticregression__C": [1e-9, 1]}, cv=GroupKFold(3))
    weights = {"logisticregression__sample_weight": random.random(1200)}
    model = dbl.Certified(search, random_state=0).fit(X, y, groups=np.arange(1200) // 4, **weights)
    assert model.estimator_.best_params_ == {"logisticregression__C": 1}
    assert (model.certify().n_samples, model.certify().unit) == (30, "groups")


@pytest.mark.parametrize("kind", ["text", "pandas", "polars", "kernel"])
def test_inputs_reach_the_estimator_as_they_are(kind):
    names, table = np.array(["ant", "bee", "cat"])[y], {"number": X[:, 0]}
    encoded = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["name"]), remainder="passthrough"
    )
    rows, steps = {
        "text": (names.tolist(), [TfidfVectorizer(), SVC()]),
        "pandas": (pd.DataFrame({"name": names, **table}), [encoded, SVC()]),
        "polars": (pl.DataFrame({"name": names, **table}), [encoded, SVC()]),
        "kernel": (1.0 * (y[:, None] == y), [SVC(kernel="precomputed")]),
    }[kind]
    model = dbl.Certified(make_pipeline(*steps), random_state=0).fit(rows, names)
    assert model.score(rows, names) == 1
    assert model.certify().bound == clopper_pearson(0, 120)
    with pytest.raises(ValueError, match="needs predict_proba"):
        model.certify(loss="brier")
    with pytest.raises(ValueError, match="fitted on these rows"):
        holdout(model, rows, names)


def test_any_regressor():
    targets = np.tanh(X[:, 0])
    model = dbl.Certified(Ridge(), random_state=0).fit(X, targets)
    misses = np.abs(model.predict(X) - targets)[model.holdout_indices_]
    assert model.certify(tolerance=0.5).bound == clopper_pearson((misses > 0.5).sum(), 120)
    certificate = model.certify(radius=1)
    assert certificate.bound == pytest.approx(
        4 * kl_inverse(np.mean(misses**2) / 4, np.log(20) / 120)
    )
    assert "scale any prediction" in certificate.assumptions[-1]


def test_a_class_that_the_model_never_saw_is_an_error():
    model = GaussianNB().fit(X[y > 0], y[y > 0])
    assert holdout(model, X[y == 0], y[y == 0], loss="absolute").empirical == 1
    assert holdout(model, X[y == 0], y[y == 0]).bound == 1


@pytest.mark.parametrize("grouped", [False, True])
def test_bounds_for_each_class(grouped):
    groups = np.arange(1200) // (5 if grouped else 1)
    model = dbl.KNRClassifier(parliament="random", holdout=0.5, random_state=0)
    held = model.fit(X, y, groups=groups if grouped else None).holdout_indices_
    wrong = pd.Series(model.predict(X) != y)[held]
    each = model.certify_classes(0.09)
    assert list(each) == [0, 1, 2]
    for label, certificate in each.items():
        means = wrong.groupby([y[held], groups[held]]).mean()[label]
        expected = kl_inverse(means.mean(), np.log(1 / 0.03) / len(means))
        if not grouped:
            expected = clopper_pearson(round(means.sum()), len(means), 0.03)
        assert certificate.bound == pytest.approx(expected)
        assert f"of the class {label}" in " ".join(str(certificate).split())


@pytest.mark.parametrize(
    "model",
    [dbl.KNRClassifier(), dbl.KNRRegressor(), dbl.KNNClassifier(), dbl.Certified(Ridge())],
    ids=repr,
)
def test_a_models_own_rows_are_refused_in_any_form(model):
    rows, limit = X, {} if "Classifier" in repr(model) else {"tolerance": 1}
    model.fit(rows[:800], y[:800])
    for own in [slice(800), slice(799, None, -1), slice(100), slice(700, None)]:
        for form in [np.float32, np.ndarray.tolist, sparse.csr_array]:
            with pytest.raises(ValueError, match="fitted on these rows"):
                holdout(model, form(rows[own]), y[own], **limit)
    assert holdout(model, rows[800:], y[800:], **limit).n_samples == 400


def test_fresh_rows_that_repeat_by_chance_are_accepted(random):
    for longest in (2, 6, 9):
        strings = words(random, 4000, longest=longest)
        model = dbl.KNNClassifier(metric="levenshtein").fit(strings[:1200], y)
        assert holdout(model, strings[1200:], np.zeros(2800)).n_samples == 2800
        with pytest.raises(ValueError, match="fitted on these rows"):
            holdout(model, np.array(strings[:1200]), y)


def test_new_draws_of_deduplicated_rows_need_the_users_word(random):
    cells = random.integers(6, size=(3000, 4))
    distinct = np.unique(cells[:2000], axis=0)
    model = dbl.KNNClassifier().fit(distinct, distinct[:, 0])
    with pytest.raises(ValueError, match="allow_repeats=True"):
        holdout(model, cells[2000:], cells[2000:, 0])
    assert holdout(model, cells[2000:], cells[2000:, 0], allow_repeats=True).n_samples == 1000


class Boxed:
    def __init__(self, value):
        self.value = value


@pytest.mark.parametrize(
    ("pack", "unpack"),
    [
        (Boxed, lambda item: item.value),
        (lambda value: np.full((3, 2 + int(1000 * value) % 5), value), np.mean),
        (lambda value: int(1e9 * value) << 20_000, lambda item: (item >> 20_000) / 1e9),
    ],
    ids=["objects", "ragged arrays", "huge integers"],
)
def test_rows_of_any_type(pack, unpack):
    features = FunctionTransformer(lambda items: [[unpack(item)] for item in items])
    model = dbl.Certified(make_pipeline(features, GaussianNB()))
    model.fit(list(map(pack, X[:600, 0])), y[:600] == 0)
    assert holdout(model, list(map(pack, X[600:, 0])), y[600:] == 0).bound < 0.2


def test_steps_that_overwrite_their_input_change_no_certificate():
    plain, in_place = (
        dbl.Certified(make_pipeline(StandardScaler(copy=copy), GaussianNB()), random_state=0)
        .fit(X / 100, y)
        .certify(loss="brier")
        for copy in (True, False)
    )
    assert plain == in_place


def test_soft_labels_must_name_the_models_classes():
    with pytest.raises(ValueError, match="columns of y must be the model's classes"):
        holdout(GaussianNB().fit(X, y + 1), X, np.eye(3)[y])


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline])
def test_a_frozen_estimator_is_refused(wrap):
    with pytest.raises(ValueError, match="already fitted"):
        dbl.Certified(wrap(FrozenEstimator(GaussianNB().fit(X, y)))).fit(X, y)
