import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracles import assert_exact, assert_same, edit_distance, pairwise
from samples import words

import dbl

CHINESE = "".join(map(chr, range(0x4E00, 0x4E00 + 400)))


@pytest.mark.parametrize(
    ("alphabet", "shortest", "longest", "count"),
    [
        ("abc", 0, 10, 200),
        ("aé\0😀\ud800", 6, 34, 60),
        ("ab", 62, 66, 25),
        ("acgt", 120, 200, 12),
        (CHINESE, 0, 9, 200),
    ],
    ids=["short", "unicode", "one_word", "several_words", "large_alphabet"],
)
def test_strings_match_the_oracle(simd, alphabet, shortest, longest, count, random):
    points = words(random, count, alphabet, shortest, longest)
    queries = [*words(random, 4, alphabet + "z", shortest, longest), points[0][1:], ""]
    assert_exact(points, queries, "levenshtein", pairwise(queries, points, edit_distance))


def test_unusual_symbols_count_once(algorithm):
    points = ["", "é", "e\u0301", "😀", "a\0b", "a\0", "a"]
    index = dbl.Index(points, "levenshtein", algorithm)
    assert_same(index.query(["a"], 7), ([[0, 1, 1, 1, 1, 2, 2]], [[6, 0, 1, 3, 5, 2, 4]]))


def test_bytes_are_compared_as_bytes(algorithm):
    index = dbl.Index(["é".encode(), b"\xff\0"], "levenshtein", algorithm)
    assert_same(index.query([b"\xff"], 2), ([[1, 2]], [[1, 0]]))


@pytest.mark.parametrize("length", [255, 256, 257, 70_000])
def test_long_distances_do_not_wrap_around(length, algorithm):
    index = dbl.Index(["a" * length, "b"], "levenshtein", algorithm)
    assert_same(index.query(["b" * length], 2), ([[length - 1, length]], [[1, 0]]))
    assert_same(index.query([""], 2), ([[1, length]], [[1, 0]]))


@pytest.mark.parametrize(
    "container",
    [
        tuple,
        np.array,
        lambda items: np.array(items, ">U5"),
        lambda items: np.array(items, np.dtypes.StringDType()),
        lambda items: [[item] for item in items],
        lambda items: pd.Series(items, index=[7, 5, 3]),
        lambda items: pd.Series(items, dtype="category"),
        lambda items: pd.DataFrame({"name": items}),
        pl.Series,
        lambda items: pl.DataFrame({"name": items}),
    ],
)
def test_containers(container):
    items = container(["cat", "dog", "bird"])
    assert_same(dbl.Index(items, "levenshtein").query(items), ([[0]] * 3, [[0], [1], [2]]))
    model = dbl.KNRClassifier(random_state=0).fit(items, [0, 1, 2])
    assert list(model.predict(["cot", "birds"])) == [0, 2]


@pytest.mark.parametrize(
    ("queries", "error", "message"),
    [
        ("cat", TypeError, r"single string; pass a list .* \['cat'\]"),
        (7, TypeError, "must be a sequence .* int"),
        ({"cat"}, TypeError, "must be a sequence .* set"),
        (["cat", None], ValueError, r"queries\[1\] is None"),
        (pd.Series(["cat", None]), ValueError, r"queries\[1\] is (NaN|None)"),
        (["cat", b"dog"], ValueError, r"queries\[1\] is b'dog'"),
        ([b"cat"], ValueError, "queries has bytes values, but the index has str values"),
        ([["a", "b"]], ValueError, "one value for each row"),
    ],
)
def test_bad_strings(queries, error, message):
    with pytest.raises(error, match=message):
        dbl.Index(["cat"], "levenshtein").query(queries)


def test_strings_under_the_default_metric():
    with pytest.raises(ValueError, match="use metric='levenshtein'"):
        dbl.Index(["1", "2"])
