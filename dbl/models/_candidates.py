"""The metrics that a model is asked to use, or to choose among."""

import math
from dataclasses import dataclass
from typing import Any

from dbl._inputs.matrices import read_matrix_with_gaps
from dbl._inputs.settings import is_auto, is_list
from dbl._inputs.strings import holds_strings, read_strings
from dbl._types import Integers, Points
from dbl.metrics import Fitted, Metric
from dbl.metrics._custom import read_objects
from dbl.metrics._learned import RawRows, RawStrings
from dbl.metrics._resolve import has_trait, resolve_metric, resolve_model_metric
from dbl.models._rows import Batch


@dataclass(frozen=True)
class Candidate:
    """One metric that a fit may use, or the function that will make it from some rows."""

    metric: Metric | Fitted
    is_free: bool = False
    """Whether a learned parliament may learn the metric too."""

    def read(self, X: Any) -> Points:
        if isinstance(self.metric, Metric):
            return self.metric._read(X, "X")
        if holds_strings(X):
            return read_strings(X, "X")
        is_table = len(getattr(X, "shape", ())) == 2
        return read_matrix_with_gaps(X, "X") if is_table else read_objects(X, "X")

    def rows_needed(self, n_training: int) -> int:
        return math.ceil(self.metric.share * n_training) if isinstance(self.metric, Fitted) else 0

    def fitted(self, sample: Batch, places: Integers) -> Metric:
        if not isinstance(self.metric, Fitted):
            return self.metric
        X, y = self.read(sample.given)[places], sample.truth.take(places).as_given()
        metric = resolve_metric(self.metric.function(X, y))
        if metric._points_are_columns:
            raise ValueError("a Fitted metric cannot be 'precomputed': its rows show the others")
        return metric


def first_reader(candidates: list[Candidate]) -> Candidate:
    """Return the candidate whose points the others read, at best one that keeps rows as rows."""
    return max(
        candidates, key=lambda own: isinstance(own.metric, Fitted) or own.metric._averages_rows
    )


def is_precomputed(metric: Any) -> bool:
    return has_trait(metric, "_points_are_columns")


def read_candidates(metric: Any, X: Any, is_learned: bool) -> list[Candidate]:
    """``is_learned`` is whether the parliament is, with which "auto" learns the metric too."""
    given = metric if is_list(metric) else [metric]
    candidates = [_read_candidate(each, X, is_learned) for each in given]
    if not candidates:
        raise ValueError("metric is an empty list; it needs at least one candidate")
    if is_list(metric) and any(is_precomputed(each.metric) for each in candidates):
        raise ValueError("'precomputed' cannot be one of several metrics, as X is then distances")
    return candidates


def _read_candidate(metric: Any, X: Any, is_learned: bool) -> Candidate:
    if isinstance(metric, Fitted):
        return Candidate(metric)
    if is_auto(metric) and is_learned:
        return Candidate(RawStrings() if holds_strings(X) else RawRows(), is_free=True)
    return Candidate(resolve_model_metric(metric, X))
