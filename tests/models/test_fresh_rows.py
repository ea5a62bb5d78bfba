"""Training rows that are passed to ``bounds.holdout`` as fresh ones."""

import pickle

import numpy as np
import pandas as pd
import pytest
from samples import blobs, words
from scipy import sparse
from sklearn.base import clone, is_regressor
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, normalize

import dbl
from dbl._inputs.fingerprint import Fingerprint
from dbl.bounds import clopper_pearson, holdout

X, y = blobs(1200)
DRAWN = dbl.KNRClassifier(20, 1, parliament="random", holdout=0, random_state=0)


def refused():
    return pytest.raises(ValueError, match="fitted on these rows")


@pytest.mark.parametrize(
    "model",
    [
        dbl.KNRClassifier(),
        dbl.KNRRegressor(),
        dbl.KNNClassifier(),
        dbl.neighbors.KNeighborsClassifier(1),
        dbl.neighbors.KNeighborsClassifier(1, metric="canberra"),
        dbl.neighbors.RadiusNeighborsRegressor(100),
        dbl.Winnow(),
        dbl.Certified(Ridge()),
        make_pipeline(StandardScaler(), dbl.KNRClassifier()),
        make_pipeline(PCA(3), dbl.Winnow()),
        make_pipeline(dbl.KNRClassifier(), GaussianNB()),
        GridSearchCV(dbl.KNNClassifier(), {"n_neighbors": [1, 3]}, cv=2),
        BaggingClassifier(dbl.KNNClassifier(), 2, bootstrap=False, n_jobs=2),
        VotingClassifier([("a", GaussianNB()), ("b", dbl.KNNClassifier())]),
    ],
    ids=lambda model: " ".join(repr(model).split())[:60],
)
def test_a_models_own_rows_are_refused_in_any_form(model):
    limit = {"tolerance": 1} if is_regressor(model) else {}
    forms = [np.float32, np.ndarray.tolist, lambda rows: rows.round(6), lambda rows: rows.round(4)]
    forms += [sparse.csr_array] * hasattr(model, "save")
    model = clone(model).fit(X[:800], y[:800])
    for rows in [slice(800), slice(799, None, -1), slice(100), slice(600, None)]:
        for form in forms:
            with refused():
                holdout(model, form(X[rows]), y[rows], **limit)
    certificate = holdout(model, X[800:], y[800:], **limit)
    assert (certificate.n_samples, certificate.n_repeats) == (400, 0)


@pytest.mark.parametrize(("columns", "offset"), [(1, 0), (2, 0), (20, 0), (20, 1000)])
def test_a_slice_of_a_hundred_is_caught_among_many_rows(columns, offset, random):
    rows, labels = offset + random.standard_normal((200_000, columns)), np.arange(200_000) % 2
    model = clone(DRAWN).fit(rows[:150_000], labels[:150_000])
    for chosen in [slice(100), slice(77_000, 77_100), random.integers(150_000, size=100)]:
        for form in [np.asarray] + [lambda some: some.round(6)] * (columns > 1):
            with refused():
                holdout(model, form(rows[chosen]), labels[chosen])
    errors = np.sum(model.predict(rows[150_000:]) != labels[150_000:])
    assert holdout(model, rows[150_000:], labels[150_000:]).bound == clopper_pearson(errors, 50_000)


def test_a_growing_fingerprint_knows_rows_from_all_of_a_long_stream(random):
    rows = random.standard_normal((400_000, 3))
    fingerprint = Fingerprint.of(rows[:50])
    for batch in np.array_split(rows[50:300_000], 100):
        fingerprint = fingerprint.extended(batch, 1)
    for chosen in [slice(100), slice(299_900, 300_000), random.integers(300_000, size=100)]:
        with refused():
            fingerprint.find_repeats(fingerprint.keys(rows[chosen]), False)
    assert not fingerprint.find_repeats(fingerprint.keys(rows[300_000:]), False).any()
    assert len(pickle.dumps(fingerprint)) < 2 * 300_000


def test_fresh_rows_are_hardly_ever_suspected(random):
    for size in (10, 300, 70_000):
        fingerprint = Fingerprint.of(random.standard_normal((size, 2)))
        for count in random.integers(1, 500, 100):
            keys = fingerprint.keys(random.standard_normal((count, 2)))
            assert not fingerprint.find_repeats(keys, False).any()


@pytest.mark.parametrize("form", [np.asarray, lambda rows: rows.round(6)])
def test_copies_among_the_training_rows_do_not_hide_them(form, random):
    rows, flips = np.tile(random.standard_normal((300, 20)), (2, 1)), np.arange(600) % 2
    model, order = dbl.KNNClassifier(1).fit(rows, flips), random.permutation(600)
    with refused():
        holdout(model, rows[order], flips[order])
    assert holdout(model, form(rows[order[:200]]), flips[order[:200]]).bound > 0.4
    assert holdout(model, rows[order[:200]], flips[order[:200]]).bound == 1


