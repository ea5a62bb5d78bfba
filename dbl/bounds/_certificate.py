"""The statement that a bound makes."""

import textwrap
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from importlib.metadata import version
from typing import Any, Self

import numpy as np

from dbl._text import NO_MATH, as_html

_SUBJECTS = {
    "zero_one": "true error rate (the chance that predict is wrong on a new row)",
    "absolute": "true absolute loss (the mean probability given to wrong classes)",
    "brier": "true Brier loss (half the mean squared error of the probabilities)",
    "log": "true log loss",
}
_TARGET_SUBJECTS = {
    "squared": "true squared error (summed over the outputs)",
    "absolute": "true absolute error (the distance from a prediction to its target)",
}
_SCORE_NAMES = {"f1": "F1 score", "balanced_accuracy": "balanced accuracy", "roc_auc": "AUC"}
WAYS_OUT = (
    "If they are copies, as from a join or from oversampling, drop them or pass their source as "
    "groups. If new rows really repeat like that, pass allow_repeats=True to this call."
)


class _Statement(ABC):
    """A claim, its evidence and its assumptions, which can be printed and exported."""

    delta: float
    assumptions: tuple[str, ...]

    @abstractmethod
    def _sentences(self) -> tuple[str, str]:
        """Return the claim and its evidence."""

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes, the claim in words and dbl's version, as JSON can hold them."""
        plain = {name: _as_plain(value) for name, value in vars(self).items()}
        return {"statement": self._sentences()[0], **plain, "dbl_version": version("dbl")}

    def __str__(self) -> str:
        claim, evidence = self._sentences()
        lines = [*textwrap.wrap(claim, 80), *textwrap.wrap(evidence, 80)]
        for assumption in self.assumptions:
            lines += textwrap.wrap(assumption, 80, initial_indent="- ", subsequent_indent="  ")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        claim, evidence = map(as_html, self._sentences())
        assumptions = "".join(f"<li>{as_html(text)}</li>" for text in self.assumptions)
        body = f"<p><strong>{claim}</strong></p><p>{evidence}</p><ul>{assumptions}</ul>"
        return f"{NO_MATH}{body}</div>"

    def _with_confidence(self) -> str:
        # Decimal arithmetic keeps the printed claim from being stronger than the proven one.
        exact = Context(prec=400)
        return f"With {exact.subtract(1, Decimal(repr(self.delta))).scaleb(2, exact):f}% confidence"


@dataclass(frozen=True)
class Certificate(_Statement):
    """With probability at least ``1 - delta``, the model's true risk is at most ``bound``.

    The probability is over the draw of the data. Print a certificate to read it in plain words.

    Attributes
    ----------
    bound : float
        The upper bound on the expected loss of a new row.
    empirical : float
        The mean loss that was measured.
    delta : float
        The chance that the bound fails.
    n_samples : int
        The number of independent rows, or groups, that the bound counts.
    loss : str
        ``"zero_one"``, ``"absolute"``, ``"brier"`` or ``"log"``. For a regressor:
        ``"tolerance"``, ``"squared"`` or ``"absolute"``.
    method : str
        The theorem behind the bound.
    assumptions : tuple of str
        What must be true for the bound to hold.
    unit : str
        What ``n_samples`` counts: ``"rows"`` or ``"groups"``.
    floor : float or None
        For the log loss: smaller probabilities count as this.
    n_uncounted : int
        Further rows, or groups, that were measured but may have been copied into the parliament.
    tolerance : float or None
        For a regressor: a prediction that is off by more counts as an error.
    radius : float or None
        For a regressor's other losses: no target is farther from zero.
    label : object or None
        The class, if the bound is for the rows of one class.
    n_repeats : int
        The measured rows that repeat another row, if they raised the bound. Otherwise 0.
    baseline : float or None
        For a classifier: the error rate of always answering the commonest class.
    model : str or None
        The model's class, and a digest that tells it from other models. It is the same after
        ``save`` and ``load``.
    """

    bound: float
    empirical: float
    delta: float
    n_samples: int
    loss: str
    method: str
    assumptions: tuple[str, ...]
    unit: str = "rows"
    floor: float | None = None
    n_uncounted: int = 0
    tolerance: float | None = None
    radius: float | None = None
    label: Any = None
    n_repeats: int = 0
    baseline: float | None = None
    model: str | None = field(default=None, compare=False)

    def _sentences(self) -> tuple[str, str]:
        subject = self._subject()
        if self.unit == "groups":
            subject += ", averaged within a new group,"
        claim = (
            f"{self._with_confidence()}, the model's {subject} is at most {self._shown_bound()}."
        )
        evidence = (
            f"Measured: {self._shown_empirical()} on "
            f"{self.n_samples + self.n_uncounted:,} {self.unit}, by the {self.method} method. "
        )
        if self.n_uncounted:
            evidence += (
                f"The bound does not count {self.n_uncounted:,} of them, which coincide with "
                "points of the given parliament. "
            )
        if self.n_repeats:
            evidence += (
                f"{self.n_repeats:,} of the rows repeat another row, so the bound counts only the "
                f"values that the model has not met, which makes it larger. {WAYS_OUT} "
            )
        return claim, evidence + self._baseline_sentence() + "This assumes that:"

    def _baseline_sentence(self) -> str:
        if self.baseline is None:
            return ""
        sentence = (
            f"Always answering the commonest class errs on {100 * self.baseline:.3g}% of rows"
        )
        if self.loss == "zero_one" and self.bound >= self.baseline:
            sentence += ", so this bound does not show that the model does any better"
        return f"{sentence}. "

    def _subject(self) -> str:
        if self.tolerance is not None:
            return f"true chance of being off by more than {self.tolerance!r}"
        subject = (_SUBJECTS if self.radius is None else _TARGET_SUBJECTS)[self.loss]
        if self.label is not None:
            subject = f"true error rate on rows of the class {self.label!r}"
        if self.floor is not None:
            subject += f" (with probabilities raised to at least {self.floor!r})"
        return subject

    def _shown_bound(self) -> str:
        return self._shown(Context(prec=4, rounding=ROUND_CEILING).create_decimal(self.bound))

    def _shown_empirical(self) -> str:
        return self._shown(Decimal(f"{self.empirical:.4g}"))

    def _shown(self, value: Decimal) -> str:
        is_chance = self.loss in ("zero_one", "tolerance")
        return f"{value.scaleb(2, Context(prec=4)):f}%" if is_chance else f"{value:f}"


