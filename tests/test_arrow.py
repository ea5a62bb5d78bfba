"""Arrow's containers behave as those of pandas do."""

import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from samples import blobs, words
from sklearn.base import clone

import dbl
from dbl._inputs.rows import take_rows

# As for pandas, a y that is a table of one column warns.
pytestmark = pytest.mark.filterwarnings("ignore:A column-vector y")
NAMES, DIGITS = list("abcd"), list("0123456789")
STRING_TYPES = [
    pa.string(),
    pa.large_string(),
    pa.string_view(),
    pa.dictionary(pa.int32(), pa.string()),
]
ESTIMATORS = [
    dbl.KNRClassifier(random_state=0),
    dbl.KNRRegressor(parliament="random", random_state=0),
    dbl.KNNClassifier(),
    dbl.KNRClassifier(metric=[dbl.metrics.standardized(), "manhattan"], random_state=0),
    dbl.margins.Winnow(random_state=0),
    dbl.RandomProjection(3, random_state=0),
]
CERTIFIED = dbl.Certified(dbl.KNRClassifier(parliament="random", random_state=0), random_state=0)


def chunked(values, kind=None):
    return pa.chunked_array([pa.array(values[:7], kind), pa.array(values[7:], kind)])


def one_column(values, kind=None):
    return pa.table({"only": chunked(values, kind)})


def table(frame):
    return pa.table({name: chunked(frame[name].to_numpy()) for name in frame})


def saved(model):
    file = io.BytesIO()
    model.save(file)
    return file.getvalue()


def answers(model, X):
    return model.transform(X) if hasattr(model, "transform") else model.predict(X)


@pytest.mark.parametrize("container", [table, pa.RecordBatch.from_pandas])
@pytest.mark.parametrize("model", [*ESTIMATORS, CERTIFIED], ids=lambda model: type(model).__name__)
def test_a_table_gives_the_very_file_that_a_frame_does(model, container):
    X, y = blobs(200)
    frame = pd.DataFrame(np.abs(X), columns=NAMES).astype({"b": "f4", "c": int})
    expected, found = clone(model).fit(frame, y), clone(model).fit(container(frame), chunked(y))
    assert saved(found) == saved(expected)
    assert b"pyarrow" not in pickle.dumps(found)
    assert found.feature_names_in_.tolist() == NAMES
    np.testing.assert_array_equal(answers(found, container(frame)), answers(expected, frame))
    with pytest.raises(ValueError, match="same order"):
        answers(found, container(frame[NAMES[::-1]]))


def test_an_index_knows_the_names_and_holds_no_table():
    frame = pd.DataFrame(blobs(50)[0], columns=NAMES)
    index = dbl.Index(pa.RecordBatch.from_pandas(frame))
    assert b"pyarrow" not in pickle.dumps(index)
    assert index.query(table(frame))[1].ravel().tolist() == list(range(50))
    with pytest.raises(ValueError, match="same order"):
        index.query(table(frame[NAMES[::-1]]))


def test_only_frames_have_column_names():
    rows = pd.Series([np.zeros(2), np.ones(2)], index=["columns", "rows"])
    assert dbl.Index(rows).query([[1, 1]])[1] == 1


@pytest.mark.parametrize("container", [pa.array, chunked, one_column])
@pytest.mark.parametrize("kind", STRING_TYPES, ids=str)
@pytest.mark.parametrize(
    "model",
    [CERTIFIED.estimator, CERTIFIED],
    ids=["plain", "certified"],
)
def test_strings_are_points_labels_and_groups(model, kind, container, random):
    X, groups = words(random, 120), [f"group {row // 3}" for row in range(120)]
    y, weights = [str(len(word) % 2) for word in X], random.random(120)
    arrow_X, arrow_y, arrow_groups = (container(values, kind) for values in (X, y, groups))
    X = arrow_X.to_pandas()
    expected, found = clone(model).fit(X, y, sample_weight=weights, groups=groups), clone(model)
    found.fit(arrow_X, arrow_y, sample_weight=container(weights), groups=arrow_groups)
    np.testing.assert_array_equal(found.predict_proba(arrow_X), expected.predict_proba(X))
    assert found.certify() == expected.certify()
    assert saved(found) == saved(expected)
    knn = dbl.KNNClassifier(metric="levenshtein")
    assert knn.fit(arrow_X, arrow_y).score(arrow_X, arrow_y) == clone(knn).fit(X, y).score(X, y)
    assert not dbl.Index(arrow_X, "levenshtein").query(arrow_X)[0].any()


