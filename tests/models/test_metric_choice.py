import math
import pickle
from decimal import Decimal

import numpy as np
import pytest
from samples import blobs, documents, words
from scipy import sparse

import dbl
from dbl import bounds, metrics

TALK = {"parliament": "random", "weights": "uniform", "holdout": 0, "random_state": 0}


def xor(rows, columns, random):
    X = random.standard_normal((rows, columns))
    return X, X[:, 1] * X[:, 3] > 0


@pytest.mark.parametrize("parliament", ["learned", "kmeans", "random", "given"])
@pytest.mark.parametrize("estimator", [dbl.KNRClassifier, dbl.KNRRegressor])
def test_the_winner_is_the_model_that_naming_it_gives(estimator, parliament, random):
    X, y = xor(600, 5, random)
    if parliament == "given":
        parliament = random.standard_normal((40, 5))
    family = ["manhattan", *metrics.feature_subsets(5, 2)[3:7]]
    model = estimator(metric=family, parliament=parliament, random_state=0).fit(X, y)
    assert model.metric_ is family[model.metric_index_]
    assert model.metric_.scales.tolist() == [0, 1, 0, 1, 0]
    assert model.metric_scores_.argmin() == model.metric_index_
    assert len(model.metric_scores_) == 5
    named = estimator(metric=model.metric_, parliament=parliament, random_state=0).fit(X, y)
    np.testing.assert_array_equal(model.label_matrix_, named.label_matrix_)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), named.predict(X))


