"""Certificates for any estimator: by the wrapper, and from fresh rows."""

import pickle
from copy import deepcopy
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import blobs
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, SGDClassifier
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    Normalizer,
    OneHotEncoder,
    PolynomialFeatures,
    StandardScaler,
    scale,
)
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import dbl
from dbl.bounds import clopper_pearson, holdout, kl_inverse

X, y = blobs(1200)


def pickled(model):
    return pickle.loads(pickle.dumps(model))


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
    assert model.certify(allow_repeats=True).bound == clopper_pearson(0, 120)
    with pytest.raises(ValueError, match="needs predict_proba"):
        model.certify(loss="brier")
    with pytest.raises(ValueError, match="fitted on these rows"):
        holdout(model, rows, names)


def test_any_regressor():
    targets = np.tanh(X[:, 0])
    model = dbl.Certified(Ridge(), random_state=0).fit(X, targets)
    misses = np.abs(model.predict(X) - targets)[model.holdout_indices_]
    assert model.certify(tolerance=0.5).bound == clopper_pearson((misses > 0.5).sum(), 120)
    misses = np.abs(model.predict(X).clip(-1, 1) - targets)[model.holdout_indices_]
    certificate = model.set_params(radius=1).fit(X, targets).certify()
    assert certificate == model.certify(radius=1)
    assert certificate.bound == pytest.approx(
        4 * kl_inverse(np.mean(misses**2) / 4, np.log(20) / 120)
    )


@pytest.mark.parametrize("inner", [Ridge(), dbl.KNRRegressor()], ids=repr)
def test_a_training_target_beyond_the_radius_is_noticed(inner):
    model, targets = dbl.Certified(inner, random_state=0), np.tanh(X[:, 0])
    targets[np.delete(np.arange(1200), model.fit(X, targets).holdout_indices_)[0]] = 100
    with pytest.raises(ValueError, match="a target of length 100"):
        model.fit(X, targets).certify(radius=1)
    with pytest.raises(ValueError, match="a target of length 100"):
        model.set_params(radius=1).fit(X, targets)


def test_the_radius_of_fresh_rows_must_hold_the_training_targets():
    model = make_pipeline(StandardScaler(), dbl.KNRRegressor()).fit(X[:600], 5 * (y[:600] == 0))
    with pytest.raises(ValueError, match="a target of length 5"):
        holdout(model, X[600:], np.zeros(600), radius=1)
    assert holdout(model, X[600:], 5 * (y[600:] == 0), radius=5).bound < 10


@pytest.mark.parametrize("outputs", [1, 2])
def test_what_is_certified_is_what_predict_returns(outputs, random):
    rows, others = random.lognormal(size=(300, 1)), random.lognormal(size=(100_000, 1))
    waves = np.sin if outputs == 1 else lambda x: np.c_[np.sin(x), np.cos(x)]
    cubic = make_pipeline(PolynomialFeatures(3), LinearRegression())
    unlimited = dbl.Certified(cubic, 0.3, 0).fit(rows, waves(rows[:, 0]))
    with pytest.raises(ValueError, match=r"dbl.Certified\(estimator, radius=1.0\)"):
        unlimited.certify(radius=1)
    with pytest.raises(ValueError, match="no known limit"):
        holdout(unlimited.estimator_, others[:99], waves(others[:99, 0]), radius=1)
    model = clone(unlimited).set_params(radius=1).fit(rows, waves(rows[:, 0]))
    raw, clipped = (each.predict(others).reshape(-1, outputs) for each in (unlimited, model))
    np.testing.assert_allclose(clipped, raw / np.linalg.norm(raw, axis=1)[:, None].clip(min=1))
    truth = waves(others[:, 0]).reshape(-1, outputs)
    assert np.sum((raw - truth) ** 2) > 1e5 * model.certify().bound > np.sum((clipped - truth) ** 2)
    assert model.score(others, waves(others[:, 0])) == pytest.approx(r2_score(truth, clipped))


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


class Boxed:
    def __init__(self, value):
        self.value = value

    def apply(self, rows):
        return self.value.transform(rows)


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


SCALER = StandardScaler().fit(blobs(seed=1)[0])


