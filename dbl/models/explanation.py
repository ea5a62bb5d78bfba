"""The representatives and the training rows behind each of some predictions."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dbl._caching import cached_property
from dbl._inputs.labels import plain_label
from dbl._inputs.sequences import count_rows
from dbl._inputs.settings import is_integer
from dbl._model.details import Details
from dbl._model.model import AnyModel
from dbl._model.terms import Terms, split_into_terms
from dbl._text import NO_MATH, as_html, printable
from dbl._types import Floats, Integers
from dbl.models._descriptions import describe_row

SHOWN_PREDICTIONS, SHOWN_REPRESENTATIVES = 5, 5


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Why a k-NR model answers as it does. Print it, or index it by row to get fewer rows.

    Attributes
    ----------
    predictions : ndarray
        As from ``predict``.
    representatives, distances : ndarray of shape (n, k)
        The nearest representatives, nearest first.
    shares : ndarray of shape (n, k)
        The weight of each among these k. A row adds up to 1, or to 0 if it reaches none.
    listed_share : ndarray of shape (n,)
        The weight of these k among all. It is 1 if k is the model's ``n_neighbors_``.
    rows : ndarray of shape (n, k)
        The number of a row of ``fit``'s X that each stands for, or -1 if it reaches none. In a
        committee that is a row of the predicted class, if the representative has any.
    parts : ndarray of shape (n, k, outputs)
        What each of the k adds to each class or output.
    others, linear : ndarray of shape (n, outputs)
        What all the other representatives add; and a committee's linear term, with any constant.
    totals : ndarray of shape (n, outputs)
        The sum of those three. It is the result of ``predict`` or ``predict_proba``, or if
        ``is_softmax`` the scores whose softmax is that.
    is_softmax : bool
    """

    predictions: NDArray[Any]
    rows: Integers
    shares: Floats
    listed_share: Floats
    _details: Details
    _model: AnyModel
    _classes: NDArray[Any] | None
    _examples: Any

    @property
    def representatives(self) -> Integers:
        return self._details.representatives

    @property
    def distances(self) -> Floats:
        return self._details.distances

    @cached_property
    def _terms(self) -> Terms:
        return split_into_terms(self._model, self._details)

    @property
    def parts(self) -> Floats:
        return self._terms.parts

    @property
    def linear(self) -> Floats:
        return self._terms.linear

    @property
    def totals(self) -> Floats:
        return self._terms.totals

    @property
    def others(self) -> Floats:
        totals, linear = (np.nan_to_num(each, neginf=0) for each in (self.totals, self.linear))
        others: Floats = totals - linear - self.parts.sum(axis=1)
        return others

    @property
    def is_softmax(self) -> bool:
        return self[:0]._terms.is_softmax

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Any) -> "Explanation":
        rows = [rows] if is_integer(rows) else rows
        details: list[Any] = [None if each is None else each[rows] for each in self._details]
        names = ("predictions", "rows", "shares", "listed_share")
        fields = {name: getattr(self, name)[rows] for name in names}
        return replace(self, _details=Details(*details), **fields)

    def __reduce__(self) -> tuple[Any, ...]:
        """The examples stay behind, as they are all of the user's training rows."""
        fields = (self.predictions, self.rows, self.shares, self.listed_share, self._details)
        return Explanation, (*fields, self._model, self._classes, None)

    def _account(self, row: int, output: int = 0) -> "Account":
        """Sum up one prediction: for a class, its probability or its lead over the next."""
        one = self[row]
        values, contrast = one._details.values[0], np.zeros(one.totals.shape[1])
        if self._classes is None:
            contrast[output], effect = 1, "Adds"
            title = f"{values[output]:.6g}" + f" for output {output}" * (len(values) > 1)
        else:
            best, rival = np.resize(np.argsort(-values, kind="stable"), 2)
            names = [printable(repr(plain_label(self._classes[each]))) for each in (best, rival)]
            contrast[best], effect = 1, "Probability"
            title = f"{names[0]}, with probability {values[best]:.3g}"
            if one.is_softmax and values[rival] > 0 and best != rival:
                contrast[rival], effect = -1, "Log odds"
                title += f", ahead of {names[1]}"
        used = np.flatnonzero(contrast)
        count = min(SHOWN_REPRESENTATIVES, np.count_nonzero(one.shares))
        parts = one.parts[0, :count][:, used] @ contrast[used]
        linear, total = (float(each[0, used] @ contrast[used]) for each in (one.linear, one.totals))
        shares, lines = one.shares[0] * one.listed_share[0], []
        for place, number in enumerate(one.rows[0, :count].tolist()):
            name = f"Row {number}" if number >= 0 else "No row"
            lines.append(
                Line(name, one.distances[0, place], shares[place], parts[place], self._text(number))
            )
        if (rest := 1 - shares[:count].sum()) > 1e-6:
            name = "The others" if count else "None in reach"
            lines.append(Line(name, None, rest, total - linear - parts.sum(), ""))
        lines += [Line("Linear term", None, None, linear, "")] * (linear != 0)
        return Account(title, effect, lines, total)

    def _text(self, number: int) -> str:
        is_known = self._examples is not None and 0 <= number < count_rows(self._examples)
        return describe_row(self._examples, number) if is_known else ""

    def _tables(self) -> list[tuple[str, list[tuple[str, ...]]]]:
        accounts = map(self._account, range(min(len(self), SHOWN_PREDICTIONS)))
        return [(f"Predicted: {account.title}", account.cells()) for account in accounts]

    def _ending(self) -> list[str]:
        hidden = len(self) - SHOWN_PREDICTIONS
        return [f"{hidden:,} more predictions; index the explanation to see them."] * (hidden > 0)

    def __repr__(self) -> str:
        pattern = "  {:<14}{:>10}{:>8}{:>13}  {}"
        tables = [
            "\n".join([title, *(pattern.format(*cells).rstrip() for cells in rows)])
            for title, rows in self._tables()
        ]
        return "\n\n".join(tables + self._ending()) or "An explanation of no rows"

    def _repr_html_(self) -> str:
        pieces = []
        for title, rows in self._tables():
            tags = ["th"] + ["td"] * len(rows)
            lines = (
                "".join(f"<{tag}>{as_html(cell)}</{tag}>" for cell in cells)
                for tag, cells in zip(tags, rows, strict=False)
            )
            table = "".join(f"<tr>{line}</tr>" for line in lines)
            pieces.append(f"<p><strong>{as_html(title)}</strong></p><table>{table}</table>")
        return NO_MATH + "".join(pieces + [f"<p>{text}</p>" for text in self._ending()]) + "</div>"


class Line(NamedTuple):
    """One term of a prediction."""

    name: str
    distance: float | None
    share: float | None
    effect: float
    example: str


class Account(NamedTuple):
    """One prediction, as it is printed or drawn. The effects of its lines add up to the total."""

    title: str
    effect_name: str
    lines: list[Line]
    total: float

    def cells(self) -> list[tuple[str, ...]]:
        has_examples = any(line.example for line in self.lines)
        rows = [
            (
                name,
                "" if distance is None else f"{distance:.3g}",
                "" if share is None else f"{share:.1%}",
                f"{effect:+.4g}",
                example,
            )
            for name, distance, share, effect, example in self.lines
        ]
        titles = ("From", "Distance", "Share", self.effect_name, "Example" * has_examples)
        return [titles, *rows, ("Total", "", "", f"{self.total:+.4g}", "")]
