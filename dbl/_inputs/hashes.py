"""A 64-bit hash of each row's value, which does not depend on the container that holds it."""

import hashlib
import math
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from dbl import _core
from dbl._batches import chunks
from dbl._inputs.containers import GAP_TYPES, for_numpy, unmasked
from dbl._inputs.series import is_sequence_type, read_row
from dbl._inputs.strings import text_keys
from dbl._inputs.tables import Table
from dbl._types import Floats

Hashes: TypeAlias = NDArray[np.uint64]
BLOCK_VALUES = 2**22
_HASHED = np.dtype("V8")
"""A table has one column of this type if each row is a single object, known by its hash."""


class Precision(NamedTuple):
    """A limit on a row's hash: it reads ``bits`` of mantissa in the first non-zero ``entries``."""

    bits: int
    entries: int = 2**40


EXACT = Precision(52)
FLOAT32 = Precision(23)


def row_hashes(rows: Any, precision: Precision = EXACT, threads: int = 1) -> Hashes:
    """Hash rows of numbers, dense or sparse; rows of a mixed table; strings; or any objects.

    A series is the row of its numbers, step by step. NaN at the end of a row counts for nothing,
    as it may pad a series to any width.
    """
    table = as_table(rows)
    if sparse.issparse(table):
        # A new view, since SciPy's flags go stale if the user writes to the arrays.
        stored = slice(table.indptr[-1])
        table = sparse.csr_array(
            (table.data[stored], table.indices[stored], table.indptr), table.shape
        )
        if not table.has_canonical_format:
            table = table.copy()
            table.sum_duplicates()  # in its own type, as toarray does: True and True make True
        values = _entries_without_padding(table).astype(_float_type(table), copy=False)
        offsets = table.indptr.astype(np.int64)  # or the binding would convert the columns too
        return _core.hash_sparse(offsets, table.indices, values, *precision, threads)
    if table.size == 0:
        return np.zeros(len(table), np.uint64)
    if table.dtype == _HASHED:
        return np.ascontiguousarray(table[:, 0]).view(np.uint64)
    blocks = (
        np.require(_without_padding(table[some]), _float_type(table), ["C", "A"])
        for some in chunks(len(table), 1 + BLOCK_VALUES // table.shape[1])
    )
    return np.concatenate([_core.hash_dense(block, *precision, threads) for block in blocks])


def hashes_of_ties(rows: Any, keys: Floats, threads: int) -> Hashes:
    """Return numbers that are equal just where ``row_hashes`` are, without reading most rows.

    Copies must have the same positive key, up to rounding. Only rows that share one are hashed.
    """
    ordered = np.sort(keys)
    with np.errstate(invalid="ignore"):  # keys that overflowed count as tied
        is_tied = ~(np.diff(ordered) > 1e-10 * ordered[1:])
    if np.count_nonzero(is_tied) > len(keys) // 16:
        return row_hashes(rows, threads=threads)
    # A table finds the rows of those keys, and a few others, far sooner than an argsort would.
    is_listed = np.zeros(2 * len(keys) + 1, bool)
    size = np.uint64(len(is_listed))
    is_listed[np.append(ordered[:-1][is_tied], ordered[1:][is_tied]).view(np.uint64) % size] = True
    slots = (keys.view(np.uint64) % size).view(np.int64)
    tied = np.flatnonzero(is_listed.take(slots) | np.isnan(keys))
    hashes = ~np.arange(len(keys), dtype=np.uint64)
    hashes[tied] = row_hashes(rows[tied], threads=threads)
    return hashes


def as_table(rows: Any) -> Any:
    """Return a 2-D array or a CSR matrix, in which a hash stands for whatever is not a number.

    Series become rows of numbers, so that they can be rounded too.
    """
    if sparse.issparse(rows):
        return rows.tocsr()
    if isinstance(rows, Table):  # as for the encoder, neither letter case nor blanks count
        values, is_text = rows.values.copy(), rows.is_text
        values[is_text] = text_keys(rows.texts)[values[is_text].astype(np.int64)]
        return values
    rows = for_numpy(unmasked(rows))
    values = _as_array(rows)
    table = values.reshape(len(values), -1 if values.size else 0)
    if table.dtype.kind in "biuf" or table.dtype == _HASHED or table.size == 0:
        return table
    may_nest = table.dtype.kind == "O" and any(map(is_sequence_type, set(map(type, table[:, 0]))))
    series = _numbers_of_series(rows) if may_nest else {}
    if len(series) == len(table):
        return _as_sparse_rows(list(series.values()))
    if table.shape[1] == 1 and not all(map(_is_number, items := table[:, 0].tolist())):
        table = _unlike_item_hashes(items, values.ndim == 1).view(_HASHED)[:, None]
    else:
        table = np.column_stack([cells_as_numbers(column.tolist()) for column in table.T])
    if not series:
        return table
    hashes = row_hashes(table)
    hashes[list(series)] = row_hashes(_as_sparse_rows(list(series.values())))
    return hashes.view(_HASHED)[:, None]


def sorted_distinct(hashes: Hashes) -> Hashes:
    """Return the distinct hashes. Asking for counts makes NumPy sort, which is far faster here."""
    return np.unique(hashes, return_counts=True)[0]


def _float_type(table: Any) -> Any:
    return np.float32 if table.dtype == np.float32 else np.float64


def _without_padding(table: NDArray[Any]) -> NDArray[Any]:
    """Turn the NaN that end a row into zeros, which add nothing to a hash."""
    if not np.isnan(table[:, -1]).any():
        return table
    is_padding = np.logical_and.accumulate(np.isnan(table[:, ::-1]), axis=1)[:, ::-1]
    return np.where(is_padding, 0, table)


def _entries_without_padding(table: Any) -> Any:
    """Do the same for the stored values of a canonical CSR matrix."""
    gaps = np.flatnonzero(np.isnan(table.data))
    if len(gaps) == 0:
        return table.data
    row_ends = table.indptr[np.searchsorted(table.indptr, gaps, side="right")]
    gaps_to_the_end = np.searchsorted(gaps, row_ends) - np.arange(len(gaps))
    values = table.data.copy()
    values[gaps[table.indices[gaps] + gaps_to_the_end == table.shape[1]]] = 0
    return values


def _numbers_of_series(data: Any) -> dict[int, NDArray[Any]]:
    """Return the numbers of each row that is a series, without its padding, by the row's place."""
    rows = np.asarray(data) if hasattr(data, "__array__") else np.fromiter(data, object)
    series = {}
    for place, row in enumerate(rows):
        try:
            numbers = read_row(rows, place, "X").ravel()
        except (TypeError, ValueError):
            continue
        if isinstance(row, list | tuple) and _has_huge_integer(row, numbers):
            continue
        if math.isnan(numbers[-1]):
            numbers = numbers[: np.flatnonzero(~np.isnan(numbers)).max(initial=-1) + 1]
        series[place] = numbers
    return series


def _has_huge_integer(row: Sequence[Any], numbers: NDArray[Any]) -> bool:
    """Tell whether float64 would round a cell, which may be an id."""
    if not (np.abs(numbers, dtype=np.float64) >= 2**53).any():
        return False
    return any(isinstance(cell, Integral) and not _is_number(cell) for cell in row)


def _as_sparse_rows(rows: list[NDArray[Any]]) -> Any:
    """Return rows of unequal length as one matrix, with no memory for what a short one lacks."""
    lengths = np.array([len(row) for row in rows])
    offsets = np.append(0, np.cumsum(lengths))
    columns = np.arange(offsets[-1]) - np.repeat(offsets[:-1], lengths)
    shape = (len(rows), max(lengths.max(), 1))
    return sparse.csr_array((np.concatenate(rows, dtype=np.float64), columns, offsets), shape)


def _as_array(rows: Any) -> NDArray[Any]:
    """Return a table if the rows are sequences of one shape, and otherwise an array of objects."""
    if hasattr(rows, "__array__"):
        rows = np.asarray(rows)
        if rows.dtype.kind != "O" or rows.shape[1:] not in [(), (1,)]:
            return np.asarray(rows)
        rows = rows.ravel()
    shapes = set(map(_shape_of, rows))
    if len(shapes) != 1 or shapes == {()}:
        return np.fromiter(rows, object, len(rows))
    if all(isinstance(row, np.ndarray) for row in rows):
        return np.stack(list(rows))
    cells = np.fromiter((cell for row in rows for cell in row), object)
    return cells.reshape(len(rows), len(rows[0]))


def _shape_of(row: Any) -> tuple[int, ...]:
    return (
        (len(row),) if type(row) in (list, tuple) else row.shape if type(row) is np.ndarray else ()
    )


def _unlike_item_hashes(items: list[Any], are_rows: bool) -> Hashes:
    """Hash each kind of row, or of lone cell, apart, so that no hash depends on the others."""
    places_of_kind, hashes = defaultdict(list), np.empty(len(items), np.uint64)
    for place, item in enumerate(items):
        places_of_kind[(are_rows and _shape_of(item)) or _is_number(item)].append(place)
    for is_table, places in places_of_kind.items():
        alike = [items[place] for place in places]
        hashes[places] = row_hashes(alike) if is_table else _item_hashes(alike)
    return hashes


def _is_number(item: Any) -> bool:
    """Tell whether the item is a number that float64 can hold."""
    if isinstance(item, float | str):  # the common cases, as a test for Real is slow
        return isinstance(item, float)
    return isinstance(item, int | np.bool_ | Real) and abs(item) <= 2**53  # type: ignore[operator]


def cells_as_numbers(column: list[Any]) -> NDArray[np.float64]:
    """Return numbers as they are, NaN for a gap, and a hash for any other cell."""
    numbers, others = np.full(len(column), np.nan), []
    for place, cell in enumerate(column):
        if _is_number(cell):
            numbers[place] = cell
        elif type(cell).__name__ not in GAP_TYPES:
            others.append(place)
    numbers[others] = _item_hashes([column[place] for place in others]) % np.uint64(2**53 - 111)
    return numbers


def _item_hashes(items: list[Any]) -> Hashes:
    digests: dict[int, tuple[Any, bytes]] = {}

    def describe(item: Any) -> bytes:
        try:
            return _as_bytes(item, digests)
        except (RecursionError, TypeError):  # a long chain of objects, or one with a hidden state
            return hex(id(item)).encode()

    texts = map(describe, items)
    return np.array([zlib.crc32(text) << 32 | zlib.adler32(text) for text in texts], np.uint64)


def _as_bytes(item: Any, digests: dict[int, tuple[Any, bytes]]) -> bytes:
    """Describe an object by its contents, as a repr may leave out what tells two apart.

    ``digests`` holds the objects that were met, by id, so that a shared one is read once.
    """
    if isinstance(item, str):
        return item.encode(errors="surrogatepass")
    if isinstance(item, int):
        return hex(item).encode()
    if item is None or isinstance(item, bytes | float) or hasattr(item, "__qualname__"):
        return repr(item).encode()
    if id(item) not in digests:
        digests[id(item)] = (item, hex(id(item)).encode())  # in case it contains itself
        if isinstance(item, np.ndarray) and item.dtype.kind in "biuf":
            parts = [repr(item.shape).encode(), np.add(item, 0, dtype=np.float64).tobytes()]
        elif isinstance(item, Mapping | Set):
            entries = item.items() if isinstance(item, Mapping) else item
            parts = sorted(_as_bytes(entry, digests) for entry in entries)
        else:
            contents = item if isinstance(item, list | tuple) else item.__reduce_ex__(2)
            contents = (list(part) if isinstance(part, Iterator) else part for part in contents)
            parts = [_as_bytes(part, digests) for part in contents]
        digests[id(item)] = (item, hashlib.blake2b(b"\xff".join(parts), digest_size=12).digest())
    return digests[id(item)][1]


def pairwise_hashes(matrix: Any) -> Hashes:
    """Hash the points behind a square matrix of distances or of kernel values.

    The rows of two copies agree only up to rounding: one has 0 on the diagonal where the other has
    1e-8. So each row is compared with the nearest earlier one, and takes its hash if they agree.
    """
    hashes = row_hashes(matrix)
    if sparse.issparse(matrix):
        return hashes[_first_copies_in_graph(sparse.csr_array(matrix))]
    matrix = np.asarray(matrix)
    count, diagonal = len(matrix), matrix.diagonal().astype(np.float64)
    epsilon = float(np.finfo(_float_type(matrix)).eps)
    for some in chunks(count, 1 + 2**18 // count):
        rows, block = np.arange(count)[some], matrix[some].astype(np.float64)
        # For distances this is twice the distance, and for a kernel the squared distance.
        gaps = np.abs(diagonal[some, None] + diagonal[: some.stop] - 2 * block[:, : some.stop])
        gaps[np.arange(gaps.shape[1]) >= rows[:, None]] = np.inf
        negligible = np.median(np.abs(block[:, :: 1 + count // 64]), axis=1) / 1000
        negligible += 4 * epsilon**0.5 * np.abs(diagonal[some])
        for place in np.flatnonzero(gaps.min(axis=1) <= 2 * negligible):
            earlier = gaps[place].argmin()
            differences = np.abs(block[place] - matrix[earlier])
            agrees = differences <= max(16 * epsilon, 1e-11) * np.abs(block[place])
            if agrees.mean() > 0.5 and differences.max() <= negligible[place]:
                hashes[rows[place]] = hashes[earlier]
    return hashes


def _first_copies_in_graph(graph: Any) -> NDArray[np.intp]:
    """Return each row's first copy. In a graph of neighbours, edges of about 0 connect copies."""
    if graph.nnz == 0 or graph.diagonal().any():  # then it is a kernel
        return np.arange(graph.shape[0])
    edges = graph.tocoo()
    is_short = edges.data <= 1e-6 * edges.data.mean()
    ends = (edges.row[is_short], edges.col[is_short])
    links = sparse.csr_array((np.ones(len(ends[0])), ends), graph.shape)
    components = csgraph.connected_components(links, directed=False)[1]
    first_copies: NDArray[np.intp] = np.unique(components, return_index=True)[1][components]
    return first_copies
