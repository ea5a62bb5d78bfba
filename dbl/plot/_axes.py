"""What all the pictures share."""

from typing import Any

from matplotlib import pyplot as plt
from matplotlib.axes import Axes

AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
"""For the user's own words, in which a dollar sign is a dollar sign."""


def axes(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def printable(name: Any) -> str:
    """Fonts and SVG have no place for control characters or lone surrogates."""
    return "".join(own if own.isprintable() else ascii(own)[1:-1] for own in str(name))
