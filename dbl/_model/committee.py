"""A model of several chambers: small parliaments, each in a learned space of its own."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from dbl import _core
from dbl._caching import cached_property
from dbl._inputs.targets import lengths
from dbl._model.details import NO_SCALE, Details, LocalScale
from dbl._model.embedding import Embedding
from dbl._types import Floats, Integers, Points, Singles
from dbl.metrics import Metric, Minkowski


class Committee(NamedTuple):
    """The chambers, laid end to end. The core's ``ChamberShape`` says what a label is."""

    offsets: Integers
    positions: Singles
    labels: Singles
    has_slopes: bool

    @property
    def n_coordinates(self) -> int:
        """Of all the chambers together. In a row's image the linear term comes after them."""
        return (len(self.offsets) - 1) * int(self.positions.shape[1])

    @property
    def chambers(self) -> Integers:
        """The chamber of each representative."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    @property
    def value_columns(self) -> slice:
        """Those of the labels that are not slopes."""
        rank = self.positions.shape[1]
        return slice(rank, None, rank + 1) if self.has_slopes else slice(None)

    def scores(self, images: Singles, threads: int) -> Singles:
        return _core.committee_scores(self._asdict(), np.ascontiguousarray(images), threads)

    def shares(self, images: Singles, threads: int) -> Singles:
        """Return the membership P: the scores if each representative had one of its own."""
        rank, parts = self.positions.shape[1], []
        for chamber, (first, end) in enumerate(pairwise(self.offsets.tolist())):
            size, inside = end - first, images[:, chamber * rank : (chamber + 1) * rank]
            arrays = (np.array([0, size]), self.positions[first:end], np.eye(size, dtype="f4"))
            parts.append(
                Committee(*arrays, False).scores(np.pad(inside, [(0, 0), (0, size)]), threads)
            )
        return np.hstack(parts) / np.float32(len(parts))


class ClassLink(NamedTuple):
    """From scores to probabilities, by the softmax. Of two classes, the first may score 0."""

    classes: Integers
    """Those that the model can predict."""
    n_classes: int

    def record(self) -> dict[str, Any]:
        return {"type": "classes", "classes": self.classes, "n_classes": int(self.n_classes)}

    def apply(self, scores: Floats) -> Floats:
        chances: Floats = special.softmax(self.spread(scores), axis=1)
        return chances

    def spread(self, scores: Floats, never: float = -np.inf) -> Floats:
        """Give every class a score, and ``never`` to those that the model cannot predict."""
        wide = np.full((*scores.shape[:-1], self.n_classes), never, np.float64)
        wide[..., self.classes] = 0
        wide[..., self.classes[-scores.shape[-1] :]] = scores
        return wide


class TargetLink(NamedTuple):
    """From a score s to an output: centre + unit x (exp(bend x s) - 1) / bend, within a range."""

    centres: Floats
    units: Floats
    bends: Floats
    lowest: Floats
    highest: Floats

    def record(self) -> dict[str, Any]:
        return {"type": "targets", **self._asdict()}

    def apply(self, scores: Floats) -> Floats:
        outputs: Floats = self.centres + self.units * scores * special.exprel(self.bends * scores)
        return outputs.clip(self.lowest, self.highest)

    def reach(self) -> float:
        """Bound the length of any prediction."""
        return float(lengths(np.maximum(-self.lowest, self.highest)))


@dataclass(frozen=True)
class CommitteeModel:
    """A whole model: the link of P(x) L plus a linear term. It answers as a ``Model`` does."""

    embedding: Embedding
    committee: Committee
    labels: ClassLink | TargetLink

    metric = Minkowski(2)
    sharpness = 4.0
    is_factored = False

    def __len__(self) -> int:
        return len(self.committee.positions)

    @property
    def k(self) -> int:
        return len(self)

    @property
    def reader(self) -> Metric:
        return self.embedding.reader

    @property
    def chambers(self) -> Integers:
        return self.committee.chambers

    @property
    def representatives(self) -> Singles:
        """In the coordinates of all the chambers, with 0 in those of the others."""
        positions, n_chambers = self.committee.positions, len(self.committee.offsets) - 1
        points = np.zeros((len(self), n_chambers, positions.shape[1]), np.float32)
        points[np.arange(len(self)), self.chambers] = positions
        return points.reshape(len(self), -1)

    @property
    def n_coordinates(self) -> int:
        return self.committee.n_coordinates

    @property
    def n_outputs(self) -> int:
        return self._core_model.outputs()

    def with_embedding(self, embedding: Embedding) -> "CommitteeModel":
        return CommitteeModel(embedding, self.committee, self.labels)

    def with_committee(self, **arrays: Any) -> "CommitteeModel":
        return CommitteeModel(self.embedding, self.committee._replace(**arrays), self.labels)

    def label_matrix(self) -> Floats:
        return self.labels.apply(
            self.committee.labels[:, self.committee.value_columns].astype(float)
        )

    def classify(self, points: Points, threads: int) -> Integers:
        return self._core_model.classify(self.embedding.for_core(points), threads)

    def values(self, points: Points, threads: int) -> Floats:
        return self._core_model.values(self.embedding.for_core(points), threads)

    def details(
        self, points: Points, threads: int, k: int = 0, scale: LocalScale = NO_SCALE, width: int = 0
    ) -> Details:
        wanted = (*scale, k, width, threads)
        return Details(*self._core_model.details(self.embedding.for_core(points), *wanted))

    def record(self, n_columns: int | None) -> dict[str, Any]:
        return {
            "n_columns": n_columns,
            "embedding": self.embedding.record(),
            "committee": self.committee._asdict(),
            "link": self.labels.record(),
        }

    @cached_property
    def _core_model(self) -> _core.CommitteeModel:
        return _core.CommitteeModel(self.record(self.embedding.least_width()))

    def __reduce__(self) -> tuple[Any, ...]:
        return CommitteeModel, (self.embedding, self.committee, self.labels)
