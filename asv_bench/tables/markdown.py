"""Figures as Markdown tables."""

from collections.abc import Iterable, Sequence

from benchmarks.measurement import Column, Figures, Measurement

from .results import Results

SKIPPED = "skipped"


def table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Sequence[object]) -> str:
        padded = [*map(str, cells), *[""] * (len(titles) - len(cells))]
        return "| " + " | ".join(padded) + " |"

    return "\n".join([line(titles), "|---" * len(titles) + "|", *map(line, rows)])


def cells(figures: Figures, columns: dict[str, Column]) -> list[str]:
    if not figures:
        return [SKIPPED]
    return [
        format(figures[name], own.form) if name in figures else "" for name, own in columns.items()
    ]


def plain(kind: type[Measurement], results: Results) -> str:
    """A row for each case, and a column for each figure."""
    titles = [*kind.param_names, *(column.title for column in kind.columns.values())]
    return table(titles, ([*case, *cells(own, kind.columns)] for case, own in results.items()))


def significant(value: float, digits: int = 3) -> str:
    """Round to significant digits, but keep every digit before the point."""
    text = f"{value:#.{digits}g}"
    return f"{value:,.0f}" if "e+" in text or text.endswith(".") else text
