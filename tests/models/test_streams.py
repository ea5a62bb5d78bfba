"""``partial_fit`` under a learned parliament, which keeps learning."""

import io
import pickle
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from samples import blobs, checkerboard, rows_for, words
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import dbl
from dbl._batches import chunks
from dbl._inputs.frames import read_raw_rows
from dbl._inputs.rows import take_rows
from dbl.models._stream import stream
from dbl.models._stream.categories import widen
from dbl.models._stream.rows import Reservoir, StreamRows

pytestmark = pytest.mark.slow


def streamed(model, X, y, size, **more):
    for some in chunks(len(y), size):
        model.partial_fit(take_rows(X, some), y[some], **{key: more[key][some] for key in more})
    return model


def reloaded(model):
    model.save(file := io.BytesIO())
    return dbl.load(io.BytesIO(file.getvalue()))


def clusters(count, random, n_classes=8):
    """Each class is three clusters, whose places do not depend on ``random``."""
    centres = 3 * np.random.default_rng(0).standard_normal((3 * n_classes, 6))
    chosen = random.integers(len(centres), size=count)
    return centres[chosen] + 0.7 * random.standard_normal((count, 6)), chosen % n_classes


def shops(count, towns, random):
    """The class is that of the town, whose name ends in its number, unless ``size`` is large."""
    numbers, sizes = random.choice(towns, count), random.standard_normal(count)
    frame = pd.DataFrame({"size": sizes, "town": [f"Töwn {number}" for number in numbers]})
    return frame.assign(age=random.random(count)), (numbers % 2 == 0) | (sizes > 1)


def shops_with_a_late_column(random):
    """The encoder of the first 250 rows drops a column, which then hides in their hashes."""
    X, y = shops(3000, [0, 1], random)
    return X.assign(age=X.age.where(X.index >= 250, 0.5)), y


@pytest.fixture
def _small_reservoir(monkeypatch):
    monkeypatch.setattr(stream, "MOST_KEPT_ROWS", 800)


@pytest.mark.parametrize("is_sorted", [False, True])
def test_a_stream_does_about_as_well_as_one_fit(is_sorted, random):
    (X, y), tests = clusters(1500, random), clusters(2000, random)
    order, model = (
        np.argsort(y) if is_sorted else np.arange(1500),
        dbl.KNRClassifier(random_state=0),
    )
    whole = clone(model).fit(X, y).score(*tests)
    assert streamed(model, X[order], y[order], 150).score(*tests) > whole - 0.02
    rows = model.explain(tests[0]).rows[:, 0]
    assert np.mean(y[order][rows] == model.predict(tests[0])) > 0.9


def test_a_regressor_follows_sorted_targets(random):
    X, tests = random.standard_normal((2, 1500, 4))
    X = X[np.argsort(X[:, 0] + X[:, 1])]
    model = streamed(dbl.KNRRegressor(random_state=0), X, X[:, 0] + X[:, 1], 150)
    assert reloaded(model).score(tests, tests[:, 0] + tests[:, 1]) > 0.97


@pytest.mark.usefixtures("_small_reservoir")
def test_rows_beyond_the_reservoir_are_learned_from_and_not_kept(random):
    (X, y), tests = checkerboard(24_000, random), checkerboard(5000, random)
    model = streamed(dbl.KNRClassifier(random_state=0), X, y, 500)
    held = len(model._stream.reservoir.rows) + sum(map(len, model._stream.waiting))
    assert held < 1100
    assert 1 - model.score(*tests) < 0.8 * (1 - clone(model).fit(X[:1100], y[:1100]).score(*tests))


@pytest.mark.usefixtures("_small_reservoir")
def test_a_long_sorted_stream_keeps_its_first_classes(random):
    (X, y), tests = clusters(6000, random, 4), clusters(2000, random, 4)
    order = np.argsort(y)
    assert streamed(dbl.KNRClassifier(random_state=0), X[order], y[order], 500).score(*tests) > 0.96


