"""Whether another estimator is fitting a model.

Such a wrapper may have selected features, tuned settings or kept the groups to itself, on the very
rows that the model then holds out. No public interface tells a model of its wrapper, and a Pipeline
does not even clone its last step, so the answer comes from the call stack.
"""

import inspect
from typing import Any

from dbl._parts import is_estimator


def find_wrapper(model: Any) -> str | None:
    """Return the name of the outermost estimator whose fit has called this model's, if any."""
    name, frame = None, inspect.currentframe()
    while frame is not None:
        code, owner = frame.f_code, None
        is_scikit_learn = str(frame.f_globals.get("__name__")).startswith("sklearn.")
        # Reading a frame's variables keeps them alive, so only likely methods are read.
        if code.co_varnames[:1] == ("self",) and (is_scikit_learn or "fit" in code.co_name):
            owner = frame.f_locals.get("self")
        if is_estimator(owner):
            name = name if owner is model else type(owner).__name__
        elif is_scikit_learn:  # as in a worker process, which has only a part of the stack
            name = name or "scikit-learn"
        frame = frame.f_back
    return name


def require_outermost(wrapper: str | None) -> None:
    """Refuse the certificate of a model that this wrapper fitted."""
    if wrapper == "Certified":
        raise ValueError(
            "this model has no certificate of its own, as a Certified fitted it; call certify() on "
            "that Certified"
        )
    if wrapper is not None:
        raise ValueError(
            f"this model has no certificate: {wrapper} fitted it, so it cannot know what else saw "
            "its rows. Put the whole Pipeline, search or ensemble inside one Certified: "
            "dbl.Certified(estimator).fit(X, y).certify(), with any groups= passed to that fit"
        )
