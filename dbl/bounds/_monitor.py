"""An alarm that may be watched at all times, for live rows that refute a bound."""

import math
from numbers import Real
from typing import Any

import numpy as np

from dbl._batches import chunks
from dbl._inputs.sequences import as_numbers, read_column, refuse_any
from dbl._inputs.settings import read_length, read_probability
from dbl._types import Floats
from dbl.bounds._certificate import Certificate
from dbl.bounds._split import read_groups, require_groups

STAKES = 0.5 ** np.arange(1, 13)
"""The shares of its wealth that each bet puts on the next loss being above the limit."""


class Monitor:
    """Raise an alarm once live losses show that their mean is above a certified bound.

    If the bound is true, the chance of ever raising it is at most ``alpha``, however often you
    look. Silence certifies nothing.

    Parameters
    ----------
    certificate : Certificate or float
        Or any positive limit on the mean loss.
    alpha : float, default=0.05

    Attributes
    ----------
    alarm : bool
        Once it is raised, it stays so.
    alarm_at : int or None
        How many rows, or groups, had come by then.
    evidence : float
        The alarm is raised when this reaches ``1 / alpha``.
    n_seen : int

    Examples
    --------
    >>> import dbl
    >>> monitor = dbl.Monitor(0.05)
    >>> monitor.update([0, 1, 1, 0]), monitor.update(1)
    (False, True)
    """

    def __init__(self, certificate: Certificate | float, alpha: float = 0.05) -> None:
        self._highest_loss, self._caps_losses = math.inf, False
        self._has_groups = self._counts_misses = False
        if isinstance(certificate, Certificate):
            self._has_groups = certificate.unit == "groups"
            self._counts_misses = certificate.tolerance is not None
            self.limit, floor = certificate.bound, certificate.floor
            if floor is not None:
                self._highest_loss, self._caps_losses = -math.log(floor), True
            elif certificate.radius is None:
                self._highest_loss = 1
        elif isinstance(certificate, Real):
            self.limit = read_length(certificate, "the limit")
        else:
            raise TypeError(
                f"Monitor takes a Certificate or a limit on the mean loss, got a "
                f"{type(certificate).__name__}; to watch rows without labels, use DriftMonitor"
            )
        if self.limit == 0:
            raise ValueError("the limit must be above 0")
        self.alpha = read_probability(alpha, "alpha")
        self.n_seen = 0
        self.alarm_at: int | None = None
        self._log_wealth: Floats = np.full(len(STAKES), -np.inf)

    @property
    def alarm(self) -> bool:
        return self.alarm_at is not None

    @property
    def evidence(self) -> float:
        return math.exp(min(float(_log_evidence(self._log_wealth, self.n_seen)), 700))

    def update(self, losses: Any, groups: Any = None) -> bool:
        """Take the next losses in the order of their arrival, and return ``alarm``.

        Parameters
        ----------
        losses : number or array-like
            Of the certificate's loss. For an error rate, ``model.predict(X) != y``. Which rows get
            a label, and when, must not depend on their errors.
        groups : array-like, default=None
            Each group counts once, by its mean loss, so all its rows must come in one call.
        """
        require_groups(self._has_groups, groups)
        losses = _mean_by_group(self._read(losses), groups)
        for some in chunks(len(losses), 4096):
            self._bet(losses[some])
        return self.alarm

    def _read(self, losses: Any) -> Floats:
        is_one = isinstance(losses, Real | np.generic) or getattr(losses, "shape", None) == ()
        column = read_column(np.atleast_1d(losses) if is_one else losses, "losses")
        if self._caps_losses and column.dtype.kind == "f":  # as the floor on probabilities does
            column = np.minimum(column, self._highest_loss)
        values: Floats = as_numbers(column, "losses").astype(np.float64)
        if self._caps_losses:
            values = np.minimum(values, self._highest_loss)
        is_faulty = ~((values >= 0) & (values <= self._highest_loss + 1e-9))
        refuse_any(is_faulty, values, "losses", f"a loss is from 0 to {self._highest_loss:g}")
        if self._counts_misses:
            cause = "a loss is 1 for a miss beyond the tolerance, and otherwise 0"
            refuse_any(values % 1 > 0, values, "losses", cause)
        return values

    def _bet(self, losses: Floats) -> None:
        """At step t each bet gains a further 1 / (t (t + 1)), so that a late change is seen too."""
        steps = self.n_seen + 1.0 + np.arange(len(losses))
        with np.errstate(over="ignore"):
            ratios = np.minimum(losses / self.limit, 1e300)
        gains = np.log1p(STAKES * (ratios[:, None] - 1))
        growth = np.cumsum(gains, axis=0)
        entries = -np.log(steps * (steps + 1))[:, None] - (growth - gains)
        wealth = growth + np.logaddexp.accumulate(np.vstack([self._log_wealth, entries]))[1:]
        is_refuted = _log_evidence(wealth, steps) >= -math.log(self.alpha)
        if self.alarm_at is None and is_refuted.any():
            self.alarm_at = self.n_seen + 1 + int(is_refuted.argmax())
        self._log_wealth, self.n_seen = wealth[-1].copy(), self.n_seen + len(losses)

    def __repr__(self) -> str:
        state = f"alarm after {self.alarm_at:,}" if self.alarm else "no alarm"
        return f"<{type(self).__name__}: {state} of {self.n_seen:,}, limit {self.limit:.4g}>"


def _log_evidence(log_wealth: Floats, steps: Any) -> Any:
    mean = np.logaddexp.reduce(log_wealth, axis=-1) - math.log(len(STAKES))
    return np.logaddexp(mean, -np.log1p(steps))


def _mean_by_group(losses: Floats, groups: Any) -> Floats:
    """The groups come in the order of their first rows."""
    numbers = read_groups(groups, len(losses))
    if numbers is None:
        return losses
    firsts = np.unique(numbers, return_index=True)[1]
    means: Floats = (np.bincount(numbers, losses) / np.bincount(numbers))[np.argsort(firsts)]
    return means
