"""The section of a model file that predicting needs: the record of the core's model."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from dbl import _core
from dbl._files import codecs as c
from dbl._files.values import RECORD, make_metric, metric_record
from dbl._inputs.bits import Bits
from dbl._model.committee import ClassLink, Committee, CommitteeModel, TargetLink
from dbl._model.embedding import Embedding, Scaling, padded
from dbl._model.encoder import Encoder
from dbl._model.labels import ClassLabels, TargetLabels, sparse_record
from dbl._model.model import AnyModel, Model, UnlabelledModel
from dbl._search import Search
from dbl._types import Points

Record = dict[str, Any]


def _points_record(search: Search) -> Record:
    encoded = search.encoded_points()
    if isinstance(encoded, np.ndarray):
        return {"type": "dense" if encoded.ndim == 2 else "ids", "values": encoded}
    if isinstance(encoded, Bits):
        return {"type": "bits", **encoded._asdict()}
    if sparse.issparse(search.points):
        return {"type": "sparse", **sparse_record(encoded, search.points.shape[1])}
    offsets, entries = encoded
    if entries.ndim == 2:
        return {"type": "series", "offsets": offsets, "steps": entries}
    are_bytes = isinstance(search.points[0], bytes)
    return {"type": "strings", "offsets": offsets, "symbols": entries, "are_bytes": are_bytes}


def _make_points(record: Record) -> Points:
    if record["type"] == "sparse":
        return c.make_csr(*(record[key] for key in ("offsets", "columns", "values", "n_columns")))
    if record["type"] == "bits":
        return Bits(record["words"], record["n_columns"]).unpacked()
    if record["type"] == "series":
        return np.fromiter(np.split(record["steps"], record["offsets"][1:-1]), object)
    if record["type"] != "strings":
        return record["values"]
    whole = (
        record["symbols"].astype(np.uint8).tobytes()
        if record["are_bytes"]
        else record["symbols"].tobytes().decode("utf-32-le", "surrogatepass")
    )
    return np.array([whole[a:b] for a, b in pairwise(record["offsets"].tolist())], dtype=object)


def _make_search(record: Record) -> Search:
    _core.check_parliament(record)
    metric = make_metric(record["metric"])
    points = metric._decode(_make_points(record["points"]))
    if metric._points_are_columns:
        distances = np.broadcast_to(np.float32(0), (record["n_columns"],) * 2)
        return Search(metric, distances, points, "auto", 0)
    return Search(metric, points, np.arange(points.shape[0]), "auto", 0)


def _make_embedding(record: Record, n_columns: int | None) -> Embedding:
    encoder = record["encoder"] and Encoder(n_columns or 0, **record["encoder"])
    scaling = record["scaling"] and Scaling(**record["scaling"])
    n_features, factor = len(scaling.scales if scaling else encoder.marks), record["factor"]
    if (importances := record["importances"]) is not None:
        c.floats(1, 0, 1e200).read("importances", c.Arrays(record))
        c.require(len(importances) == n_features, "the importances do not fit the features")
    if factor is None:
        return Embedding(encoder, scaling, None, n_features, importances)
    return Embedding(encoder, scaling, padded(factor), factor.shape[1], importances)


def _make_committee_model(record: Record) -> CommitteeModel:
    _core.CommitteeModel(record)  # which checks the record
    kind = ClassLink if record["link"]["type"] == "classes" else TargetLink
    return CommitteeModel(
        _make_embedding(record["embedding"], record["n_columns"]),
        Committee(**record["committee"]),
        kind(*(record["link"][key] for key in kind._fields)),
    )


def _make_labels(record: Record) -> ClassLabels | TargetLabels:
    if record["type"] == "targets":
        return TargetLabels(*(record[key] for key in TargetLabels._fields))
    rows, groups = record["rows"], record["groups"]
    entries = (rows["offsets"], rows["columns"], rows["values"])
    return ClassLabels(entries, rows["n_columns"] - len(groups), record["holds_scores"], groups)


def _make_predictor(record: Record) -> tuple[int | None, AnyModel]:
    if "committee" in record:
        return record["n_columns"], _make_committee_model(record)
    search = _make_search(record)
    _core.Model(record, search.index)  # which checks the rest of the record
    embedding = record["embedding"] and _make_embedding(record["embedding"], record["n_columns"])
    sharing = (record["n_neighbors"], _core.Weights[record["weights"]], float(record["sharpness"]))
    unlabelled = UnlabelledModel(search, *sharing, embedding)
    return record["n_columns"], Model(unlabelled, _make_labels(record["labels"]))


def predictor_record(predictor: tuple[int | None, AnyModel]) -> Record:
    n_columns, model = predictor
    if isinstance(model, CommitteeModel):
        return model.record(n_columns)
    search = model.unlabelled.search
    parliament = {"metric": metric_record(search.metric), "points": _points_record(search)}
    return parliament | model.record(n_columns)


PREDICTOR = c.mapped(RECORD, predictor_record, _make_predictor)
"""Of a pair: the number of columns that the model takes, or None, and the model."""
