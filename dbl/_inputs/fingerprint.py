"""A few bits for each training row, by which a model notices when those rows come back as fresh."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import stats

from dbl._inputs.arrow import is_arrow_table
from dbl._inputs.columns import column_names
from dbl._inputs.hashes import (
    EXACT,
    FLOAT32,
    Hashes,
    Precision,
    as_table,
    row_hashes,
    sorted_distinct,
)
from dbl._inputs.rows import take_rows
from dbl._inputs.sequences import count_rows

MOST_BATCHES, MOST_BITS_PER_HASH = 1024, 4
ROUNDINGS = (Precision(4, 8), Precision(8, 8), Precision(12, 8), Precision(8), Precision(16))
"""From the coarsest. A coarser one recognises rows that were rounded more."""
REFUSAL_CHANCE, SUSPICION_CHANCE = 1e-6, 1e-4
"""At most so often are truly fresh rows refused, and some of them taken for repeats."""
MOST_GROWN_BITS, FULL = 2**25, 0.95
"""A stream's filter stops growing at this size, and is useless at this chance of a false hit."""
SAVED_WITHOUT_EVIDENCE = "this model was saved with evidence=False"
_BASE = 0x9E3779B97F4A7C15


@dataclass(frozen=True)
class RowFilter:
    """A Bloom filter. Every row that was added hits it, and any other row with a known chance.

    At one bit a row that chance is 0.63, so one hit says little, but a hundred in a row do not
    happen by chance.
    """

    bits: NDArray[np.uint8]
    bits_per_hash: int = 1
    n_repeats: float = 0
    """The added rows less their distinct values. Between batches it is an estimate."""

    @classmethod
    def blank(cls, n_rows: int, cheap_bits: int) -> Self:
        """Take one bit a row, or up to 32 as long as they come to at most ``cheap_bits``."""
        size = max(n_rows, min(32 * n_rows, cheap_bits))
        bits_per_hash = min(max(size // (2 * n_rows + 1), 1), MOST_BITS_PER_HASH)
        return cls(np.zeros(1 + size // 8, np.uint8), bits_per_hash)

    @property
    def false_hit_chance(self) -> float:
        fill = int(np.bitwise_count(self.bits).sum(dtype=np.int64)) / (8 * len(self.bits))
        return fill**self.bits_per_hash

    def hits(self, hashes: Hashes) -> NDArray[np.bool_]:
        places, masks = self._locate(hashes)
        hits: NDArray[np.bool_] = (self.bits[places] & masks != 0).all(axis=0)
        return hits

    def added(self, hashes: Hashes) -> "RowFilter":
        distinct, bits = sorted_distinct(hashes), self.bits.copy()
        np.bitwise_or.at(bits, *self._locate(distinct))
        n_new = np.count_nonzero(~self.hits(distinct)) / max(1 - self.false_hit_chance, 1e-3)
        return replace(self, bits=bits, n_repeats=self.n_repeats + len(hashes) - n_new)

    def with_room(self, n_rows: int) -> "RowFilter":
        """Repeat the bits, which keeps every hit.

        Bits that were set at a smaller size stay set, so growth needs four bits a row to keep the
        chance of a false hit near 0.9.
        """
        needed = min(max(4 * n_rows, min(32 * n_rows, 2**17)), MOST_GROWN_BITS)
        doublings = ((needed - 1) // (8 * len(self.bits))).bit_length()
        if doublings == 0:
            return self
        return replace(self, bits=np.tile(self.bits, 2**doublings), bits_per_hash=1)

    def chance_of_hits(self, hashes: Hashes, repeat_chance: float) -> float:
        """Return how likely fresh rows are to hit so often, if so many repeat an added row."""
        distinct, false_chance = sorted_distinct(hashes), self.false_hit_chance
        chance = false_chance + (1 - false_chance) * min(repeat_chance, 1)
        return float(stats.binom.sf(self.hits(distinct).sum() - 1, len(distinct), chance))

    def _locate(self, hashes: Hashes) -> tuple[Any, Any]:
        """Return the bytes and the masks of each hash's bits, as bits_per_hash x hashes."""
        mixed = np.cumprod(np.full((self.bits_per_hash, 1), _BASE, np.uint64), axis=0) * hashes
        places = (mixed ^ mixed >> np.uint64(32)) % np.uint64(8 * len(self.bits))
        return (places >> np.uint64(3)).astype(np.intp), np.uint8(1) << places.astype(np.uint8) % 8


@dataclass(frozen=True)
class Keys:
    """The hashes of some rows, as they are and after rounding."""

    exact: Hashes
    rounded: Hashes

    @classmethod
    def of(cls, rows: Any, precision: Precision, threads: int = 1) -> Self:
        table = as_table(rows)
        return cls(row_hashes(table, EXACT, threads), row_hashes(table, precision, threads))

    def __add__(self, other: Self) -> "Keys":
        return Keys(np.append(self.exact, other.exact), np.append(self.rounded, other.rounded))


@dataclass(frozen=True)
class Fingerprint:
    """What a model keeps to recognise the rows that it was fitted on. Add ``Keys`` to it."""

    precision: Precision
    """That of the rounded hashes."""
    exact: RowFilter
    rounded: RowFilter
    n_rows: int = 0
    whole: int = 0
    """A checksum of all the rows, in their order."""
    batches: tuple[int, ...] = ()
    """The same for each of the latest batches, unless all its rows are equal."""
    has_forgotten: bool = False
    """Whether it knows only a scattered part of the rows, too few to give away a batch of them."""
    is_omitted: bool = False
    """Whether the model came from a file without evidence, and so recognises nothing."""

    @classmethod
    def blank(cls, sample: Any, n_rows: int) -> Self:
        """Prepare for so many rows that are like the sample."""
        filters = RowFilter.blank(n_rows, 2**17), RowFilter.blank(n_rows, 2**14)
        return cls(_coarsest_precision(sample, n_rows), *filters)

    @classmethod
    def of(cls, rows: Any, threads: int = 1) -> "Fingerprint":
        blank = cls.blank(rows, count_rows(rows))
        return blank + blank.keys(rows, threads)

    def keys(self, rows: Any, threads: int = 1) -> Keys:
        return Keys.of(rows, self.precision, threads)

    def __add__(self, keys: Keys) -> "Fingerprint":
        checksum, is_varied = _checksum(keys.rounded), (keys.rounded != keys.rounded[:1]).any()
        return Fingerprint(
            self.precision,
            self.exact.added(keys.exact),
            self.rounded.added(keys.rounded),
            self.n_rows + len(keys.exact),
            (self.whole + pow(_BASE, self.n_rows, 2**64) * checksum) % 2**64,
            (self.batches + (checksum,) * int(is_varied))[-MOST_BATCHES:],
            self.has_forgotten,
        )

    def extended(self, rows: Any, threads: int) -> "Fingerprint":
        """Add a batch that was not planned for."""
        total = self.n_rows + count_rows(rows)
        exact, rounded = self.exact.with_room(total), self.rounded.with_room(total)
        return replace(self, exact=exact, rounded=rounded) + self.keys(rows, threads)

    @property
    def _is_full(self) -> bool:
        return self.n_rows > MOST_GROWN_BITS // 4 and self.exact.false_hit_chance > FULL

    def with_aliases(self, rows: Any, threads: int) -> "Fingerprint":
        """Recognise rows that were added before, in another form."""
        keys = self.keys(rows, threads)
        exact, rounded = (
            replace(seen, bits=seen.added(hashes).bits)
            for seen, hashes in [(self.exact, keys.exact), (self.rounded, keys.rounded)]
        )
        return replace(self, exact=exact, rounded=rounded)

    def notice(self, rows: Any, names: Any = None, given: Any = None, **facts: Any) -> None:
        """Report rows that the model is asked about, if ``watching`` is on.

        ``names`` are the columns that it was fitted on, if it takes them in any order. ``given``
        are the rows as it received them, if it has since made some of them equal. ``facts``
        are further fields of the ``Sighting``.
        """
        if (sightings := _sightings.get()) is not None:
            if names is not None and set(names) <= set(column_names(rows) or ()):
                table = nw.dependencies.get_pyarrow().table(rows) if is_arrow_table(rows) else rows
                rows = nw.from_native(table).select(list(names)).to_native()
            keys = self.keys(rows)
            received = keys.exact if given is None else row_hashes(given)
            sightings.append(Sighting(self, keys, len(sorted_distinct(received)), **facts))

    def find_repeats(
        self, keys: Keys, allow_repeats: bool, merged_share: float = 0
    ) -> NDArray[np.bool_]:
        """Refuse training rows. Otherwise mark the rows that may repeat one, if any seem to.

        Earlier steps, such as binning, have made ``merged_share`` of the user's distinct rows equal
        to others among them.
        """
        if self.is_omitted and not allow_repeats:
            raise ValueError(
                f"{SAVED_WITHOUT_EVIDENCE}, so it cannot tell its training rows from fresh ones. "
                "Use the full model; or, if all these rows are fresh and none is a copy of "
                "another, pass allow_repeats=True"
            )
        if (self.has_forgotten or self._is_full) and not allow_repeats:
            raise ValueError(
                "this model has learned from too long a stream to recognise its rows. "
                "If these rows are fresh and none is a copy of another, pass allow_repeats=True"
            )
        if self.batches and _checksum(keys.rounded) in (self.whole, *self.batches):
            raise ValueError(
                "the model was fitted on these rows, so they say nothing of its error on new "
                "ones; pass fresh rows, or call the model's own certify()"
            )
        repeats = np.zeros(len(keys.exact), bool)
        if allow_repeats:
            return repeats
        # Those steps and rounding make some different rows equal, and such hits are no repeats.
        by_steps = 4 * merged_share * max(self.n_rows / len(repeats), 1)
        by_rounding = self._repeat_chance(self.rounded.n_repeats - self.exact.n_repeats) + 0.05
        for seen, hashes, chance_without_repeats in [
            (self.exact, keys.exact, by_steps),
            (self.rounded, keys.rounded, by_steps + by_rounding),
        ]:
            if seen.chance_of_hits(hashes, chance_without_repeats) < SUSPICION_CHANCE:
                repeats |= seen.hits(hashes)
            is_shuffled = len(repeats) == self.n_rows and repeats.all()
            chance = seen.chance_of_hits(hashes, self._repeat_chance(seen.n_repeats))
            if is_shuffled or chance < REFUSAL_CHANCE:
                raise ValueError(
                    "the model was fitted on these rows, or on more of them than chance explains. "
                    "If they are new draws that happen to repeat, as in discrete data, pass "
                    "allow_repeats=True"
                )
        return repeats

    def _repeat_chance(self, n_repeats: float) -> float:
        """Bound the chance that a fresh row repeats a training row, generously.

        By Good and Turing it is about the share of training rows that have a copy.
        """
        return 2 * (2 * max(n_repeats, 0) + 10) / max(self.n_rows, 1)


OMITTED = Fingerprint(FLOAT32, RowFilter.blank(0, 0), RowFilter.blank(0, 0), is_omitted=True)


class Sighting(NamedTuple):
    """Rows that a model was asked about."""

    fingerprint: Fingerprint
    keys: Keys
    n_distinct: int
    """As the model received them."""
    in_parliament: Any = None
    """Marks the rows that the model's given parliament may be copied from, if it has one."""
    has_groups: bool = False
    """Whether the model knows that its rows come in groups."""
    is_blurred: bool = False
    """Whether rows that the model can tell apart may have the same keys."""


_sightings = ContextVar[list[Sighting] | None]("sightings", default=None)


def is_watching() -> bool:
    return _sightings.get() is not None


@contextmanager
def watching() -> Iterator[list[Sighting]]:
    """Collect the rows that any dbl model is asked about, however deeply it is wrapped."""
    sightings: list[Sighting] = []
    token = _sightings.set(sightings)
    try:
        yield sightings
    finally:
        _sightings.reset(token)


@contextmanager
def unwatched() -> Iterator[None]:
    """Hide from any watcher a reading of rows that is no question to a model."""
    token = _sightings.set(None)
    try:
        yield
    finally:
        _sightings.reset(token)


def _coarsest_precision(rows: Any, n_rows: int) -> Precision:
    """Return the first rounding that would still tell nearly all of so many rows apart."""
    sample = as_table(take_rows(rows, slice(None, None, 1 + count_rows(rows) // 2**14)))
    n_distinct = len(sorted_distinct(row_hashes(sample)))
    for precision in ROUNDINGS:
        merged = n_distinct - len(sorted_distinct(row_hashes(sample, precision)))
        # The share of merged rows grows in proportion to the number of rows.
        if merged * n_rows <= 0.02 * n_distinct * count_rows(sample):
            return precision
    return FLOAT32


def _checksum(hashes: Hashes) -> int:
    """A polynomial, so that the checksum of all rows follows from those of batches."""
    powers = np.multiply.accumulate(np.full(len(hashes), _BASE, np.uint64))
    return int(np.sum(powers * (hashes + np.uint64(1))))  # so that a row of zeros counts too