@pytest.mark.parametrize("container", [pa.array, chunked, one_column])
@pytest.mark.parametrize(
    "kind",
    [pa.list_(pa.float64()), pa.large_list(pa.float64()), pa.list_(pa.float64(), 4)],
    ids=str,
)
def test_a_list_column_holds_rows(kind, container):
    X, y = blobs(100)
    vectors = container(X.tolist(), kind)
    function = dbl.KNNClassifier(metric=lambda a, b: np.abs(a - b).sum())
    for model in (*ESTIMATORS, function):
        expected = answers(clone(model).fit(X, y), X)
        np.testing.assert_array_equal(answers(clone(model).fit(vectors, y), vectors), expected)
    regressor = dbl.KNRRegressor(parliament="random", random_state=0)
    expected = clone(regressor).fit(X, X).predict(X)
    np.testing.assert_array_equal(regressor.fit(X, vectors).predict(X), expected)


def test_soft_labels_and_a_parliament_may_be_tables():
    X, y = blobs(100)
    frame, soft = pd.DataFrame(X, columns=NAMES), pd.DataFrame(np.eye(3)[y], columns=list("xyz"))
    expected = dbl.KNRClassifier(parliament=frame[:9], random_state=0).fit(frame, soft)
    found = dbl.KNRClassifier(parliament=table(frame)[:9], random_state=0)
    assert saved(found.fit(table(frame), table(soft))) == saved(expected)
    assert found.classes_.tolist() == list("xyz")


@pytest.mark.parametrize("container", [pa.array, chunked, one_column])
@pytest.mark.parametrize("kind", STRING_TYPES, ids=str)
def test_a_null_is_never_taken_for_a_value(kind, container):
    values = container(["a", "b", None] + ["a", "b"] * 4, kind)
    X, y = np.arange(11.0)[:, None], np.arange(11) % 2
    for name, arguments in [("X", (values, y)), ("y", (X, values))]:
        with pytest.raises(ValueError, match=rf"{name}\[2\] is None"):
            dbl.KNRClassifier().fit(*arguments)
    with pytest.raises(ValueError, match=r"groups\[2\] is None"):
        dbl.KNRClassifier().fit(X, y, groups=values)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pa.array([1, None]), r"points\[1, 1\] is NaN"),
        (pa.array([1, None]).dictionary_encode(), r"points\[1, 1\] is NaN"),
        (pa.array(["x", "y"]), r"its columns \['b'\] are not"),
        (pa.array([1, 2], pa.timestamp("ns")), r"its columns \['b'\] are not"),
    ],
)
def test_a_bad_column_is_named(column, message):
    with pytest.raises((TypeError, ValueError), match=message):
        dbl.Index(pa.table({"a": [0.5, 1.5], "b": column}))


@pytest.mark.parametrize(
    "container",
    [
        list,
        np.array,
        pl.Series,
        pd.Index,
        pa.array,
        chunked,
        one_column,
        lambda values: one_column(values, pa.string_view()),
        lambda values: pd.Series(values, index=values[::-1]),
        lambda values: pl.DataFrame({"only": values}),
        lambda values: pa.record_batch({"only": values}),
    ],
)
@pytest.mark.parametrize("rows", [np.array([8, 0, 8]), np.empty(0, np.int64), slice(2, 9)])
def test_rows_are_taken_by_position_and_keep_their_container(container, rows):
    data = container(DIGITS)
    taken = take_rows(data, rows)
    assert type(taken) is type(data)
    assert np.asarray(taken).ravel().tolist() == np.array(DIGITS)[rows].tolist()
