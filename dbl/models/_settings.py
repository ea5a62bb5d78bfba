"""The parameters of a k-NR estimator that say how to fit, validated."""

from dataclasses import dataclass
from typing import Any, Self

from dbl import _core
from dbl._inputs.settings import (
    is_auto,
    is_integer,
    is_list,
    read_count,
    read_member,
    read_option,
    read_threads,
)

FEW_REPRESENTATIVES = 16
"""A first argument below this is more likely the k of a k-NN user."""


@dataclass(frozen=True)
class Settings:
    """What one fit is asked to do. Values that depend on the data are checked when it is known."""

    kind: str
    """Where the parliament comes from: "learned", "kmeans", "random" or "given"."""
    parliament: Any
    size: Any
    k: int | None
    weighting: _core.Weights
    lists_metrics: bool
    """Whether the metric is to be chosen from a list, even one of a single candidate."""
    constraints: tuple[Any, Any, Any]
    """The rank, the alpha and the trace norm."""
    selects_by_bound: bool
    holdout: Any
    max_bytes: int | None
    random_state: Any
    threads: int
    allows_committee: bool
    """Whether every setting that describes a single parliament is left to the fit."""

    @classmethod
    def read(cls, model: Any) -> Self:
        kind = model.parliament if isinstance(model.parliament, str) else "given"
        if isinstance(model.parliament, str) and kind not in ("learned", "kmeans", "random"):
            raise ValueError(
                "parliament must be 'learned', 'kmeans', 'random' or an array of points, "
                f"got {kind!r}"
            )
        k = None if is_auto(model.n_neighbors) else read_count(model.n_neighbors, "n_neighbors")
        size = model.n_representatives
        if kind == "learned" and k is None and is_integer(size) and 0 < size < FEW_REPRESENTATIVES:
            raise ValueError(
                f"the first argument is n_representatives, and {size} is very few. If you meant "
                f"the k of k-NN, write n_neighbors={size}. If you do want so few representatives, "
                "give n_neighbors too"
            )
        usual_weights = "softmax" if kind == "learned" else "distance"
        by_bound = read_option(model.selection, "selection", ("validation", "bound")) == "bound"
        return cls(
            kind,
            model.parliament,
            size,
            k,
            read_member(_core.Weights, model.weights, "weights", auto=usual_weights),
            is_list(model.metric),
            (model.rank, model.alpha, model.trace_norm),
            by_bound,
            0 if by_bound and is_auto(model.holdout) else model.holdout,
            model._most_bytes(),
            model.random_state,
            read_threads(model.n_jobs),
            all(map(is_auto, (size, model.n_neighbors, model.weights, model.metric)))
            and model.rank is None
            and model.trace_norm is None,
        )

    def require_neighbours(self, size: int) -> None:
        if self.k is not None and self.k > size:
            raise ValueError(f"n_neighbors is {self.k}, but there are only {size} representatives")
