"""The default model, as users see it."""

import pickle

import numpy as np
import pytest
from oracles import membership, minkowski
from samples import blobs, checkerboard, documents, words
from scipy import sparse, special
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.class_weight import compute_sample_weight

import dbl

X, y = blobs(1500)
TRAIN, TEST = slice(1000), slice(1000, None)


def fit(X, y, *arguments, **settings):
    return dbl.KNRClassifier(**{"random_state": 0, **settings}).fit(X, y, *arguments)


def accuracy(X, y, **settings):
    return fit(X[TRAIN], y[TRAIN], **settings).score(X[TEST], y[TEST])


def test_the_default_matches_k_nn_with_a_tenth_of_the_rows(simd, random):
    (rows, labels), test = checkerboard(6000, random), checkerboard(6000, random)
    model = fit(rows, labels)
    assert len(model.representatives_) == 600
    assert model.score(*test) > KNeighborsClassifier(1).fit(rows, labels).score(*test)


def fine_pattern(random):
    rows = random.random((6000, 2))
    return rows, (12 * rows).astype(int).sum(axis=1) % 2


def split_column(random):
    rows = random.standard_normal((6000, 3))
    return rows + [1e4, 0, 0] * random.integers(2, size=(6000, 1)), rows[:, 0] * rows[:, 1] > 0


def distant_clusters(random):
    rows, own = random.standard_normal((6000, 5)), random.integers(10, size=6000)
    return rows + 1e4 * random.standard_normal((10, 5))[own], (rows[:, 0] > 0) ^ (own % 2 > 0)


def full_rank_embeddings(random):
    own = random.integers(150, size=6000)
    modes = random.standard_normal((150, 160))
    return modes[own] + 1.5 * random.standard_normal((6000, 160)), own % 10


@pytest.mark.parametrize(
    "make", [fine_pattern, split_column, distant_clusters, full_rank_embeddings]
)
def test_data_that_suits_k_nn(make, random):
    rows, labels = make(random)
    train, test = (rows[:3000], labels[:3000]), (rows[3000:], labels[3000:])
    theirs = max(KNeighborsClassifier(k).fit(*train).score(*test) for k in (1, 5))
    assert fit(*train).score(*test) > theirs - 0.015


def test_few_rows_of_noise_give_no_confidence(random):
    rows, labels = random.standard_normal((1060, 20)), random.integers(2, size=1060)
    assert log_loss(labels[60:], fit(rows[:60], labels[:60]).predict_proba(rows[60:])) < 0.85


def test_strings_in_a_frame_transform_to_themselves():
    model = fit(["cat", "dog"], [0, 1]).set_output(transform="pandas")
    assert model.transform(["cow"]).to_numpy().tolist() == [["cow"]]


def test_probabilities_beat_k_nns_and_are_calibrated():
    rows, labels = blobs(8000)
    chances = fit(rows[:3000], labels[:3000]).predict_proba(rows[3000:])
    theirs = KNeighborsClassifier(25).fit(rows[:3000], labels[:3000]).predict_proba(rows[3000:])
    assert log_loss(labels[3000:], chances) < log_loss(labels[3000:], theirs)
    hits = chances.argmax(axis=1) == labels[3000:]
    assert chances.max(axis=1).mean() == pytest.approx(hits.mean(), abs=0.025)


@pytest.mark.parametrize("classes", [3, 50])
@pytest.mark.parametrize("metric", ["auto", "euclidean", "manhattan"])
def test_predictions_follow_from_the_public_attributes(metric, classes):
    """Pooling scores is taking the geometric mean of the label matrix's rows."""
    rows, labels = blobs(900, classes, columns=classes)
    model = fit(rows, labels, metric=metric, n_neighbors=16)
    order = {"manhattan": 1}.get(metric, 2)
    assert model.metric_ == dbl.metrics.Minkowski(order)
    distances = minkowski(model.transform(rows), model.representatives_, order)
    P = membership(distances, model.n_neighbors_, "softmax", model.sharpness_)
    expected = special.softmax(P @ np.log(model.label_matrix_), axis=1)
    np.testing.assert_allclose(model.predict_proba(rows), expected, rtol=1e-9)
    np.testing.assert_array_equal(model.predict(rows), expected.argmax(axis=1))
    held = model.holdout_indices_
    brier = ((expected - np.eye(classes)[labels])[held] ** 2).sum(axis=1).mean() / 2
    assert model.certify(loss="brier").empirical == pytest.approx(brier)


def test_a_named_metric_is_kept():
    model = fit(X * 1000 + 5000, y, metric="euclidean")
    np.testing.assert_array_equal(model.transform(X), X)
    assert model.score(X * 1000 + 5000, y) > 0.9
    assert not np.isin(model.representatives_, X * 1000 + 5000).any()
    assert np.isin(fit(X, y, metric="chebyshev").representatives_, X).all()


