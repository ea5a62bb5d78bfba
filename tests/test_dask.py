import os
import pickle
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from oracles import assert_close
from samples import blobs, checkerboard, words
from saved_models import without_identity
from scipy import sparse
from sklearn.base import clone

import dbl

TALK = {"weights": "uniform", "loss": "absolute", "holdout": 0, "random_state": 0}


@pytest.fixture(autouse=True)
def _one_task_at_a_time():
    with dask.config.set(scheduler="synchronous"):
        yield


def chunked(X, y):
    """The chunks of y do not match those of X, and X is cut both ways."""
    return da.from_array(X, (700, 1)), da.from_array(y, (450, *y.shape[1:]))


def assert_same_certificates(model, other, **request):
    found, expected = (own.certify_all(**request) for own in (model, other))
    assert found.keys() == expected.keys()
    for method, own in found.items():
        assert_close(without_identity(own), without_identity(expected[method]), 1e-8)


@pytest.mark.parametrize("holdout", [0, 0.2])
@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize("parliament", ["given", "copied", "random"])
def test_the_talks_model_is_that_of_memory(parliament, k, holdout, random):
    X, y = checkerboard(3000, random)
    points = {"given": checkerboard(300, random)[0], "copied": X[::10], "random": "random"}
    model = dbl.KNRClassifier(300, k, parliament=points[parliament], **{**TALK, "holdout": holdout})
    whole = clone(model).fit(X, y)
    assert dbl.dask.fit(model, *chunked(X, y), sample_size=400) is model
    np.testing.assert_array_equal(model.label_matrix_, whole.label_matrix_)
    np.testing.assert_array_equal(model.holdout_indices_, whole.holdout_indices_)
    assert_same_certificates(model, whole, X=X, y=y)
    assert_same_certificates(model, whole, loss="log", floor=0.1, X=X, y=y)
    if holdout:
        assert model.certify_classes() == whole.certify_classes()
    np.testing.assert_array_equal(dbl.dask.predict(model, chunked(X, y)[0]), whole.predict(X))


@pytest.mark.parametrize("shape", [{}, {"rank": 1}])
def test_the_regressors_means_are_those_of_memory(shape):
    X, _ = blobs(3000)
    Y = X[:, :2] + 100
    model = dbl.KNRRegressor(50, 1 if shape else 3, parliament="random", random_state=0, **shape)
    whole = clone(model).fit(X, Y)
    dbl.dask.fit(model, *chunked(X, Y), sample_size=100)
    np.testing.assert_allclose(dbl.dask.predict(model, chunked(X, Y)[0]), whole.predict(X))
    assert_same_certificates(model, whole, radius=200)
    assert_same_certificates(model, whole, tolerance=1)


@pytest.mark.parametrize("loss", ["brier", "log"])
def test_passes_approach_the_election_of_memory(loss):
    X, y = blobs(3000)
    model = dbl.KNRClassifier(
        30, parliament="random", loss=loss, class_weight="balanced", random_state=0
    )
    expected = clone(model).fit(X, y).predict_proba(X)
    few, many = (
        np.abs(
            dbl.dask.fit(model, X, y, sample_size=100, n_passes=count).predict_proba(X) - expected
        ).mean()
        for count in (4, 60)
    )
    assert many < 0.002 < few < 0.04


@pytest.mark.parametrize(
    "model",
    [dbl.KNRClassifier(), dbl.KNRRegressor(), dbl.KNRClassifier(rank=2, alpha=0.5)],
    ids=repr,
)
def test_sorted_chunks_do_as_well_as_shuffled_and_better_than_the_sample(model, random):
    (X, y), tests = checkerboard(12_000, random), checkerboard(5000, random)
    order = np.argsort(y)
    model.set_params(n_representatives=150, random_state=0)
    sample = clone(model).fit(X[:1000], y[:1000]).score(*tests)
    shuffled, ordered = (
        dbl.dask.fit(model, da.from_array(X[rows], 3000), y[rows], sample_size=1000).score(*tests)
        for rows in (slice(None), order)
    )
    assert ordered == pytest.approx(shuffled, abs=0.04)
    assert min(ordered, shuffled) > sample


