"""Explanations, novelty and drift."""

import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from samples import as_records, blobs, customers, words
from saved_models import cases, fitted
from scipy import sparse, special, stats
from scipy.spatial.distance import cdist
from sklearn.base import is_classifier

import dbl

NAMES = [name for name, case in cases().items() if hasattr(case[0], "explain")]


@pytest.mark.parametrize("name", NAMES)
def test_the_parts_add_up_to_the_prediction(name):
    model, X = fitted(name)
    whole, few = model.explain(X, model.n_neighbors_), model.explain(X, 1)
    np.testing.assert_array_equal(whole.predictions, model.predict(X))
    expected = model.predict_proba(X) if is_classifier(model) else model.predict(X)
    is_reached = whole.distances[:, 0] < np.inf
    totals = whole.parts.sum(axis=1) + whole.linear
    for sums, rows in [(totals, is_reached), (few.parts[:, 0] + few.others + few.linear, ...)]:
        found = special.softmax(sums, axis=1) if whole.is_softmax else sums
        # A prediction is clipped to the range of the targets, which its parts are not.
        is_close = np.isclose(found, expected.reshape(found.shape), 1e-3, 1e-3)[rows]
        assert is_close.mean() >= (1 if is_classifier(model) or rows is ... else 0.9)
    np.testing.assert_allclose(whole.shares.sum(axis=1), is_reached)
    np.testing.assert_allclose(whole.listed_share, is_reached, atol=1e-5)
    assert (whole.distances[:, 1:] >= whole.distances[:, :-1]).all()
    assert whole.rows.min() >= 0
    assert not np.isin(whole.rows, model.holdout_indices_).any()


@pytest.mark.parametrize("kind", [dbl.KNRClassifier, dbl.KNRRegressor])
def test_a_committee_lists_its_nearest_with_their_shares(kind, simd):
    frame, scores = customers(300)
    model = kind(random_state=0).fit(frame, scores > 0)
    chambers, points = model.chambers_, model.transform(frame)
    rank, distances = points.shape[1] // (chambers[-1] + 1), []
    for chamber in np.unique(chambers):
        inside = slice(chamber * rank, (chamber + 1) * rank)
        distances.append(
            cdist(points[:, inside], model.representatives_[chambers == chamber, inside])
        )
    weights = [(1 + each**2) ** -4 for each in distances]
    shares = np.hstack([each / each.sum(1, keepdims=True) for each in weights]) / len(weights)
    distances, found = np.hstack(distances), model.explain(frame)
    assert len(weights) > 1
    np.testing.assert_allclose(found.distances, np.sort(distances)[:, :5], atol=2e-3)
    listed = (np.take_along_axis(each, found.representatives, 1) for each in (distances, shares))
    np.testing.assert_allclose(found.distances, next(listed), 1e-4)
    np.testing.assert_allclose(found.shares * found.listed_share[:, None], next(listed), 1e-3)
    np.testing.assert_array_equal(model.explain(frame[7:8]).shares, found.shares[7:8])
    if kind is dbl.KNRRegressor:
        scales = model._predictions_and_scales(frame)[1]
        np.testing.assert_allclose(scales, shares @ model._reference.scale.misses[:-1], 1e-3)


def test_a_parliaments_scale_is_its_mean_miss_and_its_spread():
    X, _ = blobs(600)
    model = dbl.KNRRegressor(40, random_state=0).fit(X, np.c_[X[:, 0] * X[:, 1], X[:, 2]])
    found, (misses, gain) = model.explain(X), model._reference.scale
    labels = model.label_matrix_[found.representatives]
    offsets = labels - found.parts.sum(axis=1, keepdims=True)
    spreads = np.sqrt(np.einsum("nk,nkc->n", found.shares, offsets**2))
    expected = np.sum(found.shares * misses[found.representatives], axis=1) + gain * spreads
    assert gain > 0
    np.testing.assert_allclose(model._predictions_and_scales(X)[1], expected, 1e-6)


def test_a_representative_that_is_a_row_stands_for_itself(random):
    texts = words(random, 300, "abcd", 4, 9)
    for parliament in ("learned", "random"):
        model = dbl.KNRClassifier(30, metric="levenshtein", parliament=parliament, random_state=0)
        found = model.fit(texts, [text.count("a") > 1 for text in texts]).explain(texts)
        assert (np.array(texts)[found.rows] == model.representatives_[found.representatives]).all()


@pytest.mark.parametrize("settings", [{}, {"n_representatives": 60}, {"parliament": "kmeans"}])
def test_the_first_row_has_the_predicted_class_and_some_weight(settings):
    (X, y), (new, _) = blobs(1500, 12, 12), blobs(500, 12, 12, seed=1)
    weights = np.arange(1500) % 2
    model = dbl.KNRClassifier(random_state=0, **settings).fit(X, y, weights)
    assert np.mean(y[model.explain(new).rows[:, 0]] == model.predict(new)) > 0.75
    assert weights[model.explain(new).rows].all()
    model.partial_fit(new[:1], [5], classes=[-1])
    assert np.mean(y[model.explain(new).rows[:, 0]] == model.predict(new)) > 0.75
    assert "Predicted" in str(model.explain(new))