class UsesGlobal(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return np.vstack([SCALER.transform(half) for half in (X[:1], X[1:]) if len(half)])


def scale_by(step):
    return FunctionTransformer(lambda rows: step.transform(rows))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda step, final: FrozenEstimator(final),
        lambda step, final: make_pipeline(FrozenEstimator(final)),
        lambda step, final: make_pipeline(FrozenEstimator(step), GaussianNB()),
        lambda step, final: VotingClassifier([("a", GaussianNB()), ("b", FrozenEstimator(final))]),
        lambda step, final: StackingClassifier([("a", make_pipeline(FrozenEstimator(final)))]),
        lambda step, final: make_pipeline(make_union(FrozenEstimator(step)), GaussianNB()),
        lambda step, final: make_pipeline(FunctionTransformer(step.transform), GaussianNB()),
        lambda step, final: make_pipeline(scale_by(step), GaussianNB()),
        lambda step, final: make_pipeline(FunctionTransformer(Boxed(step).apply), GaussianNB()),
        lambda step, final: make_pipeline(UsesGlobal(), GaussianNB()),
        lambda step, final: GridSearchCV(
            make_pipeline(GaussianNB()), {"gaussiannb": [FrozenEstimator(final)]}
        ),
    ],
)
def test_a_fitted_part_is_refused_at_any_depth_unless_it_is_allowed(wrap):
    others = blobs(seed=1)
    estimator = wrap(StandardScaler().fit(others[0]), GaussianNB().fit(*others))
    with pytest.raises(ValueError, match=r"already fitted.*allow_fitted=True"):
        dbl.Certified(estimator).fit(X, y)
    certificate = dbl.Certified(estimator, allow_fitted=True).fit(X, y).certify()
    assert certificate.bound < 0.3
    assert "trained on other rows" in certificate.assumptions[-1]


def test_a_fitted_estimator_that_is_cloned_is_no_fitted_part():
    class Centre(TransformerMixin, BaseEstimator):
        def __init__(self, lambda_=1):
            self.lambda_, self.mean_ = lambda_, None

        def fit(self, X, y):
            self.mean_ = X.mean(axis=0)
            return self

        def transform(self, X):
            return X - self.mean_

    pipeline = make_pipeline(FunctionTransformer(np.tanh), Centre(), GaussianNB()).fit(X, y)
    assert dbl.Certified(pipeline).fit(X, y).certify().bound < 0.3


@pytest.mark.parametrize(
    "function",
    [
        scale,
        lambda rows: rows - rows.mean(axis=0),
        lambda rows: (rows - rows.mean(axis=0)) / rows.std(axis=0),
        lambda rows: rows.argsort(axis=0).argsort(axis=0) / len(rows),
        lambda rows: rows / np.abs(rows).max(),
        lambda rows: rows.clip(*np.quantile(rows, [0.3, 0.7], axis=0)),
    ],
)
@pytest.mark.parametrize(
    "final", [LogisticRegression(), DecisionTreeClassifier(random_state=0), Ridge()], ids=repr
)
def test_a_step_that_reads_the_batch_gives_no_certificate(function, final):
    request = {"tolerance": 0.5} if isinstance(final, Ridge) else {}
    pipeline = make_pipeline(FunctionTransformer(function), final)
    model = dbl.Certified(pipeline, random_state=0).fit(X, y)
    with pytest.raises(ValueError, match="depends on the other rows"):
        model.certify(**request)
    with pytest.raises(ValueError, match="depends on the other rows"):
        holdout(model.estimator_, *blobs(seed=1), **request)


def test_a_large_column_does_not_hide_such_a_step():
    steps = make_column_transformer((FunctionTransformer(scale), [0]), remainder="passthrough")
    model = dbl.Certified(make_pipeline(steps, DecisionTreeClassifier()))
    with pytest.raises(ValueError, match="depends on the other rows"):
        model.fit(np.c_[X[:, 0], 1.7e9 + np.arange(1200)], y).certify()


@pytest.mark.parametrize("collect", [list, iter])
def test_a_tokeniser_is_row_wise(collect):
    texts = [f"w{label}" + f" n{row}" * (row % 3) for row, label in enumerate(y)]
    split = FunctionTransformer(lambda texts: collect(text.split() for text in texts))
    pipeline = make_pipeline(split, FeatureHasher(64, input_type="string"), LogisticRegression())
    assert dbl.Certified(pipeline).fit(texts, y).certify(allow_repeats=True).bound < 0.1


