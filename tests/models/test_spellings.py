"""The default model reads a text alike in any letter case and any Unicode normal form."""

import io
import pickle
from unicodedata import normalize

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from samples import words

import dbl
from dbl._inputs.strings import fold, folding_for, text_keys
from dbl.metrics import Levenshtein
from dbl.metrics._levenshtein import FoldedLevenshtein, TrimmedLevenshtein

TOWNS = [
    "Zürich",
    "Genève",
    "İzmir",
    "Huế",
    "ᾂσμα",
    "Großenhain",
    "서울",
    "강릉",
    "ガマゴオリ",
    "Bern",
]


def respelled(text):
    return [normalize("NFD", text), normalize("NFC", text.upper()), f" {text.casefold()}\n"]


def test_every_letter_has_one_key_in_all_its_forms():
    letters = [
        chr(code) for code in range(0x21, 0x2FA20) if normalize("NFD", chr(code)) != chr(code)
    ]
    keys = text_keys(np.array(letters, object))
    for form in ("NFD", "NFC"):
        assert_array_equal(
            text_keys(np.array([normalize(form, own) for own in letters], object)), keys
        )
    assert len(set(keys)) == len({fold(own).strip() for own in letters})


def test_a_category_is_known_in_every_spelling(random):
    towns = random.choice(TOWNS, 500)
    frame = pd.DataFrame({"town": towns, "size": random.random(500)})
    model = dbl.KNRClassifier(random_state=0).fit(frame, towns)
    for town in TOWNS:
        rows = [{"town": own, "size": 0.5} for own in respelled(town)]
        assert model.predict(rows).tolist() == [town] * 3


@pytest.mark.parametrize("settings", [{}, {"n_representatives": 30}], ids=str)
def test_strings_give_the_same_answers_in_every_spelling(settings, random):
    texts = [own.title() for own in words(random, 300, "abcé강", 6, 9)]
    model = dbl.KNRClassifier(random_state=0, **settings)
    model.fit(texts, [fold(text).count("a") > 1 for text in texts]).save(file := io.BytesIO())
    queries = [*texts[:40], "Åbça"]
    for copy in (model, dbl.load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(model))):
        assert copy.metric_ == model.metric_
        for spellings in zip(*map(respelled, queries), strict=True):
            assert_array_equal(copy.predict_proba(list(spellings)), model.predict_proba(queries))


@pytest.mark.parametrize("kind", [str, str.encode])
def test_sequences_in_lower_case_meet_their_representatives(kind, random):
    texts = list(map(kind, words(random, 200, "ACGT", 20, 24)))
    model = dbl.KNRClassifier(40, random_state=0).fit(texts, np.arange(200) % 2)
    assert set(model.representatives_) <= set(texts)
    assert_array_equal(
        model.predict_proba([own.lower() for own in texts]), model.predict_proba(texts)
    )
    with pytest.raises(ValueError, match="fitted on these rows"):
        dbl.bounds.holdout(model, [own.lower() for own in texts], np.arange(200) % 2)


def test_the_folded_distance_is_that_of_the_folded_strings(algorithm, random):
    points, queries = (words(random, count, "aAéÉeß ", 0, 9) for count in (200, 50))
    found = dbl.Index(points, FoldedLevenshtein(folding_for(points)), algorithm).query(queries, 5)
    plain = [[fold(own.strip()) for own in texts] for texts in (points, queries)]
    assert_array_equal(found, dbl.Index(plain[0], Levenshtein()).query(plain[1], 5))


def test_bytes_beyond_ascii_stay_apart():
    X = ["voilà".encode(), "voilÅ".encode()] * 100
    assert dbl.KNRClassifier(16, 1, random_state=0).fit(X, [0, 1] * 100).score(X[:2], [0, 1]) == 1


@pytest.mark.parametrize("settings", [{}, {"parliament": "random", "holdout": 0}], ids=str)
@pytest.mark.parametrize("kind", ["strings", "series"])
def test_copies_count_as_the_winning_metric_sees_them(kind, settings, random):
    """Another candidate reads the rows, and tells the copies apart."""
    if kind == "strings":
        texts, loser = words(random, 300, "abcdefgh", 12, 12), Levenshtein()
        X = [*texts, *map(str.upper, texts), *map(str.title, texts)]
        winner = FoldedLevenshtein(folding_for(X))
    else:
        rows, loser, winner = random.standard_normal((300, 12)), lambda a, b: 1, "dtw"
        X = [np.pad(row, (0, steps), "edge") for steps in range(3) for row in rows]
    candidates = [dbl.metrics.Fitted(lambda X, y: loser, share=0.05), winner]
    model = dbl.KNRClassifier(300, 1, metric=candidates, random_state=0, **settings)
    model.fit(X, np.tile(random.integers(2, size=300), 3))
    assert model.metric_index_ == 1
    assert model.certify().bound > 0.5
    assert model.certify().n_repeats > 0