def test_a_reservoir_weighs_each_class_as_the_stream_does(random):
    y = np.minimum(random.geometric(0.8, 40_000), 6)
    truth, reservoir = dbl.KNRClassifier()._read_truth(y, len(y)), None
    rows = StreamRows(y[:, None], truth, np.ones(len(y)), np.arange(len(y)), random.random(len(y)))
    for some in np.split(np.arange(len(y)), 20):
        new = rows.take(some)
        reservoir = (reservoir.with_rows(new) if reservoir else Reservoir(new)).within(2000)
    kept = reservoir.weighted()
    assert len(kept) <= 2012
    assert np.count_nonzero(kept.points == 6) == np.count_nonzero(y == 6)
    np.testing.assert_allclose(np.bincount(kept.points[:, 0], kept.weights), np.bincount(y), 0.3)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"n_representatives": 80},
        {"metric": "euclidean"},
        {"metric": "cosine"},
        {"metric": "manhattan"},
        {"loss": "absolute", "n_neighbors": 1},
    ],
    ids=str,
)
def test_a_saved_model_learns_a_new_class_and_keeps_the_others(settings, random):
    (X, y), (tests, truth) = clusters(2000, random), clusters(4000, random)
    model = reloaded(dbl.KNRClassifier(random_state=0, **settings).fit(X[y != 3], y[y != 3]))
    before = model.score(tests[truth != 3], truth[truth != 3])
    model = reloaded(model.partial_fit(X[y == 3], y[y == 3]))
    assert model.score(tests[truth == 3], truth[truth == 3]) > 0.85
    assert model.score(tests[truth != 3], truth[truth != 3]) > before - 0.025
    assert len(model.representatives_) == settings.get("n_representatives", len(model.chambers_))


def test_many_classes_arrive_in_a_single_parliament(random):
    (X, y), tests = clusters(3000, random, 40), clusters(2000, random, 40)
    model = dbl.KNRClassifier(n_neighbors=8, random_state=0).fit(X[y < 30], y[y < 30])
    assert model.partial_fit(X[y >= 30], y[y >= 30]).score(*tests) > 0.85


@pytest.mark.parametrize("kind", ["strings", "sparse"])
def test_text_learns_a_new_class(kind, random):
    y = random.integers(3, size=900)
    texts = [words(random, 1, ["abcdx", "cdefx", "ghiax"][label], 12, 16)[0] for label in y]
    X = np.array(texts, object)
    if kind == "sparse":
        columns = 100 * y[:, None] + random.integers(120, size=(900, 8))
        X = sparse.csr_array((np.ones(7200), columns.ravel(), np.arange(901) * 8), (900, 400))
        X = X[:, random.permutation(400)]
    old, new = np.flatnonzero(y[:600] < 2), np.flatnonzero(y[:600] == 2)
    model = dbl.KNRClassifier(random_state=0).fit(X[old], y[old]).partial_fit(X[new], y[new])
    assert model.score(X[600:], y[600:]) > 0.85


@pytest.mark.parametrize("first_towns", [[0, 1, 2, 3], [1]])
@pytest.mark.parametrize("settings", [{}, {"n_representatives": 40}], ids=str)
def test_a_saved_model_learns_new_categories(settings, first_towns, random):
    X, y = shops(3000, first_towns, random)
    model = reloaded(dbl.KNRClassifier(random_state=0, **settings).fit(X, y))
    model = reloaded(model.partial_fit(*shops(200, [4, 5], random)))
    tests, truth = shops(1000, [*first_towns, 4, 5], random)
    assert model.score(tests.assign(town=tests.town.str.upper()), truth) > 0.9
    with pytest.raises(ValueError, match="fitted on these rows"):
        dbl.bounds.holdout(model, X[500:1500], y[500:1500])


@pytest.mark.parametrize(
    ("settings", "n_towns"), [({}, 4), ({"n_neighbors": 8}, 4), ({"n_neighbors": 8}, 150)]
)
def test_a_new_category_changes_no_answer_until_it_is_learned(settings, n_towns, random):
    X, y = shops(2000, np.arange(n_towns), random)
    fitted = dbl.KNRClassifier(random_state=0, **settings).fit(X, y)
    points = fitted._read_new_points(shops(300, [0, 1, 200, 201], random)[0])
    model = fitted._model
    widening = widen(model.embedding, points)
    assert len(widening.added) == 2
    found = model.with_embedding(widening.embedding).values(points, 1)
    np.testing.assert_allclose(found, model.values(points, 1), atol=1e-4)


