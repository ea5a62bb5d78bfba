"""The bytes that a model would take in its file without evidence, while it is being fitted."""

from collections.abc import Callable
from copy import copy
from typing import Any

from dbl._files.saveable import file_size
from dbl._inputs.fingerprint import OMITTED
from dbl._model.model import AnyModel
from dbl.models._rows import Batch
from dbl.models._selection import Choice
from dbl.models._wrappers import find_wrapper

SPARE_BYTES, WRAPPER_BYTES = 48, 320
"""Room for other settings or another build of zlib, and for a ``Certified`` around the model."""

Weigh = Callable[[AnyModel], int]
Scales = Callable[[AnyModel, Choice, Batch], Weigh]
"""``make_scales``, with its first two arguments given."""


def make_scales(estimator: Any, X: Any, model: AnyModel, choice: Choice, training: Batch) -> Weigh:
    """Return what weighs any model like this one, by writing the estimator's file for it."""
    shell = copy(estimator)
    shell._forget(*(name for name in vars(estimator) if name.endswith("_")))
    shell._model, shell._fingerprint, shell._fitted_by = model, OMITTED, find_wrapper(estimator)
    shell._keep_description(choice, training, X)
    # The length of these settings must not change the model.
    shell.set_params(max_bytes=1, n_jobs=None, verbose=False, holdout=0)
    spare = SPARE_BYTES + WRAPPER_BYTES * (shell._fitted_by is not None)

    def weigh(other: AnyModel) -> int:
        shell._model = other
        size = file_size(shell._without_evidence())
        return size + size // 256 + spare

    return weigh