@pytest.mark.parametrize("kind", ["dense", "sparse"])
def test_the_metric_of_a_single_parliament_is_linear(kind, simd, random):
    rows, labels = blobs(400, columns=70) if kind == "dense" else documents(400, random)
    model = fit(rows, labels, n_neighbors=16, holdout=0)
    origin = model.transform(np.zeros((1, rows.shape[1])))
    factor = model.transform(sparse.eye_array(rows.shape[1])).astype(float) - origin
    images = model.transform(rows)
    np.testing.assert_allclose(images, rows @ factor + origin, atol=1e-4 * np.abs(images).max())
    np.testing.assert_array_equal(model.transform(rows[3:4]), images[3:4])


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X * [1e-9, 1e3, 1, 1e12],
        lambda X: X * [1e-300, 1e200, 1e307, 1e-200],
        lambda X: X + np.array([1e12, -1e9, 0, 0]),
        lambda X: np.column_stack([X, np.full(len(X), 7), X[:, 0]]),
        lambda X: np.where(np.arange(len(X))[:, None] % 211 == 0, 1e30, X),
    ],
    ids=["units", "extremes", "offsets", "constant and repeated", "outliers"],
)
def test_columns_need_no_preprocessing(change):
    assert accuracy(change(X), y) == pytest.approx(accuracy(X, y), abs=0.025)


def test_wide_sparse_rows_stay_sparse(random):
    rows, labels = documents(1500, random)
    wide = sparse.csr_array(
        (rows.data, rows.indices.astype(np.int64) * 2**28, rows.indptr), (1500, 2**40)
    )
    assert accuracy(wide, labels) > 0.9


def test_a_date_among_words_is_used(random):
    rows, _ = documents(1500, random)
    dates = 1.7e9 + 1000 * random.standard_normal((1500, 1))
    assert accuracy(sparse.hstack([rows, dates], "csr"), dates[:, 0] > 1.7e9) > 0.9


@pytest.mark.parametrize(
    "settings", [{}, {"metric": "euclidean"}, {"parliament": "kmeans"}], ids=str
)
@pytest.mark.parametrize("kind", ["dense", "sparse"])
def test_the_container_changes_no_bit(kind, settings, random):
    rows, labels = (X.clip(0)[:300], y[:300]) if kind == "dense" else documents(300, random)
    dense = sparse.csr_array(rows).toarray().astype("f4")
    forms = [dense, dense.astype("f8"), sparse.csc_array(dense)]
    models = [fit(form, labels, **settings) for form in forms]
    for model, form in zip(models[1:], forms, strict=False):
        np.testing.assert_allclose(
            model.predict_proba(form), models[0].predict_proba(dense), atol=1e-9 * bool(settings)
        )


@pytest.mark.parametrize("kind", ["dense", "sparse", "classes", "strings", "kmeans"])
def test_the_threads_change_no_bit(kind, random):
    """The batches are large enough to be shared out."""
    rows, labels = {
        "dense": lambda: blobs(4000, columns=150),
        "sparse": lambda: documents(3000, random),
        "classes": lambda: blobs(9000, classes=40, columns=20),
        "strings": lambda: (words(random, 3000), random.integers(3, size=3000)),
        "kmeans": lambda: blobs(4000),
    }[kind]()
    parliament = "kmeans" if kind == "kmeans" else "learned"
    one, two = (fit(rows, labels, parliament=parliament, n_jobs=n) for n in (1, 2))
    np.testing.assert_array_equal(one.predict_proba(rows), two.predict_proba(rows))


def test_real_points_take_few_distances_and_beat_random_ones(random):
    rows, labels = checkerboard(2000, random)
    calls = []

    def distance(a, b):
        calls.append(None)
        return abs(a[0] - b[0]) + abs(a[1] - b[1])

    fit(rows[TRAIN], labels[TRAIN], metric=distance, n_representatives=100)
    assert len(calls) < 1000**2 / 4
    drawn = accuracy(rows, labels, metric="manhattan", parliament="random")
    assert accuracy(rows, labels, metric="manhattan") > drawn + 0.05


