"""Figures as the cells of a Markdown table."""

from timing import milliseconds

from .measures import Figures

COST_TITLES = ("Size, kB", "Fit, s", "Predict, ms")


def significant(value: float | None, digits: int = 3) -> str:
    """Round to significant digits, but keep every digit before the point."""
    if value is None:
        return ""
    text = f"{value:#.{digits}g}"
    return f"{value:,.0f}" if "e+" in text or text.endswith(".") else text


def percent(share: float | None) -> str:
    return "" if share is None else f"{significant(100 * share)}%"


def count(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}"


def bold_if(is_best: bool, cell: str) -> str:
    return f"**{cell}**" if is_best else cell


def costs(figures: Figures) -> tuple[str, str, str]:
    """The cells under COST_TITLES."""
    fit = f"{figures.fit_seconds:.{2 if figures.fit_seconds < 1 else 1}f}"
    return count(figures.n_bytes / 1000), fit, milliseconds(figures.predict_seconds)