def test_early_rows_are_known_after_the_encoder_has_changed(random):
    X, y = shops_with_a_late_column(random)
    model = streamed(dbl.KNRClassifier(random_state=0), X, y, 250)
    with pytest.raises(ValueError, match="fitted on these rows"):
        dbl.bounds.holdout(reloaded(model), X[20:220], y[20:220])
    assert model.calibrate(*shops(1000, [0, 1], random)).certify().bound < 0.1


def test_a_fresh_fit_after_lost_rows_still_knows_its_own_and_takes_fresh_ones(random):
    X, y = shops_with_a_late_column(random)
    model = dbl.KNRClassifier(random_state=0).fit(X[:250], y[:250])
    model = reloaded(streamed(model, X[250:], y[250:], 100))
    with pytest.raises(ValueError, match="fitted on these rows"):
        model.calibrate(X[260:460], y[260:460])
    assert model.calibrate(*shops(1000, [0, 1], random)).certify().bound < 0.1


@pytest.mark.usefixtures("_small_reservoir")
def test_kept_rows_cannot_hide_among_dropped_ones_whose_form_has_changed(random):
    X, y = shops(4000, [0, 1], random)
    X.loc[:1999, "age"] = 0.5
    y = X.age > 0.5  # so that only a fresh fit, which reads that column, can learn it
    model = streamed(dbl.KNRClassifier(random_state=0), X, y, 2000)
    with pytest.raises(ValueError, match="too long a stream"):
        reloaded(model).calibrate(X[100:200], y[100:200])


def coin_flips(count, prefix, n_values, random):
    cells = np.char.add(prefix, random.integers(n_values, size=(count, 8)).astype(str))
    return pd.DataFrame(cells, columns=list("abcdefgh")), random.integers(2, size=count)


def test_rows_that_differ_only_in_late_categories_certify_no_coin_flips(random):
    pipeline = make_pipeline(FunctionTransformer(), dbl.KNRClassifier(random_state=0))
    pipeline.fit(*coin_flips(2000, "old", 4, random))
    pipeline[-1].partial_fit(*(later := coin_flips(600, "new", 60, random)))
    assert pipeline.score(*later) > 0.6
    assert dbl.bounds.holdout(pipeline, *later).bound > 0.5


@pytest.mark.parametrize("first", [["q", "w"], [0.5, 0.7]])
def test_late_categories_leave_the_form_that_rows_were_hashed_in(first, random):
    X, y = shops(600, [0, 1], random)
    X["code"], X["same"] = [*first, *random.random(598)], "x"
    fitted = dbl.KNRClassifier(random_state=0).fit(X, y)
    later = shops(60, [1, 7], random)[0].assign(code=["none", "rare", "none"] * 20, same="z")
    points, embedding = read_raw_rows(later, "X"), fitted._model.embedding
    widened = widen(embedding, points).embedding.encoder
    np.testing.assert_array_equal(widened.canonical(points), embedding.encoder.canonical(points))


def test_a_certified_pipeline_knows_the_rows_that_its_last_step_went_on_with():
    pipeline = make_pipeline(FunctionTransformer(), dbl.KNRClassifier(random_state=0))
    model = dbl.Certified(pipeline).fit(*blobs(600))
    model.estimator_[-1].partial_fit(*(later := blobs(300, seed=1)))
    for _ in range(2):
        with pytest.raises(ValueError, match="fitted on these rows"):
            model.calibrate(*later)
        model = pickle.loads(pickle.dumps(model.calibrate(*blobs(300, seed=2))))


def test_a_pickle_holds_the_rows_only_if_asked_and_then_goes_on_as_before(random):
    X, y = clusters(900, random)
    model = streamed(dbl.KNRClassifier(random_state=0), X[:450], y[:450], 150)
    twin = pickle.loads(pickle.dumps(model.with_stream_rows()))
    assert (
        pickle.loads(pickle.dumps(twin))._stream
        is pickle.loads(pickle.dumps(model))._stream
        is None
    )
    found, expected = (
        each.partial_fit(X[450:], y[450:]).predict_proba(X) for each in (twin, model)
    )
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("width", [1, 2])
def test_a_first_class_alone_leaves_room_for_a_second(width, random):
    X = random.standard_normal((600, width))
    X = X[np.argsort(X[:, 0] > 0, stable=True)]
    model = dbl.KNRClassifier(class_weight={True: 2}, random_state=0)
    assert streamed(model, X, X[:, 0] > 0, 50).score(X, X[:, 0] > 0) > 0.95


