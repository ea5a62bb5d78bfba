import json
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracles import assert_exact, assert_same, edit_distance, pairwise
from samples import words
from saved_models import cases, released_file

import dbl
from dbl.metrics import Levenshtein

CHINESE = "".join(map(chr, range(0x4E00, 0x4E00 + 400)))
VARIANTS = [Levenshtein(True), Levenshtein(False, True), Levenshtein(True, True)]


def naive_distance(a, b, metric):
    table = [list(range(len(b) + 1))]
    for i, symbol in enumerate(a, 1):
        above, row = table[-1], [i]
        for j, other in enumerate(b, 1):
            edits = min(above[j] + 1, row[-1] + 1, above[j - 1] + (symbol != other))
            if metric.transpositions and min(i, j) > 1 and (symbol, other) == (b[j - 2], a[i - 2]):
                edits = min(edits, table[-2][j - 2] + 1)
            row.append(edits)
        table.append(row)
    return table[-1][-1] / (max(len(a), len(b), 1) if metric.normalized else 1)


def naive_distances(queries, points, metric):
    return pairwise(queries, points, partial(naive_distance, metric=metric))


def with_swaps(text):
    """Swap the first two of every seven symbols."""
    return "".join(text[i : i + 2][::-1] + text[i + 2 : i + 7] for i in range(0, len(text), 7))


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


@pytest.mark.parametrize("metric", VARIANTS, ids=repr)
@pytest.mark.parametrize(
    ("alphabet", "shortest", "longest", "count"),
    [("abc", 0, 10, 200), ("aé\0😀", 6, 34, 40), ("ab", 62, 68, 8), (CHINESE, 0, 9, 200)],
    ids=["short", "unicode", "two_words", "large_alphabet"],
)
def test_variants_match_the_oracle(simd, metric, alphabet, shortest, longest, count, random):
    points = words(random, count, alphabet, shortest, longest)
    queries = [
        *words(random, 2, alphabet + "z", shortest, longest),
        *map(with_swaps, points[:3]),
        "",
    ]
    assert_exact(points, queries, metric, naive_distances(queries, points, metric), tree=False)


def test_equal_fractions_tie():
    points = ["abxxxxxxx", "abcxyz", "ab", "abx", "abcd", "", "abcxy"]
    index = dbl.Index(points, Levenshtein(normalized=True))
    distances = [1 / 4, 1 / 3, 1 / 3, 2 / 5, 1 / 2, 7 / 9, 1]
    assert_same(index.query(["abc"], 7), ([distances], [[4, 2, 3, 6, 1, 0, 5]]))
    assert_same(index.query([""], 3), ([[0, 1, 1]], [[5, 0, 1]]))
    index = dbl.Index(["abcdefxyz", "abcd"], Levenshtein(normalized=True))
    assert_same(index.query(["abcdef"], 1), ([[1 / 3]], [[0]]))


@pytest.mark.parametrize(
    ("metric", "via", "end"),
    [(VARIANTS[0], "aba", "ba"), (VARIANTS[1], "ba", "bca"), (VARIANTS[2], "ba", "bca")],
)
def test_variants_break_the_triangle_inequality(metric, via, end):
    def distance(a, b):
        return dbl.Index([a], metric).query([b])[0].item()

    assert distance("ab", via) + distance(via, end) < distance("ab", end)
    assert not metric.is_metric
    with pytest.raises(ValueError, match="triangle inequality"):
        dbl.Index(["ab"], metric, "cover_tree")


@pytest.mark.parametrize("name", ["normalized", "transpositions"])
@pytest.mark.parametrize("value", [1, "no", None])
def test_an_option_is_true_or_false(name, value):
    with pytest.raises(TypeError, match=f"{name} must be True or False, got {value!r}"):
        Levenshtein(**{name: value})


@pytest.mark.parametrize("metric", [*VARIANTS, Levenshtein(np.True_, np.False_)], ids=repr)
@pytest.mark.parametrize("kind", [dbl.KNNClassifier, dbl.KNRClassifier, dbl.KNRRegressor])
def test_a_model_keeps_its_variant_in_a_file(kind, metric, random, tmp_path):
    texts, queries = words(random, 60), words(random, 30)
    model = kind(metric=metric, random_state=0).fit(texts, [len(text) // 5 for text in texts])
    model.save(tmp_path / "model.npz")
    loaded = dbl.load(tmp_path / "model.npz")
    assert loaded.metric == metric
    np.testing.assert_array_equal(loaded.predict(queries), model.predict(queries))


@pytest.mark.parametrize("is_candidate", [False, True])
def test_version_1_had_the_plain_distance_among_its_parameters(is_candidate, tmp_path):
    with np.load(released_file("strings", 1)) as file:
        arrays = dict(file)
    header = json.loads(arrays["header"].tobytes())
    old = {"type": "metric", "value": {"type": "Levenshtein"}}
    header["model"]["parameters"]["metric"] = (
        {"type": "list", "value": [old]} if is_candidate else old
    )
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez(tmp_path / "model.npz", **arrays)
    model, texts = dbl.load(tmp_path / "model.npz"), cases()["strings"][1]
    assert model.metric == ([Levenshtein()] if is_candidate else Levenshtein())
    assert model.metric_ == Levenshtein()
    expected = dbl.load(released_file("strings", 1)).predict(texts)
    np.testing.assert_array_equal(model.predict(texts), expected)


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
