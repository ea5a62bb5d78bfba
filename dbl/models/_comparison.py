"""How a finished model tells whether two rows are copies, as its certificates must."""

from dataclasses import dataclass, replace
from typing import Self

from dbl._inputs.hashes import Hashes
from dbl._model.encoder import Encoder
from dbl._model.model import AnyModel
from dbl._types import Integers
from dbl.metrics import Metric
from dbl.models._candidates import Candidate
from dbl.models._rows import Batch, merging_encoder


@dataclass(frozen=True)
class Comparison:
    """Compares rows as the winning metric does, whichever candidate read them first.

    What the model ignores, such as an identifier, must not hide a copy. Nor may what a losing
    metric ignores make different rows pass for one value that repeats.
    """

    metric: Metric
    encoder: Encoder | None

    @classmethod
    def of(cls, winner: Candidate, model: AnyModel) -> Self:
        """Under "auto", letter case makes no new row, even if plain edit distance was learned."""
        metric = model.reader
        if winner.is_free and not metric._merges_spellings:
            assert isinstance(winner.metric, Metric)
            metric = winner.metric
        return cls(metric, merging_encoder(model))

    def applied_to(self, batch: Batch) -> Batch:
        if self.encoder is None and self.metric == batch.metric:
            return batch
        points = batch.points_under(self.metric)
        return replace(batch, points=points, metric=self.metric, encoder=self.encoder)

    def hashes_of(self, numbers: Integers, batch: Batch) -> list[Hashes]:
        """The metric must read the rows as they were given, which a part of a batch has lost."""
        return [self.applied_to(self.applied_to(batch).take(batch.places(numbers))).hashes]
