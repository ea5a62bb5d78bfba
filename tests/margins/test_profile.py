import numpy as np
import pandas as pd
import pytest
from samples import blobs, words
from scipy import integrate, sparse, stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Perceptron, Ridge, RidgeClassifier
from sklearn.metrics import pairwise_kernels
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

import dbl
from dbl import MarginProfile
from dbl.bounds import _margins

X, y = blobs(400, classes=2)
SIGNS = 2 * y - 1


def cosines(weights, rows):
    return rows @ weights / np.linalg.norm(weights) / np.linalg.norm(rows, axis=1).clip(1e-300)


def extended(model, rows, constant=1):
    """Return the weights and the rows, with the intercept as one more column."""
    weights = np.column_stack([np.atleast_2d(model.coef_), model.intercept_ / constant])
    return weights, np.column_stack([rows, np.full(len(rows), constant)])


@pytest.mark.parametrize("scale", [1, 1e-170, 1e170])
@pytest.mark.parametrize("index", [np.int32, np.int64])
@pytest.mark.parametrize("value", [np.float32, np.float64, np.int16])
@pytest.mark.parametrize("width", [30, 2**19])
def test_unsorted_and_repeated_entries(width, value, index, scale, random):
    """In the wide case, distinct columns share their low bits."""
    offsets = np.append(0, np.cumsum(random.integers(12, size=200)))
    columns, values = random.integers(30, size=offsets[-1]), random.integers(-3, 4, offsets[-1])
    dense = sparse.csr_array((values, columns, offsets), (200, 30)).toarray()
    places = np.arange(30) // 2 + np.arange(30) % 2 * (width // 2)
    scale = scale if value is np.float64 else 1
    rows = sparse.csr_array(
        ((values * scale).astype(value), places[columns], offsets), (200, width)
    )
    rows.indices, rows.indptr = rows.indices.astype(index), rows.indptr.astype(index)
    weights = np.zeros(width)
    weights[places] = random.standard_normal(30)
    expected = SIGNS[:200] * cosines(weights[places], dense)
    for n_jobs in (1, 2):
        found = MarginProfile.from_model(weights / scale, rows, y[:200], n_jobs=n_jobs).margins
        np.testing.assert_allclose(found, expected, atol=1e-14)
    np.testing.assert_array_equal(rows.indices, places[columns])
    found = MarginProfile.from_model(weights[places], dense * scale, SIGNS[:200]).margins
    np.testing.assert_allclose(found, expected, atol=1e-14)


def test_long_unsorted_rows(random):
    columns = random.integers(3000, size=6000)
    rows = sparse.csr_array((np.ones(6000), columns, [0, 1000, 3000, 6000]), (3, 3000))
    found = MarginProfile.from_model(np.arange(3000), rows, [1, 1, 1]).margins
    np.testing.assert_allclose(found, cosines(np.arange(3000), rows.toarray()))


@pytest.mark.parametrize(
    ("part", "value", "message"),
    [
        ("indices", -1, "malformed"),
        ("indices", 2**30, "malformed"),
        ("indptr", 2**30, "malformed"),
        ("indptr", -5, "malformed"),
        ("data", np.nan, r"X\[1, 1\] is NaN"),
        ("data", np.inf, r"X\[1, 1\] is inf"),
    ],
)
def test_bad_entries_are_refused(part, value, message):
    rows = sparse.csr_array(X)
    getattr(rows, part)[5] = value
    with pytest.raises(ValueError, match=message):
        MarginProfile.from_model(np.ones(4), rows, y)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.csc_matrix, pd.DataFrame])
@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        LinearSVC(),
        Perceptron(),
        RidgeClassifier(),
        LinearDiscriminantAnalysis(),
        SVC(kernel="linear"),
        dbl.Winnow(),
    ],
    ids=repr,
)
def test_linear_models(model, form):
    names = np.array(["no", "yes"])[y]
    form = np.asarray if isinstance(model, SVC) else form  # it refuses a change of form
    profile = MarginProfile.from_model(model.fit(X, names), form(X), names)
    weights, rows = extended(model, X)
    np.testing.assert_allclose(profile.margins, SIGNS * cosines(weights[0], rows), atol=1e-14)
    assert profile.certify().empirical == pytest.approx(1 - model.score(X, names))


