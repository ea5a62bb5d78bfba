"""The bytes that a model would take in its file without evidence, while it is being fitted."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from dbl._files.saveable import file_size
from dbl._inputs.fingerprint import OMITTED
from dbl._inputs.matrices import csr_arrays
from dbl._model.committee import ClassLink, CommitteeModel
from dbl._model.model import AnyModel, Model
from dbl._types import Integers
from dbl.models._rows import Batch
from dbl.models._selection import Choice
from dbl.models._wrappers import find_wrapper

SPARE_BYTES, WRAPPER_BYTES = 80, 320
"""Room for other settings, a further class or another build of zlib, and for a ``Certified``."""

Weigh = Callable[[AnyModel], int]
Scales = Callable[[AnyModel, Choice, Batch], Weigh]
"""``make_scales``, with its first two arguments given."""


def make_scales(estimator: Any, X: Any, model: AnyModel, choice: Choice, training: Batch) -> Weigh:
    """Return what weighs any model like this one, by writing the estimator's file for it."""
    shell = copy(estimator)
    shell._forget(*(name for name in vars(estimator) if name.endswith("_")))
    shell._model, shell._fingerprint, shell._fitted_by = model, OMITTED, find_wrapper(estimator)
    shell._keep_description(choice, training, X)
    spare, seen = SPARE_BYTES + WRAPPER_BYTES * (shell._fitted_by is not None), None
    if hasattr(shell, "classes_"):
        # A class that only held-out rows have must not change the model. By Good and Turing,
        # those are about as many as the classes that only one training row or group has.
        counts = _units_by_class(training)
        spare += sum(len(str(name).encode()) + 4 for name in shell.classes_[counts == 1])
        seen = None if counts.all() else counts.nonzero()[0]
        names = shell.classes_[counts > 0]  # the width of their dtype could be a held-out name's
        shell.classes_ = np.array(names.tolist()) if names.dtype.kind in "US" else names
    # The length of these settings must not change the model.
    shell.set_params(max_bytes=1, n_jobs=None, verbose=False, holdout=0)

    def weigh(other: AnyModel) -> int:
        shell._model = other if seen is None else _with_classes(other, seen)
        size = file_size(shell._without_evidence())
        return size + size // 256 + spare

    return weigh


def _units_by_class(rows: Batch) -> Integers:
    labels = rows.truth.values.tocoo()
    units = labels.row if rows.groups is None else rows.groups[labels.row]
    return np.bincount(np.unique([labels.col, units], axis=1)[0], minlength=labels.shape[1])


def _with_classes(model: Any, kept: Integers) -> AnyModel:
    """Return the model without the other classes, which it never predicts."""
    labels = model.labels
    if isinstance(model, CommitteeModel):
        return replace(model, labels=ClassLink(np.searchsorted(kept, labels.classes), len(kept)))
    columns = np.append(kept, labels.n_classes + np.arange(len(labels.groups)))
    groups = labels.groups[:, kept] if len(labels.groups) else labels.groups
    rows = csr_arrays(labels.matrix()[:, columns].sorted_indices())
    return Model(model.unlabelled, labels._replace(rows=rows, n_classes=len(kept), groups=groups))
