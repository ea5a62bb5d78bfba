"""Sets, intervals, confident answers and scores, through the estimators."""

import io
import json
import math
import pickle

import dask.array as da
import numpy as np
import pytest
from samples import blobs, customers
from saved_models import cases, fitted, further_answers, released_file
from scipy import stats
from sklearn import metrics
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression, Perceptron, SGDClassifier
from sklearn.multiclass import OutputCodeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, scale
from sklearn.svm import SVC

import dbl
from dbl.bounds._scores import SCORES, share_at_least

X, Y = blobs(3000)
NEW, NEW_Y = blobs(2000, seed=1)
CLASSIFIERS = {
    "committee": dbl.KNRClassifier(),
    "parliament": dbl.KNRClassifier(40, 8),
    "certified": dbl.Certified(make_pipeline(StandardScaler(copy=False), LogisticRegression())),
}


def fit(model, X=X, y=Y, **arguments):
    return clone(model).set_params(holdout=0.3, random_state=0).fit(X, y, **arguments)


@pytest.fixture(scope="module", params=CLASSIFIERS)
def classifier(request):
    return fit(CLASSIFIERS[request.param])


def noisy_line(rows, seed):
    """The noise grows along the first column."""
    random = np.random.default_rng(seed)
    X = random.random((rows, 3))
    return X, X[:, 1] + (0.02 + X[:, 0]) * random.standard_normal(rows) / 2


def cutoff(scores, missed, delta):
    """The j-th largest score, from the definitions."""
    n = len(scores)
    j = math.floor(round(missed * (n + 1), 9))
    if delta is not None:
        j = np.count_nonzero(stats.binom.cdf(np.arange(n), n, missed) <= delta)
    return np.sort(scores)[-j]


def reloaded(model):
    file = io.BytesIO()
    model.save(file)
    return dbl.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("delta", [None, 0.05])
@pytest.mark.parametrize("by_class", [False, True])
@pytest.mark.parametrize("missed", [0.03, 0.3])
def test_sets_follow_their_definition(classifier, delta, by_class, missed):
    held, chances = classifier.holdout_indices_, classifier.predict_proba(NEW.copy())
    scores = -classifier.predict_proba(X[held])[np.arange(len(held)), Y[held]]
    cutoffs = cutoff(scores, missed, delta)
    if by_class:
        cutoffs = [
            cutoff(scores[Y[held] == each], missed, delta and delta / 3) for each in range(3)
        ]
    expected = -chances <= cutoffs
    if delta is not None:
        expected |= ~expected.any(axis=1, keepdims=True) & np.eye(3, dtype=bool)[chances.argmax(1)]
    sets = classifier.predict_set(NEW.copy(), 1 - missed, delta, by_class)
    assert sets.dtype == bool
    np.testing.assert_array_equal(sets, expected)


def test_confident_answers_are_the_surest_and_err_little(classifier):
    is_answered, tops = (
        classifier.is_confident(NEW.copy(), 0.03),
        classifier.predict_proba(NEW.copy()).max(1),
    )
    assert tops[is_answered].min() > tops[~is_answered].max()
    assert 0.7 < is_answered.mean() < 0.99
    assert np.mean((classifier.predict(NEW.copy()) != NEW_Y)[is_answered]) < 0.03
    assert classifier.is_confident(NEW.copy(), 0.2).all()


