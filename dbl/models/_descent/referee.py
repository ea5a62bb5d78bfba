"""Choosing when descent should have stopped, by rows that it leaves out."""

import numpy as np

from dbl._types import Floats
from dbl.models._descent.lessons import Lesson
from dbl.models._descent.student import Parameters, Student
from dbl.models._learning.examples import tempered

MEMORY = 0.25
"""The running mean reaches back over about this share of the rounds so far."""
PATIENCE = 8


class Referee:
    """Keeps a running mean of the rounds' models, from when that did best on the checked rows.

    A later model has learned from more rows, so it may lag by ``allowance`` standard errors.
    """

    def __init__(
        self, first: Student, checked: Lesson | None, threads: int, allowance: float = 1
    ) -> None:
        self._allowance = allowance
        self.best, self._checked, self._threads = first, checked, threads
        self._mean: Parameters = ()
        self._n_rounds = self._n_setbacks = 0
        self._least = self._errors(first)

    @property
    def has_given_up(self) -> bool:
        return self._n_setbacks >= PATIENCE

    def watch(self, student: Student, parameters: Parameters) -> None:
        self._n_rounds += 1
        share = np.float64(min(1 / (MEMORY * self._n_rounds), 1))
        pairs = zip(parameters, self._mean or parameters, strict=True)
        self._mean = tuple(share * new + (1 - share) * old for new, old in pairs)
        candidate = student.with_parameters(self._mean)
        errors = self._errors(candidate)
        excess = errors - self._least
        if excess.sum() <= self._allowance * np.sqrt(np.sum((excess - excess.mean()) ** 2)):
            self.best, self._n_setbacks = candidate, 0
            self._least = min(self._least, errors, key=np.sum)
        else:
            self._n_setbacks += 1

    def _errors(self, student: Student) -> Floats:
        if (checked := self._checked) is None:
            return np.zeros(1)
        weights = tempered(checked.weights / checked.weights.max())
        return weights * student.errors(checked, self._threads)