@pytest.mark.parametrize(
    "settings", [{}, {"parliament": "random", "class_weight": "balanced", "rank": 2}]
)
def test_held_out_rows_change_no_bit_of_the_model(settings):
    X, y = blobs(2000)
    model = dbl.dask.fit(
        dbl.KNRClassifier(random_state=0, **settings), *chunked(X, y), sample_size=300
    )
    held, changed, others = model.holdout_indices_, X.copy(), y.copy()
    assert model.certify().empirical == pytest.approx(1 - model.score(X[held], y[held]))
    changed[held], others[held] = 1e6, -1
    other = dbl.dask.fit(clone(model), *chunked(changed, others), sample_size=300)
    np.testing.assert_array_equal(other.predict_proba(X)[:, 1:], model.predict_proba(X))


def test_frames_keep_their_names_and_may_have_empty_partitions(tmp_path):
    X, y = blobs(2000)
    table = pd.DataFrame(X, columns=list("abcd")).assign(label=np.array(["x", "y", "z"])[y])
    frame = dd.from_pandas(table, npartitions=8)
    frame, table = frame[frame.index.to_series() >= 600], table[600:]
    model = dbl.dask.fit(dbl.KNRClassifier(), frame[list("abcd")], frame.label, sample_size=300)
    assert model.feature_names_in_.tolist() == list("abcd")
    model.save(tmp_path / "model")
    found = dbl.dask.predict_proba(dbl.load(tmp_path / "model"), frame[list("abcd")])
    np.testing.assert_array_equal(found, model.predict_proba(table[list("abcd")]))
    assert np.mean(dbl.dask.predict(model, frame[list("abcd")]).compute() == table.label) > 0.85
    with pytest.raises(ValueError, match="feature names"):
        dbl.dask.predict(model, frame[list("dcba")]).compute()
    with pytest.raises(ValueError, match="fitted on these rows"):
        dbl.bounds.holdout(model, table[list("abcd")], table.label)


@pytest.mark.parametrize("kind", ["strings", "graph", "sparse"])
def test_other_points(kind, random):
    nodes = np.arange(600)
    X, metric = {
        "strings": (np.array(words(random, 600), dtype=object), "auto"),
        "graph": (nodes, dbl.metrics.ShortestPath(np.diag(nodes[1:] < 595, 1))),
        "sparse": (sparse.random_array((600, 80), density=0.04, format="csr", rng=random), "auto"),
    }[kind]
    model = dbl.KNRClassifier(20, 2, metric=metric, parliament="random", **TALK)
    whole, y = clone(model).fit(X, nodes // 200), da.from_array(nodes // 200, 250)
    dbl.dask.fit(model, X if kind == "sparse" else da.from_array(X, 170), y, sample_size=50)
    np.testing.assert_allclose(model.predict_proba(X), whole.predict_proba(X))
    assert_same_certificates(model, whole)


@pytest.mark.parametrize("method", ["tasks", "disk"])
def test_columns_of_a_sorted_frame_stay_paired(method, tmp_path):
    X, y = blobs(4000)
    table = pd.DataFrame(X, columns=list("abcd")).assign(label=y, key=np.arange(4000) % 7)
    dd.from_pandas(table, npartitions=4).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path).sort_values("key", shuffle_method=method)
    model, inputs = dbl.KNRClassifier(parliament="random"), frame[list("abcd")]
    try:
        assert dbl.dask.fit(model, inputs, frame.label).certify().bound < 0.2
    except ValueError as error:
        # Only a shuffle on disk gives another order each time.
        assert (method, "changed between two passes" in str(error)) == ("disk", True)  # noqa: PT017
    for labels in (frame.label, frame.label.values):
        with pytest.raises(ValueError, match="on their own"):
            dbl.dask.fit(model, inputs.values, labels)


def test_the_model_knows_all_its_rows():
    X, y = blobs(20_000)
    model = dbl.dask.fit(dbl.KNRClassifier(parliament="random"), *chunked(X, y), sample_size=100)
    for rows, allowed in [(slice(None), True), (slice(3000), False)]:
        with pytest.raises(ValueError, match="fitted on these rows"):
            dbl.bounds.holdout(model, X[rows], y[rows], allow_repeats=allowed)


