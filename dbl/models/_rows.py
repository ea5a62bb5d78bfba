"""Where a fit gets its rows: the interface of a source, and the source for rows in memory."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from dbl._batches import added
from dbl._caching import cached_property
from dbl._inputs.fingerprint import Keys
from dbl._inputs.hashes import Hashes, Precision, pairwise_hashes, row_hashes
from dbl._model.encoder import Encoder
from dbl._model.membership import Membership
from dbl._model.model import AnyModel, UnlabelledModel
from dbl._types import Floats, Integers, Points
from dbl.metrics import Metric
from dbl.models._election import ElectionRows
from dbl.models._truth import Truth

BATCH_ROWS = 2**15
"""A worker takes so many of a chunk's rows at a time, which bounds its memory."""


def canonical(points: Points, reader: Metric, encoder: Encoder | None) -> Points:
    """Return points that are equal wherever a model cannot tell the given ones apart."""
    return reader._canonical(points) if encoder is None else encoder.canonical(points)


def merging_encoder(model: AnyModel) -> Encoder | None:
    """Return the model's encoder, if it ignores something by which rows may differ."""
    encoder = None if model.embedding is None else model.embedding.encoder
    return encoder if encoder is not None and encoder.merges_rows else None


@dataclass(frozen=True)
class Batch:
    """Some validated rows that are in memory together. A *place* is a position among them."""

    given: Any
    """The rows of X in the user's container, which each metric reads in its own way."""
    points: Points
    metric: Metric | None
    """The metric that read the points, if any did."""
    truth: Truth
    weights: Floats
    groups: Integers | None
    numbers: Integers
    """The number of each row in all of X, ascending."""
    threads: int
    encoder: Encoder | None = None
    """If there is one, rows that it cannot tell apart are copies."""
    _kept: dict[str, tuple[Any, Any]] = field(default_factory=dict, init=False)

    def take(self, places: Integers | slice) -> "Batch":
        points, groups = self.points[places], None if self.groups is None else self.groups[places]
        columns = (self.truth.take(places), self.weights[places], groups, self.numbers[places])
        return Batch(points, points, self.metric, *columns, self.threads)

    def places(self, numbers: Integers) -> Integers:
        """Return the places of those of these ascending row numbers that are in the batch."""
        numbers = numbers[slice(*np.searchsorted(numbers, self.numbers[[0, -1]] + [0, 1]))]
        places = np.searchsorted(self.numbers, numbers)
        return places.compress(self.numbers[places] == numbers)

    def places_without(self, numbers: Integers) -> Integers:
        return np.delete(np.arange(len(self.numbers)), self.places(numbers))

    def rows_of_groups(self, groups: Integers) -> tuple[Integers, Integers]:
        """Return the numbers of the rows in these groups, and the group of each."""
        assert self.groups is not None
        is_member = np.isin(self.groups, groups)
        return self.numbers[is_member], self.groups[is_member]

    def points_under(self, metric: Metric) -> Points:
        if metric == self.metric:
            return self.points
        return self.keep("points", metric, lambda: metric._read(self.given, "X"))

    @cached_property
    def hashes(self) -> Hashes:
        """Equal for the rows that are copies of each other."""
        if self.metric is not None and self.metric._points_are_columns:
            return pairwise_hashes(self.points)
        return self._exact_hashes

    @cached_property
    def _exact_hashes(self) -> Hashes:
        return row_hashes(self._canonical, threads=self.threads)

    @cached_property
    def _canonical(self) -> Points:
        return self.points if self.metric is None else self.canonical_under(self.metric)

    def canonical_under(self, metric: Metric) -> Points:
        return canonical(self.points_under(metric), metric, self.encoder)

    def keys(self, metric: Metric, precision: Precision) -> Keys:
        """Return those of the points as this metric reads them, as it will read later ones."""
        if metric != self.metric:
            return Keys.of(self.canonical_under(metric), precision, self.threads)
        return Keys(self._exact_hashes, row_hashes(self._canonical, precision, self.threads))

    def membership(self, model: UnlabelledModel, places: Integers) -> Membership:
        """One search of all the rows serves every later call, unless this one wants only a few."""
        if 2 * len(places) <= len(self.numbers) and self._kept.get("near", [None])[0] is not model:
            return model.membership(self.points_under(model.reader)[places], self.threads)

        def search() -> Membership:
            return model.membership(self.points_under(model.reader), self.threads)

        near: Membership = self.keep("near", model, search).take(places)
        return near

    def election_rows(
        self, model: UnlabelledModel, places: Integers, weights: Floats
    ) -> ElectionRows:
        near, truth = self.membership(model, places), self.truth.values[places]
        return ElectionRows(near, truth, weights, len(model.search), self.threads)

    def keep(self, name: str, owner: Any, compute: Callable[[], Any]) -> Any:
        """Return the result that was computed for this owner, if it was the last to ask."""
        if self._kept.get(name, [None])[0] is not owner:
            self._kept[name] = (owner, compute())
        return self._kept[name][1]