def test_a_column_of_gaps_takes_the_kind_that_arrives_first(random):
    X, y = shops(900, [0, 1], random)
    model = dbl.KNRClassifier(random_state=0).partial_fit(
        X[:50].assign(town=None, age=None), y[:50]
    )
    assert model.partial_fit(X[50:], y[50:]).score(X, y) > 0.95
    with pytest.raises(ValueError, match="fitted on numbers"):
        model.predict(X.assign(age="old"))


def test_training_points_are_added_where_a_saved_regressor_misses(random):
    X = np.sort(random.random((600, 1)), axis=0) * np.ones(3)
    model = dbl.KNRRegressor(metric="manhattan", random_state=0).fit(X[:100], X[:100, 0])
    assert streamed(model, X[100:], X[100:, 0], 100).score(X, X[:, 0]) > 0.9


def test_the_fingerprint_of_an_endless_stream_stops_growing(monkeypatch, random):
    monkeypatch.setattr(dbl._inputs.fingerprint, "MOST_GROWN_BITS", 2**12)
    X, y = blobs(30_000)
    model = streamed(dbl.KNRClassifier(20, 1, parliament="random"), X, y, 100)
    assert len(model._fingerprint.exact.bits) < 2**10
    with pytest.raises(ValueError, match="too long a stream"):
        model.calibrate(X[5:995], y[5:995])


def test_no_row_reaches_a_file_or_a_pickle(random):
    X, y = shops(600, [0, 1], random)
    X["note"] = [f"secret {number}" for number in range(600)]
    model = streamed(dbl.KNRClassifier(random_state=0), X, y, 200)
    assert "secret 599" in model._stream.reservoir.rows.points.texts
    assert b"secret" not in pickle.dumps(model)
    for twin in (
        reloaded(model),
        pickle.loads(pickle.dumps(model)),
        clone(model),
        deepcopy(model).fit(X, y),
    ):
        assert twin._stream is None
    more = shops(300, [0, 1], random)
    more[0]["note"] = None
    twins = (deepcopy(model).partial_fit(*more), model.partial_fit(*more))
    np.testing.assert_array_equal(*(twin.predict_proba(X) for twin in twins))


def test_a_reused_buffer_or_another_container_changes_nothing(random):
    X, y = clusters(900, random)
    expected = streamed(dbl.KNRClassifier(random_state=0), X, y, 300).predict_proba(X)
    model, buffer = dbl.KNRClassifier(random_state=0), np.empty((300, 6))
    for some, convert in zip(
        chunks(900, 300), (np.asarray, sparse.csr_array, np.asarray), strict=True
    ):
        buffer[:] = X[some]
        model.partial_fit(convert(buffer), y[some])
    np.testing.assert_array_equal(model.predict_proba(X), expected)


def test_rows_without_weight_teach_nothing(random):
    X, y = clusters(1200, random)
    weights = np.arange(1200) % 2
    first, second = (
        streamed(dbl.KNRClassifier(random_state=0), X, labels, 300, sample_weight=weights)
        for labels in (y, np.where(weights, y, (y + 1) % 8))
    )
    second.partial_fit(X, y, sample_weight=np.zeros(1200))
    np.testing.assert_array_equal(first.predict_proba(X), second.predict_proba(X))


def test_a_stream_of_single_rows_reaches_a_named_size(random):
    X, y = blobs(60)
    model = streamed(dbl.KNRClassifier(20, random_state=0), X, y, 1)
    assert len(model.representatives_) == 20
    assert model.score(*blobs(500, seed=1)) > 0.75


@pytest.mark.parametrize("metric", ["cosine", "haversine", "hamming", "jaccard", "nan_euclidean"])
def test_a_sorted_stream_under_each_metric(metric):
    X, y = rows_for(metric, 800)
    order = np.argsort(y[:600])
    model = streamed(dbl.KNRClassifier(metric=metric, random_state=0), X[order], y[order], 100)
    assert reloaded(model).score(X[600:], y[600:]) > 0.8