def test_a_few_more_noisy_rows_do_not_undo_what_was_learned(random, monkeypatch):
    X, tests = random.standard_normal((2, 2400, 8))
    y, model = (
        X[:, 0] + 3 * random.standard_normal(2400),
        dbl.KNRRegressor("auto", 16, random_state=0),
    )
    found = dbl.dask.fit(model, X, y, sample_size=2000).predict(tests)
    monkeypatch.setattr(dbl.models._split.RowSplit, "samples_everything", True)
    sample = dbl.dask.fit(model, X, y, sample_size=2000).predict(tests)
    assert np.mean((found - tests[:, 0]) ** 2) < 1.05 * np.mean((sample - tests[:, 0]) ** 2)


def test_partitions_with_other_column_names_are_refused():
    X, y = blobs(400)
    frames = (
        pd.DataFrame(X[:200], columns=list("abcd")),
        pd.DataFrame(X[200:], columns=list("bacd")),
    )
    inputs = dd.from_delayed(list(map(dask.delayed, frames)), frames[0][:0], verify_meta=False)
    with pytest.raises(ValueError, match="same columns"):
        dbl.dask.fit(dbl.KNRClassifier(parliament="random"), inputs, y)


def test_a_large_chunk_gives_what_small_ones_do(monkeypatch):
    (X, y), model = blobs(1000), dbl.KNRClassifier(20, 1, parliament="random", random_state=0)
    expected = clone(model).fit(X, y)
    monkeypatch.setattr(dbl.dask._reader, "BATCH_ROWS", 97)
    assert_same_certificates(dbl.dask.fit(model, X, y, sample_size=100), expected)


def test_bad_chunks_are_named_and_leave_the_model(random):
    X, y = blobs(2000)
    model = dbl.KNRClassifier(parliament="random").fit(X, y)
    before, faulty = pickle.dumps(model), X.copy()
    faulty[1000, 2] = np.nan
    shuffling = chunked(X, y)[0].map_blocks(
        lambda block: block[np.random.default_rng().permutation(len(block))]
    )
    for inputs, labels, message in [
        (*chunked(faulty, y), r"starts at row 900: X\[100, 2\] is NaN"),
        (*chunked(X, y[1:]), "1999 rows"),
        (shuffling, y, "changed between two passes"),
    ]:
        with pytest.raises(ValueError, match=message):
            dbl.dask.fit(model, inputs, labels)
    assert pickle.dumps(model) == before


@pytest.mark.slow
def test_a_worker_that_is_killed_changes_nothing(tmp_path):
    X, y = blobs(4000)

    def read(block, block_id=None):
        """Dies on the sixth reading of one chunk, which is within the descent."""
        if block_id == (2, 0):
            with (tmp_path / "readings").open("a") as file:
                file.write(".")
            if (tmp_path / "readings").read_text() == "." * 6:
                os.kill(os.getpid(), signal.SIGKILL)
        return block

    model, inputs = dbl.KNRClassifier(random_state=0), da.from_array(X, (1000, 4))
    expected = dbl.dask.fit(clone(model), inputs, y, sample_size=500, n_passes=3)
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 60}
    with LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster, Client(cluster):
        dbl.dask.fit(model, inputs.map_blocks(read, meta=X[:0]), y, sample_size=500, n_passes=3)
        np.testing.assert_array_equal(
            dbl.dask.predict_proba(model, inputs), expected.predict_proba(X)
        )
    assert len((tmp_path / "readings").read_text()) == 9  # eight passes, and one again
    assert model.certify() == expected.certify()


def test_metrics_that_read_the_rows_in_different_forms_are_refused():
    X = np.random.default_rng(0).uniform(1, 1.5, (200, 2))
    y, texts = X[:, 0] > 1.25, pd.DataFrame(X).astype(str)
    for rows, metrics in [(X, ["dtw", "haversine"]), (texts, ["auto", lambda a, b: 1])]:
        with pytest.raises(ValueError, match="read X in different forms"):
            dbl.dask.fit(dbl.KNRClassifier(metric=metrics), rows, y)
    model = dbl.dask.fit(dbl.KNRClassifier(16, metric=["haversine", "dtw"], random_state=0), X, y)
    assert model.score(X, y) > 0.8
