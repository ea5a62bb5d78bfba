"""Each metric over rows, through each estimator and each guard of a certificate."""

import pickle

import dask.array as da
import numpy as np
import pytest
from samples import rows_for
from scipy import sparse
from sklearn.utils import get_tags

import dbl
import dbl.dask

METRICS = ["cosine", "haversine", "hamming", "jaccard", "nan_euclidean"]
MODELS = {
    "k-NN": lambda metric: dbl.KNNClassifier(3, metric),
    "learned": lambda metric: dbl.KNRClassifier(metric=metric, random_state=0),
    "random": lambda metric: dbl.KNRClassifier(metric=metric, parliament="random", random_state=0),
    "chosen": lambda metric: dbl.KNRClassifier(
        metric=[metric, "nan_euclidean"], parliament="random", random_state=0
    ),
    "certified": lambda metric: dbl.Certified(dbl.KNNClassifier(3, metric), random_state=0),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("metric", METRICS)
def test_a_classifier_learns_and_knows_its_rows(metric, name):
    X, y = rows_for(metric, 700)
    model = pickle.loads(pickle.dumps(MODELS[name](metric).fit(X[:500], y[:500])))
    error = np.mean(model.predict(X[500:]) != y[500:])
    assert error < min(0.2, model.certify().bound)
    assert dbl.bounds.holdout(model, X[500:], y[500:]).bound < 0.3
    with pytest.raises(ValueError, match="fitted on these rows"):
        dbl.bounds.holdout(model, X[100:300].astype(float), y[100:300])


@pytest.mark.parametrize("metric", METRICS)
def test_repeated_rows_do_not_certify_coin_flips(metric, random):
    X, y = np.tile(rows_for(metric, 300)[0], (4, 1)), np.tile(random.integers(2, size=300), 4)
    model = dbl.KNRClassifier(800, 1, metric=metric, parliament="random", random_state=0)
    assert model.fit(X, y).certify().bound > 0.45
    assert dbl.KNNClassifier(1, metric).fit(X, y).certify().bound > 0.45


@pytest.mark.parametrize("metric", METRICS)
def test_regression_streams_and_dask(metric):
    X, y = rows_for(metric, 600)
    assert dbl.KNRRegressor(metric=metric, random_state=0).fit(X, y).score(X, y) > 0.6
    stream = MODELS["random"](metric).partial_fit(X[:300], y[:300]).partial_fit(X[300:], y[300:])
    assert stream.score(X, y) > 0.8
    chunked = da.from_array(X, (200, -1)), da.from_array(y, 200)
    assert dbl.dask.fit(MODELS["random"](metric), *chunked).score(X, y) > 0.8


@pytest.mark.parametrize("metric", ["cosine", "hamming", "jaccard"])
def test_sparse_rows_give_the_same_model(metric):
    X, y = rows_for(metric, 300)
    dense, stored = (MODELS["learned"](metric).fit(rows, y) for rows in (X, sparse.csr_array(X)))
    np.testing.assert_array_equal(dense.predict_proba(X), stored.predict_proba(sparse.csr_array(X)))


@pytest.mark.parametrize("parliament", ["learned", "kmeans"])
def test_under_cosine_the_lengths_of_training_rows_change_nothing(parliament, random):
    X, y = rows_for("cosine", 300)
    model = dbl.KNRClassifier(metric="cosine", parliament=parliament, random_state=0)
    expected = model.fit(X, y).predict_proba(X)
    scaled = np.ldexp(X, random.integers(-600, 600, (300, 1)))
    np.testing.assert_array_equal(model.fit(scaled, y).predict_proba(X), expected)


@pytest.mark.parametrize("metric", ["haversine", "hamming", "nan_euclidean", lambda a, b: 1])
def test_k_means_is_refused_where_means_are_no_points(metric):
    X, y = rows_for(metric if isinstance(metric, str) else "nan_euclidean", 100)
    with pytest.raises(ValueError, match="parliament='kmeans'"):
        dbl.KNRClassifier(metric=metric, parliament="kmeans").fit(X, y)


def test_scikit_learn_is_told_which_metrics_take_gaps():
    assert get_tags(dbl.KNNClassifier(metric="nan_euclidean")).input_tags.allow_nan
    assert not get_tags(dbl.KNNClassifier(metric="cosine")).input_tags.allow_nan