def test_a_split_after_oversampling_gives_a_true_bound(random):
    source = random.permutation(np.append(np.arange(1000), random.integers(100, size=800)))
    rows, labels = random.standard_normal((1000, 20))[source], source < 100
    model = dbl.KNNClassifier(1).fit(rows[:1300], labels[:1300])
    share = model.predict(random.standard_normal((20_000, 20))).mean()
    certificate = holdout(model, rows[1300:], labels[1300:])
    risk = 0.9 * share + 0.1 * (1 - share)
    assert holdout(model, rows[1300:], labels[1300:], allow_repeats=True).bound < risk
    assert risk < certificate.bound < 0.4


def test_a_step_that_makes_different_rows_equal_is_not_blamed_on_the_rows():
    model = make_pipeline(FunctionTransformer(np.sign), dbl.KNRClassifier()).fit(X[:600], y[:600])
    assert holdout(model, X[600:], y[600:]) == holdout(model, X[600:], y[600:], allow_repeats=True)
    with refused():
        holdout(model, X[:600], y[:600])


def test_a_frame_is_known_after_edits_that_the_model_does_not_notice():
    frame = pd.DataFrame(X, columns=list("abcd")).assign(count=pd.array([None, *y[1:]], "Int64"))
    steps = make_column_transformer(("passthrough", ["a", "b"])), dbl.KNNClassifier(1)
    model = dbl.Certified(make_pipeline(*steps)).fit(frame, y)
    for edited in (frame, frame.iloc[:, ::-1], frame.astype(float), frame.assign(more=1)):
        with refused():
            holdout(model, edited[1:500], y[1:500])


def test_copies_among_the_fresh_rows_count_once():
    model = GaussianNB().fit(X[:600], y[:600])
    once = holdout(model, X[600:], y[600:])
    thrice = holdout(model, X[600:].repeat(3, axis=0), y[600:].repeat(3))
    assert (thrice.bound, thrice.n_repeats) == (once.bound, 1800)


def test_fresh_rows_that_repeat_by_chance_are_accepted(random):
    for longest in (2, 6, 9):
        strings = words(random, 4000, longest=longest)
        model = dbl.KNNClassifier(metric="levenshtein").fit(strings[:1200], y)
        assert holdout(model, strings[1200:], np.zeros(2800)).n_samples == 2800
        for form in (np.array, pd.Series, pd.DataFrame):
            with refused():
                holdout(model, form(strings[:1200]), y)


def test_new_draws_of_deduplicated_rows_need_the_users_word(random):
    cells = random.integers(6, size=(3000, 4))
    distinct = np.unique(cells[:2000], axis=0)
    model = dbl.KNNClassifier().fit(distinct, distinct[:, 0])
    with pytest.raises(ValueError, match="allow_repeats=True"):
        holdout(model, cells[2000:], cells[2000:, 0])
    assert holdout(model, cells[2000:], cells[2000:, 0], allow_repeats=True).n_samples == 1000


def padded_series(rows):
    return np.pad(rows, [(0, 0), (0, 3)], mode="edge")


@pytest.mark.parametrize(
    ("metric", "width", "respell"),
    [
        ("cosine", 30, normalize),
        ("cosine", 30, lambda rows: sparse.csr_array(normalize(rows))),
        ("cosine", 2, normalize),
        ("haversine", 2, lambda places: np.c_[places[:, 0], places[:, 1] % (2 * np.pi)]),
        ("dtw", 6, padded_series),
    ],
)
@pytest.mark.parametrize("kind", [dbl.KNNClassifier, dbl.KNRClassifier])
def test_what_the_metric_ignores_hides_no_copy(metric, width, respell, kind, random):
    rows, coins = random.uniform(-1, 1, (600, width)), random.integers(2, size=600)
    model, copies = kind(n_neighbors=1, metric=metric, random_state=0), respell(rows)
    with refused():
        holdout(model.fit(rows, coins), copies, coins)
    both = [*rows, *(copies.toarray() if sparse.issparse(copies) else copies)]
    assert model.fit(both, np.tile(coins, 2)).certify().bound >= 0.5


@pytest.mark.parametrize(("metric", "centre"), [("cosine", [9] * 6), ("haversine", [1.3, -0.1])])
def test_close_training_rows_are_still_known(metric, centre, random):
    rows, coins = random.normal(centre, 0.01, (3000, len(centre))), random.integers(2, size=3000)
    model = dbl.KNNClassifier(1, metric).fit(rows, coins)
    for some in (rows[:300], rows[:300].round(7)):
        with refused():
            holdout(model, some, coins[:300])


def test_any_candidate_may_know_a_copy(random):
    rows, coins = random.normal(size=(200, 20)), random.integers(2, size=200)
    model = dbl.KNRClassifier(400, 1, metric=["euclidean", "cosine"], random_state=0)
    model.fit(np.vstack([rows * scale for scale in (1, 3, 10, 30)]), np.tile(coins, 4))
    assert model.certify().bound >= 0.5