@pytest.mark.parametrize("final", [LogisticRegression(), DecisionTreeClassifier()], ids=repr)
def test_such_a_step_is_noticed_inside_an_ensemble(final):
    voting = VotingClassifier([("only", make_pipeline(FunctionTransformer(scale), final))])
    with pytest.raises(ValueError, match="depends on the other rows"):
        dbl.Certified(voting).fit(X, y).certify()


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(StandardScaler(), KNeighborsClassifier(algorithm="brute")),
        make_pipeline(FunctionTransformer(np.float32), PCA(3), LogisticRegression()),
        make_pipeline(FunctionTransformer(np.sign), PCA(), KNeighborsClassifier(algorithm="brute")),
        make_pipeline(FunctionTransformer(sparse.csr_array), dbl.Winnow()),
        make_pipeline(Normalizer(), RandomForestClassifier(5)),
    ],
)
def test_ties_and_rounding_are_not_taken_for_reading_the_batch(estimator):
    model = dbl.Certified(estimator, 0.5, 0).fit(X.round(), y)
    assert model.certify(allow_repeats=True).bound < 0.5


CHANGES = {
    "partial_fit": (SGDClassifier(), lambda inner: inner.partial_fit(X, 2 - y)),
    "more votes": (dbl.KNRClassifier(), lambda inner: inner.partial_fit(X, 2 - y)),
    "fit": (KNeighborsClassifier(), lambda inner: inner.fit(X[:1080], 2 - y[:1080])),
    "a setting": (KNeighborsClassifier(), lambda inner: inner.set_params(n_neighbors=1)),
    "in place": (LogisticRegression(), lambda inner: inner.coef_.fill(0)),
    "one tree": (RandomForestClassifier(3), lambda inner: inner[0].fit(X, 2 - y)),
    "a step": (make_pipeline(StandardScaler(), GaussianNB()), lambda inner: inner[0].fit(X + 9)),
}


@pytest.mark.parametrize("name", CHANGES)
@pytest.mark.parametrize("copied", [lambda model: model, deepcopy, pickled])
def test_a_changed_estimator_gives_no_certificate(name, copied):
    estimator, change = CHANGES[name]
    original = dbl.Certified(estimator).fit(X, y)
    expected, model = original.certify(), copied(original)
    model.predict(X)
    assert model.certify() == expected
    change(model.estimator_)
    for certify in (model.certify, model.certify_classes, copied(model).certify):
        with pytest.raises(ValueError, match="estimator_ has changed"):
            certify()


def test_a_changed_estimator_gives_no_certificate_after_saving(tmp_path):
    model = dbl.Certified(dbl.KNRClassifier()).fit(X, y)
    model.estimator_ = clone(model.estimator_).fit(X, 2 - y)
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match="estimator_ has changed"):
        dbl.load(tmp_path / "model").certify()


@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [
        (lambda inner: inner, lambda fitted: fitted),
        (lambda inner: make_pipeline(StandardScaler(), inner), lambda fitted: fitted[-1]),
        (
            lambda inner: GridSearchCV(make_pipeline(SVC()), {"svc": [inner]}, cv=2),
            lambda fitted: fitted.best_estimator_[-1],
        ),
    ],
)
def test_rows_are_held_out_once(wrap, unwrap):
    for setting, expected in [("auto", 0), (50, 50)]:
        inner = dbl.KNRClassifier(parliament="random", holdout=setting)
        model = dbl.Certified(wrap(inner)).fit(X, y)
        assert len(unwrap(model.estimator_).holdout_indices_) == expected
        assert (len(model.holdout_indices_), inner.holdout) == (120, setting)


def test_groups_that_are_meant_for_a_step_are_held_out_whole():
    search = GridSearchCV(KNeighborsClassifier(), {}, cv=GroupKFold(2))
    model = dbl.Certified(make_pipeline(StandardScaler(), search))
    assert model.fit(X, y, gridsearchcv__groups=np.arange(1200) // 4).certify().unit == "groups"


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("wrap", [lambda search: search, partial(make_pipeline, StandardScaler())])
@pytest.mark.parametrize("inner", [KNeighborsClassifier(), dbl.KNRClassifier()], ids=repr)
def test_groups_reach_a_search_with_or_without_metadata_routing(inner, wrap, routing):
    search = GridSearchCV(inner, {"n_neighbors": [3]}, cv=GroupKFold(2), error_score="raise")
    with config_context(enable_metadata_routing=routing):
        model = dbl.Certified(wrap(search)).fit(X[:400], y[:400], groups=np.arange(400) // 4)
    assert (model.certify().n_samples, model.certify().unit) == (10, "groups")
