"""Metrics, points and the learned map, in a model file."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from dbl import _core
from dbl._files import codecs as c
from dbl._inputs.sequences import read_ids
from dbl._inputs.strings import pack_strings
from dbl._search import Search
from dbl.metrics import Levenshtein, Mahalanobis, Minkowski, Precomputed, Scaled, ShortestPath
from dbl.models._geometry import Geometry
from dbl.models._learning.arrays import padded
from dbl.models._learning.features import Embedding, Scaling

LARGEST = np.finfo(float).max
ORDER = c.number(0, math.inf)


def _make_mahalanobis(factor: Any, precision: Any, mismatch: Any) -> Mahalanobis:
    metric, width = Mahalanobis.from_factor(factor), len(factor)
    is_square = precision is None or precision.shape == (width, width)
    c.require(is_square and len(mismatch) == width, "its matrices do not fit together")
    metric._precision, metric._mismatch = precision, mismatch
    return metric


def _make_graph(offsets: Any, ends: Any, lengths: Any, directed: bool) -> ShortestPath:
    return ShortestPath(c.make_csr(offsets, ends, lengths, len(offsets) - 1), directed)


_METRICS = {
    "Minkowski": c.record(Minkowski, p=ORDER),
    "Scaled": c.record(Scaled, lambda own: (own.scales, own._inner.p), scales=c.floats(), p=ORDER),
    "Mahalanobis": c.record(
        _make_mahalanobis,
        lambda own: (np.ascontiguousarray(own._factor), own._precision, own._mismatch),
        factor=c.floats(2),
        precision=c.optional(c.floats(2)),
        mismatch=c.floats(1, 0),
    ),
    "Levenshtein": c.record(Levenshtein),
    "ShortestPath": c.record(
        _make_graph,
        lambda own: (*own._forward, not own.is_metric),
        offsets=c.INDICES,
        columns=c.INDICES,
        values=c.floats(1, 0),
        directed=c.FLAG,
    ),
    "Precomputed": c.record(Precomputed),
}


def _metric_name(metric: Any) -> str:
    if type(metric) not in (Minkowski, Scaled, Mahalanobis, Levenshtein, ShortestPath, Precomputed):
        raise ValueError(
            f"a callable metric cannot be saved, since a model file holds no code: {metric!r}. "
            "Use a built-in metric, or pickle the model"
        )
    return type(metric).__name__


METRIC = c.union(_metric_name, **_METRICS)


def _make_strings(offsets: Any, symbols: Any, are_bytes: bool) -> Any:
    c.require(c.are_offsets(offsets, len(symbols)), "the offsets do not fit the symbols")
    c.require(not are_bytes or (symbols < 256).all(), "a byte is out of range")
    whole = (
        symbols.astype(np.uint8).tobytes()
        if are_bytes
        else symbols.tobytes().decode("utf-32-le", "surrogatepass")
    )
    return np.array([whole[first:end] for first, end in pairwise(offsets.tolist())], dtype=object)


def _points_name(points: Any) -> str:
    if points.ndim == 2:
        return "sparse" if sparse.issparse(points) else "dense"
    return "strings" if points.dtype.kind == "O" else "ids"


def _values(codec: c.Codec) -> c.Codec:
    return c.record(lambda values: values, lambda values: (values,), values=codec)


POINTS = c.union(
    _points_name,
    dense=_values(c.array(["f4", "f8"], 2, -LARGEST, LARGEST)),
    sparse=c.csr(),
    strings=c.record(
        _make_strings,
        lambda strings: (*pack_strings(strings), isinstance(strings[0], bytes)),
        offsets=c.INDICES,
        symbols=c.array(["u4"], 1, 0, 0x10FFFF),
        are_bytes=c.FLAG,
    ),
    ids=_values(c.INDICES),
)


def _make_embedding(
    centres: Any, scales: Any, columns: Any, factor: Any, variances: Any
) -> Embedding:
    width = len(scales)
    c.require(width == len(variances) > 0, "the variances do not fit the scales")
    c.require(
        factor is None or (len(factor) == width and factor.size),
        "the factor does not fit the scales",
    )
    if columns is None:
        c.require(len(centres) == width, "the centres do not fit the scales")
    else:
        fits = len(centres) <= len(columns) == width and factor is not None
        c.require(
            fits and (np.diff(columns[len(centres) :]) > 0).all(),
            "the columns do not fit the scales",
        )
    scaling = Scaling(centres, scales, columns)
    if factor is None:
        return Embedding(scaling, None, width, variances)
    return Embedding(scaling, padded(factor), factor.shape[1], variances)


def _split_embedding(own: Embedding) -> tuple[Any, ...]:
    factor = None if own.factor is None else own.factor[:, : own.rank]
    return own.scaling.centres, own.scaling.scales, own.scaling.columns, factor, own.variances


EMBEDDING = c.record(
    _make_embedding,
    _split_embedding,
    centres=c.floats(),
    scales=c.floats(1, 0),
    columns=c.optional(c.INDICES),
    factor=c.optional(c.array(["f4"], 2, -1e9, 1e9)),  # so that no coordinate overflows
    variances=c.array(["f4"], 1, 0, LARGEST),
)


def make_geometry(
    width: int | None,
    metric: Any,
    points: Any,
    k: int,
    weighting: _core.Weights,
    sharpness: float,
    embedding: Embedding | None,
) -> Geometry:
    """``width`` is the number of columns that the model takes, if it takes rows."""
    c.require(k <= points.shape[0], "k is above the number of representatives")
    if isinstance(metric, Precomputed):
        c.require(width and embedding is None, "precomputed distances need a width, and no map")
        assert width is not None
        rows = read_ids(points, "points", width, "row number")
        source = np.broadcast_to(np.float32(0), (width, width))
    else:
        source = metric._read(points, "points")
        rows, own = np.arange(source.shape[0]), source.shape[1] if source.ndim == 2 else None
        if embedding is None:
            c.require(own == width, "the points do not have the model's columns")
        else:
            columns = embedding.scaling.columns
            fits = (
                len(embedding.scaling.scales) == width
                if columns is None
                else columns.max() < (width or 0)
            )
            c.require(
                fits and own == embedding.rank and metric == Minkowski(2),
                "the map does not fit the points",
            )
    return Geometry(Search(metric, source, rows, "auto", 0), k, weighting, sharpness, embedding)


GEOMETRY = c.record(
    lambda *parts: parts,  # for make_geometry
    lambda own: (
        own.search.metric,
        own.search.points,
        own.k,
        own.weighting,
        own.sharpness,
        own.embedding,
    ),
    metric=METRIC,
    points=POINTS,
    k=c.count(1),
    weights=c.member(_core.Weights),
    sharpness=c.number(0, 1e30),
    embedding=c.optional(EMBEDDING),
)