def test_the_intercepts_constant_and_the_candidates_are_paid_for():
    model = LogisticRegression().fit(X, y)
    profile, least = MarginProfile.from_model(model, X, y), 1
    for constant in [1 / 16, 1 / 4, 1, 4]:
        weights, rows = extended(model, X, constant)
        margins = SIGNS * cosines(weights[0], rows)
        least = min(least, MarginProfile(margins).certify(0.05 / 12).bound)
    assert profile.certify(n_candidates=3).bound == pytest.approx(least)
    errors = (profile.margins <= 0).sum()
    assert profile.certify(method="vc").bound == dbl.bounds.vc_bound(errors, 400, 5)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_many_classes(form):
    rows, labels = blobs(2000, classes=4)
    model = LogisticRegression().fit(rows, labels)
    weights, wide = extended(model, rows)
    weights -= weights.mean(axis=0)
    scores, own = wide @ weights.T, np.eye(4, dtype=bool)[labels]
    leads = scores[own] - np.where(own, -np.inf, scores).max(axis=1)
    expected = leads / 2**0.5 / np.linalg.norm(weights) / np.linalg.norm(wide, axis=1)
    profile = MarginProfile.from_model(
        model.coef_ + 5, form(rows), labels, intercept=model.intercept_
    )
    np.testing.assert_allclose(profile.margins, expected, atol=1e-14)
    assert 1 - model.score(*blobs(20_000, classes=4, seed=1)) < profile.certify().bound < 0.5
    with pytest.raises(ValueError, match="for two classes"):
        profile.flip_rate(5)


def test_two_weight_vectors_reduce_to_one(random):
    weights = random.standard_normal((2, 4))
    one, two = (MarginProfile.from_model(own, X, y) for own in (weights[1] - weights[0], weights))
    np.testing.assert_allclose(one.margins, two.margins)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("kernel", [{"kernel": "rbf"}, {"kernel": "poly", "coef0": 1, "degree": 3}])
def test_kernels(kernel, form):
    model = SVC(gamma=0.1, **kernel).fit(form(X), y)
    settings = {name: value for name, value in kernel.items() if name != "kernel"}
    gram = pairwise_kernels(X, metric=kernel["kernel"], gamma=0.1, **settings)
    alpha = np.zeros(400)
    alpha[model.support_] = sparse.csr_array(model.dual_coef_).toarray()[0]
    norms = np.sqrt((alpha @ gram @ alpha + model.intercept_**2) * (np.diag(gram) + 1))
    expected = SIGNS * model.decision_function(form(X)) / norms
    np.testing.assert_allclose(
        MarginProfile.from_model(model, form(X), y).margins, expected, rtol=1e-6
    )


def test_dropped_tokens_count_in_the_norm(random):
    texts = [" ".join(words(random, 8, "abcd", 2, 4)) for _ in range(200)]
    model = make_pipeline(CountVectorizer(min_df=5), LogisticRegression()).fit(texts, y[:200])
    whole = CountVectorizer().fit_transform(texts[:20]).toarray()
    length = np.hypot(np.linalg.norm(model[-1].coef_), model[-1].intercept_)
    expected = model.decision_function(texts[:20]) / length / np.sqrt((whole**2).sum(axis=1) + 1)
    np.testing.assert_allclose(
        MarginProfile.from_model(model, texts[:20], y[:20]).margins, SIGNS[:20] * expected
    )
    hashed = make_pipeline(HashingVectorizer(n_features=64, norm=None), Normalizer(), LinearSVC())
    profile = MarginProfile.from_model(hashed.fit(texts, y[:200]), texts, y[:200])
    np.testing.assert_array_equal(profile.margins > 0, hashed.predict(texts) == y[:200])


