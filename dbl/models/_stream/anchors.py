"""Stand-ins for rows that a model learned from, but that are gone.

``fit`` keeps no rows, and nor does a file. Descent on a new class alone would undo all the rest. So
rows are made up from what the model knows of the old ones, and given the model's own answers.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from dbl._blas import one_thread
from dbl._core import Reading
from dbl._inputs.matrices import as_dense
from dbl._model.embedding import Embedding
from dbl._model.encoder import Encoder
from dbl._model.novelty import NoveltyScore
from dbl._search import euclidean_nearest
from dbl._types import Floats, Points, Singles
from dbl.models._descent.lessons import Lesson
from dbl.models._descent.parliament import ParliamentStudent
from dbl.models._descent.student import Student
from dbl.models._stream.rows import StreamRows

MOST_ANCHORS, MOST_VALUES, FEWEST_ANCHORS, MOST_SHOWN = 2**15, 2**22, 1024, 4096
JITTER = 4
"""An anchor lies up to so many times as far from its representative as the next one does."""
PULL = 0.3
"""An anchor moves up to this share of the way to a new row near it. The old rows reached further
towards a new class than any summary of them does."""


def make_anchors(
    student: Student,
    novelty: NoveltyScore | None,
    examples: StreamRows,
    weight: float,
    random: np.random.Generator,
    threads: int,
) -> Lesson:
    """Return anchors of this total weight. The examples are new rows, whose truth is not used."""
    shown = student.features(examples.points[examples.priorities.argsort()[:MOST_SHOWN]], threads)
    width = max(1 + shown.size // shown.shape[0], student.model.n_outputs)
    count = max(min(MOST_ANCHORS, MOST_VALUES // width), FEWEST_ANCHORS)
    embedding = student.model.embedding
    if embedding is None:
        features = np.zeros((count, shown.shape[1]), np.float32)
    else:
        like = examples.points[random.integers(len(examples), size=count)]
        features = _plausible_features(embedding, novelty, like, random, threads)
    if isinstance(student, ParliamentStudent) and not sparse.issparse(features):
        features = _near_representatives(student, features, random, threads)
    images, queries = student.images(shown, threads), student.images(features, threads)
    near = euclidean_nearest(images, queries, min(8, len(images)), threads)[1]
    goals = shown[near[np.arange(count), random.integers(near.shape[1], size=count)]]
    features = features + sparse.diags_array(PULL * random.random(count, "f4")) @ (goals - features)
    features = features.sorted_indices() if sparse.issparse(features) else features
    truth = examples.truth.with_values(student.values(features, threads))
    return Lesson(features, truth, np.full(count, weight / count))


def _plausible_features(
    embedding: Embedding,
    novelty: NoveltyScore | None,
    like: Points,
    random: np.random.Generator,
    threads: int,
) -> Points:
    """Take numbers from the outline of the training rows, and any other features at random."""
    encoder, count = embedding.encoder, like.shape[0]
    numbers = _around_outline(novelty, count, random) if novelty and novelty.outline else None
    if encoder is not None:
        rows = _with_random_keys(encoder, encoder.apply(like), numbers, random)
    else:
        rows = like if numbers is None else numbers
    features = replace(embedding, encoder=None).features(rows).matrix(np.arange(count), threads)
    if encoder is not None or numbers is not None:
        return features
    if not sparse.issparse(features):  # a file of format version 1 has no outline
        return random.permuted(features, axis=0)
    return _with_columns(features, random.integers(features.shape[1], size=features.nnz))


def _around_outline(novelty: Any, count: int, random: np.random.Generator) -> Floats:
    """Return rows as far from the outline's centres as training rows were, in like directions."""
    outline, curve = novelty.outline, novelty.curves[0]
    centres, starts, ends = outline.centres[random.integers(len(outline.centres), size=(3, count))]
    steps = starts - ends
    lengths = np.interp(random.exponential(size=count).clip(max=3), curve.surprises, curve.values)
    steps *= (lengths / np.linalg.norm(steps, axis=1).clip(min=1e-30))[:, None]
    with np.errstate(over="ignore"):
        rows: Floats = outline.scaling.centres + (centres + steps) / outline.scaling.scales
    return np.nan_to_num(rows)


def _with_random_keys(
    encoder: Encoder, like: Any, numbers: Floats | None, random: np.random.Generator
) -> Any:
    """Move each feature to another of its part. The parts that read a number read ``numbers``."""
    columns, reads_number = like.indices.copy(), np.zeros(like.shape[1], bool)
    for _, reading, span in encoder.spans():
        reads_number[span] = numbers is not None and reading in (Reading.number, Reading.exact)
        # The weight of an n-gram is 1 less the logarithm of the share of the rows that had it.
        chances = np.exp(-encoder.weights[span].astype(np.float64))
        is_inside = (like.indices >= span.start) & (like.indices < span.stop)
        drawn = random.choice(len(chances), np.count_nonzero(is_inside), p=chances / chances.sum())
        columns[is_inside] = span.start + drawn
    rows = _with_columns(like, columns).multiply(~reads_number)
    rows = rows if numbers is None else rows + encoder.apply(numbers).multiply(reads_number)
    rows = sparse.csr_array(rows)
    rows.eliminate_zeros()
    return rows.sorted_indices()


def _with_columns(rows: Any, columns: Any) -> Any:
    moved = sparse.csr_array((rows.data.copy(), columns, rows.indptr.copy()), rows.shape)
    moved.sum_duplicates()
    return moved


def _near_representatives(
    student: ParliamentStudent, features: Singles, random: np.random.Generator, threads: int
) -> Singles:
    """Move each row as little as brings its image near a representative, where old rows were."""
    positions, embedding = student.positions, student.model.embedding
    spacings = euclidean_nearest(positions, positions, min(2, len(positions)), threads)[0][:, -1:]
    seats = random.integers(len(positions), size=len(features))
    noise = random.standard_normal((len(seats), positions.shape[1])) / positions.shape[1] ** 0.5
    images = positions[seats] + JITTER * random.random((len(seats), 1)) * spacings[seats] * noise
    if embedding is None or embedding.factor is None:
        return np.asarray(images, np.float32)
    with one_thread():
        inverse = np.linalg.pinv(as_dense(embedding.factor)[:, : embedding.rank], 1e-3)
        moves = (images - student.images(features, threads)) @ inverse
    return np.asarray(features + moves, np.float32)
