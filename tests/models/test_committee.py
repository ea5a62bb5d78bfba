"""The committee and its encoder, against slow and obvious versions of both."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import blobs, customers, words
from scipy import special

import dbl
from dbl._core import Reading
from dbl._inputs.strings import fold, folding_table
from dbl._model.encoder import Encoder, Part, for_encoder
from dbl.metrics._levenshtein import TrimmedLevenshtein
from dbl.models._learning.vocabulary import KeyCounter


def slow_scores(model, rows):
    inner = model._model
    committee, images = inner.committee, inner.embedding.apply(inner.reader._read(rows, "X"), 1)
    rank, n_chambers = committee.positions.shape[1], model.chambers_.max() + 1
    scores = images[:, n_chambers * rank :].astype(float)
    for chamber in range(n_chambers):
        inside, seats = slice(chamber * rank, (chamber + 1) * rank), model.chambers_ == chamber
        offsets = (
            model.transform(rows)[:, None, inside].astype(float)
            - model.representatives_[seats, inside]
        )
        shares = (1 + np.sum(offsets**2, axis=2)) ** -model.sharpness_
        shares /= shares.sum(axis=1, keepdims=True)
        labels = committee.labels[seats].reshape(seats.sum(), scores.shape[1], -1)
        scores += shares @ labels[:, :, -1] / n_chambers
        if committee.has_slopes:
            scores += np.einsum("ij,ijt,jct->ic", shares, offsets, labels[:, :, :-1]) / n_chambers
    return scores


@pytest.mark.parametrize("classes", [2, 3, 20])
def test_probabilities_follow_from_the_chambers(classes, simd):
    rows, labels = blobs(600, classes, columns=20)
    model = dbl.KNRClassifier(random_state=0).fit(rows, labels)
    assert model.chambers_.max() == 5
    scores = np.pad(slow_scores(model, rows), [(0, 0), (int(classes == 2), 0)])
    chances = model.predict_proba(rows)
    assert_allclose(chances, special.softmax(scores, axis=1), atol=1e-4)
    assert_array_equal(model.predict(rows), chances.argmax(axis=1))
    assert_array_equal(model.predict_proba(rows[77:78]), chances[77:78])
    assert_allclose(model.label_matrix_.sum(axis=1), np.ones(len(model.representatives_)))


def test_outputs_follow_from_the_chambers_and_stay_in_range(simd):
    frame, scores = customers(400)
    targets = np.c_[np.exp(scores), scores, -np.exp(scores)]
    model = dbl.KNRRegressor(random_state=0).fit(frame, targets)
    link = model._model.labels
    assert np.sign(link.bends).tolist() == [1, 0, -1]
    assert_allclose(model.predict(frame), link.apply(slow_scores(model, frame)), 1e-3, 1e-3)
    far = model.predict(frame.assign(age=1e300, noise=-1e300))
    assert (targets.min(axis=0) <= far).all()
    assert (far <= targets.max(axis=0)).all()


def test_the_threads_change_no_bit():
    frame, scores = customers(500)
    one, two = (dbl.KNRRegressor(random_state=0, n_jobs=n).fit(frame, scores) for n in (1, 2))
    assert_array_equal(one.predict(frame), two.predict(frame))
    assert_array_equal(one.feature_importances_, two.feature_importances_)


@pytest.mark.parametrize("count", [2, 3, 7, 32])
def test_a_curve_interpolates_and_is_flat_beyond_its_knots(count, random):
    knots, heights = np.sort(random.standard_normal(count)), random.standard_normal(count)
    values = np.concatenate([2 * random.standard_normal(200), knots, [-1e308, 1e308, np.nan]])
    encoder = Encoder.of([Part(0, Reading.number, knots)], 1, folding_table())
    expected = np.nan_to_num(np.interp(values, knots, heights))
    assert_allclose(encoder.apply(values[:, None]) @ heights, expected, atol=1e-12)


def test_ngrams_are_those_of_the_folded_text(random):
    texts = np.array(words(random, 60, "aAßS é😀"), object)
    counter = KeyCounter(for_encoder(texts), 0, None, 1, folding_table(), 2**14)
    keys, members = counter.frequent(Reading.ngrams)
    marked = [f"^{fold(text.strip())}^" for text in texts]
    sets = [{text[i : i + n] for i in range(len(text)) for n in range(1, 6)} for text in marked]
    shared = np.array([[len(first & second) for second in sets] for first in sets])
    assert_array_equal((members @ members.T).toarray(), shared)
    features = Encoder.of([Part(0, Reading.ngrams, keys)], 0, folding_table()).apply(texts)
    lengths = np.sqrt(shared.diagonal())
    assert_allclose((features @ features.T).toarray(), shared / np.outer(lengths, lengths))


def marked_words(random):
    texts, labels = words(random, 900, "abcdefgh", 15, 30), random.integers(3, size=900)
    cuts = random.integers(15, size=900)
    marks = np.array(["abba", "dedd", "hgfh"])[labels]
    return [
        text[:at] + mark + text[at:] for text, at, mark in zip(texts, cuts, marks, strict=True)
    ], labels


def symbols_at_places(random):
    texts = words(random, 900, "ACGT", 40, 40)
    return texts, np.array([text[7] in "AG" and text[20] != "T" for text in texts])


@pytest.mark.parametrize("make", [marked_words, symbols_at_places])
def test_strings_are_learned_from_ngrams_or_positions(make, random):
    texts, labels = make(random)
    model = dbl.KNRClassifier(random_state=0).fit(texts[:600], labels[:600])
    assert model.chambers_.max() > 0
    assert model.score(texts[600:], labels[600:]) > 0.95
    as_bytes = [text.encode() for text in texts]
    assert_array_equal(model.predict_proba(as_bytes), model.predict_proba(texts))


def test_edit_distance_wins_where_ngrams_are_blind(random):
    texts = words(random, 500, "aA", 12, 14)
    labels = [text.count("A") > text.count("a") for text in texts]
    assert dbl.KNRClassifier(random_state=0).fit(texts, labels).metric_ == TrimmedLevenshtein()


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_few_further_rows_move_the_labels_alone(n_classes):
    rows, labels = blobs(2040, n_classes, columns=5)
    model = dbl.KNRClassifier(random_state=0).fit(rows[:2000], labels[:2000])
    assert model.chambers_.max() > 0
    more, others = rows[2000:], (labels[2000:] + 1) % n_classes
    images, before = model.transform(more), model.predict_proba(more)[np.arange(40), others]
    model.partial_fit(more, others)
    assert_array_equal(model.transform(more), images)
    assert model.predict_proba(more)[np.arange(40), others].mean() > 1.02 * before.mean()


def test_further_rows_move_a_regressor():
    rows, _ = blobs(2000)
    model = dbl.KNRRegressor(random_state=0).fit(rows[:200], np.exp(rows[:200, 0] / 2))
    later = np.exp(rows[:, 0] / 2) + 1
    assert np.mean(later - model.predict(rows)) > 0.9
    assert abs(np.mean(later - model.partial_fit(rows, later).predict(rows))) < 0.3