@dataclass(frozen=True)
class ScoreCertificate(_Statement):
    """With probability at least ``1 - delta``, the model's true score is at least ``lower``.

    Attributes
    ----------
    lower : float
    empirical : float
        The score that was measured.
    n_samples : int
        The rows that the bound counts: for precision those predicted as the class, for recall
        those of the class, for F1 either, and for AUC those of the smaller side.
    score : str
    label : object or None
        The positive class. None stands for the mean over the classes.
    is_guarded : bool
        Whether rows that repeat lowered the bound.
    delta, assumptions, unit, model
        As in :class:`dbl.Certificate`.
    """

    lower: float
    empirical: float
    delta: float
    n_samples: int
    score: str
    assumptions: tuple[str, ...]
    unit: str = "rows"
    label: Any = None
    is_guarded: bool = False
    model: str | None = field(default=None, compare=False)

    def _sentences(self) -> tuple[str, str]:
        subject = _SCORE_NAMES.get(self.score, self.score)
        if self.label is not None:
            subject += f" for the class {self.label!r}"
        elif self.score != "balanced_accuracy":
            subject += ", as a mean over the classes,"
        if self.unit == "groups":
            subject = f"{subject.rstrip(',')}, on a random row of a new group,"
        lower = Context(prec=4, rounding=ROUND_FLOOR).create_decimal(self.lower)
        evidence = f"Measured: {self.empirical:.4g} on {self.n_samples:,} {self.unit}. "
        if self.is_guarded:
            evidence += (
                f"Some rows repeat, so the bound is the lower one from the new values. {WAYS_OUT} "
            )
        claim = f"{self._with_confidence()}, the model's true {subject} is at least {lower:f}."
        return claim, evidence + "This assumes that:"


class _CertificateTable(dict[Any, Certificate], ABC):
    """A dictionary of certificates that prints as a table."""

    _TITLE: str

    @abstractmethod
    def _holds(self, certificate: Certificate) -> str:
        """Say with what confidence a row of the table holds."""

    @abstractmethod
    def _advice(self) -> str:
        """Say how to read the rows together."""

    def _of_model(self, identity: str) -> Self:
        self.update({name: replace(each, model=identity) for name, each in self.items()})
        return self

    def __str__(self) -> str:
        rows = self._rows()
        width = max(16, *(len(row[0]) + 2 for row in rows))
        lines = [f"{row[0]:<{width}}" + "{:>12}{:>12}{:>12}  {}".format(*row[1:]) for row in rows]
        return "\n".join([*lines, *textwrap.wrap(self._notes(), 80)])

    def _repr_html_(self) -> str:
        titles, *rows = self._rows()
        header = "".join(f"<th>{title}</th>" for title in titles)
        cells = ["".join(f"<td>{as_html(cell)}</td>" for cell in row) for row in rows]
        table = "".join(f"<tr>{row}</tr>" for row in [header, *cells])
        return f"{NO_MATH}<table>{table}</table><p>{as_html(self._notes())}</p></div>"

    def _rows(self) -> list[tuple[str, ...]]:
        rows = [
            (
                str(name),
                certificate._shown_bound() + "*" * (certificate.n_repeats > 0),
                certificate._shown_empirical() if certificate.n_samples else "-",
                f"{certificate.n_samples:,}",
                self._holds(certificate),
            )
            for name, certificate in self.items()
        ]
        return [(self._TITLE, "Bound", "Measured", "Counted", "Holds"), *rows]

    def _notes(self) -> str:
        has_repeats = any(certificate.n_repeats for certificate in self.values())
        return self._advice() + f" * Rows that repeat raised this bound. {WAYS_OUT}" * has_repeats


class Certificates(_CertificateTable):
    """A certificate for each method that applies. Print it to see them side by side.

    Each holds on its own. To report the least of g of them, compute them at ``delta / g``.
    """

    _TITLE = "Method"

    def _holds(self, certificate: Certificate) -> str:
        return f"on its own, at delta = {certificate.delta!r}"

    def _advice(self) -> str:
        least = min(self.values(), key=lambda certificate: certificate.bound, default=None)
        baseline = "" if least is None else least._baseline_sentence()
        return f"{baseline}To report the least of these, divide delta by {len(self)}."


class ClassCertificates(_CertificateTable):
    """A certificate of the error rate on each class, by its label. Print it to see a table."""

    _TITLE = "Class"

    def _holds(self, certificate: Certificate) -> str:
        return f"at delta = {certificate.delta:.3g}"

    def _advice(self) -> str:
        delta = sum(certificate.delta for certificate in self.values())
        return f"These bounds on each class's error rate all hold at once, at delta = {delta:.3g}."


def _as_plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(map(_as_plain, value))
    if isinstance(value, np.number | np.bool_):
        return value.item()
    return value if isinstance(value, int | float | str | None) else str(value)