def test_scores_are_measured_as_scikit_learn_does(classifier):
    held = classifier.holdout_indices_
    truth, predicted, chances = (
        Y[held],
        classifier.predict(X[held]),
        classifier.predict_proba(X[held]),
    )
    by_class = metrics.precision_recall_fscore_support(truth, predicted)[:3]
    aucs = metrics.roc_auc_score(truth, chances, average=None, multi_class="ovr")
    for score, values in zip(
        ["precision", "recall", "f1", "roc_auc"], [*by_class, aucs], strict=True
    ):
        one, mean = classifier.certify_score(score, positive=2), classifier.certify_score(score)
        assert (one.empirical, mean.empirical) == pytest.approx((values[2], values.mean()))
        assert values[2] - 0.1 < one.lower < values[2]
        each = [classifier.certify_score(score, label, 0.05 / 3).lower for label in range(3)]
        assert mean.lower == pytest.approx(np.mean(each))
    hits, n_predicted = int(np.sum((truth == 2) & (predicted == 2))), int(np.sum(predicted == 2))
    assert classifier.certify_score("precision", 2).lower == share_at_least(hits, n_predicted, 0.05)
    balanced = classifier.certify_score("balanced_accuracy")
    assert balanced.empirical == pytest.approx(metrics.balanced_accuracy_score(truth, predicted))
    assert balanced.lower >= classifier.certify_score("recall").lower - 0.01


def test_the_positive_class_is_never_guessed_among_names():
    model = fit(dbl.KNRClassifier(20), y=np.where(Y == 0, "<b>fraud", "fine"))
    for request in [("precision",), ("recall", "other"), ("balanced_accuracy", "fine"), ("mcc",)]:
        with pytest.raises(ValueError, match=r"positive|score must be"):
            model.certify_score(*request)
    certificate = model.certify_score("recall", "<b>fraud")
    assert "recall for the class '<b>fraud' is at least 0.8" in " ".join(str(certificate).split())
    assert "<b>" not in certificate._repr_html_()
    assert model.certify_score("roc_auc").lower == model.certify_score("roc_auc", "fine").lower
    assert fit(model, y=Y == 0).certify_score("f1").label is True


@pytest.mark.parametrize(
    "model",
    [dbl.KNRRegressor(), dbl.KNRRegressor(100), dbl.Certified(dbl.KNRRegressor(), radius=9)],
    ids=repr,
)
def test_intervals_are_wider_where_the_model_errs_more(model):
    (X, y), (new, new_y) = noisy_line(4000, 0), noisy_line(4000, 1)
    y, new_y = y + X[:, 0], new_y + new[:, 0]  # or the learned map may drop that column
    model = fit(model, X, y)
    ends, held = model.predict_interval(new), model.holdout_indices_
    np.testing.assert_allclose(ends.mean(axis=1), model.predict(new), atol=1e-12)
    widths, is_covered = np.diff(ends)[:, 0], (ends[:, 0] <= new_y) & (new_y <= ends[:, 1])
    assert widths[new[:, 0] > 0.8].mean() > 1.7 * widths[new[:, 0] < 0.2].mean()
    assert 0.89 < is_covered.mean() < 0.95
    for delta in (None, 0.05):
        ends = model.predict_interval(X[held], 0.9, delta)
        scores = np.abs(y[held] - ends.mean(axis=1)) / (np.diff(ends)[:, 0] / 2)
        assert cutoff(scores, 0.1, delta) == pytest.approx(1, 1e-6)


def test_any_regressor_gets_plain_intervals_that_hold_all_its_outputs():
    X, y = noisy_line(1000, 0)
    targets = np.c_[y, X[:, 2]]
    model = fit(dbl.Certified(LinearRegression()), X, targets)
    held = model.holdout_indices_
    reach = cutoff(np.linalg.norm(model.predict(X[held]) - targets[held], axis=1), 0.2, 0.05)
    expected = model.predict(X)[:, :, None] + [-reach, reach]
    np.testing.assert_allclose(model.predict_interval(X, 0.8), expected, atol=1e-6)
    assert fit(model, X, y[:, None]).predict_interval(X).shape == (1000, 2)
    assert not hasattr(model, "predict_set")
    assert not hasattr(dbl.KNRClassifier(), "predict_interval")


@pytest.mark.parametrize("unit", [0, 1e-200, 1e250])
def test_intervals_follow_the_units_of_the_target(unit):
    X, y = noisy_line(600, 0)
    model = dbl.KNRRegressor(30, parliament="random")
    expected = fit(model, X, y).predict_interval(X) * unit
    np.testing.assert_allclose(fit(model, X, y * unit).predict_interval(X), expected, 0, unit / 1e4)