def test_users_text_stays_text():
    nasty = ["<script>$x$\n\x1b[0m", "b&\\frac{"]
    frame = pd.DataFrame({"<i>": np.arange(200.0), "note": nasty * 100})
    model = dbl.KNRClassifier(random_state=0).fit(frame, nasty * 100)
    found = model.explain(frame[:7], examples=frame)
    page = found._repr_html_()
    assert all(text not in page for text in ("<script>", "<i>", "$x$", "\x1b"))
    assert "&lt;script&gt;" in page
    assert "note=<script>$x$\\n\\x1b[0m" in str(found)
    assert str(found).endswith("2 more predictions; index the explanation to see them.")
    for row in (0, 1):
        ax = dbl.plot.explanation(found, row, ax=Figure().subplots())
        ax.figure.savefig(io.BytesIO(), format="svg")
        widths = [bar.get_width() for bar in ax.patches]
        assert sum(widths) == pytest.approx(np.ptp(found.totals[row]))
    assert b"note" not in pickle.dumps(found)


def test_examples_come_in_any_container():
    X, y = blobs(200)
    model, frame = (
        dbl.KNRClassifier(20, random_state=0).fit(X, y),
        pd.DataFrame(X, columns=[*"abcd"]),
    )
    row = model.explain(X[:1]).rows[0, 0]
    for examples in [
        X,
        X.tolist(),
        X[:, 0],
        sparse.coo_array(X),
        frame.set_axis(range(200, 0, -1)),
        pd.DataFrame(X),
        frame.a,
        pl.from_pandas(frame),
        pa.table(frame),
        as_records(frame.map("{:.6g}".format)),
    ]:
        assert f"{X[row, 0]:.6g}" in str(model.explain(X[:1], examples=examples))
    with pytest.raises(ValueError, match="too few"):
        model.explain(X, examples=X[:5])
    with pytest.raises(ValueError, match="only 16 neighbours"):
        model.explain(X, 17)


def test_an_explanation_is_indexed_by_rows():
    model, X = fitted("table_regressor")
    found = model.explain(X)
    for rows, places in [(3, [3]), (-1, [119]), (slice(2, 4), [2, 3]), ([5, 1], [5, 1])]:
        np.testing.assert_allclose(found[rows].parts, found.parts[places])
    assert len(found) == len(list(found)) == 120
    assert len(model.explain(X[:0])) == len(model.explain(X[:0]).parts) == 0


@pytest.fixture(scope="module", params=[dbl.KNRClassifier, dbl.KNRRegressor])
def on_customers(request):
    frame, scores = customers(4000)
    frame["constant"] = 7.0
    return request.param(random_state=0).fit(frame[:3000], scores[:3000] > 0), frame[3000:]


def test_ordinary_rows_have_uniform_p_values(on_customers):
    model, frame = on_customers
    assert stats.kstest(model.novelty(frame), "uniform").statistic < 0.12
    assert model.is_novel(frame, 0.1).mean() < 0.11
    assert not dbl.DriftMonitor(model).update(frame)
    p_values = model.novelty(frame[:9])
    for same in (as_records(frame[:9]), pl.from_pandas(frame[:9])):
        np.testing.assert_array_equal(model.novelty(same), p_values)


@pytest.mark.parametrize(
    "change",
    [{"noise": 40.0}, {"noise": np.nan}, {"age": 1e300}, {"plan": "Unheard"}, {"constant": 70.0}],
    ids=str,
)
def test_one_strange_column_is_enough_even_if_the_model_ignores_it(on_customers, change):
    model, frame = on_customers
    assert np.median(model.novelty(frame.assign(**change))) < 0.03
    monitor = dbl.DriftMonitor(model)
    assert monitor.update(frame.assign(**change))
    assert monitor.alarm_at < 20


def test_strange_strings_and_nodes_are_novel(random):
    texts = words(random, 600, "abcd", 6, 12)
    labels = ["ab" in text for text in texts]
    for metric in ("auto", "levenshtein"):
        model = dbl.KNRClassifier(metric=metric, random_state=0).fit(texts, labels)
        assert model.novelty(words(random, 50, "wxyz", 9, 12)).max() < 0.2
    path = sparse.diags_array(1.0 * (np.arange(599) < 590), offsets=1).toarray()
    model = dbl.KNRRegressor(metric=dbl.metrics.ShortestPath(path), random_state=0)
    assert model.fit(np.arange(590), np.arange(590) / 9).novelty([595]) == pytest.approx(1 / 60)
    assert "None in reach" in str(model.explain([595]))


def test_novelty_does_not_depend_on_the_container():
    X, y = blobs(400)
    with_gaps = np.where(X > 3, np.nan, X)
    for rows, same in [(with_gaps, pd.DataFrame(with_gaps)), (X, sparse.csr_array(X))]:
        expected = dbl.KNRClassifier(random_state=0).fit(rows, y).novelty(rows)
        model = dbl.KNRClassifier(random_state=0).fit(same, y)
        np.testing.assert_array_equal(model.novelty(same), expected)


@pytest.mark.parametrize("kind", [dbl.KNRClassifier, dbl.KNRRegressor])
def test_held_out_rows_change_nothing_that_scores_them(kind):
    X, y = blobs(400)
    first = kind(random_state=0).fit(X, y)
    held = first.holdout_indices_
    X[held], y[held] = 9 * X[held], y[held][::-1]
    assert pickle.dumps(kind(random_state=0).fit(X, y)._reference) == pickle.dumps(first._reference)


def test_a_drift_monitor_keeps_its_model_and_asks_for_groups():
    X, y = blobs(1200)
    model = dbl.KNRClassifier(20, random_state=0).fit(
        X[:1000], y[:1000], groups=np.arange(1000) // 2
    )
    monitor = dbl.DriftMonitor(model)
    model.fit(X + 50, y)
    assert not monitor.update(X[1000:], groups=np.arange(200) // 2)
    with pytest.raises(ValueError, match="groups"):
        monitor.update(X[1000:])
