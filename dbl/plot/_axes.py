"""What all the pictures share."""

from typing import Any

from matplotlib import pyplot as plt
from matplotlib.axes import Axes

AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
"""These options show a user's text literally, so that dollar signs do not start math."""


def axes(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def printable(name: Any) -> str:
    """Escape control characters and lone surrogates, which fonts and SVG cannot show."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(name))