@pytest.mark.parametrize("estimator", [SVC(), Perceptron(), dbl.Winnow()], ids=repr)
def test_a_decision_function_stands_in_for_probabilities(estimator):
    model = fit(dbl.Certified(estimator), 1000 * X, Y == 0)
    held, sets = model.holdout_indices_, model.predict_set(1000 * NEW, 0.97)
    auc = metrics.roc_auc_score(Y[held] == 0, model.decision_function(1000 * X[held]))
    assert model.certify_score("roc_auc").empirical == pytest.approx(auc)
    assert 0.96 < sets[np.arange(len(NEW)), 1 * (NEW_Y == 0)].mean() < 0.995


@pytest.mark.parametrize(
    "estimator",
    [SVC(decision_function_shape="ovo"), OutputCodeClassifier(SGDClassifier())],
    ids=repr,
)
def test_bare_classes_give_only_the_scores_that_count_them(estimator):
    model = fit(dbl.Certified(estimator), X[:600], Y[:600])
    assert model.certify_score("recall").lower > 0.3
    for ask in (model.predict_set, model.is_confident, lambda X: model.certify_score("roc_auc")):
        with pytest.raises(ValueError, match="a score for each class"):
            ask(NEW)


def test_a_small_holdout_names_the_rows_that_it_needs():
    model = dbl.KNRClassifier(20, holdout=28, random_state=0).fit(X, Y)
    with pytest.warns(UserWarning, match="every class: .*needs 29 held-out rows, and there are 28"):
        assert model.predict_set(NEW).all()
    with pytest.warns(UserWarning, match="needs 99 held-out rows"):
        model.predict_set(NEW, 0.99, None)
    with pytest.warns(UserWarning, match="needs 39 held-out rows of the class"):
        model.predict_set(NEW, by_class=True)
    with pytest.warns(UserWarning, match="no row is answered: this request needs 299"):
        assert not model.is_confident(NEW).any()
    with pytest.warns(UserWarning, match="no row is marked: this request needs 299"):
        assert not model.is_novel(NEW + 99).any()
    with pytest.raises(ValueError, match="needs 29 held-out rows"):
        dbl.DriftMonitor(model)
    with pytest.warns(UserWarning, match="needs 19 held-out rows"):
        model.set_params(holdout=18).fit(X, Y).novelty(NEW)
    with pytest.warns(UserWarning, match="infinite: this request needs 29"):
        ends = dbl.KNRRegressor(20, holdout=28).fit(X, Y).predict_interval(NEW)
    assert (ends == [-np.inf, np.inf]).all()


def test_a_class_without_probability_fills_the_sets():
    model = fit(dbl.KNRClassifier(20, 1, parliament="random", loss="absolute"))
    with pytest.warns(UserWarning, match="no probability for their true class"):
        assert model.predict_set(NEW, 0.99).all()
    with pytest.warns(UserWarning, match="do not prove an error of at most 0.01"):
        assert not model.is_confident(NEW).any()


def test_bad_requests_are_named(classifier):
    for name, request in [
        ("coverage", lambda: classifier.predict_set(NEW, 90)),
        ("delta", lambda: classifier.predict_set(NEW, 0.9, 0)),
        ("max_error", lambda: classifier.is_confident(NEW, math.nan)),
        ("delta", lambda: classifier.is_confident(NEW, 0.1, None)),
    ]:
        with pytest.raises(ValueError, match=f"{name} must be"):
            request()


