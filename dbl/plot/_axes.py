"""What all the pictures share."""

from typing import Any

from matplotlib import pyplot as plt
from matplotlib.axes import Axes

AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
"""These options show a user's text literally, so that dollar signs do not start math."""


def axes(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax
