"""The migration from format version 1.

That format knew nothing of repeated rows or of who fitted a model, so its certificates stay as they
were. A damaged header fails here or in the checks that follow, and ``load`` reports either.
"""

from typing import Any

import numpy as np

from dbl import _core
from dbl._files import codecs as c
from dbl._files.values import VALUE
from dbl._formats.evidence import FINGERPRINT
from dbl._inputs.fingerprint import Fingerprint, RowFilter
from dbl._inputs.hashes import FLOAT32
from dbl._model.embedding import distance_shares
from dbl.bounds._held_out import NO_HOLDOUT
from dbl.metrics import Levenshtein


def upgrade(model: Any, arrays: dict[str, Any], path: str = "model") -> Any:
    """Return the header's model in the current format, and add the arrays that it needs."""
    kind, model = model["type"], model | dict.fromkeys(("fitted_by", "reference", "calibration"))
    model["parameters"] = _with_current_metrics(model["parameters"])
    if kind != "RandomProjection":
        fingerprint = _fingerprint(model.get("fingerprint"), arrays)
        model["fingerprint"] = FINGERPRINT.write(fingerprint, c.Arrays(arrays), f"{path}.upgraded")
    if kind != "Certified" and _holds_data(model["columns"]):
        names = VALUE.read(model["feature_names_in"], c.Arrays(arrays))
        model["columns"] = None if names is None else {"type": "list", "value": names.tolist()}
    if kind in ("KNRClassifier", "KNRRegressor", "KNNClassifier"):
        keys = ("type", "n_features_in", "geometry", "labels")
        model["predictor"] = _core.upgrade_predictor({key: model[key] for key in keys})
        model["column_kinds"] = None
        if (embedding := model["predictor"]["embedding"]) is not None:
            variances, factor = arrays[embedding.pop("variances")], arrays.get(embedding["factor"])
            embedding["importances"] = f"{path}.upgraded.importances"
            with np.errstate(all="ignore"):  # the checks that follow refuse what overflows
                arrays[embedding["importances"]] = distance_shares(variances, factor)
    if kind in ("KNRClassifier", "KNRRegressor"):
        evidence, shape = model["evidence"], model["shape"]
        is_full = shape["rank"] is None and shape["trace_norm"] is None
        model["vote_totals"] = model["turnout"] if is_full else None
        model["constraint"], model["constraint_scores"] = shape, model["shape_scores"]
        is_named = type(model["parameters"]["parliament"]) is str
        model["has_groups"] = _has_groups(evidence["losses"])
        model["has_given_points"] = (
            not is_named and model["geometry"]["metric"]["type"] != "Precomputed"
        )
        evidence["counted_rows"] = evidence["counted"]
        evidence["losses"] = _losses(evidence["losses"], arrays)
        if evidence["summary"] is not None:
            sample = evidence["summary"]["sample"]
            sample["distinct"] = dict.fromkeys(("n_rows", "n_distinct", "n_new"), sample["n_rows"])
    if kind == "KNNClassifier" and model["errors"] is not None:
        rows = model["fingerprint"]["n_rows"]
        rate = model["errors"] / rows
        model["errors"] = {
            "n_errors": model["errors"],
            "n_distinct": rows,
            "distinct_error_rate": rate,
        }
    if kind == "Certified":
        model["estimator"] = upgrade(model["estimator"], arrays, f"{path}.estimator")
        model["has_groups"] = _has_groups(model["losses"])
        model["losses"] = _losses(model["losses"], arrays)
        model |= {
            "obstacle": NO_HOLDOUT,
            "radius": None,
            "longest_target": 0,
            "is_changed": False,
            "changed_before_calibration": False,
        }
    return model


def _with_current_metrics(node: Any) -> Any:
    """Levenshtein had no fields. It may be a parameter, or lie at any depth in one."""
    if node == {"type": "Levenshtein"}:
        return Levenshtein()._record()
    if type(node) is dict:
        return {key: _with_current_metrics(part) for key, part in node.items()}
    return [_with_current_metrics(part) for part in node] if type(node) is list else node


def _has_groups(losses: Any) -> bool:
    return losses is not None and losses["units"]["unit"] == "groups"


def _holds_data(columns: Any) -> bool:
    """Of an Arrow table, version 1 took the columns themselves for their names."""
    kinds = (name["type"] for name in (columns or {"value": ()})["value"] if type(name) is dict)
    return any(kind in ("array", "objects") for kind in kinds)


def _fingerprint(node: Any, arrays: dict[str, Any]) -> Fingerprint:
    """Version 1 kept the least hashes of the rows in float32, and Winnow kept none."""
    empty = RowFilter.blank(0, 0)
    if node is None:
        return Fingerprint(FLOAT32, empty, empty)
    least = c.array(["u8"], 1, 0, 2**64).read(node["least"], c.Arrays(arrays))
    counts = c.array(["u1"], 1, 1, 3).read(node["counts"], c.Arrays(arrays))
    c.require(len(least) == len(counts), "a hash has no count")
    rounded = RowFilter.blank(2**12, 2**17).added(np.repeat(least, counts))
    exact = RowFilter(empty.bits, n_repeats=rounded.n_repeats)
    return Fingerprint(FLOAT32, exact, rounded, node["n_rows"], node["whole"], node["batches"])


def _losses(node: Any, arrays: dict[str, Any]) -> Any:
    if node is None:
        return None
    arrays["no masses"] = np.empty(0)
    table = node.get("probabilities") or {"values": None, "masses": "no masses"}
    sums = {
        "totals": node.get("totals", dict.fromkeys(("zero_one", "absolute", "brier"))),
        "masses": node.get("masses", table["masses"]),
        "by_class": node.get("by_class"),
        "baseline": None,
    }
    return {**node, "sums": sums, "new_values": None, "probabilities": table["values"]}