def refusing_models():
    X, y = blobs(400)
    changed = dbl.Certified(SGDClassifier("log_loss")).fit(X, y)
    changed.estimator_.partial_fit(X, y)
    by_batch = make_pipeline(FunctionTransformer(scale), LogisticRegression())
    return [
        (dbl.KNRClassifier(20, holdout=0).fit(X, y), "held out no rows"),
        (dbl.KNRClassifier(20).fit(X, y).partial_fit(X, y), "partial_fit"),
        (dbl.KNRClassifier(20).fit(X, np.eye(3)[y]), "soft labels"),
        (dbl.KNRClassifier(parliament=X[:200], holdout=0.3).fit(X, y), "coincide"),
        (make_pipeline(dbl.KNRClassifier(20)).fit(X, y)[-1], "Pipeline fitted it"),
        (dbl.Certified(dbl.KNRClassifier(20), 0).fit(X, y), "held out no rows"),
        (dbl.load(released_file("strings", 1)), "version 1"),
        (changed, "has changed"),
        (dbl.Certified(by_batch).fit(X, y), "other rows of the call"),
    ]


def test_every_guarantee_is_refused_with_its_cause_until_fresh_rows_come():
    for model, cause in refusing_models():
        names = ["predict_set", "is_confident", "novelty", "is_novel"]
        for ask in [getattr(model, name) for name in names if hasattr(model, name)]:
            with pytest.raises(ValueError, match=cause):
                ask(NEW)
        with pytest.raises(ValueError, match=cause):
            model.certify_score("recall")
        if cause not in ("version 1", "other rows of the call"):
            expected, predicted = dbl.bounds.holdout(model, NEW, NEW_Y), model.predict(X)
            assert model.calibrate(NEW, NEW_Y).certify() == expected
            assert 0.93 < model.predict_set(X, 0.95)[np.arange(len(X)), Y].mean() < 0.98
            np.testing.assert_array_equal(model.predict(X), predicted)


def test_a_file_of_version_1_gains_guarantees_from_fresh_rows():
    model = dbl.load(released_file("regressor", 1))
    targets = np.c_[NEW[:, :2] + 5, NEW[:, 0] - NEW[:, 1]]
    ends = reloaded(model.calibrate(NEW[:1000], targets[:1000])).predict_interval(NEW[1000:])
    assert ((ends[..., 0] <= targets[1000:]) & (targets[1000:] <= ends[..., 1])).all(1).mean() > 0.9
    with pytest.raises(ValueError, match="fit it again"):
        model.explain(NEW)


def test_training_rows_do_not_calibrate_and_lose_nothing(classifier):
    before = classifier.certify()
    with pytest.raises(ValueError, match="fitted on these rows"):
        classifier.calibrate(X[:500], Y[:500])
    assert classifier.certify() == before


def test_an_unknown_class_among_fresh_rows_is_always_missed():
    model = fit(dbl.KNRClassifier(20), X[Y < 2], Y[Y < 2]).calibrate(NEW, NEW_Y)
    with pytest.warns(UserWarning, match="coverage may not be met|no probability"):
        assert model.predict_set(X, 0.8).all()
    with pytest.warns(UserWarning, match="coverage may not be met"):
        assert model.predict_set(X, 0.8, by_class=True).sum(axis=1).mean() < 1.2
    assert model.certify_score("precision", 0).lower < 0.8 < model.certify_score("recall", 0).lower


@pytest.mark.parametrize("wrap", [lambda model: model, dbl.Certified], ids=["alone", "Certified"])
def test_copies_weaken_every_guarantee(wrap, random):
    X, y = (
        np.tile(random.standard_normal((500, 6)), (4, 1)),
        np.tile(random.integers(2, size=500), 4),
    )
    model, new = (
        fit(wrap(dbl.KNRClassifier(1400, 2, parliament="random")), X, y),
        random.standard_normal((500, 6)),
    )
    assert model.is_confident(new, 0.1, allow_repeats=True).any()
    for ask in (model.predict_set, lambda X: ~model.is_confident(X, 0.1)):
        with pytest.warns(UserWarning, match="allow_repeats=True"):
            assert ask(new).all()
    for score in SCORES:
        guarded = model.certify_score(score)
        assert guarded.lower < 0.5 < model.certify_score(score, allow_repeats=True).lower
        assert "allow_repeats=True" in str(guarded)