def test_strings_graphs_and_tiny_data_can_choose(random):
    names = words(random, 200, shortest=1)
    first_letter = lambda a, b: a[0] != b[0]  # noqa: E731
    model = dbl.KNRClassifier(20, metric=["auto", first_letter], **TALK)
    assert model.fit(names, [name[0] for name in names]).metric_index_ == 1
    chain = sparse.eye_array(200, k=1)
    graphs = [metrics.ShortestPath(sparse.eye_array(200, k=7)), metrics.ShortestPath(chain)]
    nodes = np.arange(200)
    assert model.set_params(metric=graphs).fit(nodes, nodes // 50).metric_index_ == 1
    tiny = dbl.KNRClassifier(metric=["auto", metrics.whitened()]).fit([[0, 0], [1, 1]], [0, 1])
    assert tiny.predict([[0, 0], [1, 1]]).tolist() == [0, 1]


def test_every_bound_pays_for_the_candidates():
    X, y = blobs(3000)
    one = dbl.KNRClassifier(20, 1, metric="euclidean", **TALK).fit(X, y)
    many = dbl.KNRClassifier(20, 1, metric=["euclidean"] * 8, **TALK).fit(X, y)
    for loss in ("zero_one", "absolute", "brier"):
        for method, own in one.certify_all(0.05 / 8, loss).items():
            if method != "counting":
                assert many.certify(0.05, loss, method).bound == own.bound
    counted = many.certify(method="counting")
    average = math.sqrt((math.log(8) + 20 * math.log(3)) / (2 * 2980))
    assert counted.bound == pytest.approx(bounds.rademacher_risk(counted.empirical, average, 2980))
    assert many.certify(method="metric_cover").bound == one.certify(method="counting").bound
    one, many = (
        dbl.KNRRegressor(2, 1, metric=own, **TALK).fit(X, y) for own in ("auto", ["auto"] * 8)
    )
    assert many.certify(0.05, radius=2).bound == one.certify(0.05 / 8, radius=2).bound


def test_the_cover_is_tighter_only_for_similar_metrics():
    X, y = blobs(1000)

    def saving(family):
        model = dbl.KNRClassifier(6, 1, metric=family, **TALK).fit(X, y)
        return model.certify(method="counting").bound - model.certify(method="metric_cover").bound

    assert saving(metrics.minkowski_grid(np.linspace(1.99, 2.01, 40))) > 0.01
    assert saving(metrics.random_projections(4, 2, 20, random_state=0)) == 0


@pytest.mark.parametrize("parliament", ["random", np.full((1, 1), -1.0)])
def test_rows_that_fit_a_metric_are_never_held_out_scored_or_counted(parliament, random):
    X, y, seen = np.arange(400.0)[:, None], random.integers(2, size=400), {}

    def memorise(rows, labels):
        seen.update(zip(rows[:, 0], labels, strict=True))
        return lambda a, b: float(seen.get(a[0], 0) != seen.get(b[0], 0))

    settings = {**TALK, "parliament": parliament, "holdout": 100}
    model = dbl.KNRClassifier(metric=[metrics.Fitted(memorise, 0.9)], **settings).fit(X, y)
    assert len(seen) == 270
    assert seen.keys().isdisjoint(model.holdout_indices_)
    assert model.metric_scores_[0] > 0.2
    certificate = model.certify(method="pac_bayes")
    assert certificate.n_samples + certificate.n_uncounted == 30


def test_zero_weights_that_steer_a_fitted_metric_leave_no_rows_to_count():
    X, y = blobs()
    model = dbl.KNRClassifier(metric=metrics.standardized(), parliament=np.eye(4), holdout=0)
    with pytest.raises(ValueError, match="weights shaped the metric"):
        model.fit(X, y, np.arange(300) % 2).certify()


@pytest.mark.parametrize(
    ("metric", "message"),
    [([], "empty"), (["euclidean", "precomputed"], "one of several"), (["auto", 3], "got 3")],
)
def test_bad_candidates(metric, message):
    with pytest.raises(ValueError, match=message):
        dbl.KNRClassifier(metric=metric).fit(*blobs())


def test_the_default_finds_two_columns_among_two_hundred(random):
    X, y = xor(6000, 202, random)
    model = dbl.KNRClassifier(random_state=0).fit(X[:5000], y[:5000])
    assert model.score(X[5000:], y[5000:]) > 0.95
    assert model.feature_importances_[[1, 3]].sum() > 0.8


@pytest.mark.parametrize("kind", ["dense", "sparse"])
def test_the_map_can_be_read(kind, random):
    X, y = blobs() if kind == "dense" else documents(400, random)
    X = (
        X * [1e3, 1, 1e-3, 1] + 50
        if kind == "dense"
        else np.c_[X.toarray(), random.random(400) + 9]
    )
    model = dbl.KNRClassifier(40, random_state=0).fit(X, y)
    seen = np.delete(X, model.holdout_indices_, 0)
    np.testing.assert_allclose(
        (seen - model.center_) @ model.components_.T, model.transform(seen), atol=1e-4
    )
    components = sparse.csr_array(model.components_)
    parts = (components * components).sum(axis=0) * np.delete(X, model.holdout_indices_, 0).var(
        axis=0
    )
    np.testing.assert_allclose(model.feature_importances_, parts / parts.sum(), atol=1e-5)
    assert not hasattr(model.set_params(metric="manhattan").fit(X, y), "feature_importances_")


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("metric", [metrics.standardized(), metrics.whitened()])
def test_kmeans_clusters_under_the_metric(metric, container, random):
    X, y = xor(1000, 4, random)
    model = dbl.KNRClassifier(metric=metric, parliament="kmeans", random_state=0)
    plain, stretched = (
        model.fit(container(own), y).certify().bound for own in (X, X * [1e8, 1, 1, 1])
    )
    assert stretched == pytest.approx(plain, abs=0.02)


def test_a_generator_serves_every_candidate():
    model = dbl.KNRClassifier(metric=["levenshtein", lambda a, b: float(a != b)], holdout=0)
    names = ["cat", "cot", "dog", "dig"]
    assert model.fit(iter(names), [0, 0, 1, 1]).predict(["cat", "dog"]).tolist() == [0, 1]


def test_each_candidate_reads_the_users_own_rows():
    path = metrics.ShortestPath(sparse.eye_array(200, k=1))
    nodes = np.arange(200)[:, None]
    model = dbl.KNRClassifier(metric=[path, "euclidean"], parliament="random", random_state=0)
    assert model.fit(nodes, nodes[:, 0] > 99).score(nodes, nodes[:, 0] > 99) > 0.9


def test_a_model_knows_its_rows_as_the_winner_read_them():
    X, y = blobs()
    exact = [[Decimal(value) for value in row] for row in X]
    model = dbl.KNRClassifier(metric=metrics.standardized(), parliament="random").fit(exact, y)
    assert model.n_features_in_ == 4
    with pytest.raises(ValueError, match="fitted on these rows"):
        bounds.holdout(model, exact, y)