@dataclass(frozen=True)
class TrainingRows:
    """The rows of a batch that are not held out and have any weight."""

    places: Integers
    weights: Floats
    """Class weights included, and at most 1."""
    groups: Integers | None
    unit: float
    """The user's weight that counts as 1."""

    @classmethod
    def of(cls, batch: Batch, held: Integers) -> "TrainingRows":
        places = batch.places_without(held)
        places = places[batch.weights[places] > 0]
        if len(places) == 0:
            raise ValueError("every row of positive sample_weight was held out; lower holdout")
        truth, given = batch.truth.take(places), batch.weights[places]
        weights = truth.reweigh(given / given.max())
        unit = float(given[weights.argmax()]) * float(truth.weight_factors()[weights.argmax()])
        groups = None if batch.groups is None else batch.groups[places]
        return cls(places, weights, groups, unit).take(np.flatnonzero(weights > 1e-100))

    def __len__(self) -> int:
        return len(self.places)

    def take(self, chosen: Integers) -> "TrainingRows":
        groups = None if self.groups is None else self.groups[chosen]
        return TrainingRows(self.places[chosen], self.weights[chosen], groups, self.unit)


def relative_weights(batch: Batch, unit: float) -> Floats:
    """Return the weights of further rows, class weights included, in the unit of the first."""
    with np.errstate(over="ignore", under="ignore"):
        weights = batch.weights * batch.truth.weight_factors() / unit
    if not weights.max() < 1e100:
        raise ValueError("sample_weight is over 1e100 times that of the first rows")
    return weights


class Survey(NamedTuple):
    """What must be known of the rows outside the holdout, before any is drawn."""

    unused: Integers
    """The held-out rows and any that have no weight, ascending."""
    lone_share: float
    """That of the other rows which are the only one of their class."""
    rare_rows: Callable[[Integers], Integers]
    """Returns those that a sample of these rows needs, to show the rare classes and categories."""


Lanes = list[list[tuple[int, Any]]]
"""For each lane, the numbers of its chunks in turn, each with an argument for the work on it."""


class RowSource(Protocol):
    """All the rows of a fit, wherever they are."""

    n_rows: int
    n_groups: int | None
    n_chunks: int
    sample_size: int
    """So many training rows may come into memory, to shape the model."""
    most_held: int
    """The most rows that holdout="auto" takes."""
    n_passes: int | None
    """How often descent reads the rows beyond the sample. None leaves it to their number."""
    max_passes: int | None
    """How often an election may read the rows. None means until it converges."""

    def rows_of_groups(self, groups: Integers) -> tuple[Integers, Integers]:
        """Return the rows of these groups, ascending, and the group of each."""

    def survey(self, held: Integers, seeks_rare_rows: bool) -> Survey: ...

    def sample(self, sampled: Integers, held: Integers) -> tuple[Batch, Hashes]:
        """Return a batch with at least the sampled rows, and the hashes of the held-out rows."""

    def reduce(self, work: Callable[[Batch], Any], start: Any = None) -> Any:
        """Make one pass over the rows, and add the result of each batch to ``start``, in order."""

    def relay(self, work: Callable[[Any, Any, Batch], Any], lanes: Lanes) -> Any:
        """Add up the last results of the lanes, in order.

        ``work`` gets a chunk's argument, the result before it in its lane or None, and its rows.
        """


class MemoryRows:
    """A source of one batch: the rows of ``fit``, or the further rows of ``partial_fit``."""

    n_chunks = 1
    n_passes: int | None = None
    max_passes: int | None = None

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self.n_rows = self.sample_size = self.most_held = len(batch.numbers)
        self.n_groups = None if batch.groups is None else int(batch.groups.max()) + 1

    def rows_of_groups(self, groups: Integers) -> tuple[Integers, Integers]:
        return self._batch.rows_of_groups(groups)

    def survey(self, held: Integers, seeks_rare_rows: bool) -> Survey:
        places = TrainingRows.of(self._batch, held).places
        lone_share = self._batch.truth.take(places).lone_share()
        return Survey(np.delete(self._batch.numbers, places), lone_share, lambda sampled: sampled)

    def sample(self, sampled: Integers, held: Integers) -> tuple[Batch, Hashes]:
        return self._batch, self._batch.hashes[held]

    def reduce(self, work: Callable[[Batch], Any], start: Any = None) -> Any:
        return added(start, work(self._batch))

    def relay(self, work: Callable[[Any, Any, Batch], Any], lanes: Lanes) -> Any:
        raise AssertionError("the sample of these rows is all of them, so none is left to relay")