def test_one_random_row_stands_for_each_group():
    groups = np.arange(600).repeat(5)
    for model in (dbl.KNRClassifier(20), dbl.Certified(LogisticRegression())):
        # The first row of every group is mislabelled.
        model = fit(model, y=(Y + (np.arange(3000) % 5 == 0)) % 3, groups=groups)
        certificate = model.certify_score("recall")
        assert (certificate.n_samples, certificate.unit) == (180, "groups")
        assert 0.6 < certificate.empirical < 0.85
        with pytest.warns(UserWarning, match="299 held-out groups, and there are 180"):
            model.is_confident(NEW)


def test_dask_gives_the_guarantees_of_a_fit_in_memory():
    model = dbl.KNRClassifier(30, parliament="random", holdout=0.3, random_state=0)
    by_dask = dbl.dask.fit(clone(model), da.from_array(X, (700, 4)), da.from_array(Y, 400))
    model.fit(X, Y)
    for score in SCORES:
        assert by_dask.certify_score(score).lower == pytest.approx(model.certify_score(score).lower)
    np.testing.assert_array_equal(by_dask.predict_set(NEW, 0.97), model.predict_set(NEW, 0.97))
    sampled = dbl.dask.fit(dbl.KNRClassifier(30, random_state=0), X, Y, sample_size=500)
    assert np.mean(Y[sampled.explain(NEW).rows[:, 0]] == sampled.predict(NEW)) > 0.8
    assert np.mean(sampled.novelty(NEW) <= 0.1) < 0.16


def test_with_many_classes_an_auc_takes_fewer_rows(monkeypatch):
    monkeypatch.setattr("dbl.bounds._calibration.MOST_RANKED_ENTRIES", 900)
    monkeypatch.setattr("dbl._model.reference.BLOCK_VALUES", 200)
    certificate = fit(dbl.KNRClassifier(20)).certify_score("roc_auc")
    assert certificate.n_samples == 300
    assert certificate.empirical > 0.97


@pytest.mark.parametrize("name", list(cases()))
def test_guarantees_and_explanations_survive_files_and_pickles(name):
    model, X = fitted(name)
    expected = further_answers(model, X[::12])
    for copy in (reloaded(model), pickle.loads(pickle.dumps(model))):
        assert further_answers(copy, X[::12]) == expected


def test_a_certificate_exports_with_its_models_identity():
    frame, scores = customers()
    models = [
        fit(dbl.KNRClassifier(), frame, scores > 0),
        fit(dbl.KNRClassifier(), frame, scores > 0.1),
        fit(dbl.Certified(dbl.KNRClassifier(20))),
        fit(dbl.Certified(dbl.Winnow())),
        dbl.KNNClassifier().fit(X, Y),
    ]
    exported = [model.certify().to_dict() for model in models]
    assert json.loads(json.dumps(exported)) == exported
    assert len({each["model"] for each in exported}) == len(models)
    assert [reloaded(model).certify().to_dict() for model in models] == exported
    assert exported[0]["dbl_version"] == dbl.__version__
    assert exported[0]["statement"].startswith("With 95% confidence")
    others = [models[2].certify_score("f1"), models[2].certify_classes()[0]]
    others.append(dbl.bounds.holdout(models[2], NEW, NEW_Y))
    assert {each.to_dict()["model"] for each in others} == {exported[2]["model"]}


def test_a_model_that_cannot_be_pickled_is_named_all_the_same():
    inner = make_pipeline(FunctionTransformer(lambda X: X), LogisticRegression())
    first, second = fit(dbl.Certified(inner)), fit(dbl.Certified(inner), NEW, NEW_Y)
    assert first.certify().model != second.certify().model
    assert dbl.bounds.holdout(first.estimator_, NEW, NEW_Y).model == "Pipeline"
