"""One of a user's rows as a short line of text."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from dbl._inputs.columns import column_names
from dbl._inputs.rows import take_rows
from dbl._text import printable

MOST_SYMBOLS = 120


def describe_row(data: Any, number: int) -> str:
    one = take_rows(data, slice(number, number + 1))
    if sparse.issparse(one):
        _, columns, values = sparse.find(one)
        text = ", ".join(f"{a}={_cell(b)}" for a, b in zip(columns[:40], values, strict=False))
    elif (names := column_names(one)) is not None and len(getattr(one, "shape", ())) == 2:
        cells = nw.from_native(one, eager_only=True).row(0)
        text = ", ".join(f"{a}={_cell(b)}" for a, b in zip(names, cells, strict=True))
    else:
        text = _cell(next(iter(one)))
    return printable(text if len(text) <= MOST_SYMBOLS else text[: MOST_SYMBOLS - 1] + "…")


def _cell(value: Any) -> str:
    if isinstance(value, np.ndarray | list | tuple):
        return ", ".join(map(_cell, value[:MOST_SYMBOLS]))
    return f"{value:.6g}" if isinstance(value, float | np.floating) else str(value)