def test_a_graph_of_many_components():
    pairs = sparse.block_diag([sparse.coo_array(np.ones((n, n))) for n in [2] * 200 + [50] * 2])
    labels = np.repeat([0, 0, 1], [400, 50, 50])
    settings = {"metric": dbl.metrics.ShortestPath(pairs), "n_representatives": 49, "holdout": 0}
    model = fit(np.arange(498), labels[:498], **settings)
    assert model.score(np.arange(500), labels) == 1
    alone = np.setdiff1d(np.arange(200), model.representatives_ // 2)[:1] * 2
    np.testing.assert_allclose(model.predict_proba(alone), [[450 / 498, 48 / 498]])


@pytest.mark.parametrize("settings", [{}, {"metric": "manhattan"}, {"parliament": "kmeans"}])
def test_rare_classes_are_predicted(settings):
    rare = np.array([[9, 9, 9, 9], [-9, 0, 0, 0], [-9, 0.1, 0, 0]])
    model = fit(np.vstack([X, rare]), np.append(y, [3, 4, 4]), holdout=0, **settings)
    assert model.predict(rare + 0.01).tolist() == [3, 4, 4]


def test_more_classes_than_a_tenth_of_the_rows(random):
    centres, labels = 10 * random.standard_normal((150, 8)), np.arange(450) % 150
    model = fit(centres[labels] + random.standard_normal((450, 8)), labels, holdout=0)
    assert len(model.representatives_) == 150
    assert model.score(centres, np.arange(150)) > 0.98


@pytest.mark.parametrize("size", [1, 2, 3, 270])
@pytest.mark.parametrize("settings", [{}, {"metric": "manhattan"}, {"parliament": "kmeans"}])
def test_any_size_of_parliament(size, settings):
    model = fit(X[:300], y[:300], n_representatives=size, n_neighbors=min(size, 16), **settings)
    assert len(model.representatives_) == size
    assert model.score(X, y) > {1: 0.3, 2: 0.45}.get(size, 0.7)


def test_k_means_gives_the_means_of_clusters_within_classes():
    rows = np.array([[0], [2], [10], [14], [5], [6], [5.5], [5.5]])
    model = fit(
        rows, [0] * 4 + [1] * 4, [5, 5, 5, 5, 1, 1, 1, 1], n_representatives=3, parliament="kmeans"
    )
    np.testing.assert_allclose(np.sort(model.representatives_[:, 0]), [1, 5.5, 12])
    with pytest.raises(ValueError, match="averages rows of numbers"):
        fit(["a", "b"], [0, 1], parliament="kmeans")


def test_weights_set_the_odds(random):
    rows, labels = random.integers(2, size=(2000, 1)), random.integers(2, size=2000)
    model = fit(rows, labels, np.where(labels == rows[:, 0], 4e-200, 1e-200))
    np.testing.assert_allclose(model.predict_proba([[0], [1]]), [[0.8, 0.2], [0.2, 0.8]], atol=0.05)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 4, 1: 0.5}, {0: 0}])
def test_class_weights_are_sample_weights(class_weight):
    labels = np.minimum(y, 1)
    settings = {"parliament": "random", "holdout": 0}
    np.testing.assert_allclose(
        fit(X, labels, class_weight=class_weight, **settings).label_matrix_,
        fit(X, labels, compute_sample_weight(class_weight, labels), **settings).label_matrix_,
        atol=1e-3,
    )


def test_balanced_weights_raise_the_recall_of_a_rare_class(random):
    labels = random.random(4000) < 0.03
    rows = random.standard_normal((4000, 1)) + 1.5 * labels[:, None]
    plain, balanced = (
        fit(rows, labels, class_weight=weight).predict(rows[labels]).mean()
        for weight in (None, "balanced")
    )
    assert balanced > 0.6 > 0.3 > plain


@pytest.mark.parametrize(
    ("class_weight", "message"),
    [
        ("even", "class_weight must be"),
        ({"0": 2}, r"class_weight names \['0'\]"),
        ({0: -1}, "must be finite and not negative"),
        ({0: 0, 1: 0, 2: 0}, "zero for every class"),
    ],
)
def test_bad_class_weights(class_weight, message):
    with pytest.raises(ValueError, match=message):
        fit(X, y, class_weight=class_weight)


@pytest.mark.parametrize(
    "settings", [{"n_neighbors": 1}, {"weights": "uniform"}, {"loss": "absolute"}], ids=str
)
def test_settings_that_call_for_an_election(settings):
    model = fit(X, y, **settings)
    distances = minkowski(model.transform(X), model.representatives_, 2)
    P = membership(distances, model.n_neighbors_, settings.get("weights", "softmax"), 4)
    np.testing.assert_allclose(model.predict_proba(X), P @ model.label_matrix_, atol=1e-12)
    assert model.score(X, y) > 0.9


def test_the_model_keeps_no_training_rows():
    images, digits = load_digits(return_X_y=True)
    model = fit(images, digits, n_representatives=180)
    stored = pickle.dumps(model)
    assert len(stored) < images.nbytes / 10
    np.testing.assert_array_equal(
        pickle.loads(stored).predict_proba(images), model.predict_proba(images)
    )


@pytest.mark.parametrize("verbose", [False, True])
def test_the_progress_bar(verbose, capsys):
    fit(X, y, verbose=verbose)
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "100%" in printed.err if verbose else printed.err == ""


def test_a_large_regressor_does_not_follow_the_noise(random):
    X, tests = random.standard_normal((2, 24_000, 8))
    model = dbl.KNRRegressor(600, random_state=0).fit(
        X, X[:, 0] + 3 * random.standard_normal(24_000)
    )
    assert np.mean((model.predict(tests) - tests[:, 0]) ** 2) < 0.4
