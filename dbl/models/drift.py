"""An alarm for live rows that drift away from the training rows. It needs no labels."""

from copy import copy
from typing import Any

from dbl._inputs.settings import read_probability
from dbl.bounds._monitor import Monitor
from dbl.models._examining import ExaminingModel

NOVEL_SHARE = 0.1


class DriftMonitor(Monitor):
    """Raise an alarm once clearly more than a tenth of live rows are novel.

    Without drift, the chance of ever raising it is at most ``alpha + delta``. It sees only what
    :meth:`KNRClassifier.novelty` sees. Its attributes are those of :class:`Monitor`.

    Parameters
    ----------
    model : KNRClassifier or KNRRegressor
        Fitting it again does not change the monitor.
    alpha : float, default=0.05
    delta : float, default=0.05
        The chance that the holdout made the test of novelty too strict.
    allow_repeats : bool, default=False
        As in ``certify``.

    Examples
    --------
    >>> import dbl
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(1200, 3))
    >>> monitor = dbl.DriftMonitor(dbl.KNRClassifier(random_state=0).fit(X[:1000], X[:1000, 0] > 0))
    >>> monitor.update(X[1000:]), monitor.update(X[1000:] + 5)
    (False, True)
    """

    def __init__(
        self, model: Any, alpha: float = 0.05, delta: float = 0.05, *, allow_repeats: bool = False
    ) -> None:
        if not isinstance(model, ExaminingModel):
            raise TypeError(f"a KNRClassifier or a KNRRegressor is needed, got {model!r}")
        super().__init__(NOVEL_SHARE, alpha)
        delta = read_probability(delta, "delta")
        self._cutoff, obstacle = model._novelty_cutoff(NOVEL_SHARE, delta, allow_repeats)
        if obstacle is not None:
            raise ValueError(f"this model could never notice drift: {obstacle}")
        self._model, self._has_groups = copy(model), model._guaranteed()[1].unit == "groups"

    def update(self, X: Any, groups: Any = None) -> bool:
        """Take the next rows in the order of their arrival, and return ``alarm``.

        If the model was fitted with groups, pass those of these rows, as in :meth:`Monitor.update`.
        """
        return super().update(self._model._novelty_scores(X) > self._cutoff, groups)
