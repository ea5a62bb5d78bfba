"""From what a user passes as ``metric`` to a Metric."""

from typing import Any

from dbl._inputs.settings import is_auto
from dbl._inputs.strings import holds_strings
from dbl.metrics import Custom, Levenshtein, Metric, Minkowski
from dbl.metrics._base import BUILT_IN

BY_NAME = {
    alias: kind(*arguments)
    for kind in BUILT_IN.values()
    for alias, arguments in kind._aliases.items()
}


def resolve_metric(metric: Any) -> Metric:
    if isinstance(metric, Metric):
        return metric
    if isinstance(metric, str) and metric in BY_NAME:
        return BY_NAME[metric]
    if callable(metric) and not isinstance(metric, type):
        return Custom(metric)
    raise ValueError(
        f"metric must be an instance from dbl.metrics, a function, or one of "
        f"{', '.join(map(repr, sorted(BY_NAME)))}; got {metric!r}"
    )


def has_trait(metric: Any, trait: str) -> bool:
    """Take the parameter as it is, since scikit-learn asks before anything is validated."""
    try:
        return bool(getattr(resolve_metric(metric), trait))
    except ValueError:
        return False


def resolve_model_metric(metric: Any, X: Any) -> Metric:
    """A model also takes "auto"."""
    if is_auto(metric):
        return Levenshtein() if holds_strings(X) else Minkowski(2)
    return resolve_metric(metric)