@pytest.mark.parametrize("holdout", [0, 0.2])
def test_the_winner_reads_the_rows_as_they_were_given(holdout, random):
    places = random.uniform([-1, 0], [1, 3], (400, 2))
    is_east = places[:, 1] > 1.5
    places[::2, 1] -= 2 * np.pi
    settings = {"parliament": "random", "holdout": holdout, "random_state": 0}
    model = dbl.KNRClassifier(8, 1, metric=["dtw", "haversine"], **settings).fit(places, is_east)
    assert model.metric_index_ == 1
    assert model.certify().bound < 0.4


def test_copies_count_by_value_when_a_function_has_read_them_as_text(random):
    rows = random.uniform(1, 9, (60, 4)).round(3)
    cells = [[f"{value:.{digits}f}" for value in row] for digits in range(3, 11) for row in rows]
    X, y = pd.DataFrame(cells, dtype=object), np.tile(random.integers(2, size=60), 8)
    model = dbl.KNRClassifier(120, 1, metric=[lambda a, b: 1, "auto"], holdout=0.3, random_state=0)
    assert model.fit(X, y).metric_index_ == 1
    assert model.certify().bound > 0.5


def rays(random):
    rows = np.outer(random.uniform(1, 9, 100), [1.0, 2.0, 4.0])
    return np.tile(rows, (4, 1)), np.tile(rows[:, 0] // 0.5 % 2, 4)


def long_numerals(random):
    rows = random.integers(10**15, 9 * 10**15, (100, 3))
    cells = [[f"{value}{'0' * 8}{end}" for value in row] for end in range(4) for row in rows]
    return pd.DataFrame(cells), np.tile(rows[:, 0] > 5 * 10**15, 4)


def padded_numbers(random):
    codes = words(random, 100, "0123456789", 8, 8)
    texts = [code + " " * blanks for blanks in range(4) for code in codes]
    return texts, np.tile([code < "5" for code in codes], 4)


@pytest.mark.parametrize(
    ("rows", "candidates", "winner"),
    [
        (rays, ["cosine", "euclidean"], 1),
        (long_numerals, ["auto", "euclidean"], 1),
        (padded_numbers, [lambda a, b: 1, "auto"], 1),
        (padded_numbers, ["auto", lambda a, b: 1], 0),
    ],
)
def test_a_list_of_metrics_has_the_certificate_of_its_winner(rows, candidates, winner, random):
    X, y = rows(random)
    chosen, named = (
        dbl.KNRClassifier(100, 1, metric=metric, holdout=0.3, random_state=0).fit(X, y)
        for metric in (candidates, candidates[winner])
    )
    assert chosen.metric_index_ == winner
    assert chosen.certify().n_repeats == named.certify().n_repeats > 0
    assert chosen.certify().bound == named.certify().bound


@pytest.mark.parametrize("kind", ["digits", "case", "bytes"])
def test_blanks_hide_no_copy_from_any_certificate_of_edit_distance(kind, random):
    codes = words(random, 150, {"digits": "0123", "case": "aA", "bytes": "aàé"}[kind], 24, 24)
    labels = [code.count("A") > 12 if kind == "case" else code < codes[0] for code in codes]
    spell = str.encode if kind == "bytes" else str
    X, y = [spell(code + " " * blanks) for blanks in range(2) for code in codes], labels * 2
    model = dbl.KNRClassifier(100, 1, holdout=0.3, random_state=0)
    assert dbl.Certified(model, holdout=0.3, random_state=0).fit(X, y).certify().n_repeats > 50
    assert model.fit(X, y).certify().n_repeats > 50
    model.fit(X[: len(codes)], labels)
    with pytest.raises(ValueError, match="fitted on these rows"):
        dbl.bounds.holdout(model, [spell(f"\t{code}") for code in codes], labels)


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8"])
def test_a_no_break_space_makes_no_fresh_bytes(encoding, random):
    texts, y = words(random, 150, "abcd", 12, 12), np.arange(150) % 2
    model = dbl.KNRClassifier(100, 1, random_state=0).fit(list(map(str.encode, texts)), y)
    with pytest.raises(ValueError, match="fitted on these rows"):
        dbl.bounds.holdout(model, [f"{text}\xa0".encode(encoding) for text in texts], y)


def test_letter_case_that_predicts_the_labels_makes_rows_distinct(random):
    X = words(random, 200, "aA", 24, 24)
    model = dbl.KNRClassifier(100, 1, random_state=0).fit(X, [own.count("A") > 12 for own in X])
    assert model.metric_ == TrimmedLevenshtein()
    assert model.certify().n_repeats == 0


@pytest.mark.parametrize("kind", [str, str.encode])
def test_the_trimmed_distance_is_that_of_the_trimmed_strings(kind, algorithm, random):
    texts = [words(random, count, "aAà \t\x1c\xa0", 0, 6) for count in (200, 50)]
    points, queries = (list(map(kind, own)) for own in texts)
    inner, inner_queries = ([kind(text.strip(" \t")) for text in own] for own in texts)
    found = dbl.Index(points, TrimmedLevenshtein(), algorithm).query(queries, 5)
    assert_array_equal(found, dbl.Index(inner, Levenshtein()).query(inner_queries, 5))
    assert TrimmedLevenshtein()._canonical(np.array(points, object)).tolist() == inner
