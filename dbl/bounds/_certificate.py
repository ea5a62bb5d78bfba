"""The statement that a bound makes."""

import html
import textwrap
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context, Decimal
from typing import Any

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
_NO_MATH = '<div class="tex2jax_ignore mathjax_ignore">'
_COLUMNS = ("Method", "Bound", "Measured", "Counted", "Holds")


@dataclass(frozen=True)
class Certificate:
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

    def __str__(self) -> str:
        claim, evidence = self._sentences()
        lines = [*textwrap.wrap(claim, 80), *textwrap.wrap(evidence, 80)]
        for assumption in self.assumptions:
            lines += textwrap.wrap(assumption, 80, initial_indent="- ", subsequent_indent="  ")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        claim, evidence = map(_as_html, self._sentences())
        assumptions = "".join(f"<li>{_as_html(own)}</li>" for own in self.assumptions)
        body = f"<p><strong>{claim}</strong></p><p>{evidence}</p><ul>{assumptions}</ul>"
        return f"{_NO_MATH}{body}</div>"

    def _sentences(self) -> tuple[str, str]:
        subject = self._subject()
        if self.unit == "groups":
            subject += ", averaged within a new group,"
        # Decimal arithmetic, so that the printed claim is never stronger than the proven one.
        exact = Context(prec=400)
        confidence = exact.subtract(1, Decimal(repr(self.delta))).scaleb(2, exact)
        claim = (
            f"With {confidence:f}% confidence, the model's {subject} is at most "
            f"{self._shown_bound()}."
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
        return claim, evidence + "This assumes that:"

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


class Certificates(dict[str, Certificate]):
    """A certificate for each method that applies. Print it to see them side by side.

    Each holds on its own. To report the least of g of them, compute them at ``delta / g``.
    """

    def __str__(self) -> str:
        lines = ["{:<16}{:>12}{:>12}{:>12}  {}".format(*row) for row in [_COLUMNS, *self._rows()]]
        return "\n".join([*lines, self._advice()])

    def _repr_html_(self) -> str:
        header = "".join(f"<th>{name}</th>" for name in _COLUMNS)
        rows = ["".join(f"<td>{_as_html(cell)}</td>" for cell in row) for row in self._rows()]
        table = "".join(f"<tr>{row}</tr>" for row in [header, *rows])
        return f"{_NO_MATH}<table>{table}</table><p>{self._advice()}</p></div>"

    def _rows(self) -> list[tuple[str, ...]]:
        return [
            (
                method,
                own._shown_bound(),
                own._shown_empirical(),
                f"{own.n_samples:,}",
                f"on its own, at delta = {own.delta!r}",
            )
            for method, own in self.items()
        ]

    def _advice(self) -> str:
        return f"To report the least of these, divide delta by {len(self)}."


def _as_html(text: str) -> str:
    """A notebook would typeset what stands between two dollar signs in one element."""
    return html.escape(text).replace("$", "<span>$</span>")
