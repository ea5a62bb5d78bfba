"""What a model keeps of its training rows, to explain and to judge its answers to new ones."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dbl._batches import chunks
from dbl._model.committee import CommitteeModel
from dbl._model.details import NO_SCALE, Details, LocalScale
from dbl._model.model import AnyModel
from dbl._model.novelty import NoveltyScore, signs_of_novelty
from dbl._types import Floats, Integers, Points

BLOCK_VALUES = 2**22
SIGN_NOISE = 2.0**-21


@dataclass(frozen=True)
class Exemplars:
    """The numbers of the training rows that the representatives stand for."""

    rows: Integers
    """One for each representative, or -1 if it reaches none."""
    by_class: Integers
    """Three rows: representatives, classes, and the training row that stands for each such pair.

    A committee's linear term tells apart classes that share a representative.
    """

    def of(self, representatives: Integers, predicted: Integers | None) -> Integers:
        """Return the exemplars of each row's representatives, of its class if they have one."""
        rows, (owners, classes, others) = self.rows[representatives], self.by_class
        if predicted is None or len(others) == 0:
            return rows
        size = len(self.rows)
        keys, wanted = classes * size + owners, predicted[:, None] * size + representatives
        table = np.full(max(keys.max(), wanted.max(initial=0)) + 1, -1, np.int32)
        table[keys] = np.arange(len(keys))
        places = table[wanted]
        return np.where(places < 0, rows, others[places])


@dataclass(frozen=True)
class Reference:
    """None of this has seen a held-out row, and predicting needs none of it."""

    exemplars: Exemplars
    novelty: NoveltyScore
    thresholds: Floats | None
    """For a classifier: the top probabilities from which ``is_confident`` may answer."""
    scale: LocalScale | None
    """For a regressor: what the width of an interval follows."""

    def with_classes_at(self, places: Integers) -> "Reference":
        """Follow the classes to their places in a longer list."""
        owners, classes, rows = self.exemplars.by_class
        by_class = np.array([owners, places[classes], rows])
        return replace(self, exemplars=replace(self.exemplars, by_class=by_class))

    def renumbered(self, numbers: Integers) -> "Reference":
        """Give the training rows these numbers."""
        rows, (owners, classes, others) = self.exemplars.rows, self.exemplars.by_class
        rows, by_class = np.where(rows < 0, -1, numbers[rows]), [owners, classes, numbers[others]]
        return replace(self, exemplars=Exemplars(rows, np.array(by_class)))

    def reseated(self, origins: Integers, new_rows: Integers) -> "Reference":
        """Follow the representatives, given the earlier number of each or -1 for a new one."""
        rows, by_class = self.exemplars.rows[origins], self.exemplars.by_class
        rows[origins < 0] = new_rows
        by_class = by_class[:, np.isin(by_class[0], origins)]
        places = np.flatnonzero(origins >= 0)
        by_class[0] = places[np.searchsorted(origins[places], by_class[0])]
        scale = self.scale and self.scale._replace(misses=self.scale.misses[np.append(origins, -1)])
        return replace(self, exemplars=Exemplars(rows, by_class), scale=scale)

    def judge(
        self, model: AnyModel, points: Points, threads: int, is_held_out: bool = False
    ) -> Iterator[tuple[slice, Details, Floats]]:
        """Give each block of rows with its details, any scales among them, and its novelty.

        A held-out row counts as a little stranger, so that its twin in another dtype ties with it.
        """
        outline, has_classes = self.novelty.outline, self.thresholds is not None
        for some, block in in_blocks(model, points):
            details = model.details(block, threads, int(outline is None), self.scale or NO_SCALE)
            signs = signs_of_novelty(outline, block, details, has_classes, threads)
            if is_held_out:
                noises = (self._distance_unit(model), 1, 1)
                signs = [
                    sign + SIGN_NOISE * (sign + unit)
                    for sign, unit in zip(signs, noises, strict=False)
                ]
            yield some, details, self.novelty.apply(signs)

    def _distance_unit(self, model: AnyModel) -> float:
        """Return the size of the coordinates between which novelty measures distances."""
        if (outline := self.novelty.outline) is not None:
            return 1 + float(
                np.abs(outline.scaling.centres * outline.scaling.scales).clip(max=2**14).max()
            )
        if isinstance(model, CommitteeModel):
            return 1
        points = model.representatives
        has_coordinates = points.ndim == 2 and points.dtype.kind == "f"
        return float(np.nan_to_num(abs(points[:64]).mean())) if has_coordinates else 0


def in_blocks(model: AnyModel, points: Points) -> Iterator[tuple[slice, Points]]:
    """Divide the points, so that the probabilities of very many classes fit in memory."""
    n_rows, step = points.shape[0], 1 + BLOCK_VALUES // model.n_outputs
    for some in chunks(max(n_rows, 1), step):
        yield some, points if n_rows <= step else points[some]