class Cautious(LogisticRegression):
    def predict(self, X):
        return (self.decision_function(X) > 3).astype(int)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SVC(), "such as gamma=0.01"),
        (SVC(kernel="sigmoid", gamma=1), "positive semidefinite"),
        (SVC(kernel="poly", gamma=0.1, coef0=-1), "positive semidefinite"),
        (make_pipeline(StandardScaler(), LinearSVC()), "StandardScaler may learn"),
        (GridSearchCV(LinearSVC(), {"C": [1]}), "best_estimator_"),
        (DecisionTreeClassifier(), "has no coef_"),
        (Ridge(), "not a plain linear classifier"),
        (Cautious(), "does not predict the class"),
        (FrozenEstimator(LinearSVC().fit(X, y)), "not a plain linear classifier"),
    ],
    ids=str,
)
def test_models_that_the_proof_does_not_cover(model, message):
    with pytest.raises((ValueError, TypeError), match=message):
        MarginProfile.from_model(model.fit(X, y), X, y)
    with pytest.raises((ValueError, TypeError), match=message):
        MarginProfile.with_learned_prior(model, X, y)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: MarginProfile([0.5, 3]), r"margins\[1\] is 3.0"),
        (lambda: MarginProfile([np.nan]), "finite"),
        (lambda: MarginProfile([]), "0 samples"),
        (lambda: dbl.bounds.projection_bound(np.zeros((9, 2)), 3), "one value for each row"),
        (
            lambda: MarginProfile.from_model(SVC().fit(X, y).set_params(gamma="auto"), X, y),
            "changed",
        ),
        (
            lambda: MarginProfile.from_model(SVC(gamma=1).fit(X * 1e7, y), X * 1e7, y),
            "widths apart",
        ),
        (lambda: MarginProfile([0.1]).certify(method="vc"), "known, finite number"),
        (lambda: MarginProfile([0, 1]).smallest_dimension(0.1), "about 0"),
        (lambda: MarginProfile.from_distribution(stats.norm(0.3, 0.1)).certify(), "not a sample"),
        (lambda: MarginProfile.from_model(np.ones(3), X, y), "X has 4 columns"),
        (lambda: MarginProfile.from_model(np.ones(4), X, y + 1), "the model's classes"),
        (
            lambda: MarginProfile.from_model(SVC(gamma=1).fit(*blobs()), *blobs()),
            "pairs of classes",
        ),
        (
            lambda: MarginProfile.from_model(make_pipeline(TfidfVectorizer(), LinearSVC()), X, y),
            "Tfidf",
        ),
    ],
)
def test_bad_requests(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_an_exact_tie_is_an_error(form):
    profile = MarginProfile.from_model(
        [2, 5], form(np.ones((1000, 2))), np.ones(1000), intercept=-7
    )
    assert profile.certify(method="vc").bound == profile.certify().empirical == 1


def test_another_rule_is_noticed_on_sorted_rows():
    order = np.argsort(y)
    with pytest.raises(ValueError, match="does not predict the class"):
        MarginProfile.from_model(Cautious().fit(X, y), X[order], y[order])


def test_the_prior_shares_the_random_features_of_a_nested_pipeline():
    model = make_pipeline(make_pipeline(dbl.RandomProjection(20), None), LogisticRegression())
    profile = MarginProfile.with_learned_prior(model, X, y, random_state=0)
    assert profile._cosines[4] > 0.95


def test_zero_weights_certify_nothing():
    assert MarginProfile.from_model(np.zeros(4), X, y).certify().bound == 1


@pytest.mark.parametrize("estimator", [LogisticRegression(), SVC(kernel="poly", degree=1, gamma=1)])
def test_the_learned_prior_sees_only_its_half(estimator):
    """The kernel of degree 1 is the plain product."""
    profile = MarginProfile.with_learned_prior(estimator, X, y, random_state=0)
    first, counted = np.split(dbl._random.private_generator(0).permutation(400), 2)
    linear = SVC(kernel="linear") if isinstance(estimator, SVC) else estimator
    least = 1
    for constant in [1 / 16, 1 / 4, 1, 4]:
        (prior,), _ = extended(linear.fit(X[first], y[first]), X, constant)
        (weights,), rows = extended(linear.fit(X, y), X, constant)
        margins = (SIGNS * cosines(weights, rows))[counted, None]
        least = min(
            least, _margins.least_margin_bound(margins, 0.05, 4, cosines(prior, weights[None])[0])
        )
    certificate = profile.certify()
    assert certificate.bound == pytest.approx(least, abs=1e-4)
    assert (certificate.n_samples, certificate.method) == (200, "margin_with_prior")


@pytest.mark.parametrize("k", [1, 4, 30])
def test_flip_rates_equal_those_of_real_projections(k):
    weights = np.array([-1, 1, 0.5, 0])
    flips = []
    for seed in range(500):
        images = dbl.RandomProjection(k, random_state=seed).fit_transform(np.vstack([weights, X]))
        flips.append(np.mean((images[1:] @ images[0] > 0) != (X @ weights > 0)))
    expected = MarginProfile.from_model(weights, X, y).flip_rate(k)
    assert np.mean(flips) == pytest.approx(expected, abs=4 * stats.sem(flips))


def test_the_profile_of_the_talks_law():
    law = stats.norm(0.3, 0.1)
    profile = MarginProfile.from_distribution(law)
    exact = [
        integrate.quad(
            lambda at, k=k: dbl.bounds.flip_chance(abs(at), k) * law.pdf(at), -1, 1, points=[0, 0.3]
        )[0]
        for k in (1, 10, 100)
    ]
    np.testing.assert_allclose(profile.flip_rate([1, 10, 100]), exact, atol=1e-5)
    k = profile.smallest_dimension(0.05)
    assert profile.flip_rate(k) <= 0.05 < profile.flip_rate(k - 1)
